//! `fleetwatch status`, `green`, `range` and `report`, which ask a running server.

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use fleetwatch_triage::{
    Span,
    text::{count, list, short_revision},
};
use itertools::Itertools;
use serde_json::Value;
use url::Url;

use super::{print, warn};
use crate::http;

/// Apart from 1, which any failure to ask gives, and 2, which a mistyped command gives.
const BAD_NEWS: u8 = 3;

#[derive(clap::Args)]
pub struct Question {
    /// The address of a running fleetwatch
    #[arg(
        long,
        value_name = "URL",
        env = "FLEETWATCH_SERVER",
        default_value = "http://127.0.0.1:3000",
        hide_env_values = true
    )]
    server: Url,
    /// Only this team's builders
    #[arg(long, value_name = "NAME")]
    team: Option<String>,
    /// Only this source's builders
    #[arg(long, value_name = "NAME")]
    source_name: Option<String>,
    /// Only this branch's builds
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct GreenQuestion {
    #[command(flatten)]
    question: Question,
    /// Go on without the builders that infra keeps from reporting; a breakage that one has shown still blocks
    #[arg(long)]
    allow_infra: bool,
}

#[derive(clap::Args)]
pub struct RangeQuestion {
    /// Two commits, the older first, as A..B
    #[arg(value_name = "A..B", value_parser = two_commits)]
    range: (String, String),
    #[command(flatten)]
    options: GreenQuestion,
}

#[derive(clap::Args)]
pub struct ReportQuestion {
    #[command(flatten)]
    question: Question,
    /// The first day, in UTC, such as 2030-01-31
    #[arg(long, value_name = "DATE")]
    from: Option<String>,
    /// The last day [default: today]
    #[arg(long, value_name = "DATE", requires = "from")]
    to: Option<String>,
    /// In place of dates, such as 24h or 30d [default: 7d]
    #[arg(long, value_name = "LENGTH", conflicts_with = "from")]
    window: Option<String>,
}

fn two_commits(text: &str) -> Result<(String, String), &'static str> {
    let ends = text.split_once("..").filter(|(from, to)| !from.is_empty() && !to.is_empty() && !to.contains('.'));
    ends.map(|(from, to)| (from.to_owned(), to.to_owned())).ok_or("give two hashes with two dots between them")
}

pub async fn status(question: &Question) -> Result<ExitCode> {
    let mut status = question.ask("problems", &[]).await?;
    if question.json {
        let open = question.ask("incidents", &[("open", "true"), ("limit", "1000")]).await?;
        status["incidents"] =
            items(&open["incidents"]).filter(|incident| incident["cause"] != "flaky").cloned().collect();
        print(format_args!("{status:#}\n"))?;
    } else {
        print(format_args!("{}\n", text(&status["headline"])))?;
        for problem in items(&status["problems"]).filter(|problem| problem["cause"] != "flaky") {
            let id = problem["incident"].as_i64().map(|id| id.to_string()).unwrap_or_default();
            let builders = names(&problem["builders"]).map(|names| format!("  ({names})")).unwrap_or_default();
            print(format_args!("{id:>6}  {:<7}  {}{builders}\n", text(&problem["cause"]), text(&problem["title"])))?;
        }
    }
    match status["is_broken"].as_bool() {
        Some(is_broken) if status["is_stale"] == false => Ok(exit_code(is_broken)),
        _ => bail!("{}", text(&status["not_known"])),
    }
}

/// Only the revision goes to standard output, for scripts.
pub async fn green(GreenQuestion { question, allow_infra }: &GreenQuestion) -> Result<ExitCode> {
    let green = question.ask("green", &[("allow_infra", &allow_infra.to_string())]).await?;
    let is_known = green["revision"].is_string();
    if question.json {
        print(format_args!("{green:#}\n"))?;
        return Ok(exit_code(!is_known));
    }
    if let Some((age, behind)) = green["age"].as_i64().zip(green["behind_commits"].as_u64()) {
        print(format_args!("{}\n", text(&green["revision"])))?;
        warn(format_args!("It is {} old, and {} behind the newest.", Span(age), count(behind as usize, "commit")));
    } else if green["not_known"].is_string() {
        warn(format_args!("No commit is known to be green yet: {}.", text(&green["not_known"])));
    } else {
        warn("No commit is known to be green.");
    }
    warn_of_builders(&green);
    Ok(exit_code(!is_known))
}

