//! Starts fleetwatch, and times requests to it.

use std::{
    path::Path,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use fleetwatch::{
    clock,
    simulator::{Master, Simulation},
};
use fleetwatch_triage::Span;
use serde_json::Value;

/// Each time is the median of so many.
pub const ROUNDS: usize = 15;
/// With 212 builders, this gives about LLVM's 7,500 builds a day.
const COMMITS_A_DAY: f64 = 92.0;

pub struct Server {
    process: Child,
    pub url: String,
    pub http: reqwest::Client,
    pub started: Instant,
}

/// A master with `days` of history, and the simulation that can add two more.
pub async fn simulated(seed: u64, builders: usize, days: i64) -> Result<(Master, Simulation)> {
    let master = Master::start().await?;
    let end = clock::now() - Span::days(2);
    let mut simulation = Simulation::new(seed, end - Span::days(days), builders, COMMITS_A_DAY);
    simulation.run_until(&mut master.world(), end);
    Ok((master, simulation))
}

pub fn fleetwatch(folder: &Path, source: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fleetwatch"));
    command.current_dir(folder).args(["--source", &format!("lab={source}")]).args(arguments);
    if folder.join("teams.toml").exists() {
        command.env("FLEETWATCH_CONFIG", "teams.toml");
    }
    command.env("FLEETWATCH_REQUEST_RATE", "1000000").env("FLEETWATCH_BACKFILL", "400d").env("FLEETWATCH_LOG", "error");
    command
}

/// How long a command takes to succeed.
pub fn time_command(command: &mut Command) -> Result<Duration> {
    let began = Instant::now();
    let status =
        command.stdout(Stdio::null()).status().with_context(|| format!("cannot run {:?}", command.get_program()))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(began.elapsed())
}

/// It asks for gzip as a browser does, and counts the bytes as they came.
pub fn client() -> Result<reqwest::Client> {
    let headers = [("accept-encoding", "gzip"), ("accept", "application/json, */*")]
        .map(|(name, value)| Ok((name.parse()?, value.parse()?)));
    Ok(reqwest::Client::builder()
        .no_proxy()
        .no_gzip()
        .default_headers(headers.into_iter().collect::<Result<_>>()?)
        .build()?)
}

/// The time that one request takes, and the size of its body on the wire.
pub async fn time_request(http: &reqwest::Client, url: &str) -> Result<(Duration, usize)> {
    let began = Instant::now();
    let body = http.get(url).send().await?.error_for_status()?.bytes().await?;
    Ok((began.elapsed(), body.len()))
}

pub async fn text(http: &reqwest::Client, url: &str) -> Result<String> {
    Ok(http.get(url).header("accept-encoding", "identity").send().await?.error_for_status()?.text().await?)
}

impl Server {
    /// Returns once it has loaded its stored history.
    pub async fn start(mut command: Command) -> Result<Self> {
        let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let http = client()?;
        let started = Instant::now();
        let process = command.args(["--listen", &address.to_string()]).spawn()?;
        let mut server = Self { process, url: format!("http://{address}"), http, started };
        while time_request(&server.http, &format!("{}/readyz", server.url)).await.is_err() {
            ensure!(server.process.try_wait()?.is_none(), "fleetwatch stopped");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(server)
    }

    pub async fn json(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_str(&text(&self.http, &format!("{}{path}", self.url)).await?)?)
    }

    pub async fn status(&self) -> Result<Value> {
        Ok(self.json("/api/v1/status").await?["sources"][0].take())
    }

    pub async fn polls(&self) -> Result<u64> {
        self.status().await?["polls"].as_u64().context("no polls")
    }

    pub async fn wait_until_current(&self) -> Result<()> {
        while self.polls().await? == 0 || self.status().await?["backfilling"] == true {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    /// A URL that is not in the reply cache, as none is after a poll. Extra ampersands mean nothing.
    pub fn uncached(&self, path: &str, round: usize) -> String {
        format!("{}{path}{}{}", self.url, if path.contains('?') { "&" } else { "?&" }, "&".repeat(round))
    }

    /// The most memory that it has held, as Linux reports it.
    pub fn peak_megabytes(&self) -> Result<u64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let kilobytes =
            status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next()?.parse::<u64>().ok());
        Ok(kilobytes.context("no VmHWM")? * 1024 / 1_000_000)
    }

    /// The processor time that it has used, to a hundredth of a second.
    pub fn processor_time(&self) -> Result<Duration> {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.process.id()))?;
        Ok(Duration::from_millis(
            10 * stat.split_whitespace().skip(13).take(2).flat_map(str::parse::<u64>).sum::<u64>(),
        ))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
