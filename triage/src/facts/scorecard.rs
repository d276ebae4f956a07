//! A builder's results by finish time, in the form that is quickest to add up.

use std::ops::Range;

use foldhash::HashMap;
use itertools::Itertools;

use super::{BranchName, Build, BuildId, Track};
use crate::{Cause, Span, Time, Totals};

#[derive(Debug)]
pub struct Scorecard {
    scores: Vec<Score>,
    branches: Vec<BranchName>,
}

/// The result that stands on one branch.
struct Standing<'b> {
    build: &'b Build,
    /// The first build of its commit, and then its own id.
    rank: (BuildId, BuildId),
}

#[derive(Debug)]
struct Score {
    ended: Time,
    /// Its place among the builds, if it failed.
    failure: Option<u32>,
    took_seconds: u32,
    /// For how long, until the next score, the builder had a result.
    stood_seconds: u32,
    /// That result's place among the builds, if it was a failure.
    standing_failure: Option<u32>,
}

impl Scorecard {
    pub(super) fn of(builds: &[Build]) -> Self {
        let results =
            builds.iter().filter(|build| build.counts()).sorted_by_key(|build| build.latest_event()).collect_vec();
        let seconds = |span: Span| span.0.clamp(0, u32::MAX.into()) as u32;
        let failure = |build: &Build| builds.element_offset(build).filter(|_| build.failed()).map(|place| place as u32);
        let mut scores = Vec::with_capacity(results.len());
        let mut standings: Vec<Standing> = Vec::new();
        let mut first_builds = HashMap::with_capacity_and_hasher(results.len(), Default::default());
        for (index, &build) in results.iter().enumerate() {
            // A result stands until that of a newer commit or a rebuild of its own, or until the builder counts as gone.
            let first = build
                .revision()
                .map_or(build.id, |revision| *first_builds.entry((revision, &build.branch)).or_insert(build.id));
            let new = Standing { build, rank: (first, build.id) };
            match standings.iter_mut().find(|old| old.build.branch == build.branch) {
                Some(old) if new.rank > old.rank && !build.is_of_an_older_commit => *old = new,
                Some(_) => {}
                None => standings.push(new),
            }
            let ended = build.latest_event();
            // The builder is broken while any branch that it still builds is.
            let is_broken = |one: &Build| one.failed() && ended - one.latest_event() < Track::INACTIVE_AFTER;
            let each = standings.iter().map(|standing| standing.build);
            let standing = each.max_by_key(|one| (is_broken(one), one.latest_event())).unwrap_or(build);
            let next = results.get(index + 1).map_or(Time::END, |next| next.latest_event());
            scores.push(Score {
                ended,
                failure: failure(build),
                took_seconds: seconds(ended - build.started),
                stood_seconds: seconds(next.min(standing.latest_event() + Track::INACTIVE_AFTER) - ended),
                standing_failure: failure(standing),
            });
        }
        Self { scores, branches: standings.iter().filter_map(|standing| standing.build.branch.clone()).collect() }
    }

    pub(super) fn branches(&self) -> &[BranchName] {
        &self.branches
    }

    pub(super) fn count_since(&self, time: Time) -> usize {
        self.scores.len() - self.scores.partition_point(|score| score.ended < time)
    }

    /// Their places among the builds.
    pub(super) fn failures_since(&self, time: Time) -> impl Iterator<Item = usize> {
        let recent = &self.scores[self.scores.len() - self.count_since(time)..];
        recent.iter().filter_map(|score| Some(score.failure? as usize))
    }

    /// `cause_at` gives the cause of the failure at a place among the builds.
    pub(super) fn totals(
        &self,
        periods: impl Iterator<Item = Range<Time>>,
        cause_at: impl Fn(usize) -> Option<Cause>,
    ) -> impl Iterator<Item = Totals> {
        let mut rest = self.scores.as_slice();
        periods.map(move |period| {
            // The last result from before the period stands for the start of it.
            if rest.get(1).is_some_and(|second| second.ended < period.start) {
                rest = &rest[rest.partition_point(|score| score.ended < period.start) - 1..];
            }
            let mut totals = Totals::default();
            let mut counted = 0_usize;
            for score in rest.iter().take_while(|score| score.ended < period.end) {
                score.add_to(&mut totals, &period, &cause_at);
                counted += 1;
            }
            rest = &rest[counted.saturating_sub(1)..];
            totals
        })
    }
}

impl Score {
    fn add_to(&self, totals: &mut Totals, period: &Range<Time>, cause_at: impl Fn(usize) -> Option<Cause>) {
        let stood =
            (period.end.min(self.ended + Span(self.stood_seconds.into())) - self.ended.max(period.start)).0.max(0);
        totals.watched.0 += stood;
        let standing_cause = self.standing_failure.and_then(|place| cause_at(place as usize));
        if let Some(cause) = standing_cause {
            totals.broken.slot(cause).0 += stood;
        }
        if self.ended >= period.start {
            totals.builds += 1;
            let is_standing = self.failure == self.standing_failure;
            let cause =
                if is_standing { standing_cause } else { self.failure.and_then(|place| cause_at(place as usize)) };
            match cause {
                Some(cause) => *totals.by_cause.slot(cause) += 1,
                None => totals.passing.0 += i64::from(self.took_seconds),
            }
        }
    }
}
