//! A reply depends only on the snapshot and the URL, so it is made and compressed once for all viewers.

use std::{
    collections::HashMap,
    io::Read,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
};

use axum::{
    Extension,
    body::{Body, Bytes, HttpBody},
    extract::Request,
    http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use flate2::{Compression, read::GzEncoder};
use fleetwatch_app::model::Access;
use tokio::sync::OnceCell;

use super::{extract::View, session::Viewer};

/// Past this many bytes the cache starts afresh, so that a crawler cannot keep popular pages out of it.
const ROOM: usize = 8 << 20;

/// Viewers who ask for a reply while it is being made wait for that one.
type Slot = Arc<OnceCell<Stored>>;

#[derive(Default)]
pub struct Cache(Mutex<Replies>);

/// The replies for the newest snapshot that has been asked about.
#[derive(Default)]
struct Replies {
    version: u64,
    bytes: usize,
    slots: HashMap<(Uri, Access), Slot>,
}

struct Stored {
    headers: HeaderMap,
    body: Bytes,
    gzipped: OnceLock<Bytes>,
}

impl Cache {
    fn slot(&self, version: u64, uri: &Uri, access: Access) -> Slot {
        let mut replies = self.replies();
        if version < replies.version {
            return Slot::default();
        }
        let key = (uri.clone(), access);
        if version > replies.version || replies.bytes > ROOM && !replies.slots.contains_key(&key) {
            *replies = Replies { version, ..Replies::default() };
        }
        if !replies.slots.contains_key(&key) {
            replies.bytes += 1000 + uri.path_and_query().map_or(0, |path| path.as_str().len());
        }
        replies.slots.entry(key).or_default().clone()
    }

    fn replies(&self) -> MutexGuard<'_, Replies> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub async fn serve(
    Extension(cache): Extension<Arc<Cache>>,
    view: View,
    Viewer(access): Viewer,
    request: Request,
    next: Next,
) -> Response {
    if request.method() != Method::GET {
        return next.run(request).await;
    }
    let encodings =
        request.headers().get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let takes_gzip =
        encodings.split(',').any(|encoding| encoding.trim().starts_with("gzip") && !encoding.ends_with("q=0"));
    let slot = cache.slot(view.snapshot.version, request.uri(), access);
    let make = || async {
        let response = next.run(request).await;
        // Errors, redirects and streams pass straight through.
        if response.status() != StatusCode::OK || response.body().size_hint().exact().is_none() {
            return Err(Box::new(response));
        }
        let (parts, body) = response.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
        cache.replies().bytes += body.len();
        Ok(Stored { headers: parts.headers, body, gzipped: OnceLock::new() })
    };
    let stored = match slot.get_or_try_init(make).await {
        Ok(stored) => stored,
        Err(response) => return *response,
    };
    let mut headers = stored.headers.clone();
    headers.remove(header::CONTENT_LENGTH);
    headers.insert(header::VARY, HeaderValue::from_static("accept-encoding"));
    if !takes_gzip {
        return (headers, Body::from(stored.body.clone())).into_response();
    }
    headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    (headers, Body::from(stored.gzipped.get_or_init(|| gzip(&stored.body)).clone())).into_response()
}

fn gzip(body: &[u8]) -> Bytes {
    let mut packed = Vec::new();
    GzEncoder::new(body, Compression::new(2)).read_to_end(&mut packed).expect("memory cannot fail to be read");
    packed.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_cache_still_takes_a_new_page_and_a_new_snapshot_empties_it() {
        let cache = Cache::default();
        let slot = |version, path| cache.slot(version, &Uri::from_static(path), Access::Off);
        slot(1, "/crawled");
        cache.replies().bytes += ROOM;
        let wall = slot(1, "/wall");
        assert!(Arc::ptr_eq(&wall, &slot(1, "/wall")));
        assert!(!Arc::ptr_eq(&wall, &slot(2, "/wall")));
        assert!(!Arc::ptr_eq(&slot(1, "/wall"), &slot(2, "/wall")));
    }
}
