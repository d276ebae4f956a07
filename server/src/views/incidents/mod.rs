//! Incidents, and what was said and sent about them.

pub mod accuracy;
pub mod deliveries;
pub mod incident;
pub mod timeline;
