//! Builds.

use serde::Serialize;
use utoipa::ToSchema;

use super::{Blame, CommitView, Contact, Link, Standing, VerdictView, Working};
use crate::{Cause, IncidentId, Outcome, Span, Time};

/// A failed build, as the API lists it.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Failure {
    pub source: String,
    pub builder: String,
    pub number: u32,
    pub worker: Option<String>,
    pub revision: Option<String>,
    pub branch: String,
    /// Whether it is of a pull request, a patch or anything else that is not on a watched branch.
    pub side_build: bool,
    pub finished_at: Time,
    #[serde(flatten)]
    pub verdict: VerdictView,
    /// The incident of its newest breakage.
    pub incident: Option<IncidentId>,
    pub incidents: Vec<IncidentId>,
}

/// Any build, as the API gives it.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct BuildSummary {
    pub source: String,
    pub builder: String,
    pub number: u32,
    pub worker: Option<String>,
    pub revision: Option<String>,
    pub branch: String,
    /// Whether it is of a pull request, a patch or anything else that is not on a watched branch.
    pub side_build: bool,
    pub started_at: Time,
    /// Null while it runs, like `outcome`.
    pub finished_at: Option<Time>,
    pub outcome: Option<Outcome>,
    /// Null unless it failed.
    pub cause: Option<Cause>,
}

#[derive(Clone)]
pub struct BuildRow {
    pub summary: BuildSummary,
    /// What it is a build of, unless that is the main branch.
    pub branch: Option<String>,
    pub builder: Link,
    pub build: Link,
    pub standing: Standing,
    pub label: &'static str,
    pub error: Option<String>,
    pub commit: Option<Link>,
    pub worker: Option<Link>,
    pub started: Time,
    pub duration: Option<Span>,
}

pub struct BuildPage {
    pub row: BuildRow,
    pub buildbot: Option<String>,
    pub head: Option<CommitView>,
    pub verdict: Option<VerdictView>,
    pub working: Option<Working>,
    pub blame: Blame,
    pub incidents: Vec<Link>,
    pub teams: Vec<Contact>,
    pub steps: Vec<StepRow>,
    pub logs: Vec<LogView>,
    /// Commands that reproduce it, in the order to run them.
    pub commands: Vec<String>,
}

pub struct StepRow {
    pub name: String,
    /// Red, without having failed the build.
    pub tolerated: bool,
    pub outcome: Option<Outcome>,
    pub duration: Option<Span>,
}

pub struct LogView {
    pub title: String,
    pub buildbot: Option<String>,
    /// What is missing from it, and why.
    pub caveat: Option<&'static str>,
    pub parts: Vec<LogPart>,
}

/// A run of lines that are shown, or folded away, together.
pub struct LogPart {
    pub is_folded: bool,
    pub lines: Vec<LogLine>,
}

pub struct LogLine {
    pub number: u64,
    pub text: String,
    /// Why it is marked, if it is.
    pub note: Option<String>,
}
