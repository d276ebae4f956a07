//! One branch's commits in order, and the stretches of it that were broken for a while.

use std::{ops::Range, sync::Arc};

use foldhash::HashMap;

use crate::{
    cause::Layout,
    facts::{BranchName, Build, Builder, Commit, Commits, Position, Revision},
    incidents::{InDoubt, Onset},
};

/// A revert or a fix is looked for among so many commits before it.
const FURTHEST_REPAIR: usize = 1000;

/// What a builder watches.
type ProjectsAndCodebases<'h> = (&'h [String], &'h [String]);

/// A place is an index into `commits`.
pub struct Branch<'h> {
    /// Oldest first.
    pub commits: Vec<(Position, &'h Commit)>,
    all: &'h Commits,
    layout: &'h Layout,
    /// For each position among all commits, its place on this branch.
    places: Vec<Option<usize>>,
    /// By a head's address. Builds of one commit share their head, so this saves hashing its revision for each.
    places_of_heads: HashMap<usize, Option<usize>>,
    /// Which commits can affect a builder. Many builders watch the same.
    reach: HashMap<ProjectsAndCodebases<'h>, Arc<[bool]>>,
    /// In the order that they begin.
    repaired: Vec<Repaired>,
}

/// A change that was later reverted or fixed.
pub(super) struct Repaired {
    /// The commits that may be the change, and those that may be its repair.
    pub change: Range<usize>,
    pub repair: Range<usize>,
}

impl<'h> Branch<'h> {
    /// The branch that `commit` is on.
    pub fn of(commit: &Commit, all: &'h Commits, layout: &'h Layout) -> Self {
        let commits = (1..).zip(all.all()).filter(|(_, other)| other.follows_line_of(commit));
        let commits: Vec<(Position, &Commit)> = commits.map(|(position, other)| (position, &**other)).collect();
        let mut places = vec![None; all.all().len() + 1];
        for (place, (position, _)) in commits.iter().enumerate() {
            places[*position] = Some(place);
        }
        let mut branch = Self {
            commits,
            all,
            layout,
            places,
            places_of_heads: HashMap::default(),
            reach: HashMap::default(),
            repaired: Vec::new(),
        };
        let mut pull_requests = HashMap::default();
        for place in 0..branch.commits.len() {
            for earlier in branch.repaired_by(place, &pull_requests) {
                branch.add_repair(Repaired { change: earlier..earlier + 1, repair: place..place + 1 });
            }
            pull_requests.extend(branch.commits[place].1.pull_request().map(|number| (number, place)));
        }
        branch
    }

    /// The earlier commits that the one at `place` reverts or mentions. `pull_requests` has their places by number.
    fn repaired_by(&self, place: usize, pull_requests: &HashMap<u32, usize>) -> Vec<usize> {
        let (_, later) = self.commits[place];
        let search = |test: &dyn Fn(&Commit) -> bool| {
            (0..place).rev().take(FURTHEST_REPAIR).find(|earlier| test(self.commits[*earlier].1))
        };
        let referred_to =
            later.reverts.iter().chain(&later.mentions).filter_map(|reference| match reference.strip_prefix('#') {
                Some(number) => pull_requests.get(&number.parse().ok()?).copied(),
                None => search(&|commit| commit.revision.as_str().starts_with(reference)),
            });
        let by_title = (later.reverts.is_empty() && later.is_revert()).then(|| search(&|commit| later.undoes(commit)));
        referred_to.chain(by_title.flatten()).collect()
    }

    pub(super) fn add_repair(&mut self, repaired: Repaired) {
        let index = self.repaired.partition_point(|known| known.change.end <= repaired.change.end);
        self.repaired.insert(index, repaired);
    }

    /// The changes that may have been both made and repaired after the place `after`, and up to `to`.
    pub(super) fn repaired_within(&self, after: usize, to: usize) -> impl Iterator<Item = &Repaired> {
        let first = self.repaired.partition_point(|known| known.change.end <= after + 1);
        let begun = self.repaired[first..].iter().take_while(move |known| known.change.end <= to);
        begun.filter(move |known| known.repair.start <= to)
    }

    pub fn name(&self) -> &'h BranchName {
        &self.commits[0].1.branch
    }

    pub fn place_of(&self, revision: &Revision) -> Option<usize> {
        *self.places.get(self.all.position_on(revision, self.name())?)?
    }

    pub(super) fn place_of_build(&mut self, build: &'h Build) -> Option<usize> {
        let find = || *self.places.get(self.all.position_of(build)?)?;
        *self.places_of_heads.entry(Arc::as_ptr(&build.head).addr()).or_insert_with(find)
    }

    /// For a failure on this branch whose commit is not held or not known: the newest commit that it can have had.
    pub(super) fn place_of_failure(&self, build: &Build) -> Option<usize> {
        match self.all.position_of(build) {
            Some(position) => *self.places.get(position)?,
            None if build.branch.as_ref() != Some(self.name()) => None,
            None => Some(self.commits.partition_point(|(_, commit)| commit.seen <= build.started).saturating_sub(1)),
        }
    }

    /// The first commit that may have caused a breakage.
    pub(super) fn earliest_cause(&self, onset: &Onset) -> Option<usize> {
        let by_range = match &onset.in_doubt {
            InDoubt::NoRange => None,
            InDoubt::Range(range) => Some(self.place_of(&range.first).unwrap_or(0)),
            InDoubt::AllEarlier => Some(0),
        };
        let named = onset.suspect.iter().chain(&onset.also_in_doubt);
        named.filter_map(|revision| self.place_of(revision)).chain(by_range).min()
    }

    /// For each commit, whether it starts the builder or changes a folder that every build uses.
    pub(super) fn reach_of(&mut self, builder: &'h Builder) -> Arc<[bool]> {
        let reaches = |(_, commit): &(_, &Commit)| self.layout.reaches(commit, builder);
        let known = self.reach.entry((&builder.projects, &builder.codebases));
        known.or_insert_with(|| self.commits.iter().map(reaches).collect()).clone()
    }
}
