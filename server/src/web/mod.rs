//! axum: pages, the JSON API, events, exports and metrics.

mod actions;
mod api;
mod app;
mod badges;
mod cache;
mod connections;
mod corrections;
mod error;
mod error_page;
mod events;
mod exports;
mod extract;
mod failing_tests;
mod guesses;
mod incident_list;
mod issues;
mod merging;
mod monitoring;
mod pages;
mod paging;
mod parameters;
mod reports;
mod session;
mod silences;
mod teams;

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::{DefaultBodyLimit, Request, State},
    http::{HeaderName, HeaderValue, StatusCode, header},
    middleware::{Next, from_fn_with_state, map_response},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use fleetwatch_app::{ICON, SCRIPT, STYLESHEET};
use tokio::net::TcpListener;
use tower_http::{catch_panic::CatchPanicLayer, timeout::TimeoutLayer};

use self::{app::App, cache::Cache, connections::REQUEST_TIME};
use crate::service::Service;

const LONGEST_BODY: usize = 256 << 10;

const SECURITY_HEADERS: [(HeaderName, &str); 3] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'self'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
];

/// Serves until the service's `shutdown`.
pub async fn serve(service: Service, listener: TcpListener) {
    let shutdown = service.shutdown.clone();
    connections::accept(listener, router(service), shutdown).await;
}

fn router(service: Service) -> Router {
    let prefix = service.config.prefix().to_owned();
    let app = App::new(service);
    let cached = Router::new()
        .route("/", get(pages::overview))
        .route("/wall", get(pages::wall))
        .route("/families/{name}", get(pages::family))
        .route("/builders/{source}/{name}", get(pages::builder))
        .route("/builders/{source}/{name}/{number}", get(pages::build))
        .route("/workers", get(pages::workers))
        .route("/workers/{source}/{name}", get(pages::worker))
        .route("/incidents", get(pages::incidents))
        .route("/incidents/{id}", get(pages::incident))
        .route("/teams/{name}", get(teams::page))
        .route("/teams/{name}/report", get(reports::page))
        .route("/teams/{name}/report.md", get(reports::markdown))
        .route("/report", get(reports::page))
        .route("/report.md", get(reports::markdown))
        .route("/commits", get(pages::grid))
        .route("/commits/{reference}", get(pages::commit))
        .route("/range", get(merging::range_page))
        .route("/tests/{*name}", get(failing_tests::page))
        .route("/flakes", get(pages::flakes))
        .route("/accuracy", get(pages::accuracy))
        .route("/search", get(pages::search).post(pages::search_pasted))
        .route("/assets/style.css", get(|| asset("text/css; charset=utf-8", STYLESHEET)))
        .route("/assets/live.js", get(|| asset("text/javascript; charset=utf-8", SCRIPT)))
        .route("/assets/icon.svg", get(|| asset("image/svg+xml", ICON)))
        .merge(api::router())
        .layer(from_fn_with_state(app.clone(), cache::serve))
        .layer(Extension(Arc::<Cache>::default()));
    let site = cached
        .route("/alerts", get(pages::deliveries))
        .route("/alerts/retry", post(actions::retry))
        .route("/events", get(events::stream))
        .route("/metrics", get(monitoring::metrics))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(monitoring::ready))
        .route("/sign-in", get(session::form).post(session::sign_in))
        .route("/test-issues", post(issues::tie_test))
        .route("/incidents/{id}/issue", post(issues::tie_incident))
        .route("/sign-out", post(session::sign_out))
        .route("/incidents/{id}/claim", post(actions::claim))
        .route("/incidents/{id}/note", post(actions::note))
        .route("/incidents/{id}/rebuild", post(actions::rebuild))
        .route("/incidents/{id}/release", post(actions::release))
        .route("/incidents/{id}/silence", post(silences::of_incident))
        .route("/silences", get(silences::page).post(silences::add))
        .route("/silences/{id}/end", post(silences::end))
        .route("/incidents/{id}/correct", post(corrections::correct))
        .route("/incidents/{id}/take-back", post(corrections::take_back))
        .fallback(error_page::no_such_page)
        .layer(CatchPanicLayer::new())
        .layer(from_fn_with_state(app.clone(), error_page::present))
        .layer(from_fn_with_state(app.clone(), session::require_sign_in))
        .layer(from_fn_with_state(app.clone(), wait_for_history))
        .with_state(app);
    // A proxy may pass the prefix on or strip it, so both forms are served.
    let site =
        if prefix.is_empty() { site } else { Router::new().nest_service(&prefix, site.clone()).fallback_service(site) };
    site.layer(TimeoutLayer::with_status_code(StatusCode::REQUEST_TIMEOUT, REQUEST_TIME))
        .layer(DefaultBodyLimit::max(LONGEST_BODY))
        .layer(map_response(harden))
}

/// Just after a start, stored rows would be shown beside an empty history. Health checks must not wait.
async fn wait_for_history(State(app): State<App>, request: Request, next: Next) -> Response {
    if !matches!(request.uri().path(), "/healthz" | "/readyz") {
        app.service.publisher.wait_until_loaded().await;
    }
    next.run(request).await
}

async fn asset(content_type: &'static str, body: &'static str) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, content_type), (header::CACHE_CONTROL, "public, max-age=31536000, immutable")], body)
}

async fn harden(mut response: Response) -> Response {
    let headers = response.headers_mut();
    for (name, value) in SECURITY_HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("private, no-cache"));
    response
}
