//! The commits that have broken a builder before, as their reverts proved.

use super::{Feature, features::Sign};
use crate::{
    cause::parameters::LONGEST_RANGE,
    facts::{Commit, Commits},
    streaks::Occurrence,
};

/// So many of a builder's earlier results are searched.
const RESULTS_SEARCHED: usize = 500;

pub struct EarlierCulprit<'h> {
    commit: &'h Commit,
    /// Whether it caused the failure that is now being judged.
    had_this_signature: bool,
}

/// Those whose revert turned the builder of `seen` from red to green.
pub fn earlier_culprits<'h>(seen: Occurrence, commits: &'h Commits) -> Vec<EarlierCulprit<'h>> {
    let entries = &seen.timeline.entries[seen.index.saturating_sub(RESULTS_SEARCHED)..seen.index];
    let mut runs = entries.chunk_by(|a, b| a.build.passed() == b.build.passed()).peekable();
    let mut last_good = None;
    let mut culprits = Vec::new();
    while let Some(run) = runs.next() {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        if first.build.passed() {
            last_good = Some(last.position);
            continue;
        }
        let Some((last_good, next)) = last_good.zip(runs.peek()) else { continue };
        let ended_in = commits.between(last.position, next[0].position).take(LONGEST_RANGE);
        for (_, revert) in ended_in.filter(|(_, commit)| commit.is_revert()) {
            let mut began_in = commits.between(last_good, first.position).take(LONGEST_RANGE);
            if let Some((_, commit)) = began_in.find(|(_, commit)| revert.undoes(commit)) {
                culprits.push(EarlierCulprit { commit, had_this_signature: first.shows(&seen.symptom.signature) });
            }
        }
    }
    culprits
}

/// The strongest sign that the earlier culprits give a commit.
pub fn sign(commit: &Commit, culprits: &[EarlierCulprit]) -> Option<Sign> {
    let alike = culprits.iter().filter(|culprit| !commit.is_revert() && commit.shares_a_file_with(culprit.commit));
    let culprit = alike.max_by_key(|culprit| culprit.had_this_signature)?;
    let feature = match (culprit.had_this_signature, commit.is_reland()) {
        (true, true) => Feature::RelandsACulprit,
        (true, false) => Feature::BrokeThisBefore,
        (false, _) => Feature::BrokeThisBuilder,
    };
    Some(Sign::new(feature, &culprit.commit.revision.to_string()))
}
