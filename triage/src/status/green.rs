//! What each builder's results say of each commit, and the newest commit that is good on all of them.

use super::{Branch, Status};
use crate::{
    Cause,
    facts::{Build, Track},
    incidents::Judgements,
};

/// One builder along a branch. Both lists have an item for each commit.
pub struct Record<'h> {
    /// Its newest result for that very commit.
    pub builds: Vec<Option<&'h Build>>,
    pub states: Vec<CommitState>,
    /// The failures that keep commits from being good, each with its place, in that order.
    failures: Vec<(usize, &'h Build)>,
}

/// From worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CommitState {
    /// It has, or may have, a breakage that the builder has shown.
    Broken,
    /// It has a failure that looks like a flake or a machine's, and that could still be a commit's.
    InDoubt,
    /// It has a change that was reverted or fixed before the builder built it.
    Skipped,
    /// The builder's machine failed its build.
    NotReached,
    NotBuilt,
    Good,
}

/// What a green commit must be on one builder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Requirement {
    Good,
    /// For a builder that infra keeps from reporting, if the caller allows that.
    NotBroken,
}

/// Why one commit is not green.
#[derive(Clone, Copy, PartialEq)]
pub struct Obstacle {
    /// Its place among the records.
    pub builder: usize,
    pub state: CommitState,
}

#[derive(Clone, Copy, PartialEq)]
enum Shown {
    Nothing,
    Pass,
    /// A flake that no commit can have caused.
    Flake,
    Infra,
    /// With the place of the commit that repairs it, if one has landed.
    Failure(CommitState, Option<usize>),
}

impl<'h> Record<'h> {
    /// `None` if the builder has nothing to say about this branch.
    pub fn of(branch: &mut Branch<'h>, track: &'h Track, judgements: &Judgements) -> Option<Self> {
        let length = branch.commits.len();
        let mut record =
            Self { builds: vec![None; length], states: vec![CommitState::NotBuilt; length], failures: Vec::new() };
        let mut shown = vec![Shown::Nothing; length];
        for build in track.builds().iter().filter(|build| build.counts()) {
            let exact = branch.place_of_build(build);
            let Some(place) = exact.or_else(|| branch.place_of_failure(build).filter(|_| build.failed())) else {
                continue;
            };
            let says = what_it_shows(build, branch, judgements);
            if exact.is_some() {
                record.builds[place] = Some(build);
            }
            // A broken machine proves nothing about the code, and a build of an unknown commit vouches for none.
            let is_telling = match says {
                Shown::Failure(..) => true,
                Shown::Pass => exact.is_some(),
                Shown::Flake => exact.is_some() && matches!(shown[place], Shown::Nothing | Shown::Infra),
                Shown::Infra | Shown::Nothing => shown[place] == Shown::Nothing,
            };
            if is_telling {
                shown[place] = says;
            }
            if build.failed() {
                record.failures.push((place, build));
            }
        }
        let newest = track.results_on(branch.name()).next();
        let is_broken =
            newest.is_some_and(|build| matches!(judgements.cause_of(build), Some(Cause::Commit | Cause::Unknown)));
        if record.builds.iter().all(Option::is_none) && !is_broken {
            return None;
        }
        record.failures.sort_by_key(|(place, _)| *place);
        let reach = branch.reach_of(&track.builder);
        record.follow(&shown, &reach, branch);
        record.mark_causes(&shown, branch, judgements);
        Some(record)
    }

    /// Carries each result forwards, and lets two passes vouch for the commits between them.
    fn follow(&mut self, shown: &[Shown], reach: &[bool], branch: &Branch) {
        let mut last_pass = None;
        let mut failing = None;
        for (place, shown) in shown.iter().enumerate() {
            failing = failing.filter(|(_, fix)| *fix != Some(place));
            match (*shown, failing) {
                // A flake can stop a build before the step that was failing.
                (Shown::Pass, _) | (Shown::Flake, None) => {
                    self.states[place] = CommitState::Good;
                    if let Some(earlier) = last_pass {
                        self.vouch_between(earlier, place, reach, branch);
                    }
                    last_pass = Some(place);
                    failing = None;
                }
                (Shown::Failure(state, fix), _) => {
                    let state = failing.map_or(state, |(earlier, _)| state.min(earlier));
                    self.states[place] = state;
                    last_pass = None;
                    failing = Some((state, fix));
                }
                (_, Some((state, _))) => self.states[place] = state,
                (Shown::Infra, None) => self.states[place] = CommitState::NotReached,
                (Shown::Nothing, None) if place > 0 && self.is_good(place - 1) && !reach[place] => {
                    self.states[place] = CommitState::Good;
                }
                (Shown::Nothing, None) => {}
            }
        }
    }

