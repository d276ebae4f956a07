//! Repeat offenders: the same fault on the same machine, again.

use std::{cmp::Reverse, ops::Range};

use fleetwatch_app::model::Repeat;
use fleetwatch_triage::{
    Kind, Time,
    incidents::{Incident, Repeats},
    text::{count, ordinal},
};
use itertools::Itertools;

use crate::{snapshot::SourceState, views::base::Lens};

/// On the workers of the builders in view, most often first.
pub fn offenders(lens: Lens, period: Range<Time>) -> Vec<Repeat> {
    let mut all = Vec::new();
    for state in &lens.snapshot.sources {
        let is_in_view = |repeats: &&Repeats| lens.seen(state, repeats.latest()).is_some();
        let found = Repeats::between(period.start, period.end, &state.held.incidents);
        all.extend(found.iter().filter(is_in_view).filter_map(|repeats| view(lens, state, repeats)));
    }
    all.into_iter().sorted_by_key(|repeat| Reverse(repeat.times)).collect()
}

pub fn view(lens: Lens, state: &SourceState, repeats: &Repeats) -> Option<Repeat> {
    let times = repeats.incidents.len();
    let worker = lens.worker_link(state, repeats.worker)?;
    Some(Repeat {
        phrase: format!("the {} {} in {}", ordinal(times), fault(repeats.latest()), count(repeats.days(), "day")),
        source: state.source.name.clone(),
        worker: worker.text,
        worker_link: worker.href,
        times,
        days: repeats.days(),
        failures: repeats.incidents.iter().map(|incident| incident.failures()).sum(),
        incidents: repeats.incidents.iter().map(|incident| incident.id).collect(),
        link: lens.links.incident(repeats.latest().id),
    })
}

/// To follow "the third".
fn fault(incident: &Incident) -> String {
    match (incident.verdict.kind, incident.verdict.rule.as_deref()) {
        (Kind::Disk, Some("disk-full")) => "full disk".to_owned(),
        (Kind::Disk, _) => "disk fault".to_owned(),
        (Kind::Device, _) => "device fault".to_owned(),
        (Kind::Memory, _) => "time out of memory".to_owned(),
        (Kind::Offline, _) => "time offline".to_owned(),
        (Kind::Stalled, _) => "stall".to_owned(),
        (Kind::Environment, _) => format!("fault of this sort ({})", incident.fault().unwrap_or_default()),
        (kind, _) => kind.label().to_lowercase().replace("ci ", "CI "),
    }
}
