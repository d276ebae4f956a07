//! Describes each shape of breakage as signals, and makes the decision on them a verdict.

use itertools::Itertools;

use super::{
    Corrections, End, Layout, LogSays, OlderCommit, PARAMETERS, Proof, Reason, Signals, Start, Verdict, decide,
    flakiness::{Reputation, blips_before},
    parameters::{MANY, MEMORY, STRONGEST_FIT},
    suspects::{Suspects, is_system_file},
};
use crate::{
    Cause, Kind,
    facts::History,
    streaks::{Occurrence, Streak, occurrences},
    symptoms::{Nature, Signature, Stage, Symptom},
};

/// What a verdict is reached against.
#[derive(Clone, Copy)]
pub struct Context<'c> {
    pub history: &'c History,
    pub layout: &'c Layout,
    pub corrections: &'c Corrections,
}

impl Context<'_> {
    /// On streaks that began within the same commits.
    pub(super) fn on_onset(&self, onset: &[Streak], reputation: &Reputation) -> Verdict {
        let seen = occurrences(onset).sorted_by_key(Occurrence::order).collect_vec();
        let suspects = Suspects::new(onset, &self.history.commits, self.layout);
        let is_bounded = onset.iter().any(|streak| streak.before.is_some());
        let signals = Signals {
            start: if is_bounded { Start::OneRange } else { Start::Unknown },
            has_company: onset.iter().any(Streak::began_in_company),
            same_revision_passed: onset.iter().find_map(Streak::contradiction).map(|entry| entry.build.number),
            older_commit: older_commit(onset),
            earlier_flakes: reputation.earlier,
            later_flakes: reputation.later.min(3),
            flaky_builders: reputation.builders,
            builder_blips: blips_before(seen[0]),
            beyond_chance: reputation.beyond_chance,
            fit: suspects.fit,
            other_repository_moved: suspects.other_repository_moved,
            end: suspects.end,
            ..self.signals_of(&seen)
        };
        verdict(signals, &seen, &suspects)
    }

    /// On what one worker has shown for a while. `onsets` are the times that it began, and `all` its every occurrence.
    pub(super) fn on_one_worker(&self, seen: &[Occurrence], onsets: &[&[Streak]], all: &[Occurrence]) -> Verdict {
        let near = all.iter().filter(|other| (other.time() - seen[0].time()).0.abs() < MEMORY.0);
        let fits = onsets.iter().map(|onset| Suspects::new(onset, &self.history.commits, self.layout).fit);
        let mut signals = Signals {
            start: if seen.len() > 1 { Start::Scattered } else { Start::OneRange },
            seen_elsewhere: near.count() > seen.len(),
            fit: fits.fold(0.0, f64::max),
            ..self.signals_of(seen)
        };
        self.count_passes(seen, &mut signals);
        verdict(signals, seen, &Suspects::default())
    }

    /// `same_revision_passed` is the number of an earlier build of a failing revision.
    pub(super) fn on_outage(&self, seen: &[Occurrence], same_revision_passed: Option<u32>) -> Verdict {
        let signals = Signals { start: Start::AtOnce, same_revision_passed, ..self.signals_of(seen) };
        verdict(signals, seen, &Suspects::default())
    }

    /// On one builder's failures after the revert that fixed the others.
    pub(super) fn on_leftover(&self, seen: &[Occurrence]) -> Verdict {
        verdict(Signals { start: Start::AfterTheRevert, ..self.signals_of(seen) }, seen, &Suspects::default())
    }

    /// On every failure of a test that began to flake when it was changed.
    pub(super) fn on_a_changed_test(&self, seen: &[Occurrence], suspects: &Suspects) -> Verdict {
        verdict(Signals { start: Start::FlakySinceAChange, ..self.signals_of(seen) }, seen, suspects)
    }

    /// What holds for any shape. `seen` is in order of time.
    fn signals_of(&self, seen: &[Occurrence]) -> Signals {
        let first = seen[0];
        let build = seen[0].build();
        let builders = seen.iter().map(|one| one.build().builder).unique().count();
        let workers = seen.iter().map(Occurrence::worker).unique().count();
        let remembered = self.corrections.before(&first.symptom.signature, build.builder, build.id, first.time());
        Signals {
            log: log_says(first.symptom, seen.iter().map(|one| one.symptom)),
            no_commit_could: first.symptom.kind.is_machine() && seen.iter().all(|one| !a_commit_could_cause(*one)),
            in_host_toolchain: is_in_host_toolchain(first.symptom),
            has_other_workers: workers == 1 && self.history.workers.len() > 1,
            failures: seen.len().min(builders + MANY),
            builders,
            workers,
            worker: if workers == 1 { self.history.worker_name(first.worker()).to_owned() } else { String::new() },
            corrected_before: remembered.map(|correction| (correction.cause, correction.note.clone())),
            ..Signals::default()
        }
    }

    /// Counts the builds that did not show it, between each builder's first failure and its last.
    fn count_passes(&self, seen: &[Occurrence], signals: &mut Signals) {
        let mut siblings = Vec::new();
        let mut own_passes = 0;
        let by_builder = seen.iter().sorted_by_key(|one| (one.timeline.id, one.index)).collect_vec();
        for on_builder in by_builder.chunk_by(|a, b| a.timeline.id == b.timeline.id) {
            let first = on_builder[0];
            let last = on_builder[on_builder.len() - 1];
            let meanwhile = first.later().take_while(|entry| entry.position <= last.entry().position);
            for entry in meanwhile.filter(|entry| first.is_gone_in(entry)) {
                if entry.build.worker == first.worker() {
                    own_passes += 1;
                } else {
                    siblings.push(self.history.worker_name(entry.build.worker));
                }
            }
        }
        // In proportion, since the count of failures stops growing.
        signals.own_passes = own_passes * signals.failures / seen.len();
        signals.sibling_passes = siblings.len().min(MANY);
        signals.passing_siblings = siblings.into_iter().sorted().dedup().take(MANY).map(str::to_owned).collect();
    }
}

