//! The overview and family pages.

use std::cmp::Reverse;

use fleetwatch_app::model::{BuilderCounts, FamilyPage, IncidentView, OverviewPage};
use fleetwatch_triage::{Cause, Window};
use itertools::Itertools;

use crate::views::{
    base::{BuilderRef, Lens},
    figures::period_stats,
    incidents::incident,
    present::{problems, problems::Situation, summary},
};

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
    let situation = Situation::of(lens);
    let mut incidents = Vec::new();
    let mut offline = Vec::new();
    let mut other_problems = Vec::new();
    for (state, problem) in situation.problems() {
        if let Some(worker) = problem.absent_worker() {
            offline.extend(lens.worker_link(state, worker));
        } else if let Some(view) = problems::view(lens, state, problem).filter(|view| view.cause != Cause::Flaky) {
            match problem.incident() {
                Some(seen) => {
                    incidents.push(IncidentView { builders: view.builders, ..incident::view(lens, state, seen) })
                }
                None => other_problems.push(view),
            }
        }
    }
    incidents.sort_by_key(|incident| Reverse((incident.builders.len(), incident.opened_at)));
    OverviewPage {
        window,
        fleet: stats.whole("all builders"),
        families: families.collect(),
        worst: stats.worst(WORST_BUILDERS, window),
        builders: summary::lines(lens, shown.into_iter()),
        hidden_inactive: hidden.len(),
        counts: situation.counts,
        not_known: situation.not_known,
        incidents,
        offline,
        other_problems,
    }
}

pub fn family_page(lens: Lens, name: &str, window: Window, with_all: bool) -> Option<FamilyPage> {
    let builders = lens.builders().filter(|builder| builder.family() == name).collect_vec();
    if builders.is_empty() {
        return None;
    }
    let stats = period_stats::of_window(lens, &builders, window);
    let incidents = stats.incidents.iter().filter_map(|(source, whole)| {
        let state = lens.snapshot.source(*source)?;
        let is_in_view = |id| state.family(id) == name && lens.has(*source, id);
        let seen = whole.seen_from(is_in_view, &state.held.history, &state.held.judgements)?;
        Some((state, seen))
    });
    let mut incidents = incidents.sorted_by_key(|(_, seen)| Reverse((seen.is_open(), seen.opened))).collect_vec();
    let hidden = incidents.split_off(if with_all { incidents.len() } else { incidents.len().min(MOST_INCIDENTS) });
    Some(FamilyPage {
        window,
        counts: BuilderCounts::of(builders.iter().map(|builder| builder.status)),
        health: stats.whole(name),
        rows: stats.worst(100, window),
        builders: summary::lines(lens, builders.iter().copied().filter(BuilderRef::is_active)),
        incidents: incidents.iter().map(|(state, seen)| incident::view(lens, state, seen)).collect(),
        more_incidents: hidden.len(),
    })
}
