//! A team's day.

use serde::Serialize;
use utoipa::ToSchema;

use super::{Green, IncidentView, SlowdownView};
use crate::{Time, Window};

#[derive(Serialize, ToSchema)]
pub struct TeamPage {
    pub name: String,
    pub contact: Option<String>,
    /// How many active builders it has.
    pub builders: usize,
    /// Trouble with its machines, and failures with no cause yet.
    pub needs_us: Vec<Duty>,
    /// Commits and outages.
    pub waiting: Vec<Duty>,
    /// What ended from `since` on.
    pub cleared: Vec<Duty>,
    pub since: Time,
    pub slowdowns: Vec<SlowdownView>,
    pub green: Green,
    /// Markdown.
    pub hand_over: String,
    /// Set if `since` was asked for as a length of time.
    #[serde(skip)]
    pub window: Option<Window>,
}

/// An incident as the team sees it.
#[derive(Serialize, ToSchema)]
pub struct Duty {
    #[serde(flatten)]
    pub incident: IncidentView,
    pub next_step: String,
}
