//! The overview and family pages.

use std::cmp::Reverse;

use fleetwatch_app::model::{FamilyPage, IncidentView, Link, OverviewPage};
use fleetwatch_triage::{State, Window, facts::BuilderId, incidents::Incident};
use itertools::Itertools;

use super::{BuilderRef, Lens, incident, period_stats, summary};
use crate::snapshot::SourceState;

const WORST_BUILDERS: usize = 12;
const MOST_INCIDENTS: usize = 15;

pub fn page(lens: Lens, window: Window, with_inactive: bool) -> OverviewPage {
    let builders = lens.builders().collect_vec();
    let stats = period_stats::of_window(lens, &builders, window);
    let (shown, hidden): (Vec<BuilderRef>, Vec<_>) =
        builders.iter().partition(|builder| with_inactive || builder.is_active());
    let families = stats.families().into_iter().map(|health| {
        let link = format!("{}?window={window}", lens.links.family(&health.name));
        (health, link)
    });
    let open = stats.incidents.iter().filter(|(_, whole)| whole.is_open() && !whole.verdict.kind.is_absence());
    let open = open.filter_map(|(source, whole)| {
        let state = lens.snapshot.source(*source)?;
        let seen = lens.seen(state, whole).filter(Incident::is_open)?;
        let builders = seen.still_broken().map(|hit| lens.builder_link(state, hit.builder).text).collect();
        Some(IncidentView { builders, ..incident::view(lens, state, &seen) })
    });
    OverviewPage {
        window,
        fleet: stats.whole("all builders"),
        families: families.collect(),
        worst: stats.worst(WORST_BUILDERS, window),
        builders: summary::lines(lens, shown.into_iter()),
        hidden_inactive: hidden.len(),
        incidents: open.sorted_by_key(|incident| Reverse((incident.builders.len(), incident.opened_at))).collect(),
        offline: lens.snapshot.sources.iter().flat_map(|state| workers_away(lens, state)).collect(),
    }
}

/// Those that an active builder lacks, even if it still has another.
fn workers_away(lens: Lens, state: &SourceState) -> Vec<Link> {
    let held = &state.held;
    let at_fault = lens
        .builders()
        .filter(|builder| builder.source() == held.source)
        .flat_map(|builder| &builder.status.absent)
        .map(|absence| absence.worker);
    let is_missed = |id: &BuilderId| {
        let is_active = held.statuses.get(id.0 as usize).is_some_and(|status| status.state != State::Inactive);
        lens.has(held.source, *id)
            && is_active
            && held.history.workers.iter().any(|other| other.connected && other.builders.contains(id))
    };
    let beside =
        held.history.workers.iter().filter(|worker| !worker.connected && worker.builders.iter().any(is_missed));
    at_fault.chain(beside.map(|worker| worker.id)).unique().filter_map(|id| lens.worker_link(state, id)).collect()
}

pub fn family_page(lens: Lens, name: &str, window: Window, with_all: bool) -> Option<FamilyPage> {
    // A family's page is about all of it, whatever else is in view.
    let builders = Lens { scope: None, ..lens }.builders().filter(|builder| builder.family() == name).collect_vec();
    if builders.is_empty() {
        return None;
    }
    let stats = period_stats::of_window(lens, &builders, window);
    let incidents = stats.incidents.iter().filter_map(|(source, whole)| {
        let state = lens.snapshot.source(*source)?;
        let seen = whole.seen_from(|id| state.family(id) == name, &state.held.history, &state.held.judgements)?;
        Some((state, seen))
    });
    let mut incidents = incidents.sorted_by_key(|(_, seen)| Reverse((seen.is_open(), seen.opened))).collect_vec();
    let hidden = incidents.split_off(if with_all { incidents.len() } else { incidents.len().min(MOST_INCIDENTS) });
    Some(FamilyPage {
        window,
        health: stats.whole(name),
        rows: stats.worst(100, window),
        builders: summary::lines(lens, builders.iter().copied().filter(BuilderRef::is_active)),
        incidents: incidents.iter().map(|(state, seen)| incident::view(lens, state, seen)).collect(),
        more_incidents: hidden.len(),
    })
}
