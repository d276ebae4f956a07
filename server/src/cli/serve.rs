//! `fleetwatch serve`.

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use super::stop_signal;
use crate::{config::Config, running, service::Service};

pub async fn run(config: Config) -> Result<()> {
    let (service, listener) = open(config).await?;
    running::serve(service, listener).await
}

pub async fn open(mut config: Config) -> Result<(Service, TcpListener)> {
    config.check_links()?;
    let listener = TcpListener::bind(config.listen).await;
    let listener = listener
        .with_context(|| format!("cannot listen on {}; choose another address with --listen", config.listen))?;
    config.listen = listener.local_addr()?;
    let stopped = stop_signal()?;
    let service = Service::open(config).await?;
    tracing::info!("serving http://{}{}/", service.config.listen, service.config.prefix());
    let shutdown = service.shutdown.clone();
    tokio::spawn(async move {
        stopped.await;
        shutdown.cancel();
    });
    Ok((service, listener))
}
