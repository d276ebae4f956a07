//! Says which stored judgements and incidents have to change.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::{
    Affected, Closure, FirstVerdict, Incident, Incidents, Judgement, Judgements,
    draft::Draft,
    identity::{Identity, identify},
    parts::{self, Part},
};
use crate::{
    Cause, IncidentId, Time,
    cause::{Context, Correction, Verdict},
    facts::{Build, BuildId},
};

/// Everything that judging starts from.
pub struct Inputs<'a> {
    pub context: Context<'a>,
    pub judgements: &'a Judgements,
    pub incidents: &'a Incidents,
    /// Verdicts of builds that ended outside this period stand: those builds are only context.
    pub period: Range<Time>,
    /// Whether history and its logs are all in, so that a verdict is one that people are given.
    pub is_caught_up: bool,
}

/// New incidents have negative ids until [`Changes::number`] is called.
#[derive(Default)]
pub struct Changes {
    /// `None` withdraws a build's judgement.
    pub judgements: Vec<(Build, Option<Arc<Judgement>>)>,
    pub incidents: Vec<Incident>,
}

type Parts<'t> = BTreeMap<BuildId, Vec<Part<'t>>>;

impl Changes {
    /// `drafts` must include every one that shares a build with any of them. Returns the old incidents that go on, too.
    pub(super) fn on(drafts: &[Draft], inputs: &Inputs) -> (Self, HashSet<IncidentId>) {
        let parts = parts::by_build(drafts, inputs.context.corrections);
        let identities = identify(drafts, inputs);
        let mut changes = Self::default();
        let mut conclusions = Vec::new();
        let mut onsets = HashMap::default();
        for (index, (draft, identity)) in drafts.iter().zip(&identities).enumerate() {
            let verdict = inputs.verdict(draft, identity);
            let correction = inputs.correction_of(draft, index, &parts);
            changes.incidents.extend(inputs.incident(draft, identity, &verdict, correction));
            changes.incidents.extend(inputs.endings(identity));
            let kind = draft.lead().symptom.kind;
            let corrected = correction.map(|correction| verdict.clone().corrected(correction, kind));
            let begun = draft.onsets(corrected.as_ref().unwrap_or(&verdict), identity.id, inputs.context);
            for (build, onset) in begun {
                let of_build: &mut Vec<_> = onsets.entry(build).or_default();
                if !of_build.contains(&onset) {
                    of_build.push(onset);
                }
            }
            conclusions.push((verdict, correction));
        }
        changes.incidents.retain(|new| inputs.incidents.get(new.id) != Some(new));

        for parts in parts.values().filter(|parts| inputs.may_revise(parts[0].occurrence.build())) {
            let main = &parts[0];
            let build = parts[0].occurrence.build();
            let (shared, correction) = &conclusions[main.draft];
            // Each episode of a flake has reasons of its own.
            let shared = if shared.cause == Cause::Flaky { main.verdict } else { shared };
            let mut verdict = parts::particular(shared, parts, inputs.context.history);
            if let Some(correction) = correction {
                verdict = verdict.corrected(correction, main.occurrence.symptom.kind);
            }
            let judgement = Judgement {
                verdict,
                incidents: parts.iter().filter_map(|part| identities[part.draft].id).collect(),
                onsets: Some(onsets.remove(&build.id).unwrap_or_default()),
                provisional: build.is_red() && !build.inspected,
            };
            if inputs.judgements.of(build) != Some(&judgement) {
                changes.judgements.push((build.clone(), Some(Arc::new(judgement))));
            }
        }
        (changes, identities.iter().flat_map(Identity::earlier).map(|old| old.id).collect())
    }

    /// After all of history has been judged: withdraws whatever no fact supports any more.
    pub(super) fn withdraw_the_rest(&mut self, inputs: &Inputs, going_on: &HashSet<IncidentId>) {
        let history = inputs.context.history;
        let cleared = history.builds().filter(|build| !build.failed() && inputs.judgements.of(build).is_some());
        self.judgements.extend(cleared.map(|build| (build.clone(), None)));
        for old in inputs.incidents.lasting_until(inputs.period.start) {
            let mut lasts = old.builders.iter().map(|hit| history.build(hit.builder, hit.last?.0));
            let is_in_view = inputs.period.contains(&old.opened) && lasts.all(|last| last.is_some());
            if is_in_view && old.stands() && !going_on.contains(&old.id) {
                self.incidents.push(old.closed(Closure::Withdrawn, history.now));
            }
        }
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
            if let Some(into) = &mut incident.merged_into {
                renumber(into);
            }
        }
        for judgement in self.judgements.iter_mut().filter_map(|(_, judgement)| judgement.as_mut()) {
            let Judgement { incidents, onsets, .. } = Arc::make_mut(judgement);
            for id in incidents.iter_mut().chain(onsets.iter_mut().flatten().flat_map(|onset| &mut onset.incident)) {
                renumber(id);
            }
        }
        IncidentId(last.0 + ids.len() as i64)
    }
}

