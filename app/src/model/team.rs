//! A team's day.

use serde::Serialize;
use utoipa::ToSchema;

use super::{BuilderCounts, Green, IncidentView, ProblemView, Repeat, SlowdownView};
use crate::{Cause, Span, Time, Window};

#[derive(Serialize, ToSchema)]
pub struct TeamPage {
    pub name: String,
    pub contact: Option<String>,
    /// How many active builders it has.
    pub builders: usize,
    pub counts: BuilderCounts,
    /// Why an empty list is no good news, if it is none.
    pub not_known: Option<String>,
    /// Trouble with its machines, culprits in its own paths, and failures with no cause yet.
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

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum Duty {
    /// As the team sees it.
    Incident {
        #[serde(flatten)]
        incident: Box<IncidentView>,
        next_step: String,
    },
    /// A problem that is no incident, such as an offline worker whose builds others run.
    Other(ProblemView),
    /// A mistake in the team's settings.
    Settings { title: String, next_step: String },
}

/// What a list shows of any duty.
pub struct DutyLine<'d> {
    pub cause: Cause,
    pub title: &'d str,
    pub link: Option<&'d str>,
    pub builders: &'d [String],
    pub repeat: Option<&'d Repeat>,
    pub opened_at: Option<Time>,
    pub duration: Option<Span>,
    pub next_step: &'d str,
}

impl Duty {
    pub fn line(&self) -> DutyLine<'_> {
        match self {
            Self::Incident { incident, next_step } => DutyLine {
                cause: incident.verdict.cause,
                title: &incident.title,
                link: Some(&incident.link),
                builders: &incident.builders,
                repeat: incident.repeat.as_ref(),
                opened_at: Some(incident.opened_at),
                duration: Some(incident.duration),
                next_step,
            },
            Self::Other(problem) => DutyLine {
                cause: problem.cause,
                title: &problem.title,
                link: Some(&problem.link),
                builders: &problem.builders,
                repeat: None,
                opened_at: problem.opened_at,
                duration: problem.duration,
                next_step: &problem.next_step,
            },
            Self::Settings { title, next_step } => DutyLine {
                cause: Cause::Unknown,
                title,
                link: None,
                builders: &[],
                repeat: None,
                opened_at: None,
                duration: None,
                next_step,
            },
        }
    }
}
