//! Passes that have become lastingly longer.

use fleetwatch_triage::slowdowns::Origin;
use serde::Serialize;
use utoipa::ToSchema;

use super::{CandidateView, CommitView, Link};
use crate::{Span, Time};

#[derive(Clone, Serialize, ToSchema)]
pub struct SlowdownView {
    pub source: String,
    pub title: String,
    /// The one that it hit hardest comes first. The ratio and the lengths are its own.
    pub builders: Vec<String>,
    pub workers: Vec<String>,
    pub cause: Origin,
    /// The step that gained most time, once some passes have been sampled.
    pub step: Option<String>,
    pub ratio: f64,
    /// The median pass before, in seconds.
    pub before: Span,
    pub since: Time,
    /// Set once passes are as quick as before.
    pub until: Option<Time>,
    pub evidence: Vec<String>,
    /// Up to five commits, likeliest first. None for a machine.
    pub candidates: Vec<CandidateView>,
    /// The page of its first builder.
    pub link: String,
    #[serde(skip)]
    pub builder_links: Vec<Link>,
    #[serde(skip)]
    pub commits: Vec<(f64, CommitView)>,
}
