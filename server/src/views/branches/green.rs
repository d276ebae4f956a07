//! The newest green commit, and why no newer one is green.

use std::ops::Range;

use fleetwatch_app::model::{Blocker, Green, NewerCommits};
use fleetwatch_triage::{
    IncidentId, State,
    status::{CommitState, Gap, Record, Requirement, newest_green, obstacle_at},
};
use itertools::Itertools;

use super::branch_results::{self, BranchResults};
use crate::{
    snapshot::SourceState,
    views::{
        base::{BuilderRef, Lens},
        builds::commit,
        present::{problems::gap_phrase, summary},
    },
};

const MOST_STRETCHES: usize = 20;

/// With `allow_infra`, builders that infra keeps from reporting block only with a breakage that they have shown.
pub fn newest(lens: Lens, allow_infra: bool) -> Green {
    match branch_results::in_view(lens) {
        Some(results) => newest_on(lens, &results, allow_infra),
        None => Green { not_known: still_loading(lens), ..Green::default() },
    }
}

pub fn newest_on(lens: Lens, results: &BranchResults, allow_infra: bool) -> Green {
    let BranchResults { branch, records, .. } = results;
    let requirements = results.requirements(allow_infra);
    let not_known = still_loading(lens);
    let place = newest_green(&requirements).filter(|_| not_known.is_none());
    let newer = place.map_or(0, |place| place + 1)..branch.commits.len();
    let commit = place.map(|place| branch.commits[place].1);
    let left_out = records.iter().zip(&requirements).filter(|(_, (_, requirement))| *requirement != Requirement::Good);
    Green {
        revision: commit.map(|commit| commit.revision.as_str().to_owned()),
        branch: Some(branch.name().to_string()),
        behind_commits: place.map(|_| newer.len()),
        age: commit.map(|commit| lens.snapshot.taken - commit.seen),
        blocked_by: blockers(lens, results, &requirements, newer.clone()),
        newer: stretches(lens, results, &requirements, newer),
        left_out: left_out.map(|((builder, _), _)| builder.name().to_owned()).collect(),
        builders: records.len(),
        commit: commit.map(|commit| commit::view(lens, commit)),
        not_known,
    }
}

/// A builder that is not loaded yet may be red.
fn still_loading(lens: Lens) -> Option<String> {
    let is_loading = |state: &&SourceState| state.held.history.lacks_results() || state.held.history.tracks.is_empty();
    lens.sources().find(is_loading).map(|state| gap_phrase(lens, state, Gap::LoadingResults))
}

/// The builders on which the next commit is not good, and those that have failed on a later one.
fn blockers(
    lens: Lens,
    results: &BranchResults,
    requirements: &[(&Record, Requirement)],
    newer: Range<usize>,
) -> Vec<Blocker> {
    let blocker = |((builder, record), (_, requirement)): (&(BuilderRef, Record), &(_, Requirement))| {
        let mut unmet = newer.clone().filter(|place| !record.meets(*requirement, *place));
        let place = unmet.find(|place| *place == newer.start || record.states[*place] < CommitState::Skipped)?;
        Some((place, blocker(lens, *builder, record, place)))
    };
    let all = results.records.iter().zip(requirements).filter_map(blocker);
    all.sorted_by_key(|(place, _)| *place).map(|(_, blocker)| blocker).collect()
}

/// The commits that follow the green one, in stretches that have one reason.
fn stretches(
    lens: Lens,
    results: &BranchResults,
    requirements: &[(&Record, Requirement)],
    newer: Range<usize>,
) -> Vec<NewerCommits> {
    let revision = |place: usize| results.branch.commits[place].1.revision.as_str().to_owned();
    let obstacles = newer.filter_map(|place| Some((place, obstacle_at(requirements, place)?)));
    let by_reason = obstacles.chunk_by(|(_, obstacle)| *obstacle);
    let stretches = by_reason.into_iter().filter_map(|(obstacle, stretch)| {
        let (first, last) = stretch.map(|(place, _)| place).minmax().into_option()?;
        let (builder, record) = &results.records[obstacle.builder];
        let blocker = blocker(lens, *builder, record, first);
        Some(NewerCommits { first: revision(first), last: revision(last), commits: last + 1 - first, blocker })
    });
    stretches.take(MOST_STRETCHES).collect()
}

/// Why the commit at `place` is not good on a builder.
pub fn blocker(lens: Lens, builder: BuilderRef, record: &Record, place: usize) -> Blocker {
    let (reason, incident) = reason(lens, builder, record, place);
    let link = lens.builder_link(builder.state, builder.id());
    Blocker { builder: link.text, source: builder.state.source.name.clone(), link: link.href, reason, incident }
}

fn reason(lens: Lens, builder: BuilderRef, record: &Record, place: usize) -> (String, Option<IncidentId>) {
    let held = &builder.state.held;
    let judgement = record.failure_behind(place).and_then(|build| held.judgements.of(build));
    let incident = judgement.and_then(|judged| held.incidents.after_merges(*judged.incidents.first()?));
    let failure =
        incident.map(|incident| incident.title.as_str()).or(judgement.map(|judged| judged.verdict.kind.label()));
    let failure = failure.unwrap_or("A failure");
    let reason = match (record.states[place], builder.status.state) {
        (CommitState::Broken | CommitState::NotReached, _) => failure.to_owned(),
        (CommitState::InDoubt, _) => format!("{failure}, which a commit may have caused"),
        (CommitState::Skipped, _) => "It skipped a change that was then reverted or fixed".to_owned(),
        (_, State::Offline | State::Stalled) => {
            let summary = summary::of(lens, builder);
            return (summary.reason.clone().unwrap_or_else(|| summary.label().to_owned()), summary.incident);
        }
        _ if builder.track.running().next().is_some() => "Its next build is still running".to_owned(),
        _ => "It has not built a newer commit yet".to_owned(),
    };
    (reason, incident.map(|incident| incident.id))
}
