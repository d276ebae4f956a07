//! The requests that we make. Buildbot answers a mistyped filter with its whole table, so they are all here.

use std::{collections::HashMap, sync::Arc, time::Duration};

use fleetwatch_triage::facts::Step;
use itertools::Itertools;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{
    RequestBuilder, StatusCode,
    header::{ACCEPT, CONTENT_TYPE, COOKIE},
};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use url::Url;

use super::{
    buildsets::Schedulers,
    control::{self, ForceOutcome},
    force_form::{FilledForm, ForceScheduler},
    login::{Login, LoginOutcome},
    pace::{Failure, Lane, Pace},
    rate_limit::Refusal,
    wire::{
        RemoteBuild, RemoteBuilder, RemoteBuildset, RemoteChange, RemoteChunk, RemoteLog, RemoteMaster, RemoteRequest,
        RemoteStep, RemoteWorker,
    },
};
use crate::{config::Source, http};

const LONGEST_REPLY: usize = 64 << 20;
const REQUEST_TIME: Duration = Duration::from_secs(90);
const IDS_PER_URL: usize = 100;
const PROPERTIES: &str = "property=revision&property=got_revision&property=branch&property=scheduler&property=reason\
                          &property=codebase&property=pullrequesturl&property=source_branch&property=event.type";

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    api: Url,
    pace: Arc<Pace>,
    lane: Lane,
    login: Option<Arc<Login>>,
    schedulers: Arc<Schedulers>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Unreachable(String),
    #[error("it answered {0}")]
    Refused(StatusCode, Option<Duration>),
    #[error("it refused the user name and password")]
    WrongPassword,
    #[error("it answered 404 Not Found: is this the address of a Buildbot?")]
    NotFound,
    #[error("it answered with something other than Buildbot's JSON, such as a proxy's HTML page")]
    NotBuildbot,
    #[error("it sent a reply of more than {} MB", LONGEST_REPLY >> 20)]
    TooLong,
    #[error("it has let go of all its builders, as a master does when it stops")]
    Stopping,
}

impl Error {
    /// A proxy answers for a master that is down.
    pub fn may_be_a_restart(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Stopping)
            || matches!(self, Self::Refused(status, _) if status.is_server_error())
    }

    /// Whether the master asks us to slow down, rather than refusing one thing.
    pub fn asks_for_patience(&self) -> bool {
        matches!(self, Self::Refused(StatusCode::TOO_MANY_REQUESTS, _) | Self::Refused(_, Some(_)))
    }

    fn failure(&self, attempts: usize) -> Failure {
        let Self::Refused(status, retry_after) = *self else {
            return Failure { refusal: None, retry_after: None, attempts };
        };
        let refusal = match status {
            StatusCode::TOO_MANY_REQUESTS => Some(Refusal::TooManyRequests),
            StatusCode::SERVICE_UNAVAILABLE => Some(Refusal::Unclear),
            _ => None,
        };
        Failure { refusal, retry_after, attempts }
    }
}

/// The records of one reply that could be read.
pub struct Page<T> {
    pub records: Vec<T>,
    /// Whether the reply reached its limit, so that more may follow.
    pub full: bool,
}

type Result<T> = std::result::Result<T, Error>;

impl Client {
    pub fn new(source: &Source, interval: Duration, poll_every: Duration) -> anyhow::Result<Self> {
        let http = || http::client_for(&source.base).timeout(REQUEST_TIME);
        Ok(Self {
            http: http().build()?,
            login: Login::new(&source.base, http())?.map(Arc::new),
            api: source.base.join("api/v2/")?,
            pace: Arc::new(Pace::new(interval, poll_every)),
            lane: Lane::Live,
            schedulers: Arc::default(),
        })
    }

    /// A client that shares this one's rate limit.
    pub fn in_lane(&self, lane: Lane) -> Self {
        Self { lane, ..self.clone() }
    }

    /// Holds the backfill lane back until the guard is dropped.
    pub async fn right_of_way(&self) -> impl Drop {
        self.pace.right_of_way().await
    }

    /// The time between requests that the master's rate limit holds us to, if it does.
    pub fn imposed_interval(&self) -> Option<Duration> {
        self.pace.imposed_interval()
    }

    pub async fn builders(&self) -> Result<Vec<RemoteBuilder>> {
        self.list("builders", "builders").await
    }

