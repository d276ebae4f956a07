//! Words the messages about incidents and sources.

use fleetwatch_app::{first_link, model::SlowdownView};
use fleetwatch_triage::{
    Cause,
    facts::{Commit, WorkerId},
    incidents::Incident,
    slowdowns::Origin,
    status::Actor,
    text::{count, list, short_revision, shorten, with_note},
};
use itertools::Itertools;

use super::{Event, Message};
use crate::{
    config::{Team, Webhook},
    snapshot::SourceState,
    views::{self, Lens},
};

/// Keeps a `json` summary within the 20 kB that Standard Webhooks advises.
const MOST_IN_SUMMARY: usize = 40;
const MOST_INTRODUCED: usize = 6;

/// An incident as one webhook sees it.
pub struct Part<'a> {
    pub state: &'a SourceState,
    pub incident: Incident,
}

impl Part<'_> {
    fn suspect(&self) -> Option<&Commit> {
        let verdict = &self.incident.verdict;
        self.state.held.history.commits.get(verdict.suspects.first().filter(|_| verdict.cause == Cause::Commit)?)
    }

    fn broken_builders(&self) -> impl Iterator<Item = &str> {
        self.incident.still_broken().map(|hit| self.state.held.history.builder_name(hit.builder))
    }

    fn title(&self, lens: Lens) -> String {
        let title = &self.incident.title;
        if lens.snapshot.sources.len() > 1 { format!("[{}] {title}", self.state.source.name) } else { title.clone() }
    }
}

/// `twins` are the incidents of other sources that have the same suspect.
pub fn incident(lens: Lens, webhook: &Webhook, part: &Part, twins: &[Part], event: Event) -> Message {
    let Part { state, incident } = part;
    let view = views::incident::view(lens, state, incident);
    let cause = incident.verdict.cause;
    let label = match event {
        Event::Resolved | Event::Closed => view.ending().to_owned(),
        Event::Updated if !incident.is_open() => format!("Correction, {}", cause.noun()),
        Event::Updated => format!("Update, {}", cause.noun()),
        Event::Claimed => "Claimed".to_owned(),
        Event::Released => "No longer claimed".to_owned(),
        Event::Reminder => format!("Still open, {}", cause.noun()),
        _ => cause.label().to_owned(),
    };
    let thread = format!("incident-{}", incident.id);
    let mut message = Message::new(event, &label, part.title(lens), thread, serde_json::json!(view));
    message.cause = Some(cause);
    message.links.push(("Incident".to_owned(), lens.absolute(&view.link)));
    match event {
        Event::Resolved => {
            let fix = views::problems::fix_phrase(state, incident).map(|fix| format!(". {fix}")).unwrap_or_default();
            message.title = format!("{}, after {}{fix}", shorten(&message.title, 70), view.duration);
        }
        Event::Closed => message.reasons.extend(incident.closure.map(|closure| closure.meaning().to_owned())),
        _ if !incident.is_open() => {
            message
                .reasons
                .push("This is over, and a person has changed its verdict. No other commit is suspected.".to_owned());
            message.facts.extend(suspect_fact(part));
        }
        _ => {
            let teams = teams_that_must_act(lens, webhook, part);
            let actor =
                if teams.is_empty() { Actor::of(incident, &state.held.history, |_| false) } else { Actor::Team };
            message.error = incident.verdict.error.clone();
            message.reasons.push(views::problems::advice(lens, state, incident, actor));
            message.reasons.extend(view.repeat.as_ref().map(|one| format!("It is {} on this machine.", one.phrase)));
            message.facts = facts(lens, part, twins);
            let known = view.issue.map(|url| ("Known issue".to_owned(), url));
            message.links.extend(known.into_iter().chain(links(lens, part)));
            if view.claim.is_none() {
                message.mentions =
                    teams.iter().filter_map(|team| team.mention.on(webhook.service).cloned()).dedup().collect();
            }
        }
    }
    message
}

/// Of the webhook's own teams, or of all if it has none.
fn teams_that_must_act<'c>(lens: Lens<'c>, webhook: &'c Webhook, part: &Part) -> Vec<&'c Team> {
    let teams = if webhook.teams.is_empty() { &lens.config.groups.teams } else { &webhook.teams };
    let must_act = |team: &&Team| {
        part.broken_builders().any(|builder| team.has(&part.state.source.name, builder))
            && Actor::of(&part.incident, &part.state.held.history, |commit| team.owns(commit)) == Actor::Team
    };
    teams.iter().filter(must_act).collect()
}

fn suspect_fact(part: &Part) -> Option<(String, String)> {
    let commit = part.suspect()?;
    let label = if part.incident.verdict.suspect_is_sure { "Suspect" } else { "Suspect (unsure)" };
    let title = commit
        .title
        .rsplit_once(" (#")
        .filter(|_| commit.pull_request().is_some())
        .map_or(commit.title.as_str(), |(title, _)| title);
    let author = if commit.author.is_empty() { String::new() } else { format!(" by {}", shorten(&commit.author, 60)) };
    let pull_request = commit.pull_request().map(|number| format!(", pull request {number}")).unwrap_or_default();
    Some((label.to_owned(), format!("{} “{}”{author}{pull_request}", commit.revision, shorten(title, 120))))
}

