//! Families and teams: named sets of builders.

use anyhow::{Result, ensure};
use fleetwatch_triage::{
    Patterns,
    cause::TeamPaths,
    facts::{Builder, Commit},
};
use serde::Deserialize;

use super::{Source, mention::Mentions, unique};

/// LLVM's families by builder name. The first that matches wins, so the narrow ones come first.
const BUILT_IN: [(&str, &[&str]); 17] = [
    (
        "amdgpu-offload",
        &["amdgpu-*", "*-amdgpu-*", "openmp-offload-rhel-*", "openmp-offload-sles-*", "*-hip-*", "hip-*", "*-rocm-*"],
    ),
    ("sanitizer", &["sanitizer-*"]),
    // Other builders' names end in `-release` for their build type; the `release` tag tells them apart.
    ("release", &[]),
    ("docs", &["*-docs"]),
    ("lldb", &["lldb-*"]),
    ("flang", &["flang-*", "*-flang-*"]),
    ("libc", &["libc-*"]),
    ("mlir", &["mlir-*", "*-mlir-*"]),
    ("bolt", &["bolt-*"]),
    ("polly", &["polly-*", "*-polly-*"]),
    ("openmp", &["openmp-*"]),
    ("lld", &["lld-*", "ppc64le-lld-*"]),
    ("premerge", &["premerge-*"]),
    ("ml-opt", &["ml-opt-*"]),
    ("fuchsia", &["fuchsia-*"]),
    ("clang", &["clang-*", "clangd-*", "llvm-clang-*"]),
    ("llvm", &["llvm-*"]),
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Family {
    pub name: String,
    pub builders: Patterns,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Team {
    pub name: String,
    /// Empty for all.
    #[serde(default)]
    pub sources: Vec<String>,
    pub builders: Patterns,
    /// A culprit that touches these is the team's own.
    #[serde(default)]
    pub paths: Patterns,
    pub contact: Option<String>,
    #[serde(default)]
    pub mention: Mentions,
}

impl Team {
    pub fn covers_source(&self, source: &str) -> bool {
        self.sources.is_empty() || self.sources.iter().any(|name| name == source)
    }

    pub fn has(&self, source: &str, builder: &str) -> bool {
        self.covers_source(source) && self.builders.matches(builder)
    }

    pub fn owns(&self, commit: &Commit) -> bool {
        commit.files.iter().any(|file| self.paths.matches(file))
    }
}

/// What the teams' settings say of which code each builder is for.
pub(super) fn team_paths(teams: &[Team]) -> Vec<TeamPaths> {
    let with_paths = teams.iter().filter(|team| !team.paths.is_empty());
    with_paths.map(|team| TeamPaths { builders: team.builders.clone(), paths: team.paths.clone() }).collect()
}

pub struct Groups {
    /// The configured ones, and then the built-in ones.
    families: Vec<Family>,
    pub teams: Vec<Team>,
}

impl Groups {
    pub(super) fn new(mut families: Vec<Family>, teams: Vec<Team>) -> Result<Self> {
        unique("family", families.iter().map(|family| family.name.as_str()))?;
        unique("team", teams.iter().map(|team| team.name.as_str()))?;
        let mut names = families.iter().map(|family| &family.name).chain(teams.iter().map(|team| &team.name));
        ensure!(names.all(|name| !name.trim().is_empty()), "each family and team needs a name");
        for (name, patterns) in BUILT_IN {
            let patterns: Vec<String> = patterns.iter().map(|pattern| (*pattern).to_owned()).collect();
            families.push(Family { name: name.to_owned(), builders: patterns.try_into()? });
        }
        Ok(Self { families, teams })
    }

    pub fn family<'a>(&'a self, builder: &'a Builder) -> &'a str {
        let is_release = |family: &Family| family.name == "release" && builder.tags.iter().any(|tag| tag == "release");
        let named = self.families.iter().find(|family| family.builders.matches(&builder.name) || is_release(family));
        named.map(|family| &family.name).or(builder.tags.first()).map_or("other", String::as_str)
    }

    /// Sorts families: configured and built-in ones in their order, then the others by name.
    pub fn rank<'n>(&self, family: &'n str) -> (usize, &'n str) {
        (self.families.iter().position(|known| known.name == family).unwrap_or(usize::MAX), family)
    }

    pub fn team(&self, name: &str) -> Option<&Team> {
        self.teams.iter().find(|team| team.name == name)
    }

    pub fn teams_of(&self, source: &str, builder: &str) -> impl Iterator<Item = &Team> {
        self.teams.iter().filter(move |team| team.has(source, builder))
    }

    pub fn configured_families(&self) -> &[Family] {
        &self.families[..self.families.len() - BUILT_IN.len()]
    }

    pub(super) fn check(&self, sources: &[Source]) -> Result<()> {
        for team in &self.teams {
            for name in &team.sources {
                let is_known = sources.iter().any(|source| source.name == *name);
                ensure!(is_known, "team `{}`: there is no source `{name}`", team.name);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_matching_family_wins_and_then_the_first_tag() {
        let own = Family { name: "riscv".into(), builders: vec!["*-riscv*".to_owned()].try_into().unwrap() };
        let groups = Groups::new(vec![own], Vec::new()).unwrap();
        for (name, tags, family) in [
            ("libc-riscv64-debian", &["libc"][..], "riscv"),
            ("amdgpu-clang-flang", &["flang"], "amdgpu-offload"),
            ("clang-hip-vega20", &["clang"], "amdgpu-offload"),
            ("openmp-offload-cuda-runtime", &["openmp"], "openmp"),
            ("lld-x86_64-win-release", &["lld", "release"], "release"),
            ("flang-aarch64-release", &["flang"], "flang"),
            ("intel-sycl-gpu", &["sycl", "gpu"], "sycl"),
            ("profcheck", &[], "other"),
        ] {
            let tags = tags.iter().map(|tag| (*tag).to_owned()).collect();
            assert_eq!(groups.family(&Builder { name: name.into(), tags, ..Builder::default() }), family, "{name}");
        }
    }
}
