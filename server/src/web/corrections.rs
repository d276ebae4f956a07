//! Correcting an incident's verdict, and taking that back.

use std::time::Duration;

use axum::{extract::Path, response::Redirect};
use fleetwatch_triage::{
    Cause,
    cause::Correction,
    facts::{BuildId, Revision},
    incidents::Incident,
};
use itertools::Itertools;
use serde::Deserialize;

use super::{
    actions::done,
    error::{Problem, Reply},
    extract::View,
    session::{Authorised, EmptyForm},
};
use crate::{
    snapshot::SourceState,
    store::{Action, Entry},
    views,
};

/// How long the answer waits for the leader to judge again, so that the next page shows the result.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Deserialize)]
pub struct CorrectionForm {
    cause: Cause,
    /// A hash, the start of one, or a pull request's number.
    #[serde(default)]
    culprit: String,
    #[serde(default)]
    note: String,
}

pub async fn correct(
    view: View,
    Path(id): Path<String>,
    Authorised { form, author }: Authorised<CorrectionForm>,
) -> Reply<Redirect> {
    let (state, incident) = view.incident(&id).await?;
    let culprit = match form.culprit.trim() {
        "" => None,
        _ if form.cause != Cause::Commit => {
            return Err(Problem::bad_request("culprit: only the cause `commit` has one; leave it empty"));
        }
        reference => Some(culprit(&view, state, &incident, reference).await?),
    };
    let entry =
        author.entry(incident.id, Action::Corrected { cause: form.cause, culprit: culprit.clone() }, &form.note);
    let note = entry.note.clone();
    let correction = Correction { cause: form.cause, culprit, note, signature: incident.signature.clone() };
    replace(&view, state, &incident, Some(&correction), &entry).await
}

pub async fn take_back(view: View, Path(id): Path<String>, sent: Authorised<EmptyForm>) -> Reply<Redirect> {
    let (state, incident) = view.incident(&id).await?;
    replace(&view, state, &incident, None, &sent.author.entry(incident.id, Action::TookBack, "")).await
}

async fn culprit(view: &View, state: &SourceState, incident: &Incident, reference: &str) -> Reply<Revision> {
    let copies = views::was_it_me::find(view.lens(), view.store(), reference).await?;
    let commit = copies.into_iter().find(|commit| commit.id.source() == state.held.source);
    let unknown =
        "culprit: no such commit is held; give 7 or more characters of its hash, or its pull request's number";
    let commit = commit.ok_or_else(|| Problem::bad_request(unknown))?;
    // An earlier commit can be the culprit, as when an incremental build hid it for a while.
    if !incident.first_failure_may_have(&commit, &state.held.history) {
        let revision = &commit.revision;
        return Err(Problem::bad_request(format!(
            "culprit: the first failed build did not have {revision}, so that cannot have broken it"
        )));
    }
    Ok(commit.revision)
}

/// A correction is keyed to the incident's builds, so it outlasts any regrouping.
async fn replace(
    view: &View,
    state: &SourceState,
    incident: &Incident,
    new: Option<&Correction>,
    entry: &Entry,
) -> Reply<Redirect> {
    let builds = builds_of(view, state, incident).await?;
    if builds.is_empty() {
        return Err(Problem::bad_request("No failed build is part of this incident, so there is nothing to correct."));
    }
    let notes = view.store().notes().await?;
    let old = builds.iter().flat_map(|(id, others)| {
        let signatures = notes.corrections.of(*id).iter().map(|old| old.signature.as_str());
        signatures.filter(|signature| !others.iter().any(|other| other == signature)).map(|signature| (*id, signature))
    });
    let old = old.collect_vec();
    if old.is_empty() && new.is_none() {
        return Err(Problem::bad_request("This incident has no correction to take back."));
    }
    let new = builds.iter().filter_map(|(id, _)| Some((*id, new?)));
    view.store().correct(&old, &new.collect_vec(), entry).await?;
    let back = done(view, incident.id).await?;

    let version = view.service.publisher.snapshot().notes.version;
    let mut snapshots = view.service.publisher.subscribe();
    let applied = snapshots.wait_for(|snapshot| {
        snapshot.source(state.held.source).is_some_and(|now| now.held.progress.corrections_version >= version)
    });
    let _ = tokio::time::timeout(PATIENCE, applied).await;
    Ok(back)
}

/// The incident's builds, each with the signatures by which corrections mean its other incidents.
async fn builds_of(view: &View, state: &SourceState, incident: &Incident) -> Reply<Vec<(BuildId, Vec<String>)>> {
    let mut builds = Vec::new();
    for hit in &incident.builders {
        let Some(((_, first), (id, last))) = hit.first.zip(hit.last) else { continue };
        let before = (id.epoch(), first.max(last) + 1);
        let limit = first.abs_diff(last) as usize + 1;
        let found = view.store().builds_of(state.held.source, hit.builder, before, limit).await?;
        for build in &found.builds {
            let Some(carried) = found.judgements.of(build).map(|judged| &judged.incidents) else { continue };
            let is_main = carried.first() == Some(&incident.id);
            let mut symptoms = build.symptoms.iter().flat_map(|symptoms| &symptoms.all);
            let shows_it = symptoms.any(|symptom| symptom.signature.to_string() == incident.signature);
            if is_main || shows_it && carried.contains(&incident.id) {
                let others = carried.iter().filter(|other| **other != incident.id);
                let signatures = others.filter_map(|other| Some(state.held.incidents.get(*other)?.signature.clone()));
                // With no signature, a correction means the build's main breakage.
                builds.push((build.id, signatures.chain((!is_main).then(String::new)).collect()));
            }
        }
    }
    Ok(builds)
}
