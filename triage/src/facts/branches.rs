//! Which branches are watched, and what the name of a branch says about it.

use std::{
    borrow::Borrow,
    fmt,
    sync::{Arc, LazyLock},
};

use itertools::Itertools;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::Patterns;

/// `release/22.x`, `stable-2`, `10.11` and `v3.x`. A version with three numbers, such as `v1.2.3`, is a tag.
static RELEASE: LazyLock<Regex> = LazyLock::new(|| {
    let named = r"(?:releases?|rel|stable|maint|maintenance|lts)(?:[/_.-]?v?[0-9][0-9a-z._-]*|/[^/]+)|release|stable";
    let numbered = r"v?[0-9]+\.(?:[0-9]+|x|[0-9]+\.x)(?:[_-](?:stable|maint|lts|branch))?";
    Regex::new(&format!("(?i)^(?:{named}|{numbered})$")).expect("a fixed pattern")
});

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BranchName(Arc<str>);

/// A source's `branch` and `branches` settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BranchSettings {
    pub main: Option<BranchName>,
    pub others: Option<Patterns>,
}

/// The branches whose builds count. Builds of any other are side builds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Branches {
    pub main: BranchName,
    pub settings: BranchSettings,
}

/// How likely a branch is to be the main one, by its name alone.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum NameRank {
    Other,
    Release,
    Development,
    Main,
}

impl Branches {
    /// The main branch is the configured one. Otherwise it is found among the branches of recent scheduled `builds`.
    pub fn found_among<'b>(&self, settings: &BranchSettings, builds: impl Iterator<Item = &'b BranchName>) -> Self {
        let counts = builds.filter(|name| !name.is_empty() && !is_a_review(name.as_str())).counts();
        // The present one counts double, so that two busy branches do not take turns.
        let claim = |name: &&BranchName| (rank(name.as_str()), counts[name] * if **name == self.main { 2 } else { 1 });
        let likeliest = counts.keys().copied().sorted().max_by_key(claim);
        let main = settings.main.as_ref().or(likeliest).unwrap_or(&self.main);
        Self { main: main.clone(), settings: settings.clone() }
    }

    /// The branch that a build of `name` counts for, if it is watched. No name means the repository's default branch.
    pub fn watched(&self, name: &BranchName) -> Option<BranchName> {
        if name.is_empty() {
            return Some(self.main.clone());
        }
        self.watches(name.as_str()).then(|| name.clone())
    }

    pub fn watches(&self, name: &str) -> bool {
        if name.is_empty() || name == self.main.as_str() {
            return true;
        }
        let name = short_name(name);
        // A second repository may call its main branch something else.
        let is_another_main = self.settings.main.is_none() && rank(name) == NameRank::Main;
        let is_named = match &self.settings.others {
            Some(patterns) => patterns.matches(name),
            None => rank(name) == NameRank::Release,
        };
        name == self.main.as_str() || is_another_main || is_named && !is_a_review(name)
    }
}

impl Default for Branches {
    fn default() -> Self {
        Self { main: "main".into(), settings: BranchSettings::default() }
    }
}

impl BranchName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The branch that GitHub keeps for a pull request.
    pub fn of_pull_request(number: u32) -> Self {
        format!("refs/pull/{number}/head").as_str().into()
    }
}

impl From<&str> for BranchName {
    fn from(name: &str) -> Self {
        Self(name.into())
    }
}

impl Borrow<str> for BranchName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for BranchName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The number in a branch such as `refs/pull/102/merge`, as GitHub, GitLab, Bitbucket and Gerrit name them.
pub fn pull_request_of(branch: &str) -> Option<u32> {
    let mut parts = branch.trim_start_matches("refs/").split('/');
    match parts.next()? {
        "pull" | "pr" | "merge-requests" | "pull-requests" => parts.next()?.parse().ok(),
        "changes" => parts.nth(1)?.parse().ok(),
        _ => None,
    }
}

/// Whether it is `main`, `master` or `trunk`.
pub fn has_a_main_name(branch: &str) -> bool {
    rank(branch) == NameRank::Main
}

fn is_a_review(branch: &str) -> bool {
    pull_request_of(branch).is_some() || short_name(branch).starts_with("refs/")
}

fn short_name(branch: &str) -> &str {
    branch.strip_prefix("refs/heads/").unwrap_or(branch)
}

fn rank(branch: &str) -> NameRank {
    match short_name(branch) {
        "main" | "master" | "trunk" => NameRank::Main,
        "develop" | "development" | "devel" | "dev" | "default" | "next" => NameRank::Development,
        name if RELEASE.is_match(name) => NameRank::Release,
        _ => NameRank::Other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn main_of(builds: &[&str]) -> String {
        let names = builds.iter().map(|name| BranchName::from(*name)).collect_vec();
        Branches::default().found_among(&BranchSettings::default(), names.iter()).main.to_string()
    }

    #[test]
    fn the_main_branch_is_found_by_its_name_and_then_by_its_builds() {
        assert_eq!(main_of(&["bb-fix", "bb-fix", "10.11", "10.11", "trunk"]), "trunk");
        assert_eq!(main_of(&["feature", "feature", "develop", "release/1"]), "develop");
        assert_eq!(main_of(&["bb-fix", "bb-fix", "bb-fix", "10.6", "10.11", "10.11"]), "10.11");
        assert_eq!(main_of(&["amd-staging", "amd-staging", "feature"]), "amd-staging");
        assert_eq!(main_of(&["refs/pull/1/merge", "refs/tags/v1", ""]), "main");
    }

    #[test]
    fn release_branches_are_watched_by_default_and_tags_and_reviews_are_not() {
        let watched = "main master refs/heads/main release/22.x releases/v2 release-1.4 10.11 3.x v1.2.x stable-2 stable REL_16_STABLE";
        for name in watched.split(' ') {
            assert!(Branches::default().watches(name), "{name}");
        }
        let others = "users/ann/fix bb-10.11-ann release-notes stable-sort release/22.x/fix v1.2.3 llvmorg-22.1.0 refs/pull/7/head";
        for name in others.split(' ') {
            assert!(!Branches::default().watches(name), "{name}");
        }
    }

    #[test]
    fn settings_replace_the_defaults() {
        let others = Some(vec!["amd/*".to_owned()].try_into().unwrap());
        let settings = BranchSettings { main: Some("staging".into()), others };
        let branches = Branches::default().found_among(&settings, [&"main".into()].into_iter());
        assert_eq!(
            ["staging", "amd/1", "main", "release/1"].map(|name| branches.watches(name)),
            [true, true, false, false]
        );
    }
}
