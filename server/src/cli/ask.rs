//! `fleetwatch status`, `green` and `report`, which ask a running server.

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use fleetwatch_triage::text::{count, list};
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
    /// Print JSON
    #[arg(long)]
    json: bool,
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

pub async fn status(question: &Question) -> Result<ExitCode> {
    let mut reply = question.ask("incidents", &[("open", "true"), ("limit", "1000")]).await?;
    let mut incidents: Vec<Value> = serde_json::from_value(reply["incidents"].take())?;
    incidents.retain(|incident| incident["cause"] != "flaky");
    if question.json {
        print(format_args!("{:#}\n", serde_json::json!({ "incidents": incidents })))?;
    } else {
        print(format_args!("{}\n", count(incidents.len(), "open incident")))?;
        for incident in &incidents {
            let builders = incident["builders"].as_array().into_iter().flatten().map(text).collect_vec();
            let id = &incident["id"];
            let cause = text(&incident["cause"]);
            let title = text(&incident["title"]);
            print(format_args!("{:>6}  {cause:<7}  {title}  ({})\n", id.to_string(), list(&builders, 3)))?;
        }
    }
    // Old news must not pass for an all-clear.
    let status = question.ask("status", &[]).await?;
    if let Some(stale) = status["sources"].as_array().into_iter().flatten().find(|source| source["error"].is_string()) {
        bail!("what is known of {} is stale: {}", text(&stale["name"]), text(&stale["error"]));
    }
    Ok(if incidents.is_empty() { ExitCode::SUCCESS } else { BAD_NEWS.into() })
}

/// Only the revision goes to standard output, for scripts.
pub async fn green(question: &Question) -> Result<ExitCode> {
    let green = question.ask("green", &[]).await?;
    let is_known = green["revision"].is_string();
    if question.json {
        print(format_args!("{green:#}\n"))?;
    } else {
        if is_known {
            print(format_args!("{}\n", text(&green["revision"])))?;
        } else {
            warn("No commit is known to be green.");
        }
        for blocker in green["blocked_by"].as_array().into_iter().flatten().take(10) {
            warn(format_args!("A newer one waits for {}: {}", text(&blocker["builder"]), text(&blocker["reason"])));
        }
    }
    Ok(if is_known { ExitCode::SUCCESS } else { BAD_NEWS.into() })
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
        url.query_pairs_mut()
            .clear()
            .extend_pairs(parameters)
            .extend_pairs(self.team.iter().map(|team| ("team", team)));
        let place = self.server.origin().ascii_serialization();
        let failed = |error| anyhow!("cannot ask {place}: {}; name the server with --server", http::reason(error));
        let client = http::client_for(&url).timeout(Duration::from_secs(30)).build()?;
        let body = client.get(url).send().await.map_err(failed)?.bytes().await.map_err(failed)?;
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
