//! The JSON API. Its OpenAPI document is generated from these routes.

use axum::{Json, Router, extract::Path, routing::get};
use fleetwatch_app::model::{
    AboutBuild, AccuracyPage, Answer, BuildSummary, BuilderSummary, CommitPage, Failure, Grid, Health, IncidentView,
    Pace, Problems, Readiness, Recurrence, ReportCard, SlowdownView, SourceStatus, TimelineEntry, VerdictView,
    WorkersPage,
};
use fleetwatch_triage::{IncidentId, Time, Window, facts::BuildId};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::{
    IntoParams, ToSchema,
    openapi::{Info, OpenApi, Paths, Server},
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    app::App,
    badges,
    error::{Problem, Reply},
    exports,
    extract::{Params, View},
    failing_tests,
    incident_list::IncidentQuery,
    merging, pages,
    pages::CommitChoices,
    paging::{BATCH, Cursor, LONGEST_PAGE, cut_to, page_size},
    parameters::{NoParameters, ScopeQuery, WindowQuery},
    reports, silences, teams,
};
use crate::{store::Judged, views};

pub fn router() -> Router<App> {
    let (router, document) = OpenApiRouter::with_openapi(OpenApi::new(Info::new("fleetwatch", "1"), Paths::new()))
        .routes(routes!(status))
        .routes(routes!(builders))
        .routes(routes!(builder))
        .routes(routes!(build))
        .routes(routes!(families))
        .routes(routes!(failures))
        .routes(routes!(incidents))
        .routes(routes!(incident))
        .routes(routes!(commit))
        .routes(routes!(grid))
        .routes(routes!(merging::green))
        .routes(routes!(merging::range))
        .routes(routes!(problems))
        .routes(routes!(teams::team))
        .routes(routes!(reports::report))
        .routes(routes!(workers))
        .routes(routes!(flakes))
        .routes(routes!(slowdowns))
        .routes(routes!(accuracy))
        .routes(routes!(failing_tests::tests))
        .routes(routes!(failing_tests::test))
        .routes(routes!(silences::silences))
        .routes(routes!(badges::green_badge))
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

/// Lengths of time are in seconds.
#[derive(Serialize, ToSchema)]
struct WholeBuilder {
    #[serde(flatten)]
    summary: BuilderSummary,
    health: Health,
    report_card: ReportCard,
    pace: Pace,
    /// For a staging builder.
    readiness: Option<Readiness>,
    recurring_errors: Vec<Recurrence>,
}

#[derive(Serialize, ToSchema)]
struct WholeBuild {
    #[serde(flatten)]
    summary: BuildSummary,
    verdict: Option<VerdictView>,
    incidents: Vec<IncidentId>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct EpochQuery {
    /// For a build from before the master reset its database: how many resets had come before it.
    epoch: Option<u16>,
}

#[derive(Serialize, ToSchema)]
struct Slowdowns {
    slowdowns: Vec<SlowdownView>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct SlowdownQuery {
    /// Lists all that began from this time on, ended ones too.
    #[param(inline)]
    since: Option<Time>,
}

#[derive(Serialize, ToSchema)]
struct Flakes {
    flakes: Vec<Recurrence>,
}

#[derive(Serialize, ToSchema)]
struct Commits {
    #[serde(flatten)]
    grid: Grid,
    /// The next page's path.
    next: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct GridQuery {
    /// The revision that the previous page ended at.
    before: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
struct AccuracyQuery {
    /// From 1h to 365d; 30d by default.
    #[param(inline)]
    window: Option<Window>,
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

#[derive(Serialize, ToSchema)]
struct WholeIncident {
    #[serde(flatten)]
    incident: IncidentView,
    /// Oldest first.
    timeline: Vec<TimelineEntry>,
}

#[derive(Serialize, ToSchema)]
struct CommitAnswer {
    revision: String,
    answer: Answer,
    /// The answer for the build that `about` names.
    about: Option<AboutBuild>,
    /// Markdown, to post on the pull request.
    reply: String,
    /// Those that it caused, or may have.
    incidents: Vec<IncidentView>,
    branch: String,
    /// The builds of its pull request, and any others that ran before it was on a watched branch. Newest first.
    side_builds: Vec<BuildSummary>,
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

/// How current each source's data is.
#[utoipa::path(get, path = "/api/v1/status", responses((status = OK, body = Sources)))]
async fn status(view: View, _: Params<NoParameters>) -> Json<Sources> {
    Json(Sources { sources: view.lens().frame().sources })
}

/// Every builder's state, inactive ones too.
#[utoipa::path(get, path = "/api/v1/builders", params(ScopeQuery), responses((status = OK, body = Builders)))]
async fn builders(view: View, _: Params<NoParameters>) -> Json<Builders> {
    let lens = view.lens();
    Json(Builders {
        builders: lens.in_order(lens.builders()).map(|builder| views::summary::of(lens, builder)).collect(),
    })
}

/// One builder's record over a window.
#[utoipa::path(get, path = "/api/v1/builders/{source}/{name}", params(("source" = String, Path), ("name" = String, Path), WindowQuery),
    responses((status = OK, body = WholeBuilder), (status = NOT_FOUND, body = Problem)))]
async fn builder(
    view: View,
    Path((source, name)): Path<(String, String)>,
    Params(query): Params<WindowQuery>,
) -> Reply<Json<WholeBuilder>> {
    let page =
        views::builder::page(view.lens(), view.store(), view.find_builder(&source, &name)?, query.window, None).await?;
    Ok(Json(WholeBuilder {
        summary: page.summary,
        health: page.health,
        report_card: page.card,
        pace: page.pace,
        readiness: page.readiness,
        recurring_errors: page.signatures,
    }))
}

/// One build, with its verdict if it failed.
#[utoipa::path(get, path = "/api/v1/builders/{source}/{name}/{number}",
    params(("source" = String, Path), ("name" = String, Path), ("number" = u32, Path), EpochQuery),
    responses((status = OK, body = WholeBuild), (status = NOT_FOUND, body = Problem)))]
async fn build(
    view: View,
    Path((source, name, number)): Path<(String, String, String)>,
    Params(query): Params<EpochQuery>,
) -> Reply<Json<WholeBuild>> {
    let view = view.on_all_branches();
    let builder = view.find_builder(&source, &name)?;
    let (build, judgements) = view.find_build(builder, &number, query.epoch).await?;
    let judgement = judgements.of(&build);
    Ok(Json(WholeBuild {
        summary: views::build::row(view.lens(), builder.state, &build, &judgements).summary,
        verdict: judgement.map(|judgement| views::verdict_view(view.lens(), &judgement.verdict)),
        incidents: judgement.map(|judgement| judgement.incidents.clone()).unwrap_or_default(),
    }))
}

/// Each worker's state and load, and each builder's capacity, over a window of at most 14 days.
#[utoipa::path(get, path = "/api/v1/workers", params(WindowQuery, ScopeQuery),
    responses((status = OK, body = WorkersPage), (status = BAD_REQUEST, body = Problem)))]
async fn workers(view: View, Params(query): Params<WindowQuery>) -> Reply<Json<WorkersPage>> {
    Ok(Json(views::workers::page(view.lens(), pages::held(query.window)?)))
}

/// What flaked in a window of at most 14 days, most failures first.
#[utoipa::path(get, path = "/api/v1/flakes", params(WindowQuery, ScopeQuery),
    responses((status = OK, body = Flakes), (status = BAD_REQUEST, body = Problem)))]
