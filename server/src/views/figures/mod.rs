//! Rates and costs over a period.

pub mod period_stats;
pub mod recurrence;
pub mod repeats;
pub mod report;
pub mod report_text;
pub mod slowdowns;
