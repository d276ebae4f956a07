//! One build.

use std::sync::Arc;

use super::{BranchName, BuildId, BuilderId, Revision, WorkerId};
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
    pub head: Arc<Head>,
    /// The watched branch that it counts for, or `None` for a side build. [`super::History`] works it out.
    pub branch: Option<BranchName>,
    /// Whether it was forced for a commit older than one that its builder had begun. [`super::History`] works it out.
    pub is_of_an_older_commit: bool,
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
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Head {
    pub revision: Option<Revision>,
    /// As the master gives it. It is empty for the repository's default branch.
    pub branch: BranchName,
    /// What its last Git step fetched, if that is not `revision`. It is often another repository's, such as a test suite's.
    pub other_revision: Option<Revision>,
    pub purpose: Purpose,
}

/// Why a build ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Purpose {
    /// A scheduler started it, for a commit or on a timer.
    #[default]
    Scheduled,
    /// A person started it, and may have typed any branch or revision.
    Forced,
    /// A person started it, for a commit that the master had seen on the build's branch.
    ForcedOnBranch,
    /// It tries a pull request or a patch.
    Unmerged,
}

impl Head {
    pub fn is_forced(&self) -> bool {
        matches!(self.purpose, Purpose::Forced | Purpose::ForcedOnBranch)
    }

    /// What may be the commit that it tested. A build that fetches the newest commit can get it before the master does.
    pub fn tested(&self) -> Option<&Revision> {
        self.revision.as_ref().or(self.other_revision.as_ref())
    }

    pub fn pull_request(&self) -> Option<u32> {
        super::pull_request_of(self.branch.as_str())
    }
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

    /// Whether it passed or failed, unlike a cancelled, skipped or running build.
    pub fn has_result(&self) -> bool {
        self.outcome().is_some_and(|outcome| outcome.is_red() || outcome.is_green())
    }

    pub fn revision(&self) -> Option<&Revision> {
        self.head.revision.as_ref()
    }

    /// Whether it is of a pull request, a patch or anything else that is not on a watched branch.
    pub fn is_side(&self) -> bool {
        self.branch.is_none()
    }

    /// The watched branch that it counts for, or else the name that the master gave.
    pub fn branch_name(&self) -> &BranchName {
        self.branch.as_ref().unwrap_or(&self.head.branch)
    }

    /// Whether it has a result that counts for a watched branch.
    pub fn counts(&self) -> bool {
        self.has_result() && !self.is_side()
    }

    /// Whether it failed only because a build that it triggered did.
    pub fn failed_through_a_child(&self) -> bool {
        self.symptoms.as_ref().is_some_and(|symptoms| !symptoms.failed_children.is_empty())
    }
}
