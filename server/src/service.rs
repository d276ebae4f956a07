//! What every part of a running fleetwatch shares.

use std::sync::Arc;

use anyhow::Result;
use fleetwatch_triage::facts::SourceId;
use tokio_util::sync::CancellationToken;

use crate::{alerts::InFlight, buildbot::Client, config::Config, snapshot::Publisher, store::Store};

#[derive(Clone)]
pub struct Service {
    pub config: Arc<Config>,
    pub store: Store,
    pub publisher: Publisher,
    pub deliveries: InFlight,
    /// Cancel it to stop serving.
    pub shutdown: CancellationToken,
}

impl Service {
    pub async fn open(config: Arc<Config>) -> Result<Self> {
        let store = Store::open(&config.database).await?;
        let mut ids = Vec::new();
        for source in &config.sources {
            ids.push(store.source_id(&source.name).await?);
        }
        let publisher = Publisher::new(config.clone(), ids);
        publisher.publish_notes(store.notes().await?);
        Ok(Self { config, store, publisher, deliveries: InFlight::default(), shutdown: CancellationToken::new() })
    }

    /// Shows claims, silences and corrections as soon as any replica has stored them.
    pub async fn refresh_notes(&self) -> Result<()> {
        if self.store.notes_version().await? != self.publisher.snapshot().notes.version {
            self.publisher.publish_notes(self.store.notes().await?);
        }
        Ok(())
    }

    /// Its clones share one rate limit.
    pub fn new_client(&self, source: SourceId) -> Result<Client> {
        Client::new(&self.publisher.state(source).source, self.config.request_rate.interval(), self.config.poll_every)
    }

    pub fn sources(&self) -> Vec<SourceId> {
        self.publisher.snapshot().sources.iter().map(|state| state.held.source).collect()
    }
}
