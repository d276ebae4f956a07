//! Loading the part of a source's history that is held in memory.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use anyhow::Result;
use fleetwatch_triage::{
    IncidentId, Slots, Span, Time, Totals, Window,
    experiments::{Experiment, proposals},
    facts::{BranchName, Builder, BuilderId, History, SourceId, Track, Worker, WorkerId},
    incidents::{Incident, Incidents, Judgements},
    slowdowns::Slowdown,
    status::{Fleet, HealthReason, Status, statuses, worker_healths},
};
use sqlx::{Any, AnyConnection, Executor, Transaction};

use super::{
    Progress, Store,
    builds::{fetch, select_builds},
    daily_totals::{self, DailyTotals},
    lookup::commits_in,
    progress,
    rows::{all_readable, readable},
    slowdowns,
};
use crate::config::Database;

/// Verdicts are made with so many days on either side of them in view.
const CONTEXT: Span = Span::days(7);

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
    /// One for each worker, likewise.
    pub worker_healths: Arc<Vec<HealthReason>>,
    /// The next build for each incident that is in doubt, likewise.
    pub proposals: Arc<BTreeMap<IncidentId, Experiment>>,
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
        progress.apply_to(&mut self.history);
        self.progress = progress;
    }

    pub fn update_statuses(&mut self) {
        self.statuses = Arc::new(statuses(&self.history, &self.judgements, &self.incidents, None));
        self.worker_healths =
            Arc::new(worker_healths(&self.history, &self.judgements, &self.incidents, &self.statuses));
        self.proposals = Arc::new(proposals(self.fleet()));
    }

    pub fn fleet(&self) -> Fleet<'_> {
        let Self { history, judgements, incidents, statuses, worker_healths, .. } = self;
        Fleet { history, judgements, incidents, statuses, workers: worker_healths }
    }

    /// The data as if `branch` were the only one that is built.
    pub fn on_branch(&self, branch: &BranchName) -> Self {
        let mut held = self.clone();
        // Whether a worker is busy or stuck does not depend on the branch, so the states go by every build.
        held.statuses = Arc::new(statuses(&self.history, &self.judgements, &self.incidents, Some(branch)));
        for track in &mut held.history.tracks {
            *track = track.on_branch(branch);
        }
        held.incidents = Arc::new(self.incidents.on_branch(branch));
        held.daily = self.daily.on_branch(branch, &self.history.branches().main);
        held
    }

    /// Lets go of what has become too old to hold.
    pub fn forget_the_old(&mut self) {
        let held_from = self.held_from();
        let charted_from = self.charted_from();
        self.history.forget_before(held_from);
        self.judgements.keep_to(&self.history);
        self.daily.forget_before(charted_from);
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

        held.history = history(connection, source, &held.progress, &period, &mut held.judgements).await?;
        held.history.now = held.history.now.min(period.end);
        if past.is_none() {
            add_stragglers(connection, id, &mut held.history, &mut held.judgements).await?;
        }
        held.history.review_forced_builds();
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
        daily_totals::read(connection, source, charted_from..period.end, &mut held.daily).await?;
        transaction.commit().await?;
        Ok(held)
    }
}

async fn history(
    connection: &mut AnyConnection,
    source: SourceId,
    progress: &Progress,
    period: &Range<Time>,
    judgements: &mut Judgements,
) -> Result<History> {
    let commits = commits_in(connection, source, period).await?;
    let source = i64::from(source.0);
    let mut history = History::default();
    history.commits = Arc::new(commits);
    progress.apply_to(&mut history);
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
