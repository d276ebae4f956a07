//! From what is known of a breakage to its cause and its suspects.

mod breakage;
mod closeness;
mod flakiness;
mod reasoning;
mod suspects;
mod verdict;

pub use breakage::{Breakage, Scope, breakages};
pub use closeness::{Closeness, Locus};
pub use verdict::{CommitRange, Verdict};
