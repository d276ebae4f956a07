//! Reads real breakages, and fits the suspects' model on them.
//!
//! Each line of a file has an `id`, a `kind`, a `culprit` (a `rev`) and a `range` of commits with `rev`, `title` and
//! `files`. What failed is in `output` (lines), `tests` (lit's names) or `fails` (a path), and there may be a `builder`.

use anyhow::{Context, Result};
use fleetwatch_triage::{
    Finding, Kind,
    cause::{
        BuilderSubject, FailureSort, Feature, Layout, LogSays, Model, Named, Sign, parameters::prior_weight,
        signals_of_a_log, signs_at_start,
    },
    facts::{Builder, Commit},
    logs::{LogReader, RuleSet},
    symptoms::Symptom,
};
use itertools::Itertools;
use serde::Deserialize;
use strum::VariantArray;

const FOLDS: u64 = 10;
const STEPS: usize = 500;
const RATE: f64 = 1.0;
const MOMENTUM: f64 = 0.9;
/// How hard a weight is pulled towards its prior, and one sort's weight towards that of all sorts.
const SHARED_PENALTY: f64 = 0.5;
const SORT_PENALTY: f64 = 2.0;

#[derive(Deserialize)]
struct Breakage {
    group: Option<String>,
    kind: Kind,
    builder: Option<String>,
    output: Option<Vec<String>>,
    tests: Option<Vec<String>>,
    fails: Option<String>,
    culprit: serde_json::Value,
    range: Vec<Change>,
}

#[derive(Deserialize)]
struct Change {
    rev: u64,
    title: String,
    files: Vec<String>,
}

pub struct Case {
    pub file: String,
    pub group: Option<String>,
    pub sort: FailureSort,
    pub log: LogSays,
    pub is_named: bool,
    pub is_in_repository: bool,
    /// The culprit's place in the range.
    pub culprit: usize,
    commits: Vec<Vec<Sign>>,
    /// It goes by the culprit, so that a breakage which is in two files is in one fold.
    fold: u64,
}

pub fn read(files: impl Iterator<Item = String>) -> Result<Vec<Case>> {
    let layout = Layout::default();
    let rules = RuleSet::default();
    let mut cases = Vec::new();
    for file in files {
        for line in std::fs::read_to_string(&file).with_context(|| format!("reading {file}"))?.lines() {
            cases.push(Case::of(serde_json::from_str(line)?, &file, &rules, &layout)?);
        }
    }
    Ok(cases)
}

impl Breakage {
    fn findings(&self, rules: &RuleSet) -> Vec<Finding> {
        let unnamed = Finding::new("", self.kind, 1, "");
        let test = |name: &str| Finding { kind: Kind::Test, test: Some(name.to_owned()), ..unnamed.clone() };
        match (&self.tests, &self.output, &self.fails) {
            (Some(tests), ..) => tests.iter().map(|name| test(name)).collect(),
            (_, Some(output), _) => {
                let mut reader = LogReader::new(rules, Default::default());
                reader.feed(format!("{}\nninja: build stopped: subcommand failed.", output.join("\n")).as_bytes());
                reader.finish().findings
            }
            (.., Some(path)) => vec![Finding { file: Some(path.clone()), ..unnamed }],
            _ => vec![test("test-suite :: unnamed.test")],
        }
    }
}

impl Case {
    fn of(breakage: Breakage, file: &str, rules: &RuleSet, layout: &Layout) -> Result<Self> {
        let findings = breakage.findings(rules);
        let symptom = Symptom::all(&findings.iter().collect_vec()).into_iter().next().context("a log is empty")?;
        let named = Named::new(&symptom.finding.iter().chain(&symptom.detail).collect_vec(), layout);
        let revision: u64 = breakage.culprit.to_string().trim_matches('"').parse()?;
        let culprit = breakage.range.iter().position(|change| change.rev == revision);
        let builder = Builder { name: breakage.builder.unwrap_or_default(), ..Builder::default() };
        let commit = |change: Change| Commit { title: change.title, files: change.files, ..Commit::default() };
        let range = breakage.range.into_iter().map(commit).collect_vec();
        let subject = BuilderSubject::of([&builder].into_iter(), layout);
        Ok(Self {
            file: file.to_owned(),
            group: breakage.group,
            sort: named.sort(),
            log: signals_of_a_log(&symptom, false).log,
            is_named: !named.is_empty(),
            is_in_repository: named.is_in_repository(),
            culprit: culprit.context("a culprit is not in its range")?,
            commits: signs_at_start(&named, &subject, &range.iter().collect_vec(), layout),
            fold: revision % FOLDS,
        })
    }

