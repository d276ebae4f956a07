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
    /// The error is in a system header, or is the host compiler's own crash.
    #[serde(skip_serializing_if = "is_default")]
    pub in_host_toolchain: bool,

    /// How far it spread. Counts stop at `parameters::MANY`, so that a verdict comes to rest.
    pub failures: usize,
    pub builders: usize,
    pub workers: usize,
    /// The worker, if there is only one.
    #[serde(skip_serializing_if = "is_default")]
    pub worker: String,
    /// The master has other workers, on which it could have shown.
    #[serde(skip_serializing_if = "is_default")]
    pub has_other_workers: bool,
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
    /// What became of an older commit that was built after the failure began.
    #[serde(skip_serializing_if = "is_default")]
    pub older_commit: OlderCommit,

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
    /// No rule knows it as machine trouble, but it is worded like that.
    SoundsLikeMachine,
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
    /// A test that had always passed began to flake at a change to it.
    FlakySinceAChange,
    /// It began as a commit's breakage, and went on here after the revert that fixed other builders.
    AfterTheRevert,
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OlderCommit {
    #[default]
    NotBuilt,
    Passes,
    /// The last good commit itself.
    Fails,
}

impl Signals {
    /// How often it came and went at other times.
    pub fn flakes(&self) -> usize {
        self.earlier_flakes + self.later_flakes
    }

    /// Whether its reputation for flaking explains it.
    pub fn is_known_flake(&self) -> bool {
        self.flakes() > 0 && !self.beyond_chance
    }

    /// Whether several workers began to show it within the same commits.
    pub fn has_spread(&self) -> bool {
        self.start == Start::OneRange && self.workers > 1 && !self.is_known_flake()
    }

    /// How many failures followed each builder's first, with no pass between them.
    pub fn repeats(&self) -> usize {
        let comes_and_goes = matches!(self.start, Start::Scattered | Start::FlakySinceAChange) || self.is_known_flake();
        if comes_and_goes { 0 } else { self.failures.saturating_sub(self.builders) }
    }

    /// A flake that strikes one build in ten also strikes twice running, now and then.
    pub fn came_and_went(&self) -> bool {
        self.end == End::Unexplained && self.failures <= 2 && self.builders == 1 && self.workers == 1
    }

    /// Whether its worker fails nearly every time.
    pub fn is_steady(&self) -> bool {
        self.own_passes * 4 <= self.failures && self.failures > 1
    }

    /// Whether a commit in its range, or another repository's change, has anything to do with it.
    pub fn is_tied_to_a_change(&self) -> bool {
        self.fit > 0.0 || self.other_repository_moved || self.older_commit == OlderCommit::Passes
    }
}

impl LogSays {
    pub fn is_machine(self) -> bool {
        matches!(self, Self::Machine | Self::PerhapsMachine | Self::Device | Self::Exhaustion)
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
