//! The rules that give log lines their meaning: the built-in TOML files and a user's own.

use std::sync::OnceLock;

use anyhow::{Context, Result, bail, ensure};
use fleetwatch_app::{Kind, Word};
use itertools::Itertools;
use regex::bytes::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{
    keywords,
    word_search::{SHORTEST_WORD, WordSearch},
};

const BUILT_IN: [&str; 5] = [
    include_str!("../../../rules/structure.toml"),
    include_str!("../../../rules/code.toml"),
    include_str!("../../../rules/machine.toml"),
    include_str!("../../../rules/tools.toml"),
    include_str!("../../../rules/vague.toml"),
];

/// All rules in order of priority, behind one keyword search.
pub struct RuleSet {
    rules: Vec<Rule>,
    keywords: WordSearch,
    rule_of_keyword: Vec<usize>,
    /// Rules with no certain keyword that is long enough, which every line must meet.
    unfiltered: Vec<usize>,
    /// Rules that give an error its file. Their keywords are too common to search for.
    locators: Vec<usize>,
}

/// A rule as it is written in TOML.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct RuleSpec {
    pub name: String,
    #[serde(default, deserialize_with = "any_case")]
    pub kind: Option<Kind>,
    #[serde(default)]
    pub role: Role,
    pub pattern: Option<String>,
    /// Plain text, any one of which matches.
    #[serde(default)]
    pub phrases: Vec<String>,
    /// A line that matches this too is left to later rules.
    pub unless: Option<String>,
    pub hint: Option<String>,
    #[serde(default)]
    pub matches: Vec<String>,
    #[serde(default)]
    pub ignores: Vec<String>,
}

/// What a matching line does. `docs/verdicts.md` describes those meant for users.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    #[default]
    Error,
    Vague,
    Harmless,
    /// An error from the CI system itself, which no test can have printed.
    Ending,
    Interrupt,
    Location,
    FailedTarget,
    Test,
    TestOutput,
    PassingOutput,
    OutputEnd,
    FailedList,
    CaseBegin,
    CaseEnd,
    CaseFailed,
    CaseOutput,
    Section,
    SectionFailed,
    Command,
    ConfigureCommand,
}

pub struct Rule {
    pub spec: RuleSpec,
    /// Compiled at first use: most runs of `explain` need only a few.
    compiled: OnceLock<Patterns>,
}

struct Patterns {
    pattern: Option<Regex>,
    unless: Option<Regex>,
}

/// A rule that matched a line, with the text of its named groups.
pub struct Match<'a> {
    pub rule: &'a Rule,
    groups: Vec<(&'a str, String)>,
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
            rules.push(Rule::checked(spec).with_context(|| format!("rule `{name}`"))?);
        }
        let enabled = built_in.into_iter().filter(|rule| !disabled.contains(&rule.name));
        rules.extend(enabled.map(|spec| Rule { spec, compiled: OnceLock::new() }));
        if let Some(name) = rules.iter().map(|rule| &rule.spec.name).duplicates().next() {
            bail!("rule `{name}` is defined twice; rename yours, or list the built-in one in disabled_rules");
        }
        Self::index(rules)
    }

    fn index(rules: Vec<Rule>) -> Result<Self> {
        let (mut words, mut rule_of_keyword, mut unfiltered) = (Vec::new(), Vec::new(), Vec::new());
        let mut locators = Vec::new();
        for (position, rule) in rules.iter().enumerate() {
            // A harmless line matters only once another rule has shown interest in it.
            if rule.spec.role == Role::Harmless {
                continue;
            }
            match rule.keywords()? {
                Some(required) if rule.spec.role == Role::Location && keywords::shortest(&required) < 6 => {
                    locators.push(position)
                }
                Some(required) if keywords::shortest(&required) >= SHORTEST_WORD => words.extend(required),
                _ => unfiltered.push(position),
            }
            rule_of_keyword.resize(words.len(), position);
        }
        Ok(Self { rules, keywords: WordSearch::new(words), rule_of_keyword, unfiltered, locators })
    }

    /// Changes whenever a rule does, so that stored logs can be read again.
    pub fn fingerprint(&self) -> String {
        let specs = self.rules.iter().map(|rule| &rule.spec).collect_vec();
        let digest = Sha256::digest(serde_json::to_vec(&specs).unwrap_or_default());
        digest[..8].iter().map(|byte| format!("{byte:02x}")).join("")
    }

    /// What to try when the named rule has fired.
    pub fn hint(&self, name: &str) -> Option<&str> {
        self.rules.iter().find(|rule| rule.spec.name == name)?.spec.hint.as_deref()
    }

    /// Whether any rule could match: false for nearly every line, and quick.
    pub(super) fn may_match(&self, line: &[u8]) -> bool {
        !self.unfiltered.is_empty() || !self.keywords.all_in(line).is_empty()
    }

    /// The first rule that matches a cleaned line, unless the line is harmless.
    pub(super) fn first_match(&self, line: &[u8]) -> Option<Match<'_>> {
        let mut candidates = [&self.unfiltered[..], &self.locators].concat();
        candidates.extend(self.keywords.all_in(line).into_iter().map(|word| self.rule_of_keyword[word]));
        candidates.sort_unstable();
        candidates.dedup();
        let (position, found) =
            candidates.into_iter().find_map(|position| Some((position, self.rules[position].apply(line)?)))?;
        let mut earlier = self.rules[..position].iter();
        let harmless = earlier.any(|rule| rule.spec.role == Role::Harmless && rule.apply(line).is_some());
        (!harmless).then_some(found)
    }
}

