//! Follows hundreds of failing tests as one symptom, so that one more among them still shows as new.

use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;

use super::Entry;
use crate::{
    cause::parameters::MANY_TESTS,
    symptoms::{Nature, Signature, Symptom, Symptoms},
};

/// Fewer tests than this that stop failing are no sign that the set itself wanders.
const WANDERING: usize = 3;

/// Tests that began to fail together.
struct Set {
    symptom: Symptom,
    tests: HashSet<Arc<str>>,
}

/// What was failing in the last build that ran its tests.
#[derive(Default)]
struct Failing {
    sets: Vec<Set>,
    singles: HashSet<Arc<str>>,
}

/// Gives each entry a symptom for each set that goes on failing, and one for each other test.
pub fn separate(entries: &mut [Entry]) {
    if !entries.iter().any(|entry| entry.symptoms.iter().any(|symptom| symptom.tests.is_some())) {
        return;
    }
    let mut failing = Failing::default();
    for entry in entries {
        match entry.build.symptoms.as_deref() {
            None if entry.build.passed() => failing = Failing::default(),
            Some(symptoms) if symptoms.all.first().is_some_and(|first| first.nature == Nature::Test) => {
                entry.symptoms = failing.follow(symptoms).into();
            }
            _ => {}
        }
    }
}

impl Failing {
    fn follow(&mut self, symptoms: &Symptoms) -> Vec<Symptom> {
        let lead = &symptoms.all[0];
        let tests = match &lead.tests {
            Some(many) => many.to_vec(),
            None => symptoms.all.iter().filter_map(|symptom| Some(symptom.test()?.into())).collect(),
        };
        let is_in_a_set = |test: &Arc<str>, sets: &[Set]| sets.iter().any(|set| set.tests.contains(test));
        let new = tests.iter().filter(|test| !is_in_a_set(test, &self.sets) && !self.singles.contains(*test));
        let new = new.cloned().collect_vec();
        if lead.tests.is_some() {
            self.take_in(new, &tests, lead);
        }
        self.sets.retain(|set| tests.iter().any(|test| set.tests.contains(test)));
        let singles = tests.into_iter().filter(|test| !is_in_a_set(test, &self.sets)).collect_vec();

        let single = |name: &Arc<str>| {
            let listed = symptoms.all.iter().find(|symptom| symptom.tests.is_none() && symptom.test() == Some(name));
            listed.cloned().unwrap_or_else(|| Symptom::listed_test(name, lead))
        };
        let others = symptoms.all.iter().filter(|symptom| symptom.test().is_none()).cloned();
        let sets = self.sets.iter().map(|set| set.symptom.clone());
        let all = sets.chain(singles.iter().map(single)).chain(others);
        let all = all.unique_by(|symptom| symptom.signature.clone()).collect();
        self.singles = singles.into_iter().collect();
        all
    }

    /// Makes a set of the `new` tests if they are many, unless they only take the place of others that now pass.
    fn take_in(&mut self, new: Vec<Arc<str>>, all: &[Arc<str>], lead: &Symptom) {
        let is_many = new.len() > MANY_TESTS;
        let wanders = |set: &&mut Set| {
            let stopped = set.tests.len() - all.iter().filter(|test| set.tests.contains(*test)).count();
            stopped >= WANDERING && new.len() <= if is_many { 2 * stopped } else { stopped }
        };
        if let Some(set) = self.sets.iter_mut().find(wanders) {
            set.tests.extend(new);
        } else if is_many {
            let is_free =
                |number: &u8| self.sets.iter().all(|set| set.symptom.signature != Signature::ManyTests(*number));
            let signature = Signature::ManyTests((0..u8::MAX).find(is_free).unwrap_or(u8::MAX));
            let first = if new.len() == all.len() { lead.clone() } else { Symptom::listed_test(&new[0], lead) };
            let symptom = Symptom { signature, tests: Some(new.as_slice().into()), ..first };
            self.sets.push(Set { symptom, tests: new.into_iter().collect() });
        }
    }
}
