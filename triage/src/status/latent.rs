//! A latent worker is started for each build and stopped when idle. Buildbot does not say which workers those are.

use crate::{
    Outcome, Span, Time,
    facts::{Build, History, Track, Worker},
};

/// A worker that was started for a build begins it this soon, and is stopped this soon after its last.
const START_UP: Span = Span::minutes(10);
const WIND_DOWN: Span = Span::minutes(30);
/// A latent worker that leaves work undone for this long has failed to start.
const LONGEST_WAIT: Span = Span::HOUR;

/// Whether a disconnected worker has been seen to come up only for builds, and none is being kept waiting.
pub fn is_resting(worker: &Worker, track: &Track, history: &History) -> bool {
    !worker.connected
        && is_latent(worker, history)
        && waiting_since(track, history).is_none_or(|since| history.now - since < LONGEST_WAIT)
}

fn is_latent(worker: &Worker, history: &History) -> bool {
    let recent =
        worker.builders.iter().filter_map(|id| history.track(*id)).flat_map(|track| track.latest(Track::ALWAYS_HELD));
    let own = recent.filter(|build| build.worker == Some(worker.id));
    let Some(last) = own.clone().max_by_key(|build| build.id) else { return false };
    // One that is lost in mid-build did not choose to go.
    if last.outcome() == Some(Outcome::Retry) {
        return false;
    }
    let built_between_polls = worker.away_at.is_some_and(|away| last.started >= away && last.latest_event() > away);
    let came_and_went = worker.came.zip(worker.changed).is_some_and(|(came, went)| {
        let began_at_once = |build: &Build| (came..=came + START_UP).contains(&build.started);
        last.ending.is_some() && went - last.latest_event() <= WIND_DOWN && own.clone().any(began_at_once)
    });
    built_between_polls || came_and_went
}

/// Since when a request, or a commit that starts the builder, has been waiting. LLVM makes no requests for an absent worker.
fn waiting_since(track: &Track, history: &History) -> Option<Time> {
    let built = track.builds().last().and_then(|build| history.commits.position_of(build));
    let mut later = built.into_iter().flat_map(|position| history.commits.after(position)).map(|(_, commit)| commit);
    let knows_its_triggers = !track.builder.projects.is_empty();
    let unbuilt = later.find(|commit| knows_its_triggers && track.builder.is_triggered_by(commit));
    track.builder.queue.map(|queue| queue.since).or(unbuilt.map(|commit| commit.seen))
}
