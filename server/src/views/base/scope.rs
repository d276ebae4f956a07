//! Which builders a request is about.

use fleetwatch_triage::facts::{BranchName, BuilderId, SourceId};
use foldhash::HashSet;

pub struct Scope {
    /// Such as a team's name.
    pub name: String,
    /// The parameters that ask for it, for links to carry on.
    pub query: String,
    /// Set if only one branch's builds are in view.
    pub branch: Option<BranchName>,
    pub teams: Vec<String>,
    /// The sources that the URL names, and those that its teams are limited to. Either is empty for all.
    pub(super) sources: Vec<String>,
    pub(super) sources_of_teams: Vec<String>,
    pub(super) builders: HashSet<(SourceId, BuilderId)>,
}

impl Scope {
    pub fn has(&self, source: SourceId, builder: BuilderId) -> bool {
        self.builders.contains(&(source, builder))
    }

    pub fn allows_source(&self, name: &str) -> bool {
        self.sources.is_empty() || self.sources.iter().any(|source| source == name)
    }

    /// Whether builders of the source would be in view if it had loaded them.
    pub fn may_have_builders_of(&self, name: &str) -> bool {
        self.allows_source(name)
            && (self.sources_of_teams.is_empty() || self.sources_of_teams.iter().any(|source| source == name))
    }
}
