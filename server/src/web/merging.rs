//! What a merge script asks: the newest green commit, and the breakages between two commits.

use axum::{Json, http::StatusCode, response::Html};
use fleetwatch_app::{
    model::{Green, RangePage},
    pages,
};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    error::{Problem, Reply},
    extract::{Params, View},
    parameters::ScopeQuery,
};
use crate::views;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct GreenQuery {
    /// Go on without the builders that infra keeps from reporting. A breakage that one has shown still blocks.
    #[serde(default)]
    allow_infra: bool,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct RangeQuery {
    /// A revision, its first 7 or more characters, or a pull request's number.
    from: String,
    /// A later one on the same branch.
    to: String,
    /// As for `green`.
    #[serde(default)]
    allow_infra: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RangeChoices {
    from: String,
    to: String,
    allow_infra: bool,
}

/// The newest commit that is good on every builder in view.
#[utoipa::path(get, path = "/api/v1/green", params(GreenQuery, ScopeQuery),
    responses((status = OK, body = Green), (status = BAD_REQUEST, body = Problem)))]
pub async fn green(view: View, Params(query): Params<GreenQuery>) -> Json<Green> {
    Json(views::green::newest(view.lens(), query.allow_infra))
}

/// The breakages that are present at some commit from one to another, and whether any is at the last.
#[utoipa::path(get, path = "/api/v1/range", params(RangeQuery, ScopeQuery),
    responses((status = OK, body = RangePage), (status = BAD_REQUEST, body = Problem)))]
pub async fn range(view: View, Params(query): Params<RangeQuery>) -> Reply<Json<RangePage>> {
    let page = views::range::page(view.lens(), view.store(), &query.from, &query.to, query.allow_infra).await?;
    Ok(Json(page.map_err(Problem::bad_request)?))
}

pub async fn range_page(view: View, Params(choices): Params<RangeChoices>) -> Reply<(StatusCode, Html<String>)> {
    let RangeChoices { from, to, allow_infra } = choices;
    let mut page = None;
    if !from.is_empty() || !to.is_empty() {
        page = Some(views::range::page(view.lens(), view.store(), &from, &to, allow_infra).await?);
    }
    let status = if matches!(page, Some(Err(_))) { StatusCode::BAD_REQUEST } else { StatusCode::OK };
    Ok((status, Html(pages::range(view.lens().frame(), [from, to], page))))
}
