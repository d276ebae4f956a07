//! Search.

pub mod notice;
pub mod search;
