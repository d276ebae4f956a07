//! What one section of a log said, within bounds, and how far each line was from the point where something gave up.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::{Finding, Kind};

/// More failed tests than this are only listed by name, up to a limit.
const MOST_TESTS: usize = 30;
const MOST_NAMES: usize = 5000;
pub const MOST_PER_RULE: usize = 6;
const MOST_PER_TEST: usize = 2;
/// An error in code can have so many lines of notes and parallel work after it, and still have stopped the build.
const ERROR_REACH: u64 = 200;

/// What a line is evidence of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    FailedTest,
    Code,
    /// Trouble with the machine.
    Trouble,
    Vague,
    /// Only where the build stopped.
    Target,
}

/// A point in a section.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    /// Counts lines, and the pieces that carriage returns cut them into.
    pub position: u64,
    /// Counts the lines that show the job going on: not errors, their notes or blanks.
    pub remarks: u64,
    pub progress: u64,
    /// Changes wherever another command is seen to begin.
    pub command: u64,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub finding: Finding,
    pub evidence: Evidence,
    pub place: Place,
    /// The next point where a command gave up, or where the section ended.
    pub stop: Option<Stop>,
    /// Whether the build tool gave it as the output of a command that failed.
    pub in_failed_command: bool,
    pub source: Source,
    pub holds_in_tests: bool,
    pub was_retried: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Stop {
    pub place: Place,
    pub line: u64,
}

/// Whose words a line is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Build,
    Test,
    CiSystem,
}

#[derive(Default)]
pub struct Section {
    pub name: Option<String>,
    pub first_line: u64,
    pub last_line: u64,
    /// In the order of the log.
    pub entries: Vec<Entry>,
    /// Where a runner last said that tests had failed.
    pub tests_failed_at: Option<u64>,
    /// The failed tests that there was no room for. Past the limit the first in order stay, whatever order they ran in.
    pub more_tests: BTreeSet<String>,
    now: Place,
    in_failed_command: bool,
}

impl Entry {
    pub fn new(finding: Finding, evidence: Evidence, source: Source) -> Self {
        Self {
            finding,
            evidence,
            source,
            place: Place::default(),
            stop: None,
            in_failed_command: false,
            holds_in_tests: false,
            was_retried: false,
        }
    }

    /// Whether something gave up soon enough after it for an error in code to be the reason.
    pub fn stopped_the_build(&self) -> bool {
        self.in_failed_command || self.stop.is_some_and(|stop| stop.place.position - self.place.position <= ERROR_REACH)
    }

    /// Whether it is an error in code that is not just a test's output.
    pub fn is_own_code(&self) -> bool {
        self.evidence == Evidence::Code && (self.source == Source::Build || self.finding.test.is_none())
    }

    fn is_peer_of(&self, other: &Self) -> bool {
        (self.evidence, &self.finding.rule, &self.finding.test)
            == (other.evidence, &other.finding.rule, &other.finding.test)
    }

    fn repeats(&self, other: &Self) -> bool {
        let ours = &self.finding;
        let theirs = &other.finding;
        match (&ours.file, &ours.symbol) {
            (None, None) => ours.text == theirs.text,
            named => named == (&theirs.file, &theirs.symbol),
        }
    }
}

impl Section {
    pub fn new(name: Option<String>, first_line: u64) -> Self {
        Self { name, first_line, last_line: first_line, ..Self::default() }
    }

    pub fn now(&self) -> Place {
        self.now
    }

    /// Moves on by `lines`. Each counts as a remark until it is said to be something else.
    #[inline]
    pub fn advance(&mut self, number: u64, lines: u64) {
        self.last_line = number;
        self.now.position += lines;
        self.now.remarks += lines;
    }

    /// The current line is no sign of the job going on.
    pub fn excuse_line(&mut self) {
        self.now.remarks = self.now.remarks.saturating_sub(1);
    }

    /// The last `lines` only reported progress.
    #[inline]
    pub fn note_progress(&mut self, lines: u64) {
        self.now.remarks = self.now.remarks.saturating_sub(lines);
        self.begin_command();
        self.now.progress += lines;
    }

    #[inline]
    pub fn begin_command(&mut self) {
        if self.in_failed_command {
            self.stop_where(|entry| entry.in_failed_command);
        }
        self.now.command += 1;
    }

    pub fn begin_failed_command(&mut self) {
        self.begin_command();
        self.in_failed_command = true;
    }

    /// Something has given up here.
    pub fn stop(&mut self) {
        self.stop_where(|_| true);
        self.now.command += 1;
    }

    fn stop_where(&mut self, is_stopped: impl Fn(&Entry) -> bool) {
        self.in_failed_command = false;
        let stop = Stop { place: self.now, line: self.last_line };
        for entry in self.entries.iter_mut().filter(|entry| entry.stop.is_none() && is_stopped(entry)) {
            entry.stop = Some(stop);
        }
    }

    /// What has gone wrong in the last few lines is being tried again.
    pub fn retry(&mut self, reach: u64) {
        for entry in self.entries.iter_mut().filter(|entry| entry.place.position + reach >= self.now.position) {
            entry.was_retried = true;
        }
    }

