//! Lists that come a page at a time.

use std::{fmt, str::FromStr};

use fleetwatch_triage::Time;
use serde::{Deserialize, Serialize};

use super::error::{Problem, Reply};

pub const LONGEST_PAGE: usize = 1000;
/// The fewest rows that are asked of the store at once.
pub const BATCH: usize = 100;

/// Where a page ended: a time, and an id among those of that time.
#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Cursor(pub Time, pub i64);

/// Cuts a list that was fetched with one item to spare. If there are more, returns the last that it keeps.
pub fn cut_to<T>(size: usize, list: &mut Vec<T>) -> Option<&T> {
    let has_more = list.len() > size;
    list.truncate(size);
    list.last().filter(|_| has_more)
}

pub fn page_size(asked: Option<usize>, default: usize) -> Reply<usize> {
    let size = asked.unwrap_or(default);
    if !(1..=LONGEST_PAGE).contains(&size) {
        return Err(Problem::bad_request(format!("limit: it must be from 1 to {LONGEST_PAGE}")));
    }
    Ok(size)
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0.0, self.1)
    }
}

impl From<Cursor> for String {
    fn from(cursor: Cursor) -> Self {
        cursor.to_string()
    }
}

impl TryFrom<String> for Cursor {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parts =
            text.split_once('.').and_then(|(time, id)| Some(Self(Time::from_str(time).ok()?, id.parse().ok()?)));
        parts.ok_or("it must come from a page's `next`")
    }
}
