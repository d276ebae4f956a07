//! Keeps a source's data in memory equal to what is stored.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use fleetwatch_triage::{
    Span,
    facts::{Build, BuildId, SourceId},
    incidents::Judge,
    slowdowns::Finder,
};
use foldhash::{HashMap, HashSet};
use tokio::time::Instant;

use super::{
    restart::Restart,
    timekeeping::{latest_believable, newest_event},
};
use crate::{
    clock,
    config::Config,
    snapshot::{Activity, Board},
    store::{Batch, Progress, SourceData, Writer},
};

pub struct Recorder {
    pub held: SourceData,
    pub config: Arc<Config>,
    pub writer: Writer,
    pub board: Board,
    pub activity: Activity,
    /// Whether facts have come in since the last ruling.
    pub unjudged: bool,
    pub judge: Judge,
    pub slowdown_finder: Finder,
    /// Builds whose logs could not be fetched: how often, and when to try again.
    pub postponed: HashMap<BuildId, (u32, Instant)>,
    /// Builds whose logs a poll found too long, which must not keep others waiting.
    pub slow_logs: HashSet<BuildId>,
    /// When the builders and the queue were last fetched.
    pub roster_fetched: Option<Instant>,
    pub restart: Restart,
    /// Where backfill's last request failed, and when the windows that were set aside are tried again.
    pub failed_window: Option<u32>,
    pub gaps_due: Instant,
    /// Up to when the source's silence has been counted.
    listened_until: Instant,
}

impl Recorder {
    pub async fn open(config: Arc<Config>, source: SourceId, writer: Writer, board: Board) -> Result<Self> {
        let mut held = writer.store.source_data(source).await?;
        // Until backfill has had a look: the settings may now ask for more history.
        held.progress.backfilling = true;
        let activity = Activity { trouble: None, ..board.state(source).activity };
        let restart = if held.progress.error.is_some() { Restart::Suspected } else { Restart::None };
        let mut recorder = Self {
            held,
            config,
            writer,
            board,
            activity,
            unjudged: true,
            judge: Judge::default(),
            slowdown_finder: Finder::default(),
            postponed: HashMap::default(),
            slow_logs: HashSet::default(),
            roster_fetched: None,
            restart,
            failed_window: None,
            gaps_due: Instant::now(),
            listened_until: Instant::now(),
        };
        if !recorder.activity.loaded {
            recorder.publish();
        }
        if recorder.held.progress.clock > latest_believable() {
            let newest = newest_event(&recorder.held.history).unwrap_or_else(clock::now);
            recorder.advance(|progress| progress.clock = newest).await?;
        }
        recorder.apply_new_rules().await?;
        Ok(recorder)
    }

    /// Stores a batch with the progress that `advance` makes, and only then believes either.
    pub async fn commit(&mut self, mut batch: Batch, advance: impl FnOnce(&mut Progress)) -> Result<()> {
        let mut progress = self.held.progress.clone();
        // A pass that proves real was counted as one all along, and may be months old.
        let inspected = batch.inspections.iter().map(|(build, _)| build).filter(|build| !build.passed());
        let changed = batch.builds.iter().chain(inspected);
        for finished in changed.filter_map(Build::finished) {
            progress.mark_unjudged(finished);
        }
        let events = batch.builds.iter().map(Build::latest_event).chain(batch.commits.iter().map(|commit| commit.seen));
        progress.move_clock(events.filter(|time| *time <= latest_believable()).max());
        if progress.clock.floor(Span::DAY) > self.held.progress.clock {
            // A day's totals are stored once it has ended.
            progress.mark_unjudged(self.held.progress.clock);
        }
        advance(&mut progress);
        if batch.is_empty() && progress == self.held.progress {
            return Ok(());
        }
        self.writer.write(&self.held, &mut batch, &progress).await?;
        self.unjudged |= batch.has_facts();
        batch.apply(&mut self.held);
        self.held.history.now = progress.now();
        self.held.progress = progress;
        Ok(())
    }

    pub async fn advance(&mut self, advance: impl FnOnce(&mut Progress)) -> Result<()> {
        self.commit(Batch::default(), advance).await
    }

    /// Judges what a poll brought, records how it ended, and publishes both.
    pub async fn finish_poll(&mut self, error: Option<String>) -> Result<()> {
        self.keep_time(error.is_none()).await?;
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

    /// Time passes for a master that answers and has no news, so that what is stuck on it comes to count as stalled.
    async fn keep_time(&mut self, has_answered: bool) -> Result<()> {
        let listened = Duration::from_secs(self.listened_until.elapsed().as_secs());
        self.listened_until += listened;
        let before = self.held.history.now;
        let newest = newest_event(&self.held.history);
        let advance = |progress: &mut Progress| {
            if has_answered {
                progress.silence = Span(progress.silence.0 + Span::from(listened).0).min(clock::now() - progress.clock);
            }
            progress.move_clock(newest);
        };
        self.advance(advance).await?;
        self.unjudged |= self.held.history.now != before;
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
