//! Incidents.

use fleetwatch_triage::experiments::Question;
use fleetwatch_triage::incidents::Closure;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Blame, CommitView, Contact, Grid, Link, Repeat, SilenceView, VerdictView, Working};
use crate::{Cause, IncidentId, Span, Time};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct IncidentView {
    pub id: IncidentId,
    pub source: String,
    pub title: String,
    /// The watched branch that it showed on first. Null for an offline worker, and for trouble seen only in side builds.
    pub branch: Option<String>,
    #[serde(flatten)]
    pub verdict: VerdictView,
    /// The commits among which it began.
    pub range: Option<RangeView>,
    /// The one build that would tell most, while its cause or culprit is not sure.
    pub experiment: Option<ExperimentView>,
    pub builders: Vec<String>,
    pub workers: Vec<String>,
    pub failures: usize,
    pub opened_at: Time,
    pub resolved_at: Option<Time>,
    /// Set if it ended without being seen to recover.
    pub closed_as: Option<Closure>,
    /// The URL that it, its test or the same trouble before is tied to.
    pub issue: Option<String>,
    pub claim: Option<ClaimView>,
    /// Set if the same machine has had the same fault in the 30 days before.
    pub repeat: Option<Repeat>,
    /// One that keeps it from raising alerts now.
    pub silence: Option<SilenceView>,
    /// Its page's path.
    pub link: String,
    #[serde(skip)]
    pub duration: Span,
}

impl IncidentView {
    /// The word for how it ended.
    pub fn ending(&self) -> &'static str {
        self.closed_as.map_or("Resolved", Closure::label)
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct RangeView {
    /// Null if that commit is not known.
    pub last_good: Option<String>,
    pub first_bad: String,
    /// How many there are after the last good one, up to and with the first bad one.
    pub commits: usize,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ExperimentView {
    pub question: Question,
    pub builder: String,
    /// Set where the result depends on the machine.
    pub worker: Option<String>,
    pub revision: String,
    /// One sentence that says what to build, and what for.
    pub why: String,
    pub if_it_fails: String,
    pub if_it_passes: String,
    /// The builder's page in Buildbot, which has the force form.
    pub builder_url: Option<String>,
}

pub struct NextBuild {
    pub experiment: ExperimentView,
    /// Whether fleetwatch will start it, or why not.
    pub status: String,
    pub can_be_requested: bool,
    pub compare_url: Option<String>,
    /// The commands to bisect the range by hand.
    pub bisect: Option<String>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct ClaimView {
    pub name: String,
    pub note: String,
    pub at: Time,
}

pub struct IncidentPage {
    pub incident: IncidentView,
    pub working: Option<Working>,
    pub blame: Blame,
    pub builders: Vec<AffectedRow>,
    pub grid: Option<Grid>,
    pub workers: Vec<Link>,
    pub teams: Vec<Contact>,
    pub next_build: Option<NextBuild>,
    pub revert: Option<Revert>,
    /// Those that bear on it, in force or to come.
    pub silences: Vec<SilenceView>,
    pub new_issue: Option<String>,
    pub timeline: Vec<TimelineEntry>,
    pub access: Access,
    /// Why the form that was just sent was refused.
    pub refusal: Option<String>,
}

pub struct Revert {
    /// For a POSIX shell.
    pub command: String,
    /// Commits since that change the same files.
    pub later: Vec<CommitView>,
}

pub struct AffectedRow {
    pub builder: Link,
    pub first: Option<Link>,
    pub last: Option<Link>,
    pub failures: usize,
    pub recovered: Option<Time>,
    pub closure: Option<Closure>,
}

/// Whether the viewer may claim, silence and correct.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Access {
    /// No write token is configured.
    Off,
    SignedOut,
    SignedIn(Session),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Session {
    /// The value that each form must carry.
    pub key: String,
    /// Set if a proxy has said who the viewer is.
    pub name: Option<String>,
}

/// One thing that was concluded, sent or said.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct TimelineEntry {
    pub at: Time,
    /// Null for fleetwatch itself.
    pub by: Option<String>,
    pub what: String,
    pub note: String,
}

pub struct IncidentsPage {
    pub incidents: Vec<IncidentView>,
    pub cause: Option<Cause>,
    pub only_open: bool,
    pub older: Option<String>,
}
