//! The change-point test: where a builder's passes divide best into shorter and longer ones.
//!
//! It goes by ranks, so an outlier or a cache hit counts as one pass and no more. Each pass is ranked among its own
//! worker's, so a slow machine that takes more of the work changes nothing.

use itertools::Itertools;

use crate::facts::Build;

#[derive(Clone, Copy)]
pub struct Pass<'b> {
    pub build: &'b Build,
    /// Counts the builder's workers from 0.
    pub worker: usize,
    /// The logarithm of its length, in which a ratio is a difference.
    pub length: f64,
}

#[derive(Clone, Copy)]
pub struct Split {
    /// The place of the first pass after it.
    pub at: usize,
    /// In standard deviations of chance. It is positive if the later passes are longer.
    pub strength: f64,
}

/// One worker's passes, as the split moves back through them.
#[derive(Clone, Copy, Default)]
struct Tally {
    passes: f64,
    after: f64,
    sum_of_squares: f64,
}

/// Every split that leaves at least `fewest` passes on each side, newest first.
pub fn splits(passes: &[Pass], fewest: usize) -> Vec<Split> {
    let scores = rank_scores(passes);
    let workers = passes.iter().map(|pass| pass.worker + 1).max().unwrap_or(0);
    let mut tallies = vec![Tally::default(); workers];
    for (pass, score) in passes.iter().zip(&scores) {
        tallies[pass.worker].passes += 1.0;
        tallies[pass.worker].sum_of_squares += score * score;
    }
    let mut sum = 0.0;
    let mut variance = 0.0;
    let mut splits = Vec::new();
    for at in (fewest..passes.len()).rev() {
        let tally = &mut tallies[passes[at].worker];
        variance -= tally.variance();
        tally.after += 1.0;
        variance += tally.variance();
        sum += scores[at];
        if passes.len() - at >= fewest && variance > 1e-9 {
            splits.push(Split { at, strength: sum / variance.sqrt() });
        }
    }
    splits
}

impl Tally {
    /// Of the sum of the scores after the split, if the order of passes were chance.
    fn variance(self) -> f64 {
        let before = self.passes - self.after;
        self.sum_of_squares * before * self.after / (self.passes * (self.passes - 1.0).max(1.0))
    }
}

/// Each pass's rank among its worker's, from -0.5 to 0.5. Equal lengths share one.
fn rank_scores(passes: &[Pass]) -> Vec<f64> {
    let mut order = (0..passes.len()).collect_vec();
    order.sort_unstable_by(|a, b| {
        let a = passes[*a];
        let b = passes[*b];
        a.worker.cmp(&b.worker).then(a.length.total_cmp(&b.length))
    });
    let mut scores = vec![0.0; passes.len()];
    for own in order.chunk_by(|a, b| passes[*a].worker == passes[*b].worker) {
        let mut shorter = 0;
        for equal in own.chunk_by(|a, b| passes[*a].length == passes[*b].length) {
            let score = (shorter as f64 + equal.len() as f64 / 2.0) / own.len() as f64 - 0.5;
            for place in equal {
                scores[*place] = score;
            }
            shorter += equal.len();
        }
    }
    scores
}
