//! A builder's results in commit order, and the unbroken streaks of one signature in them.

use std::{borrow::Cow, collections::BTreeMap, ops::Range};

use foldhash::HashSet;
use itertools::Itertools;

use super::{errors_in_a_file, many_tests};
use crate::{
    Kind, Outcome, Time,
    cause::parameters::FORGOTTEN_AFTER,
    facts::{BranchName, Build, BuildId, Builder, BuilderId, Commits, Position, Track, WorkerId},
    symptoms::{Reached, Signature, Stage, Symptom, Symptoms},
};

/// One builder on one branch, between two resets of the master. Its side builds, in order of time, make one more.
pub struct Timeline<'h> {
    pub id: TimelineId,
    pub track: &'h Track,
    /// `None` for the side builds.
    pub branch: Option<&'h BranchName>,
    pub entries: Vec<Entry<'h>>,
    /// The entries that have symptoms, and those whose position is a guess.
    failures: Vec<usize>,
    guessed: Vec<usize>,
    /// The entries that failed only because a build that they triggered did.
    parents: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TimelineId {
    pub builder: BuilderId,
    /// Among that builder's timelines.
    pub place: u32,
}

pub struct Entry<'h> {
    pub build: &'h Build,
    pub position: Position,
    /// False when the position is guessed from the start time, as for a forced build.
    pub exact: bool,
    pub symptoms: Cow<'h, [Symptom]>,
}

/// One symptom in one build.
#[derive(Clone, Copy)]
pub struct Occurrence<'t> {
    pub timeline: &'t Timeline<'t>,
    pub index: usize,
    pub symptom: &'t Symptom,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Recovery {
    Seen,
    Abandoned,
    Hidden,
}

/// Where an occurrence is. It lasts for as long as its timeline stays the same up to there.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Spot {
    pub timeline: TimelineId,
    pub entry: u32,
    symptom: u32,
}

/// Occurrences of a signature with no build between them that shows it gone.
#[derive(Clone)]
pub struct Streak<'t> {
    pub occurrences: Vec<Occurrence<'t>>,
    /// The nearest builds on either side that got far enough to show it, and did not.
    pub before: Option<&'t Entry<'t>>,
    pub after: Option<&'t Entry<'t>>,
}

impl<'h> Timeline<'h> {
    /// A builder that has not failed needs none.
    pub fn all(track: &'h Track, commits: &Commits) -> Vec<Self> {
        if !track.builds().iter().any(Build::failed) {
            return Vec::new();
        }
        let mut lanes: BTreeMap<_, Vec<Entry>> = BTreeMap::new();
        for build in track.builds().iter().filter(|build| build.has_result() || build.compiled) {
            let symptoms = match &build.symptoms {
                // Nothing follows a side build's symptoms from one build to the next, so the most telling is enough.
                Some(symptoms) if build.is_side() => symptoms.all.get(..1).unwrap_or_default().into(),
                Some(symptoms) => symptoms.all.as_slice().into(),
                None if build.outcome() == Some(Outcome::Retry) => vec![Symptom::machine(Kind::WorkerLost)].into(),
                None => Cow::Borrowed(&[][..]),
            };
            let (position, exact) = place(build, commits);
            lanes.entry((build.id.epoch(), build.branch.as_ref())).or_default().push(Entry {
                build,
                position,
                exact,
                symptoms,
            });
        }
        let timeline = |(place, ((_, branch), mut entries)): (_, ((_, Option<_>), Vec<Entry<'h>>))| {
            entries.shrink_to_fit();
            entries.sort_by_key(|entry| entry.position);
            if branch.is_some() {
                many_tests::separate(&mut entries);
                errors_in_a_file::separate(&mut entries, commits);
                lend_symptoms(&mut entries);
            }
            mark_unread(&mut entries);
            let failures = entries.iter().positions(|entry| !entry.symptoms.is_empty()).collect();
            let guessed = entries.iter().positions(|entry| !entry.exact).collect();
            let parents = entries.iter().positions(|entry| entry.shows(&Signature::FailedChild)).collect();
            Self {
                id: TimelineId { builder: track.builder.id, place },
                track,
                branch,
                entries,
                failures,
                guessed,
                parents,
            }
        };
        (0..).zip(lanes).map(timeline).collect()
    }

    pub fn builder(&self) -> &Builder {
        &self.track.builder
    }

    /// Whether all but the entries is as in `other`.
    pub fn has_setting_of(&self, other: &Self) -> bool {
        let ours = self.builder();
        let theirs = other.builder();
        (self.branch, &ours.projects, &ours.codebases, ours.retired)
            == (other.branch, &theirs.projects, &theirs.codebases, theirs.retired)
    }

    /// Whether a guessed position would be another with these commits.
    pub fn is_misplaced(&self, commits: &Commits) -> bool {
        let mut guessed = self.guessed.iter().map(|index| &self.entries[*index]);
        guessed.any(|entry| place(entry.build, commits) != (entry.position, entry.exact))
    }

    pub fn occurrence(&self, spot: Spot) -> Occurrence<'_> {
        let index = spot.entry as usize;
        Occurrence { timeline: self, index, symptom: &self.entries[index].symptoms[spot.symptom as usize] }
    }

