//! What is said, before any service's form is put on it.

use std::sync::LazyLock;

use fleetwatch_triage::{Cause, Time, text::shorten};
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{clock, config::Mention};

static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\p{Cf}\p{Cc}--\s]").expect("a fixed pattern"));

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    /// The same in every attempt, so that a receiver can drop repeats.
    pub id: String,
    pub event: Event,
    pub timestamp: Time,
    /// Messages with the same key belong in one thread.
    pub thread: String,
    pub cause: Option<Cause>,
    /// Our own words, such as "Resolved". All other text may come from logs and commits.
    pub label: String,
    pub title: String,
    pub error: Option<String>,
    /// For an incident, what to do comes first.
    pub reasons: Vec<String>,
    /// Whom it notifies. They come from the settings, and never from outside text.
    #[serde(default)]
    pub mentions: Vec<Mention>,
    /// Our own label, and a value.
    pub facts: Vec<(String, String)>,
    /// Our own label, and an http(s) URL. The first is the main one.
    pub links: Vec<(String, String)>,
    /// The body of a `json` webhook's `data`.
    pub data: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    #[serde(rename = "incident.opened")]
    Opened,
    #[serde(rename = "incident.updated")]
    Updated,
    #[serde(rename = "incident.claimed")]
    Claimed,
    #[serde(rename = "incident.released")]
    Released,
    #[serde(rename = "incident.resolved")]
    Resolved,
    #[serde(rename = "incident.closed")]
    Closed,
    #[serde(rename = "incident.summary")]
    Summary,
    #[serde(rename = "incident.reminder")]
    Reminder,
    #[serde(rename = "source.unreachable")]
    Unreachable,
    #[serde(rename = "source.recovered")]
    Recovered,
    #[serde(rename = "webhook.started")]
    Introduction,
    #[serde(rename = "slowdown")]
    Slowdown,
    #[serde(rename = "digest")]
    Digest,
}

impl Message {
    pub fn new(event: Event, label: &str, title: String, thread: String, data: Value) -> Self {
        Self {
            id: format!("msg_{:032x}", fastrand::u128(..)),
            event,
            timestamp: clock::now(),
            thread,
            cause: None,
            label: label.to_owned(),
            title,
            reasons: Vec::new(),
            error: None,
            mentions: Vec::new(),
            facts: Vec::new(),
            links: Vec::new(),
            data,
        }
    }

    /// What `fleetwatch alerts test` sends.
    pub fn sample(dashboard: String) -> Self {
        let title = "Disk trouble on example-worker (a test of this webhook)";
        let data = json!({
            "id": 0, "cause": "infra", "kind": "disk", "title": title, "builders": ["example-builder"], "suspects": [],
            "opened_at": clock::now(), "resolved_at": null, "test": true,
        });
        Self {
            cause: Some(Cause::Infra),
            reasons: vec!["This is a sample from `fleetwatch alerts test`. Nothing is broken.".to_owned()],
            error: Some("fatal: write error: No space left on device".to_owned()),
            facts: vec![
                ("Builders".to_owned(), "example-builder".to_owned()),
                ("Worker".to_owned(), "example-worker".to_owned()),
            ],
            links: vec![("Dashboard".to_owned(), dashboard)],
            ..Self::new(Event::Opened, "Test", title.to_owned(), "test".to_owned(), data)
        }
    }

    /// A copy whose outside text is single lines of visible characters, short enough for every service.
    pub fn tamed(&self) -> Self {
        let tame = |text: &str, most| {
            let visible = INVISIBLE.replace_all(&anstream::adapter::strip_str(text).to_string(), "").into_owned();
            let line = visible.split_whitespace().collect::<Vec<_>>().join(" ");
            if line.is_empty() { "–".to_owned() } else { shorten(&line, most) }
        };
        // Escaping makes these characters up to five times as long.
        let fits = |url: &str| url.len() + 4 * url.matches(['(', ')', '|', '"', '@', '&']).count() <= 470;
        Self {
            title: tame(&self.title, 110),
            reasons: self.reasons.iter().take(4).map(|reason| tame(reason, 200)).collect(),
            error: self.error.as_deref().map(|error| tame(error, 300)),
            facts: self.facts.iter().take(7).map(|(label, value)| (label.clone(), tame(value, 240))).collect(),
            links: self.links.iter().filter(|(_, url)| fits(url)).take(4).cloned().collect(),
            ..self.clone()
        }
    }

    pub fn headline(&self) -> String {
        format!("{}: {}", self.label, self.title)
    }

    /// The dashboard's colour for the cause, or green for good news.
    pub fn colour(&self) -> u32 {
        match (self.event, self.cause) {
            (Event::Resolved | Event::Recovered, _) => 0x1a9e77,
            (Event::Closed, _) => 0x6b7480,
            (Event::Unreachable, _) | (_, Some(Cause::Infra)) => 0xe0451f,
            (_, Some(Cause::Commit)) => 0x2f7de1,
            (_, Some(Cause::Flaky)) => 0xe0a800,
            (_, Some(Cause::Unknown) | None) => 0x9a6fc4,
        }
    }
}
