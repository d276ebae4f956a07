//! The newest green commit, and what blocks a newer one.

use fleetwatch_app::model::{Blocker, Green};
use fleetwatch_triage::{Cause, State, facts::Build, status::Record};

use super::{
    BuilderRef, Lens,
    branch_results::{self, BranchResults},
    commit, summary,
};

pub fn newest(lens: Lens) -> Green {
    branch_results::in_view(lens).map(|results| newest_on(lens, &results)).unwrap_or_default()
}

pub(super) fn newest_on(lens: Lens, results: &BranchResults) -> Green {
    let BranchResults { branch, records, .. } = results;
    let place = results.newest_green();
    let head = branch.commits.len() - 1;
    // The builder that is furthest behind holds it back, and so does any that has failed since it was last good.
    let next_of = |record: &Record| record.is_good.iter().rposition(|good| *good).map_or(0, |place| place + 1);
    let hindmost = records.iter().map(|(_, record)| next_of(record)).min();
    let mut blockers = Vec::new();
    for (builder, record) in records {
        let next = next_of(record);
        let later = &record.builds[next..];
        let is_stopped = builder.status.cause.is_some() || later.iter().flatten().any(|build| build.failed());
        if next <= head && (Some(next) == hindmost || is_stopped) {
            blockers.push((next, blocker(lens, *builder, later)));
        }
    }
    blockers.sort_by_key(|(next, _)| *next);
    let commit = place.map(|place| branch.commits[place].1);
    Green {
        revision: commit.map(|commit| commit.revision.as_str().to_owned()),
        branch: Some(results.branch_name().to_string()),
        behind_commits: place.map(|place| head - place),
        blocked_by: blockers.into_iter().map(|(_, blocker)| blocker).collect(),
        builders: records.len(),
        commit: commit.map(|commit| commit::view(lens, commit)),
    }
}

/// `later` are its builds since the last commit that is good on it.
fn blocker(lens: Lens, builder: BuilderRef, later: &[Option<&Build>]) -> Blocker {
    let held = &builder.state.held;
    let is_broken = |build: &&&Build| matches!(held.judgements.cause_of(build), Some(Cause::Commit | Cause::Unknown));
    let broken = later.iter().flatten().find(is_broken);
    let incident = match broken {
        Some(build) => held.judgements.of(build).and_then(|judged| held.incidents.get(*judged.incidents.first()?)),
        None => builder.incident(),
    };
    let reason = match (incident, builder.status.state) {
        (Some(incident), _) => incident.title.clone(),
        (None, State::Passing) if broken.is_none() => "It has not built a newer commit yet".to_owned(),
        (None, _) => summary::of(lens, builder).label().to_owned(),
    };
    let builder = lens.builder_link(builder.state, builder.id());
    Blocker { builder: builder.text, link: builder.href, reason, incident: incident.map(|incident| incident.id) }
}