    pub async fn workers(&self) -> Result<Vec<RemoteWorker>> {
        self.list("workers", "workers").await
    }

    pub async fn open_requests(&self) -> Result<Vec<RemoteRequest>> {
        self.list("buildrequests?complete=false", "buildrequests").await
    }

    /// The newest build whose id is at most `bound`. It costs the master a count of its whole table.
    pub async fn newest_build(&self, bound: Option<u32>) -> Result<Option<RemoteBuild>> {
        let filter = bound.map(|id| format!("buildid__le={id}&")).unwrap_or_default();
        Ok(self.list(&format!("builds?{filter}order=-buildid&limit=1"), "builds").await?.pop())
    }

    /// Likewise for changes.
    pub async fn newest_change(&self, bound: Option<u32>) -> Result<Option<RemoteChange>> {
        let filter = bound.map(|id| format!("changeid__le={id}&")).unwrap_or_default();
        Ok(self.list(&format!("changes?{filter}order=-changeid&limit=1"), "changes").await?.pop())
    }

    /// The builds after `id` without their properties, each of which costs the master a query.
    pub async fn glance_after(&self, id: u32) -> Result<Page<RemoteBuild>> {
        self.page(&format!("builds?buildid__gt={id}&order=buildid"), "builds", 200).await
    }

    pub async fn glance_at(&self, ids: &[u32]) -> Result<Vec<RemoteBuild>> {
        self.by_id("builds", "buildid", ids, "").await
    }

    pub async fn builds(&self, ids: &[u32]) -> Result<Vec<RemoteBuild>> {
        self.completed(self.builds_with_properties(ids).await?).await
    }

    pub async fn builds_after(&self, id: u32) -> Result<Page<RemoteBuild>> {
        let page = self.page(&format!("builds?buildid__gt={id}&order=buildid&{PROPERTIES}"), "builds", 200).await?;
        Ok(Page { records: self.completed(page.records).await?, full: page.full })
    }

    pub async fn builds_between(&self, after: u32, to: u32) -> Result<Vec<RemoteBuild>> {
        self.whole_builds(&format!("builds?buildid__gt={after}&buildid__le={to}")).await
    }

    /// The builds up to the id `to` that have not ended. It costs the master a scan of its whole table.
    pub async fn unfinished_builds(&self, to: u32) -> Result<Vec<RemoteBuild>> {
        self.whole_builds(&format!("builds?complete=false&buildid__le={to}")).await
    }

    pub async fn last_builds_of(&self, builder: u32) -> Result<Vec<RemoteBuild>> {
        self.whole_builds(&format!("builders/{builder}/builds?order=-number&limit=3")).await
    }

    pub async fn numbered_builds(&self, builder: u32, after: u32, to: u32) -> Result<Vec<RemoteBuild>> {
        self.whole_builds(&format!("builders/{builder}/builds?number__gt={after}&number__le={to}")).await
    }

    /// The ids of the masters that share this database and are not running.
    pub async fn stopped_masters(&self) -> Result<Vec<u32>> {
        let masters: Vec<RemoteMaster> = self.list("masters", "masters").await?;
        Ok(masters.iter().filter(|master| !master.active).map(|master| master.id).sorted().collect())
    }

    pub async fn changes_after(&self, id: u32) -> Result<Page<RemoteChange>> {
        self.page(&format!("changes?changeid__gt={id}&order=changeid"), "changes", 100).await
    }

    pub async fn changes_between(&self, after: u32, to: u32) -> Result<Vec<RemoteChange>> {
        self.list(&format!("changes?changeid__gt={after}&changeid__le={to}"), "changes").await
    }

    pub async fn change_of(&self, revision: &str) -> Result<Option<RemoteChange>> {
        let revision: String = url::form_urlencoded::byte_serialize(revision.as_bytes()).collect();
        Ok(self.list(&format!("changes?revision={revision}&order=-changeid&limit=1"), "changes").await?.pop())
    }

    pub async fn steps_of(&self, build: u32) -> Result<Vec<Step>> {
        Ok(self.steps(build).await?.iter().map(RemoteStep::step).collect())
    }

    pub async fn force_schedulers(&self) -> Result<Vec<ForceScheduler>> {
        self.list("forceschedulers", "forceschedulers").await
    }

