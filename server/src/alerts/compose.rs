//! Words the messages about incidents and sources.

use fleetwatch_app::{first_link, model::SlowdownView};
use fleetwatch_triage::{
    Cause,
    incidents::Incident,
    slowdowns::Origin,
    text::{count, list, short_revision, shorten, with_note},
};
use itertools::Itertools;

use super::{Event, Message, round::Due};
use crate::{
    snapshot::SourceState,
    views::{self, Lens},
};

/// Keeps a `json` summary within the 20 kB that Standard Webhooks advises.
const MOST_IN_SUMMARY: usize = 40;

/// `incident` is as the webhook sees it.
pub fn incident(lens: Lens, state: &SourceState, incident: &Incident, event: Event) -> Message {
    let view = views::incident::view(lens, state, incident);
    let verdict = &incident.verdict;
    let cause = verdict.cause.noun();
    let is_over = matches!(event, Event::Resolved | Event::Closed);
    let label = match event {
        _ if is_over => view.ending().to_owned(),
        Event::Updated => format!("Update, {cause}"),
        Event::Claimed => "Claimed".to_owned(),
        Event::Reminder => format!("Still open, {cause}"),
        _ => verdict.cause.label().to_owned(),
    };
    let concerned = if is_over { incident.builders.iter().collect_vec() } else { incident.still_broken().collect() };
    let builders = concerned.iter().map(|hit| state.held.history.builder_name(hit.builder)).collect_vec();
    let summary = match incident.closure {
        Some(closure) => closure.meaning().to_owned(),
        None if is_over => format!("It lasted {}, and the cause was: {cause}.", view.duration),
        None => {
            let verb = if builders.len() == 1 { "is" } else { "are" };
            let subject = count(builders.len(), "builder");
            let phrase = verdict.cause.phrase();
            format!("{subject} {verb} {phrase} ({} confidence).", verdict.confidence)
        }
    };
    let repeat = view.repeat.as_ref().filter(|_| !is_over);
    let summary = summary + &repeat.map(|one| format!(" It is {} on this machine.", one.phrase)).unwrap_or_default();
    let hint = view.verdict.hint.clone().filter(|_| !is_over);
    let evidence = view.verdict.evidence.iter().filter(|_| !is_over).take(3 - usize::from(hint.is_some())).cloned();
    let commit = |revision| state.held.history.commits.get(revision);
    let suspect = verdict.suspects.first().and_then(commit).filter(|_| verdict.cause == Cause::Commit);
    let contacts = view
        .builders
        .iter()
        .flat_map(|name| lens.config.groups.teams_of(&state.source.name, name))
        .filter_map(|team| team.contact.as_ref());
    let facts = [
        ("Builders", Some(list(&builders, 4))),
        (if view.workers.len() == 1 { "Worker" } else { "Workers" }, Some(list(&view.workers, 3))),
        (
            if verdict.suspect_is_sure { "Suspect" } else { "Suspect (unsure)" },
            suspect.map(|commit| format!("{} {}", commit.revision, commit.title)),
        ),
        ("Fixed by", verdict.fixed_by.as_ref().and_then(commit).map(|fix| format!("{} {}", fix.revision, fix.title))),
        ("Claimed by", view.claim.as_ref().map(|claim| with_note(&claim.name, &claim.note))),
        ("Contact", Some(contacts.unique().join(", "))),
    ];
    let first_build = concerned.first().and_then(|affected| Some((affected.builder, affected.first?)));
    let log = first_build.map(|(builder, (id, number))| format!("{}#log", lens.build_link(state, builder, id, number)));
    let suspect = suspect.map(|commit| views::commit::view(lens, commit));
    let links = [
        ("Incident", Some(lens.absolute(&view.link))),
        ("Known issue", view.issue.clone()),
        // A note is sent as plain text, in which most services make no links.
        ("Link in the note", view.claim.as_ref().and_then(|claim| first_link(&claim.note))),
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

/// Stands for more messages than a channel should get at once.
pub fn summary(lens: Lens, gathered: &[&Due]) -> Message {
    let mut parts = Vec::new();
    let mut facts = Vec::new();
    for (event, label) in [
        (Event::Opened, "Opened"),
        (Event::Updated, "Changed"),
        (Event::Claimed, "Claimed"),
        (Event::Reminder, "Still open"),
        (Event::Resolved, "Resolved"),
        (Event::Closed, "Closed without a recovery"),
    ] {
        let titles = gathered.iter().filter(|one| one.event == event).map(|one| &one.incident.title).collect_vec();
        if !titles.is_empty() {
            parts.push(format!("{} {}", titles.len(), label.to_lowercase()));
            facts.push((label.to_owned(), list(&titles, 4)));
        }
    }
    let listed = gathered.iter().take(MOST_IN_SUMMARY).map(|one| {
        let Incident { id, title, verdict, .. } = &one.incident;
        serde_json::json!({ "type": one.event, "id": id, "cause": verdict.cause, "title": shorten(title, 80) })
    });
    let title = format!("{}: {}", count(gathered.len(), "more incident"), parts.join(", "));
    let data = serde_json::json!({ "title": title, "count": gathered.len(), "incidents": listed.collect_vec() });
    Message {
        reasons: vec!["Too much has happened at once for a message each.".to_owned()],
        facts,
        links: vec![("Incidents".to_owned(), lens.absolute(&lens.links.to("/incidents")))],
        ..Message::new(Event::Summary, "Summary", title, "summary".to_owned(), data)
    }
}

pub fn slowdown(lens: Lens, slowdown: &SlowdownView) -> Message {
    let mut facts =
        vec![("Builders".to_owned(), list(&slowdown.builders, 4)), ("Since".to_owned(), slowdown.since.utc())];
    // One machine alone is too little to name anyone's commit for.
    if slowdown.cause == Origin::Commit {
        let commits = slowdown.commits.iter().take(3).map(|(_, commit)| short_revision(&commit.revision));
        facts.push(("Likeliest commits".to_owned(), list(&commits.collect_vec(), 3)));
    }
    let thread = format!("slowdown-{}", slowdown.since.0);
    Message {
        reasons: slowdown.evidence.clone(),
        facts,
        links: vec![("Builder".to_owned(), lens.absolute(&slowdown.link))],
        ..Message::new(Event::Slowdown, "Slowdown", slowdown.title.clone(), thread, serde_json::json!(slowdown))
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
