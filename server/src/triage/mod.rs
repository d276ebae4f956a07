//! Logs become findings; findings and history become verdicts and incidents. No I/O and no clock.
//!
//! A failure's path: `logs` -> `clues` -> `timeline` -> `breakage` (helped by `flakiness` and
//! `suspects`) -> `outbreak` -> `ruling`.

mod absence;
mod breakage;
mod closeness;
mod clues;
mod condition;
mod flakiness;
mod incident;
pub mod logs;
mod outbreak;
mod reasoning;
mod ruling;
pub mod short_passes;
mod signature;
mod suspects;
mod timeline;
mod totals;
mod verdict;

pub use absence::absences;
pub use closeness::{Closeness, Locus};
pub use clues::{Clues, Nature, Stage, Symptom};
pub use condition::{Condition, conditions};
pub use incident::{Affected, Incident, Incidents};
pub use ruling::{Correction, Docket, Ruling, judge};
pub use signature::Signature;
pub use totals::{DailyTotals, Slots};
pub use verdict::{CommitRange, Diagnosis, Verdict};
