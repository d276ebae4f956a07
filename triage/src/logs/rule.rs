//! One rule: how it is written, and whether it matches a line.

use std::sync::OnceLock;

use anyhow::{Result, ensure};
use globset::{Glob, GlobSet};
use memchr::memmem::Finder;
use regex::bytes::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use super::keywords;
use crate::{Kind, Word};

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
    /// Whether machine trouble is believed even when a failed test printed it.
    #[serde(default)]
    pub in_tests: bool,
    /// The builders that it holds on, with wildcards. Empty for all.
    #[serde(default)]
    pub builders: Vec<String>,
    pub hint: Option<String>,
    /// The command that runs only the test which the rule names. `docs/logs.md` lists its placeholders.
    pub rerun: Option<String>,
    #[serde(default)]
    pub matches: Vec<String>,
    #[serde(default)]
    pub ignores: Vec<String>,
}

/// What a matching line does. `docs/logs.md` describes those meant for users.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    #[default]
    Error,
    Vague,
    Harmless,
    /// The CI system itself ended the job.
    Ending,
    /// Someone stopped the job, so the kill that follows means nothing.
    Interrupt,
    /// Gives a neighbouring error its file.
    Location,

    /// Opens the output of a command that failed.
    FailedTarget,
    /// A command gave up, for a reason that comes before.
    Stop,
    /// A stop that says that tests failed.
    TestsFailed,
    /// What tools add after an error, which does not show that the job went on.
    Aftermath,
    Retry,

    /// lit's line for a failed test, the head of its output, and that of a pass.
    Test,
    TestOutput,
    PassingOutput,
    OutputEnd,
    /// Opens a list of failed tests, one or more to a line.
    FailedList,
    /// Other runners' tests: one begins, passes, fails, or fails with its output to follow.
    CaseBegin,
    CaseEnd,
    CaseFailed,
    CaseOutput,
    /// The next line names the case that may fail below it.
    CaseHeading,

    Section,
    /// Opens a section with the echo of its script, up to `EchoEnd`.
    EchoedSection,
    EchoEnd,
    SectionFailed,
    SectionWarned,
    SectionPassed,
    /// The head of a notice, or of one of its excerpts.
    Notice,

    Command,
    ConfigureCommand,
}

pub struct Rule {
    pub spec: RuleSpec,
    /// A built-in phrase does not match inside a name. A user's matches as typed.
    whole_words: bool,
    /// Compiled at first use: most runs of `explain` need only a few.
    compiled: OnceLock<Patterns>,
}

struct Patterns {
    phrases: Vec<Finder<'static>>,
    pattern: Option<Regex>,
    unless: Option<Regex>,
    builders: GlobSet,
}

/// The text of the named groups in a line that matched.
pub struct Groups<'r>(Vec<(&'r str, Vec<u8>)>);

impl Rule {
    pub fn built_in(spec: RuleSpec) -> Self {
        Self { spec, whole_words: true, compiled: OnceLock::new() }
    }

    /// Compiles a user's rule now, and holds it to its own examples.
    pub fn own(spec: RuleSpec) -> Result<Self> {
        let rule = Self { compiled: Patterns::compile(&spec)?.into(), whole_words: false, spec };
        rule.check()?;
        Ok(rule)
    }

    pub fn check(&self) -> Result<()> {
        let spec = &self.spec;
        ensure!(!spec.name.trim().is_empty(), "it needs a `name`");
        ensure!(spec.pattern.is_some() || !spec.phrases.is_empty(), "it needs a `pattern` or `phrases`");
        ensure!(spec.role != Role::Error || spec.kind.is_some(), "it needs a `kind`");
        ensure!(!spec.in_tests || spec.kind.is_some_and(Kind::is_machine), "`in_tests` needs one of the infra kinds");
        ensure!(self.apply(b"").is_none(), "it matches every line");
        for line in &spec.matches {
            ensure!(self.apply(line.as_bytes()).is_some(), "it must match `{line}`, and does not");
        }
        for line in &spec.ignores {
            ensure!(self.apply(line.as_bytes()).is_none(), "it must ignore `{line}`, and does not");
        }
        Ok(())
    }

