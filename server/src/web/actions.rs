//! Claiming an incident, and retrying a webhook.

use axum::{extract::Path, http::StatusCode, response::Redirect};
use fleetwatch_triage::{IncidentId, facts::scrub, incidents::Incident, text::shorten};
use serde::Deserialize;

use super::{
    error::{Problem, Reply},
    extract::View,
    session::Authorised,
};
use crate::{clock, store::Claim};

#[derive(Deserialize)]
pub struct ClaimForm {
    name: String,
    #[serde(default)]
    note: String,
    /// The name on the claim that this one takes over from.
    #[serde(default)]
    from: String,
}

#[derive(Deserialize)]
pub struct ReleaseForm {
    from: Option<String>,
}

#[derive(Deserialize)]
pub struct EmptyForm {}

pub async fn claim(view: View, Path(id): Path<String>, Authorised(form): Authorised<ClaimForm>) -> Reply<Redirect> {
    let (_, incident) = view.incident(&id).await?;
    let claim = Claim { name: typed(&form.name, 60), note: typed(&form.note, 300), made: clock::now() };
    if claim.name.is_empty() {
        return Err(Problem::bad_request("name: give a name or a handle; e-mail addresses are not stored"));
    }
    if let Some(holder) = holder(&view, &incident).await?.filter(|holder| ![&claim.name, &form.from].contains(&holder))
    {
        return Err(taken(&holder));
    }
    view.store().claim(incident.id, Some(&claim)).await?;
    done(&view, incident.id).await
}

pub async fn release(view: View, Path(id): Path<String>, Authorised(form): Authorised<ReleaseForm>) -> Reply<Redirect> {
    let (_, incident) = view.incident(&id).await?;
    // A page may be older than the claim. A script that names nobody means whoever has it.
    if let Some(holder) = holder(&view, &incident).await?.filter(|holder| form.from.is_some_and(|from| from != *holder))
    {
        return Err(taken(&holder));
    }
    for id in incident.ids() {
        view.store().claim(id, None).await?;
    }
    done(&view, incident.id).await
}

async fn holder(view: &View, incident: &Incident) -> Reply<Option<String>> {
    let mut claims = view.store().notes().await?.claims;
    Ok(incident.ids().find_map(|id| claims.remove(&id)).map(|claim| claim.name))
}

fn taken(holder: &str) -> Problem {
    Problem::new(
        StatusCode::CONFLICT,
        format!("{holder} has claimed this. To take it over, send their name as `from`."),
    )
}

#[derive(Deserialize)]
pub struct RetryForm {
    webhook: String,
}

pub async fn retry(view: View, Authorised(form): Authorised<RetryForm>) -> Reply<Redirect> {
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

pub fn typed(text: &str, most: usize) -> String {
    shorten(scrub(&text.replace(char::is_control, " ")).trim(), most)
}
