//! The overview and family pages.

use std::cmp::Reverse;

use fleetwatch_app::model::{FamilyPage, OverviewPage};
use fleetwatch_triage::{Cause, Window};
use itertools::Itertools;

use super::{Lens, Member};

const WORST_BUILDERS: usize = 12;
const MOST_INCIDENTS: usize = 15;

impl Lens<'_> {
    pub fn overview(self, window: Window, with_inactive: bool) -> OverviewPage {
        let members = self.members().collect_vec();
        let survey = self.survey(&members, window);
        let (shown, hidden): (Vec<Member>, Vec<_>) =
            members.iter().partition(|member| with_inactive || member.is_active());
        let families = survey.families().into_iter().map(|health| {
            let link = self.links.family(&health.name);
            (health, link)
        });
        let open = survey
            .incidents
            .iter()
            .copied()
            .filter(|(_, incident)| incident.is_open() && incident.verdict.cause != Cause::Infra);
        OverviewPage {
            window,
            fleet: survey.whole("all builders"),
            families: families.collect(),
            worst: survey.worst(WORST_BUILDERS),
            builders: self.lines(shown.into_iter()),
            hidden_inactive: hidden.len(),
            incidents: self.incidents(open.sorted_by_key(|(_, incident)| Reverse(incident.opened))),
        }
    }

    pub fn family(self, name: &str, window: Window) -> Option<FamilyPage> {
        let members = self.members().filter(|member| member.family() == name).collect_vec();
        members.first()?;
        let survey = self.survey(&members, window);
        let incidents = survey
            .incidents
            .iter()
            .copied()
            .sorted_by_key(|(_, incident)| Reverse((incident.is_open(), incident.opened)));
        Some(FamilyPage {
            window,
            health: survey.whole(name),
            rows: survey.worst(100),
            builders: self.lines(members.iter().copied().filter(Member::is_active)),
            incidents: self.incidents(incidents.take(MOST_INCIDENTS)),
        })
    }
}
