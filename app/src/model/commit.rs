//! Commits, and the answer to "was it me?".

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Answer {
    Yes,
    Probably,
    No,
    TooEarly,
    /// Nothing that is still to come would clear it or convict it.
    CannotTell,
}

pub struct CommitPage {
    pub commit: CommitView,
    pub answer: Answer,
    /// The first sentence goes on from the answer's word.
    pub explanation: String,
    /// What the build that was asked about has to do with it.
    pub about: Option<Link>,
    /// Markdown, to paste into the pull request.
    pub reply: String,
    pub incidents: Vec<IncidentView>,
    pub builders: Vec<Coverage>,
    /// The builds of its pull request, and any others that ran before it was on a watched branch. Newest first.
    pub side_builds: Vec<BuildRow>,
}

/// Where one builder stands with a commit.
pub struct Coverage {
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
    FailsOtherwise,
    Running,
    Queued,
    Offline,
    Passed,
    NotTriggered,
}

impl Answer {
    pub fn word(self) -> &'static str {
        match self {
            Self::Yes => "Yes",
            Self::Probably => "Probably",
            Self::No => "No",
            Self::TooEarly => "Too early to say",
            Self::CannotTell => "Cannot tell",
        }
    }
}

impl Reach {
    pub fn heading(self) -> &'static str {
        match self {
            Self::PointsAtIt => "Failed, and the failure points at this commit",
            Self::Undecided => "Failed, and this commit is one of several in range",
            Self::FailsOtherwise => "Failed for another reason",
            Self::Running => "Building it now",
            Self::Queued => "Queued, or still to build it",
            Self::Offline => "Offline or stalled",
            Self::Passed => "Passed with it",
            Self::NotTriggered => "Not triggered by it",
        }
    }
}
