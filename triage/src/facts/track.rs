//! A builder and its builds. Cloning it is cheap.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use super::{BranchName, Build, BuildId, Builder, Scorecard};
use crate::{Cause, Span, Time, Totals};

#[derive(Clone, Debug, Default)]
pub struct Track {
    pub builder: Arc<Builder>,
    builds: Arc<Vec<Build>>,
    /// How many of them have not ended.
    unfinished: usize,
    has_forced_builds: bool,
    /// Made at first use, and shared by every copy that has the same builds.
    scorecard: Arc<OnceLock<Scorecard>>,
}

impl Track {
    /// So many of the newest builds are held however old they are.
    pub const ALWAYS_HELD: usize = 30;
    /// A builder that has been silent for this long counts as gone.
    pub const INACTIVE_AFTER: Span = Span::days(14);

    /// Oldest first.
    pub fn builds(&self) -> &[Build] {
        &self.builds
    }

    /// The newest `count` builds, oldest first.
    pub fn latest(&self, count: usize) -> &[Build] {
        &self.builds[self.builds.len().saturating_sub(count)..]
    }

    pub fn build(&self, id: BuildId) -> Option<&Build> {
        self.index_of(id).ok().map(|index| &self.builds[index])
    }

    /// Passes and failures on watched branches, newest first.
    pub fn results(&self) -> impl Iterator<Item = &Build> {
        self.builds.iter().rev().filter(|build| build.counts())
    }

    pub fn results_on<'t>(&'t self, branch: &BranchName) -> impl Iterator<Item = &'t Build> {
        self.results().filter(move |build| build.branch.as_ref() == Some(branch))
    }

    /// The watched branches that it has results on.
    pub fn branches(&self) -> &[BranchName] {
        self.scorecard().branches()
    }

    /// The one of them that stands for the builder where only one can: `main` if it builds that, or else its latest.
    pub fn usual_branch<'t>(&'t self, main: &'t BranchName) -> Option<&'t BranchName> {
        let newest = self.results().next()?;
        let is_recent = |build: &&Build| newest.started - build.started <= Self::INACTIVE_AFTER;
        let builds_main = self.results().take_while(is_recent).any(|build| build.branch.as_ref() == Some(main));
        if builds_main { Some(main) } else { newest.branch.as_ref() }
    }

    /// A copy with only the builds of one branch.
    pub fn on_branch(&self, branch: &BranchName) -> Self {
        let is_on_it = |build: &&Build| build.branch.as_ref() == Some(branch);
        if self.builds.iter().all(|build| is_on_it(&build)) {
            return self.clone();
        }
        let mut track = Self { builder: self.builder.clone(), ..Self::default() };
        for build in self.builds.iter().filter(is_on_it) {
            track.put(build.clone());
        }
        track
    }

    pub fn has_forced_builds(&self) -> bool {
        self.has_forced_builds
    }

    /// Whether no earlier result on its branch is held.
    pub fn is_oldest_result(&self, build: &Build) -> bool {
        let oldest = self.builds.iter().find(|held| held.counts() && held.branch == build.branch);
        oldest.is_some_and(|oldest| oldest.id == build.id)
    }

    /// Those that ended at `time` or later.
    pub fn results_since(&self, time: Time) -> impl Iterator<Item = &Build> {
        self.results().filter(move |build| build.latest_event() >= time).take(self.count_since(time))
    }

    pub fn count_since(&self, time: Time) -> usize {
        self.scorecard().count_since(time)
    }

    /// The failures that ended at `time` or later, in that order.
    pub fn failures_since(&self, time: Time) -> impl Iterator<Item = &Build> {
        self.scorecard().failures_since(time).map(|place| &self.builds[place])
    }

    pub fn unfinished(&self) -> impl Iterator<Item = &Build> {
        self.builds.iter().rev().filter(|build| build.ending.is_none()).take(self.unfinished)
    }

    /// Builds in progress, newest first. One that its worker has since overtaken is only a leftover record.
    pub fn running(&self) -> impl Iterator<Item = &Build> {
        let recent = self.latest(Self::ALWAYS_HELD);
        recent.iter().enumerate().rev().filter_map(move |(index, build)| {
            let overtaken = || recent[index + 1..].iter().any(|later| later.worker == build.worker);
            (build.ending.is_none() && !overtaken()).then_some(build)
        })
    }

    /// The median length of its latest passes.
    pub fn usual_duration(&self) -> Option<Span> {
        let passes = self.results().filter(|build| build.passed());
        Span::median(passes.filter_map(Build::duration).take(21))
    }

    /// The totals of each of `periods`, which come in order.
    pub fn totals(
        &self,
        periods: impl Iterator<Item = Range<Time>>,
        cause_of: impl Fn(&Build) -> Option<Cause>,
    ) -> impl Iterator<Item = Totals> {
        self.scorecard().totals(periods, move |place| cause_of(&self.builds[place]))
    }

    pub fn scorecard(&self) -> &Scorecard {
        self.scorecard.get_or_init(|| Scorecard::of(&self.builds))
    }

    /// Whether `other` is a copy of it that neither has changed since.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.builder, &other.builder) && Arc::ptr_eq(&self.builds, &other.builds)
    }

    /// Adds a build, or ends one that was running. A finished build never changes.
    pub fn put(&mut self, build: Build) {
        self.has_forced_builds |= build.head.is_forced();
        let is_unfinished = usize::from(build.ending.is_none());
        match self.index_of(build.id) {
            Ok(index) if self.builds[index].ending.is_some() => return,
            Ok(index) => {
                self.builds_mut()[index] = build;
                self.unfinished -= 1;
            }
            Err(index) => self.builds_mut().insert(index, build),
        }
        self.unfinished += is_unfinished;
    }

    pub fn build_mut(&mut self, id: BuildId) -> Option<&mut Build> {
        let index = self.index_of(id).ok()?;
        Some(&mut self.builds_mut()[index])
    }

    /// Lets go of the builds that ended before `time`.
    pub fn forget_before(&mut self, time: Time) {
        let Some(oldest_kept) = self.latest(Self::ALWAYS_HELD).first().map(|build| build.id) else { return };
        let is_old = |build: &Build| build.id < oldest_kept && build.finished().is_some_and(|at| at < time);
        if self.builds.iter().take_while(|build| build.started < time).any(is_old) {
            let builds = self.builds_mut();
            builds.retain(|build| !is_old(build));
            builds.shrink_to_fit();
        }
    }

    fn index_of(&self, id: BuildId) -> Result<usize, usize> {
        match self.builds.last() {
            // Nearly every build that is put is the newest.
            Some(newest) if newest.id < id => Err(self.builds.len()),
            _ => self.builds.binary_search_by_key(&id, |build| build.id),
        }
    }

    fn builds_mut(&mut self) -> &mut Vec<Build> {
        self.scorecard = Arc::default();
        Arc::make_mut(&mut self.builds)
    }
}
