//! How a fleet's repository is laid out: LLVM's by default.

use crate::facts::{Builder, Commit};

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Layout {
    /// The folder that builders check the repository out into.
    checkout: Option<String>,
    /// Top-level folders that every project is built with.
    #[serde(default)]
    shared: Vec<String>,
    #[serde(default)]
    built_on: BTreeMap<String, Vec<String>>,
    /// From part of a test suite's name to the folder of its tests.
    #[serde(default)]
    suites: BTreeMap<String, String>,
}

impl Layout {
    /// The part of a path that lies inside the repository, as far as that can be told.
    pub fn inside<'p>(&self, path: &'p str) -> &'p str {
        let checkout = self.checkout.as_ref().and_then(|name| path.rsplit_once(&format!("{name}/")));
        checkout.map_or(path, |(_, inside)| inside)
    }

    pub fn is_project(&self, folder: &str) -> bool {
        self.built_on.contains_key(folder)
    }

    pub fn is_shared(&self, folder: &str) -> bool {
        self.shared.iter().any(|shared| shared == folder)
    }

    /// Whether a commit starts the builder, or changes a folder that every build uses.
    pub fn reaches(&self, commit: &Commit, builder: &Builder) -> bool {
        builder.is_triggered_by(commit)
            || builder.checks_out(commit) && commit.projects().any(|folder| self.is_shared(folder))
    }

    pub fn is_built_on(&self, project: &str, folder: &str) -> bool {
        self.is_shared(folder)
            || self.built_on.get(project).is_some_and(|bases| bases.iter().any(|base| base == folder))
    }

    pub fn folder_of_suite(&self, suite: &str) -> String {
        let suite = suite.to_lowercase();
        let listed = self.suites.iter().filter(|(part, _)| suite.contains(&part.to_lowercase()));
        match listed.max_by_key(|(part, _)| part.len()) {
            Some((_, folder)) => folder.clone(),
            None => suite.split(['-', ' ']).next().unwrap_or_default().to_owned(),
        }
    }
}

impl Default for Layout {
    fn default() -> Self {
        toml::from_str(include_str!("../../../data/llvm.toml")).expect("a test reads LLVM's layout")
    }
}
