//! Inserting many rows at once, and JSON columns.

use anyhow::Result;
use fleetwatch_triage::Time;
use itertools::Itertools;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{AnyConnection, AssertSqlSafe};

const ROWS_PER_STATEMENT: usize = 50;

/// A bound value. Nulls have a type, because PostgreSQL needs one.
#[derive(Hash)]
pub enum Cell {
    Int(Option<i64>),
    Text(Option<String>),
    Bytes(Vec<u8>),
}

/// Runs `{head} VALUES (...), (...) {tail}`.
pub async fn insert<const N: usize>(
    connection: &mut AnyConnection,
    head: &'static str,
    tail: &'static str,
    rows: Vec<[Cell; N]>,
) -> Result<()> {
    insert_rows(connection, head, tail, rows).await
}

/// The same for rows whose width is not fixed. `head` and `tail` must hold no outside text.
pub async fn insert_rows<Row>(connection: &mut AnyConnection, head: &str, tail: &str, rows: Vec<Row>) -> Result<()>
where
    Row: AsRef<[Cell]> + IntoIterator<Item = Cell>,
{
    let width = rows.first().map_or(0, |row| row.as_ref().len());
    let mut rows = rows.into_iter();
    while rows.len() > 0 {
        let group = |row| match connection.backend_name() {
            // SQLite finds a numbered parameter by searching all that came before.
            "SQLite" => format!("(?{})", ",?".repeat(width - 1)),
            _ => format!("({})", (1..=width).map(|column| format!("${}", row * width + column)).join(",")),
        };
        let groups = (0..rows.len().min(ROWS_PER_STATEMENT)).map(group).join(",");
        let mut query = sqlx::query(AssertSqlSafe(format!("{head} VALUES {groups} {tail}")));
        for cell in rows.by_ref().take(ROWS_PER_STATEMENT).flatten() {
            query = match cell {
                Cell::Int(value) => query.bind(value),
                Cell::Text(value) => query.bind(value),
                Cell::Bytes(value) => query.bind(value),
            };
        }
        query.execute(&mut *connection).await?;
    }
    Ok(())
}

pub fn int(value: impl Into<i64>) -> Cell {
    Cell::Int(Some(value.into()))
}

pub fn time(value: impl Into<Option<Time>>) -> Cell {
    Cell::Int(value.into().map(|time| time.0))
}

pub fn text(value: &str) -> Cell {
    Cell::Text(Some(value.replace('\0', "")))
}

pub fn json(value: &impl Serialize) -> Cell {
    Cell::Text(Some(to_json(value)))
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types have only string keys")
}

pub fn from_json<T: DeserializeOwned>(column: &str) -> Result<T> {
    Ok(serde_json::from_str(column)?)
}

/// A row that cannot be read is left where it is and passed over, so that it stops nothing else.
pub fn readable<T: DeserializeOwned>(column: &str) -> Option<T> {
    let what = std::any::type_name::<T>().rsplit("::").next().unwrap_or_default();
    let warn = |error: &_| tracing::warn!("a stored {what} cannot be read, and is set aside: {error}");
    serde_json::from_str(column).inspect_err(warn).ok()
}

pub fn all_readable<T: DeserializeOwned>(columns: Vec<String>) -> Vec<T> {
    columns.iter().filter_map(|column| readable(column)).collect()
}
