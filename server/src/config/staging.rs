//! Which builders are on trial, and what makes one ready for production.

use anyhow::{Result, ensure};
use fleetwatch_triage::{Patterns, Span, facts::Builder, status::Limits};
use serde::Deserialize;

use super::Source;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Staging {
    /// `None` for those with `staging` in their name or address.
    sources: Option<Vec<String>>,
    pub builders: Patterns,
    days: u16,
    /// Shares, of all builds and of the time.
    false_alarms: f64,
    offline: f64,
    commits_per_build: f64,
}

/// `docs/configuration.md` gives the reasons.
impl Default for Staging {
    fn default() -> Self {
        Self {
            sources: None,
            builders: Patterns::default(),
            days: 7,
            false_alarms: 0.2,
            offline: 0.05,
            commits_per_build: 10.0,
        }
    }
}

impl Staging {
    pub fn has(&self, source: &Source, builder: &Builder) -> bool {
        let is_on_a_staging_master = match &self.sources {
            Some(names) => names.contains(&source.name),
            None => source.name.to_lowercase().contains("staging") || source.home().contains("staging"),
        };
        is_on_a_staging_master
            || self.builders.matches(&builder.name)
            || builder.tags.iter().any(|tag| tag == "staging")
    }

    pub fn limits(&self) -> Limits {
        let Self { false_alarms, offline, commits_per_build, .. } = *self;
        Limits { trial: Span::days(self.days.into()), false_alarms, offline, commits_per_build }
    }

    pub(super) fn check(&self, sources: &[Source]) -> Result<()> {
        ensure!((1..=14).contains(&self.days), "staging.days must be from 1 to 14");
        for (key, share) in [("false_alarms", self.false_alarms), ("offline", self.offline)] {
            ensure!((0.0..=1.0).contains(&share), "staging.{key} is a share from 0 to 1: write 0.2 for 20%");
        }
        ensure!(self.commits_per_build >= 1.0, "staging.commits_per_build must be at least 1");
        for name in self.sources.iter().flatten() {
            ensure!(sources.iter().any(|source| source.name == *name), "staging.sources: there is no source `{name}`");
        }
        Ok(())
    }
}
