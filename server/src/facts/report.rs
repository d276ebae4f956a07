//! What is kept of a build's steps and logs.

use fleetwatch_app::{Finding, Outcome, Span};
use serde::{Deserialize, Serialize};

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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub number: u32,
    pub name: String,
    pub outcome: Option<Outcome>,
    pub duration: Option<Span>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Log {
    pub step: u32,
    pub name: String,
    pub slug: String,
    pub lines: u64,
    pub state: LogState,
    /// The `@@@BUILD_STEP` section that failed.
    pub section: Option<String>,
    pub findings: Vec<Finding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LogState {
    Whole,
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

impl Step {
    pub fn is_red(&self) -> bool {
        self.outcome.is_some_and(Outcome::is_red)
    }
}
