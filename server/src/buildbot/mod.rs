//! The REST client: the only code that knows Buildbot's JSON and its URLs.

mod client;
mod inspect;
mod link;
mod pace;
mod wire;

pub use client::{Client, Error, Page};
pub use link::{BuildLink, BuilderRef, Site};
pub use pace::Lane;
pub use wire::{RemoteBuild, RemoteBuilder, RemoteChange, RemoteRequest, RemoteWorker};
