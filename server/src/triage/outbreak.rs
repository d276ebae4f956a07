//! Joins the breakages, of any signature, that have one root cause: an incident that has no id yet.

use std::{collections::BTreeMap, hash::Hash};

use fleetwatch_app::{Cause, IncidentId, Kind, text::count};
use foldhash::HashMap;
use itertools::Itertools;

use super::{
    Affected, Diagnosis, Incident, Signature,
    breakage::{Breakage, Scope, breakages},
    timeline::{Sighting, Timeline},
};
use crate::facts::History;

pub struct Outbreak<'t> {
    /// The best understood first.
    pub breakages: Vec<Breakage<'t>>,
}

pub fn outbreaks<'t>(timelines: &'t [Timeline<'t>], history: &'t History) -> Vec<Outbreak<'t>> {
    let mut runs = BTreeMap::new();
    timelines.iter().for_each(|timeline| timeline.collect_runs(&mut runs));
    let all = runs.into_values().flat_map(|runs| breakages(runs, history)).collect_vec();

    let mut groups = Groups((0..all.len()).collect());
    groups.join_by(&all, |one| Some((one.sightings[0].build().id, one.diagnosis.cause == Cause::Flaky)));
    groups.join_by(&all, |one| one.diagnosis.suspects.first().cloned());
    groups.join_by(&all, |one| match one.scope {
        Scope::Flake(began) => Some((one.sightings[0].symptom.signature.clone(), began)),
        _ => None,
    });
    let on_machines = all.iter().enumerate().filter(|(_, one)| {
        matches!(one.scope, Scope::Worker(_) | Scope::Outage) && one.diagnosis.kind != Kind::WorkerLost
    });
    for [(a, one), (b, other)] in on_machines.array_combinations() {
        // A full disk and a hang are two things to mend, but a sick machine's vaguer symptoms are one.
        let is_named =
            |breakage: &Breakage| breakage.scope != Scope::Outage && breakage.sightings[0].symptom.kind.is_machine();
        let are_distinct = is_named(one) && is_named(other);
        if one.scope == other.scope
            && !are_distinct
            && one.began() <= other.last_seen()
            && other.began() <= one.last_seen()
        {
            groups.join(a, b);
        }
    }

    let mut joined: BTreeMap<usize, Vec<Breakage>> = BTreeMap::new();
    for (index, breakage) in all.into_iter().enumerate() {
        joined.entry(groups.root(index)).or_default().push(breakage);
    }
    let outbreaks = joined.into_values().map(|mut breakages| {
        breakages.sort_by_key(|one| {
            let Diagnosis { cause, suspects, confidence, .. } = &one.diagnosis;
            (*cause == Cause::Unknown, std::cmp::Reverse((*confidence, !suspects.is_empty())), one.began())
        });
        Outbreak { breakages }
    });
    outbreaks
        .sorted_by_cached_key(|outbreak| outbreak.sightings().map(|seen| (seen.time(), seen.build().id)).min())
        .collect()
}

