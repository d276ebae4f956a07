//! Who may write. Sessions are stored as signed by the write token, so changing it signs everyone out.

use std::{
    convert::Infallible,
    net::{IpAddr, SocketAddr},
};

use axum::{
    Form, Json,
    extract::{ConnectInfo, FromRequest, FromRequestParts, Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header, request::Parts},
    middleware::Next,
    response::{Html, IntoResponse, Redirect, Response},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use cookie::{Cookie, SameSite};
use fleetwatch_app::{
    model::{Access, Session},
    pages,
};
use fleetwatch_triage::{IncidentId, Span, facts::mask, text::shorten};
use itertools::Itertools;
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    app::App,
    error::{Problem, Reply},
    extract::{Params, View},
    guesses::same,
};
use crate::{
    clock,
    config::{Config, Secret, sign},
    service::Service,
    store::{Action, Entry},
};

const COOKIE: &str = "fleetwatch";
const SESSION: Span = Span::days(14);
const LONGEST_NAME: usize = 60;
pub const LONGEST_NOTE: usize = 300;

pub struct Viewer(pub Access);

/// A form from a signed-in browser on this site, or from a script that has the token.
pub struct Authorised<T> {
    pub form: T,
    pub author: Author,
}

/// The name that a proxy gave, or else the form's. A script may give none.
pub struct Author(pub String);

#[derive(Deserialize)]
pub struct EmptyForm {}

impl Author {
    pub fn entry(&self, incident: IncidentId, action: Action, note: &str) -> Entry {
        Entry { by: self.0.clone(), note: typed(note, LONGEST_NOTE), ..Entry::new(incident, action) }
    }
}

/// What a person typed, as it is stored.
pub fn typed(text: &str, most: usize) -> String {
    shorten(mask(&text.replace(char::is_control, " ")).trim(), most)
}

#[derive(Deserialize)]
pub struct SignIn {
    #[serde(default)]
    token: String,
    incident: Option<IncidentId>,
    /// The path that the visitor asked for, without the site's prefix.
    next: Option<String>,
}

impl FromRequestParts<App> for Viewer {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Infallible> {
        Ok(Self(access(&app.service, &parts.headers)))
    }
}

impl<T: DeserializeOwned + Send> FromRequest<App> for Authorised<T> {
    type Rejection = Problem;

    async fn from_request(mut request: Request, app: &App) -> Reply<Self> {
        #[derive(Deserialize)]
        struct Keyed<T> {
            key: Option<String>,
            #[serde(default, alias = "by")]
            name: String,
            #[serde(flatten)]
            fields: T,
        }
        let config = &app.service.config;
        let headers = request.headers().clone();
        refuse_other_sites(config, &headers)?;
        let is_named = signed_in_by_proxy(config, &headers);
        let token = if is_named { None } else { Some(write_token(config)?) };
        let from = peer(&request);
        // A script with no fields to send names no type either.
        let form_type = HeaderValue::from_static("application/x-www-form-urlencoded");
        request.headers_mut().entry(header::CONTENT_TYPE).or_insert(form_type);
        let form = Form::<Keyed<T>>::from_request(request, app).await;
        let key = form.as_ref().ok().and_then(|form| form.key.as_deref());
        let is_allowed = match (bearer(&headers).zip(token), access(&app.service, &headers)) {
            _ if is_named => true,
            (Some((bearer, token)), _) => app.guesses.check(from, bearer, token)?,
            (None, Access::SignedIn(session)) => form.is_err() || key.is_some_and(|key| same(key, &session.key)),
            (None, _) => false,
        };
        if !is_allowed {
            return Err(Problem::new(StatusCode::FORBIDDEN, "Sign in, then send the form again."));
        }
        let Form(form) = form.map_err(|rejection| {
            let is_too_large = rejection.status() == StatusCode::PAYLOAD_TOO_LARGE;
            Problem::new(if is_too_large { rejection.status() } else { StatusCode::BAD_REQUEST }, rejection.body_text())
        })?;
        let name = name_from_proxy(config, &headers).unwrap_or_else(|| typed(&form.name, LONGEST_NAME));
        Ok(Self { form: form.fields, author: Author(name) })
    }
}