    fn vouch_between(&mut self, earlier: usize, later: usize, reach: &[bool], branch: &Branch) {
        self.states[earlier..later].fill(CommitState::Good);
        for skipped in branch.repaired_within(earlier, later) {
            if let Some(first) = (skipped.change.start.max(earlier + 1)..skipped.change.end).find(|place| reach[*place])
            {
                self.states[first..later.min(skipped.repair.end - 1)].fill(CommitState::Skipped);
            }
        }
    }

    /// A breakage is there from its cause on, which may be a commit that started no build.
    fn mark_causes(&mut self, shown: &[Shown], branch: &Branch, judgements: &Judgements) {
        for (place, build) in &self.failures {
            let Shown::Failure(state, _) = shown[*place] else { continue };
            let onsets = judgements.of(build).and_then(|judged| judged.onsets.as_ref()).into_iter().flatten();
            let earliest = onsets.filter_map(|onset| branch.earliest_cause(onset)).min().unwrap_or(*place);
            for earlier in (earliest..*place).rev().take_while(|earlier| shown[*earlier] != Shown::Pass) {
                self.states[earlier] = self.states[earlier].min(state);
            }
        }
    }

    pub fn is_good(&self, place: usize) -> bool {
        self.states[place] == CommitState::Good
    }

    pub fn meets(&self, requirement: Requirement, place: usize) -> bool {
        match requirement {
            Requirement::Good => self.is_good(place),
            Requirement::NotBroken => self.states[place] != CommitState::Broken,
        }
    }

    /// The failure behind the state of a commit that is not good.
    pub fn failure_behind(&self, place: usize) -> Option<&'h Build> {
        let state = self.states[place];
        if !matches!(state, CommitState::Broken | CommitState::InDoubt | CommitState::NotReached) {
            return None;
        }
        let start = (0..place).rfind(|earlier| self.states[*earlier] != state).map_or(0, |earlier| earlier + 1);
        self.failures.iter().find(|(failed_at, _)| *failed_at >= start).map(|(_, build)| *build)
    }
}

fn what_it_shows(build: &Build, branch: &Branch, judgements: &Judgements) -> Shown {
    let Some(cause) = judgements.cause_of(build) else { return Shown::Pass };
    let judgement = judgements.of(build);
    let clears_all_commits = judgement.is_some_and(|judged| judged.onsets.as_ref().is_some_and(Vec::is_empty));
    match cause {
        Cause::Commit | Cause::Unknown => {
            let only_breakage = judgement.filter(|judged| judged.incidents.len() == 1);
            let fix = only_breakage.and_then(|judged| branch.place_of(judged.verdict.fixed_by.as_ref()?));
            Shown::Failure(CommitState::Broken, fix)
        }
        Cause::Infra | Cause::Flaky if !clears_all_commits => Shown::Failure(CommitState::InDoubt, None),
        Cause::Infra => Shown::Infra,
        Cause::Flaky => Shown::Flake,
    }
}

impl Requirement {
    pub fn of(status: &Status, allow_infra: bool) -> Self {
        if allow_infra && status.cause == Some(Cause::Infra) { Self::NotBroken } else { Self::Good }
    }
}

/// The place of the newest commit that meets each builder's requirement, and that at least one has shown to be good.
pub fn newest_green(records: &[(&Record, Requirement)]) -> Option<usize> {
    let (witness, _) = records.iter().find(|(_, requirement)| *requirement == Requirement::Good)?;
    (0..witness.states.len())
        .rfind(|place| records.iter().all(|(record, requirement)| record.meets(*requirement, *place)))
}

/// The gravest reason why the commit at `place` is not green.
pub fn obstacle_at(records: &[(&Record, Requirement)], place: usize) -> Option<Obstacle> {
    let unmet = records.iter().enumerate().filter(|(_, (record, requirement))| !record.meets(*requirement, place));
    let (builder, (record, _)) = unmet.min_by_key(|(_, (record, _))| record.states[place])?;
    Some(Obstacle { builder, state: record.states[place] })
}
