//! Turns the parameters of a URL into the builders that they pick.

use fleetwatch_triage::{Patterns, facts::BranchName, text::list};
use foldhash::HashSet;
use itertools::Itertools;

use super::{BuilderRef, Lens, Scope};

/// Each pattern is compiled, which takes memory.
const MOST_PATTERNS: usize = 50;
const LONGEST_PATTERN: usize = 200;
const MOST_NAMES: usize = 500;

/// What a URL's parameters ask for. Teams, families, builders and webhooks add up, and sources and a branch narrow them.
#[derive(Default)]
pub struct Selection {
    teams: Vec<String>,
    families: Vec<String>,
    builders: Vec<String>,
    sources: Vec<String>,
    webhooks: Vec<String>,
    branches: Vec<String>,
}

impl Selection {
    /// A team's builders, on the same sources and branch as this selection.
    pub fn of_team(&self, name: &str) -> Self {
        Self {
            teams: vec![name.to_owned()],
            sources: self.sources.clone(),
            branches: self.branches.clone(),
            ..Self::default()
        }
    }

    pub fn webhook(name: &str) -> Self {
        Self { webhooks: vec![name.to_owned()], ..Self::default() }
    }

    /// Takes a parameter's comma-separated list, and returns false if the parameter is about something else.
    pub fn take(&mut self, key: &str, value: &str) -> bool {
        let list = match key {
            "team" | "teams" => &mut self.teams,
            "family" | "families" => &mut self.families,
            "builder" | "builders" => &mut self.builders,
            "source" | "sources" => &mut self.sources,
            "webhook" => &mut self.webhooks,
            "branch" => &mut self.branches,
            _ => return false,
        };
        list.extend(value.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned));
        true
    }

    fn lists(&self) -> impl Iterator<Item = (&'static str, &Vec<String>)> {
        let all = [
            ("team", &self.teams),
            ("families", &self.families),
            ("builders", &self.builders),
            ("webhook", &self.webhooks),
            ("source", &self.sources),
            ("branch", &self.branches),
        ];
        all.into_iter().filter(|(_, list)| !list.is_empty())
    }
}

/// `None` for every builder. An error names the parameter: a typing mistake must not give a page that is always calm.
pub fn scope_of(lens: Lens, selection: &Selection) -> Result<Option<Scope>, String> {
    if selection.lists().next().is_none() {
        return Ok(None);
    }
    if selection.lists().map(|(_, list)| list.len()).sum::<usize>() > MOST_NAMES {
        return Err(format!("builders: give at most {MOST_NAMES} names; a team can stand for more"));
    }
    let everyone = Lens { scope: None, ..lens };
    let groups = &lens.config.groups;
    let mut patterns = Vec::new();
    let mut teams = Vec::new();
    for name in &selection.teams {
        let known = || groups.teams.iter().map(|team| &team.name).join(", ");
        let missing = || format!("team: there is no team `{name}`; the teams are [{}]", known());
        teams.push(groups.team(name).ok_or_else(missing)?);
    }
    if let Some(name) = selection.sources.iter().find(|name| lens.snapshot.source_named(name).is_none()) {
        return Err(format!("source: there is no source `{name}`"));
    }
    let is_loaded = everyone.builders().next().is_some();
    let branch = branch_of(lens, selection, is_loaded)?;
    let is_empty = |family: &&String| is_loaded && everyone.builders().all(|builder| builder.family() != *family);
    if let Some(name) = selection.families.iter().find(is_empty) {
        return Err(format!("families: no builder is in a family `{name}`"));
    }
    // A whole name is never read as a pattern.
    let texts = selection
        .builders
        .iter()
        .filter(|text| everyone.builders().all(|builder| builder.name() != *text))
        .collect_vec();
    if texts.iter().filter(|text| is_loaded || text.contains('*')).count() > MOST_PATTERNS
        || texts.iter().any(|text| text.len() > LONGEST_PATTERN)
    {
        return Err(format!(
            "builders: give at most {MOST_PATTERNS} patterns, of at most {LONGEST_PATTERN} characters"
        ));
    }
    for text in texts {
        let pattern = Patterns::try_from(vec![text.clone()]).map_err(|error| format!("builders: {error}"))?;
        if is_loaded && !everyone.builders().any(|builder| pattern.matches(builder.name())) {
            return Err(format!("builders: no builder matches `{text}`"));
        }
        patterns.push(pattern);
    }
    let mut webhooks = Vec::new();
    for name in &selection.webhooks {
        let webhook = lens.config.webhooks.iter().find(|webhook| webhook.name == *name);
        webhooks.push(webhook.ok_or_else(|| format!("webhook: there is no webhook `{name}`"))?);
    }
    let is_picked = |builder: &BuilderRef| {
        selection.teams.len() + selection.families.len() + selection.builders.len() + webhooks.len() == 0
            || webhooks
                .iter()
                .any(|webhook| webhook.covers(&builder.state.source.name, builder.name(), builder.family()))
            || teams.iter().any(|team| team.has(&builder.state.source.name, builder.name()))
            || patterns.iter().any(|pattern| pattern.matches(builder.name()))
            || selection.builders.iter().any(|name| name == builder.name())
            || selection.families.iter().any(|name| name == builder.family())
    };
    let picks_only_teams = selection.families.len() + selection.builders.len() + webhooks.len() == 0;
    let is_limited = picks_only_teams && teams.iter().all(|team| !team.sources.is_empty());
    let pairs = selection.lists().map(|(key, list)| (key, list.join(","))).collect_vec();
    let mut scope = Scope {
        name: list(&selection.lists().flat_map(|(_, list)| list).collect_vec(), 2),
        query: serde_urlencoded::to_string(pairs).unwrap_or_default(),
        branch: branch.clone(),
        teams: selection.teams.clone(),
        sources: selection.sources.clone(),
        sources_of_teams: teams.iter().filter(|_| is_limited).flat_map(|team| team.sources.clone()).collect(),
        builders: HashSet::default(),
    };
    let builders = everyone.builders().filter(|builder| scope.allows_source(&builder.state.source.name));
    let builds_the_branch =
        |builder: &BuilderRef| branch.as_ref().is_none_or(|branch| builder.track.branches().contains(branch));
    scope.builders =
        builders.filter(is_picked).filter(builds_the_branch).map(|builder| (builder.source(), builder.id())).collect();
    Ok(Some(scope))
}

fn branch_of(lens: Lens, selection: &Selection, is_loaded: bool) -> Result<Option<BranchName>, String> {
    let Some(name) = selection.branches.iter().unique().at_most_one().map_err(|_| "branch: give only one")? else {
        return Ok(None);
    };
    let built =
        lens.snapshot.sources.iter().flat_map(|state| state.held.history.built_branches()).unique().collect_vec();
    if is_loaded && built.iter().all(|branch| branch.as_str() != name) {
        return Err(format!(
            "branch: `{name}` is not watched, or has no builds; the branches are [{}]",
            built.iter().join(", ")
        ));
    }
    Ok(Some(name.as_str().into()))
}
