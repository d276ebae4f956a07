//! Chooses the build that would tell most about an incident.

use std::{collections::BTreeMap, ops::Range};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Rebuild, SETTLED_FROM, Shown, best_split, rebuilds};
use crate::{
    Cause, Confidence, IncidentId, Kind, Span, State,
    cause::{OlderCommit, PARAMETERS, Reason, Signals, Start, decide, parameters::FLAKE_GAP},
    facts::{Build, BuilderId, Commit, History, Position, Revision, Track, WorkerId},
    incidents::Incident,
    status::Fleet,
    symptoms::Stage,
};

/// A cause with this probability is ruled out before any commit is looked for.
const MACHINE_FROM: f64 = 0.2;
const FLAKE_FROM: f64 = 0.3;
/// A commit is called good once a flaky failure would have shown on it with this probability.
const GOOD_FROM: f64 = 0.95;
/// A breakage that has stopped one build is as likely as not to stop another this many commits away.
const BREAKAGE_REACH: f64 = 3.0;

/// What one build is to find out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Question {
    /// Whether the machine still passes what it passed before.
    LastGoodAgain,
    /// Whether the failure comes every time.
    SameCommitAgain,
    /// Whether it is something stale in the build directory.
    CleanBuild,
    /// Which part of the range holds the culprit.
    Bisect,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Experiment {
    pub question: Question,
    pub builder: BuilderId,
    /// The worker to run it on, where that matters.
    pub worker: Option<WorkerId>,
    pub revision: Revision,
    /// How many commits are left if it fails, and if it passes.
    pub left_if_it_fails: usize,
    pub left_if_it_passes: usize,
    /// How many passes in a row show a commit to be good: more than one if the failure is flaky.
    pub passes_needed: usize,
    /// The commits in range at which another breakage would stop the build first.
    pub skipped: Vec<Revision>,
}

/// The commits on either side of where an incident began.
pub struct Bounds<'h> {
    pub last_good: Option<&'h Commit>,
    pub first_bad: &'h Commit,
}

/// An incident as it shows on one of its builders.
struct Subject<'h> {
    fleet: Fleet<'h>,
    incident: &'h Incident,
    signals: &'h Signals,
    track: &'h Track,
    failure: &'h Build,
    rebuilds: Vec<Rebuild<'h>>,
}

/// One for each incident that a build could tell more about.
pub fn proposals(fleet: Fleet) -> BTreeMap<IncidentId, Experiment> {
    let current = fleet.incidents.lasting_until(fleet.history.now - FLAKE_GAP);
    current.filter_map(|incident| Some((incident.id, propose(incident, fleet)?))).collect()
}

/// `None` if the incident is over or sure, or if no build could tell more.
pub fn propose(incident: &Incident, fleet: Fleet) -> Option<Experiment> {
    let verdict = &incident.verdict;
    let signals = verdict.signals.as_deref()?;
    let is_flaking = flake_rate(incident).is_some() && incident.resolved > Some(fleet.history.now - FLAKE_GAP);
    let is_current = incident.stands() && (incident.is_open() || is_flaking);
    if !is_current || may_be_fixed(incident, fleet.history) || signals.no_commit_could || signals.start == Start::AtOnce
    {
        return None;
    }
    let (track, failure) = fastest_builder(incident, fleet)?;
    let mut rebuilds = rebuilds(incident, fleet.history, fleet.judgements, fleet.incidents);
    rebuilds.retain(|rebuild| rebuild.build.builder == track.builder.id);
    let subject = Subject { fleet, incident, signals, track, failure, rebuilds };

    if flake_rate(incident).is_some() {
        return subject.bisect();
    }
    if signals.start == Start::AfterTheRevert || verdict.kind == Kind::StaleBuild {
        return subject.clean_build();
    }
    let chances = decide(signals, &PARAMETERS).probabilities;
    match verdict.cause {
        Cause::Infra | Cause::Flaky if verdict.confidence == Confidence::High => None,
        Cause::Infra => subject.last_good_again(),
        Cause::Flaky => subject.same_commit_again(),
        Cause::Commit | Cause::Unknown => {
            let of_the_machine = subject.last_good_again().filter(|_| chances.infra >= MACHINE_FROM);
            let of_a_flake = || subject.same_commit_again().filter(|_| chances.flaky >= FLAKE_FROM);
            let of_the_last_doubt = || subject.last_doubt().filter(|_| !verdict.suspect_is_sure);
            of_the_machine.or_else(of_a_flake).or_else(|| subject.bisect()).or_else(of_the_last_doubt)
        }
    }
}

