//! Failures by test, for as long as builds are kept.

use anyhow::Result;
use fleetwatch_triage::{
    Time,
    facts::{Build, BuildId, BuilderId},
};
use itertools::Itertools;
use sqlx::{AnyConnection, AssertSqlSafe};

use super::{
    Judged, Store,
    builds::select_builds,
    rows::{insert, int, text},
};

/// One test's failures on one builder.
pub struct TestTally {
    pub builder: BuilderId,
    pub failures: usize,
    pub first: Time,
    pub last: Time,
    pub last_build: BuildId,
}

/// Hundreds of tests that fail together are one breakage, and are not kept one by one.
pub(super) async fn write(connection: &mut AnyConnection, builds: &[&Build]) -> Result<()> {
    for builds in builds.chunks(500) {
        let ids = builds.iter().map(|build| build.id.0).join(", ");
        let delete = AssertSqlSafe(format!("DELETE FROM test_failures WHERE build IN ({ids})"));
        sqlx::query(delete).persistent(false).execute(&mut *connection).await?;
        let rows = builds.iter().flat_map(|build| {
            let symptoms = build.symptoms.iter().flat_map(|symptoms| &symptoms.all);
            let tests = symptoms.filter_map(|symptom| symptom.signature.test());
            tests.map(|test| [text(test), int(build.id.0)])
        });
        insert(connection, "INSERT INTO test_failures (test, build)", "ON CONFLICT DO NOTHING", rows.collect()).await?;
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

    pub async fn test_tallies(&self, test: &str) -> Result<Vec<TestTally>> {
        let query = sqlx::query_as::<_, (i64, i64, i64, i64, i64)>(
            "SELECT b.builder, COUNT(*), MIN(b.finished_at), MAX(b.finished_at), MAX(b.id) FROM test_failures t \
             JOIN builds b ON b.id = t.build WHERE t.test = $1 GROUP BY b.source, b.builder",
        );
        let tally = |(builder, failures, first, last, last_build)| TestTally {
            builder: BuilderId(builder as u32),
            failures: failures as usize,
            first: Time(first),
            last: Time(last),
            last_build: BuildId(last_build),
        };
        Ok(query.bind(test).fetch_all(&self.pool).await?.into_iter().map(tally).collect())
    }

    /// The builds that a test failed in, up to the build `newest`, newest first.
    pub async fn failures_of_test(&self, test: &str, newest: BuildId, limit: usize) -> Result<Judged> {
        let ids = "SELECT build FROM test_failures WHERE test = $1 AND build <= $2 ORDER BY build DESC LIMIT $3";
        let query = select_builds(&format!("WHERE b.id IN ({ids}) ORDER BY b.id DESC"));
        self.builds(query.bind(test.to_owned()).bind(newest.0).bind(limit as i64)).await
    }
}
