//! Where each breakage begins on each builder, and which commits it leaves in doubt there.
//!
//! An incident has one verdict, but the breakages that it joins each keep their own range here.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{
    Cause, IncidentId,
    cause::{
        CommitRange, Verdict, a_commit_could_cause,
        parameters::{IN_DOUBT_FROM, LONGEST_RANGE},
    },
    facts::{BuildId, Commit, History, Position, Revision},
    streaks::Streak,
    symptoms::{Nature, source_name},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Onset {
    pub incident: Option<IncidentId>,
    /// The incident's first suspect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suspect: Option<Revision>,
    pub in_doubt: InDoubt,
    /// Commits that are in doubt whatever the range is, such as one that was reverted where the failure ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also_in_doubt: Vec<Revision>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum InDoubt {
    /// The culprit is known, or no commit is one.
    NoRange,
    Range(CommitRange),
    /// No earlier build shows when it began.
    AllEarlier,
}

impl Onset {
    /// Those of a streak, by their builds. `own` is the verdict on its breakage alone, and `shared` that on its incident.
    pub(super) fn all_in(
        streak: &Streak,
        own: &Verdict,
        shared: &Verdict,
        incident: Option<IncidentId>,
        history: &History,
    ) -> Vec<(BuildId, Self)> {
        let first = Self::at_the_start(streak, own, shared, incident, history);
        let mut onsets = Vec::from_iter(first.map(|onset| (streak.first().build().id, onset)));
        if shared.overruled.is_some() || !a_commit_could_cause(streak.first()) {
            return onsets;
        }
        let began_in = commits_in(streak, streak.onset(), history);
        let ended_in = streak.mending().map(|range| commits_in(streak, range, history));
        let is_on_one_builder = own.signals.as_ref().is_none_or(|signals| signals.builders == 1);
        let may_be_a_flake = streak.first().symptom.nature == Nature::Test && is_on_one_builder;
        // A failure that seems to go on may have ended unseen, and begun again at another commit.
        for (index, (earlier, later)) in streak.occurrences.iter().tuple_windows().enumerate() {
            let between = commits_in(streak, earlier.entry().position..later.entry().position, history);
            let is_repair =
                |commit: &&Commit| began_in.iter().any(|suspect| commit.undoes(suspect) || commit.refers_to(suspect));
            let was_repaired =
                between.iter().filter(|commit| commit.is_revert() || !commit.mentions.is_empty()).any(is_repair);
            let began_as_a_flake = own.cause == Cause::Flaky || may_be_a_flake && index == 0;
            if was_repaired || began_as_a_flake || later.symptom.has_a_new_error_since(earlier.symptom) {
                let in_doubt =
                    range_of(&between).filter(|_| ended_in.is_none()).map_or(InDoubt::NoRange, InDoubt::Range);
                let also_in_doubt = changed_again(&between, ended_in.as_deref().unwrap_or_default());
                let onset = Self { incident, suspect: None, in_doubt, also_in_doubt };
                onsets.extend(onset.leaves_doubt().then_some((later.build().id, onset)));
            }
        }
        onsets
    }

    fn leaves_doubt(&self) -> bool {
        self.suspect.is_some() || self.in_doubt != InDoubt::NoRange || !self.also_in_doubt.is_empty()
    }

