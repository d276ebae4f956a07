//! fleetwatch's server. `docs/architecture.md` has the map.

pub mod alerts;
pub mod buildbot;
pub mod cli;
pub mod config;
pub mod explain;
pub mod facts;
mod http;
mod running;
mod service;
pub mod simulator;
mod snapshot;
pub mod store;
mod sync;
pub mod triage;
mod views;
mod web;
