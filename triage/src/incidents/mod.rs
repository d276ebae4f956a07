//! From verdicts on breakages to incidents with lasting ids.

mod changes;
mod draft;
mod grouping;
mod identity;
mod incident;
mod index;
mod judge;
mod judgements;
mod parts;

pub use changes::{Changes, Correction, Inputs};
pub use incident::{Affected, Incident};
pub use index::Incidents;
pub use judge::Judge;
pub use judgements::{Judgement, Judgements};