    pub fn occurrences_at(&self, index: usize) -> impl Iterator<Item = Occurrence<'_>> {
        self.entries[index].symptoms.iter().map(move |symptom| Occurrence { timeline: self, index, symptom })
    }

    /// The builds that failed only because a build that they triggered did.
    pub fn parents(&self) -> impl Iterator<Item = Occurrence<'_>> {
        self.parents.iter().filter_map(|index| self.occurrences_at(*index).next())
    }

    /// Adds this timeline's streaks of the `wanted` signatures to those of the fleet.
    pub fn collect_streaks<'t>(
        &'t self,
        wanted: &HashSet<Signature>,
        streaks: &mut BTreeMap<&'t Signature, Vec<Streak<'t>>>,
    ) {
        let occurrences = self.failures.iter().flat_map(|index| self.occurrences_at(*index));
        for occurrence in occurrences.filter(|seen| wanted.contains(&seen.symptom.signature)) {
            let streaks = streaks.entry(&occurrence.symptom.signature).or_default();
            let earlier = &self.entries[..occurrence.index];
            let current = streaks.last_mut().filter(|streak| {
                let last = streak.last();
                last.timeline.id == self.id && !earlier[last.index..].iter().any(|entry| last.is_gone_in(entry))
            });
            match current {
                Some(streak) => streak.occurrences.push(occurrence),
                None => {
                    let before = earlier.iter().rev().find(|entry| occurrence.is_gone_in(entry));
                    let after = occurrence.later().find(|entry| occurrence.is_gone_in(entry));
                    streaks.push(Streak { occurrences: vec![occurrence], before, after });
                }
            }
        }
    }
}

/// A build's position, and whether it is exact.
fn place(build: &Build, commits: &Commits) -> (Position, bool) {
    let known = commits.position_of(build);
    (known.unwrap_or_else(|| commits.position_at(build.started)), known.is_some())
}

/// A failure whose logs are unread or gone is taken to be the same as the failure next to it.
fn lend_symptoms(entries: &mut [Entry]) {
    let forwards = (1..entries.len()).map(|index| (index - 1, index));
    for (lender, borrower) in forwards.clone().chain(forwards.rev().map(|(earlier, later)| (later, earlier))) {
        let from = entries[lender].build;
        let to = entries[borrower].build;
        let same_step =
            from.symptoms.as_ref().zip(to.symptoms.as_ref()).is_none_or(|(a, b)| a.reached.step == b.reached.step);
        if to.failed() && entries[borrower].symptoms.is_empty() && from.outcome() == to.outcome() && same_step {
            let lent = entries[lender].symptoms.iter();
            entries[borrower].symptoms =
                lent.map(|lent| Symptom { finding: None, detail: None, other_errors: None, ..lent.clone() }).collect();
        }
    }
}

