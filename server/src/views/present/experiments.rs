//! The build that is proposed for an incident, in words, and whether it may be started.

use fleetwatch_app::model::ExperimentView;
use fleetwatch_triage::{
    experiments::{Attempt, Experiment, Hindrance, Progress, Question, Situation, hindrance},
    incidents::Incident,
    status::Gap,
    text::count,
};

use super::silences;
use crate::{snapshot::SourceState, store::Subject, views::base::Lens};

pub fn view(lens: Lens, state: &SourceState, incident: &Incident) -> Option<ExperimentView> {
    let experiment = state.held.proposals.get(&incident.id)?;
    let history = &state.held.history;
    let (if_it_fails, if_it_passes) = meanings(experiment);
    let remote = history.track(experiment.builder)?.builder.remote;
    Some(ExperimentView {
        question: experiment.question,
        builder: history.builder_name(experiment.builder).to_owned(),
        worker: experiment.worker.map(|worker| history.worker_name(Some(worker)).to_owned()),
        revision: experiment.revision.as_str().to_owned(),
        why: sentence(state, experiment),
        if_it_fails,
        if_it_passes,
        builder_url: lens.site(state).zip(remote).map(|(site, builder)| site.builder(builder)),
    })
}

/// What to build, and what for.
pub fn sentence(state: &SourceState, experiment: &Experiment) -> String {
    let history = &state.held.history;
    let revision = &experiment.revision;
    let builder = history.builder_name(experiment.builder);
    match experiment.question {
        Question::LastGoodAgain => {
            let worker = experiment.worker.map(|worker| format!(", with {}", history.worker_name(Some(worker))));
            let worker = worker.map_or(String::new(), |worker| worker + ",");
            format!(
                "Build the last good commit, {revision}, again on {builder}{worker} to tell the machine from a commit."
            )
        }
        Question::SameCommitAgain => {
            format!("Build {revision} again on {builder} to see whether the failure is flaky.")
        }
        Question::CleanBuild => format!("Run a clean build of {revision} on {builder} to rule out stale files."),
        Question::Bisect => {
            let commits = count(experiment.left_if_it_fails + experiment.left_if_it_passes, "commit");
            format!("Build {revision} on {builder} to narrow down the {commits} in range.")
        }
    }
}

/// What a failure would mean, and what a pass would.
fn meanings(experiment: &Experiment) -> (String, String) {
    let (failure, pass) = match experiment.question {
        Question::LastGoodAgain => (
            "The cause is infrastructure, and every commit in range is cleared.",
            "The machine works, and a commit is the likely cause.",
        ),
        Question::SameCommitAgain => ("The failure repeats, so it is probably no flake.", "The failure is flaky."),
        Question::CleanBuild => {
            ("Stale files are not the cause.", "Stale files in the build directory were the cause.")
        }
        Question::Bisect => return meanings_of_a_bisection(experiment),
    };
    (failure.to_owned(), pass.to_owned())
}

fn meanings_of_a_bisection(experiment: &Experiment) -> (String, String) {
    let failure = match experiment.left_if_it_fails {
        1 => "This commit is the only one left.".to_owned(),
        left => format!("The culprit is this commit or an earlier one: {left} are left."),
    };
    let mut pass = match experiment.left_if_it_passes {
        1 => "The next commit is the only one left.".to_owned(),
        left => format!("The culprit is a later commit: {left} are left."),
    };
    if experiment.passes_needed > 1 {
        pass += &format!(" The failure is flaky, so it takes {} passes to show that.", experiment.passes_needed);
    }
    (failure, pass)
}

