//! One build, with its commit, its log and its verdict.

pub mod build;
pub mod commit;
pub mod log;
pub mod reasons;
pub mod verdict;
