//! Serves a world on loopback, and misbehaves on request.

use std::{
    collections::VecDeque,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri, header},
    response::{AppendHeaders, Html, IntoResponse, Response},
    serve::ListenerExt,
};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{World, forcing, wire};

/// So many of the latest requests are remembered.
const MEMORY: usize = 10_000;
const SESSION: &str = "TWISTED_SESSION=signed-in";

/// It stops when it is dropped.
pub struct Master {
    shared: Arc<Shared>,
    address: SocketAddr,
    running: Option<DropGuard>,
}

#[derive(Default)]
struct Shared {
    world: Mutex<World>,
    /// Applies to the requests whose path and query contain the text.
    mischief: Mutex<Option<(String, Mischief)>>,
    requests: Mutex<VecDeque<Request>>,
    traffic: Mutex<Traffic>,
    /// When the requests that count against a rate limit were made.
    allowed: Mutex<VecDeque<Instant>>,
}

/// All that a master has served.
#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub requests: usize,
    pub log_bytes: usize,
    /// Requests that were past a rate limit.
    pub refused: usize,
}

#[derive(Clone)]
pub struct Request {
    pub at: Instant,
    pub is_a_read: bool,
    /// After `/api/v2/`, with the query.
    pub path: String,
    pub user_agent: String,
}

#[derive(Clone, Copy)]
pub enum Mischief {
    /// With `Retry-After` in seconds.
    Refuse(u16, Option<u64>),
    Html,
    Delay(Duration),
    CutShort,
    /// A body that never ends.
    Endless,
    Edit(fn(&mut Value)),
    /// Answers 429, without `Retry-After`, past so many requests in any period of this length.
    RateLimit(usize, Duration),
    /// Answers 403 until `/auth/login` has had this `Authorization` header, as Buildbot's own login does.
    Login(&'static str),
}

impl Master {
    pub async fn start() -> std::io::Result<Self> {
        let mut master = Self { shared: Arc::default(), address: ([127, 0, 0, 1], 0).into(), running: None };
        master.resume().await?;
        Ok(master)
    }

    /// Refuses connections until [`Self::resume`].
    pub fn stop(&mut self) {
        self.running = None;
    }

    pub async fn resume(&mut self) -> std::io::Result<()> {
        let listener = TcpListener::bind(self.address).await?;
        let stop = CancellationToken::new();
        self.address = listener.local_addr()?;
        self.running = Some(stop.clone().drop_guard());
        let router = Router::new().fallback(respond).with_state(self.shared.clone());
        let serving = axum::serve(listener.tap_io(|stream| _ = stream.set_nodelay(true)), router);
        tokio::spawn(serving.with_graceful_shutdown(stop.cancelled_owned()).into_future());
        Ok(())
    }

    pub fn url(&self) -> String {
        format!("http://{}/", self.address)
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        lock(&self.shared.world)
    }

    pub fn misbehave(&self, on: &str, mischief: Mischief) {
        *lock(&self.shared.mischief) = Some((on.to_owned(), mischief));
    }

    pub fn behave(&self) {
        *lock(&self.shared.mischief) = None;
    }

    pub fn traffic(&self) -> Traffic {
        *lock(&self.shared.traffic)
    }

    /// The requests since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        lock(&self.shared.requests).drain(..).collect()
    }
}

async fn respond(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let path = uri.to_string().trim_start_matches("/api/v2/").to_owned();
    // Under one lock, so that a request that a test has not yet seen gets the mischief that it has set.
    let mischief = {
        let user_agent =
            headers.get(header::USER_AGENT).and_then(|value| value.to_str().ok()).unwrap_or_default().to_owned();
        let mut requests = lock(&shared.requests);
        let mischief =
            lock(&shared.mischief).as_ref().filter(|(on, _)| path.contains(on)).map(|(_, mischief)| *mischief);
        requests.push_back(Request { at: Instant::now(), is_a_read: method == Method::GET, path, user_agent });
        if requests.len() > MEMORY {
            requests.pop_front();
        }
        mischief
    };
    match mischief {
        Some(Mischief::Delay(delay)) => tokio::time::sleep(delay).await,
        Some(Mischief::RateLimit(most, period)) if !is_within_limit(&shared, most, period) => {
            lock(&shared.traffic).refused += 1;
            return StatusCode::TOO_MANY_REQUESTS.into_response();
        }
        Some(Mischief::Login(expected)) if headers.get(header::COOKIE).is_none_or(|cookie| cookie != SESSION) => {
            return login_response(&uri, &headers, expected);
        }
        _ => {}
    }
    let answer = if method == Method::POST {
        forcing::force(&mut lock(&shared.world), &serde_json::from_slice(&body).unwrap_or_default())
    } else {
        wire::answer(&lock(&shared.world), uri.path().trim_start_matches("/api/v2/"), uri.query().unwrap_or_default())
    };
    let Some(mut answer) = answer else { return (StatusCode::NOT_FOUND, r#"{"error": "not found"}"#).into_response() };
    {
        let chunks = answer["logchunks"].as_array().into_iter().flatten();
        let mut traffic = lock(&shared.traffic);
        traffic.requests += 1;
        traffic.log_bytes += chunks.filter_map(|chunk| chunk["content"].as_str()).map(str::len).sum::<usize>();
    }
    match mischief {
        Some(Mischief::Refuse(status, retry_after)) => {
            let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
            (status, retry_after.map(|seconds| [(header::RETRY_AFTER, seconds)]), "refused").into_response()
        }
        Some(Mischief::Html) => Html("<html><body>Checking your browser</body></html>").into_response(),
        Some(Mischief::CutShort) => answer.to_string().chars().take(12).collect::<String>().into_response(),
        Some(Mischief::Endless) => {
            static SPACES: [u8; 1 << 20] = [b' '; 1 << 20];
            Body::from_stream(futures_util::stream::repeat(Ok::<_, std::convert::Infallible>(&SPACES[..])))
                .into_response()
        }
        Some(Mischief::Edit(edit)) => {
            edit(&mut answer);
            Json(answer).into_response()
        }
        Some(Mischief::Delay(_) | Mischief::RateLimit(..) | Mischief::Login(_)) | None => Json(answer).into_response(),
    }
}

fn is_within_limit(shared: &Shared, most: usize, period: Duration) -> bool {
    let mut allowed = lock(&shared.allowed);
    allowed.retain(|at| at.elapsed() < period);
    let has_room = allowed.len() < most;
    if has_room {
        allowed.push_back(Instant::now());
    }
    has_room
}

fn login_response(uri: &Uri, headers: &HeaderMap, expected: &str) -> Response {
    if uri.path() != "/auth/login" {
        return StatusCode::FORBIDDEN.into_response();
    }
    if headers.get(header::AUTHORIZATION).is_none_or(|given| given != expected) {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    let cookies = [(header::SET_COOKIE, "TWISTED_SESSION=anonymous; Path=/"), (header::SET_COOKIE, SESSION)];
    (StatusCode::FOUND, [(header::LOCATION, "/#/")], AppendHeaders(cookies)).into_response()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
