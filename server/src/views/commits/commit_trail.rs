//! Loads what one source's builds and incidents say of a commit.

use std::sync::Arc;

use anyhow::Result;
use fleetwatch_app::model::{CoverageRow, Reach, Standing};
use fleetwatch_triage::{
    Span,
    cause::CommitRange,
    facts::{Commit, Revision},
    incidents::{Incident, Judgements},
    status::{Coverage, Evidence, Exemption, PlacedCommit, Wait},
    text::list,
};
use itertools::Itertools;

use super::reply::Subject;
use crate::{
    snapshot::SourceState,
    store::{Judged, Store},
    views::{
        base::{BuilderRef, Lens},
        builds::build::{self, standing},
    },
};

pub struct Trail<'a> {
    pub state: &'a SourceState,
    pub evidence: Evidence<'a>,
    pub builders: Vec<CoverageRow>,
    /// The failed build that a reply is about.
    pub subject: Option<Subject<'a>>,
    pub revert: Option<Revision>,
}

/// The build that a commit's author was told of.
pub struct AskedBuild {
    pub source: String,
    pub builder: String,
    pub number: u32,
}

/// `None` if its source is no longer configured.
pub async fn of<'a>(
    lens: Lens<'a>,
    store: &Store,
    commit: &Commit,
    asked: Option<&AskedBuild>,
) -> Result<Option<Trail<'a>>> {
    let Some(state) = lens.snapshot.source(commit.id.source()) else { return Ok(None) };
    let held = &state.held;
    let is_held = held.history.commits.position(&commit.revision).is_some();
    let commits = if is_held { held.history.commits.clone() } else { Arc::new(store.commits_around(commit).await?) };
    let branch = held.history.branches().watched(&commit.branch);
    let Some(mut placed) = branch.and_then(|branch| PlacedCommit::new(commit, branch, &commits)) else {
        return Ok(None);
    };

    let stored = if is_held { Judged::default() } else { load_old_results(lens, store, state, &mut placed).await? };
    let judgements = if is_held { &held.judgements } else { &stored.judgements };
    let stored_builds = stored.builds.iter().cloned().into_group_map_by(|build| build.builder);
    let coverage = BuilderRef::all_of(state).filter_map(|builder| {
        let builds = if is_held { builder.track.builds() } else { stored_builds.get(&builder.id())? };
        Some((builder, placed.coverage(builder.track, builder.status, builds, judgements)?))
    });
    let (builders, coverage): (Vec<_>, Vec<_>) = coverage.unzip();
    let evidence = Evidence::new(&placed, &coverage, &held.incidents, state.gap(lens.snapshot.taken));

    let asked = asked.filter(|asked| asked.source == state.source.name);
    let asked = asked.and_then(|asked| Some((lens.find_builder(&asked.source, &asked.builder)?, asked.number)));
    let first_blamed = evidence.blamed.iter().filter_map(|incident| incident.builders.first());
    let first_blamed = first_blamed.filter_map(|hit| Some((BuilderRef::of(state, hit.builder)?, hit.first?.1)));
    let in_doubt = builders.iter().zip(&coverage).filter_map(|(builder, coverage)| match coverage {
        Coverage::InRange(build, _) => Some((*builder, build.number)),
        _ => None,
    });
    let mut subject = None;
    if let Some((builder, number)) = asked.or_else(|| first_blamed.chain(in_doubt).next())
        && let Some((build, judgements)) = build::find(store, builder, number, None).await?
        && let Some(judgement) = judgements.of(&build)
    {
        let bearing = placed.bearing(Some(judgement));
        subject = Some(Subject {
            builder,
            bearing,
            verdict: judgement.verdict.clone(),
            build,
            was_asked_about: asked.is_some(),
        });
    }
    let rows = builders.iter().zip(&coverage).map(|(builder, coverage)| row(lens, *builder, coverage, judgements));
    let revert = placed.revert().map(|revert| revert.revision.clone());
    Ok(Some(Trail { state, evidence, builders: rows.collect(), subject, revert }))
}

