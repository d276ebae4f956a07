//! `fleetwatch serve`.

use std::{future::pending, pin::pin, sync::Arc};

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use super::stop_signal;
use crate::{
    config::{Config, Options},
    running,
    service::Service,
};

/// Serves until it is told to stop. SIGHUP starts it again with the file's new settings, on the same socket.
pub async fn run(options: Options) -> Result<()> {
    let mut config = Config::load(options.clone())?;
    let socket = bind(&mut config)?;
    let mut config = Arc::new(config);
    let mut stopped = pin!(stop_signal()?);
    let mut reloads = Reloads::new(options)?;
    loop {
        let service = Service::open(config.clone()).await?;
        announce(&service.config);
        let shutdown = service.shutdown.clone();
        let mut serving = pin!(running::serve(service, TcpListener::from_std(socket.try_clone()?)?));
        let next = tokio::select! {
            outcome = &mut serving => return outcome,
            () = &mut stopped => None,
            new = reloads.next(&config) => Some(new),
        };
        shutdown.cancel();
        serving.await?;
        let Some(new) = next else { return Ok(()) };
        config = Arc::new(new);
        tracing::info!("reloaded the settings");
    }
}

/// For settings that never change.
pub async fn open(mut config: Config) -> Result<(Service, TcpListener)> {
    let listener = TcpListener::from_std(bind(&mut config)?)?;
    let stopped = stop_signal()?;
    let service = Service::open(Arc::new(config)).await?;
    announce(&service.config);
    let shutdown = service.shutdown.clone();
    tokio::spawn(async move {
        stopped.await;
        shutdown.cancel();
    });
    Ok((service, listener))
}

fn bind(config: &mut Config) -> Result<std::net::TcpListener> {
    config.check_for_serving()?;
    let advice = || format!("cannot listen on {}; choose another address with --listen", config.listen);
    let socket = std::net::TcpListener::bind(config.listen).with_context(advice)?;
    socket.set_nonblocking(true)?;
    config.listen = socket.local_addr()?;
    Ok(socket)
}

fn announce(config: &Config) {
    tracing::info!("serving http://{}{}/", config.listen, config.prefix());
}

struct Reloads {
    options: Options,
    #[cfg(unix)]
    hangups: tokio::signal::unix::Signal,
}

impl Reloads {
    fn new(options: Options) -> Result<Self> {
        Ok(Self {
            options,
            #[cfg(unix)]
            hangups: tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?,
        })
    }

    /// Waits for a SIGHUP that finds good settings. The socket and the database stay those of `old`.
    async fn next(&mut self, old: &Config) -> Config {
        #[cfg(unix)]
        while self.hangups.recv().await.is_some() {
            let new = Config::load(self.options.clone()).map(|new| Config {
                listen: old.listen,
                database: old.database.clone(),
                ..new
            });
            match new.and_then(|new| new.check_for_serving().map(|()| new)) {
                Ok(new) => return new,
                Err(error) => {
                    tracing::error!("the new settings are refused, and the old ones stay in force: {error:#}")
                }
            }
        }
        pending().await
    }
}
