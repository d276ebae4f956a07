//! Where each breakage begins on each builder, and which commits it leaves in doubt there.
//!
//! An incident has one verdict, but the breakages that it joins each keep their own range here.

use std::ops::Range;

use foldhash::HashSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{
    Cause, Confidence, IncidentId,
    cause::{
        CommitRange, Context, Reason, Start, Verdict, a_commit_could_cause,
        parameters::{FEW_COMMITS, IN_DOUBT_FROM, LONGEST_RANGE},
    },
    facts::{BuildId, Commit, Position, Revision},
    streaks::{Occurrence, Streak},
    symptoms::{Nature, source_name},
};

/// A failure that is probably no commit's holds up so many at most. In a wider range, each one's share is too small.
pub const MOST_HELD_UP: usize = 30;
/// So many failures on one machine, which did not begin together, are not one commit's doing.
const HABIT_FROM: usize = 4;
/// Among so few pairs of a commit where a failure began and one where it ended, a shared file is seldom chance.
const FEW_PAIRS: usize = 36;
/// A candidate with this probability stays in doubt if anything else speaks against it.
const LEAST_LIKELY: f64 = 0.01;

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

/// One builder's streak of a breakage, with what has been concluded about it.
pub struct JudgedStreak<'a> {
    pub streak: &'a Streak<'a>,
    /// The part of its range that all streaks of the breakage on its branch share, if there is one.
    pub common: Option<Range<Position>>,
    /// The verdict on its breakage alone, and that on its incident.
    pub own: &'a Verdict,
    pub shared: &'a Verdict,
    pub incident: Option<IncidentId>,
    pub context: Context<'a>,
}

impl<'a> JudgedStreak<'a> {
    /// Those that leave a commit in doubt, each with its build.
    pub fn onsets(&self) -> Vec<(BuildId, Onset)> {
        let began_in = self.commits_in(self.streak.onset());
        let ended_in = self.streak.mending().map(|range| self.commits_in(range));
        let (in_doubt, also_in_doubt) = match (&self.shared.overruled, self.own.cause) {
            (Some(_), _) => (self.doubt_after_a_correction(&began_in), Vec::new()),
            (None, Cause::Commit | Cause::Unknown) if !self.is_a_flake() => {
                self.doubt_about_the_culprit(&began_in, ended_in.as_deref())
            }
            (None, _) => self.doubt_about_the_cause(&began_in, ended_in.as_deref()),
        };
        let suspect = self.shared.suspects.first().cloned();
        let also_in_doubt =
            also_in_doubt.into_iter().unique().filter(|other| Some(other) != suspect.as_ref()).collect();
        let first = Onset { incident: self.incident, suspect, in_doubt, also_in_doubt };
        let mut onsets = vec![(self.streak.first().build().id, first)];
        let is_the_machines = self.is_a_machines_habit() || self.streak.last_good_fails_now();
        if self.shared.overruled.is_none() && a_commit_could_cause(self.streak.first()) && !is_the_machines {
            onsets.extend(self.hidden_onsets(&began_in, ended_in.as_deref()));
        }
        onsets.retain(|(_, one)| {
            one.suspect.is_some() || one.in_doubt != InDoubt::NoRange || !one.also_in_doubt.is_empty()
        });
        onsets
    }

    fn doubt_after_a_correction(&self, began_in: &[&Commit]) -> InDoubt {
        if self.shared.cause != Cause::Commit || self.shared.culprit_is_known() {
            return InDoubt::NoRange;
        }
        self.shared.range.clone().map_or_else(|| self.whole_range(began_in), InDoubt::Range)
    }

