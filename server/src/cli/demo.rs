//! `fleetwatch demo`: the simulator's fleet, through the real sync, triage and pages.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use fleetwatch_triage::{Kind, Span, Window, experiments::Mode};
use itertools::Itertools;

use crate::{
    clock,
    config::{Config, Database, Options, Source, Team},
    running,
    service::Service,
    simulator::{Master, Simulation},
    snapshot::SourceState,
    store::{Action, Entry, Silence, Subject},
    views::{self, Lens},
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
    simulation.run_until(&mut master.world(), clock - Span::days(3));
    simulation.slow_down(&mut master.world(), 1..4, 1.4);
    simulation.run_until(&mut master.world(), clock - Span::hours(4));
    simulation.stir_up(&mut master.world());
    simulation.run_until(&mut master.world(), clock - Span::HOUR);
    simulation.hide_a_culprit(&mut master.world(), clock + Span::hours(8));
    simulation.run_until(&mut master.world(), clock);
    let source = Source::new("simulated", &master.url()).map_err(anyhow::Error::msg)?;
    let source = Source { rebuilds: Mode::Automatic, ..source };
    let mut config = Config::load(Options {
        source: vec![source],
        listen: options.listen,
        public_url: options.public_url,
        ..Options::default()
    })?;
    for (name, pattern) in [("gpu", "amdgpu-*"), ("sanitizers", "sanitizer-*")] {
        let builders = vec![pattern.to_owned()].try_into()?;
        config.groups.teams.push(Team { name: name.to_owned(), builders, ..Team::default() });
    }
    config.staging = toml::from_str("builders = ['mlir-*']")?;
    let request_rate = "1000000".parse().map_err(anyhow::Error::msg)?;
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(BEAT).await;
            clock = clock::now().min(clock + Span::MINUTE);
            simulation.run_until(&mut master.world(), clock);
        }
    });
    let (service, listener) = super::serve::open(Config {
        database: Database::Memory,
        poll_every: BEAT,
        backfill: HISTORY,
        request_rate,
        write_token: Some(format!("{:032x}", fastrand::u128(..)).into()),
        simulated: true,
        ..config
    })
    .await?;
    tokio::spawn(leave_notes(service.clone()));
    running::serve(service, listener).await
}

/// A claim, a silence and an issue, so that a visitor sees how those look.
async fn leave_notes(service: Service) -> Result<()> {
    let has_caught_up = |state: &Arc<SourceState>| state.activity.polls > 0 && !state.held.progress.backfilling;
    let snapshot =
        service.publisher.subscribe().wait_for(|snapshot| snapshot.sources.iter().all(has_caught_up)).await?.clone();
    let lens = Lens::new(&service.config, &snapshot);
    let held = &snapshot.sources[0].held;
    let by = "on-call".to_owned();
    if let Some(offline) = held.incidents.open().rfind(|incident| incident.verdict.kind == Kind::Offline) {
        let note = "Its power supply is being replaced".to_owned();
        let entry = Entry { by: by.clone(), note, ..Entry::new(offline.id, Action::Claimed) };
        service.store.claim(offline, &entry, |_| false).await?;
    }
    if let Some(flake) = views::recurrence::flakes(lens, &lens.builders().collect_vec(), Window::WEEK).first() {
        service.store.tie_test(&flake.name, Some("https://git.example.org/llvm-project/issues/1"), &[]).await?;
    }
    let from = clock::now() + Span::DAY;
    let maintenance = Silence {
        id: 0,
        extent: None,
        subject: Subject::Worker(held.source, held.history.workers[1].id),
        reason: "New GPU drivers".to_owned(),
        by,
        from: Some(from),
        until: from + Span::hours(4),
    };
    service.store.add_silence(&maintenance, &[]).await
}
