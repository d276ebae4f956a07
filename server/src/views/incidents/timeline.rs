//! An incident's timeline, in words.

use anyhow::Result;
use fleetwatch_app::model::TimelineEntry;
use fleetwatch_triage::{
    Cause,
    experiments::{Rebuild, Shown, rebuilds},
    facts::{Build, Revision},
    incidents::Incident,
};
use itertools::Itertools;

use super::deliveries;
use crate::{
    snapshot::SourceState,
    store::{Action, Entry, Store},
    views::{base::Lens, present::experiments},
};

/// Oldest first, with the entries of the incidents that it has absorbed.
pub async fn entries(
    lens: Lens<'_>,
    store: &Store,
    state: &SourceState,
    incident: &Incident,
) -> Result<Vec<TimelineEntry>> {
    let stored = store.timeline(incident.ids()).await?;
    let mut timeline = Vec::new();
    for entry in &stored {
        let mut what = what_happened(lens, store, state, entry).await?;
        if entry.incident != incident.id {
            what += &format!(" (as incident {})", entry.incident);
        }
        timeline.push(TimelineEntry { at: entry.at, by: author(entry), what, note: entry.note.clone() });
    }
    let held = &state.held;
    let mut found = rebuilds(incident, &held.history, &held.judgements, &held.incidents);
    // The scheduled build that ended the incident has an entry already.
    found.retain(|Rebuild { build, .. }| {
        build.head.is_forced() || incident.resolved.is_none_or(|end| build.latest_event() < end)
    });
    let placed = found.iter().map(|rebuild| (place_of(rebuild.build, &stored), rebuild));
    for (place, rebuild) in placed.sorted_by_key(|(place, rebuild)| (*place, rebuild.build.latest_event())).rev() {
        timeline.insert(place, result(state, rebuild));
    }
    Ok(timeline)
}

/// The master's clock need not agree with ours, so a result is never put before its request or the first verdict.
fn place_of(build: &Build, stored: &[Entry]) -> usize {
    let is_its_request = |entry: &Entry| match &entry.action {
        Action::Rebuild(attempt) => attempt.builder == build.builder && Some(&attempt.revision) == build.revision(),
        _ => false,
    };
    let earliest = stored.iter().position(is_its_request).unwrap_or(0) + 1;
    let by_time = stored.iter().take_while(|entry| entry.at < build.latest_event()).count();
    by_time.max(earliest).min(stored.len())
}

/// What a build that went back over the incident's commits showed, whoever started it.
fn result(state: &SourceState, Rebuild { build, shown, .. }: &Rebuild) -> TimelineEntry {
    let result = match shown {
        Shown::Pass => "passed",
        Shown::SameFailure => "failed in the same way",
        Shown::OtherFailure => "failed in another way",
    };
    let builder = state.held.history.builder_name(build.builder);
    let revision = build.revision().map(ToString::to_string).unwrap_or_default();
    let what = format!("{revision} {result} in {builder} #{}", build.number);
    TimelineEntry { at: build.latest_event(), by: None, what, note: String::new() }
}

async fn what_happened(lens: Lens<'_>, store: &Store, state: &SourceState, entry: &Entry) -> Result<String> {
    Ok(match &entry.action {
        Action::Judged { cause, suspect } => format!("Verdict: {}", verdict(*cause, "suspect", suspect)),
        Action::Ended(None) => "Recovered".to_owned(),
        Action::Ended(Some(closure)) => format!("Closed: {}", closure.label().to_lowercase()),
        Action::CameBack => "Came back".to_owned(),
        Action::MergedInto(into) => format!("Became part of incident {into}"),
        Action::Told { letter } => match store.letter(*letter).await?.map(|letter| deliveries::view(lens, letter)) {
            Some(sent) => format!("Message to {}, {}: {}", sent.webhook, sent.state.to_lowercase(), sent.headline),
            None => "A message".to_owned(),
        },
        Action::Rebuild(attempt) => experiments::attempt_sentence(state, attempt),
        Action::Claimed => "Claimed it".to_owned(),
        Action::Released => "Released the claim".to_owned(),
        Action::Noted => "Note".to_owned(),
        Action::Silenced { from, until } if *from > entry.at => {
            format!("Planned a silence of {}, from {}", *until - *from, from.utc())
        }
        Action::Silenced { from, until } => format!("Set a silence of {}", *until - *from),
        Action::SilenceEnded => "Ended a silence".to_owned(),
        Action::Corrected { cause, culprit } => format!("Corrected it: {}", verdict(*cause, "culprit", culprit)),
        Action::TookBack => "Took the correction back".to_owned(),
        Action::Tied if entry.note.is_empty() => "Untied its issue".to_owned(),
        Action::Tied => "Tied it to an issue".to_owned(),
    })
}

/// `None` for fleetwatch itself.
fn author(entry: &Entry) -> Option<String> {
    use Action::{CameBack, Ended, Judged, MergedInto, Told};
    match &entry.action {
        Action::Rebuild(attempt) if attempt.by.is_none() || !attempt.progress.is_under_way() => None,
        Judged { .. } | Ended(_) | CameBack | MergedInto(_) | Told { .. } => None,
        _ if entry.by.is_empty() => Some("someone unnamed".to_owned()),
        _ => Some(entry.by.clone()),
    }
}

fn verdict(cause: Cause, role: &str, commit: &Option<Revision>) -> String {
    match commit {
        Some(commit) => format!("{}, {role} {commit}", cause.phrase()),
        None => cause.phrase().to_owned(),
    }
}
