//! What every part of a running fleetwatch shares.

use std::sync::Arc;

use anyhow::Result;
use fleetwatch_triage::facts::SourceId;
use tokio_util::sync::CancellationToken;

use crate::{alerts::InFlight, config::Config, snapshot::Board, store::Store};

#[derive(Clone)]
pub struct Service {
    pub config: Arc<Config>,
    pub store: Store,
    pub board: Board,
    pub deliveries: InFlight,
    /// Cancel it to stop serving.
    pub shutdown: CancellationToken,
}

impl Service {
    pub async fn open(config: Config) -> Result<Self> {
        let store = Store::open(&config.database).await?;
        let config = Arc::new(config);
        let mut ids = Vec::new();
        for source in &config.sources {
            ids.push(store.source_id(&source.name).await?);
        }
        let board = Board::new(config.clone(), ids);
        board.publish_notes(store.notes().await?);
        Ok(Self { config, store, board, deliveries: InFlight::default(), shutdown: CancellationToken::new() })
    }

    /// Shows claims, silences and corrections as soon as any replica has stored them.
    pub async fn refresh_notes(&self) -> Result<()> {
        if self.store.notes_version().await? != self.board.snapshot().notes.version {
            self.board.publish_notes(self.store.notes().await?);
        }
        Ok(())
    }

    pub fn sources(&self) -> Vec<SourceId> {
        self.board.snapshot().sources.iter().map(|state| state.held.source).collect()
    }
}
