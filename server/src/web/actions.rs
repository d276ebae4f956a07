//! Claiming, silencing and correcting, from an incident's page.

use axum::{extract::Path, response::Redirect};
use fleetwatch_triage::{
    Cause, IncidentId, Span,
    facts::{Build, scrub},
    incidents::Correction,
    text::shorten,
};
use serde::Deserialize;

use super::{
    error::{Problem, Reply},
    extract::View,
    session::Authorised,
};
use crate::{
    clock,
    config::Period,
    store::{Claim, Subject},
};

const LONGEST_SILENCE: Span = Span::days(90);

#[derive(Deserialize)]
pub struct ClaimForm {
    name: String,
    #[serde(default)]
    note: String,
}

#[derive(Deserialize)]
pub struct ReleaseForm {}

#[derive(Deserialize)]
pub struct SilenceForm {
    /// Empty for the incident itself.
    #[serde(default)]
    builder: String,
    length: Period,
}

#[derive(Deserialize)]
pub struct CorrectionForm {
    cause: Cause,
    #[serde(default)]
    note: String,
}

pub async fn claim(view: View, Path(id): Path<String>, Authorised(form): Authorised<ClaimForm>) -> Reply<Redirect> {
    let (_, incident) = view.incident(&id).await?;
    let claim = Claim { name: typed(&form.name, 60), note: typed(&form.note, 300), made: clock::now() };
    if claim.name.is_empty() {
        return Err(Problem::bad_request("name: give a name or a handle; e-mail addresses are not stored"));
    }
    view.store().claim(incident.id, Some(&claim)).await?;
    done(&view, incident.id).await
}

pub async fn release(view: View, Path(id): Path<String>, _: Authorised<ReleaseForm>) -> Reply<Redirect> {
    let (_, incident) = view.incident(&id).await?;
    for id in incident.ids() {
        view.store().claim(id, None).await?;
    }
    done(&view, incident.id).await
}

pub async fn silence(view: View, Path(id): Path<String>, Authorised(form): Authorised<SilenceForm>) -> Reply<Redirect> {
    let (state, incident) = view.incident(&id).await?;
    if form.length.span() > LONGEST_SILENCE {
        return Err(Problem::bad_request(format!("length: a silence lasts at most {LONGEST_SILENCE}")));
    }
    let subjects = match form.builder.as_str() {
        "" => incident.ids().map(Subject::Incident).collect(),
        name => vec![Subject::Builder(state.held.source, view.member(&state.source.name, name)?.id())],
    };
    for subject in subjects {
        view.store().silence(subject, clock::now() + form.length.span()).await?;
    }
    done(&view, incident.id).await
}

/// The correction is keyed to the incident's builds, so it outlasts any regrouping.
pub async fn correct(
    view: View,
    Path(id): Path<String>,
    Authorised(form): Authorised<CorrectionForm>,
) -> Reply<Redirect> {
    let (state, incident) = view.incident(&id).await?;
    let mut builds = Vec::new();
    for hit in &incident.builders {
        let Some(((_, first), (id, last))) = hit.first.zip(hit.last) else { continue };
        let (before, limit) = ((id.epoch(), first.max(last) + 1), first.abs_diff(last) as usize + 1);
        let found = view.store().builds_of(state.held.source, hit.builder, before, limit).await?;
        let is_in_it = |build: &Build| {
            found.judgements.of(build).is_some_and(|judged| judged.incidents.first() == Some(&incident.id))
        };
        builds.extend(found.builds.iter().filter(|build| is_in_it(build)).cloned());
    }
    if builds.is_empty() {
        return Err(Problem::bad_request(
            "No failed build takes its verdict from this incident, so there is nothing to correct.",
        ));
    }
    view.store().correct(&builds, &Correction { cause: form.cause, note: typed(&form.note, 300) }).await?;
    let back = done(&view, incident.id).await?;
    // The leader judges again at once; waiting for it lets the next page show the result.
    let (source, version, mut snapshots) =
        (state.held.source, view.service.board.snapshot().notes.version, view.service.board.subscribe());
    let applied = snapshots.wait_for(|snapshot| {
        snapshot.source(source).is_some_and(|state| state.held.progress.corrections_version >= version)
    });
    let _ = tokio::time::timeout(std::time::Duration::from_secs(3), applied).await;
    Ok(back)
}

async fn done(view: &View, incident: IncidentId) -> Reply<Redirect> {
    view.service.refresh_notes().await?;
    Ok(Redirect::to(&view.lens().links.incident(incident)))
}

fn typed(text: &str, most: usize) -> String {
    shorten(scrub(&text.replace(char::is_control, " ")).trim(), most)
}
