//! Commits by builders, and the newest that is green.

use serde::Serialize;
use utoipa::ToSchema;

use super::{CommitView, Standing};
use crate::{Cause, IncidentId, Span};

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
    /// The time since it reached the master.
    pub age: Option<Span>,
    /// The builders that keep a newer commit from being green, furthest behind first.
    pub blocked_by: Vec<Blocker>,
    /// The first 20 stretches of newer commits, oldest first, each with the gravest reason why it is not green.
    pub newer: Vec<NewerCommits>,
    /// With `allow_infra`, the builders that infra keeps from reporting.
    pub left_out: Vec<String>,
    /// Set if no commit is named because results are still loading.
    pub not_known: Option<String>,
    #[serde(skip)]
    pub commit: Option<CommitView>,
}

#[derive(Serialize, ToSchema)]
pub struct NewerCommits {
    pub first: String,
    pub last: String,
    pub commits: usize,
    #[serde(flatten)]
    pub blocker: Blocker,
}

#[derive(Serialize, ToSchema)]
pub struct Blocker {
    pub source: String,
    pub builder: String,
    pub reason: String,
    pub incident: Option<IncidentId>,
    #[serde(skip)]
    pub link: String,
}

#[derive(Default)]
pub struct GridPage {
    pub grid: Grid,
    pub green: Green,
    /// The query of the next page.
    pub older: Option<String>,
}

#[derive(Default, Serialize, ToSchema)]
pub struct Grid {
    pub branch: String,
    /// Whether each column is a family.
    pub is_folded: bool,
    pub columns: Vec<GridColumn>,
    /// Newest first.
    pub rows: Vec<GridRow>,
}

#[derive(Serialize, ToSchema)]
pub struct GridColumn {
    pub name: String,
    pub builders: usize,
    #[serde(skip)]
    pub link: String,
}

#[derive(Serialize, ToSchema)]
pub struct GridRow {
    pub revision: String,
    pub title: String,
    /// One for each column.
    pub cells: Vec<Cell>,
    #[serde(skip)]
    pub link: String,
    /// What makes this commit stand out.
    #[serde(skip)]
    pub mark: Option<&'static str>,
    #[serde(skip)]
    pub rows_left_out_below: usize,
}

#[derive(Serialize, ToSchema)]
pub struct Cell {
    /// The worst build of this very commit.
    pub build: Option<CellBuild>,
    pub is_good: bool,
    /// Whether it lies from a culprit up to its fix.
    pub is_in_a_band: bool,
}

#[derive(Serialize, ToSchema)]
pub struct CellBuild {
    pub builder: String,
    pub number: u32,
    /// Null for a pass.
    pub cause: Option<Cause>,
    #[serde(skip)]
    pub link: String,
    #[serde(skip)]
    pub standing: Standing,
    #[serde(skip)]
    pub label: &'static str,
    /// Whether it failed, but not by the breakage that the grid is cut to.
    #[serde(skip)]
    pub is_other_trouble: bool,
}
