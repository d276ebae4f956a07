//! Workers side by side, and how builders keep up.

use fleetwatch_triage::capacity::Capacity;
pub use fleetwatch_triage::status::WorkerHealth;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{IncidentId, Time, Window};

#[derive(Serialize, ToSchema)]
pub struct WorkersPage {
    /// Where the window begins, or history if that is later.
    pub since: Time,
    /// Those in trouble first, then the busiest.
    pub workers: Vec<WorkerSummary>,
    /// Those whose commits wait longest first.
    pub builders: Vec<BuilderCapacity>,
    #[serde(skip)]
    pub window: Window,
}

#[derive(Serialize, ToSchema)]
pub struct WorkerSummary {
    pub source: String,
    pub name: String,
    /// From Buildbot's `admin`, by name only.
    pub owner: Option<String>,
    pub state: WorkerState,
    pub health: WorkerHealth,
    pub health_reason: String,
    /// The share of the window in which it was building.
    pub busy: f64,
    pub builds: usize,
    pub infra_failures: usize,
    /// The same for its builders' other workers.
    pub sibling_builds: usize,
    pub sibling_infra_failures: usize,
    pub repeats: Vec<Repeat>,
    #[serde(skip)]
    pub link: String,
}

/// The first that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum WorkerState {
    Offline,
    Paused,
    Stalled,
    /// An open incident is traced to it, or a fault keeps coming back on it.
    Sick,
    Busy,
    Idle,
}

#[derive(Serialize, ToSchema)]
pub struct BuilderCapacity {
    pub source: String,
    pub name: String,
    pub workers: usize,
    #[serde(flatten)]
    pub capacity: Capacity,
    #[serde(skip)]
    pub link: String,
}

/// One fault that keeps coming back on one machine.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Repeat {
    pub source: String,
    pub worker: String,
    /// Such as "the third full disk in 9 days".
    pub phrase: String,
    pub times: usize,
    pub days: usize,
    /// The builds that it has cost.
    pub failures: usize,
    /// Oldest first.
    pub incidents: Vec<IncidentId>,
    /// The page of the latest.
    #[serde(skip)]
    pub link: String,
    #[serde(skip)]
    pub worker_link: String,
}
