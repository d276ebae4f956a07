//! A source's incidents, indexed so that finding the recent ones never means going through the old.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
};

use super::{Affected, Incident};
use crate::{IncidentId, Time, facts::BranchName};

#[derive(Clone, Default)]
pub struct Incidents {
    by_id: BTreeMap<IncidentId, Arc<Incident>>,
    by_end: BTreeSet<(Time, IncidentId)>,
}

impl Incidents {
    pub fn get(&self, id: IncidentId) -> Option<&Incident> {
        self.by_id.get(&id).map(Arc::as_ref)
    }

    /// The incident, or the one that it has become part of.
    pub fn after_merges(&self, id: IncidentId) -> Option<&Incident> {
        std::iter::successors(self.get(id), |incident| self.get(incident.merged_into?)).last()
    }

    /// In the order of their ids.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = &Incident> {
        self.by_id.values().map(Arc::as_ref)
    }

    /// In the order of their ids.
    pub fn open(&self) -> impl DoubleEndedIterator<Item = &Incident> {
        self.lasting_until(Time::END).filter(|incident| incident.is_open())
    }

    /// Those that were not resolved before `time`, in the order that they were.
    pub fn lasting_until(&self, time: Time) -> impl DoubleEndedIterator<Item = &Incident> {
        self.by_end.range((time, IncidentId(i64::MIN))..).map(|(_, id)| &*self.by_id[id])
    }

    pub fn ending_in(&self, period: Range<Time>) -> impl Iterator<Item = &Incident> {
        let key = |time| (time, IncidentId(i64::MIN));
        self.by_end.range(key(period.start)..key(period.end)).map(|(_, id)| &*self.by_id[id])
    }

    /// Each incident as it concerns one branch.
    pub fn on_branch(&self, branch: &BranchName) -> Self {
        let is_elsewhere = |hit: &Affected| !hit.concerns(branch);
        let differing = self.all().filter(|incident| incident.builders.iter().any(is_elsewhere));
        let mut on_branch = self.clone();
        on_branch.retain(|incident| !incident.builders.iter().any(is_elsewhere));
        on_branch.extend(differing.filter_map(|incident| incident.on_branch(branch)));
        on_branch
    }

    pub fn retain(&mut self, is_wanted: impl Fn(&Incident) -> bool) {
        self.by_id.retain(|_, incident| is_wanted(incident));
        self.by_end.retain(|(_, id)| self.by_id.contains_key(id));
    }
}

/// An incident replaces any that has its id.
impl Extend<Incident> for Incidents {
    fn extend<I: IntoIterator<Item = Incident>>(&mut self, incidents: I) {
        let key = |incident: &Incident| (incident.resolved.unwrap_or(Time::END), incident.id);
        for incident in incidents {
            let new = key(&incident);
            if let Some(old) = self.by_id.insert(incident.id, Arc::new(incident)) {
                self.by_end.remove(&key(&old));
            }
            self.by_end.insert(new);
        }
    }
}
