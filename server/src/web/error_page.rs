//! Shows a failure as a page to people, and as JSON to programs.

use axum::{
    Json,
    extract::Request,
    http::{Method, header},
    middleware::Next,
    response::{Html, IntoResponse, Response},
};
use fleetwatch_app::{
    model::{Access, IncidentPage},
    pages,
};

use super::{
    error::{Problem, Reply},
    extract::View,
    session::Viewer,
};
use crate::views;

/// Gives a [`Problem`] its body, here where the path and the snapshot are known.
pub async fn present(view: View, Viewer(access): Viewer, request: Request, next: Next) -> Response {
    let is_a_write = request.method() == Method::POST;
    let accepted = request.headers().get(header::ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let is_a_program = request.uri().path().starts_with("/api/") || is_a_write && !accepted.contains("text/html");
    let form = request.uri().path().strip_prefix("/incidents/").filter(|_| is_a_write);
    let incident = form.and_then(|rest| Some(rest.split_once('/')?.0.to_owned()));
    let is_signed_in = matches!(access, Access::SignedIn(_));
    let mut response = next.run(request).await;
    match response.extensions_mut().remove::<Problem>() {
        None => response,
        Some(problem) if is_a_program => (problem.status, Json(problem)).into_response(),
        Some(Problem { status, error }) => {
            if let Some(id) = incident
                && let Ok(page) = refused_form(&view, &id, access, &error).await
            {
                return (status, Html(page)).into_response();
            }
            let title = status.canonical_reason().unwrap_or("Error").to_owned();
            let frame = if is_signed_in { view.lens().frame() } else { view.frame_for_anyone() };
            (status, Html(pages::problem(frame, title, error))).into_response()
        }
    }
}

/// The incident's page again, with the reason beside its forms.
async fn refused_form(view: &View, id: &str, access: Access, why: &str) -> Reply<String> {
    let (state, incident) = view.incident(id).await?;
    let page = views::incident::page(view.lens(), view.store(), state, &incident, access).await?;
    Ok(pages::incident(view.lens().frame(), IncidentPage { refusal: Some(why.to_owned()), ..page }))
}

pub async fn no_such_page() -> Problem {
    Problem::not_found("There is nothing at this address.")
}
