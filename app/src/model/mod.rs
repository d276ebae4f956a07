//! View models. Pages and the JSON API show the same ones, so they cannot disagree.

mod accuracy;
mod build;
mod builder;
mod commit;
mod delivery;
mod frame;
mod grid;
mod health;
mod incident;
mod problem;
mod range;
mod readiness;
mod report;
mod search;
mod silence;
mod slowdown;
mod team;
mod test;
mod verdict;
mod wall;
mod workers;

pub use accuracy::*;
pub use build::*;
pub use builder::*;
pub use commit::*;
pub use delivery::*;
pub use frame::*;
pub use grid::*;
pub use health::*;
pub use incident::*;
pub use problem::*;
pub use range::*;
pub use readiness::*;
pub use report::*;
pub use search::*;
pub use silence::*;
pub use slowdown::*;
pub use team::*;
pub use test::*;
pub use verdict::*;
pub use wall::*;
pub use workers::*;

/// Some text that leads somewhere.
#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub text: String,
    pub href: String,
}

impl Link {
    pub fn new(text: impl Into<String>, href: String) -> Self {
        Self { text: text.into(), href }
    }
}
