//! How a fleet's repository is laid out: LLVM's by default.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    Patterns,
    facts::{Builder, Commit},
};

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
    /// Parts of the paths and function names that nearly every crash goes through.
    #[serde(default)]
    generic: Vec<String>,
    /// From the folder of a target's code to the words for it in builders' names and tags.
    #[serde(default)]
    targets: BTreeMap<String, Vec<String>>,
    /// The target that most builders name only because they run on it.
    usual_host: Option<String>,
    /// From a word in builders' names and tags to the projects and words of the commits that concern them.
    #[serde(default)]
    topics: BTreeMap<String, Vec<String>>,
    /// These come from the teams' own settings.
    #[serde(skip_deserializing)]
    pub(super) teams: Vec<TeamPaths>,
}

/// The code that a team looks after, and the builders that test it.
#[derive(Clone, Debug, Serialize)]
pub struct TeamPaths {
    pub builders: Patterns,
    pub paths: Patterns,
}

impl Layout {
    pub fn with_teams(self, teams: Vec<TeamPaths>) -> Self {
        Self { teams, ..self }
    }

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

    /// Whether it is a project that is built on no other.
    pub fn is_the_base(&self, project: Option<&str>) -> bool {
        project.and_then(|project| self.built_on.get(project)).is_some_and(Vec::is_empty)
    }

    pub fn is_usual_host(&self, target: &str) -> bool {
        self.usual_host.as_deref() == Some(target)
    }

    pub fn is_generic(&self, path_or_function: &str) -> bool {
        self.generic.iter().any(|part| path_or_function.contains(part))
    }

    /// The target whose folder a path is in.
    pub fn target_of_path(&self, path: &str) -> Option<&str> {
        path.split('/').find_map(|folder| Some(self.targets.get_key_value(folder)?.0.as_str()))
    }

    /// The target that a word of a builder's name stands for. The longest match counts, so that `arm64` is not `arm`.
    pub fn target_of_word(&self, word: &str) -> Option<&str> {
        let names = self.targets.iter().flat_map(|(target, names)| names.iter().map(move |name| (target, name)));
        let (target, _) = names.filter(|(_, name)| is_form_of(word, name)).max_by_key(|(_, name)| name.len())?;
        Some(target)
    }

    pub fn topics_of_word(&self, word: &str) -> impl Iterator<Item = &String> {
        self.topics.iter().filter(move |(name, _)| is_form_of(word, name)).flat_map(|(_, topics)| topics)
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

/// As `ppc64le` is of `ppc`.
fn is_form_of(word: &str, name: &str) -> bool {
    word.strip_prefix(name).is_some_and(|rest| rest.chars().next().is_none_or(|next| next.is_ascii_digit()))
}

impl Default for Layout {
    fn default() -> Self {
        toml::from_str(include_str!("../../../data/llvm.toml")).expect("a test reads LLVM's layout")
    }
}
