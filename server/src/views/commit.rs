//! "Was it me?": finds a commit, and answers for it from every source.

use std::cmp::Reverse;

use anyhow::Result;
use fleetwatch_app::{
    model::{CommitPage, CommitView, Link},
    web_url,
};
use fleetwatch_triage::facts::Commit;
use itertools::Itertools;

use super::{BuilderRef, Lens, answer::answer, commit_trail, incident, markdown::markdown_text, reply, side_commit};
use crate::{snapshot::SourceState, store::Store};

pub fn view(lens: Lens, commit: &Commit) -> CommitView {
    let url = web_url(&commit.link);
    let repository = url.as_deref().and_then(|url| url.split_once("/commit/")).map(|(repository, _)| repository);
    let is_main = |state: &SourceState| {
        state.held.history.branches().watched(&commit.branch).as_ref() == Some(&state.held.history.branches().main)
    };
    CommitView {
        branch: commit.branch.to_string(),
        other_branch: (!lens.snapshot.source(commit.id.source()).is_none_or(is_main))
            .then(|| commit.branch.to_string()),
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
    let number = text.parse().ok();
    let hash = Some(text.as_str()).filter(|text| text.len() >= 7 && text.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let mut commits = Vec::new();
    if let Some(number) = number {
        commits = store.commits_of_pull_request(number).await?;
    }
    if let Some(hash) = hash.filter(|_| commits.is_empty()) {
        commits = store.commits_starting(hash).await?;
    }
    commits.retain(|commit| lens.snapshot.source(commit.id.source()).is_some());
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

/// `copies` is one commit, as each source that knows it has it. `asked` is the build that its author was told of.
pub async fn page(
    lens: Lens<'_>,
    store: &Store,
    copies: &[Commit],
    asked: Option<(BuilderRef<'_>, u32)>,
) -> Result<CommitPage> {
    let mut trails = Vec::new();
    for copy in copies.iter().filter(|copy| is_merged(lens, copy)) {
        trails.extend(commit_trail::of(lens, store, copy, asked).await?);
    }
    let mut builders = trails.iter_mut().flat_map(|trail| trail.builders.drain(..)).collect_vec();
    if trails.is_empty() {
        builders = side_commit::coverage(lens, &copies[0]);
    }
    builders.sort_by(|a, b| (a.reach, &a.builder.text).cmp(&(b.reach, &b.builder.text)));
    let blamed = trails.iter().flat_map(|trail| trail.blamed.clone()).collect_vec();
    let possible = trails.iter().flat_map(|trail| trail.possible.clone()).collect_vec();
    let revert = trails.iter().find_map(|trail| trail.revert.clone());
    let age = lens.snapshot.clock() - copies[0].seen;
    let (answer, explanation) = if trails.is_empty() {
        side_commit::answer(&builders, age)
    } else {
        answer(&blamed, &possible, &builders, revert, age)
    };

    let commit = view(lens, &copies[0]);
    let opening =
        format!("Did {} break a buildbot? {}: {}", copies[0].revision, answer.word(), markdown_text(&explanation));
    let mut paragraphs = vec![opening];
    let mut about = None;
    if let Some(subject) = trails.iter().find_map(|trail| trail.subject.as_ref()) {
        paragraphs.push(reply::about_build(lens, store, subject).await?);
        if asked.is_some() {
            about = Some(Link::new(subject.bearing(), lens.build_label(subject.builder.state, &subject.build).href));
        }
    }
    paragraphs.push(format!("Evidence: {}", lens.absolute(&commit.link)));

    let mut incidents = Vec::new();
    for trail in &trails {
        incidents.extend(trail.blamed.iter().map(|one| incident::view(lens, trail.state, one)));
    }
    for trail in &trails {
        incidents.extend(trail.possible.iter().map(|one| incident::view(lens, trail.state, one)));
    }
    let side_builds = side_commit::builds(lens, &copies[0]);
    Ok(CommitPage {
        side_builds,
        reply: paragraphs.join("\n\n"),
        about,
        commit,
        answer,
        explanation,
        incidents,
        builders,
    })
}
