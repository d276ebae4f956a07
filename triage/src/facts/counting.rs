//! Decides which watched branch a build counts for. One that counts for none is a side build.

use super::{BranchName, Branches, Build, Commits, Head, Purpose};

/// The latest scheduled build may itself be a rebuild of an old commit, so a few are looked at.
const RECENT_BUILDS: usize = 8;

/// `neighbours` are the builds of the same builder.
pub(super) fn branch_of(
    head: &Head,
    neighbours: &[Build],
    branches: &Branches,
    commits: &Commits,
) -> Option<BranchName> {
    match head.purpose {
        Purpose::Scheduled | Purpose::ForcedOnBranch => branches.watched(&head.branch),
        Purpose::Forced => branch_of_forced(head, neighbours, branches, commits),
        Purpose::Unmerged => None,
    }
}

/// `build` has its branch already.
pub(super) fn is_of_an_older_commit(build: &Build, neighbours: &[Build], commits: &Commits) -> bool {
    if !build.head.is_forced() {
        return false;
    }
    let earlier = &neighbours[..neighbours.partition_point(|other| other.id < build.id)];
    let is_scheduled_there = |other: &&Build| other.head.purpose == Purpose::Scheduled && other.branch == build.branch;
    let begun = earlier.iter().rev().filter(is_scheduled_there).take(RECENT_BUILDS);
    let newest = begun.filter_map(|other| commits.position_of(other)).max();
    commits.position_of(build).is_some_and(|position| Some(position) < newest)
}

/// A force form takes any text, so its branch is believed only as far as the master's own records bear it out.
fn branch_of_forced(head: &Head, neighbours: &[Build], branches: &Branches, commits: &Commits) -> Option<BranchName> {
    let scheduled = || neighbours.iter().rev().filter(|build| build.head.purpose == Purpose::Scheduled);
    if let Some(tested) = head.tested() {
        if let Some(commit) = commits.on_a_watched_branch(tested, &head.branch, branches) {
            return branches.watched(&commit.branch);
        }
        // The commit may be too old to be held, or the master may have no change source.
        let mut of_the_same = scheduled().filter(|build| build.head.revision.as_ref() == Some(tested));
        if let Some(branch) = of_the_same.find_map(|build| branches.watched(&build.head.branch)) {
            return Some(branch);
        }
    }
    if let Some(revision) = &head.revision {
        let same = scheduled().find(|build| build.head.tested() == Some(revision))?;
        return branches.watched(&same.head.branch);
    }
    // Where a builder's last Git step fetches the commit, an unknown one is from a fork. Elsewhere it says nothing.
    let last_pass = scheduled().find(|build| build.passed()).map(|build| &build.head);
    let fetches_the_commit = last_pass.is_some_and(|pass| pass.revision.is_some() && pass.other_revision.is_none());
    if head.other_revision.is_some() && fetches_the_commit {
        return None;
    }
    if head.branch.is_empty() {
        let usual = scheduled().find_map(|build| branches.watched(&build.head.branch));
        return usual.or_else(|| Some(branches.main.clone()));
    }
    // A tag or a typing mistake can look like a release branch.
    let exists = head.branch == branches.main
        || scheduled().any(|build| build.head.branch == head.branch)
        || commits.all().iter().any(|commit| commit.branch == head.branch);
    branches.watched(&head.branch).filter(|_| exists)
}
