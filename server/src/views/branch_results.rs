//! Some builders' results along one branch, which the green commit and the grid are both read from.

use fleetwatch_triage::{
    facts::{Commit, Revision},
    green::{Branch, Record},
};
use itertools::Itertools;

use super::{BuilderRef, Lens};
use crate::snapshot::SourceState;

pub struct BranchResults<'a> {
    pub state: &'a SourceState,
    pub branch: Branch<'a>,
    pub records: Vec<(BuilderRef<'a>, Record<'a>)>,
}

/// Of the active builders in view.
pub fn in_view<'a>(lens: Lens<'a>) -> Option<BranchResults<'a>> {
    BranchResults::of(lens.in_order(lens.builders().filter(BuilderRef::is_active)).collect())
}

impl<'a> BranchResults<'a> {
    /// Along the branch that most of `builders` build. Those with no result on it are left out.
    pub fn of(builders: Vec<BuilderRef<'a>>) -> Option<Self> {
        let head_of = |builder: &BuilderRef<'a>| -> Option<(&'a SourceState, &'a Commit)> {
            let commits = &builder.state.held.history.commits;
            Some((builder.state, builder.track.results().find_map(|build| commits.at(commits.position_of(build)?))?))
        };
        let heads = builders.iter().filter_map(head_of).collect_vec();
        let line = |(_, commit): &(_, &'a Commit)| (&commit.repository, &commit.branch);
        let builders_on = heads.iter().map(line).counts();
        let (state, head) = *heads.iter().rev().max_by_key(|head| builders_on[&line(head)])?;
        let mut branch = Branch::of(head, &state.held.history.commits);
        let record =
            |builder: BuilderRef<'a>| Some((builder, branch.record(builder.track, &builder.state.held.judgements)?));
        let records = builders.into_iter().filter_map(record).collect();
        Some(Self { state, branch, records })
    }

    pub fn newest_green(&self) -> Option<usize> {
        self.branch.newest_green(self.records.iter().map(|(_, record)| record))
    }

    pub fn branch_name(&self) -> &'a str {
        &self.branch.commits[0].1.branch
    }

    pub fn place_of(&self, revision: &Revision) -> Option<usize> {
        self.branch.place_of(self.state.held.history.commits.position_on(revision, self.branch_name())?)
    }
}
