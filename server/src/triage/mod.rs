//! Logs become findings; findings and history become verdicts and incidents. No I/O and no clock.
//!
//! A failure's path: `logs` -> `clues` -> `timeline` -> `breakage` (helped by `reasoning`, `flakiness`
//! and `suspects`) -> `grouping` -> `outbreak` -> `ruling`. `casebook` drives it from `timeline` on.

mod absence;
mod breakage;
mod casebook;
mod closeness;
mod clues;
mod condition;
mod flakiness;
mod grouping;
mod identity;
mod incident;
mod incidents;
pub mod logs;
mod outbreak;
mod parts;
mod reasoning;
mod ruling;
pub mod short_passes;
mod signature;
mod suspects;
mod timeline;
mod timelines;
mod verdict;

pub use absence::absences;
pub use casebook::Casebook;
pub use closeness::{Closeness, Locus};
pub use clues::{Clues, Nature, Stage, Symptom, failing_steps};
pub use condition::{Condition, conditions};
pub use incident::{Affected, Incident};
pub use incidents::Incidents;
pub use ruling::{Correction, Docket, Ruling};
pub use signature::Signature;
pub use verdict::{CommitRange, Diagnosis, Verdict};
