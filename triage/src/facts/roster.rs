//! A source's builders and workers as they are now.

use serde::{Deserialize, Serialize};

use super::{BuilderId, Commit, WorkerId};
use crate::Time;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Builder {
    pub id: BuilderId,
    pub name: String,
    /// Buildbot's id for it, while the master lists it.
    pub remote: Option<u32>,
    pub tags: Vec<String>,
    pub retired: bool,
    /// When it was seen to be retired, on the source's clock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retired_at: Option<Time>,
    /// Buildbot's id for the master that ran its latest build.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub master: Option<u32>,
    /// Set while that master is stopped and others run. Buildbot then lists the builder as it does a retired one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub master_is_stopped: bool,
    /// The codebases that it checks out. Empty if the master has only one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub codebases: Vec<String>,
    /// The top-level directories whose commits trigger it. Empty if its scheduler does not say.
    pub projects: Vec<String>,
    pub queue: Option<Queue>,
    /// Whether the master has been asked for its last builds, however old.
    pub probed: bool,
}

/// Build requests that no worker has taken yet.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queue {
    pub length: usize,
    pub since: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Worker {
    pub id: WorkerId,
    pub name: String,
    /// Buildbot's id for it, while the master lists it.
    pub remote: Option<u32>,
    pub builders: Vec<BuilderId>,
    pub connected: bool,
    /// When `connected` was seen to change. Buildbot does not record it.
    pub changed: Option<Time>,
    /// When its last connection was seen to begin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub came: Option<Time>,
    /// The source's clock at the end of the poll that found it disconnected, when its last builds were known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub away_at: Option<Time>,
    /// Whether it has been seen connected with no build to run, since it last connected.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_seen_idle: bool,
    /// The reason, perhaps empty, if its admin has paused it.
    pub paused: Option<String>,
    pub host: String,
    /// The names in Buildbot's `admin`, without addresses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// Whether it also serves builders that the source's settings leave out, whose builds are not held.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_unwatched_builders: bool,
}

impl Builder {
    pub fn is_triggered_by(&self, commit: &Commit) -> bool {
        let is_watched = |project: &str| self.projects.iter().any(|watched| watched == project);
        self.checks_out(commit)
            && (self.projects.is_empty() || commit.files.is_empty() || commit.projects().any(is_watched))
    }

    /// Whether the commit's repository is part of its builds.
    pub fn checks_out(&self, commit: &Commit) -> bool {
        self.codebases.is_empty() || commit.codebase.is_empty() || self.codebases.contains(&commit.codebase)
    }

    /// Whether it is only a name that another builder's builds are listed under. It then has no master or workers of its own.
    pub fn is_virtual(&self) -> bool {
        self.tags.iter().any(|tag| tag == "_virtual_")
    }
}
