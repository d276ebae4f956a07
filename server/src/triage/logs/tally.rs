//! Holds a log's findings, without repeats and within bounds, and ranks them at the end.

use fleetwatch_app::{Finding, Kind};
use itertools::Itertools;

/// More failed tests than this are counted as "many".
pub const MOST_TESTS: usize = 30;
const MOST_PER_RULE: usize = 6;
const MOST_PER_TEST: usize = 3;
/// A build that printed this many more lines before its error had got over the earlier trouble.
const RECOVERED_AFTER: u64 = 40;
/// This many tests that all report the same broken machine are believed.
const WITNESSES: usize = 3;

/// How much a finding says, most first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// Names a failed test.
    Test,
    Error,
    Vague,
    /// Only where the build stopped.
    Target,
}

struct Entry {
    finding: Finding,
    weight: Weight,
    /// Machine trouble that a test printed, and which is therefore not believed.
    hearsay: Option<Kind>,
}

#[derive(Default)]
pub struct Tally {
    entries: Vec<Entry>,
}

/// Whether a finding shows that something failed without naming an error in code or machine.
pub fn is_vague(finding: &Finding) -> bool {
    finding.kind == Kind::Other || finding.rule == "configure-target"
}

impl Tally {
    /// Returns whether the finding was new and there was room for it.
    pub fn add(&mut self, finding: Finding, weight: Weight) -> bool {
        self.push(Entry { finding, weight, hearsay: None })
    }

    /// Adds a line from a test's output.
    pub fn add_printed(&mut self, mut finding: Finding, weight: Weight) -> bool {
        let hearsay = Some(finding.kind).filter(|kind| kind.is_machine());
        if !matches!(finding.kind, Kind::Crash | Kind::Sanitizer) {
            finding.kind = Kind::Test;
        }
        self.push(Entry { finding, weight, hearsay })
    }

    fn push(&mut self, entry: Entry) -> bool {
        let new = &entry.finding;
        let peers = self.entries.iter().filter(|old| old.weight == entry.weight).map(|old| &old.finding);
        let room = if entry.weight == Weight::Test {
            peers.clone().all(|old| old.test != new.test) && peers.count() < MOST_TESTS
        } else {
            let known_test = new.test.is_none() || self.entries.iter().any(|old| old.finding.test == new.test);
            let peers = peers.filter(|old| old.test == new.test && old.rule == new.rule).collect_vec();
            let repeats = |old: &&Finding| match (&new.file, &new.symbol) {
                (None, None) => old.text == new.text,
                _ => (&old.file, &old.symbol) == (&new.file, &new.symbol),
            };
            let most = if new.test.is_some() || entry.weight == Weight::Vague { 2 } else { MOST_PER_RULE };
            known_test && peers.len() < most && !peers.iter().any(repeats)
        };
        if room {
            self.entries.push(entry);
        }
        room
    }

    /// Whether the newest finding is an error in code, from `since_line` on, that names no file.
    pub fn wants_file(&self, since_line: u64) -> bool {
        self.entries.last().is_some_and(|Entry { finding, weight, .. }| {
            let is_code = *weight != Weight::Test && !finding.kind.is_machine() && finding.kind != Kind::Other;
            finding.line >= since_line && finding.file.is_none() && is_code
        })
    }

    /// Gives the newest finding its file.
    pub fn locate(&mut self, file: String) {
        if let Some(entry) = self.entries.last_mut() {
            entry.finding.file = Some(file);
        }
    }

    /// Renames a gtest shard once the test that failed in it is known.
    pub fn rename(&mut self, shard: &str, test: &str) {
        for entry in self.entries.iter_mut().filter(|entry| entry.finding.test.as_deref() == Some(shard)) {
            entry.finding.test = Some(test.to_owned());
        }
    }

    pub fn forget(&mut self, test: &str) {
        self.entries.retain(|entry| entry.finding.test.as_deref() != Some(test));
    }

    /// The findings, most telling first.
    pub fn ranked(mut self) -> Vec<Finding> {
        self.believe_many_witnesses();
        let (printed, own): (Vec<_>, Vec<_>) =
            self.entries.into_iter().partition(|entry| entry.finding.test.is_some() && entry.weight != Weight::Test);
        let code_errors = own.iter().filter(|entry| entry.weight <= Weight::Error && !entry.finding.kind.is_machine());
        let code_lines = code_errors.map(|entry| entry.finding.line).collect_vec();
        let rank = |Entry { finding, weight, .. }: &Entry| {
            let fatal = matches!(finding.kind, Kind::Disk | Kind::Memory | Kind::WorkerLost | Kind::Timeout);
            let got_over =
                !code_lines.is_empty() && code_lines.iter().all(|line| line.abs_diff(finding.line) > RECOVERED_AFTER);
            match weight {
                Weight::Error if finding.kind == Kind::Disk => 0,
                Weight::Error if finding.kind.is_machine() && (fatal || !got_over) => 1,
                Weight::Error if finding.kind.is_machine() => 7,
                Weight::Test | Weight::Error => 2,
                Weight::Vague if finding.kind.is_machine() => 4,
                Weight::Vague | Weight::Target if finding.kind != Kind::Other => 3,
                Weight::Vague => 5,
                Weight::Target => 6,
            }
        };
        let own = own.into_iter().sorted_by_key(|entry| (rank(entry), entry.finding.line)).collect_vec();
        // Trouble that the build got over, or an unexplained kill after a real error, only misleads.
        let own = own.into_iter().filter(|entry| code_lines.is_empty() || !matches!(rank(entry), 4 | 7));
        own.flat_map(|entry| with_output(entry, &printed)).unique_by(|found| (found.line, found.rule.clone())).collect()
    }

    fn believe_many_witnesses(&mut self) {
        for kind in [Kind::Disk, Kind::Device, Kind::Memory] {
            let reports = self.entries.iter().filter(|entry| entry.hearsay == Some(kind));
            let witnesses = reports.unique_by(|entry| &entry.finding.test).collect_vec();
            if witnesses.len() >= WITNESSES {
                let finding = Finding { kind, test: None, ..witnesses[0].finding.clone() };
                self.entries.push(Entry { finding, weight: Weight::Error, hearsay: None });
            }
        }
    }
}

/// A finding, followed by the best lines of its output if it is a failed test.
fn with_output(entry: Entry, printed: &[Entry]) -> Vec<Finding> {
    let mut finding = entry.finding;
    let output = printed.iter().filter(|line| line.finding.test == finding.test);
    let severity = |kind| [Kind::Sanitizer, Kind::Crash].iter().position(|grave| *grave == kind).unwrap_or(2);
    let output =
        output.sorted_by_key(|line| (line.weight, severity(line.finding.kind))).take(MOST_PER_TEST).collect_vec();
    if let Some(gravest) = output.iter().map(|line| line.finding.kind).min_by_key(|kind| severity(*kind)) {
        finding.kind = gravest;
    }
    [finding].into_iter().chain(output.into_iter().map(|line| line.finding.clone())).collect()
}