/// Gives a signature to each failure that still has none.
fn mark_unread(entries: &mut [Entry]) {
    for entry in entries.iter_mut().filter(|entry| entry.build.failed() && entry.symptoms.is_empty()) {
        let signature =
            entry.build.symptoms.as_ref().map_or(Signature::Unread, |symptoms| Signature::step(&symptoms.step));
        entry.symptoms = vec![Symptom::opaque(signature)].into();
    }
}

impl Entry<'_> {
    /// Whether it is the same fact, whatever has been made of it since.
    pub fn says_the_same_as(&self, other: &Self) -> bool {
        let ours = self.build;
        let theirs = other.build;
        (ours.id, ours.inspected, &ours.symptoms) == (theirs.id, theirs.inspected, &theirs.symptoms)
            && (self.position, self.exact, &self.symptoms) == (other.position, other.exact, &other.symptoms)
            && ours.is_of_an_older_commit == theirs.is_of_an_older_commit
    }

    pub fn shows(&self, signature: &Signature) -> bool {
        self.symptoms.iter().any(|symptom| symptom.signature == *signature)
    }
}

impl<'t> Occurrence<'t> {
    pub fn entry(&self) -> &'t Entry<'t> {
        &self.timeline.entries[self.index]
    }

    pub fn build(&self) -> &'t Build {
        self.entry().build
    }

    pub fn worker(&self) -> Option<WorkerId> {
        self.build().worker
    }

    pub fn time(&self) -> Time {
        self.build().latest_event()
    }

    /// Sorts occurrences by time, and always alike.
    pub fn order(&self) -> (Time, BuildId) {
        (self.time(), self.build().id)
    }

    pub fn spot(&self) -> Spot {
        let symptom = self.entry().symptoms.element_offset(self.symptom).unwrap_or_default();
        Spot { timeline: self.timeline.id, entry: self.index as u32, symptom: symptom as u32 }
    }

    /// The same build's other symptoms.
    pub fn companions(self) -> impl Iterator<Item = Self> {
        self.timeline.occurrences_at(self.index).filter(move |other| !std::ptr::eq(other.symptom, self.symptom))
    }

    pub fn later(&self) -> impl Iterator<Item = &'t Entry<'t>> + Clone + use<'t> {
        self.timeline.entries[self.index + 1..].iter()
    }

    /// Whether `entry` proves this symptom absent. A build that stopped earlier proves nothing.
    pub fn is_gone_in(&self, entry: &Entry) -> bool {
        if entry.build.passed() || entry.build.compiled && self.symptom.is_of_compiling() {
            return true;
        }
        if entry.shows(&self.symptom.signature) || entry.build.outcome() == Some(Outcome::Retry) {
            return false;
        }
        let lists_the_file = |theirs: &Symptom| {
            theirs.other_errors.is_some() && theirs.signature.is_in_the_file_of(&self.symptom.signature)
        };
        if entry.symptoms.iter().any(lists_the_file) {
            return true;
        }
        let the_end = Reached { step: u32::MAX, stage: Stage::Test };
        let ours = self.build().symptoms.as_ref().map_or(the_end, |symptoms| symptoms.reached);
        let got_past = |theirs: &Symptoms| theirs.reached > ours || theirs.reached == ours && theirs.lists_all_tests;
        self.symptom.kind == Kind::WorkerLost || entry.build.symptoms.as_deref().is_some_and(got_past)
    }

    /// One step can run several suites and stop at the first that fails. That is likely if this test began to fail just
    /// where the tests of another suite, which `earlier` had shown for a while, stopped.
    fn may_have_been_hidden_in(&self, earlier: &Entry) -> bool {
        let step = |entry: &Entry| entry.build.symptoms.as_ref().map(|shown| shown.reached.step);
        let Some(suite) = self.symptom.suite().filter(|_| step(earlier) == step(self.entry())) else { return false };
        let has_given_way = |theirs: &Symptom| {
            let mut before_that = self.timeline.entries[..self.index].iter().rev().take(2);
            theirs.suite().is_some_and(|other| other != suite)
                && !self.entry().shows(&theirs.signature)
                && before_that.all(|entry| entry.shows(&theirs.signature))
        };
        earlier.symptoms.iter().all(has_given_way)
    }

    /// The streak that begins with it, unless it only goes on with an earlier one.
    pub fn streak_from_here(self) -> Option<Streak<'t>> {
        let signature = &self.symptom.signature;
        let earlier = &self.timeline.entries[..self.index];
        let before = earlier.iter().rfind(|entry| entry.shows(signature) || self.is_gone_in(entry));
        if before.is_some_and(|entry| entry.shows(signature)) {
            return None;
        }
        let after = self.later().find_position(|entry| self.is_gone_in(entry));
        let end = after.map_or(self.timeline.entries.len(), |(offset, _)| self.index + 1 + offset);
        let all = (self.index..end).flat_map(|index| self.timeline.occurrences_at(index));
        let occurrences = all.filter(|seen| seen.symptom.signature == *signature).collect();
        Some(Streak { occurrences, before, after: after.map(|(_, entry)| entry) })
    }

    /// For a builder's last occurrence: when it recovered or was given up on. `counts` picks the builds that can tell.
    pub fn recovery(&self, now: Time, counts: impl Fn(&Build) -> bool) -> Option<(Time, Recovery)> {
        if let Some(proof) = self.later().find(|entry| counts(entry.build) && self.is_gone_in(entry)) {
            return Some((proof.build.latest_event().max(self.time()), Recovery::Seen));
        }
        // Side builds may never come again, so any pass of the builder shows that their machine works.
        let passes = self.timeline.track.results().filter(|build| build.passed() && counts(build));
        if self.build().is_side()
            && let Some(pass) = passes.take_while(|build| build.started >= self.time()).last()
        {
            return Some((pass.latest_event(), Recovery::Seen));
        }
        let deadline = self.time() + FORGOTTEN_AFTER;
        let newest = match self.timeline.branch {
            Some(branch) => self.timeline.track.results_on(branch).next(),
            None => self.timeline.track.builds().iter().rfind(|build| build.has_result()),
        };
        if now < deadline {
            None
        } else if newest.is_some_and(|newest| newest.started > self.time()) {
            Some((deadline, Recovery::Hidden))
        } else if self.timeline.builder().retired || now - self.time() > Track::INACTIVE_AFTER {
            Some((deadline, Recovery::Abandoned))
        } else {
            None
        }
    }
}

