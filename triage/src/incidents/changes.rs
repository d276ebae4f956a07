//! Says which stored verdicts and incidents have to change.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use foldhash::HashMap;
use itertools::Itertools;

use super::{
    Incident, Incidents, Judgement, Judgements,
    draft::Draft,
    identity::{Identity, identify},
    parts::{self, Part},
};
use crate::{
    Cause, Confidence, IncidentId, Time,
    cause::Verdict,
    facts::{Build, BuildId, History},
};

/// Everything that a ruling is made from.
pub struct Inputs<'a> {
    pub history: &'a History,
    pub judgements: &'a Judgements,
    pub incidents: &'a Incidents,
    pub corrections: &'a HashMap<BuildId, Correction>,
    /// Verdicts of builds that ended outside this period stand: those builds are only context.
    pub period: Range<Time>,
}

/// A person's word on a build's cause.
#[derive(Clone, Debug, PartialEq)]
pub struct Correction {
    pub cause: Cause,
    pub note: String,
}

/// What changed. New incidents have negative ids until [`Changes::number`] is called.
#[derive(Default)]
pub struct Changes {
    pub judgements: Vec<(Build, Arc<Judgement>)>,
    pub incidents: Vec<Incident>,
}

impl Changes {
    /// `drafts` must include every one that shares a build with any of them.
    pub(super) fn on(drafts: &[Draft], inputs: &Inputs) -> Self {
        let (parts, identities) = (parts::by_build(drafts), identify(drafts, inputs));
        let (mut ruling, mut shared) = (Self::default(), Vec::new());
        for (index, (draft, identity)) in drafts.iter().zip(&identities).enumerate() {
            let correction = inputs.correction_of(draft, index, &parts);
            let verdict = corrected(inputs.verdict(draft, identity), correction);
            ruling.incidents.extend(inputs.incident(draft, identity, &verdict));
            ruling.incidents.extend(inputs.merges(identity));
            // Each episode of a flake has reasons of its own.
            shared.push((correction.is_some() || verdict.cause != Cause::Flaky).then_some(verdict));
        }
        ruling.incidents.retain(|new| inputs.incidents.get(new.id) != Some(new));

        for parts in parts.values().filter(|parts| inputs.may_revise(parts[0].occurrence.build())) {
            let (main, build) = (&parts[0], parts[0].occurrence.build());
            let verdict = parts::particular(shared[main.draft].as_ref().unwrap_or(main.verdict), parts, inputs.history);
            let judgement = Judgement {
                verdict: corrected(verdict, inputs.corrections.get(&build.id)),
                incidents: parts.iter().filter_map(|part| identities[part.draft].id).collect(),
                provisional: build.is_red() && !build.inspected,
            };
            if inputs.judgements.of(build) != Some(&judgement) {
                ruling.judgements.push((build.clone(), Arc::new(judgement)));
            }
        }
        ruling
    }

    pub fn is_empty(&self) -> bool {
        self.judgements.is_empty() && self.incidents.is_empty()
    }

    /// Gives new incidents the ids after `last`, oldest first. Returns the last id now in use.
    pub fn number(&mut self, last: IncidentId) -> IncidentId {
        let new = self.incidents.iter().filter(|incident| incident.id.0 < 0).sorted_by_key(|incident| incident.opened);
        let ids: HashMap<_, _> = new.map(|incident| incident.id).zip((last.0 + 1..).map(IncidentId)).collect();
        let renumber = |id: &mut IncidentId| *id = ids.get(id).copied().unwrap_or(*id);
        for incident in &mut self.incidents {
            renumber(&mut incident.id);
            incident.merged_into.iter_mut().for_each(renumber);
        }
        for (_, judgement) in &mut self.judgements {
            Arc::make_mut(judgement).incidents.iter_mut().for_each(renumber);
        }
        IncidentId(last.0 + ids.len() as i64)
    }
}

