//! Whether what is held of a source is complete and current enough to give good news from.

use itertools::Itertools;

use crate::{
    Span, Time,
    facts::{History, StillToCome, Track},
};

/// The slowest builds take most of this, and a fleet at work shows some sign of life sooner.
const LONGEST_LULL: Span = Span::hours(12);
/// With no work waiting, silence is suspect after this long, if it is also twice the longest pause between commits.
const LONGEST_SILENCE: Span = Span::days(2);

/// Why the absence of a failure proves nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// Polls fail, or are overdue.
    Stale,
    /// Some builders' results are still to be fetched.
    LoadingResults,
    /// Some builds or verdicts have had to be left out.
    Incomplete,
    /// Nothing has happened for this long, although there is work to do.
    Standstill(Span),
    /// The master has had no commit and no build for this long, which is unlike it.
    Silent(Span),
    /// Passes that may have tested nothing are still to be looked at.
    LoadingLogs,
}

/// How polling a source stands.
pub struct Polling {
    pub has_started: bool,
    pub is_stale: bool,
    pub is_incomplete: bool,
    /// By the wall clock, since the source's newest event.
    pub quiet_for: Span,
}

impl Gap {
    /// Whether builds may have finished that are not held.
    pub fn hides_results(self) -> bool {
        matches!(self, Self::Stale | Self::LoadingResults | Self::Incomplete)
    }
}

pub fn gap(history: &History, polling: &Polling) -> Option<Gap> {
    if polling.is_stale {
        Some(Gap::Stale)
    } else if !polling.has_started || history.lacks_results() {
        Some(Gap::LoadingResults)
    } else if polling.is_incomplete {
        Some(Gap::Incomplete)
    } else if let Some(length) = standstill(history, polling.quiet_for) {
        Some(Gap::Standstill(length))
    } else if is_unusually_silent(history, polling.quiet_for) {
        Some(Gap::Silent(polling.quiet_for))
    } else {
        (history.still_to_come != StillToCome::Nothing).then_some(Gap::LoadingLogs)
    }
}

/// `quiet_for`, if that is long and there is work to do.
pub fn standstill(history: &History, quiet_for: Span) -> Option<Span> {
    let has_work =
        |track: &Track| !track.builder.retired && (track.running().next().is_some() || track.builder.queue.is_some());
    (quiet_for > LONGEST_LULL && history.tracks.iter().any(has_work)).then_some(quiet_for)
}

fn is_unusually_silent(history: &History, quiet_for: Span) -> bool {
    let times = history.commits.all().iter().map(|commit| commit.seen);
    let is_alike = |(earlier, later): (Time, Time)| (later - earlier) * 2 >= quiet_for;
    let has_builds = || history.builds().next().is_some();
    quiet_for > LONGEST_SILENCE && has_builds() && !times.tuple_windows().any(is_alike)
}
