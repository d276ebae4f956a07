//! How first verdicts fared.

use serde::Serialize;
use utoipa::ToSchema;

use super::IncidentView;
use crate::Window;

#[derive(Default, Serialize, ToSchema)]
pub struct AccuracyPage {
    #[serde(skip)]
    pub window: Window,
    pub infra: Tally,
    pub commit: Tally,
    pub flaky: Tally,
    pub sure_suspects: Tally,
    pub unsure_suspects: Tally,
    /// Incidents that began with no cause given.
    pub undecided: usize,
    /// Incidents that were over, or already explained by their fix, when fleetwatch first judged them.
    pub seen_late: usize,
    pub misses: Vec<Miss>,
}

#[derive(Clone, Copy, Default, Serialize, ToSchema)]
pub struct Tally {
    pub borne_out: usize,
    pub contradicted: usize,
    pub unconfirmed: usize,
}

/// An incident whose first verdict or first suspect was wrong.
#[derive(Serialize, ToSchema)]
pub struct Miss {
    pub said: String,
    pub incident: IncidentView,
}