impl Inputs<'_> {
    pub(super) fn may_revise(&self, build: &Build) -> bool {
        let is_unsettled = |judgement: &Judgement| judgement.provisional || judgement.verdict.overruled.is_some();
        self.period.contains(&build.latest_event())
            || !self.context.corrections.of(build.id).is_empty()
            || self.judgements.of(build).is_none_or(is_unsettled)
    }

    /// The correction of the newest build that has one for this draft, which is number `index`.
    fn correction_of(&self, draft: &Draft, index: usize, parts: &Parts) -> Option<&Correction> {
        let corrections = self.context.corrections;
        let corrected = draft.occurrences().map(|seen| seen.build().id).filter(|id| !corrections.of(*id).is_empty());
        corrected.sorted().rev().dedup().find_map(|id| {
            let is_meant = |correction: &&Correction| {
                let is_named = |part: &&Part| part.signatures.contains(&correction.signature);
                parts[&id].iter().find(is_named).unwrap_or(&parts[&id][0]).draft == index
            };
            corrections.of(id).iter().rfind(is_meant)
        })
    }

    /// The earliest of the incidents that a draft continues, if its start is too old to be judged again.
    fn elder<'i>(&self, identity: &Identity<'i>) -> Option<&'i Incident> {
        identity.earlier().filter(|old| old.opened < self.period.start).min_by_key(|old| old.opened)
    }

    fn verdict(&self, draft: &Draft, identity: &Identity) -> Verdict {
        let fresh = draft.verdict();
        let mut verdict =
            match self.elder(identity).map(|elder| elder.verdict.own()).filter(|old| old.cause != Cause::Flaky) {
                // The start has left the history that is held, and with it the reasons.
                Some(old) => Verdict { fixed_by: fresh.fixed_by.or(old.fixed_by.clone()), ..old.clone() },
                None => fresh,
            };
        if verdict.fixed_by.is_none() {
            verdict.fixed_by = draft.unbuilt_revert(&verdict, self.context.history);
        }
        verdict
    }

    /// The draft as an incident, unless it is none or is too old to revise.
    fn incident(
        &self,
        draft: &Draft,
        identity: &Identity,
        verdict: &Verdict,
        correction: Option<&Correction>,
    ) -> Option<Incident> {
        let id = identity.id?;
        let is_revised = draft.occurrences().any(|seen| self.may_revise(seen.build()));
        if !is_revised && !identity.old.is_some_and(Incident::is_open) {
            return None;
        }
        let mut incident = draft.incident(id, verdict.clone(), correction, self.context.history);
        incident.absorbed = identity.earlier().flat_map(Incident::ids).filter(|other| *other != id).unique().collect();
        incident.first = identity.earlier().find_map(|old| old.first.clone());
        if self.is_caught_up && incident.is_open() {
            incident.first = FirstVerdict::kept(incident.first, incident.verdict.own());
        }
        match self.elder(identity).filter(|elder| elder.opened < incident.opened) {
            Some(elder) => Some(continued(elder, incident, &draft.builds())),
            None => Some(incident),
        }
    }

    /// The old incidents that now redirect to `identity`, or that turn out to have been none.
    fn endings(&self, identity: &Identity) -> Vec<Incident> {
        let now = self.context.history.now;
        let Some(id) = identity.id else {
            return identity.earlier().map(|old| old.closed(Closure::Withdrawn, now)).collect();
        };
        let merged = identity.merged.iter().filter(|old| self.period.contains(&old.opened) || old.is_open());
        merged
            .map(|old| Incident { merged_into: Some(id), resolved: old.resolved.or(Some(now)), ..(*old).clone() })
            .collect()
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
                *known = Affected { first: known.first, failures: known.failures, ..affected };
            }
            None => builders.push(affected),
        }
    }
    let workers = old.workers.iter().chain(&incident.workers).copied().sorted().dedup().collect();
    Incident { opened: old.opened, title: old.title.clone(), builders, workers, ..incident }
}