impl<'t> Outbreak<'t> {
    pub fn lead(&self) -> &Breakage<'t> {
        &self.breakages[0]
    }

    pub fn sightings(&self) -> impl Iterator<Item = &Sighting<'t>> {
        self.breakages.iter().flat_map(|breakage| &breakage.sightings)
    }

    /// One lost connection is no incident, and nor are failures whose logs are still to come.
    pub fn is_incident(&self) -> bool {
        match self.lead().diagnosis.kind {
            Kind::WorkerLost => self.sightings().nth(1).is_some(),
            _ => self.sightings().any(|seen| seen.build().inspected),
        }
    }

    pub fn incident(&self, id: IncidentId, mut diagnosis: Diagnosis, history: &History) -> Incident {
        let lead = self.lead();
        let telling =
            lead.sightings.iter().find_or_first(|seen| seen.symptom.finding.is_some()).unwrap_or(&lead.sightings[0]);
        if let Some(finding) = &telling.symptom.finding {
            (diagnosis.error, diagnosis.rule) = (Some(finding.text.clone()), Some(finding.rule.clone()));
        }
        let seen = self
            .sightings()
            .unique_by(|seen| seen.build().id)
            .sorted_by_key(|seen| (seen.time(), seen.build().id))
            .collect_vec();
        let by_builder = seen.iter().copied().into_group_map_by(|seen| seen.build().builder);
        let builders = seen.iter().map(|seen| seen.build().builder).unique();
        let builders = builders.map(|builder| self.affected(&by_builder[&builder], history)).collect_vec();
        Incident {
            id,
            title: self.title(&diagnosis, telling, history),
            diagnosis,
            workers: seen.iter().filter_map(|seen| seen.worker()).unique().collect(),
            opened: seen[0].time(),
            resolved: builders
                .iter()
                .map(|affected| affected.recovered)
                .collect::<Option<Vec<_>>>()
                .and_then(|all| all.into_iter().max()),
            builders,
            merged_into: None,
            absorbed: Vec::new(),
        }
    }

    fn affected(&self, seen: &[&Sighting], history: &History) -> Affected {
        let (first, last) = (seen[0].build(), seen[seen.len() - 1].build());
        let scope = self.lead().scope;
        // Each signature must have gone, and another worker's pass says nothing about a sick one.
        let own = self.sightings().filter(|seen| seen.build().builder == first.builder);
        let latest = own
            .into_grouping_map_by(|seen| &seen.symptom.signature)
            .max_by_key(|_, seen| (seen.build().id.epoch(), seen.index));
        let recoveries = latest.values().map(|seen| {
            seen.recovery(history.now, |entry| !matches!(scope, Scope::Worker(worker) if entry.build.worker != worker))
        });
        Affected {
            builder: first.builder,
            first: Some((first.id, first.number)),
            last: Some((last.id, last.number)),
            failures: seen.len(),
            recovered: recoveries.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max()),
        }
    }

    fn title(&self, diagnosis: &Diagnosis, telling: &Sighting, history: &History) -> String {
        let (what, signature) = (diagnosis.kind.label(), &telling.symptom.signature);
        let subjects = self.breakages.iter().map(|one| &one.sightings[0].symptom.signature).unique().count();
        let more = if subjects > 1 { format!(" and {} more", subjects - 1) } else { String::new() };
        match (self.lead().scope, signature, signature.subject()) {
            (Scope::Outage, ..) => {
                format!("{what} on {}", count(self.sightings().map(Sighting::worker).unique().count(), "worker"))
            }
            (Scope::Worker(worker), ..) => format!("{what} on {}", history.worker_name(worker)),
            (_, Signature::Test(_), Some(test)) if subjects == 1 => format!("{test} fails"),
            (_, Signature::Test(_), Some(test)) => format!("{test}{more} fail"),
            (_, Signature::Symbol(_), Some(symbol)) => format!("{what} at {symbol}{more}"),
            (.., Some(file)) => format!("{what} in {file}{more}"),
            (.., None) => match &telling.build().clues {
                Some(clues) => format!("{what} in step {}", clues.step),
                None => format!("{what} on {}", telling.timeline.builder().name),
            },
        }
    }
}

/// Disjoint sets of breakages: each points towards the first of its set.
struct Groups(Vec<usize>);

impl Groups {
    fn root(&self, mut index: usize) -> usize {
        while self.0[index] != index {
            index = self.0[index];
        }
        index
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.0[a.max(b)] = a.min(b);
    }

    fn join_by<K: Eq + Hash>(&mut self, all: &[Breakage], key: impl Fn(&Breakage) -> Option<K>) {
        let mut firsts = HashMap::default();
        for (index, key) in all.iter().enumerate().filter_map(|(index, one)| Some((index, key(one)?))) {
            self.join(*firsts.entry(key).or_insert(index), index);
        }
    }
}
