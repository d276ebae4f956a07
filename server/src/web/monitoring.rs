//! Prometheus metrics and the readiness check.

use std::sync::atomic::AtomicU64;

use axum::{
    http::{StatusCode, header},
    response::IntoResponse,
};
use fleetwatch_app::model::{Lag, WorkerState};
use fleetwatch_triage::{Cause, Window};
use itertools::Itertools;
use prometheus_client::{
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};
use strum::VariantArray;

use super::{error::Reply, extract::View};
use crate::{
    clock,
    store::LetterState,
    views::{self, pace, problems::Situation},
};

type Gauges = Family<Vec<(&'static str, String)>, Gauge<f64, AtomicU64>>;

/// Ready once the database answers and stored history is loaded. A source that is down does not count.
pub async fn ready(view: View) -> (StatusCode, &'static str) {
    match (view.store().ping().await, view.snapshot.sources.iter().all(|state| state.activity.loaded)) {
        (Err(_), _) => (StatusCode::SERVICE_UNAVAILABLE, "the database does not answer\n"),
        (Ok(()), false) => (StatusCode::SERVICE_UNAVAILABLE, "loading\n"),
        (Ok(()), true) => (StatusCode::OK, "ok\n"),
    }
}

pub async fn metrics(view: View) -> Reply<impl IntoResponse> {
    let mut registry = Registry::with_prefix("fleetwatch");
    let mut gauges = |name, help| {
        let family = Gauges::default();
        registry.register(name, help, family.clone());
        move |labels: &[(&'static str, &str)], value: f64| {
            family.get_or_create(&labels.iter().map(|(name, value)| (*name, (*value).to_owned())).collect()).set(value);
        }
    };
    let builder_state = gauges("builder_state", "1 for the state that a builder is in, with its cause");
    let lag_commits = gauges("builder_lag_commits", "Commits that trigger a builder and that it has no result for");
    let lag_seconds = gauges("builder_lag_seconds", "The age of the oldest such commit");
    let duration = gauges("builder_duration_seconds", "The median length of a builder's latest passes");
    let queue_wait = gauges("builder_queue_wait_seconds", "The median time from a commit to the start of its build");
    let queue_length = gauges("builder_queue_length", "Requests that no worker has taken");
    let commits_per_build =
        gauges("builder_commits_per_build", "The mean number of commits in a builder's latest builds");
    let busy = gauges("worker_busy_ratio", "The share of the last 24 hours in which a worker was building");
    let connected = gauges("worker_up", "1 unless a worker is offline");
    let worker_health = gauges("worker_health", "1 for the health that a worker has");
    let problems = gauges("problems", "What is wrong now, by its sort and by who must act");
    let open_incidents = gauges("open_incidents", "Incidents that are open, by cause");
    let up = gauges("source_up", "1 if a source's data is current");
    let poll_age = gauges("poll_age_seconds", "The time since a source's last successful poll");
    let deliveries = gauges("deliveries", "Messages in the outbox, by webhook and state");

    let now = clock::now();
    for builder in view.lens().builders().filter(|builder| builder.is_active()) {
        let labels =
            [("source", builder.state.source.name.as_str()), ("builder", builder.name()), ("family", builder.family())];
        let state =
            [("state", builder.status.state.as_str()), ("cause", builder.status.cause.map_or("none", Cause::as_str))];
        builder_state(&[&labels[..], &state].concat(), 1.0);
        let pace = pace(builder);
        queue_length(&labels, pace.waiting as f64);
        if let Some(length) = pace.usual_duration {
            duration(&labels, length.0 as f64);
        }
        if let Some(wait) = pace.queue_wait {
            queue_wait(&labels, wait.0 as f64);
        }
        if let Some(mean) = pace.commits_per_build {
            commits_per_build(&labels, mean);
        }
        if let Some(Lag { commits, age }) = pace.lag {
            lag_commits(&labels, commits as f64);
            lag_seconds(&labels, age.0 as f64);
        }
    }
    for worker in views::workers::summaries(view.lens(), Window::DAY) {
        let labels = [("source", worker.source.as_str()), ("worker", &worker.name)];
        worker_health(&[&labels[..], &[("health", worker.health.into())]].concat(), 1.0);
        busy(&labels, worker.busy);
        connected(&labels, f64::from(worker.state != WorkerState::Offline));
    }
    let situation = Situation::of(view.lens());
    let by_labels = situation
        .problems()
        .counts_by(|(state, problem)| (&state.source.name, problem.sort.into(), problem.actor.into()));
    for ((source, sort, actor), number) in by_labels {
        problems(&[("source", source), ("sort", sort), ("actor", actor)], number as f64);
    }
    for state in &view.snapshot.sources {
        let source = ("source", state.source.name.as_str());
        let last_success = state.held.progress.last_success;
        up(&[source], f64::from(last_success.is_some() && state.problem(now).is_none()));
        if let Some(at) = last_success {
            poll_age(&[source], (now - at).0 as f64);
        }
        let open = state.held.incidents.open().counts_by(|incident| incident.verdict.cause);
        for cause in Cause::ALL {
            open_incidents(&[source, ("cause", cause.as_str())], open.get(cause).copied().unwrap_or(0) as f64);
        }
    }
    // Metrics matter most when the database is away, so they do without it.
    if let Ok(counts) = view.store().letter_counts().await {
        for (webhook, state) in view.service.config.webhooks.iter().cartesian_product(LetterState::VARIANTS) {
            deliveries(&[("webhook", &webhook.name), ("state", state.into())], 0.0);
        }
        for (webhook, state, count) in counts {
            deliveries(&[("webhook", &webhook), ("state", state.into())], count as f64);
        }
    }
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).map_err(anyhow::Error::from)?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}
