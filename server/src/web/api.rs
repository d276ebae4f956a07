//! The JSON API. Its OpenAPI document is generated from these routes.

use axum::{Json, Router, extract::Path, routing::get};
use fleetwatch_app::model::{BuilderSummary, Failure, Health, IncidentView, SourceStatus};
use fleetwatch_triage::{Cause, IncidentId, Time, Window, facts::BuildId};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::{
    IntoParams, ToSchema,
    openapi::{Info, OpenApi, Paths, Server},
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    App, badges,
    error::{Problem, Reply},
    exports,
    extract::{Params, View},
    paging::{Cursor, LONGEST_PAGE, cut_to, page_size},
};
use crate::store::{IncidentFilter, Judged};

pub fn router() -> Router<App> {
    let (router, document) = OpenApiRouter::with_openapi(OpenApi::new(Info::new("fleetwatch", "1"), Paths::new()))
        .routes(routes!(status))
        .routes(routes!(builders))
        .routes(routes!(families))
        .routes(routes!(failures))
        .routes(routes!(incidents))
        .routes(routes!(incident))
        .routes(routes!(exports::builds))
        .routes(routes!(exports::rates))
        .routes(routes!(badges::builder_badge))
        .routes(routes!(badges::family_badge))
        .split_for_parts();
    let describe = async move |view: View| {
        let mut document = document;
        document.servers = Some(view.service.config.prefix())
            .filter(|prefix| !prefix.is_empty())
            .map(|prefix| vec![Server::new(prefix)]);
        Json(document)
    };
    router.route("/api/v1/openapi.json", get(describe))
}

#[derive(Serialize, ToSchema)]
struct Sources {
    sources: Vec<SourceStatus>,
}

#[derive(Serialize, ToSchema)]
struct Builders {
    builders: Vec<BuilderSummary>,
}

#[derive(Serialize, ToSchema)]
struct Families {
    families: Vec<Health>,
}

#[derive(Serialize, ToSchema)]
struct Failures {
    failures: Vec<Failure>,
    /// The next page's path.
    next: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Incidents {
    incidents: Vec<IncidentView>,
    /// The next page's path.
    next: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NoParameters {}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct WindowQuery {
    /// From 1h to 365d; 7d by default. Beyond 7d it is whole UTC days, today among them.
    #[serde(default)]
    #[param(inline)]
    pub window: Window,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct FailureQuery {
    /// The earliest finish time, as Unix seconds or RFC 3339.
    #[param(inline)]
    since: Option<Time>,
    /// At most 1000, which is the default.
    limit: Option<usize>,
    /// From the previous page's `next`.
    #[param(value_type = Option<String>)]
    cursor: Option<Cursor>,
}

#[derive(Clone, Copy, Deserialize, Serialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct IncidentQuery {
    pub cause: Option<Cause>,
    /// `true` for open incidents only.
    pub open: Option<bool>,
    /// At most 1000; 100 by default.
    pub limit: Option<usize>,
    /// From the previous page's `next`.
    #[param(value_type = Option<String>)]
    pub cursor: Option<Cursor>,
}

/// How current each source's data is.
#[utoipa::path(get, path = "/api/v1/status", responses((status = OK, body = Sources)))]
async fn status(view: View, _: Params<NoParameters>) -> Json<Sources> {
    Json(Sources { sources: view.lens().frame().sources })
}

/// Every builder's state, inactive ones too.
#[utoipa::path(get, path = "/api/v1/builders", responses((status = OK, body = Builders)))]
async fn builders(view: View, _: Params<NoParameters>) -> Json<Builders> {
    let lens = view.lens();
    Json(Builders { builders: lens.in_order(lens.members()).map(|member| lens.summary(member)).collect() })
}

/// Each family's builds and failures over a window.
#[utoipa::path(get, path = "/api/v1/families", params(WindowQuery),
    responses((status = OK, body = Families), (status = BAD_REQUEST, body = Problem)))]
async fn families(view: View, Params(query): Params<WindowQuery>) -> Json<Families> {
    let lens = view.lens();
    Json(Families { families: lens.survey(&lens.members().collect_vec(), query.window).families() })
}

/// Failed builds with their verdicts, oldest first.
#[utoipa::path(get, path = "/api/v1/failures", params(FailureQuery),
    responses((status = OK, body = Failures), (status = BAD_REQUEST, body = Problem)))]
async fn failures(view: View, Params(query): Params<FailureQuery>) -> Reply<Json<Failures>> {
    let (lens, limit) = (view.lens(), page_size(query.limit, LONGEST_PAGE)?);
    let Cursor(time, id) = query.cursor.unwrap_or(Cursor(query.since.unwrap_or_default(), -1));
    let Judged { mut builds, judgements } = view.store().failures_after((time, BuildId(id)), limit + 1).await?;
    let next = cut_to(limit, &mut builds).map(|last| {
        lens.links.to(format_args!("/api/v1/failures?limit={limit}&cursor={}", Cursor(last.latest_event(), last.id.0)))
    });
    Ok(Json(Failures { failures: builds.iter().filter_map(|build| lens.failure(build, &judgements)).collect(), next }))
}

/// Incidents, newest first.
#[utoipa::path(get, path = "/api/v1/incidents", params(IncidentQuery),
    responses((status = OK, body = Incidents), (status = BAD_REQUEST, body = Problem)))]
async fn incidents(view: View, Params(query): Params<IncidentQuery>) -> Reply<Json<Incidents>> {
    let (incidents, next) = query.page(&view, "/api/v1/incidents", false).await?;
    Ok(Json(Incidents { incidents, next }))
}

/// One incident, or the one that it has been merged into.
#[utoipa::path(get, path = "/api/v1/incidents/{id}", params(("id" = i64, Path)),
    responses((status = OK, body = IncidentView), (status = NOT_FOUND, body = Problem)))]
async fn incident(view: View, Path(id): Path<String>) -> Reply<Json<IncidentView>> {
    let (state, incident) = view.incident(&id).await?;
    Ok(Json(view.lens().incident(state, &incident)))
}

impl IncidentQuery {
    /// One page of incidents, and the address under `path` of the next.
    pub async fn page(
        self,
        view: &View,
        path: &str,
        without_flakes: bool,
    ) -> Reply<(Vec<IncidentView>, Option<String>)> {
        let (lens, limit) = (view.lens(), page_size(self.limit, 100)?);
        let before = self.cursor.map(|Cursor(time, id)| (time, IncidentId(id)));
        let filter = IncidentFilter { cause: self.cause, without_flakes, only_open: self.open == Some(true), before };
        let mut found = view.store().incidents(filter, limit + 1).await?;
        let next = cut_to(limit, &mut found).map(|(_, last)| {
            let query = serde_urlencoded::to_string(Self { cursor: Some(Cursor(last.opened, last.id.0)), ..self });
            lens.links.to(format_args!("{path}?{}", query.unwrap_or_default()))
        });
        Ok((lens.incidents(found.iter().map(|(source, incident)| (*source, incident))), next))
    }
}
