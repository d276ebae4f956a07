//! Every page, route and export, asked of each size of fleet in turn so that all meet the same statuses.

use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::future::try_join_all;

use crate::{Figures, median, probe::*, shown};

/// One column for each server: the first viewer's time, and its ratio to that of the first server.
pub async fn measure(servers: &[Server]) -> Result<Vec<Figures>> {
    let paths = try_join_all(servers.iter().map(paths)).await?;
    let mut columns = vec![Figures::new(); servers.len()];
    for (row, (label, _)) in paths.first().into_iter().flatten().enumerate() {
        let mut times = vec![Vec::new(); servers.len()];
        for round in 0..ROUNDS {
            for ((server, paths), times) in servers.iter().zip(&paths).zip(&mut times) {
                times.push(time_request(&server.http, &server.uncached(&paths[row].1, round)).await?.0);
            }
        }
        let times: Vec<Duration> = times.into_iter().map(median).collect();
        for (index, (column, time)) in columns.iter_mut().zip(&times).enumerate() {
            let ratio = if index == 0 { String::new() } else { format!(" ({:.1}x)", time.div_duration_f64(times[0])) };
            column.push((format!("`{label}`"), shown(*time) + &ratio));
        }
    }
    Ok(columns)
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
    let test = server.json("/api/v1/flakes").await?["flakes"][0]["name"].take();
    let builder = format!("/builders/lab/{}", field("builders"));
    let fixed = [
        "/",
        "/?window=90d",
        "/wall",
        "/families/clang",
        "/teams/ours",
        "/teams/ours/report",
        "/report",
        "/report?window=90d",
        "/commits",
        "/commits?team=ours",
        "/workers",
        "/silences",
        "/accuracy",
        "/incidents",
        "/flakes",
        "/search?q=undeclared",
        "/search?q=nothing-matches-this",
        "/alerts",
        "/metrics",
        "/readyz",
        "/api/v1/status",
        "/api/v1/builders",
        "/api/v1/families",
        "/api/v1/families?window=365d",
        "/api/v1/green",
        "/api/v1/tests",
        "/api/v1/slowdowns",
        "/api/v1/workers",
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
        ("/tests/…", format!("/tests/{}", test.as_str().unwrap_or_default())),
        ("/incidents/{id}", format!("/incidents/{}", incident["id"])),
        ("/api/v1/incidents/{id}", format!("/api/v1/incidents/{}", incident["id"])),
        ("/builders/…/badge.svg", format!("{builder}/badge.svg")),
        ("/commits/… (recent)", format!("/commits/{}", field("suspects"))),
        ("/commits/… (the first)", "/commits/1001".to_owned()),
    ];
    Ok(particular.into_iter().chain(fixed.map(|path| (path, path.to_owned()))).collect())
}
