//! fleetwatch's pages and charts, and the view models that they show. No network, no SQL.

#![recursion_limit = "256"]

mod badge;
mod charts;
mod components;
mod links;
pub mod model;
pub mod pages;

pub use badge::badge;
use fleetwatch_triage::{
    ByCause, Cause, Confidence, Finding, IncidentId, Kind, Outcome, Span, State, Time, Totals, Window, text,
};

pub use links::{ICON, Links, SCRIPT, STYLESHEET, first_link, web_url};
