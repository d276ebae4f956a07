//! Commits by builders, and the newest that is green.

use serde::Serialize;
use utoipa::ToSchema;

use super::{CommitView, Link, Standing};
use crate::IncidentId;

#[derive(Default, Serialize, ToSchema)]
pub struct Green {
    /// The newest commit that is good on every builder in view, if one is held.
    pub revision: Option<String>,
    /// The branch that most of them build.
    pub branch: Option<String>,
    /// How many of them have a result on that branch, and so count.
    pub builders: usize,
    /// How many commits are newer.
    pub behind_commits: Option<usize>,
    /// The builders that keep a newer commit from being green, furthest behind first.
    pub blocked_by: Vec<Blocker>,
    #[serde(skip)]
    pub commit: Option<CommitView>,
}

#[derive(Serialize, ToSchema)]
pub struct Blocker {
    pub builder: String,
    pub reason: String,
    pub incident: Option<IncidentId>,
    #[serde(skip)]
    pub link: String,
}

#[derive(Default)]
pub struct GridPage {
    pub branch: String,
    /// Whether each column is a family.
    pub is_folded: bool,
    pub columns: Vec<GridColumn>,
    /// Newest first.
    pub rows: Vec<GridRow>,
    pub older: Option<String>,
}

pub struct GridColumn {
    pub link: Link,
    pub builders: usize,
}

pub struct GridRow {
    pub commit: CommitView,
    pub is_newest_green: bool,
    pub cells: Vec<Cell>,
}

pub struct Cell {
    /// The worst build of this very commit.
    pub build: Option<(Standing, Link)>,
    pub is_good: bool,
    /// Whether it lies from a culprit up to its fix.
    pub is_in_a_band: bool,
}
