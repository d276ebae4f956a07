//! Times the release binary through each of its interfaces. `docs/performance.md` gives the method.

mod bad_day;
mod commands;
mod crowd;
mod logs;
mod long_logs;
mod peer;
mod probe;
mod requests;
mod scale;

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use clap::{Parser, ValueEnum};
use itertools::Itertools;

#[derive(Parser)]
struct Options {
    /// A Buildbot to ask the same questions. It gets thousands of requests, so use your own.
    #[arg(long, value_name = "URL")]
    buildbot: Option<String>,
    /// A folder of real logs, plain or gzipped, of which `explain` is timed on the largest
    #[arg(long, value_name = "FOLDER")]
    logs: Option<PathBuf>,
    /// The simulator's seed [default: a random one]
    #[arg(long)]
    seed: Option<u64>,
    /// Which parts to run [default: all]
    #[arg(long, value_delimiter = ',')]
    only: Vec<Part>,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Week,
    Year,
    Tenfold,
    Logs,
    LongLogs,
    BadDay,
    Commands,
    Crowd,
    Peer,
}

/// Named figures, in the order that they are printed.
type Figures = Vec<(String, String)>;

#[tokio::main]
async fn main() -> Result<()> {
    let options = Options::parse();
    let seed = options.seed.unwrap_or_else(|| fastrand::u64(..10_000));
    let wants = |part| options.only.is_empty() || options.only.contains(&part);
    println!("Seed {seed}, on {} cores.", std::thread::available_parallelism()?);
    if let Some(url) = options.buildbot.as_ref().filter(|_| wants(Part::Peer)) {
        print_table(&[("Beside Buildbot", peer::measure(url).await?)]);
    }
    if wants(Part::Logs) {
        print_table(&[("`explain`", logs::measure(options.logs.as_deref())?)]);
    }
    if wants(Part::LongLogs) {
        print_table(&[("With logs of LLVM's size", long_logs::measure(seed).await?)]);
    }
    if wants(Part::BadDay) {
        print_table(&[("A bad day", bad_day::measure(seed).await?)]);
    }
    if wants(Part::Commands) {
        print_table(&[("Other commands", commands::measure(seed).await?)]);
    }
    if wants(Part::Crowd) {
        print_table(&[("1,000 walls and wrk", crowd::measure(seed).await?)]);
    }
    let mut names = Vec::new();
    let mut sites = Vec::new();
    for (part, name, builders, days) in [
        (Part::Week, "A week", 212, 7),
        (Part::Year, "A year", 212, 365),
        (Part::Tenfold, "A week, ten times the fleet", 2120, 7),
    ] {
        if wants(part) {
            names.push(name);
            sites.push(scale::Site::new(seed, builders, days).await?);
        }
    }
    scale::measure(&mut sites).await?;
    print_table(&names.into_iter().zip(sites.into_iter().map(|site| site.figures)).collect_vec());
    Ok(())
}

fn print_table(columns: &[(&str, Figures)]) {
    let Some((_, first)) = columns.first() else { return };
    println!("\n| | {} |\n|---|{}", columns.iter().map(|(name, _)| name).join(" | "), "---|".repeat(columns.len()));
    for (row, (label, _)) in first.iter().enumerate() {
        println!("| {label} | {} |", columns.iter().map(|(_, figures)| &figures[row].1).join(" | "));
    }
}

fn shown(duration: Duration) -> String {
    match duration.as_secs_f64() {
        seconds @ 1.0.. => format!("{seconds:.1} s"),
        seconds @ 0.01.. => format!("{:.0} ms", seconds * 1000.0),
        seconds @ 0.001.. => format!("{:.1} ms", seconds * 1000.0),
        seconds => format!("{:.2} ms", seconds * 1000.0),
    }
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}
