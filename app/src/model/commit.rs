//! Commits, and the answer to "was it me?".

pub use fleetwatch_triage::status::Answer;
use serde::Serialize;
use utoipa::ToSchema;

use super::{BuildRow, IncidentView, Link, Standing};
use crate::Time;

#[derive(Clone)]
pub struct CommitView {
    pub revision: String,
    pub title: String,
    pub author: String,
    pub branch: String,
    /// The same, unless it is the main one.
    pub other_branch: Option<String>,
    pub seen: Time,
    pub link: String,
    pub url: Option<String>,
    pub pull_request: Option<u32>,
    pub pull_request_url: Option<String>,
}

/// The answer for the one build that an author was told of.
#[derive(Serialize, ToSchema)]
pub struct AboutBuild {
    /// Null if the build was not found.
    pub answer: Option<Answer>,
    /// Such as "This failure is not yours".
    pub lead: String,
    /// It goes on from the lead.
    pub reason: String,
    #[serde(skip)]
    pub build: Option<Link>,
    /// Another commit that is suspected of it.
    #[serde(skip)]
    pub culprit: Option<CommitView>,
}

pub struct CommitPage {
    pub commit: CommitView,
    pub answer: Answer,
    /// The first sentence goes on from the answer's word.
    pub explanation: String,
    pub about: Option<AboutBuild>,
    /// Markdown, to paste into the pull request.
    pub reply: String,
    pub incidents: Vec<IncidentView>,
    pub builders: Vec<CoverageRow>,
    /// The builds of its pull request, and any others that ran before it was on a watched branch. Newest first.
    pub side_builds: Vec<BuildRow>,
}

/// Where one builder stands with a commit.
pub struct CoverageRow {
    pub builder: Link,
    pub reach: Reach,
    pub standing: Standing,
    pub build: Option<Link>,
    pub note: String,
}

/// In the order that the page lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    PointsAtIt,
    Undecided,
    NotReached,
    FailsOtherwise,
    Running,
    Queued,
    Offline,
    Passed,
    RevertedFirst,
    NotTriggered,
}

impl Reach {
    pub fn heading(self) -> &'static str {
        match self {
            Self::PointsAtIt => "Failed, and the failure points at this commit",
            Self::Undecided => "Failed, and this commit is one of several in range",
            Self::NotReached => "Failed for another reason, before the tests had all run",
            Self::FailsOtherwise => "Failed only tests that are not this commit's doing",
            Self::Running => "Building it now",
            Self::Queued => "Queued, or still to build it",
            Self::Offline => "Offline or stalled",
            Self::Passed => "Passed with it",
            Self::RevertedFirst => "Passed or failed only after it was reverted",
            Self::NotTriggered => "Not triggered by it",
        }
    }
}
