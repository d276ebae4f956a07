//! Who may write. Cookies and form keys are derived from the write token, so changing it signs everyone out.

use std::{convert::Infallible, time::Duration};

use axum::{
    Form,
    extract::{FromRequest, FromRequestParts, Request},
    http::{HeaderMap, StatusCode, header, request::Parts},
    response::{Html, IntoResponse, Redirect, Response},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use cookie::{Cookie, SameSite};
use fleetwatch_app::{model::Access, pages};
use fleetwatch_triage::IncidentId;
use serde::{Deserialize, de::DeserializeOwned};
use subtle::ConstantTimeEq;

use super::{
    App,
    error::{Problem, Reply},
    extract::{Params, View},
};
use crate::config::{Config, Secret, sign};

const COOKIE: &str = "fleetwatch";
/// Slows guessing down.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_millis(500);

pub struct Viewer(pub Access);

/// A form from a signed-in browser on this site, or from a script that has the token.
pub struct Authorised<T>(pub T);

#[derive(Deserialize)]
pub struct SignIn {
    #[serde(default)]
    token: String,
    incident: Option<IncidentId>,
}

impl FromRequestParts<App> for Viewer {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Infallible> {
        Ok(Self(access(&app.service.config, &parts.headers)))
    }
}

impl<T: DeserializeOwned + Send> FromRequest<App> for Authorised<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &App) -> Reply<Self> {
        #[derive(Deserialize)]
        struct Keyed<T> {
            key: Option<String>,
            #[serde(flatten)]
            fields: T,
        }
        let (config, headers) = (&app.service.config, request.headers().clone());
        let token = may_write(config, &headers)?;
        let form = Form::<Keyed<T>>::from_request(request, app).await;
        let bearer = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        let key = form.as_ref().ok().and_then(|form| form.key.as_deref());
        let is_allowed = match (bearer, access(config, &headers)) {
            (Some(bearer), _) => same(bearer, token.reveal()),
            (None, Access::SignedIn(expected)) => form.is_err() || key.is_some_and(|key| same(key, &expected)),
            (None, _) => false,
        };
        if !is_allowed {
            tokio::time::sleep(PAUSE_AFTER_REFUSAL).await;
            return Err(Problem::new(
                StatusCode::FORBIDDEN,
                "Sign in from the incident's page, then send the form again.",
            ));
        }
        form.map(|form| Self(form.0.fields)).map_err(|rejection| Problem::bad_request(rejection.body_text()))
    }
}

pub async fn form(view: View, Params(asked): Params<SignIn>) -> Reply<Html<String>> {
    may_write(&view.service.config, &HeaderMap::new())?;
    Ok(Html(pages::sign_in(view.lens().frame(), asked.incident, false)))
}

pub async fn sign_in(view: View, headers: HeaderMap, Form(given): Form<SignIn>) -> Reply<Response> {
    let (config, links) = (&view.service.config, view.lens().links);
    let token = may_write(config, &headers)?;
    if !same(given.token.trim(), token.reveal()) {
        tokio::time::sleep(PAUSE_AFTER_REFUSAL).await;
        return Ok(
            (StatusCode::FORBIDDEN, Html(pages::sign_in(view.lens().frame(), given.incident, true))).into_response()
        );
    }
    let cookie = Cookie::build((COOKIE, derived(token, "cookie")))
        .path(links.overview())
        .http_only(true)
        .same_site(SameSite::Lax);
    let cookie = cookie.secure(config.origin().starts_with("https:")).max_age(cookie::time::Duration::days(400));
    let back = given.incident.map_or(links.overview(), |id| format!("{}#actions", links.incident(id)));
    Ok(([(header::SET_COOKIE, cookie.to_string())], Redirect::to(&back)).into_response())
}

/// The write token, unless writing is off or the browser says that another site sent the request.
fn may_write<'c>(config: &'c Config, headers: &HeaderMap) -> Reply<&'c Secret> {
    let forbidden = |why: &str| Problem::new(StatusCode::FORBIDDEN, why);
    let token = config
        .write_token
        .as_ref()
        .ok_or_else(|| forbidden("Changes are off until `write_token` is set in the config."))?;
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    // Browsers send Sec-Fetch-Site only over HTTPS and to localhost.
    let is_ours = match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            origin == config.origin() || origin.split_once("://").map(|(_, host)| host) == text("host")
        }
        (None, None) => true,
    };
    is_ours.then_some(token).ok_or_else(|| forbidden("This request came from another site."))
}

fn access(config: &Config, headers: &HeaderMap) -> Access {
    let Some(token) = &config.write_token else { return Access::Off };
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let mut ours = lines.flat_map(Cookie::split_parse).flatten().filter(|cookie| cookie.name() == COOKIE);
    match ours.any(|cookie| same(cookie.value(), &derived(token, "cookie"))) {
        true => Access::SignedIn(derived(token, "form")),
        false => Access::SignedOut,
    }
}

fn derived(token: &Secret, purpose: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(sign(token.reveal().as_bytes(), purpose))
}

fn same(given: &str, expected: &str) -> bool {
    given.as_bytes().ct_eq(expected.as_bytes()).into()
}
