//! Commits, in the order that the master saw them.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{BranchName, Branches, Build, CommitId, Revision, has_a_main_name, pull_request_of};
use crate::Time;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub id: CommitId,
    pub revision: Revision,
    pub branch: BranchName,
    pub repository: String,
    /// Buildbot's name for the repository, on a master whose builds can check out several.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub codebase: String,
    /// When the master learned of it, which unlike the commit date cannot be backdated.
    pub seen: Time,
    pub author: String,
    pub title: String,
    pub link: String,
    pub files: Vec<String>,
    /// The hashes, perhaps shortened, and `#numbers` that its message says it reverts.
    pub reverts: Vec<String>,
    /// Those that its message mentions otherwise, as a fix usually does.
    pub mentions: Vec<String>,
}

/// A place in [`Commits`]: a later commit has a higher one, and 0 is before them all.
pub type Position = usize;

#[derive(Clone, Debug, Default)]
pub struct Commits {
    ordered: Vec<Arc<Commit>>,
    /// A revision has one on each branch that it was pushed to.
    positions: HashMap<Revision, Vec<Position>>,
}

impl Commit {
    /// The pull request whose branch it is on, or that GitHub's squash merge named at the end of the title.
    pub fn pull_request(&self) -> Option<u32> {
        pull_request_of(self.branch.as_str())
            .or_else(|| self.title.strip_suffix(')')?.rsplit_once("(#")?.1.parse().ok())
    }

    /// The top-level directories that it touches.
    pub fn projects(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|file| file.split_once('/').map_or("llvm-project", |(project, _)| project))
    }

    /// Whether a build of the later of the two has the earlier. Codebases are built together, each at its newest commit.
    pub fn follows_line_of(&self, other: &Self) -> bool {
        if self.repository == other.repository {
            return self.branch == other.branch;
        }
        let are_both_main = || has_a_main_name(self.branch.as_str()) && has_a_main_name(other.branch.as_str());
        !self.codebase.is_empty() && !other.codebase.is_empty() && (self.branch == other.branch || are_both_main())
    }

    pub fn is_revert(&self) -> bool {
        (!self.reverts.is_empty() || self.title.starts_with("Revert ")) && !self.is_reland()
    }

    /// Its message says that it reverts a revert, but it brings a change in rather than taking one out.
    pub fn is_reland(&self) -> bool {
        let title = self.title.to_lowercase().replace("re-", "re");
        let mut words = title.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
        let reverts = words.clone().take_while(|word| *word == "revert").count();
        let says_so = words.any(|word| ["reland", "relands", "reapply", "recommit", "resubmit"].contains(&word));
        // Each further revert turns the meaning round.
        if reverts > 0 { reverts % 2 == 0 && !says_so } else { says_so }
    }

    pub fn shares_a_file_with(&self, other: &Self) -> bool {
        let ours: HashSet<&String> = self.files.iter().collect();
        other.files.iter().any(|file| ours.contains(file))
    }

    pub fn undoes(&self, earlier: &Self) -> bool {
        let quoted = || self.title.strip_prefix("Revert \"").and_then(|rest| rest.strip_prefix(&earlier.title));
        earlier.is_among(&self.reverts) || self.reverts.is_empty() && quoted().is_some_and(|rest| rest.starts_with('"'))
    }

    /// Whether it reverts or mentions any commit. Its message often mentions its own pull request.
    pub fn refers_to_others(&self) -> bool {
        let is_another = |reference: &String| !self.is_among(std::slice::from_ref(reference));
        !self.reverts.is_empty() || self.title.starts_with("Revert ") || self.mentions.iter().any(is_another)
    }

    pub fn refers_to(&self, earlier: &Self) -> bool {
        earlier.is_among(&self.mentions)
    }

    fn is_among(&self, references: &[String]) -> bool {
        references.iter().any(|reference| match reference.strip_prefix('#') {
            Some(number) => number.parse().is_ok_and(|number| self.pull_request() == Some(number)),
            None => self.revision.as_str().starts_with(reference),
        })
    }
}

impl Commits {
    pub fn extend(&mut self, commits: impl IntoIterator<Item = Commit>) {
        self.ordered.extend(commits.into_iter().map(Arc::new));
        self.ordered.sort_by_key(|commit| commit.id);
        self.ordered.dedup_by_key(|commit| commit.id);
        self.reindex();
    }

