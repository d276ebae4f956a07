//! A team's day.

use super::{Green, IncidentView};
use crate::Window;

pub struct TeamPage {
    pub name: String,
    pub contact: Option<String>,
    pub builders: usize,
    pub needs_us: Vec<Duty>,
    pub waiting: Vec<Duty>,
    /// What ended in `window`.
    pub cleared: Vec<Duty>,
    pub window: Window,
    pub green: Green,
    /// Markdown.
    pub hand_over: String,
}

/// An incident as the team sees it.
pub struct Duty {
    pub incident: IncidentView,
    pub next_step: String,
}
