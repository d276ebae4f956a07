//! What goes on a wall.

use std::cmp::Reverse;

use fleetwatch_app::model::{WallCard, WallPage};
use fleetwatch_triage::{Cause, Window, incidents::Incident, text::list};
use itertools::Itertools;
use serde::Deserialize;

use super::{Lens, Member};
use crate::{config::Patterns, snapshot::SourceState};

/// More families than this share one panel.
const MOST_FAMILIES: usize = 32;

/// The wall's URL parameters: comma-separated lists. Teams, families and builders add up.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct WallScope {
    #[serde(alias = "teams")]
    team: String,
    #[serde(alias = "family")]
    families: String,
    #[serde(alias = "builder")]
    builders: String,
    #[serde(alias = "sources")]
    source: String,
}

impl<'a> Lens<'a> {
    /// An error names the parameter at fault: a typing mistake must not give a wall that is always calm.
    pub fn wall(self, scope: &WallScope) -> Result<WallPage, String> {
        let members = self.chosen(scope)?;
        let survey = self.survey(&members, Window::DAY);
        let mut families = survey.families();
        if families.len() > MOST_FAMILIES {
            families.truncate(MOST_FAMILIES - 1);
            families.push(survey.health("others", |name| families.iter().all(|family| family.name != name)));
        }
        let mut tiles = vec![Vec::new(); families.len()];
        for summary in self.in_order(members.iter().copied()).map(|member| self.summary(member)) {
            tiles[families.iter().position(|family| family.name == summary.family).unwrap_or(families.len() - 1)]
                .push(summary);
        }
        tiles.iter_mut().for_each(|tiles| tiles.sort_by_key(|tile| tile.standing));
        let open = survey.incidents.iter().copied().filter(|(_, incident)| incident.is_open());
        let open = open.sorted_by_key(|(_, incident)| {
            (incident.verdict.cause, incident.verdict.kind.is_absence(), Reverse(incident.opened))
        });
        let names = [&scope.team, &scope.families, &scope.builders, &scope.source]
            .into_iter()
            .flat_map(|text| items(text))
            .collect_vec();
        Ok(WallPage {
            scope: if names.is_empty() { "fleetwatch".to_owned() } else { list(&names, 2) },
            cards: open
                .filter_map(|(source, incident)| self.card(self.snapshot.source(source)?, incident, &members))
                .collect(),
            families: families.into_iter().zip(tiles).collect(),
        })
    }

    fn chosen(self, scope: &WallScope) -> Result<Vec<Member<'a>>, String> {
        let groups = &self.config.groups;
        let team = |name| {
            let known = || groups.teams.iter().map(|team| &team.name).join(", ");
            groups.team(name).ok_or_else(|| format!("team: there is no team `{name}`; the teams are [{}]", known()))
        };
        let teams: Vec<_> = items(&scope.team).map(team).try_collect()?;
        if let Some(name) = items(&scope.source).find(|name| self.snapshot.source_named(name).is_none()) {
            return Err(format!("source: there is no source `{name}`"));
        }
        let is_loaded = self.members().next().is_some();
        if let Some(name) =
            items(&scope.families).find(|name| is_loaded && self.members().all(|member| member.family() != *name))
        {
            return Err(format!("families: no builder is in a family `{name}`"));
        }
        let patterns = Patterns::try_from(items(&scope.builders).map(str::to_owned).collect_vec())
            .map_err(|error| format!("builders: {error}"))?;
        let everything = teams.is_empty() && patterns.is_empty() && scope.families.is_empty();
        let is_chosen = |member: &Member| {
            let in_source =
                scope.source.is_empty() || items(&scope.source).contains(&member.state.source.name.as_str());
            let by_name =
                || patterns.matches(member.name()) || teams.iter().any(|team| team.builders.matches(member.name()));
            in_source && (everything || by_name() || items(&scope.families).contains(&member.family()))
        };
        Ok(self.members().filter(Member::is_active).filter(is_chosen).collect())
    }

    fn card(self, state: &SourceState, incident: &Incident, members: &[Member]) -> Option<WallCard> {
        let is_hit = |member: &&Member| {
            incident.builders.iter().any(|hit| hit.builder == member.id() && hit.recovered.is_none())
        };
        let hit = members.iter().filter(|member| member.source() == state.held.source).filter(is_hit).collect_vec();
        // For a sick machine, only a build on that machine can show that it is well again.
        let can_tell = |worker| {
            incident.verdict.cause != Cause::Infra || incident.workers.iter().any(|sick| Some(*sick) == worker)
        };
        let rebuilds = hit.iter().filter(|_| !incident.verdict.kind.is_absence()).flat_map(|member| {
            let running = member.track.running().filter(|build| can_tell(build.worker));
            running
                .map(|build| member.track.usual_duration().map(|usual| build.started + usual - state.held.history.now))
        });
        let rebuilding = rebuilds.min_by_key(|left| (left.is_none(), *left));
        let builders = hit.iter().map(|member| member.name().to_owned()).collect_vec();
        (!builders.is_empty()).then(|| WallCard { incident: self.incident(state, incident), builders, rebuilding })
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}