pub async fn form(view: View, Params(asked): Params<SignIn>) -> Reply<Html<String>> {
    write_token(&view.service.config)?;
    Ok(sign_in_page(&view, asked.incident, asked.next, false))
}

fn sign_in_page(view: &View, incident: Option<IncidentId>, next: Option<String>, refused: bool) -> Html<String> {
    Html(pages::sign_in(view.frame_for_anyone(), incident, next, refused))
}

/// Keeps everything of a private source from visitors who have not signed in.
pub async fn require_sign_in(State(app): State<App>, view: View, request: Request, next: Next) -> Response {
    let config = &app.service.config;
    let path = request.uri().path();
    let is_open = matches!(path, "/healthz" | "/readyz" | "/sign-in") || path.starts_with("/assets/");
    if !config.is_private() || is_open || matches!(access(&app.service, request.headers()), Access::SignedIn(_)) {
        return next.run(request).await;
    }
    let by_token = bearer(request.headers()).zip(config.write_token.as_ref());
    let problem = match by_token.map(|(given, token)| app.guesses.check(peer(&request), given, token)) {
        Some(Ok(true)) => return next.run(request).await,
        Some(Err(problem)) => problem,
        _ => Problem::new(
            StatusCode::UNAUTHORIZED,
            "This fleetwatch is private. Sign in, or send its write token as a bearer token (FLEETWATCH_WRITE_TOKEN for the commands).",
        ),
    };
    let accepted = request.headers().get(header::ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let challenge = [(header::WWW_AUTHENTICATE, "Bearer")];
    if accepted.contains("text/html") && config.write_token.is_some() {
        let asked = request.uri().path_and_query().filter(|_| request.method() == Method::GET).map(ToString::to_string);
        return (problem.status, challenge, sign_in_page(&view, None, asked, false)).into_response();
    }
    (problem.status, challenge, Json(problem)).into_response()
}

fn peer(request: &Request) -> IpAddr {
    request.extensions().get::<ConnectInfo<SocketAddr>>().expect("set for each connection").ip()
}

pub async fn sign_in(
    State(app): State<App>,
    ConnectInfo(from): ConnectInfo<SocketAddr>,
    view: View,
    headers: HeaderMap,
    Form(given): Form<SignIn>,
) -> Reply<Response> {
    let config = &view.service.config;
    let links = view.lens().links;
    refuse_other_sites(config, &headers)?;
    let token = write_token(config)?;
    if !app.guesses.check(from.ip(), &given.token, token)? {
        return Ok((StatusCode::FORBIDDEN, sign_in_page(&view, given.incident, given.next, true)).into_response());
    }
    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(|error| anyhow::anyhow!("the system gives no random numbers: {error}"))?;
    let session = BASE64_URL_SAFE_NO_PAD.encode(random);
    view.store().set_session(&derived(token, "session", &session), Some(clock::now() + SESSION), clock::now()).await?;
    view.service.refresh_notes().await?;
    // A browser takes `//host` and `/\host` for another site.
    let is_ours = |path: &String| {
        path.starts_with('/') && !path[1..].starts_with(['/', '\\']) && path.bytes().all(|byte| byte.is_ascii_graphic())
    };
    let asked = given.next.filter(is_ours).map_or(links.overview(), |path| links.to(path));
    let back = given.incident.map_or(asked, |id| format!("{}#actions", links.incident(id)));
    Ok(([(header::SET_COOKIE, cookie(&view, session, SESSION))], Redirect::to(&back)).into_response())
}

/// Ends the session itself, so that a copy of the cookie is of no use either.
pub async fn sign_out(view: View, headers: HeaderMap, _: Authorised<EmptyForm>) -> Reply<Response> {
    for (session, token) in sessions(&headers).into_iter().cartesian_product(&view.service.config.write_token) {
        view.store().set_session(&derived(token, "session", &session), None, clock::now()).await?;
    }
    view.service.refresh_notes().await?;
    let home = Redirect::to(&view.lens().links.overview());
    Ok(([(header::SET_COOKIE, cookie(&view, String::new(), Span(0)))], home).into_response())
}

/// The token that a script sent.
fn bearer(headers: &HeaderMap) -> Option<&str> {
    headers.get(header::AUTHORIZATION)?.to_str().ok()?.strip_prefix("Bearer ")
}

fn cookie(view: &View, value: String, life: Span) -> String {
    let cookie = Cookie::build((COOKIE, value))
        .path(view.lens().links.overview())
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(view.service.config.origin().starts_with("https:"));
    cookie.max_age(cookie::time::Duration::seconds(life.0)).to_string()
}

fn write_token(config: &Config) -> Reply<&Secret> {
    let advice = if config.name_header_signs_in {
        "Come through the proxy, which signs you in."
    } else {
        "Changes are off until `write_token` is set in the config."
    };
    config.write_token.as_ref().ok_or_else(|| Problem::new(StatusCode::FORBIDDEN, advice))
}

fn signed_in_by_proxy(config: &Config, headers: &HeaderMap) -> bool {
    config.name_header_signs_in && name_from_proxy(config, headers).is_some()
}

fn refuse_other_sites(config: &Config, headers: &HeaderMap) -> Reply<()> {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    // Browsers send Sec-Fetch-Site only over HTTPS and to localhost.
    let is_ours = match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            origin == config.origin() || origin.split_once("://").map(|(_, host)| host) == text("host")
        }
        (None, None) => true,
    };
    is_ours.then_some(()).ok_or_else(|| Problem::new(StatusCode::FORBIDDEN, "This request came from another site."))
}

