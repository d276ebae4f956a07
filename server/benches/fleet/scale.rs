//! Syncing, serving and polling, for each size of fleet and history.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use anyhow::Result;
use fleetwatch::simulator::{Master, Simulation};
use fleetwatch_triage::{Span, text::thousands};
use tempfile::TempDir;

use crate::{Figures, probe::*, requests, shown};

const POLLS: u32 = 40;

/// A simulated master, and a fleetwatch database that has caught up with it.
pub struct Site {
    master: Master,
    simulation: Simulation,
    folder: TempDir,
    pub figures: Figures,
}

pub async fn measure(sites: &mut [Site]) -> Result<()> {
    let mut servers = Vec::new();
    for site in sites.iter_mut() {
        let server = Server::start(site.command(&["--poll-every", "1h"])).await?;
        site.note("Restart to serving", shown(server.started.elapsed()));
        server.wait_until_current().await?;
        servers.push(server);
    }
    for ((site, server), times) in sites.iter_mut().zip(&servers).zip(requests::measure(&servers).await?) {
        site.figures.extend(times);
        for name in ["green", "report"] {
            let began = Instant::now();
            // Having no green commit is an answer too.
            site.command(&[name, "--server", &server.url, "--team", "ours"]).output()?;
            site.note(&format!("`{name} --team`"), shown(began.elapsed()));
        }
        site.note("Peak memory", format!("{} MB", server.peak_megabytes()?));
    }
    drop(servers);
    for site in sites {
        site.poll().await?;
    }
    Ok(())
}

impl Site {
    pub async fn new(seed: u64, builders: usize, days: i64) -> Result<Self> {
        let (master, simulation) = simulated(seed, builders, days).await?;
        let builds = master.world().builds.len();
        let failures = master.world().builds.iter().filter(|build| build.trouble.is_some()).count();
        let mut site = Self { master, simulation, folder: tempfile::tempdir()?, figures: Figures::new() };
        std::fs::write(site.folder.path().join("teams.toml"), "[[team]]\nname = 'ours'\nbuilders = ['amdgpu-*']")?;
        site.note("Builds", thousands(builds));
        site.note("Failures among them", thousands(failures));
        for (label, arguments) in [
            ("`sync` from nothing", &["sync"][..]),
            ("`sync` again", &["sync"]),
            ("`backup`", &["backup", "copy.db"]),
            ("`check`", &["check"]),
        ] {
            site.note(label, shown(time_command(&mut site.command(arguments))?));
        }
        site.note(
            "Database",
            format!("{} MB", std::fs::metadata(site.folder.path().join("fleetwatch.db"))?.len() / 1_000_000),
        );
        Ok(site)
    }

    /// What a poll costs as it brings more.
    async fn poll(&mut self) -> Result<()> {
        let server = Server::start(self.command(&["--poll-every", "100ms"])).await?;
        server.wait_until_current().await?;
        let replica = Server::start(self.command(&[])).await?;
        for (label, step) in [
            ("An idle poll", Span(0)),
            ("A poll with a minute's builds", Span::MINUTE),
            ("A poll with ten minutes' builds", Span::minutes(10)),
        ] {
            self.master.take_requests();
            let used = server.processor_time()?;
            let used_by_replica = replica.processor_time()?;
            let first = server.polls().await?;
            for poll in 1..=POLLS {
                let until = self.master.world().now + step;
                self.simulation.run_until(&mut self.master.world(), until);
                while server.polls().await? < first + u64::from(poll) {
                    tokio::time::sleep(Duration::from_millis(30)).await;
                }
            }
            let requests = self.master.take_requests().len() as f64 / f64::from(POLLS);
            let leading = shown((server.processor_time()? - used) / POLLS);
            let following = shown((replica.processor_time()? - used_by_replica) / POLLS);
            self.note(label, format!("{requests:.1} requests, {leading} of CPU; a replica {following}"));
        }
        Ok(())
    }

    fn command(&self, arguments: &[&str]) -> Command {
        fleetwatch(self.folder.path(), &self.master.url(), arguments)
    }

    fn note(&mut self, label: &str, value: String) {
        self.figures.push((label.to_owned(), value));
    }
}
