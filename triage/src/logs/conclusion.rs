//! Works back from how a section ended, to what ended it.

use itertools::Itertools;

use super::{
    line::{has_error_label, is_complaint},
    section::{Entry, Evidence, Section, Source},
    set_aside::{SetAsideList, Why},
};
use crate::{Doubt, Finding, Kind};

/// How many remarks may follow a line before the job counts as having gone on: more, if it is a complaint.
const PLAIN_REACH: u64 = 6;
const COMPLAINT_REACH: u64 = 25;
/// Errors with fewer lines than this between them tell of one failure.
const ONE_FAILURE: u64 = 50;
/// This many tests that all report the same broken machine are believed, whatever the rule says.
const WITNESSES: usize = 3;
const MOST_LINES_PER_TEST: usize = 3;
const MOST_VAGUE_BEFORE_TARGET: usize = 2;

/// The findings of the section that failed the build, most telling first.
pub fn conclude(section: &Section, set_aside: &mut SetAsideList) -> Vec<Finding> {
    let failure = Failure::of(section);
    let trouble = failure.trouble();
    let lead = trouble.iter().filter(|found| found.kind != Kind::Timeout || failure.errors.is_empty()).cloned();
    let errors = failure.errors.iter().flat_map(|entry| with_output(entry, section));
    // A hang after a failed test is a second thing wrong.
    let hang = trouble.iter().filter(|found| found.kind == Kind::Timeout).cloned();
    let rest = failure.lesser_findings().into_iter().map(as_code);
    let findings =
        lead.chain(errors).chain(hang).chain(rest).unique_by(|found| (found.text.clone(), found.test.clone()));
    let findings = findings.collect_vec();

    for entry in section.entries.iter().filter(|entry| entry.evidence == Evidence::Trouble) {
        if !trouble.iter().any(|believed| believed.rule == entry.finding.rule) {
            set_aside.add(&entry.finding, failure.why_not(entry));
        }
    }
    findings
}

/// The failed tests of a section that came after the one that failed the build. The rest may be consequences.
pub fn later_tests(section: &Section, set_aside: &mut SetAsideList) -> Vec<Finding> {
    set_aside.add_errors_of(section, Why::AfterTheFailure);
    section.failed_tests().flat_map(|test| with_output(test, section)).collect()
}

struct Failure<'s> {
    section: &'s Section,
    /// Failed tests, and the errors in code that stopped the build.
    errors: Vec<&'s Entry>,
    /// The machine trouble and vague errors that came just before the job gave up.
    last_words: Vec<&'s Entry>,
}

impl<'s> Failure<'s> {
    fn of(section: &'s Section) -> Self {
        let has_tests = section.failed_tests().next().is_some();
        let is_error = |entry: &&Entry| {
            let is_report = entry.finding.kind == Kind::Sanitizer;
            entry.evidence == Evidence::FailedTest || entry.is_own_code() && (entry.stopped_the_build() || is_report)
        };
        // Beside failed tests, an error that no build tool reported was probably printed by one of them.
        let is_output = |entry: &Entry| {
            has_tests && entry.is_own_code() && !entry.in_failed_command && entry.finding.kind != Kind::Sanitizer
        };
        let errors = section.entries.iter().filter(is_error);
        let errors = errors.sorted_by_key(|entry| (is_output(entry), entry.place.position)).collect();

        let is_last_word = |entry: &&Entry| {
            matches!(entry.evidence, Evidence::Trouble | Evidence::Vague)
                && entry.source != Source::Test
                && !entry.was_retried
                && is_near_its_stop(entry)
        };
        let near = section.entries.iter().filter(is_last_word).collect_vec();
        let failures = near.chunk_by(|earlier, later| later.place.position - earlier.place.position <= ONE_FAILURE);
        // A build tool goes on with other work after a failed command, and fails for it in the end.
        let failed_command = failures.clone().find(|lines| lines.iter().any(|entry| entry.in_failed_command));
        let last_words = failed_command.or(failures.last()).unwrap_or_default().to_vec();
        Self { section, errors, last_words }
    }

    /// The machine trouble that ended the build, most telling first.
    fn trouble(&self) -> Vec<Finding> {
        let own = self.section.entries.iter().filter(|entry| {
            entry.evidence == Evidence::Trouble && entry.source != Source::Test && self.ended_the_build(entry)
        });
        // A full disk is behind many other kinds of trouble.
        let own = own.sorted_by_key(|entry| (entry.finding.kind != Kind::Disk, doubt_about(entry).is_some()));
        let own = own.map(|entry| Finding { doubt: doubt_about(entry), ..entry.finding.clone() });
        let mut trouble = own.collect_vec();
        if let Some(reported) = self.reported_by_tests() {
            let place = trouble.iter().take_while(|found| found.kind == Kind::Disk).count();
            trouble.insert(place, reported);
        }
        trouble
    }

