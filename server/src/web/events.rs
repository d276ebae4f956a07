//! Server-sent events: one for each snapshot, which tells open pages to fetch themselves again.

use std::convert::Infallible;

use axum::{
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Sse, sse::Event},
};
use futures_util::{StreamExt, stream};

use super::{
    app::{App, MOST_STREAMS},
    error::{Problem, Reply},
};

pub async fn stream(State(app): State<App>) -> Reply<impl IntoResponse> {
    let full =
        |_| Problem::new(StatusCode::SERVICE_UNAVAILABLE, format!("All {MOST_STREAMS} event streams are in use."));
    let permit = app.streams.clone().try_acquire_owned().map_err(full)?;
    let mut snapshots = app.service.publisher.subscribe();
    snapshots.mark_changed();
    let events = stream::unfold((snapshots, permit), async |(mut snapshots, permit)| {
        snapshots.changed().await.ok()?;
        let event = Event::default().data(snapshots.borrow_and_update().label());
        Some((Ok::<_, Infallible>(event), (snapshots, permit)))
    });
    // The header stops nginx from holding events back in its buffer.
    Ok(([("x-accel-buffering", "no")], Sse::new(events.take_until(app.service.shutdown.cancelled_owned()))))
}
