//! What is wrong for a set of builders.

use fleetwatch_triage::status::Gap;
pub use fleetwatch_triage::status::{Actor, BuilderCounts, Outlook, ProblemSort};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{Cause, IncidentId, Span, Time, text::count};

#[derive(Serialize, ToSchema)]
pub struct Problems {
    pub headline: String,
    /// Whether anything but flakes is broken. Null if that is not known.
    pub is_broken: Option<bool>,
    /// Why good news cannot be given, if it cannot.
    pub not_known: Option<String>,
    /// Whether polls fail or are overdue, so that bad news may be out of date too.
    pub is_stale: bool,
    pub builders: BuilderCounts,
    pub problems: Vec<ProblemView>,
}

#[derive(Clone, Serialize, ToSchema)]
pub struct ProblemView {
    pub source: String,
    pub sort: ProblemSort,
    pub cause: Cause,
    /// Who must act.
    pub actor: Actor,
    pub title: String,
    /// Those that it keeps broken.
    pub builders: Vec<String>,
    pub workers: Vec<String>,
    pub opened_at: Option<Time>,
    pub incident: Option<IncidentId>,
    pub next_step: String,
    /// The path of its page.
    pub link: String,
    #[serde(skip)]
    pub duration: Option<Span>,
}

pub fn headline(outlook: Outlook) -> String {
    let builders = |number| count(number, "builder");
    match outlook {
        Outlook::OurMachines(number) => format!("Ours to fix: {} broken by infra", builders(number)),
        Outlook::OurCommit(number) => format!("Ours to fix: {} broken by our commit", builders(number)),
        Outlook::OurWorkers(number) => format!("Ours to fix: {} offline or sick", count(number, "worker")),
        Outlook::Outage(number) => format!("An outage on many machines: {} broken", builders(number)),
        Outlook::Undecided(number) => format!("Undecided: {} failing", builders(number)),
        Outlook::Commits(number) => format!("Not our machines: {} broken by commits", builders(number)),
        Outlook::NotKnown(Gap::Stale) => "Not known: the data is stale".to_owned(),
        Outlook::NotKnown(Gap::LoadingResults | Gap::LoadingLogs) => "No failure so far, but still loading".to_owned(),
        Outlook::NotKnown(Gap::Incomplete) => "Not known: some history is missing".to_owned(),
        Outlook::NotKnown(Gap::Standstill(_)) => "Nothing is moving".to_owned(),
        Outlook::NotKnown(Gap::Silent(length)) => format!("No commit or build for {length}"),
        Outlook::NoBuilders => "No active builders".to_owned(),
        Outlook::NoResults => "No results yet".to_owned(),
        Outlook::OnlyFlakes => "Nothing but flakes".to_owned(),
        Outlook::Well => "Nothing is broken".to_owned(),
    }
}
