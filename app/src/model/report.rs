//! What a period cost some builders, for a lead to forward.

use fleetwatch_triage::TimeByCause;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Repeat, SlowdownView};
use crate::{ByCause, Cause, IncidentId, Span, Time, Window};

/// Lengths of time are in seconds.
#[derive(Serialize, ToSchema)]
pub struct Report {
    /// Such as a team's name.
    pub name: String,
    pub from: Time,
    /// The first moment that is left out.
    pub until: Time,
    /// Set if history begins inside the period, which is then counted from here.
    pub history_from: Option<Time>,
    pub headline: String,
    pub builders: usize,
    pub builds: u32,
    pub failures: ByCause,
    /// The time that builders were red, offline or stalled, added up.
    pub lost: TimeByCause,
    /// The same for the period before. Null if history does not cover it.
    pub lost_before: Option<TimeByCause>,
    /// `lost`, as a share of the time that was watched.
    pub time_broken: Option<f64>,
    /// Those, other than flakes, that were open at some time in the period.
    pub incidents: usize,
    pub costliest: Vec<IncidentCost>,
    /// From opening to the first claim, of the incidents that opened in the period and were claimed.
    pub time_to_claim: Median,
    /// From opening to recovery, of the incidents that recovered in the period.
    pub time_to_recover: Median,
    pub flakes: Vec<FlakeCount>,
    pub repeat_offenders: Vec<Repeat>,
    pub slowdowns: Vec<SlowdownView>,
    /// Its page.
    pub link: String,
}

#[derive(Serialize, ToSchema)]
pub struct Median {
    pub median: Option<Span>,
    pub incidents: usize,
}

#[derive(Serialize, ToSchema)]
pub struct IncidentCost {
    pub id: IncidentId,
    pub title: String,
    pub cause: Cause,
    pub builders: usize,
    /// What its builders lost to its cause while it had them. Incidents that overlap share time.
    pub lost: Span,
    pub opened_at: Time,
    pub link: String,
}

#[derive(Serialize, ToSchema)]
pub struct FlakeCount {
    pub name: String,
    pub failures: usize,
    pub builders: usize,
    pub link: String,
}

pub struct ReportPage {
    pub report: Report,
    /// `None` if dates were given.
    pub window: Option<Window>,
    /// The parameters that picked its builders, for its form to carry on.
    pub picked_by: Vec<(String, String)>,
    pub markdown: String,
    pub markdown_link: String,
    /// What a digest would say under the headline.
    pub short_form: Vec<(String, String)>,
}

impl Report {
    /// "Report on gpu, 3 Mar 2026 to 9 Mar 2026".
    pub fn title(&self) -> String {
        let day = |time: Time| time.format("%-d %b %Y");
        format!("Report on {}, {} to {}", self.name, day(self.from), day(self.until - Span(1)))
    }

    /// Each cause with its hours, those of the period before, and its failed builds.
    pub fn by_cause(&self) -> impl Iterator<Item = (Cause, [String; 3])> {
        Cause::ALL.iter().map(|&cause| {
            let before = self.lost_before.map_or("–".to_owned(), |before| before.get(cause).in_hours());
            (cause, [self.lost.get(cause).in_hours(), before, self.failures.get(cause).to_string()])
        })
    }
}

impl Median {
    /// "2 h 5 min (median of 4 incidents)".
    pub fn describe(&self) -> Option<String> {
        Some(format!("{} (median of {})", self.median?, crate::text::count(self.incidents, "incident")))
    }
}
