//! Turns a snapshot into view models, for pages, the API and alerts alike. It loads and words, and `triage` decides.

mod base;
mod branches;
mod builds;
mod commits;
mod details;
mod figures;
mod finding;
mod fleet;
mod incidents;
mod present;

pub use base::{
    BuilderRef, Lens, Scope,
    selection::{Selection, scope_of},
};
pub use branches::{green, grid};
pub use builds::{
    build, commit,
    reasons::{evidence, factor_sentence},
    verdict::view as verdict_view,
};
pub use commits::{commit_trail::AskedBuild, range, was_it_me};
pub use details::{builder, builder::pace, test, worker, workers};
pub use figures::{period_stats, recurrence, report, report::Dates, report_text, report_text::short_form, slowdowns};
pub use finding::search::{self, Search};
pub use fleet::{overview, team, wall};
pub use incidents::{accuracy, deliveries, incident, timeline};
pub use present::{experiments, problems, silences, summary};
