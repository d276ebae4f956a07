//! Judges a stretch of history, and says which stored verdicts and incidents have to change.

use std::{cmp::Reverse, collections::BTreeMap, ops::Range, sync::Arc};

use fleetwatch_app::{Cause, Confidence, IncidentId, Outcome, Time};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::{
    Diagnosis, Incident, Incidents, Verdict,
    outbreak::{Outbreak, outbreaks},
    timeline::{Sighting, Timeline},
};
use crate::facts::{Build, BuildId, History};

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

/// One breakage as it shows in one build.
struct Part<'a> {
    outbreak: usize,
    sighting: &'a Sighting<'a>,
    diagnosis: &'a Diagnosis,
    /// When this builder first showed the breakage.
    since: Time,
}

pub fn judge(docket: &Docket) -> Ruling {
    let history = docket.history;
    let with_failures = history.tracks.iter().filter(|track| track.builds.iter().any(Build::failed));
    let timelines = with_failures.flat_map(|track| Timeline::all(track, &history.commits)).collect_vec();
    let outbreaks = outbreaks(&timelines, history);
    let parts = parts_by_build(&outbreaks);
    let (ids, merges) = identify(&outbreaks, docket.incidents);

    let mut ruling = Ruling::default();
    let mut overrides = Vec::new();
    for (index, (outbreak, id)) in outbreaks.iter().zip(&ids).enumerate() {
        let old = id.and_then(|id| docket.incidents.get(&id));
        let own = outbreak.sightings().map(Sighting::build).filter(|build| parts[&build.id][0].outbreak == index);
        let correction =
            own.sorted_by_key(|build| Reverse(build.id)).find_map(|build| docket.corrections.get(&build.id));
        // An old incident's start has left the history that is held, and with it the reasons.
        let settled = old.filter(|old| old.opened < docket.period.start && old.diagnosis.cause != Cause::Flaky);
        let fresh = &outbreak.lead().diagnosis;
        let fixed_by = fresh.fixed_by.clone();
        let diagnosis = corrected(
            settled.map_or_else(
                || fresh.clone(),
                |old| Diagnosis { fixed_by: fixed_by.or(old.diagnosis.fixed_by.clone()), ..old.diagnosis.clone() },
            ),
            correction,
        );
        let current =
            old.is_some_and(|old| old.is_open()) || outbreak.sightings().any(|seen| docket.may_revise(seen.build()));
        if let Some(id) = id.filter(|_| current) {
            let mut incident =
                continued(outbreak.incident(id, diagnosis.clone(), history), old, docket.period.start, outbreak);
            let merged =
                merges.iter().filter(|(_, into)| *into == index).filter_map(|(id, _)| docket.incidents.get(id));
            incident.absorbed =
                old.into_iter().chain(merged).flat_map(|old| old.ids()).filter(|other| *other != id).unique().collect();
            ruling.incidents.extend(Some(incident).filter(|new| old.is_none_or(|old| **old != *new)));
        }
        // Each episode of a flake has reasons of its own.
        overrides.push((correction.is_some() || diagnosis.cause != Cause::Flaky).then_some(diagnosis));
    }
    ruling.incidents.extend(merges.into_iter().filter_map(|(old, into)| {
        let old = docket.incidents.get(&old).filter(|old| docket.period.contains(&old.opened) || old.is_open())?;
        let resolved = old.resolved.or(Some(history.now));
        Some(Incident { merged_into: ids[into], resolved, ..Incident::clone(old) }).filter(|new| *new != **old)
    }));

    for parts in parts.values().filter(|parts| docket.may_revise(parts[0].sighting.build())) {
        let (main, build) = (&parts[0], parts[0].sighting.build());
        let shared = overrides[main.outbreak].as_ref().unwrap_or(main.diagnosis);
        let verdict = Verdict {
            diagnosis: corrected(particular(shared, parts, history), docket.corrections.get(&build.id)),
            incidents: parts.iter().filter_map(|part| ids[part.outbreak]).collect(),
            provisional: build.is_red() && !build.inspected,
        };
        if build.verdict.as_deref() != Some(&verdict) {
            ruling.builds.push(Build { verdict: Some(Arc::new(verdict)), ..build.clone() });
        }
    }
    ruling
}

impl Docket<'_> {
    fn may_revise(&self, build: &Build) -> bool {
        self.period.contains(&build.latest_event())
            || self.corrections.contains_key(&build.id)
            || build.verdict.as_ref().is_none_or(|verdict| verdict.provisional)
    }
}