    /// The id of a builder's newest request, or 0.
    pub async fn newest_request_of(&self, builder: u32) -> Result<u32> {
        let path = format!("builders/{builder}/buildrequests?order=-buildrequestid&limit=1");
        Ok(self.list::<RemoteRequest>(&path, "buildrequests").await?.pop().map_or(0, |request| request.id))
    }

    /// The id of a builder's request for `revision`, among those after the id `after`.
    pub async fn request_for(&self, builder: u32, revision: &str, after: u32) -> Result<Option<u32>> {
        let path = format!("builders/{builder}/buildrequests?buildrequestid__gt={after}");
        let requests: Vec<RemoteRequest> = self.list(&path, "buildrequests").await?;
        let mut buildsets = self.buildsets(&requests.iter().filter_map(|one| one.buildset).collect_vec()).await?;
        buildsets.retain(|buildset| buildset.sourcestamps.iter().any(|stamp| stamp.revision() == Some(revision)));
        let is_wanted =
            |request: &&RemoteRequest| buildsets.iter().any(|buildset| Some(buildset.id) == request.buildset);
        Ok(requests.iter().find(is_wanted).map(|request| request.id))
    }

    /// The last build that was run for a request. There are several if a worker was lost.
    pub async fn build_for(&self, request: u32) -> Result<Option<RemoteBuild>> {
        let builds: Vec<RemoteBuild> = self.list(&format!("buildrequests/{request}/builds"), "builds").await?;
        Ok(builds.into_iter().max_by_key(|build| build.id))
    }

    /// Signs in first, since a master that lets anyone read may still want a login for this.
    /// It is never sent twice: a reply that is lost may have been a yes.
    pub async fn force(&self, form: &FilledForm) -> ForceOutcome {
        if let Some(login) = &self.login {
            self.pace.turn(self.lane).await;
            if let Ok(LoginOutcome::WrongPassword) = login.sign_in().await {
                return ForceOutcome::Refused("Buildbot refused the user name and password".to_owned());
            }
        }
        let scheduler = utf8_percent_encode(&form.scheduler, NON_ALPHANUMERIC);
        let request = self.http.post(format!("{}forceschedulers/{scheduler}", self.api));
        let request = request.header(CONTENT_TYPE, "application/json").body(control::call(form).to_string());
        self.pace.turn(self.lane).await;
        let Ok(response) = self.with_cookies(request).send().await else { return ForceOutcome::Unknown };
        let status = response.status();
        let body = http::body_within(response, LONGEST_REPLY).await.ok().flatten();
        control::outcome(status, &body.unwrap_or_default())
    }

    /// Whether the master takes the source's login. `None` if the source has none.
    pub async fn try_login(&self) -> Result<Option<bool>> {
        let Some(login) = &self.login else { return Ok(None) };
        Ok(Some(!matches!(login.sign_in().await.map_err(unreachable)?, LoginOutcome::WrongPassword)))
    }

    pub(super) async fn steps(&self, build: u32) -> Result<Vec<RemoteStep>> {
        self.list(&format!("builds/{build}/steps"), "steps").await
    }

    pub(super) async fn logs(&self, step: u64) -> Result<Vec<RemoteLog>> {
        self.list(&format!("steps/{step}/logs"), "logs").await
    }

    pub(super) async fn log_lines(&self, log: u64, offset: u64, limit: u64) -> Result<String> {
        let path = format!("logs/{log}/contents?offset={offset}&limit={limit}");
        let chunks: Vec<RemoteChunk> = self.list(&path, "logchunks").await?;
        Ok(chunks.into_iter().filter_map(|chunk| chunk.content).collect())
    }

    pub(super) async fn builds_with_properties(&self, ids: &[u32]) -> Result<Vec<RemoteBuild>> {
        self.by_id("builds", "buildid", ids, &format!("&{PROPERTIES}")).await
    }

    pub async fn requests(&self, ids: &[u32]) -> Result<Vec<RemoteRequest>> {
        self.by_id("buildrequests", "buildrequestid", ids, "").await
    }

    pub(super) async fn buildsets(&self, ids: &[u32]) -> Result<Vec<RemoteBuildset>> {
        self.by_id("buildsets", "bsid", ids, "").await
    }

    async fn whole_builds(&self, path: &str) -> Result<Vec<RemoteBuild>> {
        self.completed(self.list(&format!("{path}&{PROPERTIES}"), "builds").await?).await
    }

