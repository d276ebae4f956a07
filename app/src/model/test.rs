//! A test that has failed.

pub use fleetwatch_triage::status::TestState;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Access, Blame, BuildRow, Grid, Link, SilenceView, Standing};
use crate::Time;

#[derive(Serialize, ToSchema)]
pub struct TestView {
    pub name: String,
    pub state: TestState,
    pub failures: usize,
    /// The one that failed it last comes first.
    pub builders: Vec<String>,
    pub first_seen: Time,
    pub last_seen: Time,
    /// The URL that a person has tied it to.
    pub issue: Option<String>,
}

pub struct TestPage {
    pub test: TestView,
    pub blame: Blame,
    pub builders: Vec<TestBuilder>,
    pub grid: Option<Grid>,
    /// What it has printed in its latest failures, and how often.
    pub errors: Vec<(String, usize)>,
    pub builds: Vec<BuildRow>,
    pub new_issue: Option<String>,
    /// Whether it has been quiet for too long to be still failing at its old rate.
    pub can_close: bool,
    pub silences: Vec<SilenceView>,
    pub access: Access,
}

pub struct TestBuilder {
    pub builder: Link,
    pub failures: usize,
    /// Its failures and the builds in the last 14 days.
    pub lately: (usize, usize),
    /// The latest results, oldest first.
    pub strip: Vec<(Standing, Option<Link>)>,
}
