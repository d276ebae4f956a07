//! Every page, route, export and subcommand, on one size of fleet and history.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result};
use fleetwatch::simulator::{Master, Simulation};
use fleetwatch_app::{Span, text::thousands};

use crate::{Figures, probe::*, shown};

const POLLS: u32 = 40;

pub async fn measure(seed: u64, builders: usize, days: i64) -> Result<Figures> {
    let ((master, mut simulation), folder) = (simulated(seed, builders, days).await?, tempfile::tempdir()?);
    let command = |arguments: &[&str]| fleetwatch(folder.path(), &master.url(), arguments);
    let mut figures = vec![("Builds".to_owned(), thousands(master.world().builds.len()))];
    let mut note = |label: &str, value: String| figures.push((label.to_owned(), value));
    note("`sync` from nothing", shown(time_command(&mut command(&["sync"]))?));
    note("`sync` again", shown(time_command(&mut command(&["sync"]))?));
    note("Database", format!("{} MB", std::fs::metadata(folder.path().join("fleetwatch.db"))?.len() / 1_000_000));
    note("`backup`", shown(time_command(&mut command(&["backup", "copy.db"]))?));
    note("`check`", shown(time_command(&mut command(&["check"]))?));

    let server = Server::start(command(&["--poll-every", "1h"])).await?;
    note("Restart to serving", shown(server.started.elapsed()));
    server.wait_until_current().await?;
    for (label, path) in paths(&server).await? {
        let (first, later) = server.time(&path).await?;
        note(&format!("`{label}`"), format!("{} / {}", shown(first), shown(later)));
    }
    note("Peak memory", format!("{} MB", server.peak_megabytes()?));
    drop(server);
    for (label, value) in polling(&master, &mut simulation, folder.path()).await? {
        note(label, value);
    }
    Ok(figures)
}

/// The newest commit incident and its first builder stand in for each kind of page.
async fn paths(server: &Server) -> Result<Vec<(&'static str, String)>> {
    let incidents = server.json("/api/v1/incidents?cause=commit").await?;
    let incident = incidents["incidents"]
        .as_array()
        .and_then(|all| all.iter().find(|one| one["suspects"][0].is_string()))
        .context("no incident")?;
    let field = |name: &str| incident[name][0].as_str().unwrap_or_default().to_owned();
    let since = incident["opened_at"].as_str().unwrap_or_default();
    let failure = server.json(&format!("/api/v1/failures?since={since}&limit=1")).await?["failures"][0].take();
    let builder = format!("/builders/lab/{}", field("builders"));
    let fixed = [
        "/",
        "/?window=90d",
        "/wall",
        "/families/clang",
        "/incidents",
        "/flakes",
        "/search?q=undeclared",
        "/alerts",
        "/metrics",
        "/api/v1/status",
        "/api/v1/builders",
        "/api/v1/families",
        "/api/v1/families?window=365d",
        "/api/v1/failures",
        "/api/v1/incidents",
        "/api/v1/openapi.json",
        "/api/v1/rates.csv",
        "/api/v1/builds.csv",
        "/families/clang/badge.svg",
    ];
    let particular = [
        ("/builders/…", builder.clone()),
        ("/builders/…?before=", format!("{builder}?before=60")),
        (
            "/builders/…/{number}",
            format!("/builders/lab/{}/{}", failure["builder"].as_str().unwrap_or_default(), failure["number"]),
        ),
        ("/workers/…", format!("/workers/lab/{}", field("workers"))),
        ("/incidents/{id}", format!("/incidents/{}", incident["id"])),
        ("/commits/… (recent)", format!("/commits/{}", field("suspects"))),
        ("/commits/… (the first)", "/commits/1001".to_owned()),
    ];
    Ok(particular.into_iter().chain(fixed.map(|path| (path, path.to_owned()))).collect())
}

/// What a poll costs when nothing has happened, and when a minute has passed.
async fn polling(master: &Master, simulation: &mut Simulation, folder: &Path) -> Result<Vec<(&'static str, String)>> {
    let server = Server::start(fleetwatch(folder, &master.url(), &["--poll-every", "100ms"])).await?;
    server.wait_until_current().await?;
    let mut figures = Vec::new();
    for (label, step) in [("An idle poll", Span(0)), ("A poll with a minute's builds", Span::MINUTE)] {
        master.take_requests();
        let (used, first) = (server.processor_time()?, server.polls().await?);
        for poll in 1..=POLLS {
            let until = master.world().now + step;
            simulation.run_until(&mut master.world(), until);
            while server.polls().await? < first + u64::from(poll) {
                tokio::time::sleep(Duration::from_millis(30)).await;
            }
        }
        let (requests, time) =
            (master.take_requests().len() as f64 / f64::from(POLLS), (server.processor_time()? - used) / POLLS);
        figures.push((label, format!("{requests:.1} requests, {} of CPU", shown(time))));
    }
    Ok(figures)
}
