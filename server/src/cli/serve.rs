//! `fleetwatch serve`.

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use super::stop_signal;
use crate::{config::Config, service::Service};

pub async fn run(mut config: Config) -> Result<()> {
    config.check_links()?;
    let listener = TcpListener::bind(config.listen).await;
    let listener = listener
        .with_context(|| format!("cannot listen on {}; choose another address with --listen", config.listen))?;
    config.listen = listener.local_addr()?;
    let (stopped, service) = (stop_signal()?, Service::open(config).await?);
    tracing::info!("serving http://{}{}/", service.config.listen, service.config.prefix());
    let shutdown = service.shutdown.clone();
    tokio::spawn(async move {
        stopped.await;
        shutdown.cancel();
    });
    service.serve(listener).await
}