/// What one log tells with no history. `names_a_change` says that it names a file which the commit in question changes.
pub fn signals_of_a_log(symptom: &Symptom, names_a_change: bool) -> Signals {
    let is_doubtful = symptom.finding.as_ref().is_some_and(|finding| finding.doubt.is_some());
    let log = match log_says(symptom, [symptom].into_iter()) {
        // In a fleet, the builds that follow make up for the doubt.
        LogSays::Device if is_doubtful => LogSays::PerhapsMachine,
        log => log,
    };
    Signals {
        log,
        no_commit_could: symptom.kind.is_beyond_a_commit(),
        in_host_toolchain: is_in_host_toolchain(symptom),
        failures: 1,
        builders: 1,
        workers: 1,
        start: Start::NoHistory,
        fit: if names_a_change { STRONGEST_FIT } else { 0.0 },
        ..Signals::default()
    }
}

pub fn a_commit_could_cause(seen: Occurrence) -> bool {
    let symptoms = seen.build().symptoms.as_ref();
    let used_the_code = symptoms.is_none_or(|symptoms| symptoms.reached.stage > Stage::Setup && !symptoms.untested);
    used_the_code && !seen.build().is_side() && !seen.symptom.kind.is_beyond_a_commit()
}

fn older_commit(onset: &[Streak]) -> OlderCommit {
    if onset.iter().any(Streak::last_good_fails_now) {
        OlderCommit::Fails
    } else if onset.iter().any(Streak::older_commit_passed_since) {
        OlderCommit::Passes
    } else {
        OlderCommit::NotBuilt
    }
}

fn is_in_host_toolchain(symptom: &Symptom) -> bool {
    let Some(finding) = symptom.finding.as_ref().filter(|_| symptom.nature == Nature::Code) else { return false };
    // An error in a template is reported in its header, with a note that gives the code which used it.
    let used_from = finding.trace.iter().flat_map(|trace| &trace.files);
    let is_in_system_files =
        finding.file.is_some() && finding.file.iter().chain(used_from).all(|file| is_system_file(file));
    is_in_system_files || finding.text.to_lowercase().contains("internal compiler error")
}

/// What the `first` symptom says. Trouble is doubtful only if it is so in `all` the builds that show it.
fn log_says<'s>(first: &Symptom, all: impl Iterator<Item = &'s Symptom>) -> LogSays {
    let mut findings = all.filter_map(|symptom| symptom.finding.as_ref()).peekable();
    let is_doubtful = findings.peek().is_some() && findings.all(|finding| finding.doubt.is_some());
    match (&first.signature, first.nature) {
        (Signature::Unread | Signature::Unreadable, _) => LogSays::Unread,
        _ if first.finding.as_ref().is_some_and(|finding| finding.sounds_like_the_machine) => {
            LogSays::SoundsLikeMachine
        }
        (Signature::ManyTests(_), _) => LogSays::ManyTests,
        (_, Nature::Exhaustion) => LogSays::Exhaustion,
        (_, Nature::Machine) if first.kind == Kind::Device => LogSays::Device,
        (_, Nature::Machine) if is_doubtful => LogSays::PerhapsMachine,
        (_, Nature::Machine) => LogSays::Machine,
        (_, Nature::Test) => LogSays::FailedTest,
        // A program that crashes can do so by chance, unlike a compiler that rejects a file.
        (_, Nature::Code) if matches!(first.kind, Kind::Crash | Kind::Sanitizer) => LogSays::FailedTest,
        (_, Nature::Code) => LogSays::BuildError,
        (_, Nature::Opaque) => LogSays::Vague,
    }
}

fn verdict(signals: Signals, seen: &[Occurrence], suspects: &Suspects) -> Verdict {
    let decision = decide(&signals, &PARAMETERS);
    let kind = seen[0].symptom.kind.under(decision.cause);
    let mut verdict = Verdict::new(decision.cause, kind, decision.confidence, Vec::new());
    if signals.log == LogSays::Unread {
        let why = seen.iter().find_map(|one| one.build().symptoms.as_ref()?.unreadable.clone());
        verdict.reasons.extend(why.map(|why| Reason::Unreadable { why }));
        verdict.range = suspects.range.clone();
        return verdict;
    }
    if decision.cause == Cause::Unknown {
        verdict.reasons.push(Reason::Undecided);
    }
    verdict.reasons.extend(decision.reasons().into_iter().map(Reason::Factor));
    // Whatever fails on one builder may as well be that builder's own, unless it passes an older commit.
    let is_not_the_builders = signals.builders > 1 || signals.older_commit == OlderCommit::Passes;
    suspects.add_to(&mut verdict, decision.probabilities.commit, is_not_the_builders);
    if signals.same_revision_passed.is_some() && signals.workers == 1 && signals.end != End::AtRevert {
        verdict.proof = Some(Proof::NoCommit);
    }
    Verdict { signals: Some(Box::new(signals)), ..verdict }
}
