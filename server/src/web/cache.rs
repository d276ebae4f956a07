//! A reply depends only on the snapshot and the URL, so it is made and compressed once for all viewers.

use std::{
    io::Read,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use axum::{
    body::{Body, Bytes, HttpBody},
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use flate2::{Compression, read::GzEncoder};
use fleetwatch_app::model::Access;

use super::{App, extract::View, session::Viewer};

const ROOM: u64 = 8 << 20;

type Replies = quick_cache::sync::Cache<(Uri, Access), Arc<Stored>, ByLength>;

/// The replies for the newest snapshot that has been asked about.
#[derive(Default)]
pub struct Cache(Mutex<Option<(u64, Arc<Replies>)>>);

struct Stored {
    headers: HeaderMap,
    body: Bytes,
    gzipped: OnceLock<Bytes>,
}

#[derive(Clone)]
struct ByLength;

impl quick_cache::Weighter<(Uri, Access), Arc<Stored>> for ByLength {
    fn weight(&self, (uri, _): &(Uri, Access), reply: &Arc<Stored>) -> u64 {
        (reply.body.len() + uri.query().map_or(0, str::len) + 1000) as u64
    }
}

impl Cache {
    fn for_version(&self, version: u64) -> Arc<Replies> {
        let mut current = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // One shard, so that one large page can have most of the room.
        let fresh = || {
            let options = quick_cache::OptionsBuilder::new()
                .shards(1)
                .estimated_items_capacity(256)
                .weight_capacity(ROOM)
                .build();
            Arc::new(Replies::with_options(
                options.expect("fixed options"),
                ByLength,
                Default::default(),
                Default::default(),
            ))
        };
        match &*current {
            Some((held, replies)) if *held == version => replies.clone(),
            Some((held, _)) if *held > version => fresh(),
            _ => current.insert((version, fresh())).1.clone(),
        }
    }
}

pub async fn serve(
    State(app): State<App>,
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
    let (replies, key) = (app.cache.for_version(view.snapshot.version), (request.uri().clone(), access));
    let make = async {
        let response = next.run(request).await;
        // Errors, redirects and streams pass straight through.
        if response.status() != StatusCode::OK || response.body().size_hint().exact().is_none() {
            return Err(Box::new(response));
        }
        let (parts, body) = response.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
        Ok(Arc::new(Stored { headers: parts.headers, body, gzipped: OnceLock::new() }))
    };
    let stored = match replies.get_or_insert_async(&key, make).await {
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