    fn ended_the_build(&self, trouble: &Entry) -> bool {
        let is_last_word = self.last_words.iter().any(|entry| std::ptr::eq(*entry, trouble));
        let is_certain = (is_last_word || trouble.source == Source::CiSystem) && doubt_about(trouble).is_none();
        let Some(error) = self.errors.first() else {
            return trouble.source == Source::CiSystem || is_last_word && !self.is_explained_otherwise(trouble);
        };
        if error.evidence == Evidence::FailedTest {
            let is_fatal = matches!(trouble.finding.kind, Kind::Disk | Kind::WorkerLost | Kind::Timeout);
            return is_certain && is_fatal || is_earlier_failed_command(trouble, error);
        }
        caused(trouble, error) || is_certain && is_earlier_failed_command(trouble, error)
    }

    /// Whether tests are said to have failed after it, or a target had already failed for a reason of its own.
    fn is_explained_otherwise(&self, trouble: &Entry) -> bool {
        if self.tests_failed_after(trouble) && !trouble.holds_in_tests && trouble.finding.kind != Kind::Disk {
            return true;
        }
        let first = self.last_words[0];
        let has_stopped = first.stop.is_some_and(|stop| stop.place.position < trouble.place.position);
        let names_target = |entry: &Entry| {
            entry.evidence == Evidence::Target && first.stop.is_some_and(|stop| stop.line == entry.finding.line)
        };
        let is_first_target = first.in_failed_command || self.section.entries.iter().any(names_target);
        first.evidence == Evidence::Vague && has_stopped && is_first_target && trouble.finding.kind != Kind::Disk
    }

    fn tests_failed_after(&self, entry: &Entry) -> bool {
        self.section.tests_failed_at.is_some_and(|position| position >= entry.place.position)
    }

    /// Trouble with the machine that the failed tests report, if it is of a kind that tests do not make up.
    fn reported_by_tests(&self) -> Option<Finding> {
        if self.errors.first().is_some_and(|error| error.is_own_code() && error.source == Source::Build) {
            return None;
        }
        let trouble = self.section.entries.iter().filter(|entry| entry.evidence == Evidence::Trouble);
        let reports = trouble.filter_map(|entry| Some((entry, self.reporter_of(entry)?))).collect_vec();
        let speakers = self.section.entries.iter().filter(|entry| entry.source == Source::Test);
        let speakers = speakers.map(|entry| &entry.finding.test).unique().count();
        for (report, test) in &reports {
            let kind = report.finding.kind;
            let alike = reports.iter().filter(|(other, _)| other.finding.kind == kind);
            let witnesses = alike.map(|(_, test)| test).unique().count();
            let is_widespread = witnesses >= WITNESSES && matches!(kind, Kind::Disk | Kind::Device | Kind::Memory);
            if (report.holds_in_tests || is_widespread) && 2 * witnesses >= speakers {
                let is_unanimous = witnesses >= WITNESSES && witnesses >= self.section.failed_tests().count();
                let doubt = (!is_unanimous).then_some(Doubt::InTest);
                return Some(Finding { doubt, test: test.cloned(), ..report.finding.clone() });
            }
        }
        None
    }

    /// The failed test that printed some trouble, which has no name if the log starts in the middle of it.
    fn reporter_of(&self, trouble: &'s Entry) -> Option<Option<&'s String>> {
        if trouble.source == Source::Test {
            return Some(trouble.finding.test.as_ref());
        }
        // Some runners print a test's output as it runs, and name the test only when it has failed.
        if !trouble.holds_in_tests {
            return None;
        }
        let test = self
            .section
            .failed_tests()
            .find(|test| test.place.position.abs_diff(trouble.place.position) <= ONE_FAILURE)?;
        Some(test.finding.test.as_ref())
    }

    /// What says less than the errors do: where it stopped, and errors that the job seems to have gone past.
    fn lesser_findings(&self) -> Vec<&'s Entry> {
        let entries = || self.section.entries.iter();
        let unstopped = entries().filter(|entry| entry.is_own_code() && !entry.stopped_the_build());
        let is_vague = |entry: &&Entry| entry.evidence == Evidence::Vague && entry.finding.test.is_none();
        let mut vague = self.last_words.iter().copied().filter(is_vague).collect_vec();
        if vague.is_empty() && self.errors.is_empty() && self.last_words.is_empty() {
            // Output that starts in the middle of a test has no last words of the build's own.
            vague.extend(
                entries().filter(is_vague).filter(|entry| entry.source == Source::Test || entry.stopped_the_build()),
            );
        }
        let targets = entries().filter(|entry| entry.evidence == Evidence::Target);
        let more = vague.split_off(vague.len().min(MOST_VAGUE_BEFORE_TARGET));
        let rest = vague.into_iter().chain(targets).sorted_by_key(|entry| entry.finding.kind == Kind::Other);
        unstopped.chain(rest).chain(more).collect()
    }

