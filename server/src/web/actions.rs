//! Claiming an incident, adding a note to it, asking for its next build, and retrying a webhook.

use axum::{extract::Path, http::StatusCode, response::Redirect};
use fleetwatch_triage::{IncidentId, experiments::Attempt};
use serde::Deserialize;

use super::{
    error::{Problem, Reply},
    extract::View,
    session::Authorised,
};
use crate::{
    clock,
    store::Action,
    views::experiments::{self, Asker},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NoteForm {
    note: String,
    /// The name on the claim that is taken over or released.
    from: String,
}

pub async fn claim(view: View, Path(id): Path<String>, sent: Authorised<NoteForm>) -> Reply<Redirect> {
    if sent.author.0.is_empty() {
        return Err(Problem::bad_request("name: give a name or a handle"));
    }
    change_claim(&view, &id, Action::Claimed, sent).await
}

pub async fn release(view: View, Path(id): Path<String>, sent: Authorised<NoteForm>) -> Reply<Redirect> {
    change_claim(&view, &id, Action::Released, sent).await
}

/// A page may be older than the claim, so someone else's goes only if the form names them.
async fn change_claim(view: &View, id: &str, action: Action, sent: Authorised<NoteForm>) -> Reply<Redirect> {
    let (_, incident) = view.incident(id).await?;
    let entry = sent.author.entry(incident.id, action, &sent.form.note);
    let is_meant = |holder: &str| holder == entry.by || holder == sent.form.from;
    if let Some(holder) = view.store().claim(&incident, &entry, is_meant).await? {
        let advice = format!("{holder} has claimed this. To take it over or release it, send their name as `from`.");
        return Err(Problem::new(StatusCode::CONFLICT, advice));
    }
    done(view, incident.id).await
}

pub async fn note(view: View, Path(id): Path<String>, sent: Authorised<NoteForm>) -> Reply<Redirect> {
    let (_, incident) = view.incident(&id).await?;
    let entry = sent.author.entry(incident.id, Action::Noted, &sent.form.note);
    if entry.note.is_empty() {
        return Err(Problem::bad_request("note: it is empty"));
    }
    view.store().add_note(&entry).await?;
    done(&view, incident.id).await
}

#[derive(Deserialize)]
pub struct RebuildForm {
    /// The one that the page proposed, which may be older than the latest result.
    revision: Option<String>,
}

pub async fn rebuild(view: View, Path(id): Path<String>, sent: Authorised<RebuildForm>) -> Reply<Redirect> {
    let (state, incident) = view.incident(&id).await?;
    let conflict = |why: &str| Problem::new(StatusCode::CONFLICT, why.to_owned());
    let experiment = state.held.proposals.get(&incident.id);
    let experiment = experiment.ok_or_else(|| conflict("No build is proposed for this incident now."))?;
    if sent.form.revision.is_some_and(|revision| revision != experiment.revision.as_str()) {
        return Err(conflict("Another build is proposed now. Look at it, and ask again."));
    }
    if let Some(hindrance) = experiments::hindrance_for(view.lens(), state, &incident, Asker::Person) {
        return Err(conflict(&experiments::hindrance_sentence(state, hindrance)));
    }
    let attempt = Attempt::new(incident.id, experiment, Some(sent.author.0), clock::now());
    view.store().add_attempt(state.held.source, &attempt).await?;
    done(&view, incident.id).await
}

#[derive(Deserialize)]
pub struct RetryForm {
    webhook: String,
}

pub async fn retry(view: View, Authorised { form, .. }: Authorised<RetryForm>) -> Reply<Redirect> {
    if !view.service.config.webhooks.iter().any(|webhook| webhook.name == form.webhook) {
        return Err(Problem::bad_request("webhook: none of that name is configured"));
    }
    view.store().retry(&form.webhook).await?;
    Ok(Redirect::to(&view.lens().links.to("/alerts")))
}

pub async fn done(view: &View, incident: IncidentId) -> Reply<Redirect> {
    view.service.refresh_notes().await?;
    Ok(Redirect::to(&view.lens().links.incident(incident)))
}
