//! Loading the part of a source's history that is held in memory.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use anyhow::Result;
use fleetwatch_triage::{
    ByCause, Slots, Span, Time, TimeByCause, Totals, Window,
    facts::{Builder, BuilderId, History, SourceId, Track, Worker, WorkerId},
    incidents::{Incident, Incidents, Judgements},
    slowdowns::Slowdown,
    status::{Status, statuses},
};
use futures_util::TryStreamExt;
use sqlx::{Any, AnyConnection, Executor, Row, Transaction};

use super::{
    Progress, Store,
    builds::{fetch, select_builds},
    lookup::commits_in,
    progress,
    rows::{all_readable, readable},
    slowdowns,
};
use crate::config::Database;

/// Verdicts are made with so many days on either side of them in view.
const CONTEXT: Span = Span::days(7);

/// For each UTC day that has ended, the totals of each builder, indexed by its id.
pub type DailyTotals = BTreeMap<Time, Arc<Vec<Totals>>>;

/// What pages and triage know of a source without asking the database. Cloning it is cheap.
#[derive(Clone, Default)]
pub struct SourceData {
    pub source: SourceId,
    pub generation: i64,
    pub progress: Progress,
    pub history: History,
    pub judgements: Judgements,
    /// Every recent incident, and the older breakages that charts count.
    pub incidents: Arc<Incidents>,
    pub daily: DailyTotals,
    /// Oldest first.
    pub slowdowns: Arc<Vec<Slowdown>>,
    /// One for each builder, as of the last round of judging.
    pub statuses: Arc<Vec<Status>>,
}

impl SourceData {
    pub const REVISED_FOR: Span = Span::days(14);

    /// From when verdicts are still revised with each poll.
    pub fn revised_from(&self) -> Time {
        (self.progress.clock - Self::REVISED_FOR).floor(Span::DAY)
    }

    pub fn held_from(&self) -> Time {
        self.revised_from() - CONTEXT
    }

    /// Where a window begins, or history if that is later.
    pub fn window_start(&self, window: Window) -> Time {
        (self.history.now - window.span()).max(self.progress.covered_from.unwrap_or_default())
    }

    /// A builder's totals in each slot, from its builds. History has holes before it is covered, so that is left out.
    pub fn totals(&self, track: &Track, slots: &Slots) -> impl Iterator<Item = Totals> {
        let covered_from = self.progress.covered_from.unwrap_or_default();
        let periods = slots.periods().map(move |period| period.start.max(covered_from)..period.end);
        track.totals(periods, |build| self.judgements.cause_of(build))
    }

    pub fn set_progress(&mut self, progress: Progress) {
        self.history.now = progress.now();
        self.history.still_to_come = progress.still_to_come;
        self.progress = progress;
    }

    pub fn update_statuses(&mut self) {
        self.statuses = Arc::new(statuses(&self.history, &self.judgements, &self.incidents));
    }

    /// Lets go of what has become too old to hold.
    pub fn forget_the_old(&mut self) {
        let held_from = self.held_from();
        let charted_from = self.charted_from();
        self.history.forget_before(held_from);
        self.judgements.keep_to(&self.history);
        self.daily.retain(|day, _| *day >= charted_from);
        let kept_from = |incident: &Incident| if incident.is_breakage() { charted_from } else { held_from };
        Arc::make_mut(&mut self.incidents)
            .retain(|incident| incident.resolved.is_none_or(|at| at >= kept_from(incident)));
    }

    /// Charts compare their longest window with the one before it.
    pub fn charted_from(&self) -> Time {
        self.progress.clock - Window::LONGEST.span() * 2
    }
}

impl Store {
    pub async fn source_data(&self, source: SourceId) -> Result<SourceData> {
        self.load(source, None).await
    }

    /// The data as it would be for `period`, an older stretch, with a week's context on either side.
    pub async fn source_data_around(&self, source: SourceId, period: Range<Time>) -> Result<SourceData> {
        self.load(source, Some(period.start - CONTEXT..period.end + CONTEXT)).await
    }

    /// All that it reads is from one moment.
    pub(super) async fn begin_reading(&self) -> Result<Transaction<'static, Any>> {
        let mut transaction = self.pool.begin().await?;
        if let Database::Postgres(_) = self.database {
            transaction.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ").await?;
        }
        Ok(transaction)
    }

    async fn load(&self, source: SourceId, past: Option<Range<Time>>) -> Result<SourceData> {
        let mut transaction = self.begin_reading().await?;
        let connection = &mut *transaction;
        let id = i64::from(source.0);
        let (generation, progress) = progress::read(connection, source).await?;
        let mut held = SourceData { source, generation, progress, ..SourceData::default() };
        let period = past.clone().unwrap_or(held.held_from()..Time::END);
        let charted_from = if past.is_some() { period.start } else { held.charted_from() };

        held.history = history(connection, source, &period, &mut held.judgements).await?;
        held.history.now = held.progress.now().min(period.end);
        held.history.still_to_come = held.progress.still_to_come;
        if past.is_none() {
            add_stragglers(connection, id, &mut held.history, &mut held.judgements).await?;
        }
        let query = sqlx::query_scalar(
            "SELECT detail FROM incidents WHERE source = $1 AND opened_at < $2 AND (resolved_at IS NULL OR resolved_at >= $3 \
             OR resolved_at >= $4 AND cause <> 'flaky' AND merged_into IS NULL AND withdrawn = 0)",
        );
        let query = query.bind(id).bind(period.end.0).bind(period.start.0).bind(charted_from.0);
        let incidents: Vec<Incident> = all_readable(query.fetch_all(&mut *connection).await?);
        Arc::make_mut(&mut held.incidents).extend(incidents);
        if past.is_none() {
            held.update_statuses();
        }
        held.slowdowns = Arc::new(slowdowns::read(connection, source).await?);
        held.daily = daily_totals(connection, id, charted_from..period.end).await?;
        transaction.commit().await?;
        Ok(held)
    }
}

