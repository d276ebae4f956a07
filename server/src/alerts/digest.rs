//! The daily or weekly summary of a webhook's builders.

use anyhow::{Result, anyhow};
use fleetwatch_triage::{Span, Time, text::count};
use itertools::Itertools;
use serde_json::json;

use super::{Event, Message};
use crate::{
    config::{Digest, Webhook},
    store::Store,
    views::{self, Dates, Lens, Selection, short_form},
};

/// Digests go out at 08:00 UTC, and weekly ones on Monday. This is the first such Monday of Unix time.
const FIRST_DUE: Span = Span(Span::days(4).0 + Span::hours(8).0);
const MOST_FLAKES: usize = 10;

pub fn last_due(every: Digest, now: Time) -> Time {
    (now - FIRST_DUE).floor(every.window().span()) + FIRST_DUE
}

/// The short form of the report on its builders.
pub async fn compose(lens: Lens<'_>, store: &Store, webhook: &Webhook, every: Digest) -> Result<Message> {
    let scope = views::scope_of(lens, &Selection::webhook(&webhook.name)).map_err(|reason| anyhow!(reason))?;
    let lens = Lens { scope: scope.as_ref(), ..lens };
    let window = every.window();
    let report = views::report::of(lens, store, Dates::Last(window)).await?;
    let builders = lens.builders().collect_vec();
    let data = json!({
        "window": window.to_string(),
        "health": views::period_stats::of_window(lens, &builders, window).whole("all"),
        "red_builders": builders.iter().filter(|builder| builder.status.cause.is_some()).count(),
        "flakes": views::recurrence::flakes(lens, &builders, window).iter().take(MOST_FLAKES).collect_vec(),
        "lost": report.lost,
        "lost_before": report.lost_before,
    });
    let title = format!("{} over the last {}", count(report.builders, "builder"), window.label());
    Ok(Message {
        facts: short_form(&report),
        links: vec![
            ("Report".to_owned(), lens.absolute(&report.link)),
            ("Dashboard".to_owned(), lens.absolute(&lens.links.overview())),
        ],
        reasons: vec![report.headline],
        ..Message::new(Event::Digest, "Digest", title, "digest".to_owned(), data)
    })
}
