//! A builder's results in commit order, and the unbroken runs of one signature in them.

use std::{borrow::Cow, collections::BTreeMap, ops::Range};

use fleetwatch_app::{Kind, Outcome, Span, Time};
use itertools::Itertools;

use super::{Clues, Signature, Stage, Symptom};
use crate::facts::{Build, Builder, Commits, Position, Track, WorkerId};

/// A failure that its builder has not shown for this long is over, even if it is only hidden.
const FORGOTTEN_AFTER: Span = Span::DAY;

/// One builder on one branch, between two resets of the master.
pub struct Timeline<'h> {
    pub track: &'h Track,
    pub branch: &'h str,
    pub entries: Vec<Entry<'h>>,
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
pub struct Sighting<'t> {
    pub timeline: &'t Timeline<'t>,
    pub index: usize,
    pub symptom: &'t Symptom,
}

/// Sightings of a signature with no build between them that shows it gone.
#[derive(Clone)]
pub struct Run<'t> {
    pub sightings: Vec<Sighting<'t>>,
    /// The nearest builds on either side that got far enough to show it, and did not.
    pub before: Option<&'t Entry<'t>>,
    pub after: Option<&'t Entry<'t>>,
}

impl<'h> Timeline<'h> {
    pub fn all(track: &'h Track, commits: &Commits) -> Vec<Self> {
        let mut lanes: BTreeMap<_, Vec<Entry>> = BTreeMap::new();
        let mut branch = track.builds.iter().find_map(|build| build.head.as_ref()).map_or("", |head| &head.branch);
        for build in track.builds.iter().filter(|build| build.has_result()) {
            branch =
                build.head.as_ref().map(|head| head.branch.as_str()).filter(|name| !name.is_empty()).unwrap_or(branch);
            let known = build.revision().and_then(|revision| commits.position(revision));
            let symptoms = match &build.clues {
                Some(clues) => clues.symptoms.as_slice().into(),
                None if build.outcome() == Some(Outcome::Retry) => vec![Symptom::machine(Kind::WorkerLost)].into(),
                None => Cow::Borrowed(&[][..]),
            };
            let position = known.unwrap_or_else(|| commits.position_at(build.started));
            let entry = Entry { build, position, exact: known.is_some(), symptoms };
            lanes.entry((build.id.epoch(), branch)).or_default().push(entry);
        }
        let timeline = |((_, branch), mut entries): ((_, _), Vec<Entry<'h>>)| {
            entries.sort_by_key(|entry| entry.position);
            lend_symptoms(&mut entries);
            Self { track, branch, entries }
        };
        lanes.into_iter().map(timeline).collect()
    }

    pub fn builder(&self) -> &Builder {
        &self.track.builder
    }

    /// Adds this timeline's runs to those of the fleet.
    pub fn collect_runs<'t>(&'t self, runs: &mut BTreeMap<&'t Signature, Vec<Run<'t>>>) {
        for (index, entry) in self.entries.iter().enumerate() {
            for symptom in entry.symptoms.iter() {
                let sighting = Sighting { timeline: self, index, symptom };
                let runs = runs.entry(&symptom.signature).or_default();
                let current = runs.last_mut().filter(|run| {
                    let last = run.last();
                    std::ptr::eq(last.timeline, self)
                        && !self.entries[last.index..index].iter().any(|e| last.is_gone_in(e))
                });
                match current {
                    Some(run) => run.sightings.push(sighting),
                    None => {
                        let before = self.entries[..index].iter().rev().find(|entry| sighting.is_gone_in(entry));
                        let after = sighting.later().find(|entry| sighting.is_gone_in(entry));
                        runs.push(Run { sightings: vec![sighting], before, after });
                    }
                }
            }
        }
    }
}

/// A failure whose logs are unread or gone is taken to be the same as the failure next to it.
fn lend_symptoms(entries: &mut [Entry]) {
    let forwards = (1..entries.len()).map(|index| (index - 1, index));
    for (lender, borrower) in forwards.clone().chain(forwards.rev().map(|(earlier, later)| (later, earlier))) {
        let (from, to) = (entries[lender].build, entries[borrower].build);
        let same_step = from.clues.as_ref().zip(to.clues.as_ref()).is_none_or(|(a, b)| a.reached.0 == b.reached.0);
        if to.failed() && entries[borrower].symptoms.is_empty() && from.outcome() == to.outcome() && same_step {
            let lent = entries[lender].symptoms.iter();
            entries[borrower].symptoms =
                lent.map(|lent| Symptom { finding: None, detail: None, ..lent.clone() }).collect();
        }
    }
    for entry in entries.iter_mut().filter(|entry| entry.build.failed() && entry.symptoms.is_empty()) {
        entry.symptoms = vec![Symptom::step(entry.build.clues.as_ref().map_or("", |clues| &clues.step))].into();
    }
}