    /// For a failure that a commit has probably caused.
    fn doubt_about_the_culprit(&self, began_in: &[&Commit], ended_in: Option<&[&Commit]>) -> (InDoubt, Vec<Revision>) {
        let Self { own, shared, streak, .. } = *self;
        if own.is_widespread() && self.is_explained() {
            return (InDoubt::NoRange, self.candidates_from(LEAST_LIKELY).collect());
        }
        let near = began_in.iter().filter(|commit| self.changes_the_failing_file(commit));
        let near = near.map(|commit| &commit.revision);
        let near =
            near.filter(|revision| began_in.len() <= FEW_COMMITS || own.probability_of(revision) > 0.0).collect_vec();
        let has_repeated = own.signals.as_ref().is_some_and(|signals| signals.failures > signals.builders + 1);
        // A test that failed once also passes after a revert if it only flaked.
        let may_have_flaked = self.is_of_a_test() && !has_repeated && own.fixed_by.is_some();
        let is_proved =
            own.proof.is_some() && !may_have_flaked || own.suspects.first().is_some_and(|first| near.contains(&first));
        let mut others = self.changed_since(began_in, ended_in);
        others.extend(near.into_iter().cloned());

        let ended_at_the_fix =
            ended_in.into_iter().flatten().any(|commit| Some(&commit.revision) == shared.fixed_by.as_ref());
        // The builds that narrowed the range may have had a flake, or another commit's error in the same file.
        let may_be_too_narrow = ended_in.is_none()
            && !own.is_widespread()
            && (self.is_of_a_test() && !has_repeated || began_in.len() <= MOST_HELD_UP);
        let is_enough =
            |range: &&CommitRange| !may_be_too_narrow || streak.before.is_none() || range.count == began_in.len();
        // A suspect that is sure only by being nearest is wrong too often to clear the others before the failure ends.
        let in_doubt = if self.is_explained() && (is_proved || ended_in.is_some()) {
            others.extend(self.candidates_from(if is_proved { IN_DOUBT_FROM } else { LEAST_LIKELY }));
            InDoubt::NoRange
        } else if shared.culprit_is_known() && ended_at_the_fix {
            InDoubt::NoRange
        } else if let Some(range) = own.range.as_ref().filter(is_enough) {
            InDoubt::Range(range.clone())
        } else {
            self.whole_range(began_in)
        };
        (in_doubt, others)
    }

    /// A first timeout looks like a slow machine, and a broken test like its old flake, until it passes again.
    fn doubt_about_the_cause(&self, began_in: &[&Commit], ended_in: Option<&[&Commit]>) -> (InDoubt, Vec<Revision>) {
        if self.streak.before.is_none() || !a_commit_could_cause(self.streak.first()) {
            return (InDoubt::NoRange, Vec::new());
        }
        if self.is_a_machines_habit() {
            let meanwhile = self.commits_after(self.streak.first());
            let reverted = repaired(began_in, &meanwhile).chain(repaired(began_in, ended_in.unwrap_or_default()));
            return (InDoubt::NoRange, reverted.collect());
        }
        let was_mended = ended_in.into_iter().flatten().any(|commit| self.changes_the_failing_file(commit));
        let mut others = self.changed_since(began_in, ended_in);
        if ended_in.is_none() || was_mended {
            others.extend(self.candidates_from(LEAST_LIKELY).chain(relands(began_in)));
        }
        let is_only_likely = self.own.confidence < Confidence::High && !self.streak.first().symptom.kind.is_machine();
        let in_doubt = match (self.own.cause, ended_in) {
            (Cause::Infra, None) => {
                let narrowest = self.common.clone().unwrap_or(self.streak.onset());
                self.range_of_at_most(MOST_HELD_UP, &self.commits_in(narrowest))
            }
            (Cause::Infra, Some(_)) if was_mended || is_only_likely => self.range_of_at_most(FEW_COMMITS, began_in),
            (_, None) => self.range_of_at_most(MOST_HELD_UP, began_in),
            (_, Some(_)) => InDoubt::NoRange,
        };
        (in_doubt, others)
    }