    async fn completed(&self, mut builds: Vec<RemoteBuild>) -> Result<Vec<RemoteBuild>> {
        self.schedulers.complete(self, &mut builds).await?;
        Ok(builds)
    }

    async fn by_id<T: DeserializeOwned>(&self, table: &str, column: &str, ids: &[u32], more: &str) -> Result<Vec<T>> {
        let mut records = Vec::new();
        for ids in ids.chunks(IDS_PER_URL) {
            let filter = ids.iter().map(|id| format!("{column}={id}")).join("&");
            records.extend(self.list(&format!("{table}?{filter}{more}"), table).await?);
        }
        Ok(records)
    }

    async fn list<T: DeserializeOwned>(&self, path: &str, key: &str) -> Result<Vec<T>> {
        Ok(self.get(path, key).await?.0)
    }

    async fn page<T: DeserializeOwned>(&self, path: &str, key: &str, limit: usize) -> Result<Page<T>> {
        let (records, sent) = self.get(&format!("{path}&limit={limit}"), key).await?;
        Ok(Page { full: sent >= limit && !records.is_empty(), records })
    }

    /// The records that could be read, and how many were sent.
    async fn get<T: DeserializeOwned>(&self, path: &str, key: &str) -> Result<(Vec<T>, usize)> {
        let mut attempts = 0;
        loop {
            self.pace.turn(self.lane).await;
            attempts += 1;
            let error = match self.attempt_with_login(path).await.and_then(|body| records(&body, key)) {
                Ok(records) => {
                    self.pace.succeeded();
                    return Ok(records);
                }
                Err(error @ (Error::NotFound | Error::TooLong)) => return Err(error),
                Err(error) => error,
            };
            if !self.pace.failed(error.failure(attempts)) {
                return Err(error);
            }
        }
    }

    /// Signs in when the master asks for that, which it does again whenever its cookie has expired.
    async fn attempt_with_login(&self, path: &str) -> Result<Vec<u8>> {
        let reply = self.attempt(path).await;
        let (Err(Error::Refused(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _)), Some(login)) =
            (&reply, &self.login)
        else {
            return reply;
        };
        self.pace.turn(self.lane).await;
        match login.sign_in().await.map_err(unreachable)? {
            LoginOutcome::SignedIn => {
                self.pace.turn(self.lane).await;
                self.attempt(path).await
            }
            LoginOutcome::WrongPassword => Err(Error::WrongPassword),
            LoginOutcome::NotOffered => reply,
        }
    }

    fn with_cookies(&self, request: RequestBuilder) -> RequestBuilder {
        match self.login.as_ref().and_then(|login| login.cookies()) {
            Some(cookies) => request.header(COOKIE, cookies),
            None => request,
        }
    }

    async fn attempt(&self, path: &str) -> Result<Vec<u8>> {
        let request = self.http.get(format!("{}{path}", self.api)).header(ACCEPT, "application/json");
        let response = self.with_cookies(request).send().await.map_err(unreachable)?;
        match response.status() {
            StatusCode::OK => {
                http::body_within(response, LONGEST_REPLY).await.map_err(unreachable)?.ok_or(Error::TooLong)
            }
            StatusCode::NOT_FOUND => Err(Error::NotFound),
            status => Err(Error::Refused(status, http::retry_after(&response))),
        }
    }
}

/// Reads each record on its own, so that one odd record does not sink the rest.
fn records<T: DeserializeOwned>(body: &[u8], key: &str) -> Result<(Vec<T>, usize)> {
    let envelope: HashMap<String, &RawValue> = serde_json::from_slice(body).map_err(|_| Error::NotBuildbot)?;
    let list = envelope.get(key).ok_or(Error::NotBuildbot)?;
    let sent: Vec<&RawValue> = serde_json::from_str(list.get()).map_err(|_| Error::NotBuildbot)?;
    let read = |record: &&RawValue| {
        let skipped = |error: &_| tracing::debug!("skipped one of the {key}: {error}");
        serde_json::from_str(record.get()).inspect_err(skipped).ok()
    };
    Ok((sent.iter().filter_map(read).collect(), sent.len()))
}

fn unreachable(error: reqwest::Error) -> Error {
    Error::Unreachable(http::reason(error))
}
