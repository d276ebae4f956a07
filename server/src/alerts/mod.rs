//! Incidents become messages: `policy` decides, `gate` limits, `compose` words, the outbox keeps, `courier` delivers.
//!
//! Decisions compare an incident with the stored record of what a webhook was last told. A message and
//! its record commit together, so a crash at any point neither loses a message nor queues it twice.

mod compose;
mod courier;
mod digest;
mod gate;
mod message;
mod policy;
mod round;
mod services;
mod watcher;

use std::{convert::Infallible, sync::Arc};

use anyhow::Result;
use tokio::sync::{Mutex, Notify};

pub use courier::{Courier, Failure, InFlight};
pub use message::{Event, Message};
pub use services::payload;

use crate::{config::Config, snapshot::Publisher, store::Writer};

/// What one webhook's watcher and courier share.
#[derive(Default)]
pub struct Handover {
    posted: Notify,
    /// Held during an attempt.
    sending: Mutex<()>,
}

/// Serves the config's webhook number `index`. Each has its own task, so a dead one delays no other.
pub async fn run(
    config: Arc<Config>,
    index: usize,
    writer: Writer,
    publisher: Publisher,
    in_flight: InFlight,
) -> Result<Infallible> {
    let webhook = &config.webhooks[index];
    let handover = Handover::default();
    let courier = Courier::new(webhook)?;
    tokio::select! {
        failure = watcher::watch(&config, webhook, &writer, &publisher, &handover) => failure,
        failure = courier.empty_outbox(&writer, &handover, &in_flight) => failure,
    }
}
