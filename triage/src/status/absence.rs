//! Incidents for workers that run no builds: one for each worker, however many builders it leaves idle.

use std::collections::BTreeMap;

use super::{Absence, Status, latent};
use crate::{
    Cause, Confidence, IncidentId, Kind, State,
    cause::{Reason, Verdict},
    facts::History,
    incidents::{Affected, Closure, Incident, Incidents},
};

/// New ids count down from here, clear of those that the judge makes up.
const FIRST_NEW_ID: i64 = -(1 << 32);

/// The offline and stalled incidents that open, change or resolve.
pub fn absences(history: &History, statuses: &[Status], known: &Incidents) -> Vec<Incident> {
    let mut current = BTreeMap::new();
    for (track, status) in history.tracks.iter().zip(statuses) {
        let kind = if status.state == State::Offline { Kind::Offline } else { Kind::Stalled };
        for Absence { worker, since, why } in &status.absent {
            let id = IncidentId(FIRST_NEW_ID - current.len() as i64);
            let incident = current.entry((*worker, kind)).or_insert_with(|| Incident {
                id,
                title: format!("{} is {kind}", history.worker_name(Some(*worker))),
                verdict: Verdict::new(Cause::Infra, kind, Confidence::High, vec![Reason::Said(why.clone())]),
                builders: Vec::new(),
                workers: vec![*worker],
                opened: status.since.unwrap_or(*since),
                resolved: None,
                merged_into: None,
                absorbed: Vec::new(),
                closure: None,
                signature: String::new(),
                first: None,
            });
            let builder = track.builder.id;
            incident.builders.push(Affected {
                builder,
                first: None,
                last: None,
                failures: 0,
                recovered: None,
                closure: None,
            });
        }
    }
    let mut changed = Vec::new();
    for old in known.open().filter(|old| old.verdict.kind.is_absence()) {
        let next = match current.remove(&(old.workers[0], old.verdict.kind)) {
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
    let Some(worker) = history.worker(absence.workers[0]) else { return Some(Closure::Abandoned) };
    let all_are = |state| absence.builders.iter().all(|hit| statuses[hit.builder.0 as usize].state == state);
    let mut tracks = absence.builders.iter().filter_map(|hit| history.track(hit.builder));
    if tracks.all(|track| latent::is_resting(worker, track, history))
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
