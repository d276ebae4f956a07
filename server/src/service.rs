//! Puts the parts together: one process leads (polls, judges and alerts) and any others follow it.

use std::{convert::Infallible, future::Future, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use futures_util::future::{join_all, try_join_all};
use tokio::{net::TcpListener, task::JoinSet, time::sleep};
use tokio_util::sync::CancellationToken;

use crate::{
    alerts::{self, Topic},
    config::Config,
    facts::SourceId,
    snapshot::{Activity, Board},
    store::{Lease, Store},
    sync::Syncer,
    web,
};

const TICK: Duration = Duration::from_millis(500);
const RESTART_AFTER: Duration = Duration::from_secs(1);
/// Requests in progress get this long to finish at shutdown.
const DRAIN: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Service {
    pub config: Arc<Config>,
    pub store: Store,
    pub board: Board,
    /// Cancel it to stop serving.
    pub shutdown: CancellationToken,
}

impl Service {
    pub async fn open(config: Config) -> Result<Self> {
        let (store, config) = (Store::open(&config.database).await?, Arc::new(config));
        let mut ids = Vec::new();
        for source in &config.sources {
            ids.push(store.source_id(&source.name).await?);
        }
        let board = Board::new(config.clone(), ids);
        board.publish_notes(store.notes().await?);
        Ok(Self { config, store, board, shutdown: CancellationToken::new() })
    }

    /// Polls, judges, alerts and serves until `shutdown`.
    pub async fn serve(self, listener: TcpListener) -> Result<()> {
        let mut tasks = JoinSet::new();
        let service = self.clone();
        tasks.spawn(supervise("polling", move || service.clone().lead_or_follow(), |_| ()));
        let service = self.clone();
        tasks.spawn(supervise("reading notes", move || service.clone().keep_time(), |_| ()));
        let served = web::serve(self.clone(), listener);
        let drained = async {
            self.shutdown.cancelled().await;
            sleep(DRAIN).await;
        };
        tokio::select! {
            served = served => served?,
            () = drained => {}
        }
        tasks.shutdown().await;
        let _ = tokio::time::timeout(DRAIN, self.store.close()).await;
        Ok(())
    }

    /// Catches every source up once. What it finds is history, and raises no alerts later.
    pub async fn sync(&self) -> Result<()> {
        let busy = || {
            format!("another fleetwatch is polling into {}; stop it first, or let it do the work", self.config.database)
        };
        let mut lease = self.store.take_lease().await?.with_context(busy)?;
        let writer = lease.writer.clone();
        let catch_up = async |source| {
            writer.forget_topic(&Topic::Start(source)).await?;
            Syncer::open(self.config.clone(), source, writer.clone(), self.board.clone()).await?.catch_up().await
        };
        tokio::select! {
            outcomes = join_all(self.sources().into_iter().map(catch_up)) => outcomes.into_iter().collect(),
            () = lease.hold() => anyhow::bail!("lost the connection to the database"),
        }
    }

    /// Shows claims, silences and corrections as soon as any replica has stored them.
    pub async fn refresh_notes(&self) -> Result<()> {
        if self.store.notes_version().await? != self.board.snapshot().notes.version {
            self.board.publish_notes(self.store.notes().await?);
        }
        Ok(())
    }

    fn sources(&self) -> Vec<SourceId> {
        self.board.snapshot().sources.iter().map(|state| state.held.source).collect()
    }

    async fn keep_time(self) -> Result<Infallible> {
        loop {
            self.board.tick();
            self.refresh_notes().await?;
            sleep(TICK).await;
        }
    }

    async fn lead_or_follow(self) -> Result<Infallible> {
        loop {
            let step = async {
                match self.store.take_lease().await? {
                    Some(lease) => self.lead(lease).await,
                    None => _ = try_join_all(self.sources().into_iter().map(|source| self.follow(source))).await?,
                }
                anyhow::Ok(())
            };
            if let Err(error) = step.await {
                self.sources().into_iter().for_each(|source| self.board.publish_trouble(source, trouble(&error)));
                return Err(error);
            }
            sleep(TICK).await;
        }
    }

    /// Returns when the lease is lost.
    async fn lead(&self, mut lease: Lease) {
        tracing::info!("this process polls and alerts");
        let mut tasks = JoinSet::new();
        for source in self.sources() {
            let (service, writer, board) = (self.clone(), lease.writer.clone(), self.board.clone());
            let sync = move || {
                let opening = Syncer::open(service.config.clone(), source, writer.clone(), service.board.clone());
                async move { opening.await?.run().await }
            };
            tasks.spawn(supervise("syncing", sync, move |error| board.publish_trouble(source, trouble(error))));
        }
        for index in 0..self.config.webhooks.len() {
            let (service, writer) = (self.clone(), lease.writer.clone());
            let alert = move || alerts::run(service.config.clone(), index, writer.clone(), service.board.clone());
            tasks.spawn(supervise("alerting", alert, |_| ()));
        }
        lease.hold().await;
        tracing::warn!("lost the lease; another process may poll now");
        tasks.shutdown().await;
    }

    /// Shows what the leader has stored.
    async fn follow(&self, source: SourceId) -> Result<()> {
        let (state, (generation, progress)) = (self.board.state(source), self.store.progress(source).await?);
        let (mut held, activity) = (state.held, state.activity);
        let polls = activity.polls + u64::from(progress.last_success != held.progress.last_success);
        if generation != held.generation || !activity.loaded {
            held = self.store.holdings(source).await?;
        } else if progress != held.progress || activity.trouble.is_some() {
            held.progress = progress;
        } else {
            return Ok(());
        }
        self.board.publish(&held, Activity { polls, ..Activity::default() });
        Ok(())
    }
}

fn trouble(error: &anyhow::Error) -> String {
    format!("fleetwatch itself is in trouble: {}", error.root_cause())
}

/// Runs a task for ever, starting it afresh after an error or a panic.
async fn supervise<Task>(name: &'static str, start: impl Fn() -> Task, report: impl Fn(&anyhow::Error))
where
    Task: Future<Output = Result<Infallible>> + Send + 'static,
{
    let mut last = String::new();
    loop {
        let mut task = JoinSet::new();
        task.spawn(start());
        let error = match task.join_next().await {
            Some(Ok(Err(error))) => error,
            Some(Err(panic)) => panic.into(),
            None => return,
        };
        if std::mem::replace(&mut last, format!("{error:#}")) != last {
            tracing::error!("{name} failed and will start again: {last}");
        }
        report(&error);
        sleep(RESTART_AFTER).await;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[tokio::test]
    async fn a_task_that_panics_is_reported_and_started_again() {
        let (starts, (reports, mut reported)) = (Arc::new(AtomicUsize::new(0)), tokio::sync::mpsc::unbounded_channel());
        let start = move || {
            let is_first = starts.fetch_add(1, Ordering::SeqCst) == 0;
            async move { if is_first { panic!("on purpose") } else { anyhow::bail!("second run") } }
        };
        tokio::spawn(supervise("testing", start, move |error| _ = reports.send(error.to_string())));
        assert!(reported.recv().await.unwrap().contains("on purpose"));
        assert_eq!(reported.recv().await.unwrap(), "second run");
    }
}
