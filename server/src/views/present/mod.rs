//! How builders stand now, and what is wrong with them.

pub mod experiments;
pub mod problems;
pub mod silences;
pub mod summary;