    /// Whether it is `earlier` with new revisions at the end, so that each old one has kept its position.
    pub fn extends(&self, earlier: &Self) -> bool {
        let Some((old, new)) = self.ordered.split_at_checked(earlier.ordered.len()) else { return false };
        old.iter().zip(&earlier.ordered).all(|(ours, theirs)| Arc::ptr_eq(ours, theirs))
            && new.iter().all(|commit| earlier.position(&commit.revision).is_none())
    }

    pub fn forget_before(&mut self, time: Time) {
        self.ordered.retain(|commit| commit.seen >= time);
        self.reindex();
    }

    fn reindex(&mut self) {
        self.positions.clear();
        for (position, commit) in (1..).zip(&self.ordered) {
            self.positions.entry(commit.revision.clone()).or_default().push(position);
        }
    }

    pub fn all(&self) -> &[Arc<Commit>] {
        &self.ordered
    }

    /// Where the master first saw a revision.
    pub fn position(&self, revision: &Revision) -> Option<Position> {
        self.positions.get(revision)?.first().copied()
    }

    /// Where a revision is on a branch, or else where it was first seen.
    pub fn position_on(&self, revision: &Revision, branch: &BranchName) -> Option<Position> {
        let positions = self.positions.get(revision)?.iter().copied();
        positions.find_or_first(|position| self.ordered[position - 1].branch == *branch)
    }

    /// Where the commit that a build built is, if that is known. A side build has no place on any branch.
    pub fn position_of(&self, build: &Build) -> Option<Position> {
        let branch = build.branch.as_ref()?;
        let revision = build.head.tested()?;
        self.position_on(revision, branch).or_else(|| self.position_on(self.expand(revision.as_str())?, branch))
    }

    /// A revision or a short hash as a commit on a watched branch: on `preferred` if it is there, or else on the main one.
    pub fn on_a_watched_branch(
        &self,
        revision: &Revision,
        preferred: &BranchName,
        branches: &Branches,
    ) -> Option<&Commit> {
        let positions = self.positions.get(revision).or_else(|| self.positions.get(self.expand(revision.as_str())?))?;
        let copies = positions.iter().filter_map(|position| self.at(*position));
        let watched = copies.filter(|commit| branches.watches(commit.branch.as_str()));
        watched.min_by_key(|commit| (commit.branch != *preferred, commit.branch != branches.main))
    }

    /// The one revision that a short hash stands for, as people type into a forced build.
    pub fn expand(&self, short: &str) -> Option<&Revision> {
        if !(7..40).contains(&short.len()) {
            return None;
        }
        self.positions.keys().filter(|revision| revision.as_str().starts_with(short)).exactly_one().ok()
    }

    pub fn has(&self, commit: &Commit) -> bool {
        let mut copies = self.positions.get(&commit.revision).into_iter().flatten();
        copies.any(|position| self.ordered[position - 1].follows_line_of(commit))
    }

    pub fn get(&self, revision: &Revision) -> Option<&Commit> {
        self.at(self.position(revision)?)
    }

    pub fn at(&self, position: Position) -> Option<&Commit> {
        self.ordered.get(position.checked_sub(1)?).map(Arc::as_ref)
    }

    /// The position of the newest commit that the master knew at `time`.
    pub fn position_at(&self, time: Time) -> Position {
        self.ordered.partition_point(|commit| commit.seen <= time)
    }

    /// The commits after `after` up to and including `to`, on the same branch as `to`.
    pub fn between(&self, after: Position, to: Position) -> impl Iterator<Item = (Position, &Commit)> {
        let last = self.at(to);
        (after + 1..=to)
            .filter_map(|position| Some((position, self.at(position)?)))
            .filter(move |(_, commit)| last.is_some_and(|last| commit.follows_line_of(last)))
    }

    /// The first commit that reverts the one at `position`.
    pub fn revert_of(&self, position: Position) -> Option<(Position, &Commit)> {
        let commit = self.at(position)?;
        self.after(position).find(|(_, later)| later.undoes(commit))
    }

    /// The commits that came after the one at `position` on its branch.
    pub fn after(&self, position: Position) -> impl Iterator<Item = (Position, &Commit)> {
        let first = self.at(position);
        (position + 1..)
            .zip(self.ordered.iter().skip(position).map(Arc::as_ref))
            .filter(move |(_, commit)| first.is_some_and(|first| commit.follows_line_of(first)))
    }
}
