//! What one source's builds and incidents say of a commit.

use std::sync::Arc;

use anyhow::Result;
use fleetwatch_app::model::{Coverage, Reach, Standing};
use fleetwatch_triage::{
    Cause, Span, State,
    cause::{CommitRange, Verdict, parameters::IN_DOUBT_FROM},
    facts::{Build, Commit, Commits, Position, Revision, Track},
    incidents::{Affected, Incident, Judgements},
    text::list,
};
use itertools::Itertools;

use super::{
    BuilderRef, Lens,
    build::{self, standing},
    reply::Subject,
};
use crate::{
    snapshot::SourceState,
    store::{Judged, Store},
};

pub struct Trail<'a> {
    pub state: &'a SourceState,
    /// The incidents that name it first, and those that have it in range.
    pub blamed: Vec<&'a Incident>,
    pub possible: Vec<&'a Incident>,
    pub builders: Vec<Coverage>,
    /// The failed build that a reply is about.
    pub subject: Option<Subject<'a>>,
    pub revert: Option<Revision>,
}

/// A commit in one source's history.
struct Placed<'a> {
    commit: &'a Commit,
    position: Position,
    commits: &'a Commits,
    /// Ranges that hold it, and whose ends are not among `commits`.
    long_ranges: Vec<CommitRange>,
}

/// `asked` is the build that the commit's author was told of. `None` if its source is no longer configured.
pub async fn of<'a>(
    lens: Lens<'a>,
    store: &Store,
    commit: &Commit,
    asked: Option<(BuilderRef<'a>, u32)>,
) -> Result<Option<Trail<'a>>> {
    let Some(state) = lens.snapshot.source(commit.id.source()) else { return Ok(None) };
    let held = &state.held;
    let is_held = held.history.commits.position(&commit.revision).is_some();
    let commits = if is_held { held.history.commits.clone() } else { Arc::new(store.commits_around(commit).await?) };
    let Some(position) = commits.position_on(&commit.revision, &commit.branch) else { return Ok(None) };
    let mut placed = Placed { commit, position, commits: &commits, long_ranges: Vec::new() };

    let mut blamed = Vec::new();
    let mut possible = Vec::new();
    for incident in held.incidents.lasting_until(commit.seen - Span::DAY).filter(|incident| incident.is_breakage()) {
        if !is_held && let Some(range) = &incident.verdict.range {
            placed.look_up_long_range(range, store).await?;
        }
        match placed.reach(&incident.verdict) {
            Reach::PointsAtIt => blamed.push(incident),
            Reach::Undecided => possible.push(incident),
            _ => {}
        }
    }
    let builders = if is_held {
        let row = |builder: BuilderRef| coverage(lens, builder, builder.track.builds(), &held.judgements, &placed);
        BuilderRef::all_of(state).filter_map(row).collect()
    } else {
        stored_coverage(lens, store, state, &blamed, &placed).await?
    };

    let broken = blamed.iter().filter_map(|incident| incident.builders.first());
    // An incident's range can be wider than that of the builder that it broke first.
    let in_doubt = possible.iter().flat_map(|incident| &incident.builders);
    let in_doubt = in_doubt.filter(|hit| !is_held || placed.is_new_in_first_failure(state, hit));
    let first_hit = broken.chain(in_doubt).find_map(|hit| Some((BuilderRef::of(state, hit.builder)?, hit.first?.1)));
    let mut subject = None;
    if let Some((builder, number)) = asked.or(first_hit)
        && builder.source() == held.source
        && let Some((build, judgements)) = build::find(store, builder, number, None).await?
        && let Some(verdict) = judgements.verdict_of(&build).cloned()
    {
        subject = Some(Subject { builder, reach: placed.reach(&verdict), build, verdict });
    }
    let revert = commits.after(position).map(|(_, later)| later).find(|later| later.undoes(commit));
    let revert = revert.map(|revert| revert.revision.clone());
    Ok(Some(Trail { state, blamed, possible, builders, subject, revert }))
}

/// For a commit that is too old for its builds to be held.
async fn stored_coverage(
    lens: Lens<'_>,
    store: &Store,
    state: &SourceState,
    blamed: &[&Incident],
    placed: &Placed<'_>,
) -> Result<Vec<Coverage>> {
    let hits = blamed.iter().flat_map(|incident| &incident.builders);
    let first_failures = hits.filter_map(|hit| hit.first).map(|(id, _)| id).collect_vec();
    let Judged { builds, judgements } =
        lens.snapshot.with_branches(store.first_results_with(placed.commit, &first_failures).await?);
    let by_builder = builds.into_iter().into_group_map_by(|build| build.builder);
    let row = |builder: BuilderRef| coverage(lens, builder, by_builder.get(&builder.id())?, &judgements, placed);
    Ok(BuilderRef::all_of(state).filter_map(row).collect())
}