/// The proposal that `attempt` is for, if that still stands and nothing holds it back. `id` is its own, once stored.
pub fn may_start<'s>(lens: Lens, state: &'s SourceState, attempt: &Attempt, id: Option<i64>) -> Option<&'s Experiment> {
    let incident = state.held.incidents.get(attempt.incident)?;
    let experiment = state.held.proposals.get(&incident.id).filter(|experiment| attempt.is_for(experiment))?;
    let asker = if attempt.by.is_some() { Asker::Person } else { Asker::Fleetwatch };
    hindrance_before(lens, state, incident, experiment, asker, id).is_none().then_some(experiment)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Asker {
    Person,
    Fleetwatch,
}

pub fn hindrance_for(lens: Lens, state: &SourceState, incident: &Incident, asker: Asker) -> Option<Hindrance> {
    hindrance_before(lens, state, incident, state.held.proposals.get(&incident.id)?, asker, None)
}

/// Counts the attempts before the id `own`, so that of two that were stored at once the first goes ahead.
fn hindrance_before(
    lens: Lens,
    state: &SourceState,
    incident: &Incident,
    experiment: &Experiment,
    asker: Asker,
    own: Option<i64>,
) -> Option<Hindrance> {
    let notes = &lens.snapshot.notes;
    let source = state.held.source;
    let now = lens.snapshot.taken;
    let is_silenced = |subject| notes.silence_of(&subject, now).is_some();
    let earlier = notes.attempts_on(source).filter(|stored| own.is_none_or(|own| stored.id < own));
    let situation = Situation {
        mode: state.source.rebuilds,
        builds_a_day: state.source.rebuilds_a_day,
        attempts: earlier.map(|stored| &stored.attempt).collect(),
        is_silenced: silences::covering(lens, state, incident, now).is_some()
            || is_silenced(Subject::Builder(source, experiment.builder))
            || experiment.worker.is_some_and(|worker| is_silenced(Subject::Worker(source, worker))),
        is_asked_for: asker == Asker::Person,
        is_current: !matches!(state.gap(now), Some(Gap::Stale | Gap::LoadingResults | Gap::LoadingLogs)),
        now,
    };
    hindrance(experiment, incident, state.held.fleet(), &situation)
}

pub fn hindrance_sentence(state: &SourceState, hindrance: Hindrance) -> String {
    match hindrance {
        Hindrance::Off => "Start it in Buildbot. fleetwatch may not start builds on this source.",
        Hindrance::OneIsUnderWay => "A build for this incident is queued or running.",
        Hindrance::BudgetIsSpent => {
            let budget = count(state.source.rebuilds_a_day, "build");
            return format!("fleetwatch has used its budget of {budget} in 24 hours.");
        }
        Hindrance::NotCurrent => "No build is started while fleetwatch is behind the master.",
        Hindrance::Silenced => "No build is started while the incident, the builder or its worker is silenced.",
        Hindrance::Offline => "No build is started while the builder is offline or stalled.",
        Hindrance::NotAsked => "fleetwatch starts it when someone asks.",
        Hindrance::LongQueue => "fleetwatch will start it when the builder's queue is no longer than usual.",
        Hindrance::RefusedBefore => "An earlier request was refused, so fleetwatch tries again only when asked.",
        Hindrance::TriedEnough => "fleetwatch has tried enough builds for this incident, and goes on only when asked.",
    }
    .to_owned()
}

/// How a request has fared, for the timeline.
pub fn attempt_sentence(state: &SourceState, attempt: &Attempt) -> String {
    let build = format!("a build of {} on {}", attempt.revision, state.held.history.builder_name(attempt.builder));
    match &attempt.progress {
        Progress::Asked | Progress::Sent { .. } | Progress::Accepted { .. } | Progress::Built => {
            format!("Requested {build}")
        }
        Progress::Collapsed => format!("Buildbot merged the request for {build} into another, and did not run it"),
        Progress::Cancelled => format!("The request for {build} was cancelled"),
        Progress::Lost => format!("Buildbot has no record of the request for {build}"),
        Progress::Refused { why } => format!("Could not start {build}: {why}"),
        Progress::Withdrawn => format!("Did not start {build}, which was no longer needed or allowed"),
    }
}
