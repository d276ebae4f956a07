//! Each builder's state now.

use super::{Latency, result};
use crate::{
    Cause, IncidentId, Span, State, Time,
    facts::{BranchName, Build, History, StillToCome, Track, Worker, WorkerId},
    incidents::{Incidents, Judgements},
    text::count,
};

/// A worker that has sat beside waiting work for this long is stalled.
const IDLE_LIMIT: Span = Span::HOUR;
/// No build is called stuck sooner, and this stands in where a builder has never passed.
const STUCK_MARGIN: Span = Span::hours(2);
const STUCK_WITHOUT_PASSES: Span = Span::DAY;

#[derive(Clone, Debug)]
pub struct Status {
    pub state: State,
    pub cause: Option<Cause>,
    pub since: Option<Time>,
    /// The build whose result stands for the builder.
    pub result: Option<Build>,
    /// For a builder that is failing although that result is a pass, the incident that it has not recovered from.
    pub unresolved: Option<IncidentId>,
    /// For an offline or stalled builder, each worker at fault.
    pub absent: Vec<Absence>,
    /// For an inactive builder, when it became so, if it was failing or offline until then.
    pub left_broken: Option<Time>,
}

#[derive(Clone, Debug)]
pub struct Absence {
    pub worker: WorkerId,
    pub since: Time,
    pub why: String,
}

/// What a worker is doing, across all of its builders.
#[derive(Clone, Copy, Default)]
struct Occupation {
    busy: bool,
    last: Option<Time>,
}

/// One status for each of the history's builders, by the results on `branch` or else on every watched one.
pub fn statuses(
    history: &History,
    judgements: &Judgements,
    incidents: &Incidents,
    branch: Option<&BranchName>,
) -> Vec<Status> {
    let mut occupations = vec![Occupation::default(); history.workers.len()];
    let mut workers = vec![Vec::new(); history.tracks.len()];
    for track in &history.tracks {
        for build in track.latest(Track::ALWAYS_HELD) {
            if let Some(worker) = build.worker {
                let last = &mut occupations[worker.0 as usize].last;
                *last = Some(build.latest_event()).max(*last);
            }
        }
        for worker in track.running().filter_map(|build| build.worker) {
            occupations[worker.0 as usize].busy = true;
        }
    }
    for worker in history.workers.iter() {
        for builder in &worker.builders {
            workers[builder.0 as usize].push(worker);
        }
    }
    let latency = Latency::new(history);
    let status_of = |(track, workers): (&Track, Vec<&Worker>)| {
        let result = match branch {
            Some(branch) => result::on_branch(track, branch, history, judgements),
            None => result::overall(track, history, judgements),
        };
        status(track, result, &workers, &occupations, &latency, history, judgements)
    };
    let mut statuses: Vec<_> = history.tracks.iter().zip(workers).map(status_of).collect();
    backdate(&mut statuses, history, judgements, incidents);
    add_unresolved(&mut statuses, incidents, branch);
    statuses
}

fn status(
    track: &Track,
    result: Option<&Build>,
    workers: &[&Worker],
    occupations: &[Occupation],
    latency: &Latency,
    history: &History,
    judgements: &Judgements,
) -> Status {
    let last_event = track.builds().last().map(Build::latest_event);
    let state = |state, cause, since| Status {
        state,
        cause,
        since,
        result: result.cloned(),
        unresolved: None,
        absent: Vec::new(),
        left_broken: None,
    };
    let absence = |kind, absent: Vec<Absence>| {
        let since = absent.iter().map(|absence| absence.since).max().or(last_event);
        Status { absent, ..state(kind, Some(Cause::Infra), since) }
    };
    let is_available = |worker: &&Worker| worker.connected || latency.is_resting(worker, track);
    let is_silent = last_event.is_none_or(|at| history.now - at > Track::INACTIVE_AFTER);
    // A virtual builder has no workers until one has built for it, and nothing shows that it is gone but silence.
    let connected = if track.builder.is_virtual() {
        !is_silent && (workers.is_empty() || workers.iter().any(is_available))
    } else {
        !track.builder.master_is_stopped && workers.iter().any(is_available)
    };
    if track.builder.retired || !connected && is_silent {
        let was_failing = result.is_some_and(Build::failed);
        let left_broken = if track.builder.retired {
            track.builder.retired_at.filter(|_| was_failing)
        } else {
            last_event.map(|at| at + Track::INACTIVE_AFTER).filter(|_| was_failing || !track.builder.is_virtual())
        };
        return Status { left_broken, ..state(State::Inactive, None, last_event) };
    }
    if track.builder.master_is_stopped {
        return absence(State::Offline, Vec::new());
    }
    if !connected {
        let offline = |worker: &&Worker| {
            let last_build = occupations[worker.id.0 as usize].last.or(last_event).unwrap_or(history.now);
            let why = match worker.changed {
                Some(_) => format!("{} has disconnected from the master.", worker.name),
                None => format!(
                    "{} is not connected. Buildbot does not say since when, so this counts from its last build.",
                    worker.name
                ),
            };
            Absence { worker: worker.id, since: worker.changed.unwrap_or(last_build), why }
        };
        return absence(State::Offline, workers.iter().map(offline).collect());
    }
    let stalled = if history.still_to_come == StillToCome::OlderBuilds {
        // The build that keeps a worker busy may be yet to come, and so may the longest pass.
        Vec::new()
    } else if track.running().next().is_some() {
        track.running().filter_map(|build| stuck_in(build, track, history)).collect()
    } else {
        idle_beside_work(track, workers, occupations, history.now).unwrap_or_default()
    };
    match result {
        _ if !stalled.is_empty() => absence(State::Stalled, stalled),
        None => state(State::Unknown, None, None),
        Some(result) => {
            let on_its_branch = track.results().filter(|build| build.branch == result.branch);
            let streak = on_its_branch.skip_while(|build| build.id != result.id);
            let since =
                streak.take_while(|build| build.failed() == result.failed()).last().unwrap_or(result).finished();
            state(if result.failed() { State::Failing } else { State::Passing }, judgements.cause_of(result), since)
        }
    }
}

