//! Which commits of a branch each breakage is present at.

use std::ops::RangeInclusive;

use itertools::Itertools;

use super::{Branch, Gap, Record, Requirement, branch::Repaired};
use crate::{
    Cause,
    facts::{Build, History},
    incidents::{Affected, Incident, Judgements},
};

/// One incident along a branch, by the places of its commits.
#[derive(Clone, Copy, Debug)]
pub struct BreakageSpan {
    /// The first commit that may have caused it.
    pub start: usize,
    /// The first and the last commit at which a build showed it.
    pub first_bad: usize,
    pub last_bad: usize,
    /// The first commit from which it is known to be gone, if there is one.
    pub end: Option<usize>,
    is_fix_known: bool,
}

/// Whether a merge may stop at a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RangeResult {
    Broken,
    /// No breakage is known to be present, and some builders have not shown that.
    NotKnown,
    Good,
}

impl BreakageSpan {
    /// `None` unless a commit may have caused it, on this branch.
    pub fn of(incident: &Incident, branch: &Branch, history: &History, judgements: &Judgements) -> Option<Self> {
        let verdict = &incident.verdict;
        if !incident.stands() || !matches!(verdict.cause, Cause::Commit | Cause::Unknown) {
            return None;
        }
        let hits = incident.builders.iter().filter(|hit| hit.concerns(branch.name())).collect_vec();
        let firsts = hits.iter().filter_map(|hit| history.build(hit.builder, hit.first?.0)).collect_vec();
        let lasts = hits.iter().filter_map(|hit| history.build(hit.builder, hit.last?.0));
        let places = firsts.iter().copied().chain(lasts).filter_map(|build| branch.place_of_failure(build));
        let (first_bad, last_bad) = places.minmax().into_option()?;

        let onsets = firsts.iter().filter_map(|build| judgements.of(build)?.onsets.as_ref()).flatten();
        let own = onsets.filter(|onset| onset.incident.is_some_and(|id| incident.ids().contains(&id)));
        let earliest = own.filter_map(|onset| branch.earliest_cause(onset)).min();
        let began_before_history = firsts.len() < hits.len();
        let start = if began_before_history { 0 } else { earliest.unwrap_or(first_bad).min(first_bad) };

        let fix = verdict.fixed_by.as_ref().and_then(|fix| branch.place_of(fix)).filter(|fix| *fix > last_bad);
        let recoveries: Option<Vec<_>> = hits.iter().map(|hit| recovery(hit, branch, history)).collect();
        let recovered = recoveries.into_iter().flatten().filter(|place| *place >= last_bad).min();
        Some(Self { start, first_bad, last_bad, end: fix.or(recovered), is_fix_known: fix.is_some() })
    }

    pub fn is_present_at(&self, place: usize) -> bool {
        self.start <= place && self.end.is_none_or(|end| place < end)
    }

    pub fn is_present_in(&self, places: &RangeInclusive<usize>) -> bool {
        self.start <= *places.end() && self.end.is_none_or(|end| *places.start() < end)
    }

    /// Tells the branch that passes on either side of it vouch for nothing within it.
    pub fn add_to(&self, branch: &mut Branch) {
        let end = self.end.unwrap_or(branch.commits.len());
        if end > self.last_bad {
            let earliest_repair = if self.is_fix_known { end } else { self.last_bad + 1 };
            branch.add_repair(Repaired { change: self.start..self.first_bad + 1, repair: earliest_repair..end + 1 });
        }
    }
}

/// The place of the build that showed a builder to have recovered.
fn recovery(hit: &Affected, branch: &Branch, history: &History) -> Option<usize> {
    let recovered = hit.recovered.filter(|_| hit.closure.is_none())?;
    let track = history.track(hit.builder)?;
    let after = &track.builds()[track.builds().partition_point(|build| Some(build.id) <= hit.last.map(|(id, _)| id))..];
    let is_proof = |build: &&Build| build.branch.as_ref() == Some(branch.name()) && build.finished() >= Some(recovered);
    let proof = after.iter().find(is_proof).or_else(|| track.results_on(branch.name()).find(|build| build.passed()))?;
    branch.place_of_failure(proof)
}

/// At the commit at `place`, for the builders that `records` and `spans` are of.
pub fn range_result(
    spans: &[BreakageSpan],
    records: &[(&Record, Requirement)],
    place: usize,
    gap: Option<Gap>,
) -> RangeResult {
    let is_shown_good = !gap.is_some_and(Gap::hides_results) && records.iter().any(|(record, _)| record.is_good(place));
    if spans.iter().any(|span| span.is_present_at(place)) {
        RangeResult::Broken
    } else if is_shown_good && records.iter().all(|(record, requirement)| record.meets(*requirement, place)) {
        RangeResult::Good
    } else {
        RangeResult::NotKnown
    }
}
