//! How far an incident has spread.

use serde::{Deserialize, Serialize};

use super::Incident;
use crate::{Cause, facts::BuilderId};

/// An incident's builders, and how many workers it has, at one moment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extent {
    builders: Vec<BuilderId>,
    workers: usize,
}

impl Extent {
    pub fn of(incident: &Incident) -> Self {
        Self { builders: incident.builders.iter().map(|hit| hit.builder).collect(), workers: incident.workers.len() }
    }

    /// Whether the incident has since spread well beyond it, or has none of its builders.
    pub fn is_outgrown_by(&self, incident: &Incident) -> bool {
        let has_spread = match incident.verdict.cause {
            Cause::Infra => incident.workers.len() >= (2 * self.workers).max(self.workers + 2),
            // A bad commit reaches one builder after another as a matter of course.
            _ => incident.builders.len() >= (4 * self.builders.len()).max(self.builders.len() + 10),
        };
        has_spread || !self.builders.iter().any(|builder| incident.affects(*builder))
    }
}
