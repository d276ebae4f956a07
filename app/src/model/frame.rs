//! What surrounds every page.

use serde::Serialize;
use utoipa::ToSchema;

use crate::{Links, Time};

#[derive(Clone)]
pub struct Frame {
    pub prefix: String,
    pub sources: Vec<SourceStatus>,
    /// The wall clock.
    pub now: Time,
    /// Names the snapshot that the page was made from, as events do.
    pub version: String,
    /// `None` if all builders are in view.
    pub scope: Option<ScopeLabel>,
    pub teams: Vec<String>,
    pub failing_webhooks: Vec<String>,
    pub simulated: bool,
}

/// The name of the builders in view, and the query that picks them.
#[derive(Clone)]
pub struct ScopeLabel {
    pub name: String,
    pub query: String,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct SourceStatus {
    pub name: String,
    pub url: String,
    /// Polls finished, judged and published since this process started.
    pub polls: u64,
    pub backfilling: bool,
    pub last_success: Option<Time>,
    /// Why the data is not current, if it is not.
    pub error: Option<String>,
    /// The time of the source's newest event.
    pub clock: Option<Time>,
    /// Failed builds whose logs backfill has still to read.
    pub unread_logs: usize,
    /// Set while the master will not give the logs of builders that are red now.
    pub log_error: Option<String>,
    /// For how long nothing has happened, if that is over 12 hours while builds run or requests wait.
    pub standstill: Option<String>,
    /// What is left out so that the rest can go on.
    pub set_aside: Option<String>,
    /// Set while the master's rate limit holds fleetwatch to this many requests a minute.
    pub rate_limit: Option<u32>,
    /// The watched branches that have builds, the main one first.
    pub branches: Vec<String>,
    /// Set for an hour after the master stopped in the middle of builds.
    pub restart: Option<Restart>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Restart {
    pub at: Time,
    pub interrupted_builds: usize,
}

impl Frame {
    pub fn links(&self) -> Links<'_> {
        Links { prefix: &self.prefix }
    }
}