impl Ruling {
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

/// Each failed build's breakages. The first is the newest that lasts: a flake beside it matters less.
fn parts_by_build<'a>(outbreaks: &'a [Outbreak<'a>]) -> BTreeMap<BuildId, Vec<Part<'a>>> {
    let mut parts: BTreeMap<BuildId, Vec<Part>> = BTreeMap::new();
    for (index, outbreak) in outbreaks.iter().enumerate() {
        let since = outbreak.sightings().map(|seen| (seen.build().builder, seen.time())).into_grouping_map().min();
        for breakage in &outbreak.breakages {
            for sighting in &breakage.sightings {
                let of_build = parts.entry(sighting.build().id).or_default();
                if of_build.last().is_none_or(|part| part.outbreak != index) {
                    let since = since[&sighting.build().builder];
                    of_build.push(Part { outbreak: index, sighting, diagnosis: &breakage.diagnosis, since });
                }
            }
        }
    }
    for of_build in parts.values_mut() {
        of_build.sort_by_key(|part| (part.diagnosis.cause == Cause::Flaky, Reverse(part.since)));
    }
    parts
}

/// Gives each old id to the outbreak that is most like its incident. An outbreak that wins several keeps
/// one; the others are returned with the outbreak that they merge into.
fn identify(outbreaks: &[Outbreak], old: &Incidents) -> (Vec<Option<IncidentId>>, Vec<(IncidentId, usize)>) {
    let mut claims: BTreeMap<IncidentId, Vec<(usize, usize, usize)>> = BTreeMap::new();
    for (index, outbreak) in outbreaks.iter().enumerate() {
        let builds = outbreak.sightings().map(Sighting::build).unique_by(|build| build.id).collect_vec();
        let held = builds.iter().flat_map(|build| &build.verdict).flat_map(|verdict| &verdict.incidents);
        for (id, shared) in held.counts() {
            claims.entry(*id).or_default().push((index, shared, builds.len()));
        }
    }
    let mut won: Vec<Vec<IncidentId>> = vec![Vec::new(); outbreaks.len()];
    for (id, claims) in claims {
        let Some(incident) = old.get(&id).filter(|incident| incident.merged_into.is_none()) else { continue };
        let likeness = |(index, shared, size): &(usize, usize, usize)| {
            let same_error = outbreaks[*index]
                .sightings()
                .filter_map(|seen| seen.symptom.finding.as_ref())
                .any(|found| Some(&found.text) == incident.diagnosis.error.as_ref());
            let same_kind = (outbreaks[*index].lead().diagnosis.cause == Cause::Flaky)
                == (incident.diagnosis.cause == Cause::Flaky);
            (same_error || claims.len() == 1, *shared, same_kind, Reverse(*size), Reverse(*index))
        };
        if let Some((index, ..)) = claims.iter().max_by_key(|claim| likeness(claim)) {
            won[*index].push(id);
        }
    }
    let (mut ids, mut merges) = (Vec::new(), Vec::new());
    for (index, mut won) in won.into_iter().enumerate() {
        // People are likeliest to have been told of the oldest id that had this cause.
        let cause = outbreaks[index].lead().diagnosis.cause;
        won.sort_by_key(|id| (old[id].diagnosis.cause != cause, old[id].diagnosis.cause == Cause::Flaky, *id));
        let new = IncidentId(-1 - index as i64);
        ids.push(won.first().copied().or(outbreaks[index].is_incident().then_some(new)));
        merges.extend(won.into_iter().skip(1).map(|id| (id, index)));
    }
    (ids, merges)
}

/// Keeps what an incident recorded before `horizon`, which the history that is held no longer shows.
fn continued(mut incident: Incident, old: Option<&Arc<Incident>>, horizon: Time, outbreak: &Outbreak) -> Incident {
    let Some(old) = old.filter(|old| old.opened < horizon && old.opened < incident.opened) else { return incident };
    let mut builders = old.builders.clone();
    for affected in incident.builders {
        match builders.iter_mut().find(|known| known.builder == affected.builder) {
            Some(known) => {
                let builds = outbreak.sightings().map(Sighting::build).filter(|build| build.builder == known.builder);
                known.failures += builds
                    .filter(|build| Some((build.id, build.number)) > known.last)
                    .unique_by(|build| build.id)
                    .count();
                (known.last, known.recovered) = (affected.last, affected.recovered);
            }
            None => builders.push(affected),
        }
    }
    incident.workers =
        old.workers.iter().chain(&incident.workers).copied().collect::<HashSet<_>>().into_iter().sorted().collect();
    Incident { opened: old.opened, title: old.title.clone(), builders, ..incident }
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

/// Adds to what holds for a whole incident what holds for this build alone.
fn particular(shared: &Diagnosis, parts: &[Part], history: &History) -> Diagnosis {
    let sighting = parts[0].sighting;
    let (build, finding) = (sighting.build(), sighting.symptom.finding.as_ref());
    let opening = match (&build.clues, finding) {
        _ if build.outcome() == Some(Outcome::Retry) => {
            format!("The master lost {} in mid-build, and queued the build again.", history.worker_name(build.worker))
        }
        (None, _) => "Its logs have not been read yet.".to_owned(),
        (Some(clues), _) if clues.untested => {
            format!("Buildbot shows it green, but it gave up in step {} and tested nothing.", clues.step)
        }
        (Some(clues), Some(finding)) => {
            format!("{} in step {}, by rule {}.", finding.kind.label(), clues.step, finding.rule)
        }
        (Some(clues), None) if clues.symptoms.is_empty() => {
            format!("Step {} failed, and Buildbot no longer has its log.", clues.step)
        }
        (Some(clues), None) => format!("Step {} failed, and no rule recognises anything in its log.", clues.step),
    };
    let older = parts[1..].iter().any(|part| part.diagnosis.cause != Cause::Flaky && part.since < parts[0].since);
    let hidden = older.then(|| "This failure is new: the builder was already red for another reason.".to_owned());
    let fix = shared.fixed_by.as_ref().and_then(|fix| Some((fix, history.commits.position(fix)?)));
    let fixed = fix.and_then(|(fix, position)| match sighting.entry().position >= position {
        true => Some(format!("Still red after {fix}, which mended other builders: its build directory may be stale.")),
        false => sighting.later().next().is_none().then(|| format!("Fixed by {fix}; waiting for the next build.")),
    });
    Diagnosis {
        evidence: [opening].into_iter().chain(shared.evidence.iter().cloned()).chain(hidden).chain(fixed).collect(),
        // One commit can be a compile error here and a test failure there.
        kind: if parts[0].diagnosis.cause == shared.cause { parts[0].diagnosis.kind } else { shared.kind },
        error: finding.map(|finding| finding.text.clone()),
        rule: finding.map(|finding| finding.rule.clone()),
        ..shared.clone()
    }
}