    fn odds(&self, weight: impl Fn(Feature) -> f64) -> Vec<f64> {
        let score = |signs: &Vec<Sign>| signs.iter().map(|sign| sign.value * weight(sign.feature)).sum::<f64>();
        self.commits.iter().map(|signs| score(signs).exp()).collect()
    }

    fn odds_under(&self, model: &Model) -> Vec<f64> {
        self.odds(|feature| model.weight(feature, self.sort))
    }
}

/// Calls `judge` with each case's odds under a model that was fitted without its fold.
pub fn held_out_odds<'c, T>(cases: &'c [Case], judge: impl Fn(&'c Case, &[f64], &Model) -> T) -> Vec<T> {
    let mut results = Vec::new();
    for fold in 0..FOLDS {
        let (held_out, known): (Vec<_>, Vec<_>) = cases.iter().partition(|case| case.fold == fold);
        let model = fit(&known);
        results.extend(held_out.into_iter().map(|case| judge(case, &case.odds_under(&model), &model)));
    }
    results
}

/// Each feature has an adjustment for each sort of failure, and a last one that they share.
pub fn fit(cases: &[&Case]) -> Model {
    const SHARED: usize = 3;
    let penalties = [SORT_PENALTY, SORT_PENALTY, SORT_PENALTY, SHARED_PENALTY];
    let mut adjustments = vec![[0.0; 4]; Feature::VARIANTS.len()];
    let mut speeds = adjustments.clone();
    for _ in 0..STEPS {
        let mut slopes = vec![[0.0; 4]; adjustments.len()];
        for case in cases {
            let sort = case.sort as usize;
            let adjustment = |feature| adjustments[feature as usize][sort] + adjustments[feature as usize][SHARED];
            let odds = case.odds(|feature| prior_weight(feature) + adjustment(feature));
            let total: f64 = odds.iter().sum();
            for (place, signs) in case.commits.iter().enumerate() {
                let surprise = f64::from(place == case.culprit) - odds[place] / total;
                // The breakages were picked so that none has a revert of a revert, which most relands now are.
                for sign in signs.iter().filter(|sign| sign.feature != Feature::Reland) {
                    slopes[sign.feature as usize][sort] += surprise * sign.value;
                    slopes[sign.feature as usize][SHARED] += surprise * sign.value;
                }
            }
        }
        for (feature, part) in (0..adjustments.len()).cartesian_product(0..penalties.len()) {
            let slope = slopes[feature][part] - penalties[part] * adjustments[feature][part];
            speeds[feature][part] = MOMENTUM * speeds[feature][part] + slope / cases.len() as f64;
            adjustments[feature][part] += RATE * speeds[feature][part];
        }
    }
    let by_sort = adjustments.iter().map(|parts| [0, 1, 2].map(|sort| hundredths(parts[sort] + parts[SHARED])));
    let learnt = Feature::VARIANTS.iter().copied().zip(by_sort).filter(|(_, by_sort)| *by_sort != [0.0; 3]);
    let mut model = Model { adjustments: learnt.collect(), ..Model::default() };
    for sort in [FailureSort::Build, FailureSort::Run] {
        model.bystander[sort as usize] = hundredths(bystander(cases, sort, &model));
    }
    model
}

fn bystander(cases: &[&Case], sort: FailureSort, model: &Model) -> f64 {
    let mut innocents = Vec::new();
    for case in cases.iter().filter(|case| case.sort == sort && case.is_in_repository) {
        let mut odds = case.odds_under(model);
        odds.remove(case.culprit);
        innocents.extend(odds);
    }
    (innocents.iter().sum::<f64>() / innocents.len() as f64).ln()
}

fn hundredths(number: f64) -> f64 {
    (number * 100.0).round() / 100.0
}