    fn at_the_start(
        streak: &Streak,
        own: &Verdict,
        shared: &Verdict,
        incident: Option<IncidentId>,
        history: &History,
    ) -> Option<Self> {
        let began_in = commits_in(streak, streak.onset(), history);
        let ended_in = streak.mending().map(|range| commits_in(streak, range, history));
        let is_corrected = shared.overruled.is_some();
        let verdict = if is_corrected { shared } else { own };
        let whole_range = || range_of(&began_in).map_or(InDoubt::NoRange, InDoubt::Range);
        let mut also_in_doubt = changed_again(&began_in, ended_in.as_deref().unwrap_or_default());
        let last = streak.last().entry().position;
        let meanwhile = commits_in(streak, streak.first().entry().position..last, history);
        let repairs =
            meanwhile.into_iter().filter(|commit| commit.is_revert() || !commit.mentions.is_empty()).collect_vec();
        let was_repaired =
            |commit: &&&Commit| repairs.iter().any(|later| later.undoes(commit) || later.refers_to(commit));
        also_in_doubt.extend(began_in.iter().filter(was_repaired).map(|commit| commit.revision.clone()));
        let in_doubt = if matches!(verdict.cause, Cause::Commit | Cause::Unknown) {
            let likely = verdict.candidates.iter().filter(|one| one.probability >= IN_DOUBT_FROM);
            let ended_at_the_fix =
                ended_in.iter().flatten().any(|commit| Some(&commit.revision) == shared.fixed_by.as_ref());
            let near = began_in.iter().filter(|commit| changes_the_failing_file(streak, commit));
            let near = near.map(|commit| commit.revision.clone()).collect_vec();
            // A suspect that is sure only by being nearest is wrong too often to clear the others before it is fixed.
            let is_borne_out = is_corrected
                || ended_in.is_some()
                || verdict.suspects.first().is_some_and(|first| near.contains(first));
            also_in_doubt.extend(near);
            if verdict.culprit_is_known() && is_borne_out {
                also_in_doubt.extend(likely.map(|one| one.revision.clone()));
                InDoubt::NoRange
            } else if shared.culprit_is_known() && ended_at_the_fix {
                InDoubt::NoRange
            } else if let Some(range) = verdict.range.as_ref().filter(|_| ended_in.is_some() || streak.before.is_none())
            {
                // Until it ends, the builders that narrowed the range may have had another cause.
                InDoubt::Range(range.clone())
            } else if streak.before.is_some() {
                whole_range()
            } else {
                InDoubt::AllEarlier
            }
        } else if streak.before.is_none() || !a_commit_could_cause(streak.first()) {
            return None;
        } else {
            // A first timeout looks like a slow machine, and a broken test like its old flake, until it passes again.
            match &ended_in {
                Some(ending) if !ending.iter().any(|commit| changes_the_failing_file(streak, commit)) => {
                    InDoubt::NoRange
                }
                _ => whole_range(),
            }
        };
        if is_corrected {
            also_in_doubt.clear();
        }
        let is_cleared_by_a_person = is_corrected && shared.cause != Cause::Commit;
        let suspect = shared.suspects.first().cloned();
        also_in_doubt = also_in_doubt.into_iter().unique().filter(|other| Some(other) != suspect.as_ref()).collect();
        Some(Self { incident, suspect, in_doubt, also_in_doubt })
            .filter(|onset| onset.leaves_doubt() && !is_cleared_by_a_person)
    }
}

/// The commits on the streak's branch that its builder checks out, after `range.start` and up to `range.end`.
fn commits_in<'h>(streak: &Streak, range: std::ops::Range<Position>, history: &'h History) -> Vec<&'h Commit> {
    let timeline = streak.first().timeline;
    let is_built = |commit: &&Commit| {
        history.branches().watched(&commit.branch).as_ref() == timeline.branch && timeline.builder().checks_out(commit)
    };
    (range.start + 1..=range.end).filter_map(|position| history.commits.at(position)).filter(is_built).collect()
}

fn range_of(commits: &[&Commit]) -> Option<CommitRange> {
    let (first, last) = commits.first().zip(commits.last())?;
    let branch = last.branch.clone();
    Some(CommitRange { first: first.revision.clone(), last: last.revision.clone(), count: commits.len(), branch })
}

/// Those of `earlier` that one of `later` reverts, mentions or changes a file of.
fn changed_again(earlier: &[&Commit], later: &[&Commit]) -> Vec<Revision> {
    let may_repair = |later: &Commit, commit: &Commit| {
        later.undoes(commit) || later.refers_to(commit) || !later.is_revert() && later.shares_a_file_with(commit)
    };
    let searched = earlier.iter().rev().take(LONGEST_RANGE);
    let changed = searched.filter(|commit| later.iter().take(LONGEST_RANGE).any(|later| may_repair(later, commit)));
    changed.map(|commit| commit.revision.clone()).collect()
}

fn changes_the_failing_file(streak: &Streak, commit: &Commit) -> bool {
    let Some(finding) = &streak.first().symptom.finding else { return false };
    let test = finding.test.as_deref().and_then(|test| test.rsplit(" :: ").next());
    let Some(name) = test.or(finding.file.as_deref()).map(source_name) else { return false };
    commit.files.iter().any(|file| source_name(file) == name)
}
