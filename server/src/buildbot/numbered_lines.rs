//! Finds the stretches of a long log that are proved to hold nothing, and so need not be fetched.
//!
//! lit prints a numbered line for each test, as in `PASS: LLVM :: add.ll (812 of 61000)`, and ninja one for each command,
//! as in `[812/7000] Building`. Where two such lines are as far apart as their numbers, nothing between them printed
//! anything. Bisecting on that finds a failure's output.

use std::{collections::VecDeque, ops::Range, sync::LazyLock};

use regex::Regex;

use super::{Client, Error, wire::RemoteLog};

/// A stretch this short is fetched rather than searched, and so is one this long in which no test has been seen.
const SHORT: u64 = 4000;
const SHORT_WITHOUT_TESTS: u64 = 40_000;
const LINES_IN_A_PROBE: u64 = 20;
/// Enough to find both ends of a run and one failure in it. Longer logs get more.
const FEWEST_PROBES: u64 = 8;
const LINES_FOR_ANOTHER_PROBE: u64 = 10_000;
/// So many lines at each end of a stretch are still fetched, for the excerpt.
const CONTEXT: u64 = 50;

static RESULT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[A-Z]: .* :: .* \(([0-9]{1,9}) of ([0-9]{1,9})\)$").expect("a fixed pattern"));
/// A line may begin with the letter of its stream.
static COMMAND: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[oe]?\[([0-9]{1,9})/([0-9]{1,9})\] ").expect("a fixed pattern"));

/// A line of the log, counted from 0, and its number if it is one of lit's or ninja's.
#[derive(Clone, Copy)]
struct Probe {
    line: u64,
    count: Option<Count>,
}

#[derive(Clone, Copy)]
struct Count {
    done: u64,
    total: u64,
}

/// The stretches that hold nothing but numbered lines.
pub async fn find(client: &Client, log: &RemoteLog) -> Result<Vec<Range<u64>>, Error> {
    let mut found = Vec::new();
    let mut probes_left = FEWEST_PROBES + log.num_lines / LINES_FOR_ANOTHER_PROBE;
    let mut stretches = VecDeque::from([[0, log.num_lines].map(|line| Probe { line, count: None })]);
    while let Some([first, last]) = stretches.pop_front() {
        if has_only_results(first, last) {
            found.push(first.line + CONTEXT..last.line.saturating_sub(CONTEXT));
        } else if let Some(line) = where_to_look(first, last)
            && probes_left > 0
        {
            probes_left -= 1;
            let between = probe(client, log, line).await?;
            stretches.extend([[first, between], [between, last]]);
        }
    }
    Ok(found)
}

fn has_only_results(first: Probe, last: Probe) -> bool {
    let (Some(from), Some(to)) = (first.count, last.count) else { return false };
    from.total == to.total && from.done + last.line == to.done + first.line
}

/// `None` if the stretch is not worth searching.
fn where_to_look(first: Probe, last: Probe) -> Option<u64> {
    let has_tests = first.count.is_some() || last.count.is_some();
    if last.line - first.line <= if has_tests { SHORT } else { SHORT_WITHOUT_TESTS } {
        return None;
    }
    let middle = first.line.midpoint(last.line);
    let guess = match (first.count, last.count) {
        (Some(from), Some(to)) if from.total == to.total && from.done < to.done => middle,
        // Just inside the run's end or its start, if no test prints anything on the way.
        (Some(from), _) => (first.line + from.total).saturating_sub(from.done + CONTEXT),
        (None, Some(to)) => (last.line + CONTEXT).saturating_sub(to.done),
        (None, None) => middle,
    };
    let is_inside = first.line + LINES_IN_A_PROBE < guess && guess + LINES_IN_A_PROBE < last.line;
    Some(if is_inside { guess } else { middle })
}

/// The first numbered line from `line` on, if one comes soon.
async fn probe(client: &Client, log: &RemoteLog, line: u64) -> Result<Probe, Error> {
    let content = client.log_lines(log.logid, line, LINES_IN_A_PROBE).await?;
    for (text, number) in content.split('\n').zip(line..line + LINES_IN_A_PROBE) {
        if let Some(count) = count_in(text.trim_end()) {
            return Ok(Probe { line: number, count: Some(count) });
        }
    }
    Ok(Probe { line, count: None })
}

fn count_in(line: &str) -> Option<Count> {
    let found = RESULT.captures(line).or_else(|| COMMAND.captures(line))?;
    Some(Count { done: found[1].parse().ok()?, total: found[2].parse().ok()? })
}
