//! Fits the weights of the suspects' features on real breakages, and cross-validates them.
//!
//! `cargo run -p fleetwatch-triage --example fit_suspects -- BREAKAGES.jsonl` prints the lines for `parameters.rs`.
//! Each line of the file has `kind` (`compile` or `test`), `fails` (a path), `culprit` (a `rev`) and `range`: commits with
//! `rev`, `title` and `files`. The model is a softmax over the commits in range.

use anyhow::{Context, Result};
use fleetwatch_triage::{
    Cause, Finding, Kind,
    cause::{Feature, Layout, LogSays, Named, PARAMETERS, Signals, Start, decide, parameters},
    facts::Commit,
};
use itertools::Itertools;
use serde::Deserialize;
use strum::VariantArray;

const FOLDS: usize = 10;
const STEPS: usize = 600;
const RATE: f64 = 2.0;
/// Pulls each weight towards nothing, since some features have only a few cases.
const PENALTY: f64 = 0.002;

#[derive(Deserialize)]
struct Breakage {
    kind: Kind,
    fails: String,
    culprit: u64,
    range: Vec<Change>,
}

#[derive(Deserialize)]
struct Change {
    rev: u64,
    title: String,
    files: Vec<String>,
}

struct Case {
    /// For each commit, each feature that it has with its value.
    commits: Vec<Vec<(usize, f64)>>,
    culprit: usize,
    log: LogSays,
}

impl Case {
    fn of(breakage: Breakage, layout: &Layout) -> Option<Self> {
        let finding = Finding { file: Some(breakage.fails), ..Finding::new("", breakage.kind, 1, "") };
        let culprit = breakage.range.iter().position(|change| change.rev == breakage.culprit)?;
        let commit = |change: Change| Commit { title: change.title, files: change.files, ..Commit::default() };
        let range = breakage.range.into_iter().map(commit).collect_vec();
        let signs = Named::new(&[&finding], layout).signs(&range.iter().collect_vec());
        let commits = signs.iter().map(|signs| signs.iter().map(|sign| (sign.feature as usize, sign.value)).collect());
        let log = if breakage.kind == Kind::Test { LogSays::FailedTest } else { LogSays::BuildError };
        Some(Self { commits: commits.collect(), culprit, log })
    }

    fn odds(&self, weights: &[f64]) -> Vec<f64> {
        let score =
            |signs: &Vec<(usize, f64)>| signs.iter().map(|(feature, value)| weights[*feature] * value).sum::<f64>();
        self.commits.iter().map(|signs| score(signs).exp()).collect()
    }
}

fn fit(cases: &[&Case]) -> Vec<f64> {
    let start = |feature: &Feature| if is_fitted(*feature) { 0.0 } else { parameters::feature_weight(*feature) };
    let mut weights = Feature::VARIANTS.iter().map(start).collect_vec();
    for _ in 0..STEPS {
        let mut slope = weights.iter().map(|weight| -PENALTY * weight).collect_vec();
        for case in cases {
            let odds = case.odds(&weights);
            let total: f64 = odds.iter().sum();
            for (place, signs) in case.commits.iter().enumerate() {
                let surprise = f64::from(place == case.culprit) - odds[place] / total;
                for (feature, value) in signs {
                    slope[*feature] += surprise * value / cases.len() as f64;
                }
            }
        }
        for feature in Feature::VARIANTS.iter().filter(|feature| is_fitted(**feature)) {
            weights[*feature as usize] += RATE * slope[*feature as usize];
        }
    }
    weights
}

/// The log of an innocent commit's mean odds, which turns a score into a likelihood ratio.
fn bystander(cases: &[&Case], weights: &[f64]) -> f64 {
    let innocents = cases.iter().flat_map(|case| {
        case.odds(weights).into_iter().enumerate().filter(|(place, _)| *place != case.culprit).map(|(_, odds)| odds)
    });
    let innocents = innocents.collect_vec();
    (innocents.iter().sum::<f64>() / innocents.len() as f64).ln()
}

fn cross_validate(cases: &[Case]) {
    // For each case: the culprit's rank, and the probability of the first.
    let mut results = Vec::new();
    for fold in 0..FOLDS {
        let known =
            cases.iter().enumerate().filter(|(place, _)| place % FOLDS != fold).map(|(_, case)| case).collect_vec();
        let weights = fit(&known);
        let bystander = bystander(&known, &weights);
        let nobody = PARAMETERS.none_of_these.inside;
        for case in cases.iter().skip(fold).step_by(FOLDS) {
            let odds = case.odds(&weights);
            let rank = odds.iter().filter(|other| **other >= odds[case.culprit]).count();
            let first = odds.iter().copied().fold(0.0, f64::max) / (odds.iter().sum::<f64>() + nobody);
            // Nobody is named unless one failed build, with no more history, is taken for a commit's doing.
            let fit = odds.iter().sum::<f64>().ln() - bystander;
            let log = case.log;
            let start = Start::OneRange;
            let signals = Signals { log, start, fit, failures: 1, builders: 1, workers: 1, ..Signals::default() };
            results.push((rank, if decide(&signals, &PARAMETERS).cause == Cause::Commit { first } else { 0.0 }));
        }
    }
    let share = |part: usize, whole: usize| part as f64 / whole as f64;
    for from in [0.4, 0.45, 0.5, 0.55, 0.6, 0.7, 0.9] {
        let named = results.iter().filter(|(_, first)| *first >= from).collect_vec();
        let right = named.iter().filter(|(rank, _)| *rank == 1).count();
        let culprit = share(right, cases.len());
        let innocent = 1.0 - share(right, named.len());
        println!("// Named from {from}: culprit first {culprit:.3}, innocent first {innocent:.3}");
    }
    println!("// In the first three: {:.3}", share(results.iter().filter(|(rank, _)| *rank <= 3).count(), cases.len()));
}

fn main() -> Result<()> {
    let path = std::env::args().nth(1).context("name a file of breakages")?;
    let layout = Layout::default();
    let mut cases = Vec::new();
    for line in std::fs::read_to_string(path)?.lines() {
        cases.push(Case::of(serde_json::from_str(line)?, &layout).context("a culprit is not in its range")?);
    }
    cross_validate(&cases);
    let all = cases.iter().collect_vec();
    let weights = fit(&all);
    for feature in Feature::VARIANTS.iter().filter(|feature| is_fitted(**feature)) {
        println!("Feature::{feature:?} => {:.2},", weights[*feature as usize]);
    }
    println!("bystander: {:.2},", bystander(&all, &weights));
    Ok(())
}

/// The weights of the features from `Reland` on are set by judgement.
fn is_fitted(feature: Feature) -> bool {
    (feature as usize) < Feature::Reland as usize
}
