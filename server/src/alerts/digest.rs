//! The daily or weekly summary of a webhook's builders.

use fleetwatch_triage::{
    Cause, Span, Time, Window,
    text::{count, percent},
};
use itertools::Itertools;
use serde_json::json;

use super::{Event, Message};
use crate::{
    config::{Digest, Webhook},
    views::Lens,
};

/// Digests go out at 08:00 UTC, and weekly ones on Monday. This is the first such Monday of Unix time.
const FIRST_DUE: Span = Span(Span::days(4).0 + Span::hours(8).0);

pub fn last_due(every: Digest, now: Time) -> Time {
    (now - FIRST_DUE).floor(window(every).span()) + FIRST_DUE
}

fn window(every: Digest) -> Window {
    match every {
        Digest::Daily => Window::DAY,
        Digest::Weekly => Window::WEEK,
    }
}

pub fn compose(lens: Lens, webhook: &Webhook, every: Digest) -> Message {
    let window = window(every);
    let members = lens
        .members()
        .filter(|member| webhook.covers(&member.state.source.name, member.name(), member.family()))
        .collect_vec();
    let (survey, flakes) = (lens.survey(&members, window), lens.flakes(&members, window));
    let (health, worst) = (survey.whole("all"), survey.worst(3, window));
    let red = members.iter().filter(|member| member.status.cause.is_some()).count();
    let causes = Cause::ALL.iter().map(|cause| format!("{} {}", health.by_cause.get(*cause), cause.noun())).join(", ");
    let facts = [
        ("Failures", causes),
        (
            "Longest broken",
            worst.iter().map(|row| format!("{} ({})", row.name, percent(row.totals.time_broken()))).join(", "),
        ),
        (
            "Worst flakes",
            flakes
                .iter()
                .take(3)
                .map(|flake| format!("{} ({})", flake.name, count(flake.failures, "failure")))
                .join(", "),
        ),
    ];
    let summary = format!(
        "{} of {} failed, in {}. Time broken: {}. Red now: {red}.",
        percent(health.failure_rate),
        count(health.builds as usize, "build"),
        count(health.incidents, "incident"),
        percent(health.time_broken),
    );
    let data = json!({ "window": window.to_string(), "health": health, "red_builders": red, "flakes": flakes.iter().take(10).collect_vec() });
    let title = format!("{} over the last {}", count(members.len(), "builder"), window.label());
    Message {
        reasons: vec![summary],
        facts: facts
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(label, value)| (label.to_owned(), value))
            .collect(),
        links: vec![
            ("Dashboard".to_owned(), lens.absolute(&lens.links.overview())),
            ("Flakes".to_owned(), lens.absolute(&lens.links.flakes())),
        ],
        ..Message::new(Event::Digest, "Digest", title, "digest".to_owned(), data)
    }
}
