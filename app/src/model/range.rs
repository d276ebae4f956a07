//! The breakages between two commits.

use serde::Serialize;
use utoipa::ToSchema;

use super::{Blocker, CommitView};
use crate::{Cause, IncidentId};

#[derive(Serialize, ToSchema)]
pub struct RangePage {
    pub from: String,
    pub to: String,
    pub branch: String,
    /// How many commits follow `from`, up to and including `to`.
    pub commits: usize,
    /// Whether a breakage is present at `to`. Null if none is known to be, and some builders have not shown that.
    pub is_broken_at_end: Option<bool>,
    /// The same in a sentence.
    pub summary: String,
    /// Each is present at some commit from `from` to `to`. Oldest first.
    pub breakages: Vec<RangeBreakage>,
    /// The fixes for the breakages that are present at `to`, in the order that they landed.
    pub cherry_pick: Vec<String>,
    /// The builders on which `to` is not known to be good.
    pub blocked_by: Vec<Blocker>,
    /// With `allow_infra`, the builders that infra keeps from reporting.
    pub left_out: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub struct RangeBreakage {
    pub incident: IncidentId,
    pub source: String,
    pub title: String,
    pub cause: Cause,
    pub builders: Vec<String>,
    /// Its first suspect.
    pub culprit: Option<String>,
    pub culprit_is_sure: bool,
    /// Null if it began before the commits that are held.
    pub last_good: Option<String>,
    pub first_bad: String,
    pub fixed_by: Option<String>,
    /// Also set if it may be present, because its culprit or its fix is not known.
    pub present_at_end: bool,
    /// The path of its incident's page.
    pub link: String,
    #[serde(skip)]
    pub culprit_commit: Option<CommitView>,
    #[serde(skip)]
    pub fix_commit: Option<CommitView>,
}
