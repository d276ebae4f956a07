//! Works out what a build was asked to build, and why, from its properties and its buildset.

use fleetwatch_triage::facts::{BranchName, Head, History, Purpose, Revision, has_a_main_name, pull_request_of};

use super::wire::{RemoteBuild, RemoteSourcestamp, text};

pub fn head_of(build: &RemoteBuild, history: &History) -> Head {
    let stamps = build.sourcestamps();
    let mut head =
        if stamps.len() > 1 { of_several_codebases(build, history) } else { of_one_codebase(build, history) };
    let commits = &history.commits;
    let watched = head
        .revision
        .as_ref()
        .and_then(|revision| commits.on_a_watched_branch(revision, &head.branch, history.branches()));
    if build.is_of_a_pull_request() || build.has_a_patch() || head.pull_request().is_some() && !build.is_forced() {
        head.purpose = Purpose::Unmerged;
        // GitLab gives a merge request the branch that it is to be merged into.
        let change = head.revision.as_ref().and_then(|revision| commits.get(revision));
        if let Some(change) = change.filter(|change| pull_request_of(change.branch.as_str()).is_some()) {
            head.branch = change.branch.clone();
        }
    } else if build.is_forced() {
        head.purpose = if watched.is_some() { Purpose::ForcedOnBranch } else { Purpose::Forced };
        head.branch = watched.map_or(head.branch, |commit| commit.branch.clone());
    } else if let Some(commit) = watched.filter(|_| head.branch.is_empty()) {
        head.branch = commit.branch.clone();
    }
    head
}

/// `got_revision` is whatever the last Git step fetched, so it is believed only if it is a known commit.
fn of_one_codebase(build: &RemoteBuild, history: &History) -> Head {
    let commits = &history.commits;
    let fetched = build.fetched_revisions().next();
    let is_known = |hash: &&str| commits.position(&(*hash).into()).is_some();
    let asked = build.revision();
    // A forced build can be asked for by a short hash, a tag or a branch's name.
    let completed = fetched.filter(|full| asked.is_some_and(|short| full.starts_with(short)));
    let expanded = || Some(commits.expand(asked?)?.as_str());
    let known = asked.filter(is_known).or(completed).or_else(expanded);
    let is_hash = |text: &&str| text.len() >= 40;
    let revision = known.or(asked.filter(is_hash)).or(fetched.filter(is_known)).or(asked);
    let other_revision = fetched.filter(|hash| Some(*hash) != revision && !is_known(hash));
    Head {
        revision: revision.map(stored_revision),
        branch: branch_name(build.branch()),
        other_revision: other_revision.map(stored_revision),
        purpose: Purpose::Scheduled,
    }
}

/// Buildbot then sets neither `revision` nor `branch`. The newest commit of any codebase stands for the build.
fn of_several_codebases(build: &RemoteBuild, history: &History) -> Head {
    let stamps = build.sourcestamps();
    let position = |hash: &&str| history.commits.position(&(*hash).into());
    let asked = || stamps.iter().filter_map(RemoteSourcestamp::revision);
    let is_elsewhere = |stamp: &&RemoteSourcestamp| !history.branches().watches(stamp.branch().unwrap_or_default());
    // Other codebases may be pinned to any branch, so only one that has a new commit or was typed in counts.
    let side = stamps
        .iter()
        .filter(is_elsewhere)
        .find(|stamp| build.is_forced() || stamp.revision().is_some_and(|hash| is_newest(hash, asked(), history)));
    if let Some(stamp) = side {
        return Head {
            revision: stamp.revision().map(stored_revision),
            branch: branch_name(stamp.branch()),
            ..Head::default()
        };
    }
    let unknown = asked().find(|hash| position(hash).is_none()).filter(|_| build.is_forced());
    let newest = asked().chain(build.fetched_revisions()).filter(|hash| position(hash).is_some()).max_by_key(position);
    // Codebases can have different names for their main branch, and a builder must always be given the same one.
    let watched = stamps.iter().filter(|stamp| !is_elsewhere(stamp)).filter_map(RemoteSourcestamp::branch);
    let release =
        watched.clone().find(|branch| !has_a_main_name(branch) && *branch != history.branches().main.as_str());
    Head {
        revision: unknown.or(newest).map(stored_revision),
        branch: branch_name(release.or_else(|| watched.min())),
        ..Head::default()
    }
}

fn is_newest<'h>(hash: &str, all: impl Iterator<Item = &'h str>, history: &History) -> bool {
    let position = |hash: &str| history.commits.position(&hash.into());
    position(hash).is_some() && all.map(position).max() == Some(position(hash))
}

fn stored_revision(hash: &str) -> Revision {
    text(hash).as_str().into()
}

fn branch_name(name: Option<&str>) -> BranchName {
    text(name.unwrap_or_default()).as_str().into()
}
