//! The same questions, asked of a Buildbot and of a fleetwatch that watches it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use fleetwatch::config::Source;
use itertools::Itertools;
use regex::Regex;
use serde_json::Value;

use crate::{Figures, median, probe::*, shown};

pub async fn measure(url: &str) -> Result<Figures> {
    let base = Source::new("lab", url).map_err(anyhow::Error::msg)?.base;
    let http = client()?;
    let folder = tempfile::tempdir()?;
    let ask = async |path: &str| {
        Ok::<Value, anyhow::Error>(serde_json::from_str(&text(&http, &format!("{base}api/v2/{path}")).await?)?)
    };
    let builders = ask("builders").await?["builders"].as_array().context("no builders")?.clone();
    let newest = ask("builds?order=-buildid&limit=1").await?["builds"][0].take();
    let now = newest["started_at"].as_i64().context("no builds")?;
    let busy = &newest["builderid"];
    let name_of =
        |id: &Value| builders.iter().find(|builder| builder["builderid"] == *id).map(|builder| builder["name"].clone());

    let lately = ask(&format!(
        "builds?complete_at__gt={}&results__lt=3&field=builderid&field=complete_at&field=results",
        now - 86_400
    ))
    .await?;
    let active = lately["builds"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|build| name_of(&build["builderid"]))
        .unique()
        .collect_vec();
    let server =
        Server::start(fleetwatch(folder.path(), base.as_str(), &["--request-rate", "5", "--backfill", "14d"])).await?;
    let has_state = |row: &&Value| row["last_result_at"].is_string() && active.contains(&row["name"]);
    while server.json("/api/v1/builders").await?["builders"].as_array().into_iter().flatten().filter(has_state).count()
        < active.len()
    {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    let mut figures = vec![(
        format!("First start: states for the {} builders that built in the last day", active.len()),
        shown(server.started.elapsed()),
    )];
    drop(server);
    time_command(&mut fleetwatch(folder.path(), base.as_str(), &["sync", "--backfill", "14d"]))?;
    let server =
        Server::start(fleetwatch(folder.path(), base.as_str(), &["--backfill", "14d", "--poll-every", "1h"])).await?;
    server.wait_until_current().await?;

    let recent =
        builders.iter().map(|builder| format!("builders/{}/builds?order=-number&limit=14", builder["builderid"]));
    let states = ["builders".to_owned(), "workers".to_owned()].into_iter().chain(recent).collect_vec();
    let rates = [
        "builders".to_owned(),
        format!("builds?complete_at__gt={}&field=builderid&field=results&field=complete_at", now - 7 * 86_400),
    ];
    let with_revisions = states
        .iter()
        .skip(2)
        .map(|path| format!("{path}&property=revision"))
        .chain(["changes?order=-changeid&limit=50".to_owned()])
        .collect_vec();
    let history = [format!("builders/{busy}/builds?order=-number&limit=100&property=revision")];
    let page = format!("/builders/lab/{}", name_of(busy).context("no such builder")?.as_str().unwrap_or_default());
    for (label, theirs, ours) in [
        ("Every builder's state and recent builds: `/`", &states[..], "/"),
        ("The same: `/wall`", &states, "/wall"),
        ("Commits against builders: `/commits`", &with_revisions, "/commits"),
        ("Failure rates by family over 7 days", &rates, "/api/v1/families?window=7d"),
        ("A builder's page", &history, &page),
    ] {
        let [mut peer, mut first, mut later] = [const { Vec::new() }; 3];
        for _ in 0..3 {
            let began = Instant::now();
            for path in theirs {
                time_request(&http, &format!("{base}api/v2/{path}")).await?;
            }
            peer.push(began.elapsed());
        }
        for round in 0..ROUNDS {
            for times in [&mut first, &mut later] {
                times.push(time_request(&server.http, &server.uncached(ours, round)).await?.0);
            }
        }
        let [theirs, first, later] = [peer, first, later].map(median);
        let beside = |ours: Duration| format!("{} ({:.0}x)", shown(ours), theirs.div_duration_f64(ours));
        figures.push((
            label.to_owned(),
            format!("Buildbot {}; fleetwatch {} / {}", shown(theirs), beside(first), beside(later)),
        ));
    }
    let theirs = first_visit(&http, base.as_str()).await?;
    let ours = first_visit(&http, &format!("{}/", server.url)).await?;
    figures.push((
        "A first visit, with its assets".to_owned(),
        format!("Buildbot {} KB; fleetwatch {} KB", theirs / 1000, ours / 1000),
    ));
    Ok(figures)
}

/// The bytes of a page and of the scripts, styles and icons that its HTML names.
async fn first_visit(http: &reqwest::Client, url: &str) -> Result<usize> {
    let page = text(http, url).await?;
    let mut bytes = time_request(http, url).await?.1;
    for asset in Regex::new(r#"<(?:script|link)[^>]* (?:src|href)="([^"]+)""#)?.captures_iter(&page) {
        bytes += time_request(http, url::Url::parse(url)?.join(&asset[1])?.as_str()).await.map_or(0, |(_, size)| size);
    }
    Ok(bytes)
}
