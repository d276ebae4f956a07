//! `fleetwatch demo`: the simulator's fleet, through the real sync, triage and pages.

use std::time::Duration;

use anyhow::Result;
use fleetwatch_app::{Span, Time};

use crate::{
    config::{Config, Database, Options, Source},
    simulator::{Master, Simulation},
};

const SEED: u64 = 7;
const HISTORY: Span = Span::days(21);
const BEAT: Duration = Duration::from_secs(2);

/// Only `--listen` and `--public-url` apply, so that no real source, database or webhook is touched.
pub async fn run(options: Options) -> Result<()> {
    let mut simulation = Simulation::demo(SEED, Time::now() - HISTORY);
    let master = Master::start().await?;
    simulation.run_until(&mut master.world(), Time::now() - Span::hours(4));
    simulation.stir_up(&mut master.world());
    simulation.run_until(&mut master.world(), Time::now());
    let source = Source::new("simulated", &master.url()).map_err(anyhow::Error::msg)?;
    let config = Config::load(Options {
        source: vec![source],
        listen: options.listen,
        public_url: options.public_url,
        ..Options::default()
    })?;
    let request_rate = "1000000".parse().map_err(anyhow::Error::msg)?;
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(BEAT).await;
            simulation.run_until(&mut master.world(), Time::now());
        }
    });
    super::serve(Config {
        database: Database::Memory,
        poll_every: BEAT,
        backfill: HISTORY,
        request_rate,
        simulated: true,
        ..config
    })
    .await
}
