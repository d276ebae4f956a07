//! Whether each machine is well.

use itertools::Itertools;
use serde::Serialize;
use strum::IntoStaticStr;
use utoipa::ToSchema;

use super::{Latency, Status};
use crate::{
    Cause, IncidentId, Kind, Span, State,
    facts::{Build, History, Track, Worker},
    incidents::{Incidents, Judgements},
};

/// A machine's record is its results of this time, among so many of each builder's latest builds.
const RECENT: Span = Span::days(14);
const RECENT_BUILDS: usize = 100;
/// A fault that has come back this often is taken to last until it stays away for three of its usual gaps.
const FEWEST_EPISODES: usize = 3;
const GAPS_TO_RECOVER: usize = 3;
/// A fault that strikes less often than once in so many builds does not make a machine sick.
const LONGEST_GAP: usize = 10;
const FEWEST_LONE_FAILURES: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum WorkerHealth {
    Offline,
    Sick,
    Doubtful,
    Well,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HealthReason {
    /// `was_in_use` is false for a worker that has long been gone.
    Disconnected {
        was_in_use: bool,
    },
    Stalled,
    OpenIncident(IncidentId),
    /// Its own faults have failed so many of its latest builds, with passes between them.
    RecurringFault {
        failures: usize,
        builds: usize,
        latest: Option<IncidentId>,
    },
    /// It has failed so many builds in a row on one builder, while another worker passed there.
    FailsAlone(usize),
    Paused,
    /// Its last build failed, and it may be to blame.
    UnexplainedFailure,
    NoRecentPass,
    Passes,
}

impl HealthReason {
    pub fn health(self) -> WorkerHealth {
        match self {
            Self::Disconnected { .. } => WorkerHealth::Offline,
            Self::Stalled | Self::OpenIncident(_) | Self::RecurringFault { .. } => WorkerHealth::Sick,
            Self::FailsAlone(_) | Self::Paused | Self::UnexplainedFailure | Self::NoRecentPass => {
                WorkerHealth::Doubtful
            }
            Self::Passes => WorkerHealth::Well,
        }
    }
}

/// One for each of the history's workers.
pub fn worker_healths(
    history: &History,
    judgements: &Judgements,
    incidents: &Incidents,
    statuses: &[Status],
) -> Vec<HealthReason> {
    let mut results = vec![Vec::new(); history.workers.len()];
    for build in history.tracks.iter().flat_map(|track| track.latest(RECENT_BUILDS)) {
        let is_its_own = build.has_result() && !build.failed_through_a_child();
        if let Some(worker) = build.worker.filter(|_| is_its_own && history.now - build.latest_event() <= RECENT) {
            results[worker.0 as usize].push(build);
        }
    }
    let latency = Latency::new(history);
    let sick = incidents.open().filter(|incident| !incident.verdict.kind.is_absence());
    let sick = sick.filter_map(|incident| Some((incident.sick_worker()?, incident.id))).collect_vec();
    let reason = |(worker, mut results): (&Worker, Vec<&Build>)| {
        results.sort_by_key(|build| (build.latest_event(), build.id));
        let builders =
            || worker.builders.iter().filter_map(|id| Some((history.track(*id)?, statuses.get(id.0 as usize)?)));
        let is_resting =
            builders().any(|(track, status)| status.state != State::Offline && latency.is_resting(worker, track));
        let mut absences = builders().flat_map(|(_, status)| &status.absent);
        if !worker.connected && !is_resting {
            let has_just_left = worker.changed.is_some_and(|left| history.now - left <= RECENT);
            HealthReason::Disconnected { was_in_use: has_just_left || !results.is_empty() }
        } else if absences.any(|absence| absence.worker == worker.id) {
            HealthReason::Stalled
        } else if let Some((_, incident)) = sick.iter().find(|(id, _)| *id == worker.id) {
            HealthReason::OpenIncident(*incident)
        } else if let Some(recurring) = recurring_fault(&results, judgements, incidents) {
            recurring
        } else if let Some(failures) = builders().filter_map(|(track, _)| lone_failures(worker, track, history)).max() {
            HealthReason::FailsAlone(failures)
        } else if worker.paused.is_some() {
            HealthReason::Paused
        } else {
            by_latest_results(&results, judgements, incidents)
        }
    };
    history.workers.iter().zip(results).map(reason).collect()
}

/// Whether a machine failed a build by itself: not in an outage, and not by a connection that dropped.
fn is_own_fault(build: &Build, judgements: &Judgements, incidents: &Incidents) -> bool {
    judgements.of(build).is_some_and(|judged| {
        let incident = judged.incidents.first().and_then(|id| incidents.after_merges(*id));
        judged.verdict.cause == Cause::Infra
            && judged.verdict.kind != Kind::WorkerLost
            && incident.is_none_or(|incident| !incident.is_outage())
    })
}

fn recurring_fault(results: &[&Build], judgements: &Judgements, incidents: &Incidents) -> Option<HealthReason> {
    let is_fault = |build: &&Build| is_own_fault(build, judgements, incidents);
    let faults = results.iter().positions(is_fault).collect_vec();
    let last = *faults.last()?;
    let starts = faults.iter().copied().filter(|place| *place == 0 || !is_fault(&results[place - 1])).collect_vec();
    let latest = &starts[starts.len().checked_sub(FEWEST_EPISODES)?..];
    let gap = (latest[FEWEST_EPISODES - 1] - latest[0]).div_ceil(FEWEST_EPISODES - 1);
    (gap <= LONGEST_GAP && results.len() - last <= GAPS_TO_RECOVER * gap).then(|| HealthReason::RecurringFault {
        failures: faults.len(),
        builds: results.len() - faults[0],
        latest: judgements.of(results[last]).and_then(|judged| judged.incidents.first().copied()),
    })
}

/// How many of its latest builds on a builder failed, if another worker passed there between the first and the last.
fn lone_failures(worker: &Worker, track: &Track, history: &History) -> Option<usize> {
    let recent = || track.results().take(RECENT_BUILDS).filter(|build| history.now - build.latest_event() <= RECENT);
    let own = recent().filter(|build| build.worker == Some(worker.id));
    let failures = own.take_while(|build| build.failed()).collect_vec();
    let (last, first) = failures.first().zip(failures.last())?;
    let passed_meanwhile =
        recent().any(|build| build.passed() && build.branch == last.branch && (first.id..last.id).contains(&build.id));
    (failures.len() >= FEWEST_LONE_FAILURES && passed_meanwhile).then_some(failures.len())
}

fn by_latest_results(results: &[&Build], judgements: &Judgements, incidents: &Incidents) -> HealthReason {
    let Some(last_pass) = results.iter().rposition(|build| build.passed()) else { return HealthReason::NoRecentPass };
    let may_be_to_blame = |build: &&Build| {
        !build.is_side() && judgements.cause_of(build) == Some(Cause::Unknown)
            || is_own_fault(build, judgements, incidents)
    };
    if results[last_pass..].iter().any(may_be_to_blame) {
        HealthReason::UnexplainedFailure
    } else {
        HealthReason::Passes
    }
}
