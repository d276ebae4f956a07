//! Verdicts, and what is behind them.

use serde::Serialize;
use utoipa::ToSchema;

use super::CommitView;
use crate::{Cause, Confidence, Kind};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct VerdictView {
    pub cause: Cause,
    pub kind: Kind,
    pub confidence: Confidence,
    /// The most telling log line.
    pub error: Option<String>,
    pub evidence: Vec<String>,
    /// What to try, for trouble with a machine.
    pub hint: Option<String>,
    /// Full revisions, likeliest first. Empty when nothing favours one commit.
    pub suspects: Vec<String>,
    pub suspect_is_sure: bool,
    /// Up to five commits in range, likeliest first, whether or not one is named.
    pub candidates: Vec<CandidateView>,
    pub fixed_by: Option<String>,
    /// Whether a person has set this verdict.
    pub corrected: bool,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct CandidateView {
    pub revision: String,
    /// That a commit is the cause, and that it is this one. What is left to 1 is for none of these.
    pub probability: f64,
    pub reasons: Vec<String>,
}

/// The commits behind a verdict.
#[derive(Default)]
pub struct Blame {
    pub candidates: Vec<CandidateRow>,
    pub is_sure: bool,
    pub fixed_by: Option<CommitView>,
    /// The range's size, and the start of it.
    pub range_size: usize,
    pub range: Vec<CommitView>,
}

pub struct CandidateRow {
    pub commit: CommitView,
    pub is_named: bool,
    pub odds: CandidateView,
}

/// How a verdict was reached. Figures are for infrastructure, a commit and a flake, in that order.
pub struct Working {
    pub factors: Vec<FactorRow>,
    pub probabilities: [f64; 3],
    pub decided_from: f64,
    /// What could yet happen, and the cause that it would then be given.
    pub would_change: Vec<(&'static str, Cause)>,
}

pub struct FactorRow {
    pub sentence: String,
    pub weights: [f64; 3],
}
