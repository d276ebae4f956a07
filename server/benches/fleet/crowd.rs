//! A thousand open walls and `wrk` on the pages, while polls go on.

use std::{
    process::{Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use fleetwatch::simulator::Trouble;
use fleetwatch_triage::Span;
use tokio::task::JoinSet;

use crate::{Figures, probe::*, shown};

const WALLS: usize = 1000;

pub async fn measure(seed: u64) -> Result<Figures> {
    let (master, _) = simulated(seed, 212, 7).await?;
    let folder = tempfile::tempdir()?;
    let server = Server::start(fleetwatch(folder.path(), &master.url(), &["--poll-every", "2s"])).await?;
    server.wait_until_current().await?;
    let mut walls = JoinSet::new();
    let open = Arc::new(AtomicUsize::new(0));
    for _ in 0..WALLS {
        walls.spawn(wall(server.http.clone(), server.url.clone(), open.clone()));
    }
    while open.load(Ordering::Relaxed) < WALLS && !walls.is_empty() {
        walls.try_join_next().transpose()?.transpose()?;
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    let load = ["-t1", "-c16", "-d8s", "-H", "accept-encoding: gzip", &format!("{}/", server.url)];
    let wrk = Command::new("wrk").args(load).stdout(Stdio::piped()).spawn().context("cannot run wrk")?;
    tokio::time::sleep(Duration::from_secs(3)).await;
    let build = {
        let mut world = master.world();
        let builder = world.add_builder("clang-crowd", &["crowd-worker"]);
        let worker = world.builders[builder].workers[0];
        let build = world.start(builder, worker);
        world.wait(Span::MINUTE);
        world.finish(build, Trouble::disk_full().shared());
        master.take_requests();
        build + 1
    };
    let seen: Vec<Instant> = walls.join_all().await.into_iter().collect::<Result<_>>()?;
    let requests = master.take_requests();
    let learned = requests
        .iter()
        .position(|request| request.path == format!("builds/{build}/steps"))
        .context("no poll saw it")?;
    let poll = requests[..learned]
        .iter()
        .rfind(|request| request.path.ends_with("order=buildid&limit=200"))
        .context("no poll")?;
    let report = String::from_utf8(wrk.wait_with_output()?.stdout)?;
    let rate = report.split("Requests/sec:").nth(1).and_then(|rest| rest.split_whitespace().next()).unwrap_or_default();
    let errors = report.lines().filter(|line| line.contains("errors") || line.contains("Non-2xx")).collect::<String>();
    Ok(vec![
        (
            "From the start of the poll to the last wall".to_owned(),
            shown(seen.into_iter().max().context("no wall")? - poll.at),
        ),
        ("`wrk` on `/`, requests a second".to_owned(), rate.to_owned()),
        ("Errors".to_owned(), if errors.is_empty() { "none".to_owned() } else { errors }),
    ])
}

/// Does what the page's script does, and returns when it first held the new failure.
async fn wall(http: reqwest::Client, url: String, open: Arc<AtomicUsize>) -> Result<Instant> {
    let mut events = http.get(format!("{url}/events")).send().await?.error_for_status()?;
    open.fetch_add(1, Ordering::Relaxed);
    while events.chunk().await?.is_some() {
        let page = http.get(format!("{url}/wall")).send().await?.error_for_status()?.bytes().await?;
        let arrived = Instant::now();
        // Cards come first, and unpacking a thousand whole pages here would starve the server.
        let mut start = Vec::new();
        std::io::Read::read_to_end(
            &mut std::io::Read::take(flate2::read::GzDecoder::new(&page[..]), 6000),
            &mut start,
        )?;
        if memchr::memmem::find(&start, b"crowd-worker").is_some() {
            return Ok(arrived);
        }
    }
    anyhow::bail!("the event stream ended")
}
