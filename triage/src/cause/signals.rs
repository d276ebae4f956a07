//! What is known of a breakage, as one plain value. It is stored with the verdict, so a new field needs a default.

use serde::{Deserialize, Serialize};

use crate::Cause;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Signals {
    pub log: LogSays,
    /// The build failed before it used any code, or by a fault of the disk, the network or the connection.
    #[serde(skip_serializing_if = "is_default")]
    pub no_commit_could: bool,

    /// How far it spread. Counts stop at `parameters::MANY`, so that a verdict comes to rest.
    pub failures: usize,
    pub builders: usize,
    pub workers: usize,
    /// The worker, if there is only one.
    #[serde(skip_serializing_if = "is_default")]
    pub worker: String,
    pub start: Start,
    /// Other new failures began in the same build.
    #[serde(skip_serializing_if = "is_default")]
    pub has_company: bool,

    /// Who passed while it lasted: other workers of the same builders, and its own worker.
    #[serde(skip_serializing_if = "is_default")]
    pub passing_siblings: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub sibling_passes: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub own_passes: usize,
    /// The number of a build of a failing revision that did not show it.
    #[serde(skip_serializing_if = "is_default")]
    pub same_revision_passed: Option<u32>,

    /// Its reputation: how often it came and went within a week, and on how many builders.
    #[serde(skip_serializing_if = "is_default")]
    pub earlier_flakes: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub later_flakes: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub flaky_builders: usize,
    /// How often in the week before its builder failed any test once, between two passes.
    #[serde(skip_serializing_if = "is_default")]
    pub builder_blips: usize,
    /// It now fails more often than that reputation can explain.
    #[serde(skip_serializing_if = "is_default")]
    pub beyond_chance: bool,
    /// It also shows at other times, or on other workers.
    #[serde(skip_serializing_if = "is_default")]
    pub seen_elsewhere: bool,
    /// What a person said of an earlier breakage with this signature.
    #[serde(skip_serializing_if = "is_default")]
    pub corrected_before: Option<(Cause, String)>,

    /// How well the commits in range fit it, as the log of a likelihood ratio. 0 is one ordinary commit.
    pub fit: f64,
    #[serde(skip_serializing_if = "is_default")]
    pub other_repository_moved: bool,
    pub end: End,
}

/// What the log alone says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LogSays {
    Machine,
    /// Machine trouble that is not shown to have ended the build.
    PerhapsMachine,
    /// A GPU or board, which code can also bring down.
    Device,
    /// Time or memory ran out.
    Exhaustion,
    BuildError,
    FailedTest,
    ManyTests,
    /// An error that names nothing, or no error at all.
    Vague,
    #[default]
    Unread,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Start {
    /// No pass before it is held.
    #[default]
    Unknown,
    /// Every builder broke within the same commits.
    OneRange,
    /// It began again and again on one worker, at different commits.
    Scattered,
    /// Many workers got it at about the same time.
    AtOnce,
    /// There is one log, and no history at all.
    NoHistory,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum End {
    #[default]
    NotYet,
    /// At the revert of a commit in range, or at a commit that mentions one.
    AtRevert,
    /// At a change to the failing file, or to the files of a commit in range.
    AtChange,
    Unexplained,
}

impl LogSays {
    pub fn is_machine(self) -> bool {
        matches!(self, Self::Machine | Self::PerhapsMachine | Self::Device | Self::Exhaustion)
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
