//! Copies a whole database, between any two of SQLite and PostgreSQL.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt};
use sqlx::{AnyConnection, AssertSqlSafe, Executor, Row, any::AnyRow};

use super::{
    Store,
    rows::{Cell, insert_rows},
};
use crate::config::Database;

const ROWS_AT_ONCE: usize = 500;

/// Every table with its integer, text and byte columns. A test holds this against the schema.
const TABLES: [(&str, [&str; 3]); 24] = [
    ("instance", ["term last_incident last_message notes_version masked", "", ""]),
    ("sources", ["id generation", "name progress", ""]),
    ("builders", ["source id", "name detail", ""]),
    ("workers", ["source id", "name detail", ""]),
    ("commits", ["id source pull_request seen_at", "revision detail", ""]),
    (
        "builds",
        [
            "id source builder epoch number worker started_at finished_at outcome inspection purpose",
            "revision branch other_revision",
            "",
        ],
    ),
    ("reports", ["build", "detail", ""]),
    ("excerpts", ["build finished_at", "", "body"]),
    ("verdicts", ["build finished_at", "detail", ""]),
    ("incidents", ["id source opened_at resolved_at merged_into withdrawn", "cause detail", ""]),
    (
        "daily_totals",
        [
            "source day builder builds infra undecided by_commit flaky broken_secs watched_secs passing_secs \
          infra_secs commit_secs flaky_secs",
            "branch",
            "",
        ],
    ),
    ("corrections", ["build version", "signature cause culprit note", ""]),
    ("claims", ["incident made_at", "name note", ""]),
    ("silences", ["id starts_at ends_at", "subject reason name extent", ""]),
    ("test_failures", ["build flaked_at", "test", ""]),
    ("slowdowns", ["source place", "detail", ""]),
    ("journal", ["source generation", "detail", ""]),
    ("test_issues", ["", "test url", ""]),
    ("incident_issues", ["incident", "likeness url", ""]),
    ("timeline", ["id incident made_at", "name note action", ""]),
    ("rebuilds", ["id source made_at", "detail", ""]),
    ("sessions", ["ends_at", "id", ""]),
    ("alert_records", ["", "webhook topic detail", ""]),
    ("outbox", ["id attempts created_at tried_at due_at", "webhook state error message", ""]),
];

struct Table {
    name: &'static str,
    columns: [Vec<&'static str>; 3],
}

/// The same for the same rows in any order.
#[derive(Default, PartialEq)]
struct Checksum {
    rows: usize,
    sum: u64,
}

impl Store {
    /// Copies what is stored at one moment, reads it back, and keeps it only if it is the same. Returns how many rows.
    pub async fn copy_to(&self, destination: &Store) -> Result<usize> {
        let mut to = destination.pool.begin().await?;
        to.execute("DELETE FROM instance").await?;
        let sources: i64 = sqlx::query_scalar("SELECT COUNT(*) FROM sources").fetch_one(&mut *to).await?;
        ensure!(sources == 0, "{} is in use already, and a copy never overwrites", destination.database);
        let mut from = self.pool.begin().await?;
        if let Database::Postgres(_) = self.database {
            from.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ").await?;
        }
        let mut rows = 0;
        for (name, columns) in TABLES {
            let table = Table { name, columns: columns.map(|names| names.split_whitespace().collect()) };
            let sent = table.read(&mut from, Some(&mut to)).await.with_context(|| format!("cannot copy {name}"))?;
            ensure!(table.read(&mut to, None).await? == sent, "the copy of {name} differs, so nothing was kept");
            rows += sent.rows;
        }
        to.commit().await?;
        Ok(rows)
    }
}

impl Table {
    async fn read(&self, from: &mut AnyConnection, mut to: Option<&mut AnyConnection>) -> Result<Checksum> {
        let names = self.columns.concat().join(", ");
        let rows = sqlx::query(AssertSqlSafe(format!("SELECT {names} FROM {}", self.name))).fetch(from);
        let mut batches = rows.chunks(ROWS_AT_ONCE).map(|batch| batch.into_iter().collect::<Result<Vec<_>, _>>());
        let mut checksum = Checksum::default();
        while let Some(batch) = batches.try_next().await? {
            let batch = batch.iter().map(|row| self.cells(row)).collect::<Result<Vec<_>, _>>()?;
            for cells in &batch {
                let mut hasher = DefaultHasher::new();
                cells.hash(&mut hasher);
                checksum = Checksum { rows: checksum.rows + 1, sum: checksum.sum.wrapping_add(hasher.finish()) };
            }
            if let Some(to) = to.as_deref_mut() {
                insert_rows(to, &format!("INSERT INTO {} ({names})", self.name), "", batch).await?;
            }
        }
        Ok(checksum)
    }

    fn cells(&self, row: &AnyRow) -> sqlx::Result<Vec<Cell>> {
        let [integers, texts, bytes] = &self.columns;
        let integers = integers.iter().map(|name| row.try_get(name).map(Cell::Int));
        let texts = texts.iter().map(|name| row.try_get(name).map(Cell::Text));
        let bytes = bytes.iter().map(|name| row.try_get(name).map(Cell::Bytes));
        integers.chain(texts).chain(bytes).collect()
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[tokio::test]
    async fn every_column_of_every_table_is_copied() {
        let store = Store::open(&Database::Memory).await.unwrap();
        let query = "SELECT t.name || '.' || c.name FROM sqlite_schema t, pragma_table_info(t.name) c \
                     WHERE t.type = 'table' AND t.name <> '_sqlx_migrations' ORDER BY 1";
        let schema: Vec<String> = sqlx::query_scalar(query).fetch_all(&store.pool).await.unwrap();
        let copied = TABLES.iter().flat_map(|(table, columns)| {
            columns.iter().flat_map(|names| names.split_whitespace()).map(move |name| format!("{table}.{name}"))
        });
        assert_eq!(copied.sorted().collect_vec(), schema);
    }
}
