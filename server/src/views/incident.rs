//! Incidents in lists, and an incident's page.

use anyhow::Result;
use fleetwatch_app::model::{Access, AffectedRow, ClaimView, IncidentPage, IncidentView, Link, Revert};
use fleetwatch_triage::{
    facts::{Build, SourceId},
    incidents::{Affected, Incident},
    text::{list, shorten},
};
use itertools::Itertools;

use super::{
    Lens,
    grid::Cut,
    markdown::{fenced, markdown_text},
    silences::bears_on,
    verdict::working,
};
use crate::{snapshot::SourceState, store::Store};

impl Lens<'_> {
    pub fn incident(self, state: &SourceState, incident: &Incident) -> IncidentView {
        let claim = self.snapshot.notes.claim_on(incident);
        let silence = self.silence_on(state, incident, self.snapshot.taken);
        IncidentView {
            id: incident.id,
            source: state.source.name.clone(),
            title: incident.title.clone(),
            verdict: self.verdict(&incident.verdict),
            builders: incident.builders.iter().map(|hit| self.builder_link(state, hit.builder).text).collect(),
            workers: incident
                .workers
                .iter()
                .filter_map(|worker| self.worker_link(state, *worker))
                .map(|link| link.text)
                .collect(),
            failures: incident.failures(),
            opened_at: incident.opened,
            resolved_at: incident.resolved,
            issue: self.snapshot.notes.issues.of_incident(state.held.source, incident).cloned(),
            closed_as: incident.closure,
            claim: claim.map(|claim| ClaimView { name: claim.name.clone(), note: claim.note.clone(), at: claim.made }),
            repeat: state.held.incidents.repeats_up_to(incident).and_then(|repeats| self.repeat(state, &repeats)),
            silence: silence.and_then(|silence| self.silence(silence)),
            link: self.links.incident(incident.id),
            duration: incident.resolved.unwrap_or(state.held.history.now) - incident.opened,
        }
    }

    /// The incident as the builders in view see it, if it has any of them.
    pub fn seen(self, state: &SourceState, incident: &Incident) -> Option<Incident> {
        incident.seen_from(|builder| self.has(state.held.source, builder), &state.held.history, &state.held.judgements)
    }

    /// Leaves out those that have no builder in view, and those of sources that are no longer configured.
    pub fn incidents<'i>(self, incidents: impl Iterator<Item = (SourceId, &'i Incident)>) -> Vec<IncidentView> {
        let view = |(source, incident)| {
            let state = self.snapshot.source(source)?;
            Some(self.incident(state, &self.seen(state, incident)?))
        };
        incidents.filter_map(view).collect()
    }

    fn issue_body(self, incident: &IncidentView) -> String {
        let builders = markdown_text(&list(&incident.builders, 5));
        let mut paragraphs = vec![format!("It began on {}, on {builders}.", incident.opened_at.utc())];
        paragraphs.extend(incident.verdict.error.as_deref().map(|error| fenced(&shorten(error, 500))));
        paragraphs.push(self.absolute(&incident.link));
        paragraphs.join("\n\n")
    }

    /// For an open incident whose suspect has been neither reverted nor fixed.
    fn revert(self, state: &SourceState, incident: &Incident) -> Option<Revert> {
        let commits = &state.held.history.commits;
        let verdict = &incident.verdict;
        let position = commits.position(verdict.suspects.first()?)?;
        let suspect = commits.at(position)?;
        let later = || commits.after(position).map(|(_, commit)| commit);
        if !incident.is_open() || verdict.fixed_by.is_some() || later().any(|commit| commit.undoes(suspect)) {
            return None;
        }
        let hash = suspect.revision.as_str();
        let builders = incident.builders.iter().map(|hit| self.builder_link(state, hit.builder).text).collect_vec();
        let paragraphs = [
            format!("Revert \"{}\"", suspect.title),
            format!("This reverts commit {hash}."),
            format!("It appears to break {}: {}", list(&builders, 3), self.absolute(&self.links.incident(incident.id))),
        ];
        let message = paragraphs.iter().map(|paragraph| format!(" \\\n  -m {}", shell_word(paragraph))).join("");
        let overlapping = later().filter(|commit| commit.shares_a_file_with(suspect)).take(5);
        Some(Revert {
            command: format!("git revert --no-commit --end-of-options {} && git commit{message}", shell_word(hash)),
            later: overlapping.map(|commit| self.commit(commit)).collect(),
        })
    }

    pub async fn incident_page(
        self,
        store: &Store,
        state: &SourceState,
        incident: &Incident,
        access: Access,
    ) -> Result<IncidentPage> {
        let view = self.incident(state, incident);
        let row = |hit: &Affected| {
            let build = |(id, number)| Link::new(format!("#{number}"), self.build_link(state, hit.builder, id, number));
            AffectedRow {
                builder: self.builder_link(state, hit.builder),
                first: hit.first.map(build),
                last: hit.last.map(build),
                failures: hit.failures,
                recovered: hit.recovered,
                closure: hit.closure,
            }
        };
        Ok(IncidentPage {
            working: working(&incident.verdict),
            blame: self.blame(store, state, &incident.verdict).await?,
            builders: incident.builders.iter().map(row).collect(),
            grid: self.cut_grid(Cut {
                state,
                builders: incident.builders.iter().map(|hit| hit.builder).collect(),
                incident: Some(incident),
                shows: |build: &Build| {
                    state.held.judgements.of(build).is_some_and(|judged| judged.incidents.contains(&incident.id))
                },
            }),
            workers: incident.workers.iter().filter_map(|worker| self.worker_link(state, *worker)).collect(),
            teams: self.contacts(view.builders.iter().map(String::as_str)),
            silences: self.silences(|subject| bears_on(subject, state, incident)),
            timeline: self.timeline(store, incident).await?,
            new_issue: self.new_issue(state, &view.title, &self.issue_body(&view)),
            incident: view,
            revert: self.revert(state, incident),
            access,
            refusal: None,
        })
    }
}

/// Outside text as one word that a shell takes literally.
fn shell_word(text: &str) -> String {
    format!("'{}'", text.replace(char::is_control, " ").replace('\'', r"'\''"))
}