fn access(service: &Service, headers: &HeaderMap) -> Access {
    // Such a person's forms need no key: a browser says when another site has sent one.
    if signed_in_by_proxy(&service.config, headers) {
        return Access::SignedIn(Session { key: String::new(), name: name_from_proxy(&service.config, headers) });
    }
    let Some(token) = &service.config.write_token else { return Access::Off };
    let signed_in = |session: &str| {
        Access::SignedIn(Session {
            key: derived(token, "form", session),
            name: name_from_proxy(&service.config, headers),
        })
    };
    // The demo keeps nothing, so any visitor may try its forms.
    if service.config.simulated {
        return signed_in("");
    }
    let is_live = |session: &String| {
        let end = service.publisher.snapshot().notes.sessions.get(&derived(token, "session", session)).copied();
        end.is_some_and(|end| end > clock::now())
    };
    match sessions(headers).into_iter().find(is_live) {
        Some(session) => signed_in(&session),
        None => Access::SignedOut,
    }
}

/// Proxies often give an e-mail address, which is never stored whole.
fn name_from_proxy(config: &Config, headers: &HeaderMap) -> Option<String> {
    // A proxy that adds its header, rather than replacing the client's, adds it last.
    let value = headers.get_all(config.name_header.as_ref()?).iter().next_back()?;
    let name = typed(String::from_utf8_lossy(value.as_bytes()).split('@').next()?, LONGEST_NAME);
    (!name.is_empty()).then_some(name)
}

fn sessions(headers: &HeaderMap) -> Vec<String> {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    let ours = lines.flat_map(Cookie::split_parse).flatten().filter(|cookie| cookie.name() == COOKIE);
    ours.take(4).map(|cookie| cookie.value().to_owned()).collect()
}

fn derived(token: &Secret, purpose: &str, session: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(sign(token.reveal().as_bytes(), &format!("{purpose} {session}")))
}
