//! What is kept of a build's steps and logs.

use serde::{Deserialize, Serialize};

use crate::{Finding, Outcome, Span, symptoms::Stage};

/// A build's report, with one excerpt for each of its logs.
#[derive(Debug, Default)]
pub struct Inspection {
    pub report: Report,
    pub excerpts: Vec<Excerpt>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub steps: Vec<Step>,
    /// The logs of the steps that failed.
    pub logs: Vec<Log>,
    pub reproduction: Reproduction,
    /// Why the logs could not be fetched, if they are still to be tried again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unreadable: Option<String>,
    /// Set if the step that failed it did nothing but wait for these builds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_children: Vec<ChildBuild>,
}

/// A build that another one triggered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChildBuild {
    pub builder: String,
    pub number: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub number: u32,
    pub name: String,
    pub outcome: Option<Outcome>,
    pub duration: Option<Span>,
    /// Whether it is red, and the build's summary shows that it did not fail the build.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tolerated: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Log {
    pub step: u32,
    pub name: String,
    pub slug: String,
    pub lines: u64,
    pub state: LogState,
    /// The `@@@BUILD_STEP` section that failed, and the lines where it begins and ends.
    pub section: Option<String>,
    #[serde(default)]
    pub section_lines: [u64; 2],
    pub findings: Vec<Finding>,
    /// The failed tests that were too many to be findings, by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_tests: Vec<String>,
    /// The lines that were dismissed because a pass prints them too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub usual: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LogState {
    Whole,
    /// Stretches that are proved to hold nothing were left out.
    Partial,
    /// Too long: only its start and its end were read.
    Cut,
    /// Buildbot had already deleted it.
    Pruned,
}

/// How to make the failure happen again, as far as the logs say.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reproduction {
    pub configure: Option<String>,
    pub command: Option<String>,
}

/// Some lines of a log, by their numbers counted from 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Excerpt(pub Vec<(u64, String)>);

impl Report {
    pub fn shows_a_good_compile(&self) -> bool {
        let mut compiles = self.steps.iter().filter(|step| Stage::named(&step.name) == Some(Stage::Build));
        compiles.any(|step| step.outcome.is_some_and(Outcome::is_green)) && !self.steps.iter().any(Step::is_red)
    }

    /// Most telling first. What fails after the first step may be its consequence, so only failed tests count there.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        let first_step = self.logs.iter().find(|log| !log.findings.is_empty()).map(|log| log.step);
        self.logs.iter().flat_map(move |log| {
            let counts = move |finding: &&Finding| {
                Some(log.step) == first_step || finding.test.is_some() && !finding.kind.is_machine()
            };
            log.findings.iter().filter(counts)
        })
    }
}

impl Step {
    pub fn is_red(&self) -> bool {
        self.outcome.is_some_and(Outcome::is_red)
    }
}
