//! Whether a signature is known to come and go, and whether a burst of it is still chance.

use itertools::Itertools;

use crate::{
    Span, Time,
    streaks::{Occurrence, Streak, builder_count, occurrences, period},
};

/// Occurrences further off than this say nothing about each other.
pub const MEMORY: Span = Span::days(7);
/// An episode of more failures than this is not counted towards a reputation.
const BRIEF: usize = 2;

/// The brief, self-mending episodes of one signature, in order of time.
pub struct Episodes<'t> {
    episodes: Vec<(Time, Vec<Occurrence<'t>>)>,
}

/// What the others say around one episode, leaving that episode out.
pub struct Reputation {
    pub earlier: usize,
    pub later: usize,
    pub builders: usize,
    /// The chance that, having flaked once, it would flake as often as it did here.
    pub chance: f64,
}

impl<'t> Episodes<'t> {
    pub fn new<'a>(episodes: impl Iterator<Item = &'a [Streak<'t>]>) -> Self
    where
        't: 'a,
    {
        let brief = episodes.filter(|streaks| {
            occurrences(streaks).count() <= BRIEF && streaks.iter().all(|streak| streak.after.is_some())
        });
        let episodes = brief.map(|streaks| (period(streaks).start, occurrences(streaks).collect()));
        Self { episodes: episodes.sorted_by_key(|(time, _)| *time).collect() }
    }

    pub fn around(&self, streaks: &[Streak]) -> Reputation {
        let (own, at) = (streaks[0].first().build().id, period(streaks).start);
        let index = |time| self.episodes.partition_point(|(start, _)| *start < time);
        let near = self.episodes[index(at - MEMORY)..index(at + MEMORY)].iter();
        let others = near.filter(|(_, seen)| seen[0].build().id != own).collect_vec();
        let earlier = others.iter().filter(|(time, _)| *time < at).count();
        let seen_before = others[..earlier].iter().flat_map(|(_, seen)| seen);
        let rate = |streak: &Streak| {
            let timeline = streak.first().timeline;
            let flakes = others.iter().flat_map(|(_, seen)| seen).filter(|seen| seen.timeline.id == timeline.id);
            // Only up to its last failure here, so that a later pass never reopens the question.
            let last = flakes.clone().map(|seen| seen.index).fold(streak.last().index, usize::max);
            let builds = timeline.entries[..=last].iter().filter(|entry| (entry.build.started - at).0.abs() < MEMORY.0);
            // Starts from 2 in 100, which a builder with few builds cannot disprove.
            (flakes.count() as f64 + 0.5) / (builds.count() as f64 + 25.0)
        };
        let chance = match occurrences(streaks).count() {
            1 => 1.0,
            _ if others.is_empty() => 0.0,
            _ => {
                let rates = streaks.iter().map(|streak| (rate(streak), streak.occurrences.len())).collect_vec();
                let all = rates.iter().map(|(rate, times)| rate.powi(*times as i32)).product::<f64>();
                let first = rates.iter().map(|(rate, _)| *rate).fold(0.0, f64::max);
                // Across builders there are several builds that could have coincided.
                all / first * 4_f64.powi(builder_count(streaks) as i32 - 1)
            }
        };
        let builders = seen_before.map(|seen| seen.build().builder).unique().count();
        Reputation { earlier, later: others.len() - earlier, builders, chance }
    }
}

impl Reputation {
    pub fn episodes(&self) -> usize {
        self.earlier + self.later
    }
}
