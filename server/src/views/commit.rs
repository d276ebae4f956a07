//! "Was it me?": what each builder made of a commit, and whether any failure points at it.

use std::sync::Arc;

use anyhow::Result;
use fleetwatch_app::{
    model::{CommitPage, CommitView, Coverage, Link, Reach, Standing},
    web_url,
};
use fleetwatch_triage::{
    Cause, Span, State,
    cause::{CommitRange, Verdict, parameters::IN_DOUBT_FROM},
    facts::{Build, Commit, Commits, Position},
    incidents::{Affected, Incident, Judgements},
    text::list,
};
use itertools::Itertools;

use super::{
    BuilderRef, Lens, answer::answer, build, build::standing, incident, markdown::markdown_text, reply, reply::Subject,
};
use crate::snapshot::SourceState;
use crate::store::{Judged, Store};

/// A commit in one source's history.
struct Placed<'a> {
    commit: &'a Commit,
    position: Position,
    commits: &'a Commits,
    /// Ranges that hold it, and whose ends are not among `commits`.
    long_ranges: Vec<CommitRange>,
}

pub fn view(lens: Lens, commit: &Commit) -> CommitView {
    let url = web_url(&commit.link);
    let repository = url.as_deref().and_then(|url| url.split_once("/commit/")).map(|(repository, _)| repository);
    CommitView {
        revision: commit.revision.as_str().to_owned(),
        title: commit.title.clone(),
        author: commit.author.clone(),
        seen: commit.seen,
        link: lens.links.commit(commit.revision.as_str()),
        pull_request: commit.pull_request(),
        pull_request_url: repository
            .zip(commit.pull_request())
            .map(|(repository, number)| format!("{repository}/pull/{number}")),
        url,
    }
}

/// The commits that a revision, a start of one or a pull request's number stands for.
pub async fn find(lens: Lens<'_>, store: &Store, text: &str) -> Result<Vec<Commit>> {
    let text = text.trim().trim_start_matches('#').to_lowercase();
    let mut commits = match text.parse() {
        Ok(number) => store.commits_of_pull_request(number).await?,
        Err(_) => Vec::new(),
    };
    if commits.is_empty() && text.len() >= 7 && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        commits = store.commits_starting(&text).await?;
    }
    commits.retain(|commit| lens.snapshot.source(commit.id.source()).is_some());
    // A backport keeps the number in its title, and comes later.
    commits.sort_by_key(|commit| commit.seen);
    let first = commits.first().map(|commit| commit.revision.clone());
    Ok(commits
        .into_iter()
        .filter(|commit| Some(&commit.revision) == first.as_ref())
        .unique_by(|commit| commit.id.source())
        .collect())
}

