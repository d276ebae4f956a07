//! What to fetch next. Each source has a live poll and a backfill, which share one [`Recorder`].

mod backfill;
mod inspection;
mod intake;
mod judging;
mod poll;
mod recorder;
mod rereading;
mod restart;
mod retries;
mod slowdowns;
mod timekeeping;

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::{Result, bail};
use fleetwatch_triage::facts::SourceId;
use tokio::{
    sync::{Mutex, Notify},
    time::Instant,
};

use self::{backfill::Backfill, inspection::Inspections, poll::Poller, recorder::Recorder};
use crate::{
    buildbot::{self, Client},
    config::{Config, Source},
    snapshot::Publisher,
    store::{Store, Writer},
};

pub use intake::Intake;
pub use judging::ARCHIVE_STEP;
pub use rereading::Rereading;

/// `sync` gives up after this many failed tries in a row.
const TRIES: usize = 3;
const LONGEST_PAUSE_FOR_BACKFILL: Duration = Duration::from_secs(20);

pub struct Syncer {
    parts: Parts,
    publisher: Publisher,
    poller: Poller,
    backfill: Backfill,
}

/// What one source's poll and backfill both use.
#[derive(Clone)]
struct Parts {
    config: Arc<Config>,
    source: Source,
    client: Client,
    store: Store,
    recorder: Arc<Mutex<Recorder>>,
    inspections: Arc<Inspections>,
}

impl Syncer {
    pub async fn open(
        config: Arc<Config>,
        source: SourceId,
        client: Client,
        writer: Writer,
        publisher: Publisher,
    ) -> Result<Self> {
        let settings = publisher.state(source).source;
        let mut recorder = Recorder::open(config.clone(), source, writer.clone(), publisher.clone()).await?;
        recorder.watch(&settings).await?;
        rereading::apply_new_rules(&mut recorder, &writer, &config).await?;
        let recorder = Arc::new(Mutex::new(recorder));
        let store = writer.store;
        let inspections = Arc::new(Inspections::new(
            config.clone(),
            settings.name.clone(),
            client.clone(),
            store.clone(),
            recorder.clone(),
        ));
        let parts = Parts { config, source: settings, client, store, recorder, inspections };
        Ok(Self { poller: Poller::new(parts.clone()).await, backfill: Backfill::new(parts.clone()), parts, publisher })
    }

    /// Polls and backfills until the store fails.
    pub async fn run(self) -> Result<Infallible> {
        let polled = Notify::new();
        tokio::select! {
            failure = keep_polling(self.poller, &self.parts, &polled) => failure,
            failure = keep_backfilling(self.backfill, &self.parts.source.name, &polled) => failure,
            failure = keep_correcting(&self.publisher, &self.parts.recorder) => failure,
        }
    }

    /// Fetches and judges all that there is, once.
    pub async fn catch_up(mut self) -> Result<()> {
        let Parts { source, recorder, inspections, .. } = &self.parts;
        let name = &source.name;
        let mut failures = 0;
        loop {
            let before = recorder.lock().await.held().generation;
            let outcome = match self.poller.poll().await? {
                Ok(()) => master_failure(self.backfill.run().await)?,
                failed => failed,
            };
            let held = recorder.lock().await.held().clone();
            failures = if held.generation == before { failures + 1 } else { 1 };
            let is_last_try = failures >= TRIES;
            let unread = inspections.retries().postponed();
            match (outcome, held.progress.missing()) {
                (Ok(()), None) if unread == 0 => return Ok(()),
                _ if !is_last_try => self.backfill.stop_waiting(),
                (Err(error), _) => bail!("cannot sync {name}: {error}"),
                (Ok(()), Some(missing)) => bail!("{name} is up to date, but for {missing}"),
                (Ok(()), None) => {
                    tracing::warn!("{name}: {unread} builds' logs could not be fetched, and are left for next time");
                    return Ok(());
                }
            }
        }
    }
}

/// `polled` is signalled after each successful poll.
async fn keep_polling(mut poller: Poller, parts: &Parts, polled: &Notify) -> Result<Infallible> {
    loop {
        let began = Instant::now();
        if poller.poll().await?.is_ok() {
            polled.notify_waiters();
        }
        let mut pause = parts.config.poll_every;
        // Under a tight rate limit polls could use every request, so backfill gets as much time as they take.
        if parts.client.imposed_interval().is_some() && parts.recorder.lock().await.held().progress.backfilling {
            pause = pause.max(began.elapsed().min(LONGEST_PAUSE_FOR_BACKFILL));
        }
        tokio::time::sleep(pause).await;
    }
}

/// After a failure it waits for a good poll, which is what notices a master that came back reset.
async fn keep_backfilling(mut backfill: Backfill, name: &str, polled: &Notify) -> Result<Infallible> {
    loop {
        polled.notified().await;
        if let Err(error) = master_failure(backfill.run().await)? {
            tracing::warn!("{name}: backfill will go on after the next poll: {error}");
        }
    }
}

/// A person's correction shows at once, without waiting for a poll.
async fn keep_correcting(publisher: &Publisher, recorder: &Mutex<Recorder>) -> Result<Infallible> {
    let mut snapshots = publisher.subscribe();
    loop {
        let seen = snapshots.borrow_and_update().notes.version;
        snapshots.wait_for(|snapshot| snapshot.notes.version != seen).await?;
        let mut recorder = recorder.lock().await;
        recorder.judge().await?;
        recorder.publish();
    }
}

/// Separates the master's failures, which are routine, from our own, which end the task.
fn master_failure(result: Result<()>) -> Result<Result<(), buildbot::Error>> {
    result.map(Ok).or_else(|error| error.downcast().map(Err))
}
