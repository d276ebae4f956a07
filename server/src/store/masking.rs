//! Masks the credentials in text that was stored before they were masked on the way in.

use anyhow::Result;
use fleetwatch_triage::facts::mask;
use serde_json::Value;
use sqlx::{AssertSqlSafe, Executor};

use super::{
    Store,
    reports::{deflate, inflate},
};
use crate::config::Database;

/// Each table with outside text, its key, and the column.
const TEXTS: [(&str, &str, &str); 10] = [
    ("reports", "build", "detail"),
    ("verdicts", "build", "detail"),
    ("incidents", "id", "detail"),
    ("commits", "id", "detail"),
    ("workers", "source * 4294967296 + id", "detail"),
    ("outbox", "id", "message"),
    ("timeline", "id", "note"),
    ("silences", "id", "reason"),
    ("claims", "incident", "note"),
    ("corrections", "build", "note"),
];

impl Store {
    /// It can be cut short and run again, and by two processes at once.
    pub(super) async fn mask_old_text(&self) -> Result<()> {
        if sqlx::query_scalar::<_, i64>("SELECT masked FROM instance").fetch_one(&self.pool).await? == 1 {
            return Ok(());
        }
        let mut changed = self.rewrite("excerpts", "build", "body", masked_excerpts).await?;
        for (table, key, column) in TEXTS {
            changed += self.rewrite(table, key, column, |text: &String| masked(text)).await?;
        }
        if changed > 0 {
            tracing::info!("masked credentials in {changed} stored rows; older backups still hold them");
            if let Database::Sqlite(_) = self.database {
                // The old text would otherwise stay in the file's free space.
                self.pool.execute("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)").await?;
            }
        }
        self.pool.execute("UPDATE instance SET masked = 1").await?;
        Ok(())
    }

    async fn rewrite<T>(&self, table: &str, key: &str, column: &str, change: impl Fn(&T) -> Option<T>) -> Result<usize>
    where
        T: for<'r> sqlx::Decode<'r, sqlx::Any> + for<'q> sqlx::Encode<'q, sqlx::Any> + sqlx::Type<sqlx::Any>,
        T: Send + Unpin,
    {
        let mut after = -1;
        let mut changed = 0;
        loop {
            // By whole keys, since a key can have several rows.
            let keys = format!("SELECT {key} FROM {table} WHERE {key} > $1 ORDER BY 1 LIMIT 500");
            let page = format!("SELECT {key}, {column} FROM {table} WHERE {key} IN ({keys}) ORDER BY 1");
            let rows: Vec<(i64, T)> = sqlx::query_as(AssertSqlSafe(page)).bind(after).fetch_all(&self.pool).await?;
            let Some((last, _)) = rows.last() else { return Ok(changed) };
            after = *last;
            for (id, old) in rows {
                let Some(new) = change(&old) else { continue };
                let update = format!("UPDATE {table} SET {column} = $1 WHERE {key} = $2 AND {column} = $3");
                sqlx::query(AssertSqlSafe(update)).bind(new).bind(id).bind(old).execute(&self.pool).await?;
                changed += 1;
            }
        }
    }
}

#[expect(clippy::ptr_arg, reason = "it is a column's type")]
fn masked_excerpts(body: &Vec<u8>) -> Option<Vec<u8>> {
    deflate(&masked(&inflate(body).ok()?)?).ok()
}

/// `None` if there is nothing to mask in this JSON, or in this plain note.
fn masked(column: &str) -> Option<String> {
    match serde_json::from_str(column) {
        Ok(mut value @ (Value::Object(_) | Value::Array(_))) => mask_strings(&mut value).then(|| value.to_string()),
        _ => {
            let masked = mask(column);
            (masked != column).then(|| masked.into_owned())
        }
    }
}

/// Returns whether any changed.
fn mask_strings(value: &mut Value) -> bool {
    match value {
        Value::String(text) => {
            let masked = mask(text).into_owned();
            std::mem::replace(text, masked) != *text
        }
        Value::Array(items) => mask_each(items.iter_mut()),
        Value::Object(fields) => mask_each(fields.values_mut()),
        _ => false,
    }
}

fn mask_each<'v>(values: impl Iterator<Item = &'v mut Value>) -> bool {
    let mut has_changed = false;
    for value in values {
        has_changed |= mask_strings(value);
    }
    has_changed
}