impl Default for RuleSet {
    fn default() -> Self {
        Self::new(Vec::new(), &[]).expect("a test checks the built-in rules")
    }
}

fn any_case<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Kind>, D::Error> {
    Ok(Some(Word::deserialize(deserializer)?.0))
}

fn built_in() -> Result<Vec<RuleSpec>> {
    #[derive(Deserialize)]
    struct RuleFile {
        rule: Vec<RuleSpec>,
    }
    BUILT_IN.iter().map(|text| Ok(toml::from_str::<RuleFile>(text)?.rule)).flatten_ok().collect()
}

impl Rule {
    /// Compiles a rule now, and holds it to its own examples.
    fn checked(spec: RuleSpec) -> Result<Self> {
        ensure!(spec.pattern.is_some() || !spec.phrases.is_empty(), "it needs a `pattern` or `phrases`");
        ensure!(spec.role != Role::Error || spec.kind.is_some(), "it needs a `kind`");
        let rule = Self { compiled: Patterns::compile(&spec)?.into(), spec };
        ensure!(rule.apply(b"").is_none(), "it matches every line");
        for line in &rule.spec.matches {
            ensure!(rule.apply(line.as_bytes()).is_some(), "it must match `{line}`, and does not");
        }
        for line in &rule.spec.ignores {
            ensure!(rule.apply(line.as_bytes()).is_none(), "it must ignore `{line}`, and does not");
        }
        Ok(rule)
    }

    fn keywords(&self) -> Result<Option<Vec<Vec<u8>>>> {
        let phrases = self.spec.phrases.iter().map(|phrase| phrase.as_bytes().to_vec());
        let Some(pattern) = &self.spec.pattern else { return Ok(Some(phrases.collect())) };
        let parsed = regex_syntax::ParserBuilder::new().unicode(false).utf8(false).build().parse(pattern)?;
        Ok(keywords::required(&parsed).map(|words| phrases.chain(words).collect()))
    }

    fn apply(&self, line: &[u8]) -> Option<Match<'_>> {
        let Patterns { pattern, unless } =
            self.compiled.get_or_init(|| Patterns::compile(&self.spec).expect("a test compiles the built-in rules"));
        let groups = if self.spec.phrases.iter().any(|phrase| memchr::memmem::find(line, phrase.as_bytes()).is_some()) {
            Vec::new()
        } else {
            let pattern = pattern.as_ref()?;
            let captures = pattern.captures(line)?;
            let text = |name| Some((name, String::from_utf8_lossy(captures.name(name)?.as_bytes()).into_owned()));
            pattern.capture_names().flatten().filter_map(text).collect()
        };
        (!unless.as_ref().is_some_and(|unless| unless.is_match(line))).then_some(Match { rule: self, groups })
    }
}

impl Patterns {
    fn compile(spec: &RuleSpec) -> Result<Self> {
        // ASCII classes compile and run several times faster, and tools report in ASCII.
        let compile = |pattern: &String| RegexBuilder::new(pattern).unicode(false).build();
        Ok(Self {
            pattern: spec.pattern.as_ref().map(compile).transpose()?,
            unless: spec.unless.as_ref().map(compile).transpose()?,
        })
    }
}

impl Match<'_> {
    /// The group called `name`, or `name_2` and so on in a pattern's other branches.
    pub fn group(&self, name: &str) -> Option<&str> {
        self.groups.iter().find(|(group, _)| group.starts_with(name)).map(|(_, text)| text.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_rule_keeps_to_its_examples() {
        let set = RuleSet::default();
        assert_eq!(set.unfiltered, [0_usize; 0], "a rule without a keyword slows every line");
        for spec in built_in().unwrap() {
            let name = spec.name.clone();
            assert!(!spec.matches.is_empty() && !spec.ignores.is_empty(), "{name} needs examples");
            assert!(spec.hint.is_some() || !spec.kind.is_some_and(Kind::is_machine), "{name} needs a hint");
            for line in spec.matches.iter().filter(|_| spec.role != Role::Harmless) {
                let winner = set.first_match(line.as_bytes()).map(|found| &found.rule.spec.name);
                assert_eq!(winner, Some(&name), "{line}");
            }
            if let Err(error) = Rule::checked(spec) {
                panic!("{name}: {error}");
            }
        }
    }
}
