//! Fetches parts of a log, and streams what the command printed through a reader.

use std::ops::Range;

use fleetwatch_triage::{
    facts::{LogState, scrub},
    logs::LogReader,
    text::shorten,
};

use super::{
    Client, Error,
    wire::{LogFormat, RemoteLog},
};
use crate::ranges::merged;

pub const LINES_PER_REQUEST: u64 = 10_000;
/// Past either limit, only the last lines of a log are still read.
pub const MOST_LINES: u64 = 1_000_000;
const MOST_BYTES: usize = 256 << 20;
const LONGEST_COMMAND: usize = 4000;
const TAIL_LINES: u64 = 2000;
/// Buildbot's own lines, other than these, echo the command and the worker's environment with its secrets.
const CLOSING_HEADERS: [&str; 5] =
    ["command timed out", "command interrupted", "process killed", "program finished", "elapsedTime="];

/// The lines of a log to fetch, counted from 0. They always reach to its end.
pub struct Parts {
    ranges: Vec<Range<u64>>,
    /// What the log's state is if some lines are left out.
    state: LogState,
}

pub struct Fetched {
    pub state: LogState,
    /// The step's command, if the first line was among those fetched.
    pub command: Option<String>,
}

impl Parts {
    pub fn whole(log: &RemoteLog) -> Self {
        let start = 0..log.num_lines.min(MOST_LINES);
        Self::new([start, log.num_lines.saturating_sub(TAIL_LINES)..log.num_lines].into_iter(), LogState::Cut)
    }

    /// The last `tail` lines, and `margin` lines on either side of each of `lines`.
    pub fn around(log: &RemoteLog, lines: &[u64], margin: u64, tail: u64) -> Self {
        let windows = lines.iter().map(|line| line.saturating_sub(margin)..log.num_lines.min(line + margin));
        let end = log.num_lines.saturating_sub(tail)..log.num_lines;
        Self::new(windows.chain([end]), LogState::Partial)
    }

    /// All that is outside the `unwanted` stretches.
    pub fn without(log: &RemoteLog, unwanted: Vec<Range<u64>>) -> Self {
        let unwanted = merged(unwanted.into_iter());
        let starts = [0].into_iter().chain(unwanted.iter().map(|stretch| stretch.end));
        let ends = unwanted.iter().map(|stretch| stretch.start).chain([log.num_lines]);
        Self::new(starts.zip(ends).map(|(start, end)| start..end), LogState::Partial)
    }

    fn new(ranges: impl Iterator<Item = Range<u64>>, state: LogState) -> Self {
        let ranges = merged(ranges);
        let is_whole = ranges.iter().all(|range| range.start == 0);
        Self { ranges, state: if is_whole { LogState::Whole } else { state } }
    }
}

pub async fn stream(
    client: &Client,
    log: &RemoteLog,
    parts: Parts,
    reader: &mut LogReader<'_>,
) -> Result<Fetched, Error> {
    let mut fetched = Fetched { state: parts.state, command: None };
    if log.format == LogFormat::Deleted {
        return Ok(Fetched { state: LogState::Pruned, ..fetched });
    }
    let mut bytes = 0;
    let mut read_to = 0;
    for range in parts.ranges {
        for offset in range.clone().step_by(LINES_PER_REQUEST as usize) {
            let limit = LINES_PER_REQUEST.min(range.end - offset);
            let content = match client.log_lines(log.logid, offset, limit).await {
                Ok(content) if bytes < MOST_BYTES => content,
                Ok(_) | Err(Error::TooLong) => return stream_end(client, log, read_to, fetched, reader).await,
                Err(error) => return Err(error),
            };
            if content.is_empty() {
                let state = if bytes == 0 { LogState::Pruned } else { fetched.state };
                return Ok(Fetched { state, ..fetched });
            }
            if offset == 0 {
                fetched.command = first_header(&content, log.format);
            }
            reader.skip_to(offset + 1);
            reader.feed(output(&content, log.format).as_bytes());
            bytes += content.len();
            read_to = offset + limit;
        }
    }
    Ok(fetched)
}

/// Gives up on the middle of a log that has proved too large.
async fn stream_end(
    client: &Client,
    log: &RemoteLog,
    read_to: u64,
    fetched: Fetched,
    reader: &mut LogReader<'_>,
) -> Result<Fetched, Error> {
    let offset = read_to.max(log.num_lines.saturating_sub(TAIL_LINES));
    match client.log_lines(log.logid, offset, TAIL_LINES).await {
        Ok(content) => {
            reader.skip_to(offset + 1);
            reader.feed(output(&content, log.format).as_bytes());
        }
        Err(Error::TooLong) => {}
        Err(error) => return Err(error),
    }
    Ok(Fetched { state: LogState::Cut, ..fetched })
}

/// The command that a step ran.
pub async fn command_of(client: &Client, step: u64) -> Result<Option<String>, Error> {
    let logs = client.logs(step).await?;
    let Some(log) = logs.iter().find(|log| log.format == LogFormat::Stream && log.num_lines > 0) else {
        return Ok(None);
    };
    Ok(first_header(&client.log_lines(log.logid, 0, 1).await?, log.format))
}

/// Buildbot writes a step's command first.
fn first_header(content: &str, format: LogFormat) -> Option<String> {
    let header = content.split('\n').next()?.strip_prefix('h').filter(|_| format == LogFormat::Stream)?;
    let command = shorten(scrub(header).trim(), LONGEST_COMMAND);
    (!command.is_empty()).then_some(command)
}

/// What the command printed, with one line for each of the log's, so that their numbers stay right.
fn output(content: &str, format: LogFormat) -> String {
    let mut output = String::with_capacity(content.len() + 1);
    for line in content.split_terminator('\n') {
        output += match (format, line.split_at_checked(1)) {
            (LogFormat::Stream, Some(("h", header)))
                if CLOSING_HEADERS.iter().any(|start| header.starts_with(start)) =>
            {
                header
            }
            (LogFormat::Stream, Some(("h", _))) => "",
            (LogFormat::Stream, Some(("o" | "e", printed))) => printed,
            _ => line,
        };
        output.push('\n');
    }
    output
}
