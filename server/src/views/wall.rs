//! What goes on a wall.

use fleetwatch_app::model::{Frame, Theme, Tile, WallPage};
use fleetwatch_triage::text::list;
use itertools::Itertools;
use serde::Deserialize;

use super::{Lens, Member};
use crate::{config::Patterns, snapshot::SourceState};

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
    pub theme: Option<Theme>,
}

impl<'a> Lens<'a> {
    /// An error names the parameter at fault: a typing mistake must not give a wall that is always calm.
    pub fn wall(self, scope: &WallScope) -> Result<(Frame, WallPage), String> {
        let members = self.in_order(self.chosen(scope)?.into_iter()).collect_vec();
        let mut frame = self.frame();
        if !members.is_empty() {
            // A source that has none of these builders cannot make this wall stale. One that is not loaded yet may.
            let is_in_view = |state: &SourceState| {
                let may_be_named =
                    scope.source.is_empty() || items(&scope.source).contains(&state.source.name.as_str());
                members.iter().any(|member| member.source() == state.held.source)
                    || may_be_named && state.held.history.tracks.is_empty()
            };
            frame.sources.retain(|source| self.snapshot.source_named(&source.name).is_some_and(is_in_view));
        }
        let tile = |member: &Member| {
            let summary = self.summary(*member);
            Tile { name: summary.name, family: summary.family, link: summary.link, otherwise: summary.standing }
        };
        let lists = [&scope.team, &scope.families, &scope.builders, &scope.source];
        let names = lists.into_iter().flat_map(|text| items(text)).collect_vec();
        let page = WallPage {
            scope: if names.is_empty() { "fleetwatch".to_owned() } else { list(&names, 2) },
            tiles: members.iter().map(tile).collect(),
            troubles: self.troubles(&members),
            is_at_a_standstill: frame.sources.iter().any(|source| source.standstill.is_some()),
        };
        Ok((frame, page))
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
        for pattern in items(&scope.builders).filter(|_| is_loaded) {
            let alone = Patterns::try_from(vec![pattern.to_owned()]).map_err(|error| format!("builders: {error}"))?;
            if !self.members().any(|member| alone.matches(member.name())) {
                return Err(format!("builders: no builder matches `{pattern}`"));
            }
        }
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
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}
