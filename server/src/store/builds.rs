//! Reading builds, with their verdicts and symptoms.

use std::{ops::Range, sync::Arc};

use anyhow::Result;
use fleetwatch_triage::{
    Outcome, Span, Time,
    facts::{Build, BuildId, BuilderId, Commit, Ending, Epoch, Head, History, Purpose, SourceId, WorkerId},
    incidents::Judgements,
    symptoms::Symptoms,
};
use foldhash::HashSet;
use futures_util::TryStreamExt;
use itertools::Itertools;
use sqlx::{
    Any, AnyConnection, AssertSqlSafe, Row,
    any::{AnyArguments, AnyRow},
    query::Query,
};

use super::{Store, rows::readable};

/// The values of `builds.inspection`.
pub const NOTHING_TO_FETCH: i64 = 0;
pub const WANTED: i64 = 1;
pub const FETCHED: i64 = 2;
/// Fetched, and a skipped build that compiled.
pub const COMPILED: i64 = 3;

/// The values of `builds.purpose` are places in this list.
pub const PURPOSES: [Purpose; 4] = [Purpose::Scheduled, Purpose::Forced, Purpose::ForcedOnBranch, Purpose::Unmerged];

const COLUMNS: &str = "b.id, b.builder, b.number, b.worker, b.started_at, b.finished_at, b.outcome, b.revision, \
                       b.branch, b.inspection, v.detail, b.other_revision, b.purpose";

/// Some stored builds, and the judgements on them. Each looks like a side build until [`Self::with_branches`] is called.
#[derive(Default)]
pub struct Judged {
    pub builds: Vec<Build>,
    pub judgements: Judgements,
}

impl Judged {
    /// Gives each build its branch, which only its source's history can tell. Builds of unknown sources are dropped.
    pub fn with_branches<'h>(mut self, history_of: impl Fn(SourceId) -> Option<&'h History>) -> Self {
        self.builds.retain_mut(|build| {
            let history = history_of(build.id.source());
            build.branch = history.and_then(|history| history.branch_of(build));
            history.is_some()
        });
        self
    }
}

type BuildQuery = Query<'static, Any, AnyArguments>;

/// A query for builds `b`, with their verdicts and reports. Outside text must be bound, never put in `rest`.
pub fn select_builds(rest: &str) -> BuildQuery {
    let joins = "LEFT JOIN verdicts v ON v.build = b.id LEFT JOIN reports r ON r.build = b.id";
    sqlx::query(AssertSqlSafe(format!("SELECT {COLUMNS}, r.detail FROM builds b {joins} {rest}")))
}

/// Hands over each build as it is read. Builds of one commit share its [`Head`].
pub async fn fetch(
    connection: &mut AnyConnection,
    query: BuildQuery,
    judgements: &mut Judgements,
    mut take: impl FnMut(Build),
) -> Result<()> {
    let mut rows = query.fetch(connection);
    let mut heads = HashSet::default();
    while let Some(row) = rows.try_next().await? {
        let build = decode(&row, &mut heads)?;
        if let Some(judgement) = row.try_get::<Option<String>, _>(10)? {
            judgements.put(&build, readable(&judgement).map(Arc::new));
        }
        take(build);
    }
    Ok(())
}

fn decode(row: &AnyRow, heads: &mut HashSet<Arc<Head>>) -> Result<Build> {
    let int = |column: usize| row.try_get::<Option<i64>, _>(column);
    let text = |column: usize| row.try_get::<Option<String>, _>(column);
    let required = |column: usize| row.try_get::<i64, _>(column);
    let outcome = int(6)?.and_then(Outcome::from_code);
    let head = Head {
        revision: text(7)?.map(|revision| revision.as_str().into()),
        branch: text(8)?.unwrap_or_default().as_str().into(),
        other_revision: text(11)?.map(|revision| revision.as_str().into()),
        purpose: PURPOSES.get(required(12)? as usize).copied().unwrap_or_default(),
    };
    let head = heads.get(&head).cloned().unwrap_or_else(|| {
        let head = Arc::new(head);
        heads.insert(head.clone());
        head
    });
    let report = text(13)?.as_deref().and_then(readable);
    Ok(Build {
        id: BuildId(required(0)?),
        builder: BuilderId(required(1)? as u32),
        number: required(2)? as u32,
        worker: int(3)?.map(|id| WorkerId(id as u32)),
        started: Time(required(4)?),
        ending: int(5)?.zip(outcome).map(|(at, outcome)| Ending { at: Time(at), outcome }),
        head,
        branch: None,
        inspected: required(9)? >= FETCHED,
        compiled: required(9)? == COMPILED,
        is_of_an_older_commit: false,
        symptoms: report.zip(outcome).and_then(|(report, outcome)| Symptoms::of(outcome, &report)).map(Arc::new),
    })
}

