//! From verdicts on breakages to incidents with lasting ids.

mod accuracy;
mod changes;
mod draft;
mod grouping;
mod identity;
mod incident;
mod index;
mod judge;
mod judgements;
mod parts;
mod repeats;
mod view;

pub use accuracy::Hindsight;
pub use changes::{Changes, Inputs};
pub use incident::{Affected, Closure, FirstVerdict, Incident};
pub use index::Incidents;
pub use judge::Judge;
pub use judgements::{Judgement, Judgements};
pub use repeats::Repeats;
