//! `fleetwatch demo`: the simulator's fleet, through the real sync, triage and pages.

use std::time::Duration;

use anyhow::Result;
use fleetwatch_triage::Span;

use crate::{
    clock,
    config::{Config, Database, Options, Source, Team},
    simulator::{Master, Simulation},
};

const SEED: u64 = 7;
const HISTORY: Span = Span::days(21);
const BEAT: Duration = Duration::from_secs(2);
/// The fleet starts this far in the past and gains a minute with each beat, so that a visitor sees things happen.
const HEAD_START: Span = Span::hours(11);

/// Only `--listen` and `--public-url` apply, so that no real source, database or webhook is touched.
pub async fn run(options: Options) -> Result<()> {
    let mut clock = clock::now() - HEAD_START;
    let mut simulation = Simulation::demo(SEED, clock - HISTORY);
    let master = Master::start().await?;
    simulation.run_until(&mut master.world(), clock - Span::hours(4));
    simulation.stir_up(&mut master.world());
    simulation.run_until(&mut master.world(), clock);
    let source = Source::new("simulated", &master.url()).map_err(anyhow::Error::msg)?;
    let mut config = Config::load(Options {
        source: vec![source],
        listen: options.listen,
        public_url: options.public_url,
        ..Options::default()
    })?;
    for (name, pattern) in [("gpu", "amdgpu-*"), ("sanitizers", "sanitizer-*")] {
        let builders = vec![pattern.to_owned()].try_into()?;
        config.groups.teams.push(Team { name: name.to_owned(), builders, contact: None });
    }
    let request_rate = "1000000".parse().map_err(anyhow::Error::msg)?;
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(BEAT).await;
            clock = clock::now().min(clock + Span::MINUTE);
            simulation.run_until(&mut master.world(), clock);
        }
    });
    super::serve::run(Config {
        database: Database::Memory,
        poll_every: BEAT,
        backfill: HISTORY,
        request_rate,
        write_token: Some(format!("{:032x}", fastrand::u128(..)).into()),
        simulated: true,
        ..config
    })
    .await
}
