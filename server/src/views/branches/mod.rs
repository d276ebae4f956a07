//! Builders' results along a branch.

pub mod branch_results;
pub mod green;
pub mod grid;
