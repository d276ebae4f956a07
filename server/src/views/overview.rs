//! The overview and family pages.

use std::cmp::Reverse;

use fleetwatch_app::model::{FamilyPage, IncidentView, Link, OverviewPage};
use fleetwatch_triage::{State, Window, facts::BuilderId, incidents::Incident};
use itertools::Itertools;

use super::{Lens, Member};
use crate::snapshot::SourceState;

const WORST_BUILDERS: usize = 12;
const MOST_INCIDENTS: usize = 15;

impl Lens<'_> {
    pub fn overview(self, window: Window, with_inactive: bool) -> OverviewPage {
        let members = self.members().collect_vec();
        let survey = self.survey(&members, window);
        let (shown, hidden): (Vec<Member>, Vec<_>) =
            members.iter().partition(|member| with_inactive || member.is_active());
        let families = survey.families().into_iter().map(|health| {
            let link = format!("{}?window={window}", self.links.family(&health.name));
            (health, link)
        });
        let open = survey.incidents.iter().filter(|(_, whole)| whole.is_open() && !whole.verdict.kind.is_absence());
        let open = open.filter_map(|(source, whole)| {
            let state = self.snapshot.source(*source)?;
            let seen = self.seen(state, whole).filter(Incident::is_open)?;
            let builders = seen.still_broken().map(|hit| self.builder_link(state, hit.builder).text).collect();
            Some(IncidentView { builders, ..self.incident(state, &seen) })
        });
        OverviewPage {
            window,
            fleet: survey.whole("all builders"),
            families: families.collect(),
            worst: survey.worst(WORST_BUILDERS, window),
            builders: self.lines(shown.into_iter()),
            hidden_inactive: hidden.len(),
            incidents: open.sorted_by_key(|incident| Reverse((incident.builders.len(), incident.opened_at))).collect(),
            offline: self.snapshot.sources.iter().flat_map(|state| self.workers_away(state)).collect(),
        }
    }

    /// Those that an active builder lacks, even if it still has another.
    fn workers_away(self, state: &SourceState) -> Vec<Link> {
        let held = &state.held;
        let at_fault = self
            .members()
            .filter(|member| member.source() == held.source)
            .flat_map(|member| &member.status.absent)
            .map(|absence| absence.worker);
        let is_missed = |id: &BuilderId| {
            let is_active = held.statuses.get(id.0 as usize).is_some_and(|status| status.state != State::Inactive);
            self.has(held.source, *id)
                && is_active
                && held.history.workers.iter().any(|other| other.connected && other.builders.contains(id))
        };
        let beside =
            held.history.workers.iter().filter(|worker| !worker.connected && worker.builders.iter().any(is_missed));
        at_fault.chain(beside.map(|worker| worker.id)).unique().filter_map(|id| self.worker_link(state, id)).collect()
    }

    pub fn family(self, name: &str, window: Window, with_all: bool) -> Option<FamilyPage> {
        // A family's page is about all of it, whatever else is in view.
        let members = Self { scope: None, ..self }.members().filter(|member| member.family() == name).collect_vec();
        members.first()?;
        let survey = self.survey(&members, window);
        let incidents = survey.incidents.iter().filter_map(|(source, whole)| {
            let state = self.snapshot.source(*source)?;
            let seen = whole.seen_from(|id| state.family(id) == name, &state.held.history, &state.held.judgements)?;
            Some((state, seen))
        });
        let mut incidents = incidents.sorted_by_key(|(_, seen)| Reverse((seen.is_open(), seen.opened))).collect_vec();
        let hidden = incidents.split_off(if with_all { incidents.len() } else { incidents.len().min(MOST_INCIDENTS) });
        Some(FamilyPage {
            window,
            health: survey.whole(name),
            rows: survey.worst(100, window),
            builders: self.lines(members.iter().copied().filter(Member::is_active)),
            incidents: incidents.iter().map(|(state, seen)| self.incident(state, seen)).collect(),
            more_incidents: hidden.len(),
        })
    }
}
