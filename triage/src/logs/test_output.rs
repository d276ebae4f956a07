//! Follows which test is speaking, so that its output is never taken for the build's own words.

use std::sync::LazyLock;

use regex::Regex;

use super::section::{Entry, Evidence, Section, Source};
use crate::{Finding, Kind};

static SHARD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)/\d+/\d+$").expect("a fixed pattern"));

#[derive(Debug, Default)]
enum Speaker {
    #[default]
    Build,
    /// Just after lit's `FAIL:`, which output may or may not follow.
    Announced(String),
    /// Between lit's rows of stars. The name is missing if the log starts in the middle.
    Lit(Option<String>),
    PassingLit,
    /// A case outside lit that has begun, and may yet pass.
    Running(String),
    /// A case outside lit, whose runner prints its output after its failure.
    Failed(String),
}

#[derive(Default)]
pub struct TestOutput {
    speaker: Speaker,
    /// A case that has started and not ended: the one to blame if the process dies.
    running_case: Option<Finding>,
}

impl TestOutput {
    pub fn source(&self) -> Source {
        if matches!(self.speaker, Speaker::Build) { Source::Build } else { Source::Test }
    }

    /// The test whose output is being read.
    pub fn name(&self) -> Option<&str> {
        match &self.speaker {
            Speaker::Announced(name) | Speaker::Lit(Some(name)) | Speaker::Running(name) | Speaker::Failed(name) => {
                Some(name)
            }
            Speaker::Build | Speaker::Lit(None) | Speaker::PassingLit => None,
        }
    }

    pub fn is_in_lit(&self) -> bool {
        matches!(self.speaker, Speaker::Lit(_) | Speaker::Announced(_) | Speaker::PassingLit)
    }

    pub fn is_passing(&self) -> bool {
        matches!(self.speaker, Speaker::PassingLit)
    }

    /// Whether the output has no closing line of its own, and so ends at the first sign of the build.
    #[inline]
    pub fn is_open_ended(&self) -> bool {
        matches!(self.speaker, Speaker::Announced(_) | Speaker::Failed(_))
    }

    /// lit's `FAIL:` line. Like the others, it returns whether a test was added.
    pub fn announce(&mut self, finding: Finding, section: &mut Section) -> bool {
        self.begin_failed(finding, section, Speaker::Announced)
    }

    pub fn begin_lit(&mut self, finding: Finding, section: &mut Section) -> bool {
        self.begin_failed(finding, section, |name| Speaker::Lit(Some(name)))
    }

    pub fn begin_unnamed_lit(&mut self) {
        self.speaker = Speaker::Lit(None);
    }

    pub fn begin_passing_lit(&mut self) {
        self.speaker = Speaker::PassingLit;
    }

    pub fn begin_case(&mut self, finding: Finding, section: &mut Section) {
        if !self.is_in_lit() {
            // Cases that run side by side overlap, so an unfinished one has not failed.
            self.pass_case(section);
            self.speaker = Speaker::Running(finding.test.clone().unwrap_or_default());
        }
        self.running_case = Some(finding);
    }

    /// Returns what the case printed, which explains nothing.
    pub fn pass_case(&mut self, section: &mut Section) -> Vec<Entry> {
        let passed = self.running_case.take().and_then(|case| case.test);
        if self.is_in_lit() {
            return Vec::new();
        }
        self.speaker = Speaker::Build;
        passed.map(|name| section.forget_test(&name)).unwrap_or_default()
    }

    /// A case outside lit has failed, and its output came before or comes elsewhere.
    pub fn fail_case(&mut self, finding: Finding, section: &mut Section) -> bool {
        self.running_case = None;
        self.speaker = Speaker::Build;
        add_failed(finding, section)
    }

    /// A case outside lit has failed, and its output follows.
    pub fn begin_failed_case(&mut self, finding: Finding, section: &mut Section) -> bool {
        self.begin_failed(finding, section, Speaker::Failed)
    }

    /// A case has failed inside a lit test. Returns whether that test was only a shard, and now has its real name.
    pub fn name_shard(&mut self, case: &Finding, section: &mut Section) -> bool {
        self.running_case = None;
        let Some(shard) = self.name().filter(|name| is_shard(name)).map(str::to_owned) else { return false };
        let case = case.test.as_deref().unwrap_or_default();
        let name = SHARD.replace(&shard, regex::NoExpand(&format!("/{case}"))).into_owned();
        section.rename_test(&shard, &name);
        self.speaker = Speaker::Lit(Some(name));
        true
    }

    /// Returns to the build's own words, and says whether they were another's until now.
    pub fn end(&mut self, section: &mut Section) -> bool {
        match self.running_case.take() {
            Some(case) if self.is_in_lit() => {
                self.name_shard(&case, section);
            }
            Some(case) => {
                add_failed(case, section);
            }
            None => {}
        }
        !matches!(std::mem::take(&mut self.speaker), Speaker::Build)
    }

    fn begin_failed(&mut self, finding: Finding, section: &mut Section, speaker: impl Fn(String) -> Speaker) -> bool {
        let name = finding.test.clone().unwrap_or_default();
        if self.name() != Some(&name) {
            self.end(section);
        }
        self.running_case = None;
        let is_added = add_failed(finding, section);
        self.speaker = speaker(section.listed_name(&name));
        is_added
    }
}

/// lit runs a gtest binary in numbered shards, which change with every test that is added.
pub fn is_shard(test: &str) -> bool {
    SHARD.is_match(test)
}

pub fn add_failed(finding: Finding, section: &mut Section) -> bool {
    section.add(Entry::new(Finding { kind: Kind::Test, ..finding }, Evidence::FailedTest, Source::Build))
}

/// Whether a line goes on with a list of failed tests. Pasting may have taken the indentation off lit's.
pub fn is_list_line(text: &[u8], is_indented: bool) -> bool {
    !text.is_empty() && (is_indented || memchr::memmem::find(text, b" :: ").is_some())
}

/// lit lists `Suite :: path`, ctest `3 - name (Failed)`, and regrtest several names to a line.
pub fn listed_names(text: &str) -> Vec<&str> {
    if text.contains(" :: ") {
        return vec![text];
    }
    match text.split_once(" - ") {
        Some((_, rest)) => vec![rest.rsplit_once(" (").map_or(rest, |(name, _)| name)],
        None => text.split_whitespace().filter(|name| name.starts_with("test")).collect(),
    }
}
