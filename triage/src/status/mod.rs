//! The answer to each question about the present. Good news always rests on something that was observed.

mod absence;
mod builder;
mod green;
mod latent;
mod result;
mod side_commit;

pub use absence::absences;
pub use builder::{Absence, Status, statuses};
pub use green::{Branch, Record};
pub use latent::Latency;
pub use side_commit::{SideResult, side_result};
