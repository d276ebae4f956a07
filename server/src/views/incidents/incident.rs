//! Incidents in lists, and an incident's page.

use anyhow::Result;
use fleetwatch_app::model::{Access, AffectedRow, ClaimView, IncidentPage, IncidentView, Link, NextBuild, RangeView};
use fleetwatch_triage::{
    experiments::bounds,
    facts::{Build, SourceId},
    incidents::{Affected, Incident, Repeats},
    text::{list, shorten},
};

use super::{commands, timeline};
use crate::{
    snapshot::SourceState,
    store::Store,
    views::{
        base::{
            Lens,
            markdown::{fenced, markdown_text},
        },
        branches::{grid, grid::Cut},
        builds::{verdict, verdict::working},
        figures::repeats,
        present::{experiments, experiments::Asker, silences, silences::bears_on},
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
        range: range(state, incident),
        experiment: experiments::view(lens, state, incident),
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

fn range(state: &SourceState, incident: &Incident) -> Option<RangeView> {
    let range = incident.verdict.range.as_ref()?;
    let last_good = bounds(incident, &state.held.history).and_then(|bounds| bounds.last_good);
    Some(RangeView {
        last_good: last_good.map(|commit| commit.revision.as_str().to_owned()),
        first_bad: range.last.as_str().to_owned(),
        commits: range.count,
    })
}

async fn next_build(
    lens: Lens<'_>,
    store: &Store,
    state: &SourceState,
    incident: &Incident,
    view: &IncidentView,
) -> Result<Option<NextBuild>> {
    let Some(experiment) = view.experiment.clone() else { return Ok(None) };
    let status = match experiments::hindrance_for(lens, state, incident, Asker::Fleetwatch) {
        Some(hindrance) => experiments::hindrance_sentence(state, hindrance),
        None => "fleetwatch will start it after its next poll.".to_owned(),
    };
    Ok(Some(NextBuild {
        experiment,
        status,
        can_be_requested: experiments::hindrance_for(lens, state, incident, Asker::Person).is_none(),
        compare_url: commands::compare_url(state, incident),
        bisect: commands::bisect(lens, store, state, incident).await?,
    }))
}

fn issue_body(lens: Lens, incident: &IncidentView) -> String {
    let builders = markdown_text(&list(&incident.builders, 5));
    let mut paragraphs = vec![format!("It began on {}, on {builders}.", incident.opened_at.utc())];
    paragraphs.extend(incident.verdict.error.as_deref().map(|error| fenced(&shorten(error, 500))));
    paragraphs.push(lens.absolute(&incident.link));
    paragraphs.join("\n\n")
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
        timeline: timeline::entries(lens, store, state, incident).await?,
        new_issue: lens.new_issue(state, &view.title, &issue_body(lens, &view)),
        next_build: next_build(lens, store, state, incident, &view).await?,
        incident: view,
        revert: commands::revert(lens, state, incident),
        access,
        refusal: None,
    })
}
