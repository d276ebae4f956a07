//! Words the messages about incidents and sources.

use fleetwatch_triage::{
    Cause,
    incidents::Incident,
    text::{count, list},
};
use itertools::Itertools;

use super::{Event, Message};
use crate::{snapshot::SourceState, views::Lens};

pub fn incident(lens: Lens, state: &SourceState, incident: &Incident, event: Event) -> Message {
    let (view, verdict) = (lens.incident(state, incident), &incident.verdict);
    let cause = verdict.cause.noun();
    let label = match event {
        Event::Resolved => view.ending().to_owned(),
        Event::Updated => format!("Update, {cause}"),
        Event::Reminder => format!("Still open, {cause}"),
        _ => verdict.cause.label().to_owned(),
    };
    let summary = match (event, incident.closure) {
        (Event::Resolved, Some(closure)) => closure.meaning().to_owned(),
        (Event::Resolved, None) => format!("It lasted {}, and the cause was: {cause}.", view.duration),
        _ => format!(
            "{} {} ({} confidence).",
            if view.builders.len() == 1 {
                "1 builder is".to_owned()
            } else {
                format!("{} are", count(view.builders.len(), "builder"))
            },
            verdict.cause.phrase(),
            verdict.confidence
        ),
    };
    let hint = view.verdict.hint.clone().filter(|_| event != Event::Resolved);
    let evidence = view
        .verdict
        .evidence
        .iter()
        .filter(|_| event != Event::Resolved)
        .take(3 - usize::from(hint.is_some()))
        .cloned();
    let commit = |revision| state.held.history.commits.get(revision);
    let suspect = verdict.suspects.first().and_then(commit).filter(|_| verdict.cause == Cause::Commit);
    let contacts = view
        .builders
        .iter()
        .flat_map(|name| lens.config.groups.teams_of(name))
        .filter_map(|team| team.contact.as_ref());
    let facts = [
        ("Builders", Some(list(&view.builders, 4))),
        (if view.workers.len() == 1 { "Worker" } else { "Workers" }, Some(list(&view.workers, 3))),
        (
            if verdict.suspect_is_sure { "Suspect" } else { "Suspect (unsure)" },
            suspect.map(|commit| format!("{} {}", commit.revision, commit.title)),
        ),
        ("Fixed by", verdict.fixed_by.as_ref().and_then(commit).map(|fix| format!("{} {}", fix.revision, fix.title))),
        ("Claimed by", view.claim.as_ref().map(|claim| claim.name.clone())),
        ("Contact", Some(contacts.unique().join(", "))),
    ];
    let first_build = incident.builders.first().and_then(|affected| Some((affected.builder, affected.first?)));
    let log = first_build.map(|(builder, (id, number))| format!("{}#log", lens.build_link(state, builder, id, number)));
    let suspect = suspect.map(|commit| lens.commit(commit));
    let links = [
        ("Incident", Some(lens.absolute(&view.link))),
        ("Log", log.map(|path| lens.absolute(&path))),
        ("Pull request", suspect.as_ref().and_then(|commit| commit.pull_request_url.clone())),
        ("Commit", suspect.and_then(|commit| commit.url)),
    ];
    let present =
        |(label, value): (&str, Option<String>)| Some((label.to_owned(), value.filter(|value| !value.is_empty())?));
    Message {
        cause: Some(verdict.cause),
        reasons: [summary].into_iter().chain(evidence).chain(hint.map(|hint| format!("To try: {hint}"))).collect(),
        error: verdict.error.clone(),
        facts: facts.into_iter().filter_map(present).collect(),
        links: links.into_iter().filter_map(present).collect(),
        ..Message::new(
            event,
            &label,
            incident.title.clone(),
            format!("incident-{}", incident.id),
            serde_json::json!(view),
        )
    }
}

pub fn source(lens: Lens, state: &SourceState, event: Event) -> Message {
    let status = lens.status(state);
    let (label, title, reason) = match (&status.error, status.last_success) {
        (Some(error), since) => {
            let age = since.map_or_else(String::new, |since| format!(" The newest data is from {}.", since.utc()));
            (
                "Unreachable",
                format!("cannot poll {}", status.name),
                format!("The reason: {error}.{age} Its builders' states are not known."),
            )
        }
        (None, _) => ("Recovered", format!("{} answers again", status.name), "Polling has caught up.".to_owned()),
    };
    Message {
        reasons: vec![reason],
        links: vec![("Dashboard".to_owned(), lens.absolute(&lens.links.overview()))],
        ..Message::new(event, label, title, format!("source-{}", status.name), serde_json::json!(status))
    }
}
