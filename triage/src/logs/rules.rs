//! The rules that give log lines their meaning: the built-in TOML files and a user's own.

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::{
    keywords,
    rule::{Groups, Role, Rule, RuleSpec},
    rule_index::RuleIndex,
};

const BUILT_IN: [&str; 10] = [
    include_str!("../../rules/sections.toml"),
    include_str!("../../rules/tests.toml"),
    include_str!("../../rules/context.toml"),
    include_str!("../../rules/hosts.toml"),
    include_str!("../../rules/code.toml"),
    include_str!("../../rules/machine.toml"),
    include_str!("../../rules/system.toml"),
    include_str!("../../rules/tools.toml"),
    include_str!("../../rules/stops.toml"),
    include_str!("../../rules/vague.toml"),
];

/// A line that only gives a file draws attention if its keywords are this long.
const TELLING_WORD: usize = 6;

/// All rules in order of priority.
pub struct RuleSet {
    rules: Vec<Rule>,
    /// The rules that draw attention to a line.
    primary: RuleIndex,
    /// Those that matter only on a line that has drawn attention. Their keywords are too common to look for in every line.
    secondary: RuleIndex,
}

/// A rule that matched a line.
pub struct Match<'r> {
    pub rule: &'r Rule,
    /// The rule's place: the lowest wins.
    pub priority: usize,
    pub groups: Groups<'r>,
}

impl RuleSet {
    /// The user's rules, then the built-in ones that are not disabled.
    pub fn new(own: Vec<RuleSpec>, disabled: &[String]) -> Result<Self> {
        let built_in = built_in()?;
        if let Some(name) = disabled.iter().find(|name| built_in.iter().all(|rule| rule.name != **name)) {
            let known = built_in.iter().map(|rule| &rule.name).join(", ");
            bail!("disabled_rules: there is no rule `{name}`; the built-in rules are {known}");
        }
        let mut rules = Vec::new();
        for spec in own {
            let name = spec.name.clone();
            rules.push(Rule::own(spec).with_context(|| format!("rule `{name}`"))?);
        }
        if let Some(name) = rules.iter().map(|rule| &rule.spec.name).duplicates().next() {
            bail!("rule `{name}` is defined twice; rename one of them");
        }
        // A user's rule replaces a built-in one of its name, so that a new built-in rule never stops a start.
        let replaced = rules.iter().map(|rule| rule.spec.name.clone()).collect_vec();
        let enabled =
            built_in.into_iter().filter(|rule| !disabled.contains(&rule.name) && !replaced.contains(&rule.name));
        rules.extend(enabled.map(Rule::built_in));
        Self::index(rules)
    }

    fn index(rules: Vec<Rule>) -> Result<Self> {
        let mut primary = Vec::new();
        let mut secondary = Vec::new();
        for (place, rule) in rules.iter().enumerate() {
            let words = rule.keywords()?;
            let is_secondary = match rule.spec.role {
                Role::Harmless | Role::Aftermath | Role::Retry => true,
                Role::Location => words.as_ref().is_some_and(|words| keywords::shortest(words) < TELLING_WORD),
                _ => false,
            };
            if is_secondary {
                secondary.push((place, words));
            } else {
                primary.push((place, words));
            }
        }
        Ok(Self { rules, primary: RuleIndex::new(primary), secondary: RuleIndex::new(secondary) })
    }

    /// Changes whenever a rule does, so that stored logs can be read again.
    pub fn fingerprint(&self) -> String {
        let specs = self.specs().collect_vec();
        let digest = Sha256::digest(serde_json::to_vec(&specs).unwrap_or_default());
        digest[..8].iter().map(|byte| format!("{byte:02x}")).join("")
    }

    pub fn specs(&self) -> impl Iterator<Item = &RuleSpec> {
        self.rules.iter().map(|rule| &rule.spec)
    }

    /// What to try when the named rule has fired.
    pub fn hint(&self, name: &str) -> Option<&str> {
        self.rules.iter().find(|rule| rule.spec.name == name)?.spec.hint.as_deref()
    }

    /// The places of the rules that could draw attention to a line: none for nearly every line, and quick.
    pub(super) fn candidates(&self, line: &[u8]) -> Vec<usize> {
        self.primary.candidates(line)
    }

    pub(super) fn any_matches(&self, candidates: &[usize], line: &[u8]) -> bool {
        candidates.iter().any(|place| self.rules[*place].apply(line).is_some())
    }

    /// The rules that match a cleaned line that has these `candidates`, in order of priority.
    pub(super) fn matches(&self, candidates: &[usize], line: &[u8]) -> impl Iterator<Item = Match<'_>> {
        candidates.iter().copied().merge(self.secondary.candidates(line)).filter_map(move |priority| {
            let rule = &self.rules[priority];
            Some(Match { rule, priority, groups: rule.apply(line)? })
        })
    }

    pub(super) fn first_match(&self, line: &[u8]) -> Option<Match<'_>> {
        self.matches(&self.candidates(line), line).next()
    }
}

impl Default for RuleSet {
    fn default() -> Self {
        Self::new(Vec::new(), &[]).expect("a test checks the built-in rules")
    }
}

fn built_in() -> Result<Vec<RuleSpec>> {
    #[derive(Deserialize)]
    struct RuleFile {
        rule: Vec<RuleSpec>,
    }
    BUILT_IN.iter().map(|text| Ok(toml::from_str::<RuleFile>(text)?.rule)).flatten_ok().collect()
}

#[cfg(test)]
mod tests {
    use crate::Kind;

    use super::*;

    #[test]
    fn every_built_in_rule_keeps_to_its_examples() {
        let set = RuleSet::default();
        let unfiltered = set.candidates(b"").into_iter().map(|place| &set.rules[place].spec.name);
        let mut faults = unfiltered.map(|name| format!("{name} has no keyword, and slows every line")).collect_vec();
        for rule in &set.rules {
            let RuleSpec { name, kind, hint, matches, ignores, .. } = &rule.spec;
            assert!(!matches.is_empty() && !ignores.is_empty(), "{name} needs examples");
            assert!(hint.is_some() || !kind.is_some_and(Kind::is_machine), "{name} needs a hint");
            for line in matches {
                let winner = set.first_match(line.as_bytes()).map(|found| &found.rule.spec.name);
                if winner != Some(name) {
                    faults.push(format!("{name} loses `{line}` to {winner:?}"));
                }
            }
            faults.extend(rule.check().err().map(|error| format!("{name}: {error}")));
        }
        assert!(faults.is_empty(), "{faults:#?}");
        assert!(set.rules.iter().map(|rule| &rule.spec.name).all_unique());
    }
}
