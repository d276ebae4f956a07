//! "Was it me?": finds a commit, and answers for it from every source.

use std::cmp::Reverse;

use anyhow::Result;
use fleetwatch_app::model::{AboutBuild, CommitPage};
use fleetwatch_triage::{
    facts::Commit,
    status::{Evidence, Gap, conclude},
};
use itertools::Itertools;

use super::{answer, commit_trail, commit_trail::AskedBuild, reply, side_commit};
use crate::{
    snapshot::SourceState,
    store::Store,
    views::{
        base::{Lens, markdown::markdown_text},
        builds::commit,
        incidents::incident,
    },
};

/// The commits that a revision, a start of one or a pull request's number stands for.
pub async fn find(lens: Lens<'_>, store: &Store, text: &str) -> Result<Vec<Commit>> {
    let text = text.trim().trim_start_matches('#').to_lowercase();
    let number = text.parse().ok();
    let hash = Some(text.as_str()).filter(|text| text.len() >= 7 && text.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let mut commits = Vec::new();
    if let Some(number) = number {
        commits = store.commits_of_pull_request(number).await?;
    }
    if let Some(hash) = hash.filter(|_| commits.is_empty()) {
        commits = store.commits_starting(hash).await?;
    }
    commits.retain(|commit| lens.allowed_sources().any(|state| state.held.source == commit.id.source()));
    if commits.iter().any(|commit| is_merged(lens, commit)) {
        commits.retain(|commit| is_merged(lens, commit));
        // A backport keeps the number in its title, and comes later.
        commits.sort_by_key(|commit| (commit.seen, commit.id));
    } else {
        commits.extend(side_commit::known_only_from_builds(lens, number, hash).filter(|_| commits.is_empty()));
        commits.sort_by_key(|commit| Reverse((commit.seen, commit.id)));
    }
    let first = commits.first().map(|commit| commit.revision.clone());
    Ok(commits
        .into_iter()
        .filter(|commit| Some(&commit.revision) == first.as_ref())
        .unique_by(|commit| commit.id.source())
        .collect())
}

/// Whether the master has seen it on a watched branch.
fn is_merged(lens: Lens, commit: &Commit) -> bool {
    let is_watched = |state: &SourceState| state.held.history.branches().watches(commit.branch.as_str());
    commit.id.remote() > 0 && lens.snapshot.source(commit.id.source()).is_some_and(is_watched)
}

/// `copies` is one commit, as each source that knows it has it.
pub async fn page(lens: Lens<'_>, store: &Store, copies: &[Commit], asked: Option<&AskedBuild>) -> Result<CommitPage> {
    let mut trails = Vec::new();
    for copy in copies.iter().filter(|copy| is_merged(lens, copy)) {
        trails.extend(commit_trail::of(lens, store, copy, asked).await?);
    }
    let age = lens.snapshot.clock() - copies[0].seen;
    let (answer, explanation, mut builders) = if trails.is_empty() {
        side_commit::answer(lens, &copies[0], age)
    } else {
        let is_loading = |state: &&SourceState| state.gap(lens.snapshot.taken) == Some(Gap::LoadingResults);
        let unloaded = lens.allowed_sources().find(is_loading).map(|_| Evidence::missing(Gap::LoadingResults));
        let evidence = trails.iter().map(|trail| &trail.evidence).chain(&unloaded).collect_vec();
        let conclusion = conclude(&evidence, age);
        let explanation = answer::explanation(lens, &conclusion, &trails);
        (conclusion.answer, explanation, trails.iter_mut().flat_map(|trail| trail.builders.drain(..)).collect())
    };
    builders.sort_by(|a, b| (a.reach, &a.builder.text).cmp(&(b.reach, &b.builder.text)));

    let commit = commit::view(lens, &copies[0]);
    let subject =
        trails.iter().filter_map(|trail| trail.subject.as_ref()).find_or_first(|subject| subject.was_asked_about);
    let about = asked.map(|asked| match subject.filter(|subject| subject.was_asked_about) {
        Some(subject) => reply::lead(lens, subject),
        None => AboutBuild {
            answer: None,
            lead: format!("Build {} of {} was not found", asked.number, asked.builder),
            reason: "it may be newer than the last poll, or on a master that is not watched. What follows is about the commit as a whole".to_owned(),
            build: None,
            culprit: None,
        },
    });
    let mut paragraphs = Vec::from_iter(about.as_ref().map(reply::lead_paragraph));
    let overall =
        format!("Did {} break a buildbot? {}: {}", copies[0].revision, answer.word(), markdown_text(&explanation));
    let details = match subject.filter(|subject| asked.is_none() || subject.was_asked_about) {
        Some(subject) => Some(reply::about_build(lens, store, subject).await?),
        None => None,
    };
    if about.is_some() {
        paragraphs.extend(details.into_iter().chain([overall]));
    } else {
        paragraphs.extend([overall].into_iter().chain(details));
    }
    paragraphs.push(format!("Evidence: {}", lens.absolute(&commit.link)));

    let blamed = trails.iter().flat_map(|trail| trail.evidence.blamed.iter().map(|one| (trail.state, *one)));
    let possible = trails.iter().flat_map(|trail| trail.evidence.possible.iter().map(|one| (trail.state, *one)));
    Ok(CommitPage {
        incidents: blamed.chain(possible).map(|(state, one)| incident::view(lens, state, one)).collect(),
        side_builds: side_commit::builds(lens, &copies[0]),
        reply: paragraphs.join("\n\n"),
        about,
        commit,
        answer,
        explanation,
        builders,
    })
}
