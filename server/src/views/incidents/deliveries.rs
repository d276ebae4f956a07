//! Each webhook's health, and what has been sent.

use anyhow::Result;
use fleetwatch_app::model::{Access, DeliveriesPage, Delivery, Standing, WebhookHealth};
use fleetwatch_triage::{Cause, IncidentId};
use serde::Deserialize;

use crate::{
    store::{Letter, LetterState, Store},
    views::base::Lens,
};

const PAGE: usize = 100;
const BROKEN: Standing = Standing::Broken(Cause::Infra);

/// As much of a stored message as the page shows.
#[derive(Deserialize)]
pub struct Gist {
    label: String,
    title: String,
    thread: String,
}

pub async fn page(lens: Lens<'_>, store: &Store, before: Option<i64>, access: Access) -> Result<DeliveriesPage> {
    let counts = store.letter_counts().await?;
    let mut webhooks = Vec::new();
    for webhook in &lens.config.webhooks {
        let with = |wanted: &[LetterState]| {
            let own = counts.iter().filter(|(name, state, _)| *name == webhook.name && wanted.contains(state));
            own.map(|(.., count)| count).sum()
        };
        let last: Option<Letter<Gist>> = store.last_tried(&webhook.name).await?;
        let (standing, state) = match &last {
            None => (Standing::Idle, "Not used yet"),
            Some(letter) if letter.state == LetterState::Delivered => (Standing::Passing, "Working"),
            Some(_) => (BROKEN, "Failing"),
        };
        webhooks.push(WebhookHealth {
            name: webhook.name.clone(),
            kind: webhook.service.to_string(),
            standing,
            state,
            last_try: last.as_ref().and_then(|letter| letter.tried),
            error: last.and_then(|letter| letter.error),
            digest: webhook.digest.map(|every| lens.links.digest(&webhook.name, every.window())),
            waiting: with(&[LetterState::Pending, LetterState::Held]),
            failed: with(&[LetterState::Failed]),
        });
    }
    let letters = store.letters_before(before.unwrap_or(i64::MAX), PAGE + 1).await?;
    let older = letters.get(PAGE).map(|next| lens.links.to(format_args!("/alerts?before={}", next.id + 1)));
    let deliveries = letters.into_iter().take(PAGE).map(|letter| view(lens, letter)).collect();
    Ok(DeliveriesPage { webhooks, deliveries, older, access })
}

pub fn view(lens: Lens, letter: Letter<Gist>) -> Delivery {
    let (standing, state) = match letter.state {
        LetterState::Delivered => (Standing::Passing, "Delivered"),
        LetterState::Failed => (BROKEN, "Failed"),
        LetterState::Held => (BROKEN, "Held"),
        LetterState::Dropped => (Standing::Idle, "Dropped"),
        LetterState::Pending if letter.attempts > 0 => (Standing::Running, "Retrying"),
        LetterState::Pending => (Standing::Idle, "Waiting"),
    };
    let next_try = (letter.state.is_waiting() && letter.attempts > 0).then_some(letter.due);
    let Letter { webhook, attempts, created, error, message, .. } = letter;
    let incident = message.thread.strip_prefix("incident-").and_then(|id| id.parse().ok());
    let link = incident.map(|id| lens.links.incident(IncidentId(id)));
    let headline = format!("{}: {}", message.label, message.title);
    Delivery { webhook, headline, link, standing, state, attempts, created, next_try, error }
}
