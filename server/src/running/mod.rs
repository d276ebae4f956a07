//! Puts the parts together: one process leads (polls, judges and alerts) and any others follow it.

mod supervisor;

use std::{convert::Infallible, time::Duration};

use anyhow::{Context, Result};
use fleetwatch_triage::facts::SourceId;
use futures_util::{
    FutureExt,
    future::{join_all, try_join_all},
};
use supervisor::supervise;
use tokio::{
    net::TcpListener,
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::{
    alerts,
    service::Service,
    snapshot::{Activity, SourceState},
    store::{Lease, Topic},
    sync::Syncer,
    web,
};

const TICK: Duration = Duration::from_millis(500);
/// Requests and deliveries in progress get this long to finish at shutdown.
const DRAIN: Duration = Duration::from_secs(3);

impl Service {
    /// Polls, judges, alerts and serves until `shutdown`.
    pub async fn serve(self, listener: TcpListener) -> Result<()> {
        let mut tasks = JoinSet::new();
        let service = self.clone();
        tasks.spawn(supervise("polling", move || service.clone().lead_or_follow(), |_| ()));
        let service = self.clone();
        tasks.spawn(supervise("reading notes", move || service.clone().keep_time(), |_| ()));
        let served = async {
            tokio::select! {
                () = web::serve(self.clone(), listener) => {}
                () = self.shutdown.cancelled().then(|()| sleep(DRAIN)) => {}
            }
        };
        let delivered = self.shutdown.cancelled().then(|()| timeout(DRAIN, self.deliveries.finish()));
        let _no_more_deliveries = tokio::join!(served, delivered);
        tasks.shutdown().await;
        let _ = timeout(DRAIN, self.store.close()).await;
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
            Syncer::open(self.config.clone(), source, writer.clone(), self.publisher.clone()).await?.catch_up().await
        };
        tokio::select! {
            outcomes = join_all(self.sources().into_iter().map(catch_up)) => outcomes.into_iter().collect(),
            () = lease.hold() => anyhow::bail!("lost the connection to the database"),
        }
    }

    async fn keep_time(self) -> Result<Infallible> {
        loop {
            self.publisher.tick();
            self.refresh_notes().await?;
            let mut failing = Vec::new();
            for webhook in &self.config.webhooks {
                if self.store.is_failing(&webhook.name).await? {
                    failing.push(webhook.name.clone());
                }
            }
            self.publisher.publish_failing_webhooks(failing);
            sleep(TICK).await;
        }
    }

    async fn lead_or_follow(self) -> Result<Infallible> {
        loop {
            let step = async {
                match self.store.take_lease().await? {
                    Some(lease) => self.lead(lease).await?,
                    None => {
                        try_join_all(self.sources().into_iter().map(|source| self.follow(source))).await?;
                    }
                }
                anyhow::Ok(())
            };
            if let Err(error) = step.await {
                for source in self.sources() {
                    self.publisher.publish_trouble(source, trouble(&error));
                }
                return Err(error);
            }
            sleep(TICK).await;
        }
    }

    /// Returns when the lease is lost.
    async fn lead(&self, mut lease: Lease) -> Result<()> {
        lease.writer.follow_renames(&self.config.webhooks).await?;
        tracing::info!("this process polls and alerts");
        let mut tasks = JoinSet::new();
        for source in self.sources() {
            let service = self.clone();
            let writer = lease.writer.clone();
            let publisher = self.publisher.clone();
            let sync = move || {
                let opening = Syncer::open(service.config.clone(), source, writer.clone(), service.publisher.clone());
                async move { opening.await?.run().await }
            };
            tasks.spawn(supervise("syncing", sync, move |error| publisher.publish_trouble(source, trouble(error))));
        }
        for index in 0..self.config.webhooks.len() {
            let service = self.clone();
            let writer = lease.writer.clone();
            let alert = move || {
                let Self { config, publisher, deliveries, .. } = service.clone();
                alerts::run(config, index, writer.clone(), publisher, deliveries)
            };
            tasks.spawn(supervise("alerting", alert, |_| ()));
        }
        lease.hold().await;
        tracing::warn!("lost the lease; another process may poll now");
        tasks.shutdown().await;
        Ok(())
    }

    /// Shows what the leader has stored.
    async fn follow(&self, source: SourceId) -> Result<()> {
        let SourceState { held, activity, .. } = self.publisher.state(source);
        let (generation, progress) = self.store.progress(source).await?;
        if activity.loaded && activity.trouble.is_none() && generation == held.generation && progress == held.progress {
            return Ok(());
        }
        let last_success = held.progress.last_success;
        let held =
            if activity.loaded { self.store.refreshed(held).await? } else { self.store.source_data(source).await? };
        let polls = activity.polls + u64::from(held.progress.last_success != last_success);
        self.publisher.publish(&held, Activity { polls, ..Activity::default() });
        Ok(())
    }
}

fn trouble(error: &anyhow::Error) -> String {
    format!("fleetwatch itself is in trouble: {}", error.root_cause())
}
