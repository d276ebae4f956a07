//! What each batch changed, so that a replica reads only that again.

use std::sync::Arc;

use anyhow::Result;
use fleetwatch_triage::{
    IncidentId, Time,
    facts::{BuildId, BuilderId, SourceId, WorkerId},
    incidents::Judgements,
};
use itertools::Itertools;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sqlx::{AnyConnection, AssertSqlSafe};

use super::{
    Batch, SourceData, Store,
    builds::{fetch, select_builds},
    daily_totals, progress,
    rows::{all_readable, to_json},
    slowdowns,
};

/// A replica that is further behind than this loads everything.
const KEPT_BATCHES: i64 = 500;
/// So does one that meets a batch of more rows than this, which gets no entry.
const MOST_ROWS: usize = 5000;

#[derive(Default, Serialize, Deserialize)]
struct Changed {
    builders: Vec<BuilderId>,
    workers: Vec<WorkerId>,
    commits: Vec<i64>,
    builds: Vec<BuildId>,
    incidents: Vec<IncidentId>,
    days: Vec<Time>,
    slowdowns: bool,
}

impl Changed {
    fn by(batch: &Batch) -> Self {
        let inspected = batch.inspections.iter().map(|(build, _)| build);
        let judged = batch.judged.judgements.iter().map(|(build, _)| build);
        Self {
            builders: batch.builders.iter().map(|builder| builder.id).collect(),
            workers: batch.workers.iter().map(|worker| worker.id).collect(),
            commits: batch.commits.iter().map(|commit| commit.id.0).collect(),
            builds: batch.builds.iter().chain(inspected).chain(judged).map(|build| build.id).collect(),
            incidents: batch.judged.incidents.iter().map(|incident| incident.id).collect(),
            days: batch.daily.iter().map(|row| row.day).unique().collect(),
            slowdowns: batch.slowdowns.is_some(),
        }
    }

    fn rows(&self) -> usize {
        self.builders.len() + self.workers.len() + self.commits.len() + self.builds.len() + self.incidents.len()
    }

    fn add(&mut self, later: Self) {
        self.builders.extend(later.builders);
        self.workers.extend(later.workers);
        self.commits.extend(later.commits);
        self.builds.extend(later.builds);
        self.incidents.extend(later.incidents);
        self.days.extend(later.days);
        self.slowdowns |= later.slowdowns;
    }
}

/// The source's generation must have been raised for the batch.
pub(super) async fn append(connection: &mut AnyConnection, source: SourceId, batch: &Batch) -> Result<()> {
    let changed = Changed::by(batch);
    let source = i64::from(source.0);
    if changed.rows() <= MOST_ROWS {
        let insert =
            "INSERT INTO journal (source, generation, detail) SELECT id, generation, $1 FROM sources WHERE id = $2";
        sqlx::query(insert).bind(to_json(&changed)).bind(source).execute(&mut *connection).await?;
    }
    let prune =
        "DELETE FROM journal WHERE source = $1 AND generation <= (SELECT generation - $2 FROM sources WHERE id = $1)";
    sqlx::query(prune).bind(source).bind(KEPT_BATCHES).execute(connection).await?;
    Ok(())
}

impl Store {
    /// The source's data as it is stored now, given an earlier copy.
    pub async fn refreshed(&self, mut held: SourceData) -> Result<SourceData> {
        let mut transaction = self.begin_reading().await?;
        let (generation, progress) = progress::read(&mut transaction, held.source).await?;
        // New rules rewrite reports outside of any batch.
        let changed = if progress.rules == held.progress.rules {
            changed_since(&mut transaction, &held, generation).await?
        } else {
            None
        };
        let Some(changed) = changed else {
            transaction.commit().await?;
            return self.source_data(held.source).await;
        };
        let held_from = held.held_from();
        held.generation = generation;
        held.set_progress(progress);
        let oldest = read_again(&mut transaction, &mut held, &changed).await?;
        transaction.commit().await?;
        held.history.review_forced_builds();
        if held_from.min(oldest) < held.held_from() {
            held.forget_the_old();
        }
        held.update_statuses();
        Ok(held)
    }
}

/// `None` if the journal lacks an entry, or if so much has changed that loading everything is as quick.
async fn changed_since(connection: &mut AnyConnection, held: &SourceData, generation: i64) -> Result<Option<Changed>> {
    let query = sqlx::query_scalar("SELECT detail FROM journal WHERE source = $1 AND generation > $2");
    let rows = query.bind(i64::from(held.source.0)).bind(held.generation).fetch_all(connection).await?;
    let entries: Vec<Changed> = all_readable(rows);
    if entries.len() as i64 != generation - held.generation {
        return Ok(None);
    }
    let mut all = Changed::default();
    for entry in entries {
        all.add(entry);
    }
    Ok((all.rows() <= MOST_ROWS).then_some(all))
}

/// Returns when the oldest of the changed builds ended.
async fn read_again(connection: &mut AnyConnection, held: &mut SourceData, changed: &Changed) -> Result<Time> {
    let source = held.source;
    for builder in details(connection, "builders", source, changed.builders.iter().map(|id| id.0.into())).await? {
        held.history.put_builder(builder);
    }
    for worker in details(connection, "workers", source, changed.workers.iter().map(|id| id.0.into())).await? {
        held.history.put_worker(worker);
    }
    if !changed.commits.is_empty() {
        let commits = details(connection, "commits", source, changed.commits.iter().copied()).await?;
        Arc::make_mut(&mut held.history.commits).extend(commits);
    }
    if !changed.incidents.is_empty() {
        let incidents = details(connection, "incidents", source, changed.incidents.iter().map(|id| id.0)).await?;
        Arc::make_mut(&mut held.incidents).extend(incidents);
    }
    if changed.slowdowns {
        held.slowdowns = Arc::new(slowdowns::read(connection, source).await?);
    }
    if let Some((first, last)) = changed.days.iter().minmax().into_option() {
        daily_totals::read(connection, source, *first..Time(last.0 + 1), &mut held.daily).await?;
    }
    read_builds_again(connection, held, &changed.builds).await
}

async fn read_builds_again(connection: &mut AnyConnection, held: &mut SourceData, ids: &[BuildId]) -> Result<Time> {
    let mut oldest = Time::END;
    if ids.is_empty() {
        return Ok(oldest);
    }
    let query = select_builds(&format!("WHERE b.id IN ({})", ids.iter().map(|id| id.0).unique().join(", ")));
    let mut builds = Vec::new();
    let mut judgements = Judgements::default();
    fetch(connection, query.persistent(false), &mut judgements, |build| builds.push(build)).await?;
    for build in builds {
        oldest = oldest.min(build.latest_event());
        if held.judgements.of(&build) != judgements.of(&build) {
            held.judgements.put(&build, judgements.of(&build).cloned().map(Arc::new));
        }
        held.history.put_build(build.clone());
        held.history.put_inspection(build);
    }
    Ok(oldest)
}

async fn details<T: DeserializeOwned>(
    connection: &mut AnyConnection,
    table: &'static str,
    source: SourceId,
    ids: impl Iterator<Item = i64>,
) -> Result<Vec<T>> {
    let ids = ids.unique().join(", ");
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let query = format!("SELECT detail FROM {table} WHERE source = $1 AND id IN ({ids})");
    let query = sqlx::query_scalar(AssertSqlSafe(query)).persistent(false).bind(i64::from(source.0));
    Ok(all_readable(query.fetch_all(connection).await?))
}
