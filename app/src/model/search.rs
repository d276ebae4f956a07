//! Search results.

use super::{BuildRow, BuilderLine, CommitView, IncidentView, Link};
use crate::Finding;

#[derive(Default)]
pub struct SearchPage {
    pub query: String,
    /// Where each list stops, and the page on which they go on.
    pub most: usize,
    pub more: Option<String>,
    pub builders: Vec<BuilderLine>,
    pub workers: Vec<Link>,
    pub commits: Vec<CommitView>,
    pub incidents: Vec<IncidentView>,
    pub failures: Vec<BuildRow>,
    /// What the rules make of a pasted log whose build is not held.
    pub findings: Vec<Finding>,
    /// The build that the text links to, if that is not held.
    pub missing_build: Option<String>,
}
