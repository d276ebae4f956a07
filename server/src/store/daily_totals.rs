//! Each builder's totals for each UTC day that has ended: over all watched branches, and for each of them.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use anyhow::Result;
use fleetwatch_triage::{
    ByCause, Span, Time, TimeByCause, Totals,
    facts::{BranchName, BuilderId, SourceId},
};
use futures_util::TryStreamExt;
use sqlx::{AnyConnection, Row};

use super::rows::{insert, int, text, time};

/// For each day, the totals of each builder, indexed by its id.
type ByDay = BTreeMap<Time, Arc<Vec<Totals>>>;

/// Cloning it is cheap.
#[derive(Clone, Default, PartialEq)]
pub struct DailyTotals {
    all_branches: ByDay,
    /// Only for builders that build a branch other than the main one.
    by_branch: BTreeMap<BranchName, ByDay>,
}

pub struct DailyRow {
    pub day: Time,
    pub builder: BuilderId,
    /// `None` for all watched branches together.
    pub branch: Option<BranchName>,
    pub totals: Totals,
}

impl DailyTotals {
    /// Each day in `period`, with the totals of each builder.
    pub fn days(&self, period: Range<Time>) -> impl Iterator<Item = (Time, &[Totals])> {
        self.all_branches.range(period).map(|(day, builders)| (*day, builders.as_slice()))
    }

    /// The branches that have totals of their own.
    pub fn branches(&self) -> impl Iterator<Item = &BranchName> {
        self.by_branch.keys()
    }

    pub fn get(&self, day: Time, builder: BuilderId, branch: Option<&BranchName>) -> Totals {
        let days = branch.map_or(Some(&self.all_branches), |branch| self.by_branch.get(branch));
        days.and_then(|days| days.get(&day)?.get(builder.0 as usize)).copied().unwrap_or_default()
    }

    pub fn put(&mut self, DailyRow { day, builder, branch, totals }: DailyRow) {
        let days = branch.map_or(&mut self.all_branches, |branch| self.by_branch.entry(branch).or_default());
        let builders = Arc::make_mut(days.entry(day).or_default());
        let index = builder.0 as usize;
        builders.resize(builders.len().max(index + 1), Totals::default());
        builders[index] = totals;
    }

    pub fn forget_before(&mut self, time: Time) {
        for days in self.by_branch.values_mut().chain([&mut self.all_branches]) {
            days.retain(|day, _| *day >= time);
        }
    }

    /// The totals as if `branch` were the only one.
    pub fn on_branch(&self, branch: &BranchName, main: &BranchName) -> Self {
        if branch != main {
            return Self { all_branches: self.by_branch.get(branch).cloned().unwrap_or_default(), ..Self::default() };
        }
        let mut on_main = Self { all_branches: self.all_branches.clone(), ..Self::default() };
        for (&day, builders) in self.by_branch.values().flatten() {
            for (_, builder) in builders.iter().zip(0..).filter(|(totals, _)| **totals != Totals::default()) {
                let builder = BuilderId(builder);
                on_main.put(DailyRow { day, builder, branch: None, totals: self.get(day, builder, Some(main)) });
            }
        }
        on_main
    }
}

pub(super) async fn write(connection: &mut AnyConnection, source: SourceId, rows: &[DailyRow]) -> Result<()> {
    let rows = rows.iter().map(|DailyRow { day, builder, branch, totals }| {
        let Totals { builds, by_cause, broken, watched, passing } = totals;
        [
            int(source.0),
            time(*day),
            int(builder.0),
            text(branch.as_ref().map_or("", BranchName::as_str)),
            int(*builds),
            int(by_cause.infra),
            int(by_cause.unknown),
            int(by_cause.commit),
            int(by_cause.flaky),
            int(broken.total().0),
            int(watched.0),
            int(passing.0),
            int(broken.infra.0),
            int(broken.commit.0),
            int(broken.flaky.0),
        ]
    });
    let replace = "ON CONFLICT (source, day, builder, branch) DO UPDATE SET builds = excluded.builds, \
                   infra = excluded.infra, undecided = excluded.undecided, by_commit = excluded.by_commit, \
                   flaky = excluded.flaky, broken_secs = excluded.broken_secs, watched_secs = excluded.watched_secs, \
                   passing_secs = excluded.passing_secs, infra_secs = excluded.infra_secs, \
                   commit_secs = excluded.commit_secs, flaky_secs = excluded.flaky_secs";
    let into = "INSERT INTO daily_totals (source, day, builder, branch, builds, infra, undecided, by_commit, flaky, \
                broken_secs, watched_secs, passing_secs, infra_secs, commit_secs, flaky_secs)";
    insert(connection, into, replace, rows.collect()).await
}

/// Adds the stored totals of the days in `period` to `daily`.
pub(super) async fn read(
    connection: &mut AnyConnection,
    source: SourceId,
    period: Range<Time>,
    daily: &mut DailyTotals,
) -> Result<()> {
    let query = sqlx::query(
        "SELECT day, builder, builds, infra, by_commit, flaky, undecided, infra_secs, commit_secs, flaky_secs, \
         broken_secs - infra_secs - commit_secs - flaky_secs, watched_secs, passing_secs, branch \
         FROM daily_totals WHERE source = $1 AND day >= $2 AND day < $3",
    );
    let mut rows = query.bind(i64::from(source.0)).bind(period.start.0).bind(period.end.0).fetch(connection);
    while let Some(row) = rows.try_next().await? {
        let count = |column: usize| row.try_get::<i64, _>(column).map(|count| count as u32);
        let span = |column: usize| row.try_get(column).map(Span);
        let totals = Totals {
            builds: count(2)?,
            by_cause: ByCause { infra: count(3)?, commit: count(4)?, flaky: count(5)?, unknown: count(6)? },
            broken: TimeByCause { infra: span(7)?, commit: span(8)?, flaky: span(9)?, unknown: span(10)? },
            watched: span(11)?,
            passing: span(12)?,
        };
        let branch: String = row.try_get(13)?;
        let branch = (!branch.is_empty()).then(|| branch.as_str().into());
        daily.put(DailyRow { day: Time(row.try_get(0)?), builder: BuilderId(count(1)?), branch, totals });
    }
    Ok(())
}
