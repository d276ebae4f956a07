//! From what is known of a breakage to its cause and its suspects.
//!
//! `breakage` gathers a signature's streaks by shape. `observe` describes each as `signals`, and `decision` weighs those
//! by the `parameters`. `suspects` gives each commit in range its probability.

mod breakage;
mod code_errors;
mod corrections;
mod decision;
mod flakiness;
mod new_flakes;
mod observe;
mod outages;
pub mod parameters;
mod side_builds;
mod signals;
mod suspects;
mod verdict;

pub use breakage::{Breakage, Scope, breakages};
pub use corrections::{Correction, Corrections};
pub use decision::{Decision, Factor, PerCause, Weighed, WhatIf, decide, what_would_change};
pub use observe::{Context, a_commit_could_cause, signals_of_a_log};
pub use parameters::{PARAMETERS, Parameters};
pub use signals::{End, LogSays, OlderCommit, Signals, Start};
pub use suspects::{
    BuilderSubject, Closeness, FailureSort, Feature, Layout, Model, Named, Sign, TeamPaths, changes_only_documents,
    signs_at_start,
};
pub use verdict::{Candidate, CommitRange, Proof, Reason, Tie, Verdict};
