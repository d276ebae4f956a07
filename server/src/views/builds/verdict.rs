//! A verdict, how it was reached, and the commits behind it.

use anyhow::Result;
use fleetwatch_app::model::{Blame, CandidateRow, CandidateView, FactorRow, VerdictView, Working};
use fleetwatch_triage::{
    cause::{Candidate, PARAMETERS, Verdict, decide, what_would_change},
    facts::{BranchName, Commit, Revision},
};

use super::{
    commit,
    reasons::{evidence, factor_sentence, tie_phrase, what_if_phrase},
};
use crate::{snapshot::SourceState, store::Store, views::base::Lens};

const MOST_IN_RANGE: usize = 100;

pub fn view(lens: Lens, verdict: &Verdict) -> VerdictView {
    VerdictView {
        cause: verdict.cause,
        kind: verdict.kind,
        confidence: verdict.confidence,
        error: verdict.error.clone(),
        evidence: evidence(verdict),
        hint: verdict.hint(&lens.config.rules).map(str::to_owned),
        suspects: verdict.suspects.iter().map(|hash| hash.as_str().to_owned()).collect(),
        suspect_is_sure: verdict.suspect_is_sure,
        candidates: verdict.candidates.iter().map(|one| candidate(one, verdict)).collect(),
        fixed_by: verdict.fixed_by.as_ref().map(|hash| hash.as_str().to_owned()),
        corrected: verdict.overruled.is_some(),
    }
}

pub async fn blame(lens: Lens<'_>, store: &Store, state: &SourceState, verdict: &Verdict) -> Result<Blame> {
    let branch = verdict.range.as_ref().map_or(&state.held.history.branches().main, |range| &range.branch);
    let find = async |revision| find_commit(store, state, revision, branch).await;
    let mut blame = Blame { is_sure: verdict.suspect_is_sure, ..Blame::default() };
    for one in &verdict.candidates {
        let Some(commit) = find(&one.revision).await? else { continue };
        let is_named = verdict.suspects.contains(&one.revision);
        blame.candidates.push(CandidateRow {
            commit: commit::view(lens, &commit),
            is_named,
            odds: candidate(one, verdict),
        });
    }
    if let Some(fix) = &verdict.fixed_by {
        blame.fixed_by = find(fix).await?.map(|commit| commit::view(lens, &commit));
    }
    let Some(range) = &verdict.range else { return Ok(blame) };
    blame.range_size = range.count;
    if let Some((first, last)) = find(&range.first).await?.zip(find(&range.last).await?) {
        let commits = store.commit_range(&first, &last, MOST_IN_RANGE).await?;
        blame.range = commits.iter().map(|commit| commit::view(lens, commit)).collect();
    }
    Ok(blame)
}

/// `None` for a verdict that was not weighed: a person's, or one on a worker's absence.
pub fn working(verdict: &Verdict) -> Option<Working> {
    let signals = verdict.signals.as_ref()?;
    let decision = decide(signals, &PARAMETERS);
    let factors = decision.factors.iter().map(|weighed| FactorRow {
        sentence: factor_sentence(weighed.factor, signals),
        weights: weighed.weights.each().map(|(_, weight)| weight),
    });
    let turns = what_would_change(signals, &PARAMETERS).into_iter();
    Some(Working {
        factors: factors.collect(),
        probabilities: decision.probabilities.each().map(|(_, probability)| probability),
        decided_from: PARAMETERS.decided_from,
        would_change: turns.map(|(event, cause)| (what_if_phrase(event), cause)).collect(),
    })
}

fn candidate(candidate: &Candidate, verdict: &Verdict) -> CandidateView {
    let mut reasons: Vec<_> = candidate.ties.iter().map(|tie| format!("It {}.", tie_phrase(tie))).collect();
    if verdict.corrected_culprit() == Some(&candidate.revision) {
        reasons.push("A person named it as the culprit.".to_owned());
    } else if reasons.is_empty() {
        reasons.push("It is in the range where the failure began.".to_owned());
    }
    CandidateView { revision: candidate.revision.as_str().to_owned(), probability: candidate.probability, reasons }
}

/// The commit on `branch`, or else where the master first saw it.
pub async fn find_commit(
    store: &Store,
    state: &SourceState,
    revision: &Revision,
    branch: &BranchName,
) -> Result<Option<Commit>> {
    let commits = &state.held.history.commits;
    match commits.position_on(revision, branch).and_then(|position| commits.at(position)) {
        Some(held) => Ok(Some(held.clone())),
        None => store.commit(state.held.source, revision, branch).await,
    }
}
