//! Incidents in lists, and an incident's page.

use anyhow::Result;
use fleetwatch_app::model::{Access, AffectedRow, ClaimView, IncidentPage, IncidentView, Link, Revert};
use fleetwatch_triage::{
    facts::{Build, SourceId},
    incidents::{Affected, Incident, Repeats},
    text::{list, shorten},
};
use itertools::Itertools;

use super::timeline;
use crate::{
    snapshot::SourceState,
    store::Store,
    views::{
        base::{
            Lens,
            markdown::{fenced, markdown_text},
        },
        branches::{grid, grid::Cut},
        builds::{commit, verdict, verdict::working},
        figures::repeats,
        present::{silences, silences::bears_on},
    },
};

pub fn view(lens: Lens, state: &SourceState, incident: &Incident) -> IncidentView {
    let claim = lens.snapshot.notes.claim_on(incident);
    let silence = silences::covering(lens, state, incident, lens.snapshot.taken);
    IncidentView {
        id: incident.id,
        source: state.source.name.clone(),
        title: incident.title.clone(),
        branch: incident.branch.as_ref().map(ToString::to_string),
        verdict: verdict::view(lens, &incident.verdict),
        builders: incident.builders.iter().map(|hit| lens.builder_link(state, hit.builder).text).collect(),
        workers: incident
            .workers
            .iter()
            .filter_map(|worker| lens.worker_link(state, *worker))
            .map(|link| link.text)
            .collect(),
        failures: incident.failures(),
        opened_at: incident.opened,
        resolved_at: incident.resolved,
        issue: lens.snapshot.notes.issues.of_incident(state.held.source, incident).cloned(),
        closed_as: incident.closure,
        claim: claim.map(|claim| ClaimView { name: claim.name.clone(), note: claim.note.clone(), at: claim.made }),
        repeat: Repeats::up_to(incident, &state.held.incidents)
            .and_then(|repeats| repeats::view(lens, state, &repeats)),
        silence: silence.and_then(|silence| silences::view(lens, silence)),
        link: lens.links.incident(incident.id),
        duration: incident.resolved.unwrap_or(state.held.history.now) - incident.opened,
    }
}

/// Leaves out those that have no builder in view, and those of sources that are no longer configured.
pub fn views<'i>(lens: Lens, incidents: impl Iterator<Item = (SourceId, &'i Incident)>) -> Vec<IncidentView> {
    let view = |(source, incident)| {
        let state = lens.snapshot.source(source)?;
        Some(view(lens, state, &lens.seen(state, incident)?))
    };
    incidents.filter_map(view).collect()
}

fn issue_body(lens: Lens, incident: &IncidentView) -> String {
    let builders = markdown_text(&list(&incident.builders, 5));
    let mut paragraphs = vec![format!("It began on {}, on {builders}.", incident.opened_at.utc())];
    paragraphs.extend(incident.verdict.error.as_deref().map(|error| fenced(&shorten(error, 500))));
    paragraphs.push(lens.absolute(&incident.link));
    paragraphs.join("\n\n")
}

/// For an open incident whose suspect is sure, and has been neither reverted nor fixed.
fn revert(lens: Lens, state: &SourceState, incident: &Incident) -> Option<Revert> {
    let commits = &state.held.history.commits;
    let verdict = &incident.verdict;
    let position = commits.position_on(verdict.suspects.first()?, incident.branch.as_ref()?)?;
    let suspect = commits.at(position)?;
    let later = || commits.after(position).map(|(_, commit)| commit);
    if !incident.is_open()
        || !verdict.suspect_is_sure
        || verdict.fixed_by.is_some()
        || later().any(|commit| commit.undoes(suspect))
    {
        return None;
    }
    let hash = suspect.revision.as_str();
    let builders = incident.builders.iter().map(|hit| lens.builder_link(state, hit.builder).text).collect_vec();
    let paragraphs = [
        format!("Revert \"{}\"", suspect.title),
        format!("This reverts commit {hash}."),
        format!("It appears to break {}: {}", list(&builders, 3), lens.absolute(&lens.links.incident(incident.id))),
    ];
    let message = paragraphs.iter().map(|paragraph| format!(" \\\n  -m {}", shell_word(paragraph))).join("");
    let overlapping = later().filter(|commit| commit.shares_a_file_with(suspect)).take(5);
    Some(Revert {
        command: format!("git revert --no-commit --end-of-options {} && git commit{message}", shell_word(hash)),
        later: overlapping.map(|commit| commit::view(lens, commit)).collect(),
    })
}

pub async fn page(
    lens: Lens<'_>,
    store: &Store,
    state: &SourceState,
    incident: &Incident,
    access: Access,
) -> Result<IncidentPage> {
    let view = view(lens, state, incident);
    let row = |hit: &Affected| {
        let build = |(id, number)| Link::new(format!("#{number}"), lens.build_link(state, hit.builder, id, number));
        AffectedRow {
            builder: lens.builder_link(state, hit.builder),
            first: hit.first.map(build),
            last: hit.last.map(build),
            failures: hit.failures,
            recovered: hit.recovered,
            closure: hit.closure,
        }
    };
    Ok(IncidentPage {
        working: working(&incident.verdict),
        blame: verdict::blame(lens, store, state, &incident.verdict).await?,
        builders: incident.builders.iter().map(row).collect(),
        grid: grid::cut_to(
            lens,
            Cut {
                state,
                branch: incident.branch.as_ref(),
                builders: incident.builders.iter().map(|hit| hit.builder).collect(),
                incident: Some(incident),
                shows: |build: &Build| {
                    state.held.judgements.of(build).is_some_and(|judged| judged.incidents.contains(&incident.id))
                },
            },
        ),
        workers: incident.workers.iter().filter_map(|worker| lens.worker_link(state, *worker)).collect(),
        teams: lens.contacts(state, view.builders.iter().map(String::as_str)),
        silences: silences::current(lens, |subject| bears_on(subject, state, incident)),
        timeline: timeline::entries(lens, store, incident).await?,
        new_issue: lens.new_issue(state, &view.title, &issue_body(lens, &view)),
        incident: view,
        revert: revert(lens, state, incident),
        access,
        refusal: None,
    })
}

/// Outside text as one word that a shell takes literally.
fn shell_word(text: &str) -> String {
    format!("'{}'", text.replace(char::is_control, " ").replace('\'', r"'\''"))
}
