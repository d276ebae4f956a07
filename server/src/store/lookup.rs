//! Finding incidents and commits of any age.

use std::ops::Range;

use anyhow::Result;
use fleetwatch_triage::{
    Cause, IncidentId, Span, Time,
    facts::{BranchName, Commit, Commits, Revision, SourceId},
    incidents::Incident,
};
use itertools::Itertools;
use sqlx::AnyConnection;

use super::{
    Store,
    rows::{all_readable, readable},
};

#[derive(Clone, Copy, Default)]
pub struct IncidentFilter {
    /// `None` for every cause.
    pub cause: Option<Cause>,
    pub without_flakes: bool,
    pub only_open: bool,
    /// The opening time and id that the previous page ended at.
    pub before: Option<(Time, IncidentId)>,
}

impl Store {
    pub async fn incident(&self, id: IncidentId) -> Result<Option<(SourceId, Incident)>> {
        let query = sqlx::query_as("SELECT source, detail FROM incidents WHERE id = $1").bind(id.0);
        Ok(query.fetch_optional(&self.pool).await?.and_then(decode))
    }

    /// Incidents that have been neither merged nor withdrawn, newest first.
    pub async fn incidents(&self, filter: IncidentFilter, limit: usize) -> Result<Vec<(SourceId, Incident)>> {
        let query = sqlx::query_as(
            "SELECT source, detail FROM incidents WHERE (opened_at, id) < ($1, $2) AND merged_into IS NULL AND withdrawn = 0 \
             AND ($3 = '' OR cause = $3) AND ($4 = 0 OR cause <> 'flaky') AND ($5 = 0 OR resolved_at IS NULL) \
             ORDER BY opened_at DESC, id DESC LIMIT $6",
        );
        let (opened, id) = filter.before.unwrap_or((Time::END, IncidentId(0)));
        let query = query.bind(opened.0).bind(id.0).bind(filter.cause.map_or("", Cause::as_str));
        let query = query.bind(i64::from(filter.without_flakes)).bind(i64::from(filter.only_open)).bind(limit as i64);
        Ok(query.fetch_all(&self.pool).await?.into_iter().filter_map(decode).collect())
    }

    /// Every incident that was opened from `time` on, merged and withdrawn ones too, newest first.
    pub async fn incidents_since(&self, time: Time) -> Result<Vec<(SourceId, Incident)>> {
        let query = "SELECT source, detail FROM incidents WHERE opened_at >= $1 ORDER BY opened_at DESC, id DESC";
        Ok(sqlx::query_as(query).bind(time.0).fetch_all(&self.pool).await?.into_iter().filter_map(decode).collect())
    }

    /// A few commits whose hashes start with `prefix`, which is lower-case hexadecimal.
    pub async fn commits_starting(&self, prefix: &str) -> Result<Vec<Commit>> {
        let query = sqlx::query_scalar("SELECT detail FROM commits WHERE revision >= $1 AND revision < $2 LIMIT 20");
        let mut commits: Vec<Commit> =
            all_readable(query.bind(prefix).bind(format!("{prefix}g")).fetch_all(&self.pool).await?);
        commits.retain(|commit| commit.revision.as_str().starts_with(prefix));
        Ok(commits)
    }

    pub async fn commits_of_pull_request(&self, number: u32) -> Result<Vec<Commit>> {
        let query = sqlx::query_scalar("SELECT detail FROM commits WHERE pull_request = $1 ORDER BY id DESC LIMIT 200");
        Ok(all_readable(query.bind(i64::from(number)).fetch_all(&self.pool).await?))
    }

    /// The commit on `branch`, or else where the master first saw it.
    pub async fn commit(&self, source: SourceId, revision: &Revision, branch: &BranchName) -> Result<Option<Commit>> {
        let query =
            sqlx::query_scalar("SELECT detail FROM commits WHERE revision = $1 AND source + 0 = $2 ORDER BY id");
        let query = query.bind(revision.as_str()).bind(i64::from(source.0));
        let copies: Vec<Commit> = all_readable(query.fetch_all(&self.pool).await?);
        Ok(copies.into_iter().find_or_first(|commit| commit.branch == *branch))
    }

    /// The commits of its source from a day before `commit` to a day after.
    pub async fn commits_around(&self, commit: &Commit) -> Result<Commits> {
        let period = commit.seen - Span::DAY..commit.seen + Span::DAY;
        commits_in(&mut *self.pool.acquire().await?, commit.id.source(), &period).await
    }

    /// The commits of a source from `first` to `last` on their branch, oldest first.
    pub async fn commit_range(&self, first: &Commit, last: &Commit, limit: usize) -> Result<Vec<Commit>> {
        let query = sqlx::query_scalar("SELECT detail FROM commits WHERE id BETWEEN $1 AND $2 ORDER BY id LIMIT $3");
        let mut commits: Vec<Commit> =
            all_readable(query.bind(first.id.0).bind(last.id.0).bind(limit as i64).fetch_all(&self.pool).await?);
        commits.retain(|commit| commit.follows_line_of(last));
        Ok(commits)
    }
}

pub(super) async fn commits_in(
    connection: &mut AnyConnection,
    source: SourceId,
    period: &Range<Time>,
) -> Result<Commits> {
    let query = sqlx::query_scalar("SELECT detail FROM commits WHERE source = $1 AND seen_at >= $2 AND seen_at < $3");
    let rows = query.bind(i64::from(source.0)).bind(period.start.0).bind(period.end.0).fetch_all(connection).await?;
    let mut commits = Commits::default();
    commits.extend(all_readable(rows));
    Ok(commits)
}

fn decode((source, detail): (i64, String)) -> Option<(SourceId, Incident)> {
    Some((SourceId(source as u16), readable(&detail)?))
}
