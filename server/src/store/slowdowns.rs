//! A source's slowdowns. They are few, so the list is read and written whole.

use anyhow::Result;
use fleetwatch_triage::{facts::SourceId, slowdowns::Slowdown};
use sqlx::AnyConnection;

use super::rows::{all_readable, insert, int, json};

pub async fn read(connection: &mut AnyConnection, source: SourceId) -> Result<Vec<Slowdown>> {
    let query = sqlx::query_scalar("SELECT detail FROM slowdowns WHERE source = $1 ORDER BY place");
    Ok(all_readable(query.bind(i64::from(source.0)).fetch_all(connection).await?))
}

pub async fn write(connection: &mut AnyConnection, source: SourceId, slowdowns: &[Slowdown]) -> Result<()> {
    sqlx::query("DELETE FROM slowdowns WHERE source = $1").bind(i64::from(source.0)).execute(&mut *connection).await?;
    let rows = slowdowns.iter().zip(0..).map(|(slowdown, place): (_, i64)| [int(source.0), int(place), json(slowdown)]);
    insert(connection, "INSERT INTO slowdowns (source, place, detail)", "", rows.collect()).await
}