pub async fn range(RangeQuestion { range: (from, to), options }: &RangeQuestion) -> Result<ExitCode> {
    let parameters = [("from", from.as_str()), ("to", to), ("allow_infra", &options.allow_infra.to_string())];
    let range = options.question.ask("range", &parameters).await?;
    if options.question.json {
        print(format_args!("{range:#}\n"))?;
    } else {
        for breakage in items(&range["breakages"]) {
            print(format_args!("{}", breakage_lines(breakage)))?;
        }
        print(format_args!("{}\n", text(&range["summary"])))?;
        let fixes = items(&range["cherry_pick"]).map(text).join(" ");
        if !fixes.is_empty() {
            print(format_args!("If you stop there, cherry-pick: {fixes}\n"))?;
        }
        if range["is_broken_at_end"] != true {
            warn_of_builders(&range);
        }
    }
    range["is_broken_at_end"].as_bool().map(exit_code).context("it is not known yet whether the last commit is good")
}

fn breakage_lines(breakage: &Value) -> String {
    let hash = |field: &str| breakage[field].is_string().then(|| short_revision(&text(&breakage[field])).to_owned());
    let state = if breakage["present_at_end"] == true { "present" } else { "gone" };
    let doubt = if breakage["culprit_is_sure"] == true { "" } else { " (unsure)" };
    let first_bad = hash("first_bad").unwrap_or_default();
    let cause = hash("culprit")
        .map_or(format!("no culprit is named; first seen at {first_bad}"), |hash| format!("culprit {hash}{doubt}"));
    let fix = hash("fixed_by").map_or("no fix is known".to_owned(), |hash| format!("fixed by {hash}"));
    let builders = names(&breakage["builders"]).unwrap_or_default();
    format!(
        "{:>6}  {state:<7}  {}  ({builders})\n{:17}{cause}, {fix}\n",
        breakage["incident"].to_string(),
        text(&breakage["title"]),
        ""
    )
}

fn warn_of_builders(reply: &Value) {
    if let Some(builders) = names(&reply["left_out"]) {
        warn(format_args!("Left out, because infra keeps them from reporting: {builders}"));
    }
    for blocker in items(&reply["blocked_by"]).take(10) {
        warn(format_args!("Waiting for {}: {}", text(&blocker["builder"]), text(&blocker["reason"])));
    }
}

fn exit_code(is_bad_news: bool) -> ExitCode {
    if is_bad_news { BAD_NEWS.into() } else { ExitCode::SUCCESS }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The first few of a list of names. `None` if it is empty.
fn names(all: &Value) -> Option<String> {
    let all = items(all).map(text).collect_vec();
    (!all.is_empty()).then(|| list(&all, 3))
}

pub async fn report(ReportQuestion { question, from, to, window }: &ReportQuestion) -> Result<()> {
    let dates = [("from", from), ("to", to), ("window", window)];
    let given = dates.iter().filter_map(|(name, value)| Some((*name, value.as_deref()?))).collect_vec();
    let report = question.ask("report", &given).await?;
    if question.json {
        return print(format_args!("{report:#}\n"));
    }
    let markdown = report["markdown"].as_str().unwrap_or_default();
    print(format_args!("{}", markdown.replace(|letter: char| letter.is_control() && letter != '\n', " ")))
}

impl Question {
    async fn ask(&self, name: &str, parameters: &[(&str, &str)]) -> Result<Value> {
        let mut url = self.server.clone();
        url.set_path(&format!("{}/api/v1/{name}", self.server.path().trim_end_matches('/')));
        let scope = [("team", &self.team), ("source", &self.source_name), ("branch", &self.branch)];
        let scope = scope.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
        url.query_pairs_mut().clear().extend_pairs(parameters).extend_pairs(scope);
        let place = self.server.origin().ascii_serialization();
        let failed = |error| anyhow!("cannot ask {place}: {}; name the server with --server", http::reason(error));
        let client = http::client_for(&url).timeout(Duration::from_secs(30)).build()?;
        let mut request = client.get(url);
        if let Ok(token) = std::env::var("FLEETWATCH_WRITE_TOKEN") {
            request = request.bearer_auth(token);
        }
        let body = request.send().await.map_err(failed)?.bytes().await.map_err(failed)?;
        let reply: Value =
            serde_json::from_slice(&body).ok().with_context(|| format!("{place} is not a fleetwatch"))?;
        match reply.get("error") {
            Some(error) => bail!("{}", text(error)),
            None => Ok(reply),
        }
    }
}

/// Outside text must not steer the terminal.
fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().replace(char::is_control, " ")
}