    /// A failure that seems to go on may have ended unseen, and begun again at another commit.
    fn hidden_onsets(&self, began_in: &[&Commit], ended_in: Option<&[&Commit]>) -> Vec<(BuildId, Onset)> {
        let builders = self.own.signals.as_ref().map_or(1, |signals| signals.builders);
        let may_be_chance = builders == 1 || !self.own.is_widespread() && !self.is_explained();
        let mut onsets = Vec::new();
        for (index, (earlier, later)) in self.streak.occurrences.iter().tuple_windows().enumerate() {
            let between = self.commits_in(earlier.entry().position..later.entry().position);
            let began_as_a_flake = self.is_a_flake() || self.is_of_a_test() && may_be_chance && index == 0;
            let was_repaired = repaired(began_in, &between).any(|commit| self.may_have_caused_it(&commit));
            if began_as_a_flake || later.symptom.has_a_new_error_since(earlier.symptom) || was_repaired {
                let (in_doubt, also_in_doubt) = match ended_in {
                    Some(_) => {
                        let meanwhile = self.commits_after(*later);
                        let changed = self.changed_at_the_end(&between, ended_in, false);
                        (InDoubt::NoRange, repaired(&between, &meanwhile).chain(changed).collect())
                    }
                    None => (self.range_of_at_most(MOST_HELD_UP, &between), relands(&between).collect()),
                };
                onsets.push((
                    later.build().id,
                    Onset { incident: self.incident, suspect: None, in_doubt, also_in_doubt },
                ));
            }
        }
        onsets
    }

    /// Those of the commits where it began that were repaired while it went on, or changed where it ended.
    fn changed_since(&self, began_in: &[&Commit], ended_in: Option<&[&Commit]>) -> Vec<Revision> {
        let meanwhile = self.commits_after(self.streak.first());
        // A verdict on a machine's trouble weighs no commits, and one on a commit only those in the narrowed range.
        // What the log shows to be the machine's own trouble is seldom fixed by a commit.
        let is_narrow = ended_in.is_some_and(|ended_in| began_in.len() * ended_in.len() <= FEW_PAIRS);
        let are_weighed = match self.own.cause {
            Cause::Infra => self.streak.first().symptom.nature == Nature::Machine,
            Cause::Flaky => !is_narrow,
            Cause::Commit | Cause::Unknown => self.own.culprit_is_known() && !is_narrow,
        };
        repaired(began_in, &meanwhile).chain(self.changed_at_the_end(began_in, ended_in, are_weighed)).collect()
    }

    /// Those of `commits` that one of `ended_in` reverts, mentions or changes a file of.
    fn changed_at_the_end(
        &self,
        commits: &[&Commit],
        ended_in: Option<&[&Commit]>,
        are_weighed: bool,
    ) -> Vec<Revision> {
        let ended_in = ended_in.unwrap_or_default();
        let changed: HashSet<_> =
            ended_in.iter().filter(|commit| !commit.is_revert()).flat_map(|commit| &commit.files).collect();
        let amended = commits.iter().filter(|commit| commit.files.iter().any(|file| changed.contains(file)));
        let is_unweighed = !are_weighed && amended.clone().count() <= FEW_COMMITS;
        let likely = amended.filter(|commit| is_unweighed || self.own.probability_of(&commit.revision) >= LEAST_LIKELY);
        repaired(commits, ended_in).chain(likely.map(|commit| commit.revision.clone())).collect()
    }

    /// Whether the culprit is known, and this builder has not failed since its fix.
    fn is_explained(&self) -> bool {
        let last = self.streak.last();
        let fix = self.own.fixed_by.as_ref().zip(last.timeline.branch);
        let fixed_at = fix.and_then(|(fix, branch)| self.context.history.commits.position_on(fix, branch));
        let has_failed_since = |fixed_at| last.entry().position >= fixed_at || self.goes_on_as_another_breakage();
        self.own.culprit_is_known() && !fixed_at.is_some_and(has_failed_since)
    }

    /// Failures after the revert are judged apart, as the machine's. They may instead be another commit's from this range.
    fn goes_on_as_another_breakage(&self) -> bool {
        let last = self.streak.last();
        let later = last.timeline.entries[last.index + 1..].iter().filter_map(|entry| entry.build.symptoms.as_ref());
        let mut symptoms = later.flat_map(|symptoms| &symptoms.all);
        self.streak.after.is_none() && symptoms.any(|symptom| symptom.signature == last.symptom.signature)
    }