impl Inputs<'_> {
    fn may_revise(&self, build: &Build) -> bool {
        self.period.contains(&build.latest_event())
            || self.corrections.contains_key(&build.id)
            || self.judgements.of(build).is_none_or(|judgement| judgement.provisional)
    }

    /// The newest correction of a build that takes its verdict from this draft, number `index`.
    fn correction_of(&self, draft: &Draft, index: usize, parts: &BTreeMap<BuildId, Vec<Part>>) -> Option<&Correction> {
        let corrected = draft.occurrences().map(|seen| seen.build().id).filter(|id| self.corrections.contains_key(id));
        self.corrections.get(&corrected.filter(|id| parts[id][0].draft == index).max()?)
    }

    fn verdict(&self, draft: &Draft, identity: &Identity) -> Verdict {
        let (old, fresh) = (identity.old, &draft.lead().verdict);
        // An old incident's start has left the history that is held, and with it the reasons.
        match old.filter(|old| old.opened < self.period.start && old.verdict.cause != Cause::Flaky) {
            Some(old) => {
                Verdict { fixed_by: fresh.fixed_by.clone().or(old.verdict.fixed_by.clone()), ..old.verdict.clone() }
            }
            None => fresh.clone(),
        }
    }

    /// The draft as an incident, unless it is none or is too old to revise.
    fn incident(&self, draft: &Draft, identity: &Identity, verdict: &Verdict) -> Option<Incident> {
        let (id, old) = (identity.id?, identity.old);
        if !old.is_some_and(|old| old.is_open()) && !draft.occurrences().any(|seen| self.may_revise(seen.build())) {
            return None;
        }
        let merged = identity.merged.iter().copied();
        let absorbed = old.into_iter().chain(merged).flat_map(|old| old.ids()).filter(|other| *other != id).unique();
        let incident = Incident { absorbed: absorbed.collect(), ..draft.incident(id, verdict.clone(), self.history) };
        Some(match old.filter(|old| old.opened < self.period.start.min(incident.opened)) {
            Some(old) => continued(old, incident, &draft.builds()),
            None => incident,
        })
    }

    /// The incidents that now redirect to `identity`.
    fn merges(&self, identity: &Identity) -> impl Iterator<Item = Incident> {
        let merged = identity.merged.iter().copied();
        merged.filter(|old| self.period.contains(&old.opened) || old.is_open()).map(|old| Incident {
            merged_into: identity.id,
            resolved: old.resolved.or(Some(self.history.now)),
            ..old.clone()
        })
    }
}

/// Keeps what `old` recorded of the time that the history held no longer shows.
fn continued(old: &Incident, incident: Incident, builds: &[&Build]) -> Incident {
    let mut builders = old.builders.clone();
    for affected in incident.builders {
        match builders.iter_mut().find(|known| known.builder == affected.builder) {
            Some(known) => {
                let own = builds.iter().filter(|build| build.builder == known.builder);
                known.failures += own.filter(|build| Some((build.id, build.number)) > known.last).count();
                (known.last, known.recovered) = (affected.last, affected.recovered);
            }
            None => builders.push(affected),
        }
    }
    let workers = old.workers.iter().chain(&incident.workers).copied().sorted().dedup().collect();
    Incident { opened: old.opened, title: old.title.clone(), builders, workers, ..incident }
}

fn corrected(mut verdict: Verdict, correction: Option<&Correction>) -> Verdict {
    let Some(Correction { cause, note }) = correction else { return verdict };
    const OPENING: &str = "A person set the cause to";
    let reason = if note.is_empty() { ".".to_owned() } else { format!(": {note}") };
    verdict.evidence.retain(|sentence| !sentence.starts_with(OPENING));
    verdict.evidence.insert(0, format!("{OPENING} {cause}{reason}"));
    if *cause != Cause::Commit {
        (verdict.suspects, verdict.suspect_is_sure, verdict.fixed_by) = (Vec::new(), false, None);
    }
    Verdict { cause: *cause, confidence: Confidence::High, ..verdict }
}
