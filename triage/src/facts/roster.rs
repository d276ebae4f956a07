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
    /// The reason, perhaps empty, if its admin has paused it.
    pub paused: Option<String>,
    pub host: String,
}

impl Builder {
    pub fn is_triggered_by(&self, commit: &Commit) -> bool {
        self.projects.is_empty()
            || commit.files.is_empty()
            || commit.projects().any(|project| self.projects.iter().any(|watched| watched == project))
    }
}
