//! A made-up Buildbot: the demo's fleet, the tests' fake master and the benchmark's data.
//!
//! A [`World`] is what the master knows, and a [`Master`] serves it in Buildbot's JSON on loopback.
//! Tests script a world by hand; a [`Simulation`] fills one from a seed.

mod fleet;
mod forcing;
mod master;
mod simulation;
mod trouble;
mod wire;
mod world;

pub use master::{Master, Mischief};
pub use simulation::Simulation;
pub use trouble::Trouble;
pub use world::{Reason, SimBuild, World};
