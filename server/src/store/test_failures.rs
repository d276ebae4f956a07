//! Failures by test, for as long as builds are kept.

use std::{ops::Range, sync::Arc};

use anyhow::Result;
use fleetwatch_triage::{
    Cause, Time,
    facts::{Build, BuildId, BuilderId, SourceId},
    incidents::Judgement,
};
use itertools::Itertools;
use sqlx::{AnyConnection, AssertSqlSafe};

use super::{
    Judged, Store,
    builds::select_builds,
    rows::{insert, int, text, time},
};

/// One test's failures on one builder.
pub struct TestTally {
    pub builder: BuilderId,
    pub failures: usize,
    pub first: Time,
    pub last: Time,
    pub last_build: BuildId,
}

/// How often a test flaked on one builder.
pub struct FlakeTally {
    pub test: String,
    pub source: SourceId,
    pub builder: BuilderId,
    pub failures: usize,
}

/// Hundreds of tests that fail together are one breakage, and are not kept one by one.
pub(super) async fn write(connection: &mut AnyConnection, builds: &[(Build, Option<Arc<Judgement>>)]) -> Result<()> {
    for builds in builds.chunks(500) {
        let ids = builds.iter().map(|(build, _)| build.id.0).join(", ");
        let delete = AssertSqlSafe(format!("DELETE FROM test_failures WHERE build IN ({ids})"));
        sqlx::query(delete).persistent(false).execute(&mut *connection).await?;
        let rows = builds.iter().filter(|(build, _)| !build.is_side()).flat_map(|(build, judgement)| {
            let is_flake = judgement.as_ref().is_some_and(|judgement| judgement.verdict.cause == Cause::Flaky);
            let flaked_at = build.finished().filter(|_| is_flake);
            let symptoms = build.symptoms.iter().flat_map(|symptoms| &symptoms.all);
            let tests = symptoms.filter_map(|symptom| symptom.signature.test());
            tests.map(move |test| [text(test), int(build.id.0), time(flaked_at)])
        });
        insert(
            connection,
            "INSERT INTO test_failures (test, build, flaked_at)",
            "ON CONFLICT DO NOTHING",
            rows.collect(),
        )
        .await?;
    }
    Ok(())
}

impl Store {
    /// The tests that have ever failed, by name.
    pub async fn tests_after(&self, name: &str, limit: usize) -> Result<Vec<String>> {
        let query =
            sqlx::query_scalar("SELECT DISTINCT test FROM test_failures WHERE test > $1 ORDER BY test LIMIT $2");
        Ok(query.bind(name).bind(limit as i64).fetch_all(&self.pool).await?)
    }

    /// With `branches`, only the builds that were stored under one of those names count.
    pub async fn test_tallies(&self, test: &str, branches: Option<[&str; 2]>) -> Result<Vec<TestTally>> {
        let query = sqlx::query_as::<_, (i64, i64, i64, i64, i64)>(
            "SELECT b.builder, COUNT(*), MIN(b.finished_at), MAX(b.finished_at), MAX(b.id) FROM test_failures t \
             JOIN builds b ON b.id = t.build WHERE t.test = $1 AND ($2 = 0 OR COALESCE(b.branch, '') IN ($3, $4)) \
             GROUP BY b.source, b.builder",
        );
        let tally = |(builder, failures, first, last, last_build)| TestTally {
            builder: BuilderId(builder as u32),
            failures: failures as usize,
            first: Time(first),
            last: Time(last),
            last_build: BuildId(last_build),
        };
        let [first, second] = branches.unwrap_or_default();
        let query = query.bind(test).bind(i64::from(branches.is_some())).bind(first).bind(second);
        Ok(query.fetch_all(&self.pool).await?.into_iter().map(tally).collect())
    }

    pub async fn flake_tallies(&self, period: &Range<Time>) -> Result<Vec<FlakeTally>> {
        let query = sqlx::query_as::<_, (String, i64, i64, i64)>(
            "SELECT t.test, b.source, b.builder, COUNT(*) FROM test_failures t JOIN builds b ON b.id = t.build \
             WHERE t.flaked_at >= $1 AND t.flaked_at < $2 GROUP BY t.test, b.source, b.builder",
        );
        let tally = |(test, source, builder, failures)| FlakeTally {
            test,
            source: SourceId(source as _),
            builder: BuilderId(builder as u32),
            failures: failures as usize,
        };
        Ok(query.bind(period.start.0).bind(period.end.0).fetch_all(&self.pool).await?.into_iter().map(tally).collect())
    }

    /// The builds that a test failed in, up to the build `newest`, newest first.
    pub async fn failures_of_test(&self, test: &str, newest: BuildId, limit: usize) -> Result<Judged> {
        let ids = "SELECT build FROM test_failures WHERE test = $1 AND build <= $2 ORDER BY build DESC LIMIT $3";
        let query = select_builds(&format!("WHERE b.id IN ({ids}) ORDER BY b.id DESC"));
        self.builds(query.bind(test.to_owned()).bind(newest.0).bind(limit as i64)).await
    }
}
