//! Fits the weights of the words that tell a machine's trouble from an error in code, and cross-validates them.
//!
//! `cargo run -p fleetwatch-triage --example fit_wording -- FILE... > triage/data/wording.tsv`
//! Each line of a file has a `log` and a `label`, which is `infra`, `unknown` or any other cause. The lines in
//! `examples/data` and the built-in rules' own phrases are always added. The figures go to standard error.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use fleetwatch_triage::logs::{
    LogReader, RuleSet,
    wording::{MACHINE_FROM, probability, term_value},
};
use itertools::Itertools;
use serde::Deserialize;

const FOLDS: usize = 10;
const STEPS: usize = 100;
const RATE: f64 = 0.2;
/// Pulls each weight towards nothing, since most terms have only a few examples.
const PENALTY: f64 = 0.1;
/// A term that only one example has may be a name from that log.
const FEWEST_EXAMPLES: usize = 2;
const SMALLEST_WEIGHT: f64 = 0.1;
/// A rule's phrase is only part of a line, and they would outnumber all the other examples.
const PHRASE_IMPORTANCE: f64 = 0.1;

#[derive(Deserialize)]
struct Labelled {
    log: String,
    label: String,
}

struct Example {
    /// The file that it is from, if it is a real log.
    file: Option<String>,
    terms: BTreeSet<String>,
    is_infra: bool,
    has_a_machine_rule: bool,
    is_a_test: bool,
    importance: f64,
}

impl Example {
    fn new(log: &str, is_infra: bool, rules: &RuleSet) -> Self {
        let mut reader = LogReader::new(rules, Default::default());
        reader.feed(log.as_bytes());
        let reading = reader.finish();
        let has_a_machine_rule = reading.findings.first().is_some_and(|first| first.kind.is_machine());
        let is_a_test = reading.findings.first().is_some_and(|first| first.test.is_some());
        Self { file: None, terms: reading.terms, is_infra, has_a_machine_rule, is_a_test, importance: 1.0 }
    }
}

fn read_examples(files: impl Iterator<Item = String>) -> Result<Vec<Example>> {
    let rules = RuleSet::default();
    let mut examples = Vec::new();
    for file in files {
        for line in std::fs::read_to_string(&file).with_context(|| format!("reading {file}"))?.lines() {
            let Labelled { log, label } = serde_json::from_str(line)?;
            if label != "unknown" {
                examples.push(Example { file: Some(file.clone()), ..Example::new(&log, label == "infra", &rules) });
            }
        }
    }
    for (lines, is_infra) in
        [(include_str!("data/machine_lines.txt"), true), (include_str!("data/code_lines.txt"), false)]
    {
        examples.extend(lines.lines().map(|line| Example::new(line, is_infra, &rules)));
    }
    let machine_rules = rules.specs().filter(|spec| spec.kind.is_some_and(|kind| kind.is_machine()));
    for phrase in machine_rules.flat_map(|spec| &spec.phrases) {
        examples.push(Example { importance: PHRASE_IMPORTANCE, ..Example::new(phrase, true, &rules) });
    }
    Ok(examples)
}

fn fit<'e>(examples: &[&'e Example]) -> BTreeMap<&'e str, f64> {
    let counts = examples.iter().flat_map(|example| &example.terms).map(String::as_str).counts();
    let common = counts.into_iter().filter(|(_, count)| *count >= FEWEST_EXAMPLES).map(|(term, _)| term);
    let mut weights: BTreeMap<_, _> = common.map(|term| (term, 0.0)).collect();
    for step in 0..STEPS {
        let rate = RATE * (1.0 - step as f64 / STEPS as f64);
        // The examples are taken in a scattered order, since those of one label stand together.
        for (_, example) in examples.iter().enumerate().sorted_by_key(|(place, _)| place * 7919 % 101) {
            let expected = probability(&example.terms, |term| weights.get(term).copied().unwrap_or_default());
            let change = rate * example.importance * (f64::from(example.is_infra) - expected);
            for term in &example.terms {
                weights.entry(term).and_modify(|weight| *weight += change * term_value(example.terms.len()));
            }
        }
        for weight in weights.values_mut() {
            *weight *= 1.0 - rate * PENALTY;
        }
    }
    weights.retain(|_, weight| weight.abs() >= SMALLEST_WEIGHT);
    weights
}

fn report(title: &str, verdicts: impl Iterator<Item = (bool, bool)>) {
    let counts = verdicts.counts();
    let count = |said, is_infra| counts.get(&(said, is_infra)).copied().unwrap_or_default();
    let right = count(true, true);
    eprintln!("  {title}: {right} of {} infra found, {} wrongly", right + count(false, true), count(true, false));
}

fn cross_validate(examples: &[Example]) {
    let mut guessed = Vec::new();
    for fold in 0..FOLDS {
        let is_held_out = |(place, example): &(usize, &Example)| example.file.is_some() && place % FOLDS == fold;
        let (held_out, known): (Vec<_>, Vec<_>) = examples.iter().enumerate().partition(is_held_out);
        let weights = fit(&known.into_iter().map(|(_, example)| example).collect_vec());
        for (_, example) in held_out {
            let chance = probability(&example.terms, |term| weights.get(term).copied().unwrap_or_default());
            guessed.push((example, chance >= MACHINE_FROM && !example.is_a_test));
        }
    }
    for file in examples.iter().filter_map(|example| example.file.as_ref()).unique() {
        let own = || guessed.iter().filter(|(example, _)| example.file.as_ref() == Some(file));
        eprintln!("{file}");
        report("rules", own().map(|(example, _)| (example.has_a_machine_rule, example.is_infra)));
        report("wording", own().map(|(example, said)| (*said, example.is_infra)));
        report("both", own().map(|(example, said)| (*said || example.has_a_machine_rule, example.is_infra)));
    }
}

fn main() -> Result<()> {
    let examples = read_examples(std::env::args().skip(1))?;
    cross_validate(&examples);
    for (term, weight) in fit(&examples.iter().collect_vec()) {
        println!("{weight:.2}\t{term}");
    }
    Ok(())
}