impl<'t> Streak<'t> {
    /// Takes the build before the first of `occurrences` for the last good one.
    pub fn end_of_a_longer_one(occurrences: Vec<Occurrence<'t>>) -> Self {
        let (first, last) = (occurrences[0], occurrences[occurrences.len() - 1]);
        let before = first.timeline.entries[..first.index].iter().rfind(|entry| entry.shows(&first.symptom.signature));
        Self { before, after: last.later().find(|entry| last.is_gone_in(entry)), occurrences }
    }

    pub fn first(&self) -> Occurrence<'t> {
        self.occurrences[0]
    }

    pub fn last(&self) -> Occurrence<'t> {
        self.occurrences[self.occurrences.len() - 1]
    }

    /// The commits among which it began: after `start`, up to and including `end`.
    pub fn onset(&self) -> Range<Position> {
        self.last_good().or(self.before).map_or(0, |entry| entry.position)..self.first().entry().position
    }

    /// The nearest earlier build that did not show it, and whose commit is known. No other is evidence about a commit.
    pub fn last_good(&self) -> Option<&'t Entry<'t>> {
        let before = self.before?;
        let first = self.first();
        let hider = before.symptoms.first().filter(|_| first.may_have_been_hidden_in(before));
        if before.exact && hider.is_none() {
            return Some(before);
        }
        let is_evidence = |entry: &&Entry| entry.exact && !hider.is_some_and(|hider| entry.shows(&hider.signature));
        first.timeline.entries[..first.index].iter().filter(is_evidence).rfind(|entry| first.is_gone_in(entry))
    }

    /// The commits among which it ended, in the same form.
    pub fn mending(&self) -> Option<Range<Position>> {
        self.after.map(|entry| self.last().entry().position..entry.position)
    }

    /// Whether another symptom that the build before did not show began with it.
    pub fn began_in_company(&self) -> bool {
        let earlier = self.first().index.checked_sub(1).map(|index| &self.first().timeline.entries[index]);
        self.first().companions().any(|other| !earlier.is_some_and(|entry| entry.shows(&other.symptom.signature)))
    }

    /// Whether its first build fetched something else from another repository than the last good one did.
    pub fn other_repository_moved(&self) -> bool {
        let fetched = |build: &'t Build| build.head.other_revision.as_ref();
        let both = self.before.and_then(|entry| fetched(entry.build)).zip(fetched(self.first().build()));
        both.is_some_and(|(good, bad)| good != bad)
    }

    /// Whether a worker that had shown it went back to an older commit, and did not show it there.
    pub fn older_commit_passed_since(&self) -> bool {
        let Some(good) = self.last_good().filter(|good| good.position < self.first().entry().position) else {
            return false;
        };
        self.occurrences.iter().any(|seen| seen.worker() == good.build.worker && seen.build().id < good.build.id)
    }

    /// Whether the last good commit was built again after a later one had failed, and failed in the same way.
    pub fn last_good_fails_now(&self) -> bool {
        let first = self.first().entry();
        let had_passed = self.before.is_some_and(|before| before.exact && before.position == first.position);
        let is_later_commit = |seen: &&Occurrence| seen.entry().position > first.position;
        had_passed && self.occurrences.iter().filter(is_later_commit).any(|seen| seen.build().id < first.build.id)
    }

    /// The build of a failing revision that did not show it, if there is one.
    pub fn contradiction(&self) -> Option<&'t Entry<'t>> {
        let same = |other: Option<&'t Entry<'t>>, own: &Entry| {
            let code = |entry: &Entry| (entry.build.head.revision.clone(), entry.build.head.other_revision.clone());
            other.filter(|other| other.build.revision().is_some() && code(other) == code(own))
        };
        same(self.after, self.last().entry()).or(same(self.before, self.first().entry()))
    }
}

pub fn occurrences<'a, 't>(streaks: &'a [Streak<'t>]) -> impl Iterator<Item = Occurrence<'t>> + Clone + 'a {
    streaks.iter().flat_map(|streak| streak.occurrences.iter().copied())
}

pub fn workers(streaks: &[Streak]) -> Vec<WorkerId> {
    occurrences(streaks).filter_map(|occurrence| occurrence.worker()).unique().collect()
}

pub fn builder_count(streaks: &[Streak]) -> usize {
    streaks.iter().map(|streak| streak.first().build().builder).unique().count()
}

/// From the end of the first failed build to the end of the last.
pub fn period(streaks: &[Streak]) -> Range<Time> {
    let (first, last) =
        occurrences(streaks).map(|occurrence| occurrence.time()).minmax().into_option().unwrap_or_default();
    first..last
}

/// The part that ranges of commits have in common.
pub fn overlap(ranges: impl Iterator<Item = Range<Position>>) -> Option<Range<Position>> {
    ranges.reduce(|a, b| a.start.max(b.start)..a.end.min(b.end)).filter(|common| !common.is_empty())
}
