//! Whether a signature is known to come and go, and whether a burst of it is still chance.

use std::ops::Range;

use itertools::Itertools;

use super::parameters::{BRIEF, COINCIDING_BUILDS, FEW_COMMITS, MEMORY, NO_COINCIDENCE, PRIOR_BUILDS, PRIOR_FLAKES};
use crate::{
    Time,
    facts::{Commits, Position},
    streaks::{Entry, Occurrence, Streak, builder_count, occurrences, period},
    symptoms::Nature,
};

/// The brief, self-mending episodes of one signature, in order of time.
pub struct Episodes<'t> {
    episodes: Vec<(Time, Vec<Occurrence<'t>>)>,
}

/// How often a signature came and went in the weeks around one episode, not counting that one.
#[derive(Default)]
pub struct Reputation {
    pub earlier: usize,
    pub later: usize,
    pub builders: usize,
    /// Whether this episode has more failures than that rate of flaking can explain.
    pub beyond_chance: bool,
}

/// How often in the week before `seen` its builder failed a test once, between two passes. It stops at four.
pub fn blips_before(seen: Occurrence) -> usize {
    let earlier = seen.timeline.entries[..seen.index].windows(3).rev();
    let lately = earlier.take_while(|three| seen.time() - three[1].build.started < MEMORY);
    let is_blip = |three: &&[Entry]| {
        let failed_a_test = three[1].symptoms.first().is_some_and(|symptom| symptom.nature == Nature::Test);
        failed_a_test && three[0].build.passed() && three[2].build.passed()
    };
    lately.filter(is_blip).take(4).count()
}

/// Whether it began among a few commits, and ended at the revert of one of them.
pub fn was_reverted(streak: &Streak, commits: &Commits) -> bool {
    let between = |range: Range<Position>| commits.between(range.start, range.end).map(|(_, commit)| commit);
    let mut reverts = streak.mending().into_iter().flat_map(between).filter(|commit| commit.is_revert());
    streak.onset().len() <= FEW_COMMITS && reverts.any(|revert| between(streak.onset()).any(|one| revert.undoes(one)))
}

impl<'t> Episodes<'t> {
    pub fn new<'a>(episodes: impl Iterator<Item = &'a [Streak<'t>]>, commits: &Commits) -> Self
    where
        't: 'a,
    {
        let brief = episodes.filter(|streaks| {
            let ended_by_itself = |streak: &Streak| streak.after.is_some() && !was_reverted(streak, commits);
            occurrences(streaks).count() <= BRIEF && streaks.iter().all(ended_by_itself)
        });
        let episodes = brief.map(|streaks| (period(streaks).start, occurrences(streaks).collect()));
        Self { episodes: episodes.sorted_by_key(|(time, _)| *time).collect() }
    }

    pub fn around(&self, streaks: &[Streak]) -> Reputation {
        let own = streaks[0].first().build().id;
        let at = period(streaks).start;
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
            (flakes.count() as f64 + PRIOR_FLAKES) / (builds.count() as f64 + PRIOR_BUILDS)
        };
        let chance = match occurrences(streaks).count() {
            1 => 1.0,
            _ if others.is_empty() => 0.0,
            _ => {
                let rates = streaks.iter().map(|streak| (rate(streak), streak.occurrences.len())).collect_vec();
                let all = rates.iter().map(|(rate, times)| rate.powi(*times as i32)).product::<f64>();
                let first = rates.iter().map(|(rate, _)| *rate).fold(0.0, f64::max);
                all / first * COINCIDING_BUILDS.powi(builder_count(streaks) as i32 - 1)
            }
        };
        let builders = seen_before.map(|seen| seen.build().builder).unique().count();
        Reputation {
            earlier,
            later: others.len() - earlier,
            builders,
            beyond_chance: !others.is_empty() && chance < NO_COINCIDENCE,
        }
    }
}
