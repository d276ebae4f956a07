//! CSV files.

use std::sync::Arc;

use anyhow::Context;
use axum::{body::Body, http::header, response::IntoResponse};
use fleetwatch_triage::{
    Cause, Span, Time,
    facts::{Build, BuilderId, Track},
    incidents::Judgements,
};
use futures_util::{StreamExt, stream};
use itertools::Itertools;
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    error::{Problem, Reply},
    extract::{Params, View},
    parameters::{ScopeQuery, WindowQuery},
};
use crate::{snapshot::SourceState, views};

const BUILD_COLUMNS: [&str; 14] = [
    "source",
    "family",
    "builder",
    "number",
    "worker",
    "revision",
    "started_at",
    "finished_at",
    "outcome",
    "cause",
    "kind",
    "error",
    "branch",
    "side_build",
];
const RATE_COLUMNS: [&str; 10] =
    ["family", "from", "builds", "failures", "infra", "unknown", "commit", "flaky", "failure_rate", "time_broken"];

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct BuildQuery {
    /// The earliest finish time; a week ago by default.
    #[param(inline)]
    since: Option<Time>,
    /// The first finish time to leave out.
    #[param(inline)]
    until: Option<Time>,
}

/// Finished builds as CSV, source by source and oldest first.
#[utoipa::path(get, path = "/api/v1/builds.csv", params(BuildQuery, ScopeQuery),
    responses((status = OK, content_type = "text/csv", body = String), (status = BAD_REQUEST, body = Problem)))]
pub async fn builds(view: View, Params(query): Params<BuildQuery>) -> Reply<impl IntoResponse> {
    let lens = view.lens();
    let clock = view.snapshot.clock();
    let chosen = lens.builders().map(|builder| (builder.source(), builder.id())).into_group_map();
    let since = query.since.unwrap_or(clock - Span::days(7));
    let until = query.until.unwrap_or(Time::END).min(clock + Span(1));
    // A day at a time, so that memory does not grow with the history.
    let mut days = Vec::new();
    for (source, builders) in chosen.into_iter().sorted() {
        let first = view.store().first_finish(source).await?.unwrap_or(until).max(since);
        let builders: Arc<[BuilderId]> = builders.into();
        days.extend((first.0..until.0).step_by(Span::DAY.0 as usize).map(|day| (source, builders.clone(), Time(day))));
    }
    let rows = stream::iter(days).then(move |(source, builders, day)| {
        let view = view.clone();
        async move {
            let state = view.snapshot.source(source).context("a source has left the snapshot")?;
            let period = day..until.min(day + Span::DAY);
            if day >= state.held.held_from() {
                let held =
                    builders.iter().filter_map(|builder| state.held.history.track(*builder)).flat_map(Track::builds);
                let ended = held.filter(|build| build.finished().is_some_and(|at| period.contains(&at)));
                return csv(ended
                    .sorted_by_cached_key(|build| (build.finished(), build.id))
                    .map(|build| build_row(state, build, &state.held.judgements)));
            }
            let stored = view.snapshot.with_branches(view.store().builds_in(source, period).await?);
            let wanted = stored.builds.iter().filter(|build| view.lens().has_build(build));
            csv(wanted.map(|build| build_row(state, build, &stored.judgements)))
        }
    });
    Ok(download("builds", Body::from_stream(stream::iter([csv([BUILD_COLUMNS.map(str::to_owned)])]).chain(rows))))
}

fn build_row(state: &SourceState, build: &Build, judgements: &Judgements) -> [String; 14] {
    let history = &state.held.history;
    let verdict = judgements.verdict_of(build);
    [
        state.source.name.clone(),
        state.family(build.builder).to_owned(),
        history.builder_name(build.builder).to_owned(),
        build.number.to_string(),
        or_blank(build.worker.and_then(|id| history.workers.get(id.0 as usize)).map(|worker| &worker.name)),
        or_blank(build.revision().map(|revision| revision.as_str())),
        build.started.to_string(),
        or_blank(build.finished()),
        or_blank(build.outcome()),
        or_blank(judgements.cause_of(build)),
        or_blank(verdict.map(|verdict| verdict.kind)),
        or_blank(verdict.and_then(|verdict| verdict.error.as_ref())),
        build.branch_name().to_string(),
        build.is_side().to_string(),
    ]
}

/// Each family's figures as CSV, with a row for each bar of its chart.
#[utoipa::path(get, path = "/api/v1/rates.csv", params(WindowQuery, ScopeQuery),
    responses((status = OK, content_type = "text/csv", body = String), (status = BAD_REQUEST, body = Problem)))]
pub async fn rates(view: View, Params(query): Params<WindowQuery>) -> Reply<impl IntoResponse> {
    let lens = view.lens();
    let families = views::period_stats::of_window(lens, &lens.builders().collect_vec(), query.window).families();
    let share = |share: Option<f64>| or_blank(share.map(|share| format!("{share:.4}")));
    let rows = families.iter().flat_map(|family| {
        family.series.periods().map(|(from, totals)| {
            let [infra, unknown, commit, flaky] =
                std::array::from_fn(|index| totals.by_cause.get(Cause::ALL[index]).to_string());
            let builds = totals.builds.to_string();
            let failures = totals.failures().to_string();
            [
                family.name.clone(),
                from.to_string(),
                builds,
                failures,
                infra,
                unknown,
                commit,
                flaky,
                share(totals.failure_rate()),
                share(totals.time_broken()),
            ]
        })
    });
    Ok(download("rates", csv([RATE_COLUMNS.map(str::to_owned)].into_iter().chain(rows))?.into()))
}

/// A cell that a spreadsheet would take for a formula gets an apostrophe in front.
fn csv<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> anyhow::Result<Vec<u8>> {
    let is_formula = |cell: &str| {
        cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    // Quoting all text keeps a cell whole where the locale splits on semicolons.
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.map(|cell| if is_formula(&cell) { format!("'{cell}") } else { cell }))?;
    }
    Ok(writer.into_inner()?)
}

fn download(name: &str, body: Body) -> impl IntoResponse + use<> {
    let disposition = format!("attachment; filename=\"{name}.csv\"");
    ([(header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()), (header::CONTENT_DISPOSITION, disposition)], body)
}

fn or_blank(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
