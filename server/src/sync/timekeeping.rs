//! The source's clock: its newest event that can be believed, and the silence since.

use fleetwatch_triage::{
    Span, Time,
    facts::{Build, History},
};

use crate::clock;

/// How far a master's clock may be ahead of ours before its times count as still to come.
const SKEW: Span = Span::minutes(5);

pub fn latest_believable() -> Time {
    clock::now() + SKEW
}

/// An unset or broken clock gives times around 1970.
pub fn is_a_real_date(time: &Time) -> bool {
    *time > Time(1_000_000_000)
}

/// An event from the future counts once its time has come.
pub fn newest_event(history: &History) -> Option<Time> {
    let limit = latest_believable();
    let builds = history
        .tracks
        .iter()
        .filter_map(|track| track.builds().iter().rev().map(Build::latest_event).find(|time| *time <= limit));
    let commit = history.commits.all().iter().rev().map(|commit| commit.seen).find(|time| *time <= limit);
    builds.chain(commit).max()
}
