//! One root cause, with every builder that it broke.

use serde::{Deserialize, Serialize};

use crate::{
    Cause, IncidentId, Time,
    cause::Verdict,
    facts::{BuildId, BuilderId, WorkerId},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    pub id: IncidentId,
    pub title: String,
    #[serde(flatten)]
    pub verdict: Verdict,
    /// In the order that they broke.
    pub builders: Vec<Affected>,
    pub workers: Vec<WorkerId>,
    pub opened: Time,
    pub resolved: Option<Time>,
    /// Set once it turns out to be part of another incident, to which its id then redirects.
    pub merged_into: Option<IncidentId>,
    /// The incidents that were merged into this one. Their claims and silences carry over.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub absorbed: Vec<IncidentId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Affected {
    pub builder: BuilderId,
    /// Its first and last failed build with their numbers. An offline builder has none.
    pub first: Option<(BuildId, u32)>,
    pub last: Option<(BuildId, u32)>,
    pub failures: usize,
    pub recovered: Option<Time>,
}

impl Incident {
    pub fn is_open(&self) -> bool {
        self.resolved.is_none() && self.merged_into.is_none()
    }

    /// Whether it counts as an incident in figures. Flakes have their own.
    pub fn is_breakage(&self) -> bool {
        self.merged_into.is_none() && self.verdict.cause != Cause::Flaky
    }

    /// Its own id, then those that it has absorbed.
    pub fn ids(&self) -> impl Iterator<Item = IncidentId> {
        [self.id].into_iter().chain(self.absorbed.iter().copied())
    }

    pub fn failures(&self) -> usize {
        self.builders.iter().map(|affected| affected.failures).sum()
    }

    pub fn affects(&self, builder: BuilderId) -> bool {
        self.builders.iter().any(|affected| affected.builder == builder)
    }
}
