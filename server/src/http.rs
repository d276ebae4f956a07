//! What every outgoing request has in common.

use std::time::{Duration, SystemTime};

use reqwest::{Client, ClientBuilder, Response, header::RETRY_AFTER};
use url::{Host, Url};

/// No receiver can hold us off for longer than this.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(6 * 3600);

pub const USER_AGENT: &str = concat!("fleetwatch/", env!("CARGO_PKG_VERSION"), " (CI fleet-health monitor)");

pub fn client_for(url: &Url) -> ClientBuilder {
    let builder = Client::builder().user_agent(USER_AGENT).connect_timeout(Duration::from_secs(15));
    let is_loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        Some(Host::Domain(name)) => name == "localhost",
        None => false,
    };
    match (is_loopback, url.scheme()) {
        // A proxy cannot reach our loopback, and plain HTTP need not wait for the system's certificates to load.
        (true, "http") => builder.no_proxy().tls_certs_only([]),
        (true, _) => builder.no_proxy(),
        (false, _) => builder,
    }
}

pub fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let date = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    Some(seconds.or_else(date)?.min(LONGEST_RETRY_AFTER))
}

/// Why a request failed, without its URL, which may be a secret.
pub fn reason(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return "no answer in time".to_owned();
    }
    anyhow::Error::new(error.without_url()).root_cause().to_string()
}

/// The body, or `None` as soon as it is known to be longer than `limit`.
pub async fn body_within(mut response: Response, limit: usize) -> reqwest::Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit {
            return Ok(None);
        }
        body.extend(chunk);
    }
    Ok(Some(body))
}
