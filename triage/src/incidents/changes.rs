//! Says which stored verdicts and incidents have to change.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use foldhash::HashMap;
use itertools::Itertools;

use super::{
    Incident, Incidents,
    draft::Outbreak,
    identity::{Identity, identify},
    parts::{self, Part},
};
use crate::{
    Cause, Confidence, IncidentId, Time,
    cause::{Diagnosis, Verdict},
    facts::{Build, BuildId, History},
};

/// Everything that a ruling is made from.
pub struct Docket<'a> {
    pub history: &'a History,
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

/// What changed. New incidents have negative ids until [`Ruling::number`] is called.
#[derive(Default)]
pub struct Ruling {
    /// Each build carries its new verdict.
    pub builds: Vec<Build>,
    pub incidents: Vec<Incident>,
}

impl Ruling {
    /// `outbreaks` must include every one that shares a build with any of them.
    pub(super) fn on(outbreaks: &[Outbreak], docket: &Docket) -> Self {
        let (parts, identities) = (parts::by_build(outbreaks), identify(outbreaks, docket.incidents));
        let (mut ruling, mut shared) = (Self::default(), Vec::new());
        for (index, (outbreak, identity)) in outbreaks.iter().zip(&identities).enumerate() {
            let correction = docket.correction_of(outbreak, index, &parts);
            let diagnosis = corrected(docket.diagnosis(outbreak, identity), correction);
            ruling.incidents.extend(docket.incident(outbreak, identity, &diagnosis));
            ruling.incidents.extend(docket.merges(identity));
            // Each episode of a flake has reasons of its own.
            shared.push((correction.is_some() || diagnosis.cause != Cause::Flaky).then_some(diagnosis));
        }
        ruling.incidents.retain(|new| docket.incidents.get(new.id) != Some(new));

        for parts in parts.values().filter(|parts| docket.may_revise(parts[0].sighting.build())) {
            let (main, build) = (&parts[0], parts[0].sighting.build());
            let diagnosis =
                parts::particular(shared[main.outbreak].as_ref().unwrap_or(main.diagnosis), parts, docket.history);
            let verdict = Verdict {
                diagnosis: corrected(diagnosis, docket.corrections.get(&build.id)),
                incidents: parts.iter().filter_map(|part| identities[part.outbreak].id).collect(),
                provisional: build.is_red() && !build.inspected,
            };
            if build.verdict.as_deref() != Some(&verdict) {
                ruling.builds.push(Build { verdict: Some(Arc::new(verdict)), ..build.clone() });
            }
        }
        ruling
    }

    pub fn is_empty(&self) -> bool {
        self.builds.is_empty() && self.incidents.is_empty()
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
        for verdict in self.builds.iter_mut().filter_map(|build| build.verdict.as_mut()) {
            Arc::make_mut(verdict).incidents.iter_mut().for_each(renumber);
        }
        IncidentId(last.0 + ids.len() as i64)
    }
}

impl Docket<'_> {
    fn may_revise(&self, build: &Build) -> bool {
        self.period.contains(&build.latest_event())
            || self.corrections.contains_key(&build.id)
            || build.verdict.as_ref().is_none_or(|verdict| verdict.provisional)
    }

    /// The newest correction of a build that takes its verdict from this outbreak, number `index`.
    fn correction_of(
        &self,
        outbreak: &Outbreak,
        index: usize,
        parts: &BTreeMap<BuildId, Vec<Part>>,
    ) -> Option<&Correction> {
        let corrected = outbreak.sightings().map(|seen| seen.build().id).filter(|id| self.corrections.contains_key(id));
        self.corrections.get(&corrected.filter(|id| parts[id][0].outbreak == index).max()?)
    }

    fn diagnosis(&self, outbreak: &Outbreak, identity: &Identity) -> Diagnosis {
        let (old, fresh) = (identity.old, &outbreak.lead().diagnosis);
        // An old incident's start has left the history that is held, and with it the reasons.
        match old.filter(|old| old.opened < self.period.start && old.diagnosis.cause != Cause::Flaky) {
            Some(old) => Diagnosis {
                fixed_by: fresh.fixed_by.clone().or(old.diagnosis.fixed_by.clone()),
                ..old.diagnosis.clone()
            },
            None => fresh.clone(),
        }
    }

    /// The outbreak as an incident, unless it is none or is too old to revise.
    fn incident(&self, outbreak: &Outbreak, identity: &Identity, diagnosis: &Diagnosis) -> Option<Incident> {
        let (id, old) = (identity.id?, identity.old);
        if !old.is_some_and(|old| old.is_open()) && !outbreak.sightings().any(|seen| self.may_revise(seen.build())) {
            return None;
        }
        let merged = identity.merged.iter().copied();
        let absorbed = old.into_iter().chain(merged).flat_map(|old| old.ids()).filter(|other| *other != id).unique();
        let incident =
            Incident { absorbed: absorbed.collect(), ..outbreak.incident(id, diagnosis.clone(), self.history) };
        Some(match old.filter(|old| old.opened < self.period.start.min(incident.opened)) {
            Some(old) => continued(old, incident, &outbreak.builds()),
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

fn corrected(mut diagnosis: Diagnosis, correction: Option<&Correction>) -> Diagnosis {
    let Some(Correction { cause, note }) = correction else { return diagnosis };
    const OPENING: &str = "A person set the cause to";
    let reason = if note.is_empty() { ".".to_owned() } else { format!(": {note}") };
    diagnosis.evidence.retain(|sentence| !sentence.starts_with(OPENING));
    diagnosis.evidence.insert(0, format!("{OPENING} {cause}{reason}"));
    if *cause != Cause::Commit {
        (diagnosis.suspects, diagnosis.suspect_is_sure, diagnosis.fixed_by) = (Vec::new(), false, None);
    }
    Diagnosis { cause: *cause, confidence: Confidence::High, ..diagnosis }
}
