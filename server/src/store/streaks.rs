//! What came before a failure on its builder, since the last pass.

use std::ops::Range;

use anyhow::Result;
use fleetwatch_triage::{
    Outcome,
    facts::{Build, BuildId},
};

use super::{
    Store,
    builds::{WANTED, select_builds},
};

const SAME_BUILDER: &str = "b.source = $1 AND b.builder = $2 AND b.epoch = $3";

impl Store {
    pub async fn last_pass_before(&self, build: &Build) -> Result<Option<BuildId>> {
        Ok(self.since_last_pass(build).await?.0)
    }

    /// The failures from the last pass up to `build` whose logs are still to be fetched, oldest first.
    pub async fn uninspected_streak(&self, build: &Build, limit: usize) -> Result<Vec<Build>> {
        let (_, numbers) = self.since_last_pass(build).await?;
        let query = select_builds(&format!(
            "WHERE {SAME_BUILDER} AND b.number >= $4 AND b.number <= $5 AND b.inspection + 0 = {WANTED} \
             ORDER BY b.number LIMIT $6"
        ));
        let [source, builder, epoch] = builder_key(build);
        let query = query.bind(source).bind(builder).bind(epoch).bind(numbers.start).bind(numbers.end);
        Ok(self.builds(query.bind(limit as i64)).await?.builds)
    }

    /// The last pass before `build`, and the numbers between the two.
    async fn since_last_pass(&self, build: &Build) -> Result<(Option<BuildId>, Range<i64>)> {
        let query = sqlx::query_as::<_, (i64, i64)>(sqlx::AssertSqlSafe(format!(
            "SELECT b.id, b.number FROM builds b WHERE {SAME_BUILDER} AND b.number < $4 AND b.outcome IN ({}, {}) \
             ORDER BY b.number DESC LIMIT 1",
            Outcome::Success.code(),
            Outcome::Warnings.code()
        )));
        let [source, builder, epoch] = builder_key(build);
        let end = i64::from(build.number);
        let pass = query.bind(source).bind(builder).bind(epoch).bind(end).fetch_optional(&self.pool).await?;
        Ok((pass.map(|(id, _)| BuildId(id)), pass.map_or(0, |(_, number)| number + 1)..end))
    }
}

fn builder_key(build: &Build) -> [i64; 3] {
    [build.id.source().0.into(), build.builder.0.into(), build.id.epoch().0.into()]
}
