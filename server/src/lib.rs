//! fleetwatch's server. `docs/architecture.md` has the map.

pub mod alerts;
mod backtest;
pub mod buildbot;
pub mod cli;
pub mod clock;
pub mod config;
pub mod explain;
mod http;
mod ranges;
mod rebuilds;
mod running;
mod service;
pub mod simulator;
mod snapshot;
pub mod store;
mod sync;
mod views;
mod web;
