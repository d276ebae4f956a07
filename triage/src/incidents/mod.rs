//! From verdicts on breakages to incidents with lasting ids.

mod changes;
mod draft;
mod extent;
mod first_verdict;
mod grouping;
mod identity;
mod incident;
mod index;
mod judge;
mod judgements;
mod onset;
mod parents;
mod parts;
mod repeats;

pub use changes::{Changes, Inputs};
pub use extent::Extent;
pub use first_verdict::{FirstVerdict, Hindsight};
pub use incident::{Affected, Closure, Incident};
pub use index::Incidents;
pub use judge::Judge;
pub use judgements::{Judgement, Judgements};
pub use onset::{InDoubt, MOST_HELD_UP, Onset};
pub use repeats::Repeats;