    /// Whether a commit from where it began is still a possible cause.
    fn may_have_caused_it(&self, commit: &Revision) -> bool {
        let was_reverted_in_vain =
            |reason: &Reason| matches!(reason, Reason::RevertedInVain { commit: reverted, .. } if reverted == commit);
        !self.own.culprit_is_known()
            || self.own.probability_of(commit) >= LEAST_LIKELY
            || self.own.reasons.iter().any(was_reverted_in_vain)
    }

    /// Whether one machine has shown it again and again, from different commits on.
    fn is_a_machines_habit(&self) -> bool {
        let Some(signals) = &self.own.signals else { return false };
        // Failures in a row began together, so this streak counts once.
        let failures = (signals.failures + 1).saturating_sub(self.streak.occurrences.len());
        let is_repeated = signals.start == Start::Scattered && failures >= HABIT_FROM;
        self.own.cause == Cause::Infra && self.common.is_none() && is_repeated
    }

    fn candidates_from(&self, probability: f64) -> impl Iterator<Item = Revision> {
        self.own.candidates.iter().filter(move |one| one.probability >= probability).map(|one| one.revision.clone())
    }

    /// The commits on its branch that its builder checks out, after `range.start` and up to `range.end`.
    fn commits_in(&self, range: Range<Position>) -> Vec<&'a Commit> {
        let history = self.context.history;
        let timeline = self.streak.first().timeline;
        let is_built = |commit: &&Commit| {
            history.branches().watched(&commit.branch).as_ref() == timeline.branch
                && timeline.builder().checks_out(commit)
        };
        (range.start + 1..=range.end).filter_map(|position| history.commits.at(position)).filter(is_built).collect()
    }

    /// Those after one of its failures, up to its last.
    fn commits_after(&self, failure: Occurrence) -> Vec<&'a Commit> {
        self.commits_in(failure.entry().position..self.streak.last().entry().position)
    }

    fn whole_range(&self, began_in: &[&Commit]) -> InDoubt {
        if self.streak.before.is_some() { self.range_of_at_most(usize::MAX, began_in) } else { InDoubt::AllEarlier }
    }

    fn range_of_at_most(&self, most: usize, commits: &[&Commit]) -> InDoubt {
        let builder = self.streak.first().timeline.builder();
        let is_related =
            |commit: &Commit| self.context.layout.reaches(commit, builder) || self.changes_the_failing_file(commit);
        let range = CommitRange::of(commits, is_related).filter(|range| range.count - range.unrelated.len() <= most);
        range.map_or(InDoubt::NoRange, InDoubt::Range)
    }

    /// Whether it comes and goes, even if a commit made it so.
    fn is_a_flake(&self) -> bool {
        let start = self.own.signals.as_ref().map(|signals| signals.start);
        self.own.cause == Cause::Flaky || start == Some(Start::FlakySinceAChange)
    }

    fn is_of_a_test(&self) -> bool {
        self.streak.first().symptom.nature == Nature::Test
    }

    fn changes_the_failing_file(&self, commit: &Commit) -> bool {
        let Some(finding) = &self.streak.first().symptom.finding else { return false };
        let test = finding.test.as_deref().and_then(|test| test.rsplit(" :: ").next());
        let Some(name) = test.or(finding.file.as_deref()).map(source_name) else { return false };
        commit.files.iter().any(|file| source_name(file) == name)
    }
}

/// Those of `earlier` that one of `later` reverts or mentions.
fn repaired(earlier: &[&Commit], later: &[&Commit]) -> impl Iterator<Item = Revision> {
    let repairs = later.iter().filter(|commit| commit.refers_to_others()).take(LONGEST_RANGE).collect_vec();
    let is_repaired =
        move |commit: &&&Commit| repairs.iter().any(|repair| repair.undoes(commit) || repair.refers_to(commit));
    earlier.iter().rev().take(LONGEST_RANGE).filter(is_repaired).map(|commit| commit.revision.clone())
}

fn relands(commits: &[&Commit]) -> impl Iterator<Item = Revision> {
    commits.iter().filter(|commit| commit.is_reland()).map(|commit| commit.revision.clone())
}
