//! The features that a commit has when a failure begins, and their weights.

use std::{collections::BTreeMap, sync::LazyLock};

use serde::{Deserialize, Serialize};

use super::{BuilderSubject, Feature, Layout, Named, change::Change, features::Sign};
use crate::{
    cause::parameters::{BUILDER_BESIDE_A_LOCATION, ByPlace, prior_weight},
    facts::Commit,
};

pub static MODEL: LazyLock<Model> =
    LazyLock::new(|| toml::from_str(include_str!("../../../data/suspects.toml")).expect("every story reads the model"));

/// Each has weights of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FailureSort {
    /// Something in one of the repository's projects would not compile or link.
    Build,
    /// A test or a program failed there.
    Run,
    /// It names nothing in the repository's projects.
    #[default]
    Elsewhere,
}

/// What `examples/fit_suspects.rs` has learnt. Each list has a number for each [`FailureSort`].
#[derive(Default, Serialize, Deserialize)]
pub struct Model {
    /// The log of an innocent commit's mean odds, which turns a score into a likelihood ratio.
    pub bystander: [f64; 3],
    /// What is added to each feature's prior weight.
    pub adjustments: BTreeMap<Feature, [f64; 3]>,
}

impl Model {
    /// The log of how much likelier a commit with this feature is to be the culprit.
    pub fn weight(&self, feature: Feature, sort: FailureSort) -> f64 {
        prior_weight(feature) + self.adjustments.get(&feature).map_or(0.0, |by_sort| by_sort[sort as usize])
    }

    /// Odds that are given beside an average innocent commit's, on the scale of the scores.
    pub fn odds_of(&self, odds: ByPlace, sort: FailureSort) -> f64 {
        if sort == FailureSort::Elsewhere { odds.outside } else { odds.inside * self.bystander[sort as usize].exp() }
    }

    pub fn score<'s>(&self, signs: impl IntoIterator<Item = &'s Sign>, sort: FailureSort) -> f64 {
        signs.into_iter().map(|sign| sign.value * self.weight(sign.feature, sort)).sum()
    }
}

/// The signs of each commit in `range`, from the failure, the builders and the commit itself.
pub fn signs_at_start(named: &Named, builders: &BuilderSubject, range: &[&Commit], layout: &Layout) -> Vec<Vec<Sign>> {
    let changes: Vec<_> = range.iter().map(|commit| Change::new(commit, layout)).collect();
    let mut signs = named.signs(&changes);
    let strength = if named.is_in_repository() { BUILDER_BESIDE_A_LOCATION } else { 1.0 };
    for (signs, of_builders) in signs.iter_mut().zip(builders.signs(&changes, layout)) {
        signs.extend(of_builders.into_iter().map(|sign| Sign { value: sign.value * strength, ..sign }));
    }
    signs
}
