//! The REST client: the only code that knows Buildbot's JSON and its URLs.

mod baselines;
mod buildsets;
mod client;
mod control;
mod force_form;
mod head;
mod inspect;
mod link;
mod log_text;
mod login;
mod numbered_lines;
mod pace;
mod rate_limit;
mod step_logs;
mod wire;

pub use baselines::Baselines;
pub use client::{Client, Error, Page};
pub use control::ForceOutcome;
pub use force_form::{ForceScheduler, Order, fill};
pub use head::head_of;
pub use inspect::{Effort, Inspector};
pub use link::{BuildLink, LinkedBuilder, Site};
pub use pace::Lane;
pub use wire::{RemoteBuild, RemoteBuilder, RemoteChange, RemoteRequest, RemoteWorker};