pub fn bounds<'h>(incident: &Incident, history: &'h History) -> Option<Bounds<'h>> {
    let range = incident.verdict.range.as_ref()?;
    let commits = &history.commits;
    let first_bad = commits.at(commits.position_on(&range.last, &range.branch)?)?;
    let earlier = commits.position_on(&range.first, &range.branch).map_or(0..0, |first| 1..first);
    let last_good =
        earlier.rev().filter_map(|position| commits.at(position)).find(|one| one.follows_line_of(first_bad));
    Some(Bounds { last_good, first_bad })
}

/// Whether a fix has landed, or a revert of the likeliest candidate. The next scheduled build will tell.
fn may_be_fixed(incident: &Incident, history: &History) -> bool {
    let verdict = &incident.verdict;
    let likeliest = verdict.candidates.first().and_then(|one| history.commits.position(&one.revision));
    let revert = likeliest.and_then(|position| history.commits.revert_of(position));
    verdict.fixed_by.is_some() || revert.is_some_and(|(position, _)| Some(position) > last_bad(incident, history))
}

/// The newest commit among its builders' latest failures.
fn last_bad(incident: &Incident, history: &History) -> Option<Position> {
    let lasts = incident.builders.iter().filter_map(|hit| history.build(hit.builder, hit.last?.0));
    lasts.filter_map(|build| history.commits.position_of(build)).max()
}

/// The share of builds that fail, for a test that has begun to flake.
fn flake_rate(incident: &Incident) -> Option<f64> {
    incident.verdict.reasons.iter().find_map(|reason| match reason {
        Reason::FlakySince { one_in, .. } => Some((*one_in.max(&2) as f64).recip()),
        _ => None,
    })
}

/// Of those that show it on its own branch, one that is at work if any is. With that builder's latest failure.
fn fastest_builder<'h>(incident: &Incident, fleet: Fleet<'h>) -> Option<(&'h Track, &'h Build)> {
    let hits =
        incident.builders.iter().filter(|hit| !hit.is_parent && (hit.recovered.is_none() || !incident.is_open()));
    let shown = hits.filter_map(|hit| {
        let track = fleet.history.track(hit.builder)?;
        Some((track, track.build(hit.last?.0)?))
    });
    let usable = shown.filter(|(track, failure)| {
        !track.builder.retired
            && !track.builder.is_virtual()
            && failure.branch.is_some()
            && failure.branch == incident.branch
    });
    usable.min_by_key(|(track, failure)| {
        let state = fleet.statuses.get(track.builder.id.0 as usize).map(|status| status.state);
        let is_away = matches!(state, Some(State::Offline | State::Stalled));
        (is_away, track.usual_duration().or(failure.duration()).unwrap_or(Span::DAY))
    })
}

impl<'h> Subject<'h> {
    fn experiment(&self, question: Question, position: Position) -> Option<Experiment> {
        Some(Experiment {
            question,
            builder: self.track.builder.id,
            worker: self.failure.worker.filter(|_| self.signals.workers == 1),
            revision: self.fleet.history.commits.at(position)?.revision.clone(),
            left_if_it_fails: 0,
            left_if_it_passes: 0,
            passes_needed: 1,
            skipped: Vec::new(),
        })
    }

    /// Where the builder has shown this incident.
    fn failed_at(&self) -> impl Iterator<Item = Position> {
        let Fleet { history, judgements, .. } = self.fleet;
        let shows_it = move |build: &&Build| {
            let incidents = judgements.of(build).map_or(&[][..], |judged| &judged.incidents);
            build.branch == self.failure.branch && self.incident.ids().any(|id| incidents.contains(&id))
        };
        let failures = self.track.failures_since(self.incident.opened).filter(shows_it);
        failures.filter_map(|build| history.commits.position_of(build))
    }

    fn was_built_again(&self, position: Position) -> bool {
        self.rebuilds.iter().any(|rebuild| rebuild.position == position)
    }

    fn last_good_again(&self) -> Option<Experiment> {
        if self.signals.older_commit != OlderCommit::NotBuilt || self.signals.same_revision_passed.is_some() {
            return None;
        }
        let first_bad = self.failed_at().min()?;
        let passes = self.track.results_on(self.failure.branch.as_ref()?).filter(|build| build.passed());
        let mut passed_at = passes.filter_map(|build| self.fleet.history.commits.position_of(build));
        let last_good = passed_at.find(|position| *position <= first_bad)?;
        self.experiment(Question::LastGoodAgain, last_good).filter(|_| !self.was_built_again(last_good))
    }

    fn same_commit_again(&self) -> Option<Experiment> {
        let first_bad = self.failed_at().min()?;
        let is_answered = self.was_built_again(first_bad) || self.signals.same_revision_passed.is_some();
        self.experiment(Question::SameCommitAgain, first_bad).filter(|_| !is_answered)
    }

    fn clean_build(&self) -> Option<Experiment> {
        self.experiment(Question::CleanBuild, self.failed_at().max()?)
    }