    /// Returns whether the entry was new and there was room for it.
    pub fn add(&mut self, mut entry: Entry) -> bool {
        entry.place = self.now;
        entry.in_failed_command = self.in_failed_command;
        let has_room = match (entry.evidence, entry.source) {
            (Evidence::FailedTest, _) => self.has_room_for_test(&entry),
            (_, Source::Test) => self.has_room_for_output(&entry),
            _ => self.make_room(&entry),
        };
        if has_room {
            self.entries.push(entry);
        }
        has_room
    }

    fn has_room_for_test(&mut self, new: &Entry) -> bool {
        let name = new.finding.test.as_deref().unwrap_or_default();
        match self.same_test(name).map(str::to_owned) {
            Some(known) if known.len() < name.len() => self.rename_test(&known, name),
            Some(_) => {}
            None if self.failed_tests().count() < MOST_TESTS => return true,
            None => {
                self.more_tests.insert(name.to_owned());
            }
        }
        if self.more_tests.len() > MOST_NAMES {
            self.more_tests.pop_last();
        }
        false
    }

    fn has_room_for_output(&self, new: &Entry) -> bool {
        let peers = self.entries.iter().filter(|old| old.is_peer_of(new)).collect_vec();
        // A running test is listed only once it has failed, and its output is dropped if it passes.
        let is_listed = self.failed_tests().any(|test| test.finding.test == new.finding.test);
        let has_room = is_listed || self.failed_tests().count() < MOST_TESTS;
        has_room
            && self.entries.len() < 20 * MOST_TESTS
            && peers.len() < MOST_PER_TEST
            && !peers.iter().any(|old| new.repeats(old))
    }

    /// The first errors in code matter most, and the last of anything else. What the job has gone past gives way.
    fn make_room(&mut self, new: &Entry) -> bool {
        let is_code = matches!(new.evidence, Evidence::Code | Evidence::Target);
        let is_left_behind = |old: &Entry| {
            let is_old = old.place.position + ERROR_REACH < self.now.position;
            is_old && !old.in_failed_command && !(is_code && old.stopped_the_build())
        };
        let peers = self.entries.iter().enumerate().filter(|(_, old)| old.is_peer_of(new)).collect_vec();
        if is_code && peers.iter().any(|(_, old)| new.repeats(old) && !is_left_behind(old)) {
            return false;
        }
        if peers.len() < MOST_PER_RULE {
            return true;
        }
        let left_behind = peers.iter().skip(usize::from(is_code)).find(|(_, old)| is_left_behind(old));
        let newest = peers.last().filter(|_| !is_code);
        let Some(&(place, _)) = left_behind.or(newest) else { return false };
        self.entries.remove(place);
        true
    }

    pub fn failed_tests(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.evidence == Evidence::FailedTest)
    }

    /// The name under which a test is already listed, or else `name`.
    pub fn listed_name(&self, name: &str) -> String {
        self.same_test(name).unwrap_or(name).to_owned()
    }

    fn same_test(&self, name: &str) -> Option<&str> {
        self.failed_tests().filter_map(|test| test.finding.test.as_deref()).find(|listed| is_same_test(listed, name))
    }

    /// Whether the newest finding is an error in code, within `reach` lines, that names no file.
    #[inline]
    pub fn wants_file(&self, reach: u64) -> bool {
        self.entries.last().is_some_and(|Entry { finding, evidence, place, .. }| {
            let is_code =
                *evidence != Evidence::FailedTest && !finding.kind.is_machine() && finding.kind != Kind::Other;
            place.position + reach >= self.now.position && finding.file.is_none() && is_code
        })
    }

    /// Gives the newest finding its file.
    pub fn locate(&mut self, file: String) {
        if let Some(entry) = self.entries.last_mut() {
            entry.finding.file = Some(file);
        }
    }

    pub fn rename_test(&mut self, old: &str, new: &str) {
        if self.more_tests.remove(old) {
            self.more_tests.insert(new.to_owned());
        }
        for entry in self.entries.iter_mut().filter(|entry| entry.finding.test.as_deref() == Some(old)) {
            entry.finding.test = Some(new.to_owned());
        }
    }

    /// Takes out all that a test said, once it has passed.
    pub fn forget_test(&mut self, test: &str) -> Vec<Entry> {
        self.entries.extract_if(.., |entry| entry.finding.test.as_deref() == Some(test)).collect()
    }
}

/// pytest heads a test's output `Class.test`, and lists it as `file.py::Class::test`.
fn is_same_test(a: &str, b: &str) -> bool {
    let (short, long) = if a.len() < b.len() { (a, b) } else { (b, a) };
    if short.len() == long.len() || !long.contains(".py::") {
        return short == long;
    }
    let (name, parameters) = short.split_at(short.find('[').unwrap_or(short.len()));
    long.ends_with(&format!("::{}{parameters}", name.replace('.', "::"))) || long.ends_with(&format!("/{short}"))
}
