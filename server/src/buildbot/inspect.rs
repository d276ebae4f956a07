//! Fetches a build's steps, and streams the logs of those that failed through the log reader.

use fleetwatch_app::Outcome;
use itertools::Itertools;

use super::{
    Client, Error,
    wire::{LogFormat, RemoteLog, text},
};
use crate::{
    facts::{Inspection, Log, LogState, Step, scrub},
    triage::{
        Stage,
        logs::{LogReader, Reading, RuleSet},
        short_passes,
    },
};

const LINES_PER_REQUEST: u64 = 10_000;
/// Past either limit, only the last lines of a log are still read.
const MOST_LINES: u64 = 1_000_000;
const MOST_BYTES: usize = 256 << 20;
const TAIL_LINES: u64 = 2000;
const MOST_LOGS: usize = 4;
const MOST_STEPS: usize = 200;
/// Buildbot's own lines, other than these, echo the command and the worker's environment with its secrets.
const CLOSING_HEADERS: [&str; 5] =
    ["command timed out", "command interrupted", "process killed", "program finished", "elapsedTime="];

impl Client {
    pub async fn inspect(&self, build: u32, outcome: Outcome, rules: &RuleSet) -> Result<Inspection, Error> {
        let remote = self.steps(build).await?;
        let steps = remote.iter().map(|step| (step.stepid, step.step())).sorted_by_key(|(_, step)| step.number);
        let (ids, steps): (Vec<u64>, Vec<Step>) = steps.take(MOST_STEPS).unzip();
        let id_of = |step: &Step| ids[steps.partition_point(|other| other.number < step.number)];
        let wanted = match outcome {
            // The result code says all there is to know.
            Outcome::Retry => Vec::new(),
            outcome if outcome.is_green() => short_passes::troubled_steps(&steps).collect(),
            _ => steps.iter().filter(|step| step.is_red()).collect(),
        };
        let mut found = Inspection::default();
        for step in wanted.iter().take(MOST_LOGS) {
            self.read_step(id_of(step), step, rules, &mut found).await?;
            // An annotated step's log holds all that its sub-steps repeat.
            if found.report.logs.iter().any(|log| log.section.is_some()) {
                break;
            }
        }
        let mut findings = found.report.logs.iter().flat_map(|log| &log.findings);
        let worth_reproducing = findings.next().is_some_and(|first| !first.kind.is_machine());
        let before = steps.iter().rev().filter(|step| wanted.first().is_some_and(|failed| step.number < failed.number));
        let configure = before.into_iter().find(|step| Stage::named(&step.name) == Some(Stage::Configure));
        if let Some(step) = configure.filter(|_| worth_reproducing && found.report.reproduction.configure.is_none()) {
            found.report.reproduction.configure = self.command_of(id_of(step)).await?;
        }
        found.report.steps = steps;
        Ok(found)
    }

    /// Reads a step's `stdio`, and turns to its other logs only if that tells nothing.
    async fn read_step(&self, id: u64, step: &Step, rules: &RuleSet, found: &mut Inspection) -> Result<(), Error> {
        let mut logs = self.logs(id).await?;
        logs.retain(|log| log.format != LogFormat::Html && log.name != "preamble" && !log.name.starts_with("warnings"));
        logs.sort_by_key(|log| log.name != "stdio");
        for log in logs.iter().take(MOST_LOGS.saturating_sub(found.report.logs.len())) {
            let (reading, state, command) = self.read_log(log, rules).await?;
            let enough = log.name == "stdio" && !reading.findings.is_empty();
            let reproduction = &mut found.report.reproduction;
            reproduction.configure = reproduction.configure.take().or(reading.reproduction.configure);
            reproduction.command = reproduction.command.take().or(reading.reproduction.command).or(command);
            found.excerpts.push(reading.excerpt);
            found.report.logs.push(Log {
                step: step.number,
                name: text(&log.name),
                slug: text(&log.slug),
                lines: log.num_lines,
                state,
                section: reading.section,
                findings: reading.findings,
            });
            if enough {
                break;
            }
        }
        Ok(())
    }

    async fn read_log(&self, log: &RemoteLog, rules: &RuleSet) -> Result<(Reading, LogState, Option<String>), Error> {
        let (mut reader, mut state, mut command) = (LogReader::new(rules), LogState::Whole, None);
        let (mut offset, mut bytes) = (0, 0);
        if log.format == LogFormat::Deleted {
            return Ok((reader.finish(), LogState::Pruned, None));
        }
        while offset < log.num_lines {
            let mut limit = LINES_PER_REQUEST.min(log.num_lines - offset);
            if state == LogState::Whole && (offset >= MOST_LINES || bytes >= MOST_BYTES) {
                (state, offset, limit) =
                    (LogState::Cut, offset.max(log.num_lines.saturating_sub(TAIL_LINES)), TAIL_LINES);
            }
            let content = match self.log_lines(log.logid, offset, limit).await {
                Err(Error::TooLong) if state == LogState::Whole => {
                    bytes = MOST_BYTES;
                    continue;
                }
                Err(Error::TooLong) => break,
                content => content?,
            };
            if offset == 0 {
                command = first_header(&content, log.format);
                state = if content.is_empty() { LogState::Pruned } else { state };
            }
            if content.is_empty() {
                break;
            }
            reader.skip_to(offset + 1);
            reader.feed(output(&content, log.format).as_bytes());
            (offset, bytes) = (offset + limit, bytes + content.len());
        }
        Ok((reader.finish(), state, command))
    }

    async fn command_of(&self, step: u64) -> Result<Option<String>, Error> {
        let logs = self.logs(step).await?;
        let Some(log) = logs.iter().find(|log| log.format == LogFormat::Stream && log.num_lines > 0) else {
            return Ok(None);
        };
        Ok(first_header(&self.log_lines(log.logid, 0, 1).await?, log.format))
    }
}

/// The command that a step ran, which Buildbot writes first.
fn first_header(content: &str, format: LogFormat) -> Option<String> {
    let header = content.split('\n').next()?.strip_prefix('h').filter(|_| format == LogFormat::Stream)?;
    Some(fleetwatch_app::text::shorten(scrub(header).trim(), 4000)).filter(|command| !command.is_empty())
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