    /// For a range that bisection cannot narrow further.
    fn last_doubt(&self) -> Option<Experiment> {
        let has_failed_once = self.signals.failures == 1;
        self.last_good_again().or_else(|| self.same_commit_again().filter(|_| has_failed_once))
    }

    fn bisect(&self) -> Option<Experiment> {
        let verdict = &self.incident.verdict;
        let range = verdict.range.as_ref()?;
        let commits = &self.fleet.history.commits;
        let [first, last] = [&range.first, &range.last].map(|end| commits.position_on(end, &range.branch));
        let in_range = commits.between(first? - 1, last?).filter(|(_, commit)| self.track.builder.checks_out(commit));
        let in_range = in_range.collect_vec();
        // A range that was too long to search has no shares.
        let shares = if verdict.shares.len() == in_range.len() { &verdict.shares } else { &vec![1; in_range.len()] };
        let shares = shares.iter().copied().map(f64::from).collect_vec();
        let total: f64 = shares.iter().sum();
        if verdict.suspect_is_sure && shares.iter().any(|share| *share >= SETTLED_FROM * total) {
            return None;
        }

        let broken = self.stretches_that_do_not_build();
        let is_broken = |position: Position| broken.iter().any(|stretch| stretch.contains(&position));
        let passes_needed = flake_rate(self.incident).map_or(1.0, |rate| (1.0 - GOOD_FROM).ln() / (1.0 - rate).ln());
        let place = best_split(&shares, |place| {
            let (position, _) = in_range[place];
            let is_done = passes_needed <= 1.0 && self.was_built_again(position);
            if is_done || is_broken(position) { 0.0 } else { self.chance_of_a_result(position) }
        })?;
        let skipped = in_range.iter().filter(|(position, _)| is_broken(*position));
        Some(Experiment {
            left_if_it_fails: place + 1,
            left_if_it_passes: in_range.len() - place - 1,
            passes_needed: passes_needed.ceil() as usize,
            skipped: skipped.map(|(_, commit)| commit.revision.clone()).collect(),
            ..self.experiment(Question::Bisect, in_range[place].0)?
        })
    }

    /// Lower near a commit at which this builder was stopped by something else.
    fn chance_of_a_result(&self, position: Position) -> f64 {
        let stopped = self.rebuilds.iter().filter(|rebuild| rebuild.shown == Shown::OtherFailure);
        stopped.map(|rebuild| 1.0 - 0.5_f64.powf(rebuild.position.abs_diff(position) as f64 / BREAKAGE_REACH)).product()
    }

    /// Where other incidents would stop this builder before it could show this one.
    fn stretches_that_do_not_build(&self) -> Vec<Range<Position>> {
        let Fleet { history, incidents, .. } = self.fleet;
        let stage = self.failure.symptoms.as_ref().map_or(Stage::Test, |shown| shown.reached.stage);
        let stops_it_first = |other: &&Incident| {
            let is_a_build_error = matches!(other.verdict.kind, Kind::Configure | Kind::Compile | Kind::Link);
            // An error on one other builder may be its compiler's alone.
            let reaches_it = other.builders.len() > 1 || other.affects(self.track.builder.id);
            let is_a_commits =
                other.stands() && other.verdict.cause == Cause::Commit && other.branch == self.incident.branch;
            other.id != self.incident.id && is_a_commits && is_a_build_error && reaches_it && stage >= Stage::Build
        };
        let began = self.incident.verdict.range.as_ref().and_then(|range| history.commits.get(&range.first));
        let others = incidents.lasting_until(began.map_or(self.incident.opened, |commit| commit.seen));
        let stretches = others.filter(stops_it_first).filter_map(|other| broken_stretch(other, history));
        let passes = self.track.latest(Track::ALWAYS_HELD).iter().filter(|build| build.passed());
        let passed_at = passes.filter_map(|build| history.commits.position_of(build));
        let compiled_at = passed_at.chain(self.failed_at().filter(|_| stage > Stage::Build)).collect_vec();
        // It may not build the broken code at all.
        let is_spared = |stretch: &Range<Position>| {
            let is_of_its_projects =
                history.commits.at(stretch.start).is_none_or(|one| self.track.builder.is_triggered_by(one));
            !is_of_its_projects || compiled_at.iter().any(|position| stretch.contains(position))
        };
        stretches.filter(|stretch| !is_spared(stretch)).collect()
    }
}

/// From an incident's culprit, or its first bad commit, to its fix or past its last failure.
fn broken_stretch(incident: &Incident, history: &History) -> Option<Range<Position>> {
    let verdict = &incident.verdict;
    let position = |revision| history.commits.position_on(revision, incident.branch.as_ref()?);
    let start = position(verdict.suspects.first().or(verdict.range.as_ref().map(|range| &range.last))?)?;
    let last_bad = last_bad(incident, history)?;
    Some(start..verdict.fixed_by.as_ref().and_then(position).unwrap_or(last_bad + 1))
}
