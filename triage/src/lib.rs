//! Logs become findings; findings and history become verdicts and incidents. No I/O and no clock.
//!
//! A failure's path is `logs` -> `symptoms` -> `streaks` -> `cause` -> `incidents`. `docs/architecture.md` has the words.

pub mod capacity;
pub mod cause;
pub mod experiments;
pub mod facts;
pub mod incidents;
pub mod logs;
mod patterns;
pub mod slowdowns;
pub mod statistics;
pub mod status;
#[cfg(test)]
mod stories;
pub mod streaks;
pub mod symptoms;
pub mod text;
mod time;
mod totals;
mod vocabulary;

pub use patterns::Patterns;
pub use time::{Span, Time};
pub use totals::{ByCause, Slots, TimeByCause, Totals, Window};
pub use vocabulary::{Cause, Confidence, Doubt, Finding, IncidentId, Kind, Outcome, State, Trace, Word};

/// Changes whenever this crate's code does.
pub const FINGERPRINT: &str = env!("TRIAGE_FINGERPRINT");
