//! Fits the weights of the suspects' features on real breakages, and cross-validates them.
//!
//! `cargo run -p fleetwatch-triage --example fit_suspects -- FILE... > triage/data/suspects.toml`
//! The figures go to standard error. The model is a softmax over the commits in range.

#[path = "common/breakages.rs"]
mod breakages;

use anyhow::Result;
use breakages::{Case, fit, held_out_odds};
use fleetwatch_triage::{
    Cause,
    cause::{FailureSort, Model, PARAMETERS, Signals, Start, decide},
};
use itertools::Itertools;

/// What fleetwatch would say of a case that its weights were not fitted on.
struct Judged<'c> {
    case: &'c Case,
    culprit_rank: usize,
    /// The likeliest commit's share of the odds, if a commit may be named at all, and its probability.
    share: f64,
    probability: f64,
}

impl<'c> Judged<'c> {
    /// As one failed build with no more history.
    fn new(case: &'c Case, odds: &[f64], model: &Model) -> Self {
        let total: f64 = odds.iter().sum();
        let fit = if case.is_in_repository { total.ln() - model.bystander[case.sort as usize] } else { 0.0 };
        let once = Signals { failures: 1, builders: 1, workers: 1, ..Signals::default() };
        let decision = decide(&Signals { log: case.log, start: Start::OneRange, fit, ..once }, &PARAMETERS);
        let nobody = model.odds_of(PARAMETERS.none_of_these, case.sort);
        let may_name = decision.cause == Cause::Commit && case.is_named;
        let share = if may_name { odds.iter().copied().fold(0.0, f64::max) / (total + nobody) } else { 0.0 };
        let culprit_rank = odds.iter().filter(|other| **other >= odds[case.culprit]).count();
        Self { case, culprit_rank, share, probability: share * decision.probabilities.commit }
    }
}

/// The share of them whose culprit is among the first so many, and their number.
fn ranked_within<'j>(rank: usize, judged: impl Iterator<Item = &'j Judged<'j>>) -> (f64, usize) {
    let ranks = judged.map(|one| one.culprit_rank).collect_vec();
    (ranks.iter().filter(|own| **own <= rank).count() as f64 / ranks.len() as f64, ranks.len())
}

fn report(title: &str, judged: &[&Judged]) {
    let (in_three, cases) = ranked_within(3, judged.iter().copied());
    let at = |from: f64| {
        let (right, named) = ranked_within(1, judged.iter().copied().filter(|one| one.share >= from));
        format!("from {from}: {:.3} / {:.3}", right * named as f64 / cases as f64, 1.0 - right)
    };
    let named = [0.5, 0.55, 0.6, 0.65, 0.7].map(at).join(", ");
    eprintln!("{title} ({cases}): in the first three {in_three:.3}; culprit named / innocent {named}");
}

fn main() -> Result<()> {
    let cases = breakages::read(std::env::args().skip(1))?;
    let judged = held_out_odds(&cases, Judged::new);
    for (file, of_file) in &judged.iter().sorted_by_key(|one| &one.case.file).chunk_by(|one| &one.case.file) {
        let of_file = of_file.collect_vec();
        report(file, &of_file);
        for group in of_file.iter().filter_map(|one| one.case.group.as_ref()).unique() {
            let of_group = of_file.iter().copied().filter(|one| one.case.group.as_ref() == Some(group));
            report(&format!("  {group}"), &of_group.collect_vec());
        }
    }
    let named = judged.iter().filter(|one| one.share >= PARAMETERS.named_from);
    let is_sure = |one: &&Judged| one.probability >= PARAMETERS.sure_from;
    eprintln!("\"Yes\" is right, of so many: {:.3?}", ranked_within(1, named.clone().filter(is_sure)));
    eprintln!("\"Probably\" is right, of so many: {:.3?}", ranked_within(1, named.filter(|one| !is_sure(one))));

    let sorts = [FailureSort::Build, FailureSort::Run, FailureSort::Elsewhere].map(|sort| format!("{sort:?}"));
    println!("# Written by examples/fit_suspects.rs. Each list is for the failure sorts {}.\n", sorts.join(", "));
    print!("{}", toml::to_string(&fit(&cases.iter().collect_vec()))?);
    Ok(())
}
