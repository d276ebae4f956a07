//! Commits, in the order that the master saw them.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{CommitId, Revision};
use crate::Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub id: CommitId,
    pub revision: Revision,
    pub branch: String,
    pub repository: String,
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
    positions: HashMap<Revision, Position>,
}

impl Commit {
    /// The pull request that GitHub's squash merge named at the end of the title.
    pub fn pull_request(&self) -> Option<u32> {
        self.title.strip_suffix(')')?.rsplit_once("(#")?.1.parse().ok()
    }

    /// The top-level directories that it touches.
    pub fn projects(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|file| file.split_once('/').map_or("llvm-project", |(project, _)| project))
    }

    pub fn follows_line_of(&self, other: &Self) -> bool {
        self.branch == other.branch && self.repository == other.repository
    }

    pub fn is_revert(&self) -> bool {
        !self.reverts.is_empty() || self.title.starts_with("Revert ")
    }

    pub fn undoes(&self, earlier: &Self) -> bool {
        let quoted = || self.title.strip_prefix("Revert \"").and_then(|rest| rest.strip_prefix(&earlier.title));
        earlier.is_among(&self.reverts) || self.reverts.is_empty() && quoted().is_some_and(|rest| rest.starts_with('"'))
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
        self.positions = self.ordered.iter().map(|commit| commit.revision.clone()).zip(1..).collect();
    }

    pub fn all(&self) -> &[Arc<Commit>] {
        &self.ordered
    }

    pub fn position(&self, revision: &Revision) -> Option<Position> {
        self.positions.get(revision).copied()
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

    /// The commits that came after the one at `position` on its branch.
    pub fn after(&self, position: Position) -> impl Iterator<Item = (Position, &Commit)> {
        let first = self.at(position);
        (position + 1..)
            .zip(self.ordered.iter().skip(position).map(Arc::as_ref))
            .filter(move |(_, commit)| first.is_some_and(|first| commit.follows_line_of(first)))
    }
}