async fn flakes(view: View, Params(query): Params<WindowQuery>) -> Reply<Json<Flakes>> {
    Ok(Json(Flakes { flakes: pages::flakes_in(&view, query.window)? }))
}

/// Where passes became lastingly longer in the last two weeks and still are, newest first.
#[utoipa::path(get, path = "/api/v1/slowdowns", params(SlowdownQuery, ScopeQuery),
    responses((status = OK, body = Slowdowns), (status = BAD_REQUEST, body = Problem)))]
async fn slowdowns(view: View, Params(query): Params<SlowdownQuery>) -> Json<Slowdowns> {
    let lens = view.lens();
    let slowdowns = query
        .since
        .map_or_else(|| views::slowdowns::current(lens), |since| views::slowdowns::begun_in(lens, since..Time::END));
    Json(Slowdowns { slowdowns })
}

/// How often first verdicts and first suspects were borne out.
#[utoipa::path(get, path = "/api/v1/accuracy", params(AccuracyQuery, ScopeQuery),
    responses((status = OK, body = AccuracyPage), (status = BAD_REQUEST, body = Problem)))]
async fn accuracy(view: View, Params(query): Params<AccuracyQuery>) -> Reply<Json<AccuracyPage>> {
    Ok(Json(views::accuracy::page(view.lens(), view.store(), query.window.unwrap_or(Window::MONTH)).await?))
}

/// The grid: each commit's builds, newest first. Past 40 builders, a family is one column.
#[utoipa::path(get, path = "/api/v1/commits", params(GridQuery, ScopeQuery),
    responses((status = OK, body = Commits), (status = BAD_REQUEST, body = Problem)))]
