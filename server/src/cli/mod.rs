//! The command line.

mod alerts;
mod ask;
mod check;
mod demo;
mod explain;
mod serve;
mod sync;

use std::{
    io::{IsTerminal, Write},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::Result;
use clap::{
    Parser, Subcommand,
    error::{ContextKind, ContextValue},
};
use fleetwatch_triage::{facts::mask, text::count};
use itertools::Itertools;
use tokio::runtime;
use tracing_subscriber::EnvFilter;

use crate::{
    backtest::backtest,
    config::{Config, Database, Options},
    store::Store,
};

/// Watches a Buildbot fleet, and says whether a red builder was broken by infrastructure, a commit or a flake.
#[derive(Parser)]
#[command(name = "fleetwatch", version)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten, next_help_heading = "Settings")]
    options: Options,
}

#[derive(Subcommand)]
enum Command {
    /// Poll, judge, alert and serve the dashboard (the default)
    Serve,
    /// Catch up once, backfill and verdicts included, then exit
    Sync,
    /// Serve a simulated fleet, with no network and no files
    Demo,
    /// Say what broke a build, from its log, an llvm-ci notice or its URL
    Explain(explain::Question),
    /// Show what the rules in --config would change in stored history, without writing anything
    Backtest {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// List what is broken, from a running server; exits with 3 if anything is, and 1 if that is not known
    Status(ask::Question),
    /// Print the newest green commit's revision, from a running server; exits with 3 if there is none
    Green(ask::GreenQuestion),
    /// List the breakages between two commits, from a running server; exits with 3 if one is present at the last
    Range(ask::RangeQuestion),
    /// Print a period's report as Markdown, from a running server
    Report(ask::ReportQuestion),
    /// Validate the settings, and try each source
    Check,
    /// Copy the SQLite database to a new file, even while a server is using it
    Backup { destination: PathBuf },
    /// Copy the whole database to an empty one, between SQLite and PostgreSQL, and verify the copy
    Copy {
        /// A new SQLite file, or a postgres:// URL
        #[arg(long, value_name = "PATH|URL")]
        to: String,
    },
    /// Try a webhook
    #[command(subcommand)]
    Alerts(AlertsCommand),
}

#[derive(Subcommand)]
enum AlertsCommand {
    /// Send a sample message to the webhook called NAME
    Test {
        name: String,
        /// Print the payload instead of sending it
        #[arg(long)]
        dry_run: bool,
    },
}

pub fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| without_secrets(error).exit());
    let filter = EnvFilter::try_from_env("FLEETWATCH_LOG").unwrap_or_else(|_| "error,fleetwatch=info".into());
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(std::io::stderr);
    // A full disk must not turn a failed log line into a panic.
    log.with_ansi(std::io::stderr().is_terminal()).log_internal_errors(false).init();
    match run(cli) {
        Ok(code) => code,
        Err(error) => {
            let reasons = error.chain().map(ToString::to_string).coalesce(without_repeats).join(": ");
            warn(format_args!("fleetwatch: {reasons}"));
            ExitCode::FAILURE
        }
    }
}

/// clap quotes what it refuses. A misplaced URL or connection string may hold a password.
fn without_secrets(mut error: clap::Error) -> clap::Error {
    let is_a_source = error.get(ContextKind::InvalidArg).is_some_and(|flag| flag.to_string().starts_with("--source"));
    for place in [ContextKind::InvalidValue, ContextKind::InvalidSubcommand, ContextKind::InvalidArg] {
        if let Some(ContextValue::String(text)) = error.get(place)
            && (is_a_source && place == ContextKind::InvalidValue || text.contains('@') || mask(text) != *text)
        {
            error.insert(place, ContextValue::String("…".to_owned()));
            error.remove(ContextKind::Suggested);
        }
    }
    error
}

/// Some libraries' errors quote their own cause.
fn without_repeats(outer: String, inner: String) -> Result<String, (String, String)> {
    if outer.ends_with(&inner) { Ok(outer) } else { Err((outer, inner)) }
}

fn run(Cli { command, options }: Cli) -> Result<ExitCode> {
    let command = command.unwrap_or(Command::Serve);
    let mut runtime = match command {
        Command::Serve | Command::Demo => runtime::Builder::new_multi_thread(),
        // These make one request at a time, which is quicker with no hand-over between threads.
        _ => runtime::Builder::new_current_thread(),
    };
    runtime.enable_all().build()?.block_on(dispatch(command, options))
}

async fn dispatch(command: Command, options: Options) -> Result<ExitCode> {
    let outcome = match command {
        Command::Status(question) => return ask::status(&question).await,
        Command::Green(question) => return ask::green(&question).await,
        Command::Range(question) => return ask::range(&question).await,
        Command::Report(question) => ask::report(&question).await,
        Command::Serve => serve::run(options).await,
        Command::Sync => sync::run(Config::load(options)?).await,
        Command::Demo => demo::run(options).await,
        Command::Explain(question) => explain::run(&options, &question).await,
        Command::Backtest { json } => {
            let (rules, layout) = Config::rules(&options)?;
            let store = Store::open_as_it_is(&Config::database(&options)?).await?;
            let result = backtest(&store, &rules, &layout).await?;
            store.close().await;
            if json { print(format_args!("{:#}\n", serde_json::json!(result))) } else { print(result) }
        }
        Command::Check => check::run(options).await,
        Command::Backup { destination } => {
            Store::backup(&Config::database(&options)?, &destination).await?;
            print(format_args!("Wrote {}\n", destination.display()))
        }
        Command::Copy { to } => copy(&Config::database(&options)?, &Database::parse(Some(to))?).await,
        Command::Alerts(AlertsCommand::Test { name, dry_run }) => {
            alerts::test(&Config::load(options)?, &name, dry_run).await
        }
    };
    outcome.map(|()| ExitCode::SUCCESS)
}

async fn copy(from: &Database, to: &Database) -> Result<()> {
    from.must_exist()?;
    let source = Store::open(from).await?;
    let destination = Store::open(to).await?;
    let copied = source.copy_to(&destination).await;
    tokio::join!(source.close(), destination.close());
    print(format_args!("Copied {} from {from} to {to}, and verified them\n", count(copied?, "row")))
}

/// Ends at Ctrl-C or SIGTERM.
fn stop_signal() -> Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut terminate = tokio::signal::windows::ctrl_close()?;
    Ok(async move {
        tokio::select! {
            _ = tokio::signal::ctrl_c() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Unlike `print!`, it does not mind a reader such as `head` going away.
fn print(text: impl std::fmt::Display) -> Result<()> {
    match write!(std::io::stdout().lock(), "{text}") {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Unlike `eprintln!`, it does not panic if nobody reads it.
fn warn(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}
