//! Turns a snapshot into view models, for pages, the API and alerts alike.

mod accuracy;
mod answer;
mod build;
mod builder;
mod builder_ref;
mod commit;
mod course;
mod deliveries;
mod green;
mod grid;
mod incident;
mod links;
mod log;
mod markdown;
mod overview;
mod period_stats;
mod readiness;
mod reasons;
mod recurrence;
mod repeats;
mod reply;
mod report;
mod report_text;
mod scope;
mod search;
mod silences;
mod slowdowns;
mod team;
mod test;
mod timeline;
mod troubles;
mod verdict;
mod wall;
mod worker;
mod workers;

use fleetwatch_app::{
    Links,
    model::{Frame, SourceStatus},
};
use fleetwatch_triage::Time;

use crate::{
    config::Config,
    snapshot::{Snapshot, SourceState},
};

pub use builder::pace;
pub use builder_ref::BuilderRef;
pub use reasons::{evidence, factor_sentence};
pub use report::Dates;
pub use report_text::short_form;
pub use scope::{Scope, Wish};
pub use search::Search;

/// One snapshot, seen with the settings that name things in it.
#[derive(Clone, Copy)]
pub struct Lens<'a> {
    pub config: &'a Config,
    pub snapshot: &'a Snapshot,
    pub links: Links<'a>,
    /// `None` for every builder.
    pub scope: Option<&'a Scope>,
}

impl<'a> Lens<'a> {
    pub fn new(config: &'a Config, snapshot: &'a Snapshot) -> Self {
        Self { config, snapshot, links: Links { prefix: config.prefix() }, scope: None }
    }

    pub fn frame(self) -> Frame {
        Frame {
            prefix: self.links.prefix.to_owned(),
            sources: self.snapshot.sources.iter().map(|state| self.status(state)).collect(),
            now: self.snapshot.taken,
            version: self.snapshot.label(),
            scope: self.scope.map(|scope| (scope.name.clone(), scope.query.clone())),
            teams: self.config.groups.teams.iter().map(|team| team.name.clone()).collect(),
            failing_webhooks: self.snapshot.failing_webhooks.clone(),
            simulated: self.config.simulated,
        }
    }

    pub fn status(self, state: &SourceState) -> SourceStatus {
        let progress = &state.held.progress;
        SourceStatus {
            name: state.source.name.clone(),
            url: state.source.home(),
            polls: state.activity.polls,
            backfilling: progress.backfilling || !progress.started,
            last_success: progress.last_success,
            error: state.problem(self.snapshot.taken),
            clock: Some(progress.clock).filter(|clock| *clock > Time(0)),
            unread_logs: state.activity.unread_logs,
            standstill: state.standstill(self.snapshot.taken).map(|length| length.to_string()),
            set_aside: state.set_aside(),
            log_error: state.log_error.clone(),
        }
    }
}
