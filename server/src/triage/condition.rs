//! Each builder's state now.

use fleetwatch_app::{Cause, Span, State, Time, text::count};

use crate::facts::{Build, BuildId, History, Track, Worker, WorkerId};

pub const INACTIVE_AFTER: Span = Span::days(14);
/// A worker that has sat beside waiting work for this long is stalled.
const IDLE_LIMIT: Span = Span::HOUR;
/// No build is called stuck sooner, and this stands in where a builder has never passed.
const STUCK_MARGIN: Span = Span::hours(2);
const STUCK_WITHOUT_PASSES: Span = Span::DAY;

#[derive(Clone, Debug)]
pub struct Condition {
    pub state: State,
    pub cause: Option<Cause>,
    pub since: Option<Time>,
    /// The build whose result stands for the builder.
    pub result: Option<BuildId>,
    /// For an offline or stalled builder, each worker at fault with since when and why.
    pub absent: Vec<(WorkerId, Time, String)>,
}

/// What a worker is doing, across all of its builders.
#[derive(Clone, Copy, Default)]
struct Activity {
    busy: bool,
    last: Option<Time>,
}

/// One condition for each of the history's builders.
pub fn conditions(history: &History) -> Vec<Condition> {
    let mut activity = vec![Activity::default(); history.workers.len()];
    let mut staff = vec![Vec::new(); history.tracks.len()];
    for track in &history.tracks {
        for build in track.builds.iter().rev().take(History::ALWAYS_HELD) {
            if let Some(worker) = build.worker {
                let last = &mut activity[worker.0 as usize].last;
                *last = Some(build.latest_event()).max(*last);
            }
        }
        track.running().filter_map(|build| build.worker).for_each(|worker| activity[worker.0 as usize].busy = true);
    }
    for worker in history.workers.iter() {
        worker.builders.iter().for_each(|builder| staff[builder.0 as usize].push(worker));
    }
    history.tracks.iter().zip(staff).map(|(track, staff)| condition(track, &staff, &activity, history)).collect()
}

fn condition(track: &Track, staff: &[&Worker], activity: &[Activity], history: &History) -> Condition {
    let result = standing_result(track, history);
    let last_event = track.builds.last().map(Build::latest_event);
    let state = |state, cause, since| Condition {
        state,
        cause,
        since,
        result: result.map(|build| build.id),
        absent: Vec::new(),
    };
    let absence = |kind, absent: Vec<(WorkerId, Time, String)>| {
        let since = absent.iter().map(|(_, since, _)| *since).max().or(last_event);
        Condition { absent, ..state(kind, Some(Cause::Infra), since) }
    };
    let connected = staff.iter().any(|worker| worker.connected);
    if track.builder.retired || !connected && last_event.is_none_or(|at| history.now - at > INACTIVE_AFTER) {
        return state(State::Inactive, None, last_event);
    }
    if !connected {
        let offline = |worker: &&Worker| {
            let last_build = activity[worker.id.0 as usize].last.or(last_event).unwrap_or(history.now);
            let why = match worker.changed {
                Some(_) => format!("{} has disconnected from the master.", worker.name),
                None => format!(
                    "{} is not connected. Buildbot does not say since when, so this counts from its last build.",
                    worker.name
                ),
            };
            (worker.id, worker.changed.unwrap_or(last_build), why)
        };
        return absence(State::Offline, staff.iter().map(offline).collect());
    }
    let stalled = stalled_workers(track, staff, activity, history);
    match result {
        _ if !stalled.is_empty() => absence(State::Stalled, stalled),
        None => state(State::Unknown, None, None),
        Some(result) => {
            let streak = track.results().skip_while(|build| build.id != result.id);
            let since = streak.take_while(|build| build.failed() == result.failed()).last().and_then(Build::finished);
            state(if result.failed() { State::Failing } else { State::Passing }, result.cause(), since)
        }
    }
}

/// The newest result, unless that is the rebuild of an older commit, which says little about the head.
fn standing_result<'h>(track: &'h Track, history: &History) -> Option<&'h Build> {
    let newest = track.results().next()?;
    let position = |build: &Build| history.commits.position(build.revision()?);
    if position(newest).is_none() || newest.cause() == Some(Cause::Infra) {
        return Some(newest);
    }
    let same_line = |build: &&Build| {
        build.id.epoch() == newest.id.epoch()
            && build.head.as_ref().map(|head| &head.branch) == newest.head.as_ref().map(|head| &head.branch)
    };
    let recent = track.results().take(8).filter(same_line).filter(|build| build.cause() != Some(Cause::Infra));
    recent.max_by_key(|build| (position(build), build.id))
}

fn stalled_workers(
    track: &Track,
    staff: &[&Worker],
    activity: &[Activity],
    history: &History,
) -> Vec<(WorkerId, Time, String)> {
    let mut running = track.running().peekable();
    let mut stalled = Vec::new();
    if running.peek().is_some() {
        // Clean builds take many times as long as incremental ones, so the longest pass sets the limit.
        let longest = track.results().filter(|build| build.passed()).take(200).filter_map(Build::duration).max();
        let limit = longest.map_or(STUCK_WITHOUT_PASSES, |longest| Span(2 * longest.0 + STUCK_MARGIN.0));
        for build in running.filter(|build| history.now - build.started > limit) {
            let why = format!(
                "Build {} has been running for more than {limit}, far longer than any that passed.",
                build.number
            );
            stalled.extend(build.worker.map(|worker| (worker, build.started + limit, why)));
        }
    } else if let Some(queue) = track.builder.queue {
        let connected = staff.iter().filter(|worker| worker.connected);
        let idle = connected.map(|worker| {
            let Activity { busy, last } = activity[worker.id.0 as usize];
            let since = last.max(worker.changed).unwrap_or_default().max(queue.since) + IDLE_LIMIT;
            let paused = match worker.paused.as_deref() {
                None => "idle".to_owned(),
                Some("") => "paused".to_owned(),
                Some(reason) => format!("paused ({reason})"),
            };
            let why =
                format!("{} is connected but {paused}, with {} waiting.", worker.name, count(queue.length, "request"));
            (!busy && since < history.now).then_some((worker.id, since, why))
        });
        stalled = idle.collect::<Option<_>>().unwrap_or_default();
    }
    stalled
}
