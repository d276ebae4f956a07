//! Tests that have failed: their page and their API.

use axum::{Json, extract::Path, response::Html};
use fleetwatch_app::{model::TestView, pages};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    error::{Problem, Reply},
    extract::{Params, View},
    paging::{cut_to, page_size},
    parameters::{NoParameters, ScopeQuery},
    session::Viewer,
};
use crate::views;

#[derive(Serialize, ToSchema)]
pub struct Tests {
    tests: Vec<TestView>,
    /// The next page's path.
    next: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct TestQuery {
    /// At most 1000; 100 by default.
    limit: Option<usize>,
    /// From the previous page's `next`.
    cursor: Option<String>,
}

/// The tests that have ever failed, by name.
#[utoipa::path(get, path = "/api/v1/tests", params(TestQuery, ScopeQuery),
    responses((status = OK, body = Tests), (status = BAD_REQUEST, body = Problem)))]
pub async fn tests(view: View, Params(query): Params<TestQuery>) -> Reply<Json<Tests>> {
    let lens = view.lens();
    let limit = page_size(query.limit, 100)?;
    let mut after = query.cursor.unwrap_or_default().replace('\0', "");
    let mut tests = Vec::new();
    while tests.len() <= limit {
        let names = view.store().tests_after(&after, limit + 1 - tests.len()).await?;
        let Some(last) = names.last() else { break };
        after = last.clone();
        for name in &names {
            tests.extend(views::test::view(lens, view.store(), name).await?);
        }
    }
    let next = cut_to(limit, &mut tests).map(|last| {
        let cursor = serde_urlencoded::to_string([("cursor", &last.name)]).unwrap_or_default();
        lens.scoped(lens.links.to(format_args!("/api/v1/tests?limit={limit}&{cursor}")))
    });
    Ok(Json(Tests { tests, next }))
}

/// One test. A `/` in its name is written `%2F`.
#[utoipa::path(get, path = "/api/v1/tests/{name}", params(("name" = String, Path), ScopeQuery),
    responses((status = OK, body = TestView), (status = NOT_FOUND, body = Problem)))]
pub async fn test(view: View, Path(name): Path<String>, _: Params<NoParameters>) -> Reply<Json<TestView>> {
    Ok(Json(
        views::test::view(view.lens(), view.store(), &name.replace('\0', "")).await?.ok_or_else(|| unknown(&name))?,
    ))
}

pub async fn page(view: View, Viewer(access): Viewer, Path(name): Path<String>) -> Reply<Html<String>> {
    let page = views::test::page(view.lens(), view.store(), &name.replace('\0', ""), access).await?;
    Ok(Html(pages::test(view.lens().frame(), page.ok_or_else(|| unknown(&name))?)))
}

pub fn unknown(name: &str) -> Problem {
    Problem::not_found(format!(
        "No failure of a test `{name}` is held for these builders. Search for a part of its name."
    ))
}