/// For a commit that is too old for its builds to be held: each builder's first result, and where breakages began.
async fn load_old_results(
    lens: Lens<'_>,
    store: &Store,
    state: &SourceState,
    placed: &mut PlacedCommit<'_>,
) -> Result<Judged> {
    let commit = placed.commit;
    let mut first_failures = Vec::new();
    let is_near = |incident: &&Incident| incident.is_breakage() && incident.opened < commit.seen + Span::days(14);
    for incident in state.held.incidents.lasting_until(commit.seen).filter(is_near) {
        if let Some(range) = &incident.verdict.range
            && spans_all_in_view(range, placed, store).await?
        {
            placed.long_ranges.push(range.clone());
        }
        if incident.opened < commit.seen + Span::DAY {
            first_failures.extend(incident.builders.iter().filter_map(|hit| hit.first).map(|(id, _)| id));
        }
    }
    Ok(lens.snapshot.with_branches(store.first_results_with(commit, &first_failures).await?))
}

/// Whether a range begins before the commits in view and ends after them.
async fn spans_all_in_view(range: &CommitRange, placed: &PlacedCommit<'_>, store: &Store) -> Result<bool> {
    let PlacedCommit { commit, commits, position, .. } = placed;
    if range.count <= commits.after(*position).count() || commits.position(&range.last).is_some() {
        return Ok(false);
    }
    let first = store.commit(commit.id.source(), &range.first, &range.branch).await?;
    let last = store.commit(commit.id.source(), &range.last, &range.branch).await?;
    Ok(first
        .zip(last)
        .is_some_and(|(first, last)| (first.id..=last.id).contains(&commit.id) && last.follows_line_of(commit)))
}

fn row(lens: Lens, builder: BuilderRef, coverage: &Coverage, judgements: &Judgements) -> CoverageRow {
    let build = coverage.build();
    let verdict = build.and_then(|build| judgements.verdict_of(build));
    let error = verdict.map(|found| found.error.as_deref().unwrap_or(found.kind.label())).unwrap_or_default();
    let other_failure = |build| format!("{}: {error}", standing(build, judgements).1);
    let (reach, note) = match *coverage {
        Coverage::Broke(_) => (Reach::PointsAtIt, error.to_owned()),
        Coverage::InRange(..) => (Reach::Undecided, error.to_owned()),
        Coverage::NotReached(build, _) => (Reach::NotReached, other_failure(build)),
        Coverage::Passed(build) if build.failed() => (Reach::FailsOtherwise, other_failure(build)),
        Coverage::Passed(_) => (Reach::Passed, String::new()),
        Coverage::Pending(Wait::Running(_)) => (Reach::Running, String::new()),
        Coverage::Pending(Wait::Queued) => (Reach::Queued, String::new()),
        Coverage::Pending(Wait::NotRequested) => (Reach::Queued, "No request is waiting".to_owned()),
        Coverage::Pending(Wait::Offline) => (Reach::Offline, String::new()),
        Coverage::NotAffected(Exemption::RevertedFirst(_)) => (Reach::RevertedFirst, String::new()),
        Coverage::NotAffected(Exemption::OtherBranch) => (Reach::NotTriggered, "It builds another branch".to_owned()),
        Coverage::NotAffected(Exemption::CommitUnknown) => {
            (Reach::NotTriggered, "Its builds do not say which commit they are of".to_owned())
        }
        Coverage::NotAffected(Exemption::NotTriggered) => {
            (Reach::NotTriggered, format!("It watches {}", list(&builder.track.builder.projects, 8)))
        }
    };
    CoverageRow {
        builder: lens.builder_link_with_source(builder),
        reach,
        standing: build.map_or(Standing::Idle, |build| standing(build, judgements).0),
        build: build.map(|build| lens.build_label(builder.state, build)),
        note,
    }
}