    /// Every line that it matches has one of these words. `None` if nothing is certain.
    pub fn keywords(&self) -> Result<Option<keywords::Words>> {
        let phrases = self.spec.phrases.iter().map(|phrase| phrase.as_bytes().to_vec());
        let Some(pattern) = &self.spec.pattern else { return Ok(Some(phrases.collect())) };
        let parsed = regex_syntax::ParserBuilder::new().unicode(false).utf8(false).build().parse(pattern)?;
        Ok(keywords::required(&parsed).map(|words| phrases.chain(words).collect()))
    }

    pub fn holds_on(&self, builder: Option<&str>) -> bool {
        self.spec.builders.is_empty() || builder.is_some_and(|name| self.patterns().builders.is_match(name))
    }

    pub fn apply(&self, line: &[u8]) -> Option<Groups<'_>> {
        let Patterns { phrases, pattern, unless, .. } = self.patterns();
        let mut groups = Vec::new();
        if !phrases.iter().any(|phrase| self.has_phrase(line, phrase)) {
            let pattern = pattern.as_ref().filter(|pattern| pattern.is_match(line))?;
            let captures = pattern.captures(line)?;
            let text = |name| Some((name, captures.name(name)?.as_bytes().to_vec()));
            groups.extend(pattern.capture_names().flatten().filter_map(text));
        }
        if unless.as_ref().is_some_and(|unless| unless.is_match(line)) {
            return None;
        }
        Some(Groups(groups))
    }

    fn has_phrase(&self, line: &[u8], finder: &Finder) -> bool {
        let phrase = finder.needle();
        let mut starts = finder.find_iter(line);
        starts.any(|start| !self.whole_words || !is_inside_name(&line[..start], phrase, &line[start + phrase.len()..]))
    }

    fn patterns(&self) -> &Patterns {
        self.compiled.get_or_init(|| Patterns::compile(&self.spec).expect("a test compiles the built-in rules"))
    }
}

/// As in `testAccessDenied`, `nsISSLErrorListener`, `io/ENOSPC.c` and `test-ECONNRESET-retry`.
fn is_inside_name(before: &[u8], phrase: &[u8], after: &[u8]) -> bool {
    if phrase.contains(&b' ') {
        return false;
    }
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let joins_before = match before {
        [.., letter, b'/' | b'-' | b'\\'] => is_word(letter),
        _ => before.last().is_some_and(is_word),
    };
    let joins_after = match after {
        [b'/' | b'-' | b'\\' | b'.', letter, ..] => letter.is_ascii_lowercase(),
        _ => after.first().is_some_and(is_word),
    };
    joins_before && phrase.first().is_some_and(u8::is_ascii_alphanumeric)
        || joins_after && phrase.last().is_some_and(u8::is_ascii_alphanumeric)
}

impl Patterns {
    fn compile(spec: &RuleSpec) -> Result<Self> {
        // ASCII classes compile and run several times faster, and tools report in ASCII.
        let compile = |pattern: &String| RegexBuilder::new(pattern).unicode(false).build();
        let builders = spec.builders.iter().map(|pattern| Glob::new(pattern.trim()));
        Ok(Self {
            phrases: spec.phrases.iter().map(|phrase| Finder::new(phrase).into_owned()).collect(),
            pattern: spec.pattern.as_ref().map(compile).transpose()?,
            unless: spec.unless.as_ref().map(compile).transpose()?,
            builders: GlobSet::new(builders.collect::<Result<Vec<_>, _>>()?)?,
        })
    }
}

impl Groups<'_> {
    /// The group called `name`, or `name_2` and so on in a pattern's other branches.
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.0.iter().find(|(group, _)| group.starts_with(name)).map(|(_, text)| text.as_slice())
    }
}

fn any_case<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Kind>, D::Error> {
    Ok(Some(Word::deserialize(deserializer)?.0))
}