fn stuck_in(build: &Build, track: &Track, history: &History) -> Option<Absence> {
    let running_for = history.now - build.started;
    if running_for <= STUCK_MARGIN {
        return None;
    }
    // Clean builds take many times as long as incremental ones, so the longest pass sets the limit.
    let passes = || track.results().filter(|build| build.passed());
    // Until the steps of one have been seen, they may all have been short because they tested nothing.
    let are_real = history.still_to_come == StillToCome::Nothing || passes().any(|pass| pass.inspected);
    // A history that is shorter than the build has no room for a pass as long.
    let is_long_enough = build.started >= history.covered_from;
    let longest = if are_real && is_long_enough { passes().take(200).filter_map(Build::duration).max() } else { None };
    let limit = longest.map_or(STUCK_WITHOUT_PASSES, |longest| Span(2 * longest.0 + STUCK_MARGIN.0));
    if running_for <= limit {
        return None;
    }
    let why =
        format!("Build {} has been running for more than {limit}, far longer than any that passed.", build.number);
    Some(Absence { worker: build.worker?, since: build.started + limit, why })
}

/// The connected workers, if every one has long sat beside a waiting request.
fn idle_beside_work(track: &Track, workers: &[&Worker], occupations: &[Occupation], now: Time) -> Option<Vec<Absence>> {
    let queue = track.builder.queue?;
    let idle = |worker: &&Worker| {
        let Occupation { busy, last } = occupations[worker.id.0 as usize];
        let since = last.max(worker.changed).unwrap_or_default().max(queue.since) + IDLE_LIMIT;
        (!busy && !worker.has_unwatched_builders && since < now).then(|| {
            let state = match worker.paused.as_deref() {
                None => "idle".to_owned(),
                Some("") => "paused".to_owned(),
                Some(reason) => format!("paused ({reason})"),
            };
            let why =
                format!("{} is connected but {state}, with {} waiting.", worker.name, count(queue.length, "request"));
            Absence { worker: worker.id, since, why }
        })
    };
    workers.iter().filter(|worker| worker.connected).map(idle).collect()
}

/// A builder that has been red for longer than is held has been so since its incident opened.
fn backdate(statuses: &mut [Status], history: &History, judgements: &Judgements, incidents: &Incidents) {
    for (status, track) in statuses.iter_mut().zip(&history.tracks) {
        if status.state == State::Failing && track.results().all(Build::failed) {
            let oldest = track.results().last().and_then(|build| judgements.of(build));
            let opened =
                oldest.iter().flat_map(|judged| &judged.incidents).filter_map(|id| Some(incidents.get(*id)?.opened));
            status.since = opened.chain(status.since).min();
        }
    }
}

/// A pass on one worker does not mend a builder whose other worker fails its builds.
fn add_unresolved(statuses: &mut [Status], incidents: &Incidents, branch: Option<&BranchName>) {
    let open = incidents.open().filter(|incident| incident.is_breakage() && !incident.verdict.kind.is_absence());
    for incident in open {
        for hit in incident.still_broken().filter(|hit| branch.is_none_or(|branch| hit.concerns(branch))) {
            let status = statuses.get_mut(hit.builder.0 as usize);
            if let Some(status) = status.filter(|status| matches!(status.state, State::Passing | State::Unknown)) {
                status.state = State::Failing;
                status.cause = Some(incident.verdict.cause);
                status.since = Some(incident.opened);
                status.unresolved = Some(incident.id);
            }
        }
    }
}
