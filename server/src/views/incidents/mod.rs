//! Incidents, and what was said and sent about them.

pub mod accuracy;
mod commands;
pub mod deliveries;
pub mod incident;
pub mod timeline;
