//! The wall clock, which triage never sees.

use std::time::SystemTime;

use fleetwatch_triage::{Span, Time};

pub fn now() -> Time {
    Time(0) + Span::from(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}
