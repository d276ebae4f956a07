//! An incident's timeline, in words.

use anyhow::Result;
use fleetwatch_app::model::TimelineEntry;
use fleetwatch_triage::{
    Cause,
    experiments::{Rebuild, Shown, rebuilds},
    facts::Revision,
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
    let mut timeline = Vec::new();
    for entry in store.timeline(incident.ids()).await? {
        let mut what = what_happened(lens, store, state, &entry).await?;
        if entry.incident != incident.id {
            what += &format!(" (as incident {})", entry.incident);
        }
        timeline.push(TimelineEntry { at: entry.at, by: author(&entry), what, note: entry.note });
    }
    Ok(results(state, incident).merge_by(timeline, |result, entry| result.at <= entry.at).collect())
}

/// What the builds that went back over its commits showed, whoever started them.
fn results(state: &SourceState, incident: &Incident) -> impl Iterator<Item = TimelineEntry> {
    let held = &state.held;
    let entry = |Rebuild { build, shown, .. }: Rebuild| {
        let result = match shown {
            Shown::Pass => "passed",
            Shown::SameFailure => "failed in the same way",
            Shown::OtherFailure => "failed in another way",
        };
        let builder = held.history.builder_name(build.builder);
        let what = format!("{} {result} in {builder} #{}", build.revision()?, build.number);
        Some(TimelineEntry { at: build.latest_event(), by: None, what, note: String::new() })
    };
    let found = rebuilds(incident, &held.history, &held.judgements, &held.incidents);
    found.into_iter().filter_map(entry).sorted_by_key(|entry| entry.at)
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
