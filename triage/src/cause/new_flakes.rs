//! Tells a test that has begun to flake from one that always did, and works out where it may have begun.

use std::ops::Range;

use itertools::Itertools;

use super::parameters::{NEW_FLAKE_EPISODES, NO_COINCIDENCE, TOO_MANY_PASSES};
use crate::{
    facts::Position,
    streaks::{Occurrence, Streak, occurrences},
};

/// The rate is taken from so many of the first episodes, so that the verdict comes to rest.
const EPISODES_COUNTED: usize = 8;

pub struct NewFlake {
    /// The share of builds that fail, on the builders that have shown it.
    pub rate: f64,
    /// The commits that its rate leaves likely: after `start`, up to and including `end`.
    pub range: Range<Position>,
    /// Where those builders passed before its first failure, latest first.
    passes: Vec<Position>,
}

impl NewFlake {
    /// `episodes` are all of a test's on one branch, in order of time.
    pub fn of(episodes: &[&[Streak]]) -> Option<Self> {
        if episodes.len() < NEW_FLAKE_EPISODES {
            return None;
        }
        let failures = episodes.iter().take(EPISODES_COUNTED).flat_map(|episode| occurrences(episode)).collect_vec();
        let last = failures.iter().map(|seen| seen.entry().position).max()?;
        // A later build of an older commit can show that it began earlier.
        let first = episodes.iter().flat_map(|episode| occurrences(episode)).map(|seen| seen.entry().position).min()?;
        let mut passes = Vec::new();
        let mut builds_since = 0;
        for seen in failures.iter().unique_by(|seen| seen.timeline.id) {
            passes.extend(passes_of(*seen).filter(|position| *position < first));
            builds_since += passes_of(*seen).filter(|position| (first..last).contains(position)).count();
        }
        // The first and the last failure only mark the stretch that is measured.
        let rate = (failures.len() - 1) as f64 / (failures.len() + builds_since) as f64;
        let too_many = (TOO_MANY_PASSES.ln() / (1.0 - rate).ln()).ceil() as usize;
        passes.sort_by(|a, b| b.cmp(a));
        Some(Self { rate, range: *passes.get(too_many)?..first, passes })
    }

    /// How many builds passed with the commit at `position` before the first failure, and the log of their odds against it.
    pub fn passes_after(&self, position: Position) -> (usize, f64) {
        let passes = self.passes.partition_point(|passed| *passed >= position);
        (passes, -(passes as f64) * (1.0 - self.rate).ln())
    }

    /// Whether its rate can account for so many failures in a row.
    pub fn explains(&self, episode: &[Streak]) -> bool {
        let repeats = occurrences(episode).count() - episode.len();
        self.rate.powi(repeats as i32) >= NO_COINCIDENCE
    }
}

fn passes_of(seen: Occurrence<'_>) -> impl Iterator<Item = Position> {
    seen.timeline.entries.iter().filter(move |entry| seen.is_gone_in(entry)).map(|entry| entry.position)
}
