//! What to fetch next. Each source has a live poll and a backfill, which share one [`Ledger`].

mod backfill;
mod inspection;
mod intake;
mod judging;
mod poll;
mod recorder;
mod rereading;
mod restart;
mod slowdowns;
mod timekeeping;

use std::{convert::Infallible, sync::Arc};

use anyhow::{Result, bail};
use fleetwatch_triage::facts::SourceId;
use recorder::Recorder;
use restart::Restart;
use tokio::{
    sync::{Mutex, Notify},
    time::Instant,
};

use crate::{
    buildbot::{self, Baselines, Client, Lane},
    config::Config,
    snapshot::Board,
    store::{Store, Writer},
};

pub use intake::Intake;
pub use judging::ARCHIVE_STEP;
pub use rereading::Rereading;

/// `sync` gives up after this many failed tries in a row.
const TRIES: usize = 3;

pub struct Syncer {
    config: Arc<Config>,
    name: String,
    live: Client,
    background: Client,
    baselines: Baselines,
    store: Store,
    recorder: Mutex<Recorder>,
    /// Signalled after each successful poll.
    polled: Notify,
}

impl Syncer {
    pub async fn open(config: Arc<Config>, source: SourceId, writer: Writer, board: Board) -> Result<Self> {
        let state = board.state(source);
        let live = Client::new(&state.source, config.request_rate.interval(), config.poll_every)?;
        let store = writer.store.clone();
        let recorder = Mutex::new(Recorder::open(config.clone(), source, writer, board).await?);
        Ok(Self {
            config,
            name: state.source.name,
            background: live.in_lane(Lane::Backfill),
            live,
            baselines: Baselines::default(),
            store,
            recorder,
            polled: Notify::new(),
        })
    }

    /// Polls and backfills until the store fails.
    pub async fn run(&self) -> Result<Infallible> {
        tokio::select! {
            failure = self.keep_polling() => failure,
            failure = self.keep_backfilling() => failure,
            failure = self.keep_correcting() => failure,
        }
    }

    /// Fetches and judges all that there is, once.
    pub async fn catch_up(&self) -> Result<()> {
        let mut failures = 0;
        loop {
            let before = self.recorder.lock().await.held.generation;
            let failure = match self.poll_and_report().await? {
                Ok(()) => master_failure(self.backfill().await)?,
                failed => failed,
            };
            let recorder = self.recorder.lock().await;
            failures = if recorder.held.generation == before { failures + 1 } else { 1 };
            match failure {
                Err(error) if failures >= TRIES => bail!("cannot sync {}: {error}", self.name),
                Ok(()) if !recorder.held.progress.gaps.is_empty() && failures >= TRIES => {
                    bail!(
                        "{} is up to date, but for {}",
                        self.name,
                        recorder.held.progress.missing().unwrap_or_default()
                    )
                }
                Ok(()) if recorder.postponed.is_empty() && recorder.held.progress.gaps.is_empty() => return Ok(()),
                Ok(()) if failures >= TRIES => {
                    tracing::warn!(
                        "{}: {} builds' logs could not be fetched, and are left for next time",
                        self.name,
                        recorder.postponed.len()
                    );
                    return Ok(());
                }
                _ => drop(recorder),
            }
            let mut recorder = self.recorder.lock().await;
            recorder.postponed.clear();
            recorder.gaps_due = Instant::now();
        }
    }

    async fn keep_polling(&self) -> Result<Infallible> {
        loop {
            if self.poll_and_report().await?.is_ok() {
                self.polled.notify_waiters();
            }
            tokio::time::sleep(self.config.poll_every).await;
        }
    }

    /// After a failure it waits for a good poll, which is what notices a master that came back reset.
    async fn keep_backfilling(&self) -> Result<Infallible> {
        loop {
            self.polled.notified().await;
            if let Err(error) = master_failure(self.backfill().await)? {
                tracing::warn!("{}: backfill will go on after the next poll: {error}", self.name);
            }
        }
    }

    /// A person's correction shows at once, without waiting for a poll.
    async fn keep_correcting(&self) -> Result<Infallible> {
        let mut snapshots = self.recorder.lock().await.board.subscribe();
        loop {
            let seen = snapshots.borrow_and_update().notes.version;
            snapshots.wait_for(|snapshot| snapshot.notes.version != seen).await?;
            let mut recorder = self.recorder.lock().await;
            recorder.judge().await?;
            recorder.publish();
        }
    }

    async fn poll_and_report(&self) -> Result<Result<(), buildbot::Error>> {
        let _backfill_waits = self.live.right_of_way().await;
        let outcome = master_failure(self.poll().await)?;
        let mut recorder = self.recorder.lock().await;
        if outcome.as_ref().is_err_and(buildbot::Error::may_be_a_restart) {
            recorder.restart = Restart::Suspected;
            recorder.roster_fetched = None;
        }
        // It did answer, so the poll is finished, although what is held stays stale.
        recorder.activity.polls += u64::from(matches!(outcome, Err(buildbot::Error::Stopping)));
        let error = outcome.as_ref().err().map(ToString::to_string);
        match (&error, &recorder.held.progress.error) {
            (Some(error), old) if old.as_ref() != Some(error) => tracing::warn!("{}: cannot poll: {error}", self.name),
            (None, Some(_)) => tracing::info!("{}: polling works again", self.name),
            _ => {}
        }
        recorder.finish_poll(error).await?;
        Ok(outcome)
    }
}

/// Separates the master's failures, which are routine, from our own, which end the task.
fn master_failure(result: Result<()>) -> Result<Result<(), buildbot::Error>> {
    result.map(Ok).or_else(|error| error.downcast().map(Err))
}
