//! The pages of builders, workers and tests.

pub mod builder;
pub mod readiness;
pub mod test;
pub mod worker;
pub mod workers;
