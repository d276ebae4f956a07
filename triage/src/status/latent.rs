//! A latent worker is started for each build and stopped when idle. Buildbot does not say which workers those are.

use foldhash::HashSet;

use crate::{
    Outcome, Span, Time,
    facts::{Build, History, Track, Worker},
};

/// A worker that was started for a build begins it this soon, and is stopped this soon after its last.
const START_UP: Span = Span::minutes(10);
const WIND_DOWN: Span = Span::minutes(30);
/// A latent worker that leaves work undone for this long has failed to start.
const LONGEST_WAIT: Span = Span::HOUR;

/// Tells latent workers at rest from workers that are offline.
pub struct Latency<'h> {
    history: &'h History,
    /// Whether most workers stay connected between their builds.
    idle_workers_stay: bool,
}

impl<'h> Latency<'h> {
    pub fn new(history: &'h History) -> Self {
        let recent = history.tracks.iter().flat_map(|track| track.latest(Track::ALWAYS_HELD));
        let recent = recent.filter(|build| history.now - build.latest_event() <= Track::INACTIVE_AFTER);
        let in_use: HashSet<_> = recent.filter_map(|build| build.worker).collect();
        let in_use = || in_use.iter().filter_map(|id| history.worker(*id));
        // A latent worker also lingers for a while after a build, but then it has lately been seen to connect.
        let is_settled = |worker: &Worker| worker.came.is_none_or(|came| history.now - came > Span::DAY);
        let staying = in_use().filter(|worker| worker.was_seen_idle && is_settled(worker)).count();
        let away = in_use().filter(|worker| !worker.connected).count();
        Self { history, idle_workers_stay: staying > 0 && staying >= away }
    }

    /// Whether a disconnected worker comes up only for builds, or may for all that is known, and none is kept waiting.
    pub fn is_resting(&self, worker: &Worker, track: &Track) -> bool {
        let history = self.history;
        if worker.connected {
            return false;
        }
        let Some(last) = builds_on(worker, history).max_by_key(|build| build.id) else { return false };
        // One that is lost in mid-build did not choose to go.
        if last.outcome() == Some(Outcome::Retry) {
            return false;
        }
        let has_waited = |limit| waiting_since(track, history).is_some_and(|since| history.now - since >= limit);
        if is_latent(worker, last, history) {
            return !has_waited(LONGEST_WAIT);
        }
        let was_never_seen = worker.changed.is_none() && history.now - last.latest_event() <= Track::INACTIVE_AFTER;
        was_never_seen && !self.idle_workers_stay && !has_waited(START_UP)
    }
}

fn builds_on<'h>(worker: &Worker, history: &'h History) -> impl Iterator<Item = &'h Build> {
    let tracks = worker.builders.iter().filter_map(|id| history.track(*id));
    tracks.flat_map(|track| track.latest(Track::ALWAYS_HELD)).filter(|build| build.worker == Some(worker.id))
}

/// Whether it has been seen to come up just for a build. `last` is its latest.
fn is_latent(worker: &Worker, last: &Build, history: &History) -> bool {
    let built_between_polls = worker.away_at.is_some_and(|away| last.started >= away && last.latest_event() > away);
    let came_and_went = worker.came.zip(worker.changed).is_some_and(|(came, went)| {
        let began_at_once = |build: &Build| (came..=came + START_UP).contains(&build.started);
        last.ending.is_some()
            && went - last.latest_event() <= WIND_DOWN
            && builds_on(worker, history).any(began_at_once)
    });
    built_between_polls || came_and_went
}

/// Since when a request, or a commit that starts the builder, has been waiting. LLVM makes no requests for an absent worker.
fn waiting_since(track: &Track, history: &History) -> Option<Time> {
    let built =
        track.builds().iter().rfind(|build| !build.is_side()).and_then(|build| history.commits.position_of(build));
    let mut later = built.into_iter().flat_map(|position| history.commits.after(position)).map(|(_, commit)| commit);
    let knows_its_triggers = !track.builder.projects.is_empty();
    let unbuilt = later.find(|commit| knows_its_triggers && track.builder.is_triggered_by(commit));
    track.builder.queue.map(|queue| queue.since).or(unbuilt.map(|commit| commit.seen))
}
