//! Joins builders' shifts that have one cause, and says whether that is a commit or a machine.

use std::ops::RangeInclusive;

use itertools::Itertools;

use super::{
    Growth, Origin, Slowdown, Slowed,
    shifts::{Shift, start_weights},
};
use crate::{
    Time,
    cause::{Candidate, changes_only_documents, parameters::MOST_CANDIDATES},
    facts::{Commit, History, Position},
    statistics::thousandths,
};

/// A start counts as possible if the likeliest one is at most this much likelier, as a logarithm: 150 times.
const POSSIBLE: f64 = 5.0;
/// A commit's odds if it starts none of the builders, and if it changes only documents.
const UNWATCHED: f64 = 0.1;
const ONLY_DOCUMENTS: f64 = 0.05;

/// A shift, with where and when it may have begun.
struct Placed<'s> {
    shift: &'s Shift,
    /// Each clue's commit and weight.
    weights: Vec<(Position, f64)>,
    commits: Option<RangeInclusive<Position>>,
    times: RangeInclusive<Time>,
}

/// Oldest first.
pub fn slowdowns<'s>(shifts: impl Iterator<Item = &'s Shift>, history: &History) -> Vec<Slowdown> {
    let mut groups: Vec<Vec<Placed>> = Vec::new();
    for one in shifts.sorted_by_key(|shift| shift.since).map(|shift| Placed::new(shift, history)) {
        match groups.iter_mut().find(|group| group.iter().all(|other| other.goes_with(&one))) {
            Some(group) => group.push(one),
            None => groups.push(vec![one]),
        }
    }
    groups.iter().map(|group| slowdown(group, history)).collect()
}

impl<'s> Placed<'s> {
    fn new(shift: &'s Shift, history: &History) -> Self {
        let clues = &shift.clues;
        let position =
            |place: usize| history.commits.position_on(clues[place].revision.as_ref()?, &clues[place].branch);
        let starts = start_weights(clues);
        let best = starts.iter().copied().fold(f64::MIN, f64::max);
        let possible = starts.iter().positions(|weight| *weight >= best - POSSIBLE);
        let (earliest, latest) = possible.minmax().into_option().unwrap_or_default();
        let last_quick = earliest.saturating_sub(1);
        Self {
            shift,
            weights: (0..clues.len()).filter_map(|place| Some((position(place)?, clues[place].weight))).collect(),
            commits: position(last_quick).zip(position(latest)).map(|(quick, slow)| quick + 1..=slow),
            times: clues[last_quick].started..=clues[latest].started,
        }
    }

    fn is_one_machines(&self) -> bool {
        self.shift.spares_a_worker && self.shift.slowed.len() == 1
    }

    fn goes_with(&self, other: &Self) -> bool {
        if self.shift.slowed.len() == 1 && self.shift.slowed == other.shift.slowed && overlap(&self.times, &other.times)
        {
            return true;
        }
        let ranges = self.commits.as_ref().zip(other.commits.as_ref());
        !self.is_one_machines()
            && !other.is_one_machines()
            && ranges.is_some_and(|(ours, theirs)| overlap(ours, theirs))
    }
}

fn overlap<T: Ord>(a: &RangeInclusive<T>, b: &RangeInclusive<T>) -> bool {
    a.start() <= b.end() && b.start() <= a.end()
}

fn slowdown(group: &[Placed], history: &History) -> Slowdown {
    let shifts = group.iter().map(|one| one.shift).sorted_by(|a, b| b.ratio.total_cmp(&a.ratio)).collect_vec();
    let shifts = shifts.into_iter().unique_by(|shift| shift.builder).collect_vec();
    let workers = group.iter().flat_map(|one| one.shift.slowed.iter().copied()).unique().collect_vec();
    let mut candidates = candidates(group, history);
    let origin = if workers.len() == 1 && group.iter().any(Placed::is_one_machines) {
        candidates.clear();
        Origin::Machine
    } else if workers.len() > 1 && !candidates.is_empty() {
        Origin::Commit
    } else {
        // Builders that share their only worker also share a platform, which a commit can slow down.
        Origin::Unknown
    };
    let slowed = |shift: &&Shift| Slowed {
        builder: shift.builder,
        ratio: (shift.ratio * 100.0).round() / 100.0,
        before: shift.before,
        since: shift.since,
        until: shift.until,
    };
    Slowdown {
        builders: shifts.iter().map(slowed).collect(),
        workers,
        origin,
        candidates,
        growth: Growth::ToSample(shifts[0].samples.clone()),
    }
}

/// The commits at which the passes divide best, over all the builders.
fn candidates(group: &[Placed], history: &History) -> Vec<Candidate> {
    let ranges = || group.iter().filter_map(|one| one.commits.as_ref());
    let (Some(first), Some(last)) =
        (ranges().map(|range| *range.start()).max(), ranges().map(|range| *range.end()).min())
    else {
        return Vec::new();
    };
    let weigh = |(position, commit): (Position, &Commit)| {
        let with_it = group.iter().flat_map(|one| &one.weights).filter(|(built, _)| *built >= position);
        let fit: f64 = with_it.map(|(_, weight)| weight).sum();
        (commit.revision.clone(), fit + prior(commit, group, history).ln())
    };
    let weighed =
        history.commits.between(first - 1, last).map(weigh).sorted_by(|a, b| b.1.total_cmp(&a.1)).collect_vec();
    let best = weighed.first().map_or(0.0, |(_, weight)| *weight);
    let total: f64 = weighed.iter().map(|(_, weight)| (weight - best).exp()).sum();
    let candidates = weighed.into_iter().take(MOST_CANDIDATES).map(|(revision, weight)| Candidate {
        revision,
        probability: thousandths((weight - best).exp() / total),
        ties: Vec::new(),
    });
    candidates.collect()
}

fn prior(commit: &Commit, group: &[Placed], history: &History) -> f64 {
    let mut tracks = group.iter().filter_map(|one| history.track(one.shift.builder));
    if changes_only_documents(commit) {
        ONLY_DOCUMENTS
    } else if tracks.all(|track| track.builder.is_triggered_by(commit)) {
        1.0
    } else {
        UNWATCHED
    }
}
