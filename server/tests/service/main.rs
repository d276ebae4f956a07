//! The whole service, as its binary, against the simulated Buildbot and loopback receivers.
//!
//! With `FLEETWATCH_TEST_POSTGRES` set to a server's URL, each test gets a database of its own there.
//! The ignored tests need Chromium, libfaketime or PostgreSQL; `.ci/run` provides them.

mod actions;
mod alerts;
mod api;
mod branches;
mod browser;
mod capacity;
mod channels;
mod delivery;
mod explain;
mod failing_tests;
mod faults;
mod figures;
mod front_door;
mod good_news;
mod habits;
mod hindsight;
mod judge;
mod layers;
mod logs;
mod master;
mod memory;
mod merging;
mod messages;
mod moving;
mod operations;
mod pages;
mod payloads;
mod polling;
mod private;
mod properties;
mod rebuilds;
mod receiver;
mod replicas;
mod reports;
mod rig;
mod script;
mod secrets;
mod settings;
mod silences;
mod slowdowns;
mod teams;
mod verdicts;