impl Entry<'_> {
    pub fn shows(&self, signature: &Signature) -> bool {
        self.symptoms.iter().any(|symptom| symptom.signature == *signature)
    }
}

impl<'t> Sighting<'t> {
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

    pub fn later(&self) -> impl Iterator<Item = &'t Entry<'t>> + Clone + use<'t> {
        self.timeline.entries[self.index + 1..].iter()
    }

    /// Whether `entry` proves this symptom absent. A build that stopped earlier proves nothing.
    pub fn is_gone_in(&self, entry: &Entry) -> bool {
        if entry.build.passed() {
            return true;
        }
        if entry.shows(&self.symptom.signature) || entry.build.outcome() == Some(Outcome::Retry) {
            return false;
        }
        let ours = self.build().clues.as_ref().map_or((u32::MAX, Stage::Test), |clues| clues.reached);
        let got_past = |theirs: &Clues| theirs.reached > ours || theirs.reached == ours && theirs.lists_all_tests;
        self.symptom.kind == Kind::WorkerLost || entry.build.clues.as_deref().is_some_and(got_past)
    }

    /// When the builder got over this, its last sighting. `counts` picks the builds that can tell.
    pub fn recovery(&self, now: Time, counts: impl Fn(&Entry) -> bool) -> Option<Time> {
        let proof = self.later().find(|entry| counts(entry) && self.is_gone_in(entry));
        let deadline = self.time() + FORGOTTEN_AFTER;
        let superseded = || self.timeline.track.results().next().is_some_and(|newest| newest.started > self.time());
        let abandoned = self.timeline.builder().retired || now - self.time() > super::condition::INACTIVE_AFTER;
        match proof {
            Some(entry) => Some(entry.build.latest_event().max(self.time())),
            None => (now >= deadline && (abandoned || superseded())).then_some(deadline),
        }
    }
}

impl<'t> Run<'t> {
    pub fn first(&self) -> Sighting<'t> {
        self.sightings[0]
    }

    pub fn last(&self) -> Sighting<'t> {
        self.sightings[self.sightings.len() - 1]
    }

    /// The commits among which it began: after `start`, up to and including `end`.
    pub fn onset(&self) -> Range<Position> {
        self.before.map_or(0, |entry| entry.position)..self.first().entry().position
    }

    /// The commits among which it ended, in the same form.
    pub fn mending(&self) -> Option<Range<Position>> {
        self.after.map(|entry| self.last().entry().position..entry.position)
    }

    /// The build of a failing revision that did not show it, if there is one.
    pub fn contradiction(&self) -> Option<&'t Entry<'t>> {
        let same = |other: Option<&'t Entry<'t>>, own: &Entry| {
            other.filter(|other| other.build.revision().is_some() && other.build.revision() == own.build.revision())
        };
        same(self.after, self.last().entry()).or(same(self.before, self.first().entry()))
    }
}

pub fn sightings<'a, 't>(runs: &'a [Run<'t>]) -> impl Iterator<Item = Sighting<'t>> + Clone + 'a {
    runs.iter().flat_map(|run| run.sightings.iter().copied())
}

pub fn workers(runs: &[Run]) -> Vec<WorkerId> {
    sightings(runs).filter_map(|sighting| sighting.worker()).unique().collect()
}

pub fn builder_count(runs: &[Run]) -> usize {
    runs.iter().map(|run| run.first().build().builder).unique().count()
}

/// From the end of the first failed build to the end of the last.
pub fn period(runs: &[Run]) -> Range<Time> {
    let (first, last) = sightings(runs).map(|sighting| sighting.time()).minmax().into_option().unwrap_or_default();
    first..last
}

/// The part that ranges of commits have in common.
pub fn overlap(ranges: impl Iterator<Item = Range<Position>>) -> Option<Range<Position>> {
    ranges.reduce(|a, b| a.start.max(b.start)..a.end.min(b.end)).filter(|common| !common.is_empty())
}