async fn history(
    connection: &mut AnyConnection,
    source: SourceId,
    period: &Range<Time>,
    judgements: &mut Judgements,
) -> Result<History> {
    let commits = commits_in(connection, source, period).await?;
    let source = i64::from(source.0);
    let mut history = History { commits: Arc::new(commits), ..History::default() };
    // Builds refer to these, so one whose details cannot be read stands with its name until the next poll.
    let builders =
        sqlx::query_as::<_, (i64, String, String)>("SELECT id, name, detail FROM builders WHERE source = $1");
    for (id, name, detail) in builders.bind(source).fetch_all(&mut *connection).await? {
        history.put_builder(readable(&detail).unwrap_or(Builder {
            id: BuilderId(id as u32),
            name,
            ..Builder::default()
        }));
    }
    let workers = sqlx::query_as::<_, (i64, String, String)>("SELECT id, name, detail FROM workers WHERE source = $1");
    for (id, name, detail) in workers.bind(source).fetch_all(&mut *connection).await? {
        let bare = Worker { id: WorkerId(id as u32), name, connected: true, ..Worker::default() };
        history.put_worker(readable(&detail).unwrap_or(bare));
    }
    let builds = select_builds("WHERE b.source = $1 AND b.finished_at >= $2 AND b.finished_at < $3");
    fetch(connection, builds.bind(source).bind(period.start.0).bind(period.end.0), judgements, |build| {
        history.put_build(build)
    })
    .await?;
    Ok(history)
}

/// Adds the builds that are running, and the last builds of quiet builders.
async fn add_stragglers(
    connection: &mut AnyConnection,
    source: i64,
    history: &mut History,
    judgements: &mut Judgements,
) -> Result<()> {
    let quiet = history.tracks.iter().filter(|track| track.builds().len() < Track::ALWAYS_HELD);
    let quiet: Vec<BuilderId> = quiet.map(|track| track.builder.id).collect();
    for builder in quiet {
        let query =
            select_builds("WHERE b.source = $1 AND b.builder = $2 ORDER BY b.epoch DESC, b.number DESC LIMIT $3");
        let query = query.bind(source).bind(i64::from(builder.0)).bind(Track::ALWAYS_HELD as i64);
        fetch(connection, query, judgements, |build| history.put_build(build)).await?;
    }
    let running = select_builds("WHERE b.source = $1 AND b.finished_at IS NULL").bind(source);
    fetch(connection, running, judgements, |build| history.put_build(build)).await
}

/// Where a builder's totals for a day go.
pub(super) fn daily_slot(daily: &mut DailyTotals, day: Time, builder: BuilderId) -> &mut Totals {
    let builders = Arc::make_mut(daily.entry(day).or_default());
    let index = builder.0 as usize;
    builders.resize(builders.len().max(index + 1), Totals::default());
    &mut builders[index]
}

pub(super) async fn daily_totals(
    connection: &mut AnyConnection,
    source: i64,
    period: Range<Time>,
) -> Result<DailyTotals> {
    let query = sqlx::query(
        "SELECT day, builder, builds, infra, by_commit, flaky, undecided, infra_secs, commit_secs, flaky_secs, \
         broken_secs - infra_secs - commit_secs - flaky_secs, watched_secs, passing_secs \
         FROM daily_totals WHERE source = $1 AND day >= $2 AND day < $3",
    );
    let mut rows = query.bind(source).bind(period.start.0).bind(period.end.0).fetch(connection);
    let mut daily = DailyTotals::new();
    while let Some(row) = rows.try_next().await? {
        let count = |column: usize| row.try_get::<i64, _>(column).map(|count| count as u32);
        let span = |column: usize| row.try_get(column).map(Span);
        *daily_slot(&mut daily, Time(row.try_get(0)?), BuilderId(count(1)?)) = Totals {
            builds: count(2)?,
            by_cause: ByCause { infra: count(3)?, commit: count(4)?, flaky: count(5)?, unknown: count(6)? },
            broken: TimeByCause { infra: span(7)?, commit: span(8)?, flaky: span(9)?, unknown: span(10)? },
            watched: span(11)?,
            passing: span(12)?,
        };
    }
    Ok(daily)
}
