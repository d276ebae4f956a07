//! Status badges.

use axum::{extract::Path, http::header, response::IntoResponse};
use fleetwatch_app::{badge, model::Standing};
use fleetwatch_triage::{
    Cause,
    status::BuilderCounts,
    text::{count, short_revision},
};
use itertools::Itertools;

use super::{
    error::{Problem, Reply},
    extract::{Params, View},
    parameters::{NoParameters, ScopeQuery},
};
use crate::{snapshot::SourceState, views};

/// A builder's state as an SVG badge.
#[utoipa::path(get, path = "/builders/{source}/{name}/badge.svg", params(("source" = String, Path), ("name" = String, Path)),
    responses((status = OK, content_type = "image/svg+xml", body = String)))]
pub async fn builder_badge(view: View, Path((source, name)): Path<(String, String)>) -> Reply<impl IntoResponse> {
    let builder = view.find_builder(&source, &name)?;
    let summary = views::summary::of(view.lens(), builder);
    Ok(badge_of(&view, &[builder.state], &name, &summary.label().to_lowercase(), summary.standing))
}

/// How many of a family's builders are broken, as an SVG badge.
#[utoipa::path(get, path = "/families/{name}/badge.svg", params(("name" = String, Path)),
    responses((status = OK, content_type = "image/svg+xml", body = String)))]
pub async fn family_badge(view: View, Path(name): Path<String>) -> Reply<impl IntoResponse> {
    let builders = view.lens().builders().filter(|builder| builder.family() == name).collect_vec();
    if builders.is_empty() {
        return Err(Problem::not_found(format!("No builder is in a family `{name}`.")));
    }
    let counts = BuilderCounts::of(builders.iter().map(|builder| builder.status));
    let with_results = counts.active() - counts.no_result;
    let (status, standing) = match Cause::ALL.iter().find(|cause| counts.broken_by(**cause) > 0) {
        Some(cause) => (
            format!("{} of {} broken", with_results - counts.passing, count(with_results, "builder")),
            Standing::Broken(*cause),
        ),
        None if counts.passing > 0 => ("passing".to_owned(), Standing::Passing),
        None => ("no result".to_owned(), Standing::Idle),
    };
    Ok(badge_of(&view, &builders.iter().map(|builder| builder.state).collect_vec(), &name, &status, standing))
}

/// The newest green commit, as an SVG badge.
#[utoipa::path(get, path = "/api/v1/green.svg", params(ScopeQuery),
    responses((status = OK, content_type = "image/svg+xml", body = String)))]
pub async fn green_badge(view: View, _: Params<NoParameters>) -> impl IntoResponse {
    let lens = view.lens();
    let green = views::green::newest(lens, false).revision;
    let (status, standing) =
        green.as_deref().map_or(("none", Standing::Idle), |hash| (short_revision(hash), Standing::Passing));
    badge_of(&view, &lens.builders().map(|builder| builder.state).collect_vec(), "newest green", status, standing)
}

fn badge_of(
    view: &View,
    sources: &[&SourceState],
    name: &str,
    status: &str,
    standing: Standing,
) -> impl IntoResponse + use<> {
    let is_stale = sources.iter().any(|state| state.problem(view.snapshot.taken).is_some());
    let svg = if is_stale { badge(name, "stale", Standing::Idle) } else { badge(name, status, standing) };
    ([(header::CONTENT_TYPE, "image/svg+xml")], svg)
}
