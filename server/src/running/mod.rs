//! Puts the parts together: one process leads (polls, judges and alerts) and any others follow it.

mod supervisor;

use std::{convert::Infallible, time::Duration};

use anyhow::{Context, Result};
use fleetwatch_triage::{experiments::Mode, facts::SourceId};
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
    rebuilds::Rebuilder,
    service::Service,
    snapshot::{Activity, SourceState},
    store::{Lease, Topic},
    sync::Syncer,
    web,
};

const TICK: Duration = Duration::from_millis(500);
/// Requests and deliveries in progress get this long to finish at shutdown.
const DRAIN: Duration = Duration::from_secs(3);

/// Polls, judges, alerts and serves until `shutdown`.
pub async fn serve(service: Service, listener: TcpListener) -> Result<()> {
    let mut tasks = JoinSet::new();
    let for_polling = service.clone();
    tasks.spawn(supervise("polling", move || lead_or_follow(for_polling.clone()), |_| ()));
    let for_notes = service.clone();
    tasks.spawn(supervise("reading notes", move || keep_time(for_notes.clone()), |_| ()));
    let served = async {
        tokio::select! {
            () = web::serve(service.clone(), listener) => {}
            () = service.shutdown.cancelled().then(|()| sleep(DRAIN)) => {}
        }
    };
    let delivered = service.shutdown.cancelled().then(|()| timeout(DRAIN, service.deliveries.finish()));
    let _no_more_deliveries = tokio::join!(served, delivered);
    tasks.shutdown().await;
    let _ = timeout(DRAIN, service.store.close()).await;
    Ok(())
}

/// Catches every source up once. What it finds is history, and raises no alerts later.
pub async fn sync(service: &Service) -> Result<()> {
    let busy = || {
        format!("another fleetwatch is polling into {}; stop it first, or let it do the work", service.config.database)
    };
    let mut lease = service.store.take_lease().await?.with_context(busy)?;
    let writer = lease.writer.clone();
    let catch_up = async |source| {
        writer.forget_topic(&Topic::Start(source)).await?;
        let client = service.new_client(source)?;
        let opening = Syncer::open(service.config.clone(), source, client, writer.clone(), service.publisher.clone());
        opening.await?.catch_up().await
    };
    tokio::select! {
        outcomes = join_all(service.sources().into_iter().map(catch_up)) => outcomes.into_iter().collect(),
        () = lease.hold() => anyhow::bail!("lost the connection to the database"),
    }
}

async fn keep_time(service: Service) -> Result<Infallible> {
    loop {
        service.publisher.tick();
        service.refresh_notes().await?;
        let mut failing = Vec::new();
        for webhook in &service.config.webhooks {
            if service.store.is_failing(&webhook.name).await? {
                failing.push(webhook.name.clone());
            }
        }
        service.publisher.publish_failing_webhooks(failing);
        sleep(TICK).await;
    }
}

async fn lead_or_follow(service: Service) -> Result<Infallible> {
    loop {
        let step = async {
            match service.store.take_lease().await? {
                Some(lease) => lead(&service, lease).await?,
                None => {
                    try_join_all(service.sources().into_iter().map(|source| follow(&service, source))).await?;
                }
            }
            anyhow::Ok(())
        };
        if let Err(error) = step.await {
            for source in service.sources() {
                service.publisher.publish_trouble(source, trouble(&error));
            }
            return Err(error);
        }
        sleep(TICK).await;
    }
}

/// Returns when the lease is lost.
async fn lead(service: &Service, mut lease: Lease) -> Result<()> {
    lease.writer.follow_renames(&service.config.webhooks).await?;
    tracing::info!("this process polls and alerts");
    let mut tasks = JoinSet::new();
    for source in service.sources() {
        let publisher = service.publisher.clone();
        let service = service.clone();
        let writer = lease.writer.clone();
        let client = service.new_client(source)?;
        if publisher.state(source).source.rebuilds != Mode::Off {
            let rebuilder =
                Rebuilder { service: service.clone(), source, client: client.clone(), writer: writer.clone() };
            tasks.spawn(supervise("rebuilding", move || rebuilder.clone().run(), |_| ()));
        }
        let sync = move || {
            let Service { config, publisher, .. } = service.clone();
            let opening = Syncer::open(config, source, client.clone(), writer.clone(), publisher);
            async move { opening.await?.run().await }
        };
        tasks.spawn(supervise("syncing", sync, move |error| publisher.publish_trouble(source, trouble(error))));
    }
    for index in 0..service.config.webhooks.len() {
        let service = service.clone();
        let writer = lease.writer.clone();
        let alert = move || {
            let Service { config, publisher, deliveries, .. } = service.clone();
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
async fn follow(service: &Service, source: SourceId) -> Result<()> {
    let SourceState { held, activity, .. } = service.publisher.state(source);
    let (generation, progress) = service.store.progress(source).await?;
    if activity.loaded && activity.trouble.is_none() && generation == held.generation && progress == held.progress {
        return Ok(());
    }
    let last_success = held.progress.last_success;
    let held =
        if activity.loaded { service.store.refreshed(held).await? } else { service.store.source_data(source).await? };
    let polls = activity.polls + u64::from(held.progress.last_success != last_success);
    service.publisher.publish(&held, Activity { polls, ..Activity::default() });
    Ok(())
}

fn trouble(error: &anyhow::Error) -> String {
    format!("fleetwatch itself is in trouble: {}", error.root_cause())
}