/// Who must act comes first.
fn facts(lens: Lens, part: &Part, twins: &[Part]) -> Vec<(String, String)> {
    let Part { state, incident } = part;
    let history = &state.held.history;
    let with_owner = |id: WorkerId| match history.worker(id).and_then(|worker| worker.owner.as_ref()) {
        Some(owner) => format!("{} (owner: {})", history.worker_name(Some(id)), shorten(owner, 50)),
        None => history.worker_name(Some(id)).to_owned(),
    };
    let workers =
        incident.workers_still_affected(history).into_iter().filter(|_| incident.verdict.cause != Cause::Commit);
    let workers = workers.map(with_owner).collect_vec();
    let builders = |part: &Part| list(&part.broken_builders().collect_vec(), 4);
    let elsewhere = twins.iter().map(|twin| format!("[{}] {}", twin.state.source.name, builders(twin))).join("; ");
    let teams = part.broken_builders().flat_map(|name| lens.config.groups.teams_of(&state.source.name, name));
    let claim = lens.snapshot.notes.claim_on(incident).map(|claim| with_note(&claim.name, &claim.note));
    let others = [
        (if workers.len() == 1 { "Worker" } else { "Workers" }, list(&workers, 3)),
        ("Claimed by", claim.unwrap_or_default()),
        ("Builders", builders(part)),
        ("Also broken", elsewhere),
        ("Contact", teams.filter_map(|team| team.contact.as_ref()).unique().join(", ")),
    ];
    let others =
        others.into_iter().filter(|(_, value)| !value.is_empty()).map(|(label, value)| (label.to_owned(), value));
    suspect_fact(part).into_iter().chain(others).collect()
}

fn links(lens: Lens, part: &Part) -> Vec<(String, String)> {
    let Part { state, incident } = part;
    let first_build = incident.still_broken().next().and_then(|hit| Some((hit.builder, hit.first?)));
    let log = first_build.map(|(builder, (id, number))| format!("{}#log", lens.build_link(state, builder, id, number)));
    let suspect = part.suspect().map(|commit| views::commit::view(lens, commit));
    let links = [
        // A note is sent as plain text, in which most services make no links.
        ("Link in the note", lens.snapshot.notes.claim_on(incident).and_then(|claim| first_link(&claim.note))),
        ("Log", log.map(|path| lens.absolute(&path))),
        ("Pull request", suspect.as_ref().and_then(|commit| commit.pull_request_url.clone())),
        ("Commit", suspect.and_then(|commit| commit.url)),
    ];
    links.into_iter().filter_map(|(label, url)| Some((label.to_owned(), url?))).collect()
}

/// What was open before a webhook began.
pub fn introduction(lens: Lens, open: &[&Part]) -> Message {
    let open = open.iter().sorted_by_key(|part| std::cmp::Reverse(part.broken_builders().count())).collect_vec();
    let line = |part: &&&Part| {
        let age = part.state.held.history.now - part.incident.opened;
        let builders = list(&part.broken_builders().collect_vec(), 2);
        (part.incident.verdict.cause.label().to_owned(), format!("{}, for {age}: {builders}", part.title(lens)))
    };
    let listed = open.iter().take(MOST_IN_SUMMARY).map(|part| listed(Event::Opened, &part.incident));
    let title = format!("{} open now", count(open.len(), "incident"));
    let data = serde_json::json!({ "title": title, "count": open.len(), "incidents": listed.collect_vec() });
    Message {
        reasons: vec!["This channel now gets alerts from fleetwatch. These began before it did, and the link gives the next step for each.".to_owned()],
        facts: open.iter().take(MOST_INTRODUCED).map(line).collect(),
        links: vec![("Open incidents".to_owned(), lens.absolute(&lens.links.to("/incidents?open=true")))],
        ..Message::new(Event::Introduction, "Already broken", title, "summary".to_owned(), data)
    }
}

fn listed(event: Event, incident: &Incident) -> serde_json::Value {
    serde_json::json!({ "type": event, "id": incident.id, "cause": incident.verdict.cause, "title": shorten(&incident.title, 80) })
}

/// Stands for more messages than a channel should get at once.
pub fn summary(lens: Lens, gathered: &[(Event, &Incident)]) -> Message {
    let mut parts = Vec::new();
    let mut facts = Vec::new();
    for (event, label) in [
        (Event::Opened, "Opened"),
        (Event::Updated, "Changed"),
        (Event::Claimed, "Claimed"),
        (Event::Released, "No longer claimed"),
        (Event::Reminder, "Still open"),
        (Event::Resolved, "Resolved"),
        (Event::Closed, "Closed without a recovery"),
    ] {
        let titles =
            gathered.iter().filter(|(its, _)| *its == event).map(|(_, incident)| &incident.title).collect_vec();
        if !titles.is_empty() {
            parts.push(format!("{} {}", titles.len(), label.to_lowercase()));
            facts.push((label.to_owned(), list(&titles, 4)));
        }
    }
    let listed = gathered.iter().take(MOST_IN_SUMMARY).map(|(event, incident)| listed(*event, incident));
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