async fn grid(view: View, Params(query): Params<GridQuery>) -> Json<Commits> {
    let lens = view.lens();
    let page = views::grid::page(lens, query.before.as_deref());
    let next = page.older.map(|query| lens.links.to(format_args!("/api/v1/commits{query}")));
    Json(Commits { grid: page.grid, next })
}

/// Each family's builds and failures over a window.
#[utoipa::path(get, path = "/api/v1/families", params(WindowQuery, ScopeQuery),
    responses((status = OK, body = Families), (status = BAD_REQUEST, body = Problem)))]
async fn families(view: View, Params(query): Params<WindowQuery>) -> Json<Families> {
    let lens = view.lens();
    Json(Families {
        families: views::period_stats::of_window(lens, &lens.builders().collect_vec(), query.window).families(),
    })
}

/// Failed builds with their verdicts, oldest first.
#[utoipa::path(get, path = "/api/v1/failures", params(FailureQuery, ScopeQuery),
    responses((status = OK, body = Failures), (status = BAD_REQUEST, body = Problem)))]
async fn failures(view: View, Params(query): Params<FailureQuery>) -> Reply<Json<Failures>> {
    let lens = view.lens();
    let limit = page_size(query.limit, LONGEST_PAGE)?;
    let Cursor(time, id) = query.cursor.unwrap_or(Cursor(query.since.unwrap_or_default(), -1));
    let mut after = (time, BuildId(id));
    let mut found = Vec::new();
    // The store knows nothing of teams, so it is read on until the page is full.
    while found.len() <= limit {
        let stored = view.store().failures_after(after, limit.max(BATCH) + 1).await?;
        let Some(last) = stored.builds.last() else { break };
        after = (last.latest_event(), last.id);
        let Judged { builds, judgements } = view.snapshot.with_branches(stored);
        let in_view = builds.iter().filter(|build| lens.has_build(build));
        let rows = in_view.filter_map(|build| Some((build.id, views::build::failure(lens, build, &judgements)?)));
        found.extend(rows.take(limit + 1 - found.len()));
    }
    let next = cut_to(limit, &mut found).map(|(id, last)| {
        lens.scoped(
            lens.links.to(format_args!("/api/v1/failures?limit={limit}&cursor={}", Cursor(last.finished_at, id.0))),
        )
    });
    Ok(Json(Failures { failures: found.into_iter().map(|(_, failure)| failure).collect(), next }))
}

/// Incidents, newest first.
#[utoipa::path(get, path = "/api/v1/incidents", params(IncidentQuery, ScopeQuery),
    responses((status = OK, body = Incidents), (status = BAD_REQUEST, body = Problem)))]
async fn incidents(view: View, Params(query): Params<IncidentQuery>) -> Reply<Json<Incidents>> {
    let (incidents, next) = query.page(&view, "/api/v1/incidents", false).await?;
    Ok(Json(Incidents { incidents, next }))
}

/// One incident, or the one that it has been merged into.
#[utoipa::path(get, path = "/api/v1/incidents/{id}", params(("id" = i64, Path)),
    responses((status = OK, body = WholeIncident), (status = NOT_FOUND, body = Problem)))]
async fn incident(view: View, Path(id): Path<String>) -> Reply<Json<WholeIncident>> {
    let (state, incident) = view.incident(&id).await?;
    let timeline = views::timeline::entries(view.lens(), view.store(), state, &incident).await?;
    Ok(Json(WholeIncident { incident: views::incident::view(view.lens(), state, &incident), timeline }))
}

/// Whether a commit broke anything.
#[utoipa::path(get, path = "/api/v1/commits/{reference}",
    params(("reference" = String, Path, description = "A revision, its first 7 or more characters, or a pull request's number"), CommitChoices),
    responses((status = OK, body = CommitAnswer), (status = NOT_FOUND, body = Problem)))]
async fn commit(
    view: View,
    Path(reference): Path<String>,
    Params(choices): Params<CommitChoices>,
) -> Reply<Json<CommitAnswer>> {
    let page = pages::commit_page(&view.on_all_branches(), &reference, &choices).await?;
    let CommitPage { commit, answer, reply, incidents, side_builds, about, .. } = page;
    let side_builds = side_builds.into_iter().map(|row| row.summary).collect();
    Ok(Json(CommitAnswer {
        revision: commit.revision,
        branch: commit.branch,
        answer,
        about,
        reply,
        incidents,
        side_builds,
    }))
}

/// What is wrong for the builders in view, and who must act. The wall, the team page and `status` show the same.
#[utoipa::path(get, path = "/api/v1/problems", params(ScopeQuery),
    responses((status = OK, body = Problems), (status = BAD_REQUEST, body = Problem)))]
async fn problems(view: View, _: Params<NoParameters>) -> Json<Problems> {
    Json(views::problems::all(view.lens()))
}
