//! Incidents for workers that run no builds: one for each worker, however many builders it leaves idle.

use std::collections::BTreeMap;

use super::{Absence, Latency, Status};
use crate::{
    Cause, Confidence, IncidentId, Kind, State,
    cause::{Reason, Verdict},
    facts::History,
    incidents::{Affected, Closure, Incident, Incidents},
};

/// New ids count down from here, clear of those that the judge makes up.
const FIRST_NEW_ID: i64 = -(1 << 32);
const MASTER_HAS_STOPPED: &str = "The master that runs these builders has stopped, while other masters go on.";

/// The offline and stalled incidents that open, change or resolve.
pub fn absences(history: &History, statuses: &[Status], known: &Incidents) -> Vec<Incident> {
    let mut current = BTreeMap::new();
    for (track, status) in history.tracks.iter().zip(statuses) {
        let kind = if status.state == State::Offline { Kind::Offline } else { Kind::Stalled };
        let mut causes = Vec::new();
        for Absence { worker, since, why } in &status.absent {
            let title = format!("{} is {kind}", history.worker_name(Some(*worker)));
            causes.push((Some(*worker), title, status.since.unwrap_or(*since), why.as_str()));
        }
        if status.state == State::Offline && track.builder.master_is_stopped {
            causes.push((None, "A master has stopped".to_owned(), history.now, MASTER_HAS_STOPPED));
        }
        for (worker, title, opened, why) in causes {
            let id = IncidentId(FIRST_NEW_ID - current.len() as i64);
            let incident = current.entry((worker, kind)).or_insert_with(|| Incident {
                id,
                title,
                verdict: Verdict::new(Cause::Infra, kind, Confidence::High, vec![Reason::Said(why.to_owned())]),
                branch: None,
                builders: Vec::new(),
                workers: Vec::from_iter(worker),
                opened,
                resolved: None,
                merged_into: None,
                absorbed: Vec::new(),
                closure: None,
                signature: String::new(),
                first: None,
            });
            incident.builders.push(Affected { builder: track.builder.id, ..Affected::default() });
        }
    }
    let mut changed = Vec::new();
    for old in known.open().filter(|old| old.verdict.kind.is_absence()) {
        let next = match current.remove(&(old.workers.first().copied(), old.verdict.kind)) {
            Some(still) => Incident { id: old.id, opened: old.opened.min(still.opened), ..still },
            None => {
                let mut over =
                    Incident { resolved: Some(history.now), closure: closure(old, history, statuses), ..old.clone() };
                for affected in &mut over.builders {
                    affected.recovered = over.resolved;
                    affected.closure = over.closure;
                }
                over
            }
        };
        if next != *old {
            changed.push(next);
        }
    }
    changed.extend(current.into_values());
    changed
}

/// `None` if the worker is back at work.
fn closure(absence: &Incident, history: &History, statuses: &[Status]) -> Option<Closure> {
    let all_are = |state| {
        absence
            .builders
            .iter()
            .all(|hit| statuses.get(hit.builder.0 as usize).is_some_and(|status| status.state == state))
    };
    let Some(worker) = absence.workers.first().and_then(|id| history.worker(*id)) else {
        return all_are(State::Inactive).then_some(Closure::Abandoned);
    };
    let latency = Latency::new(history);
    let mut tracks = absence.builders.iter().filter_map(|hit| history.track(hit.builder));
    if tracks.all(|track| latency.is_resting(worker, track))
        || worker.connected && absence.verdict.kind == Kind::Offline
    {
        None
    } else if all_are(State::Inactive) {
        Some(Closure::Abandoned)
    } else if worker.connected {
        None
    } else if all_are(State::Offline) {
        Some(Closure::Unseen)
    } else {
        Some(Closure::Replaced)
    }
}
