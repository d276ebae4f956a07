//! fleetwatch's pages and charts, and the view models that they show. No network, no SQL.

#![recursion_limit = "256"]

mod badge;
mod charts;
mod components;
mod links;
pub mod model;
pub mod pages;
pub mod text;
mod time;
mod totals;
mod vocabulary;

pub use badge::badge;
pub use links::{ICON, Links, SCRIPT, STYLESHEET, web_url};
pub use time::{Span, Time};
pub use totals::{ByCause, Slots, Totals, Window};
pub use vocabulary::{Cause, Confidence, Doubt, Finding, IncidentId, Kind, Outcome, State, Word};
