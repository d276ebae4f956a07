//! Builders and workers.

use fleetwatch_triage::capacity::Capacity;
use serde::Serialize;
use utoipa::ToSchema;

use super::{BuildRow, Health, IncidentView, Link, Readiness, SilenceView, SlowdownView, VerdictView, WorkerHealth};
use crate::{Cause, IncidentId, Span, State, Time, Totals, Window};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct BuilderSummary {
    pub source: String,
    pub name: String,
    pub family: String,
    pub state: State,
    pub cause: Option<Cause>,
    /// The branch of the result that its state goes by.
    pub branch: Option<String>,
    /// The same, unless it is the main one.
    #[serde(skip)]
    pub other_branch: Option<String>,
    /// When it entered this state, as far as is known.
    pub since: Option<Time>,
    /// Why it is failing, offline or stalled.
    pub reason: Option<String>,
    /// The most telling line of its failed build's log.
    pub error: Option<String>,
    pub incident: Option<IncidentId>,
    pub last_result_at: Option<Time>,
    pub silenced_until: Option<Time>,
    #[serde(skip)]
    pub link: String,
    #[serde(skip)]
    pub standing: Standing,
    /// `since`, as a length of time on the source's clock.
    #[serde(skip)]
    pub duration: Option<Span>,
}

pub struct BuilderLine {
    pub summary: BuilderSummary,
    /// Its latest builds, oldest first. Failures have a number and a link.
    pub recent: Vec<(Standing, Option<Link>)>,
}

/// How a builder or a build is drawn: each has one colour and one shape, everywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Broken(Cause),
    Running,
    /// No result, or one that says nothing.
    Idle,
    /// Passing, by a result that is too old to lean on.
    OldPass,
    Passing,
}

pub struct BuilderPage {
    pub summary: BuilderSummary,
    pub family_link: String,
    pub buildbot: Option<String>,
    pub teams: Vec<Contact>,
    /// Its own, and its workers'.
    pub silences: Vec<SilenceView>,
    /// Why it is offline or stalled.
    pub absence: Vec<String>,
    pub verdict: Option<(VerdictView, Link)>,
    pub window: Window,
    pub health: Health,
    /// Those that began in the window, or in the last two weeks.
    pub slowdowns: Vec<SlowdownView>,
    pub card: ReportCard,
    pub pace: Pace,
    pub readiness: Option<Readiness>,
    pub workers: Vec<WorkerRow>,
    pub signatures: Vec<Recurrence>,
    pub builds: Vec<BuildRow>,
    pub older: Option<String>,
}

#[derive(Clone)]
pub struct Contact {
    pub team: Link,
    pub contact: Option<String>,
}

/// What an owner can cite about a builder's reliability.
#[derive(Serialize, ToSchema)]
pub struct ReportCard {
    /// The builds that Buildbot showed red, and those of them that were infra or flakes.
    pub reds: usize,
    pub false_alarms: usize,
    pub time_to_recover: Option<Span>,
    pub time_offline: Span,
}

/// How well a builder keeps up.
#[derive(Serialize, ToSchema)]
pub struct Pace {
    pub usual_duration: Option<Span>,
    /// From a commit reaching the master to its build starting.
    pub queue_wait: Option<Span>,
    pub commits_per_build: Option<f64>,
    pub lag: Option<Lag>,
    /// How many requests wait now.
    pub waiting: usize,
    /// Over the last seven days.
    pub capacity: Option<Capacity>,
}

/// The commits that trigger a builder and that it has no result for.
#[derive(Clone, Copy, Serialize, ToSchema)]
pub struct Lag {
    pub commits: usize,
    /// Of the oldest.
    pub age: Span,
}

pub struct WorkerRow {
    pub worker: Link,
    pub connected: bool,
    pub totals: Totals,
}

/// A signature that has come up more than once.
#[derive(Serialize, ToSchema)]
pub struct Recurrence {
    pub name: String,
    pub failures: usize,
    /// Finished builds on the builders that showed it.
    pub builds: usize,
    pub last_seen: Time,
    /// Its failures in equal parts of the window, oldest first.
    pub failures_over_time: Vec<usize>,
    pub trend: Trend,
    /// The URL that its test is tied to.
    pub issue: Option<String>,
    #[serde(skip)]
    pub cause: Cause,
    #[serde(skip)]
    pub builders: Vec<Link>,
    #[serde(skip)]
    pub latest: String,
}

/// The window's later half against its earlier one, where the difference is beyond chance.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Trend {
    Rising,
    Falling,
    Steady,
}

pub struct WorkerPage {
    pub name: String,
    pub source: String,
    pub host: String,
    pub owner: Option<String>,
    pub connected: bool,
    pub health: WorkerHealth,
    pub health_reason: String,
    pub changed: Option<Time>,
    pub paused: Option<String>,
    pub buildbot: Option<String>,
    /// Each builder, with its totals on this worker and on its other workers.
    pub builders: Vec<(BuilderSummary, Totals, Totals)>,
    /// Its own trouble, open ones first. An outage is not its own.
    pub incidents: Vec<IncidentView>,
    pub silences: Vec<SilenceView>,
    pub outages: Vec<IncidentView>,
    /// How many of either are left out.
    pub more_incidents: usize,
    pub builds: Vec<BuildRow>,
}

impl Standing {
    pub fn class(self) -> &'static str {
        match self {
            Self::Broken(cause) => cause.as_str(),
            Self::Running => "running",
            Self::Idle => "idle",
            Self::OldPass => "old",
            Self::Passing => "passing",
        }
    }

    pub(crate) fn badge_colour(self) -> &'static str {
        match self {
            Self::Broken(Cause::Infra) => "#c8380f",
            Self::Broken(Cause::Commit) => "#1f6fd0",
            Self::Broken(Cause::Flaky) => "#946c00",
            Self::Broken(Cause::Unknown) => "#a8458a",
            Self::Passing => "#12805c",
            Self::Running | Self::Idle | Self::OldPass => "#6b7480",
        }
    }
}

impl BuilderSummary {
    /// Its state in a word or two.
    pub fn label(&self) -> &'static str {
        match (self.state, self.cause) {
            (State::Failing, Some(cause)) => cause.label(),
            (State::Offline, _) => "Offline",
            (State::Stalled, _) => "Stalled",
            (State::Inactive, _) => "Inactive",
            (State::Passing, _) if self.standing == Standing::OldPass => "Old pass",
            (State::Passing, _) => "Passing",
            (State::Unknown | State::Failing, _) => "No result",
        }
    }
}
