//! Fetching from a master whose logs are as long as LLVM's.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use axum::{Router, routing::post};
use fastrand::Rng;
use fleetwatch::simulator::{Master, Trouble};
use fleetwatch_triage::{Span, text::thousands};
use tokio::{net::TcpListener, sync::mpsc, time::timeout};

use crate::{Figures, probe::*, shown};

/// lit prints a line for each test, and ninja one for each target.
const TESTS: u64 = 110_000;
const TARGETS: u64 = 7_000;
const POLL_EVERY: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(300);
const FAILURES_TIMED: usize = 3;
/// So many builders are red at the first start, each for its own reason, beside any that the simulation left red.
const BROKEN: usize = 25;
const DEFAULTS: [&str; 4] = ["--request-rate", "5", "--backfill", "14d"];

pub async fn measure(seed: u64) -> Result<Figures> {
    let (master, _) = simulated(seed, 212, 14).await?;
    let mut random = Rng::with_seed(seed);
    break_builders(&master, &mut random);
    let log_bytes = lengthen_logs(&master, &mut random);
    let folder = tempfile::tempdir()?;
    let mut figures = first_start(&master, folder.path()).await?;
    figures.extend(failures_during_backfill(&master, folder.path(), &mut random).await?);

    let folder = tempfile::tempdir()?;
    let before = master.traffic();
    time_command(&mut fleetwatch(folder.path(), &master.url(), &["sync"]))?;
    let after = master.traffic();
    let fetched = after.log_bytes - before.log_bytes;
    figures.push((
        "A fortnight's backfill".to_owned(),
        format!(
            "{} requests; {} MB of the failed logs' {} MB ({:.1}%)",
            thousands(after.requests - before.requests),
            thousands(fetched / 1_000_000),
            thousands(log_bytes / 1_000_000),
            100.0 * fetched as f64 / log_bytes as f64
        ),
    ));
    Ok(figures)
}

fn break_builders(master: &Master, random: &mut Rng) {
    let mut world = master.world();
    for builder in random.choose_multiple(0..world.builders.len(), BROKEN) {
        let worker = world.builders[builder].workers[0];
        let build = world.start(builder, worker);
        world.wait(Span::MINUTE);
        world.finish(build, Trouble::tests(&[&format!("LLVM :: broken-{builder}.ll")]).shared());
    }
}

/// Returns the size of all the failed logs.
fn lengthen_logs(master: &Master, random: &mut Rng) -> usize {
    let mut bytes = 0;
    for build in &mut master.world().builds {
        let Some(trouble) = &build.trouble else { continue };
        let long = lengthened(trouble, build.builder, random);
        bytes += long.line_count() as usize * usual_line(&long).len();
        build.trouble = Some(Arc::new(long));
    }
    bytes
}

/// One from the middle of its longer stretch of progress.
fn usual_line(trouble: &Trouble) -> String {
    if trouble.before >= trouble.after {
        trouble.line(trouble.before / 2)
    } else {
        trouble.line(trouble.line_count() - trouble.after / 2)
    }
}

fn lengthened(trouble: &Trouble, builder: usize, random: &mut Rng) -> Trouble {
    let mut long = trouble.clone();
    if trouble.is_in_tests() {
        long.before = random.u64(..TESTS);
        long.after = TESTS - long.before;
        // About three in five of LLVM's builders give each failed test a log of its own.
        long.has_test_log = builder % 5 < 3;
    } else if trouble.is_in_the_build() {
        long.before = TARGETS / 2;
    }
    long
}

async fn first_start(master: &Master, folder: &Path) -> Result<Figures> {
    let red = currently_red(master);
    let server = Server::start(fleetwatch(folder, &master.url(), &DEFAULTS)).await?;
    wait_for_errors(&server, &red).await?;
    let label = format!("First start at 5 requests a second: verdicts for the {} builders that are red", red.len());
    Ok(vec![(label, shown(server.started.elapsed()))])
}

/// `folder` has a history whose logs are still being fetched.
async fn failures_during_backfill(master: &Master, folder: &Path, random: &mut Rng) -> Result<Figures> {
    let (hook, mut messages) = webhook().await?;
    std::fs::write(folder.join("hook.toml"), hook)?;
    let poll_every = format!("{}s", POLL_EVERY.as_secs());
    let mut command = fleetwatch(folder, &master.url(), &DEFAULTS);
    command.args(["--poll-every", &poll_every, "--config", "hook.toml"]);
    let server = Server::start(command).await?;
    tokio::time::sleep(POLL_EVERY * 3).await;
    anyhow::ensure!(server.status().await?["backfilling"] == true, "backfill has ended too soon");

    let mut to_the_wall = Duration::ZERO;
    let mut to_the_webhook = Duration::ZERO;
    for index in 0..FAILURES_TIMED {
        let name = format!("clang-new-{index}");
        {
            let mut world = master.world();
            let builder = world.add_builder(&name, &[&name]);
            let worker = world.builders[builder].workers[0];
            let build = world.start(builder, worker);
            world.wait(Span::MINUTE);
            world.finish(build, lengthened(&Trouble::tests(&[&format!("LLVM :: new-{index}.ll")]), 0, random).shared());
        }
        let ended = Instant::now();
        wait_for_errors(&server, std::slice::from_ref(&name)).await?;
        to_the_wall = to_the_wall.max(ended.elapsed());
        loop {
            let (arrived, body) = timeout(LONGEST_WAIT, messages.recv()).await?.context("the webhook has stopped")?;
            if body.contains(&name) {
                to_the_webhook = to_the_webhook.max(arrived - ended);
                break;
            }
        }
    }
    Ok(vec![(
        format!("A failure's verdict during that backfill, polling every {poll_every}: the slowest of three"),
        format!("{} to the wall, and {} to a webhook", shown(to_the_wall), shown(to_the_webhook)),
    )])
}

/// The settings for a webhook that is told at once, and each message that it gets with its time.
async fn webhook() -> Result<(String, mpsc::UnboundedReceiver<(Instant, String)>)> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let settings = format!(
        "[[webhook]]\nname = 'hook'\nkind = 'json'\nurl = 'http://{}/'\nwait = '0s'\ncauses = ['commit', 'unknown']",
        listener.local_addr()?
    );
    let (sender, messages) = mpsc::unbounded_channel();
    let receive = async move |body: String| _ = sender.send((Instant::now(), body));
    tokio::spawn(axum::serve(listener, Router::new().route("/", post(receive))).into_future());
    Ok((settings, messages))
}

fn currently_red(master: &Master) -> Vec<String> {
    let world = master.world();
    let is_red = |builder: &usize| {
        let newest = world.builds.iter().rfind(|build| build.builder == *builder && build.ending.is_some());
        newest.and_then(|build| build.ending).is_some_and(|(_, outcome)| outcome.is_red())
    };
    (0..world.builders.len()).filter(is_red).map(|builder| world.builders[builder].name.clone()).collect()
}

/// Until each of these builders shows its error, or is known to be broken by infra.
async fn wait_for_errors(server: &Server, names: &[String]) -> Result<()> {
    let began = Instant::now();
    loop {
        let reply = server.json("/api/v1/builders").await?;
        let rows = reply["builders"].as_array().into_iter().flatten();
        let judged = rows.filter(|row| row["error"].is_string() || row["cause"] == "infra");
        if judged.filter(|row| names.iter().any(|name| row["name"] == *name)).count() == names.len() {
            return Ok(());
        }
        anyhow::ensure!(began.elapsed() < LONGEST_WAIT, "no verdict on {names:?} in five minutes");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
