//! One build.

use std::sync::Arc;

use super::{BuildId, BuilderId, Revision, WorkerId};
use crate::{Outcome, Span, Time, symptoms::Symptoms};

#[derive(Clone, Debug)]
pub struct Build {
    pub id: BuildId,
    pub builder: BuilderId,
    pub number: u32,
    pub worker: Option<WorkerId>,
    pub started: Time,
    /// `None` while it runs.
    pub ending: Option<Ending>,
    pub head: Option<Arc<Head>>,
    /// Whether its steps have been fetched.
    pub inspected: bool,
    /// Whether it ended as skipped after a good compile, as when no test needed to run.
    pub compiled: bool,
    /// What its steps and logs show, if it failed.
    pub symptoms: Option<Arc<Symptoms>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ending {
    pub at: Time,
    pub outcome: Outcome,
}

/// What a build was asked to build.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Head {
    pub revision: Revision,
    pub branch: String,
    /// What it fetched from another repository, such as a test suite's, if Buildbot says.
    pub other_revision: Option<Revision>,
}

impl Build {
    pub fn finished(&self) -> Option<Time> {
        self.ending.map(|ending| ending.at)
    }

    /// When it ended, or when it started if it still runs.
    pub fn latest_event(&self) -> Time {
        self.finished().unwrap_or(self.started)
    }

    pub fn outcome(&self) -> Option<Outcome> {
        self.ending.map(|ending| ending.outcome)
    }

    pub fn duration(&self) -> Option<Span> {
        self.finished().map(|at| (at - self.started).max(Span(0)))
    }

    pub fn is_red(&self) -> bool {
        self.outcome().is_some_and(Outcome::is_red)
    }

    /// Red, or green without having tested anything.
    pub fn failed(&self) -> bool {
        self.is_red() || self.symptoms.is_some()
    }

    pub fn passed(&self) -> bool {
        self.outcome().is_some_and(Outcome::is_green) && self.symptoms.is_none()
    }

    /// Whether it counts in a failure rate: cancelled, skipped and running builds do not.
    pub fn has_result(&self) -> bool {
        self.outcome().is_some_and(|outcome| outcome.is_red() || outcome.is_green())
    }

    pub fn revision(&self) -> Option<&Revision> {
        self.head.as_ref().map(|head| &head.revision)
    }
}