fn coverage(
    lens: Lens,
    builder: BuilderRef,
    builds: &[Build],
    judgements: &Judgements,
    placed: &Placed,
) -> Option<Coverage> {
    let state = builder.state;
    let with_it = builds
        .iter()
        .filter_map(|build| Some((placed.position_of(build)?, build)))
        .sorted_by_key(|(position, build)| (*position, build.id));
    let (results, others): (Vec<_>, Vec<_>) = with_it.map(|(_, build)| build).partition(|build| build.has_result());
    let reach = |build: &Build| match judgements.verdict_of(build) {
        // With no result before it, the failure may have begun at any commit up to this one.
        Some(verdict) if verdict.start_is_open() && builder.track.is_oldest_result(build) => Reach::Undecided,
        Some(verdict) => placed.reach(verdict),
        None => Reach::FailsOtherwise,
    };
    // A breakage can hide behind an earlier one for some builds.
    let pointing = results.iter().find(|build| reach(build) == Reach::PointsAtIt);
    // A build that a machine broke says nothing about the code.
    let on_the_code = || results.iter().find(|build| judgements.cause_of(build) != Some(Cause::Infra));
    let telling = pointing.or_else(on_the_code).or(results.first());
    let running = others.iter().find(|build| build.ending.is_none());
    let its_branch = state.held.history.branches().watched(&placed.commit.branch);
    let on_its_branch = builder.track.latest(Track::ALWAYS_HELD).iter().any(|build| build.branch == its_branch);
    let (reach, note) = match (telling, builder.status.state) {
        (Some(build), _) if build.passed() => (Reach::Passed, String::new()),
        (Some(build), _) => {
            let verdict = judgements.verdict_of(build);
            let error = verdict.map(|found| found.error.as_deref().unwrap_or(found.kind.label())).unwrap_or_default();
            let note = match reach(build) {
                Reach::FailsOtherwise => format!("{}: {error}", standing(build, judgements).1),
                _ => error.to_owned(),
            };
            (reach(build), note)
        }
        (None, State::Inactive) => return None,
        _ if builder.track.builds().is_empty() => return None,
        _ if running.is_some() => (Reach::Running, String::new()),
        _ if !on_its_branch => (Reach::NotTriggered, "It builds another branch".to_owned()),
        _ if !builder.track.builder.is_triggered_by(placed.commit) => {
            (Reach::NotTriggered, format!("It watches {}", list(&builder.track.builder.projects, 8)))
        }
        (None, State::Offline | State::Stalled) => (Reach::Offline, String::new()),
        _ if builder.track.builder.queue.is_some() => (Reach::Queued, String::new()),
        _ => (Reach::Queued, "No request is waiting".to_owned()),
    };
    let build = telling.or(running).copied();
    Some(Coverage {
        builder: lens.builder_link(state, builder.id()),
        reach,
        standing: build.map_or(Standing::Idle, |build| standing(build, judgements).0),
        build: build.map(|build| lens.build_label(state, build)),
        note,
    })
}

impl Placed<'_> {
    /// The position of a build's revision, if that is this commit or a later one on its branch.
    fn position_of(&self, build: &Build) -> Option<Position> {
        let position = self.commits.position_of(build).filter(|_| build.started >= self.commit.seen)?;
        (position >= self.position && self.commits.at(position)?.follows_line_of(self.commit)).then_some(position)
    }

    /// Whether the builder's first failure has this commit, and its last pass before that did not.
    fn is_new_in_first_failure(&self, state: &SourceState, hit: &Affected) -> bool {
        let Some(track) = state.held.history.track(hit.builder) else { return false };
        let Some(failure) = hit.first.and_then(|(id, _)| track.build(id)) else { return false };
        let mut passes = track.builds().iter().filter(|build| build.id < failure.id && build.passed());
        self.position_of(failure).is_some() && passes.all(|pass| self.position_of(pass).is_none())
    }

    fn is_in(&self, range: &CommitRange) -> bool {
        let [first, last] = [&range.first, &range.last].map(|end| self.commits.position_on(end, &range.branch));
        let on_its_branch = |end| self.commits.at(end).is_some_and(|end| end.follows_line_of(self.commit));
        match last.or(first) {
            Some(end) => {
                on_its_branch(end) && (first.unwrap_or(0)..=last.unwrap_or(Position::MAX)).contains(&self.position)
            }
            None => self.long_ranges.contains(range),
        }
    }

    /// Notes whether it is in a range that may begin before the commits in view and end after them.
    async fn look_up_long_range(&mut self, range: &CommitRange, store: &Store) -> Result<()> {
        if range.count > self.commits.after(self.position).count() && self.commits.position(&range.last).is_none() {
            let first = store.commit(self.commit.id.source(), &range.first, &range.branch).await?;
            let last = store.commit(self.commit.id.source(), &range.last, &range.branch).await?;
            if let Some((first, last)) = first.zip(last)
                && (first.id..=last.id).contains(&self.commit.id)
                && last.follows_line_of(self.commit)
            {
                self.long_ranges.push(range.clone());
            }
        }
        Ok(())
    }

    fn reach(&self, verdict: &Verdict) -> Reach {
        let revision = &self.commit.revision;
        let is_open_question = matches!(verdict.cause, Cause::Commit | Cause::Unknown) && !verdict.culprit_is_known();
        let is_in_range = || verdict.range.as_ref().is_some_and(|range| self.is_in(range));
        if verdict.suspects.first() == Some(revision) {
            Reach::PointsAtIt
        } else if verdict.probability_of(revision) >= IN_DOUBT_FROM || is_open_question && is_in_range() {
            Reach::Undecided
        } else {
            Reach::FailsOtherwise
        }
    }
}