    fn why_not(&self, trouble: &Entry) -> Why {
        let first_failure = self.errors.first().or(self.last_words.first());
        let had_failed =
            first_failure.and_then(|first| first.stop).is_some_and(|stop| stop.line < trouble.finding.line);
        match trouble.source {
            Source::Test if trouble.holds_in_tests => Why::FewTests,
            Source::Test => Why::PrintedByTest,
            _ if trouble.was_retried => Why::Retried,
            _ if had_failed => Why::AfterTheFailure,
            _ if self.tests_failed_after(trouble) && is_near_its_stop(trouble) => Why::PrintedByTest,
            _ if !self.errors.is_empty() && is_near_its_stop(trouble) => Why::AnotherError,
            _ => Why::WentOn,
        }
    }
}

/// How many remarks, and how many lines of progress, lie between an entry and its stop.
fn distance_to_stop(entry: &Entry) -> (u64, u64) {
    let Some(stop) = entry.stop else { return (u64::MAX, u64::MAX) };
    (stop.place.remarks.saturating_sub(entry.place.remarks), stop.place.progress - entry.place.progress)
}

fn is_near_its_stop(entry: &Entry) -> bool {
    let (remarks, progress) = distance_to_stop(entry);
    // Other jobs of a parallel build go on for a while after one has failed.
    if is_complaint(&entry.finding.text) || entry.holds_in_tests || entry.finding.kind == Kind::Disk {
        return remarks <= COMPLAINT_REACH;
    }
    remarks + progress <= PLAIN_REACH
}

/// `None` if the log shows that this trouble ended the build.
fn doubt_about(trouble: &Entry) -> Option<Doubt> {
    let (remarks, progress) = distance_to_stop(trouble);
    // A full disk is as sure as a line that calls itself an error.
    let is_labelled = has_error_label(&trouble.finding.text) || trouble.finding.kind == Kind::Disk;
    let is_certain = match (trouble.source, trouble.in_failed_command) {
        (Source::CiSystem, _) => true,
        (_, true) => remarks == 0 || is_labelled && remarks <= PLAIN_REACH,
        (_, false) => is_labelled && remarks == 0 && progress <= PLAIN_REACH,
    };
    (!is_certain).then_some(Doubt::NotShownFatal)
}

fn is_earlier_failed_command(trouble: &Entry, error: &Entry) -> bool {
    trouble.in_failed_command && trouble.place.command < error.place.command && doubt_about(trouble).is_none()
}

/// Whether trouble is the reason for an error in code: it is in the same command, and of a kind that can be.
fn caused(trouble: &Entry, error: &Entry) -> bool {
    let is_close = trouble.place.position.abs_diff(error.place.position) <= COMPLAINT_REACH;
    if trouble.place.command != error.place.command || !is_close || trouble.was_retried {
        return false;
    }
    let kind = trouble.finding.kind;
    match error.finding.kind {
        _ if trouble.source == Source::CiSystem => false,
        // Configuring looks at the machine, and a tool that cannot go on often dies.
        Kind::Configure | Kind::Crash => true,
        Kind::Compile | Kind::Link | Kind::Docs => {
            let can_spoil_input = matches!(kind, Kind::Disk | Kind::Memory | Kind::StaleBuild);
            let is_its_reason = trouble.in_failed_command && has_error_label(&trouble.finding.text);
            can_spoil_input && is_complaint(&trouble.finding.text)
                || is_its_reason && trouble.place.position < error.place.position
        }
        _ => trouble.holds_in_tests,
    }
}

/// A line as a sign of something wrong in code, even if a test printed what looks like machine trouble.
fn as_code(entry: &Entry) -> Finding {
    let keeps_kind = entry.source != Source::Test || matches!(entry.finding.kind, Kind::Crash | Kind::Sanitizer);
    Finding { kind: if keeps_kind { entry.finding.kind } else { Kind::Test }, ..entry.finding.clone() }
}

/// A finding, followed by the best lines of its output if it is a failed test.
fn with_output(entry: &Entry, section: &Section) -> Vec<Finding> {
    let mut finding = as_code(entry);
    if entry.evidence != Evidence::FailedTest {
        return vec![finding];
    }
    let gravity = |kind| [Kind::Sanitizer, Kind::Crash].iter().position(|grave| *grave == kind).unwrap_or(2);
    let output = section.entries.iter().filter(|line| line.source == Source::Test && line.finding.test == finding.test);
    let output = output.sorted_by_key(|line| (line.evidence == Evidence::Vague, gravity(line.finding.kind)));
    let output = output.take(MOST_LINES_PER_TEST).map(as_code).collect_vec();
    if let Some(gravest) = output.iter().map(|line| line.kind).min_by_key(|kind| gravity(*kind)) {
        finding.kind = gravest;
    }
    [finding].into_iter().chain(output).collect()
}
