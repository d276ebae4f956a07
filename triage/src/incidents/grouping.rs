//! Decides which breakages, of any signature, have one root cause.

use std::{cmp::Reverse, hash::Hash};

use foldhash::HashMap;
use itertools::Itertools;

use crate::{
    Cause, Kind,
    cause::{
        Breakage, Scope, Verdict,
        parameters::{OUTAGE, TWO_CULPRITS},
    },
};

/// Breakages whose likeliest commit is the same are one from this probability, even if it is not named.
const SHARED_FROM: f64 = 0.35;

/// For each breakage, the place of the first that has its cause.
pub fn draft_of_each(all: &[&Breakage]) -> Vec<usize> {
    let mut groups = Groups { all, parents: (0..all.len()).collect() };
    groups.join_by(|one| matches!(one.scope, Scope::Flake(_)).then_some((one.signature(), one.scope)));
    groups.join_within_builds();
    groups.join_by(|one| {
        let likeliest = one.verdict.candidates.first().filter(|_| one.verdict.cause == Cause::Commit)?;
        let is_likely = likeliest.probability >= SHARED_FROM || !one.verdict.suspects.is_empty();
        is_likely.then_some((&likeliest.revision, &one.branch))
    });
    groups.join_parts_of_one_change();
    groups.join_on_machines();
    (0..all.len()).map(|place| groups.root(place)).collect()
}

/// The probability that two breakages which began together have two culprits, by how little their candidates agree.
pub fn chance_of_two_culprits(a: &Verdict, b: &Verdict) -> f64 {
    let Some(size) = a.range.iter().chain(&b.range).map(|range| range.count).min() else { return 0.0 };
    if a.suspects.is_empty() || b.suspects.is_empty() || a.suspects[0] == b.suspects[0] {
        return 0.0;
    }
    let share = |verdict: &Verdict, revision| {
        verdict.probability_of(revision) / verdict.candidates.iter().map(|one| one.probability).sum::<f64>()
    };
    let agreement: f64 = a.candidates.iter().map(|one| share(a, &one.revision) * share(b, &one.revision)).sum();
    TWO_CULPRITS / (TWO_CULPRITS + agreement * size as f64)
}

/// Disjoint sets of breakages: each points towards the first of its set.
struct Groups<'a, 'b> {
    all: &'a [&'b Breakage],
    parents: Vec<usize>,
}

impl<'b> Groups<'_, 'b> {
    fn root(&self, mut place: usize) -> usize {
        while self.parents[place] != place {
            place = self.parents[place];
        }
        place
    }

    fn join(&mut self, a: usize, b: usize) {
        let a = self.root(a);
        let b = self.root(b);
        self.parents[a.max(b)] = a.min(b);
    }

    fn join_by<K: Eq + Hash>(&mut self, key: impl Fn(&'b Breakage) -> Option<K>) {
        let mut firsts = HashMap::default();
        for (place, one) in self.all.iter().enumerate() {
            if let Some(key) = key(one) {
                self.join(*firsts.entry(key).or_insert(place), place);
            }
        }
    }

    /// What begins in one build has one cause, unless it is a flake or clearly has a culprit of its own.
    fn join_within_builds(&mut self) {
        let all = self.all;
        let key = |place: &usize| (all[*place].first_build, all[*place].verdict.cause == Cause::Flaky);
        let clearest =
            |place: &usize| Reverse((all[*place].verdict.suspect_is_sure, !all[*place].verdict.suspects.is_empty()));
        let places = (0..all.len()).sorted_by_key(|place| (key(place), clearest(place))).collect_vec();
        for together in places.chunk_by(|a, b| key(a) == key(b)).filter(|together| together.len() > 1) {
            let mut leads: Vec<usize> = Vec::new();
            for &place in together {
                let has_same_cause =
                    |lead: &&usize| chance_of_two_culprits(&all[**lead].verdict, &all[place].verdict) < 0.5;
                match leads.iter().find(has_same_cause) {
                    Some(lead) => self.join(*lead, place),
                    None => leads.push(place),
                }
            }
        }
    }

    /// One change stops each builder in another file for want of the same symbol, or fails more tests on some than others.
    fn join_parts_of_one_change(&mut self) {
        let all = self.all;
        let in_code =
            (0..all.len()).filter(|place| all[*place].scope == Scope::Code && all[*place].verdict.range.is_some());
        let in_code = in_code.collect_vec();
        let symbol = |place: usize| all[place].symptom.finding.as_ref().and_then(|finding| finding.symbol.as_ref());
        let by_symbol = in_code.iter().filter_map(|place| Some((symbol(*place)?, *place))).into_group_map();
        let alike = by_symbol.values().flat_map(|places| places.iter().copied().array_combinations::<2>());
        let many = in_code.iter().filter_map(|place| Some((*place, all[*place].symptom.tests.as_ref()?)));
        let among_many = many.flat_map(|(place, tests)| {
            let is_among = move |other: &&usize| {
                all[**other]
                    .symptom
                    .test()
                    .is_some_and(|test| tests.binary_search_by(|name| (**name).cmp(test)).is_ok())
            };
            in_code.iter().filter(is_among).map(move |other| [place, *other])
        });
        for [a, b] in alike.chain(among_many) {
            let ours = &all[a].verdict;
            let theirs = &all[b].verdict;
            let share_a_commit =
                ours.candidates.iter().any(|one| theirs.candidates.iter().any(|other| other.revision == one.revision));
            if share_a_commit && all[a].branch == all[b].branch && chance_of_two_culprits(ours, theirs) < 0.5 {
                self.join(a, b);
            }
        }
    }

    fn join_on_machines(&mut self) {
        let all = self.all;
        let is_on_machines = |place: &usize| {
            matches!(all[*place].scope, Scope::Worker(_) | Scope::Outage)
                && all[*place].verdict.kind != Kind::WorkerLost
        };
        let places =
            (0..all.len()).filter(is_on_machines).sorted_by_key(|place| (all[*place].scope, all[*place].began));
        let places = places.collect_vec();
        for (index, &place) in places.iter().enumerate() {
            let one = all[place];
            let later = places[index + 1..].iter().copied();
            // A full disk and a hang are two things to mend, but a sick machine's vaguer symptoms are one.
            for other in later.take_while(|other| all[*other].scope == one.scope && all[*other].began <= one.last_seen)
            {
                if !(one.symptom.kind.is_machine() && all[other].symptom.kind.is_machine()) {
                    self.join(place, other);
                }
            }
            // One server that is down is a refusal to some workers, a timeout to others and a broken clone to the rest.
            if one.scope == Scope::Outage && is_about_fetching(one) {
                let during = one.began - OUTAGE.gap..=one.last_seen + OUTAGE.gap;
                let is_part = |other: &Breakage| {
                    let is_within = other.scope == Scope::Outage || during.contains(&other.last_seen);
                    is_about_fetching(other) && during.contains(&other.began) && is_within
                };
                for &other in places.iter().filter(|other| is_part(all[**other])) {
                    self.join(place, other);
                }
            }
        }
    }
}

fn is_about_fetching(breakage: &Breakage) -> bool {
    breakage.symptom.kind == Kind::Network || breakage.is_at_checkout && breakage.symptom.kind != Kind::Disk
}
