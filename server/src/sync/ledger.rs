//! Keeps a source's holdings in memory equal to what is stored.

use std::sync::Arc;

use anyhow::Result;
use fleetwatch_triage::{
    Span, Time,
    facts::{Build, BuildId, SourceId},
    incidents::Judge,
};
use foldhash::{HashMap, HashSet};
use tokio::time::Instant;

use crate::{
    clock,
    config::Config,
    snapshot::{Activity, Board},
    store::{Batch, Holdings, Progress, Writer},
};

pub struct Ledger {
    pub held: Holdings,
    pub config: Arc<Config>,
    pub writer: Writer,
    pub board: Board,
    pub activity: Activity,
    /// Whether facts have come in since the last ruling.
    pub unjudged: bool,
    pub judge: Judge,
    /// Builds whose logs could not be fetched: how often, and when to try again.
    pub postponed: HashMap<BuildId, (u32, Instant)>,
    /// Builds whose logs a poll found too long, which must not keep others waiting.
    pub slow_logs: HashSet<BuildId>,
    /// When the builders and the queue were last fetched.
    pub roster_fetched: Option<Instant>,
}

impl Ledger {
    pub async fn open(config: Arc<Config>, source: SourceId, writer: Writer, board: Board) -> Result<Self> {
        let mut held = writer.store.holdings(source).await?;
        // Until backfill has had a look: the settings may now ask for more history.
        held.progress.backfilling = true;
        let activity = Activity { trouble: None, ..board.state(source).activity };
        let mut ledger = Self {
            held,
            config,
            writer,
            board,
            activity,
            unjudged: true,
            judge: Judge::default(),
            postponed: HashMap::default(),
            slow_logs: HashSet::default(),
            roster_fetched: None,
        };
        if !ledger.activity.loaded {
            ledger.publish();
        }
        ledger.apply_new_rules().await?;
        Ok(ledger)
    }

    /// Stores a batch with the progress that `advance` makes, and only then believes either.
    pub async fn commit(&mut self, mut batch: Batch, advance: impl FnOnce(&mut Progress)) -> Result<()> {
        let mut progress = self.held.progress.clone();
        // A pass that proves real was counted as one all along, and may be months old.
        let inspected = batch.inspections.iter().map(|(build, _)| build).filter(|build| !build.passed());
        let changed = batch.builds.iter().chain(inspected);
        changed.filter_map(Build::finished).for_each(|finished| progress.mark_unjudged(finished));
        let events = batch.builds.iter().map(Build::latest_event).chain(batch.commits.iter().map(|commit| commit.seen));
        // One record from the far future must not carry the clock off, and all history out of view.
        let latest_believable = clock::now() + Span::DAY;
        progress.clock = events.filter(|time| *time <= latest_believable).fold(progress.clock, Time::max);
        if progress.clock.floor(Span::DAY) > self.held.progress.clock {
            // A day's totals are stored once it has ended.
            progress.mark_unjudged(self.held.progress.clock);
        }
        advance(&mut progress);
        if batch.is_empty() && progress == self.held.progress {
            return Ok(());
        }
        self.writer.write(self.held.source, &mut batch, &progress).await?;
        self.unjudged |= batch.has_facts();
        batch.apply(&mut self.held);
        (self.held.history.now, self.held.progress) = (progress.clock, progress);
        Ok(())
    }

    pub async fn advance(&mut self, advance: impl FnOnce(&mut Progress)) -> Result<()> {
        self.commit(Batch::default(), advance).await
    }

    /// Judges what a poll brought, records how it ended, and publishes both.
    pub async fn finish_poll(&mut self, error: Option<String>) -> Result<()> {
        self.judge().await?;
        self.activity.polls += u64::from(error.is_none());
        self.advance(|progress| {
            progress.last_success = if error.is_none() { Some(clock::now()) } else { progress.last_success };
            progress.error = error;
        })
        .await?;
        self.publish();
        Ok(())
    }

    pub fn publish(&self) {
        self.board.publish(&self.held, self.activity.clone());
    }

    /// The id that one of the master's builds has in this epoch.
    pub fn build_id(&self, remote: u32) -> BuildId {
        BuildId::new(self.held.source, self.held.progress.epoch, remote)
    }
}
