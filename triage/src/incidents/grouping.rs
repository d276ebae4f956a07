//! Decides which breakages, of any signature, have one root cause.

use std::hash::Hash;

use foldhash::HashMap;
use itertools::Itertools;

use crate::{
    Cause, Kind,
    cause::{Breakage, Scope},
};

/// For each breakage, the place of the first that has its cause.
pub fn draft_of_each(all: &[&Breakage]) -> Vec<usize> {
    let mut groups = Groups((0..all.len()).collect());
    groups.join_by(all, |one| Some((one.first_build, one.verdict.cause == Cause::Flaky)));
    groups.join_by(all, |one| one.verdict.suspects.first());
    groups.join_by(all, |one| matches!(one.scope, Scope::Flake(_)).then_some((&one.signature, one.scope)));

    let on_machines = all.iter().enumerate().filter(|(_, one)| {
        matches!(one.scope, Scope::Worker(_) | Scope::Outage) && one.verdict.kind != Kind::WorkerLost
    });
    let on_machines = on_machines.sorted_by_key(|(_, one)| (one.scope, one.began)).collect_vec();
    for (index, (place, one)) in on_machines.iter().enumerate() {
        let later = on_machines[index + 1..].iter();
        let overlapping = later.take_while(|(_, other)| other.scope == one.scope && other.began <= one.last_seen);
        // A full disk and a hang are two things to mend, but a sick machine's vaguer symptoms are one.
        let is_named = |breakage: &Breakage| breakage.scope != Scope::Outage && breakage.shows.is_machine();
        for (other_place, _) in overlapping.filter(|(_, other)| !(is_named(one) && is_named(other))) {
            groups.join(*place, *other_place);
        }
    }
    (0..all.len()).map(|place| groups.root(place)).collect()
}

/// Disjoint sets of breakages: each points towards the first of its set.
struct Groups(Vec<usize>);

impl Groups {
    fn root(&self, mut place: usize) -> usize {
        while self.0[place] != place {
            place = self.0[place];
        }
        place
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.0[a.max(b)] = a.min(b);
    }

    fn join_by<'b, K: Eq + Hash>(&mut self, all: &[&'b Breakage], key: impl Fn(&'b Breakage) -> Option<K>) {
        let mut firsts = HashMap::default();
        for (place, key) in all.iter().enumerate().filter_map(|(place, one)| Some((place, key(one)?))) {
            self.join(*firsts.entry(key).or_insert(place), place);
        }
    }
}