impl Store {
    pub(super) async fn builds(&self, query: BuildQuery) -> Result<Judged> {
        let mut found = Judged::default();
        fetch(&mut *self.pool.acquire().await?, query, &mut found.judgements, |build| found.builds.push(build)).await?;
        Ok(found)
    }

    /// A builder's builds below the epoch and number `before`, newest first.
    pub async fn builds_of(
        &self,
        source: SourceId,
        builder: BuilderId,
        before: (Epoch, u32),
        limit: usize,
    ) -> Result<Judged> {
        let query = select_builds(
            "WHERE b.source = $1 AND b.builder = $2 AND (b.epoch, b.number) < ($3, $4) ORDER BY b.epoch DESC, b.number DESC LIMIT $5",
        );
        let query = query.bind(i64::from(source.0)).bind(i64::from(builder.0));
        self.builds(query.bind(i64::from(before.0.0)).bind(i64::from(before.1)).bind(limit as i64)).await
    }

    /// Failures after the finish time and id `after`, oldest first, from every source. They have no symptoms.
    pub async fn failures_after(&self, after: (Time, BuildId), limit: usize) -> Result<Judged> {
        let query = sqlx::query(AssertSqlSafe(format!(
            "SELECT {COLUMNS}, CAST(NULL AS TEXT) FROM verdicts v JOIN builds b ON b.id = v.build \
             WHERE (v.finished_at, v.build) > ($1, $2) ORDER BY v.finished_at, v.build LIMIT $3"
        )));
        self.builds(query.bind(after.0.0).bind(after.1.0).bind(limit as i64)).await
    }

    /// The builds of a source that ended in `period`, in that order.
    pub async fn builds_in(&self, source: SourceId, period: Range<Time>) -> Result<Judged> {
        let query = select_builds(
            "WHERE b.source = $1 AND b.finished_at >= $2 AND b.finished_at < $3 ORDER BY b.finished_at, b.id",
        );
        self.builds(query.bind(i64::from(source.0)).bind(period.start.0).bind(period.end.0)).await
    }

    /// Each builder's first pass and first failure with `commit` or a later one, within a day. Also the builds `and`.
    pub async fn first_results_with(&self, commit: &Commit, and: &[BuildId]) -> Result<Judged> {
        let results = Outcome::ALL.iter().filter(|outcome| outcome.is_red() || outcome.is_green());
        let results = results.map(|outcome| outcome.code()).join(", ");
        let others: String = and.iter().map(|id| format!(", {}", id.0)).collect();
        let query = select_builds(&format!(
            "WHERE b.id IN (SELECT MIN(id) FROM builds WHERE source = $1 AND finished_at >= $2 AND finished_at < $3 \
             AND outcome IN ({results}) AND revision IN (SELECT revision FROM commits WHERE source = $1 \
             AND seen_at >= $2 AND seen_at < $3 AND id + 0 >= $4) GROUP BY builder, branch, outcome UNION ALL SELECT id FROM builds WHERE id IN (-1{others}))"
        ));
        let query = query.bind(i64::from(commit.id.source().0)).bind(commit.seen.0).bind((commit.seen + Span::DAY).0);
        self.builds(query.bind(commit.id.0)).await
    }

    pub async fn first_finish(&self, source: SourceId) -> Result<Option<Time>> {
        let query = sqlx::query_scalar(
            "SELECT finished_at FROM builds WHERE source = $1 AND finished_at >= 0 ORDER BY finished_at LIMIT 1",
        );
        Ok(query.bind(i64::from(source.0)).fetch_optional(&self.pool).await?.map(Time))
    }

    /// Some builders' red builds of one epoch whose logs are still to be fetched, newest first, from below `before`.
    pub async fn uninspected(&self, builders: &[BuilderId], before: BuildId, limit: usize) -> Result<Judged> {
        let builders = builders.iter().map(|id| id.0).join(", ");
        let query = select_builds(&format!(
            "WHERE b.inspection = 1 AND b.id >= $1 AND b.id < $2 AND b.builder + 0 IN ({builders}) ORDER BY b.id DESC LIMIT $3"
        ));
        let lowest = BuildId::new(before.source(), before.epoch(), 0);
        self.builds(query.bind(lowest.0).bind(before.0).bind(limit as i64)).await
    }

    pub async fn count_uninspected(&self, source: SourceId, epoch: Epoch) -> Result<usize> {
        let query =
            sqlx::query_scalar::<_, i64>("SELECT COUNT(*) FROM builds WHERE inspection = 1 AND id BETWEEN $1 AND $2");
        let [lowest, highest] = [0, u32::MAX].map(|remote| BuildId::new(source, epoch, remote).0);
        Ok(query.bind(lowest).bind(highest).fetch_one(&self.pool).await? as usize)
    }
}