/// `copies` is one commit, as each source that knows it has it. `asked` is the build that its author was told of.
pub async fn page(
    lens: Lens<'_>,
    store: &Store,
    copies: &[Commit],
    asked: Option<(BuilderRef<'_>, u32)>,
) -> Result<CommitPage> {
    let mut subject = None;
    let mut builders = Vec::new();
    let mut blamed = Vec::new();
    let mut possible = Vec::new();
    let mut revert = None;
    for (commit, state) in copies.iter().filter_map(|commit| Some((commit, lens.snapshot.source(commit.id.source())?)))
    {
        let is_held = state.held.history.commits.position(&commit.revision).is_some();
        let commits = match is_held {
            true => state.held.history.commits.clone(),
            false => Arc::new(store.commits_around(commit).await?),
        };
        let Some(position) = commits.position_on(&commit.revision, &commit.branch) else { continue };
        let mut placed = Placed { commit, position, commits: &commits, long_ranges: Vec::new() };
        let mut first_failures = Vec::new();
        for incident in
            state.held.incidents.lasting_until(commit.seen - Span::DAY).filter(|incident| incident.is_breakage())
        {
            if let Some(range) = incident.verdict.range.as_ref().filter(|_| !is_held) {
                placed.learn(range, store).await?;
            }
            match placed.reach(&incident.verdict) {
                Reach::PointsAtIt => {
                    first_failures.extend(incident.builders.iter().flat_map(|hit| hit.first).map(|(id, _)| id));
                    blamed.push((state, incident));
                }
                Reach::Undecided => possible.push((state, incident)),
                _ => {}
            }
        }
        if is_held {
            builders.extend(BuilderRef::all_of(state).filter_map(|builder| {
                coverage(lens, builder, builder.track.builds(), &state.held.judgements, &placed)
            }));
        } else {
            let Judged { builds, judgements } = store.first_results_with(commit, &first_failures).await?;
            let stored = builds.into_iter().into_group_map_by(|build| build.builder);
            builders.extend(
                BuilderRef::all_of(state)
                    .filter_map(|builder| coverage(lens, builder, stored.get(&builder.id())?, &judgements, &placed)),
            );
        }
        let is_own = |(own, _): &&(&SourceState, _)| own.held.source == state.held.source;
        let broken = blamed.iter().filter(is_own).flat_map(|(_, incident)| incident.builders.first());
        // An incident's range can be wider than that of the builder that it broke first.
        let in_doubt = possible.iter().filter(is_own).flat_map(|(_, incident)| &incident.builders);
        let in_doubt = in_doubt.filter(|hit| !is_held || placed.is_new_in_first_failure(state, hit));
        let first_hit =
            broken.chain(in_doubt).find_map(|hit| Some((BuilderRef::of(state, hit.builder)?, hit.first?.1)));
        if let Some((builder, number)) =
            asked.or(first_hit).filter(|(builder, _)| builder.source() == state.held.source)
            && subject.is_none()
            && let Some((build, judgements)) = build::find(store, builder, number, None).await?
            && let Some(verdict) = judgements.verdict_of(&build).cloned()
        {
            subject = Some(Subject { builder, reach: placed.reach(&verdict), build, verdict });
        }
        revert = revert.or(commits
            .after(position)
            .find(|(_, later)| later.undoes(commit))
            .map(|(_, later)| later.revision.clone()));
    }
    builders.sort_by(|a, b| (a.reach, &a.builder.text).cmp(&(b.reach, &b.builder.text)));
    let incidents = |list: &[(_, _)]| list.iter().map(|(_, incident)| *incident).collect::<Vec<&Incident>>();
    let age = lens.snapshot.clock() - copies[0].seen;
    let (answer, explanation) = answer(&incidents(&blamed), &incidents(&possible), &builders, revert, age);
    let commit = view(lens, &copies[0]);
    let link = lens.absolute(&commit.link);
    let opening =
        format!("Did {} break a buildbot? {}: {}", copies[0].revision, answer.word(), markdown_text(&explanation));
    let mut paragraphs = vec![opening];
    if let Some(subject) = &subject {
        paragraphs.push(reply::about_build(lens, store, subject).await?);
    }
    paragraphs.push(format!("Evidence: {link}"));
    let asked_about = subject.filter(|_| asked.is_some());
    Ok(CommitPage {
        reply: paragraphs.join("\n\n"),
        about: asked_about.map(|one| Link::new(one.bearing(), lens.build_label(one.builder.state, &one.build).href)),
        commit,
        answer,
        explanation,
        incidents: blamed
            .iter()
            .chain(&possible)
            .map(|(state, incident)| incident::view(lens, state, incident))
            .collect(),
        builders,
    })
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
    let on_its_branch = builder
        .track
        .builds()
        .iter()
        .rev()
        .find_map(|build| build.head.as_ref())
        .is_none_or(|head| head.branch == placed.commit.branch);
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
        let track = state.held.history.track(hit.builder);
        let Some(failure) = hit.first.and_then(|(id, _)| track.build(id)) else { return false };
        let mut passes = track.builds().iter().filter(|build| build.id < failure.id && build.passed());
        self.position_of(failure).is_some() && passes.all(|pass| self.position_of(pass).is_none())
    }

    fn is_in(&self, range: &CommitRange) -> bool {
        let [first, last] = [&range.first, &range.last].map(|end| self.commits.position_on(end, &self.commit.branch));
        let on_its_branch = |end| self.commits.at(end).is_some_and(|end| end.follows_line_of(self.commit));
        match last.or(first) {
            Some(end) => {
                on_its_branch(end) && (first.unwrap_or(0)..=last.unwrap_or(Position::MAX)).contains(&self.position)
            }
            None => self.long_ranges.contains(range),
        }
    }

    /// Looks up a range that may begin before the commits in view and end after them.
    async fn learn(&mut self, range: &CommitRange, store: &Store) -> Result<()> {
        if range.count > self.commits.after(self.position).count() && self.commits.position(&range.last).is_none() {
            let first = store.commit(self.commit.id.source(), &range.first).await?;
            let last = store.commit(self.commit.id.source(), &range.last).await?;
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
