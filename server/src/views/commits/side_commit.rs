//! "Was it me?" for a commit that is not on a watched branch, and the side builds of any commit.

use std::{cmp::Reverse, sync::Arc};

use fleetwatch_app::model::{Answer, BuildRow, CoverageRow, Reach, Standing};
use fleetwatch_triage::{
    Span,
    facts::{Build, Commit, CommitId},
    status::{SideBasis, SideResult, side_answer, side_result},
    text::count,
};
use itertools::Itertools;

use crate::{
    snapshot::SourceState,
    views::{
        base::{BuilderRef, Lens},
        builds::build,
    },
};

const MOST_BUILDS: usize = 100;

/// The side builds of a commit or of its pull request, newest first.
pub fn builds(lens: Lens, commit: &Commit) -> Vec<BuildRow> {
    let is_its_own = |build: &Build| {
        build.head.tested() == Some(&commit.revision)
            || build.head.pull_request().is_some_and(|number| commit.pull_request() == Some(number))
    };
    let own = all_side_builds(lens).filter(|(_, build)| is_its_own(build));
    let newest = own.sorted_by_key(|(_, build)| Reverse((build.started, build.id))).take(MOST_BUILDS);
    newest.map(|(state, build)| build::row(lens, state, build, &state.held.judgements)).collect()
}

/// A stand-in for a commit that only a side build tells of, such as a hash that was typed into a force form.
pub fn known_only_from_builds(lens: Lens, pull_request: Option<u32>, hash: Option<&str>) -> Option<Commit> {
    let is_meant = |build: &Build| {
        let has_the_hash =
            build.revision().zip(hash).is_some_and(|(revision, start)| revision.as_str().starts_with(start));
        has_the_hash || pull_request.is_some() && build.head.pull_request() == pull_request
    };
    let (_, build) =
        all_side_builds(lens).filter(|(_, build)| is_meant(build)).max_by_key(|(_, build)| build.started)?;
    Some(Commit {
        id: CommitId::new(build.id.source(), build.id.epoch(), 0),
        revision: build.head.tested()?.clone(),
        branch: build.head.branch.clone(),
        seen: build.started,
        title: "A commit that the master has no record of".to_owned(),
        ..Commit::default()
    })
}

fn all_side_builds<'a>(lens: Lens<'a>) -> impl Iterator<Item = (&'a SourceState, &'a Build)> {
    let of_source = |state: &'a Arc<SourceState>| {
        state.held.history.builds().filter(|build| build.is_side()).map(move |build| (&**state, build))
    };
    lens.snapshot.sources.iter().flat_map(of_source)
}

/// The answer, the sentence that goes on from its word, and each builder's result.
pub fn answer(lens: Lens, commit: &Commit, age: Span) -> (Answer, String, Vec<CoverageRow>) {
    let builders = lens.allowed_sources().flat_map(BuilderRef::all_of);
    let with_result = builders.filter_map(|builder| {
        let held = &builder.state.held;
        Some((builder, side_result(commit, builder.track, &held.history, &held.judgements)?))
    });
    let (builders, results): (Vec<_>, Vec<_>) = with_result.unzip();
    let (answer, basis) = side_answer(&results, age);
    let finding = match basis {
        SideBasis::OwnError(number) => {
            format!("it fails on {} with an error that no watched branch has", count(number, "builder"))
        }
        SideBasis::UnexplainedFailure(number) => {
            format!("it fails on {}, and nothing shows whether it is the cause", count(number, "builder"))
        }
        SideBasis::PassedEverywhere(number) => format!("it passed on {}", count(number, "builder")),
        SideBasis::PassedOnSome { passed, builders } => {
            format!("it has passed on {passed} of {}", count(builders, "builder"))
        }
    };
    let rows = builders.into_iter().zip(results).map(|(builder, result)| row(lens, builder, result)).collect();
    (answer, format!("{finding}. It is not on a watched branch, so it has broken nothing for anyone else."), rows)
}

fn row(lens: Lens, builder: BuilderRef, result: SideResult) -> CoverageRow {
    let judgements = &builder.state.held.judgements;
    let (reach, build, note) = match result {
        SideResult::Broke(build) => (Reach::PointsAtIt, Some(build), ""),
        SideResult::FailedLikeABranch(build) => {
            (Reach::Undecided, Some(build), "A watched branch fails in the same way: ")
        }
        SideResult::Undecided(build) => (Reach::Undecided, Some(build), ""),
        SideResult::NotReached(build) => (Reach::NotReached, Some(build), "Infra: "),
        SideResult::Running(build) => (Reach::Running, Some(build), ""),
        SideResult::Queued => (Reach::Queued, None, ""),
        SideResult::Passed(build) => (Reach::Passed, Some(build), ""),
    };
    let error = build.and_then(|build| judgements.verdict_of(build)?.error.as_deref());
    CoverageRow {
        builder: lens.builder_link_with_source(builder),
        reach,
        standing: build.map_or(Standing::Idle, |build| build::standing(build, judgements).0),
        build: build.map(|build| lens.build_label(builder.state, build)),
        note: format!("{note}{}", error.unwrap_or_default()),
    }
}
