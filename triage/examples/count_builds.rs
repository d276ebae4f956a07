//! Counts the builds that it takes to settle real breakages, with cross-validated weights and by plain bisection.
//!
//! `cargo run -p fleetwatch-triage --example count_builds -- FILE...` reads the same files as `fit_suspects`.

#[path = "common/breakages.rs"]
#[expect(dead_code, reason = "only the other example reports on each group of cases")]
mod breakages;

use anyhow::Result;
use fleetwatch_triage::experiments::{SETTLED_FROM, best_split};
use itertools::Itertools;

/// How many builds it takes until one commit has enough of the odds, and whether that commit is the culprit.
fn settle(mut odds: &[f64], mut culprit: usize) -> (usize, bool) {
    for builds in 0.. {
        let likeliest = odds.iter().position_max_by(|a, b| a.total_cmp(b)).unwrap_or_default();
        let is_settled = odds[likeliest] >= SETTLED_FROM * odds.iter().sum::<f64>();
        match best_split(odds, |_| 1.0).filter(|_| !is_settled) {
            None => return (builds, likeliest == culprit),
            Some(place) if culprit <= place => odds = &odds[..=place],
            Some(place) => {
                odds = &odds[place + 1..];
                culprit -= place + 1;
            }
        }
    }
    unreachable!("each build leaves fewer commits")
}

fn main() -> Result<()> {
    let cases = breakages::read(std::env::args().skip(1))?;
    let results = breakages::held_out_odds(&cases, |case, odds, _| {
        (&case.file, (settle(odds, case.culprit), settle(&vec![1.0; odds.len()], case.culprit)))
    });
    for (file, results) in results.into_iter().into_group_map().into_iter().sorted() {
        let mean = |sum: usize| sum as f64 / results.len() as f64;
        let builds = mean(results.iter().map(|((builds, _), _)| builds).sum());
        let right = mean(results.iter().filter(|((_, is_right), _)| *is_right).count());
        let plain = mean(results.iter().map(|(_, (builds, _))| builds).sum());
        println!("{file}: {builds:.2} builds, right in {right:.3}; plain bisection takes {plain:.2}");
    }
    Ok(())
}
