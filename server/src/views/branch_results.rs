//! Some builders' results along one branch, which the green commit and the grid are both read from.

use fleetwatch_triage::{
    facts::{BranchName, Commit, Revision},
    status::{Branch, Record},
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
    BranchResults::of(lens.in_order(lens.builders().filter(BuilderRef::is_active)).collect(), lens.branch())
}

impl<'a> BranchResults<'a> {
    /// Along `branch`, or else the main one, or else the one that most of `builders` build. Those with no result on it are left out.
    pub fn of(builders: Vec<BuilderRef<'a>>, branch: Option<&BranchName>) -> Option<Self> {
        let head_of = |builder: &BuilderRef<'a>| -> Option<(&'a SourceState, &'a Commit)> {
            let history = &builder.state.held.history;
            let mut results =
                builder.track.results_on(branch.or_else(|| builder.track.usual_branch(&history.branches().main))?);
            Some((builder.state, results.find_map(|build| history.commits.at(history.commits.position_of(build)?))?))
        };
        let heads = builders.iter().filter_map(head_of).collect_vec();
        let line = |(_, commit): &(_, &'a Commit)| (&commit.repository, &commit.branch);
        let is_main = |(state, commit): &(&SourceState, &Commit)| commit.branch == state.held.history.branches().main;
        let builders_on = heads.iter().map(line).counts();
        let (state, head) = *heads.iter().rev().max_by_key(|head| (is_main(head), builders_on[&line(head)]))?;
        let mut branch = Branch::of(head, &state.held.history.commits);
        let record =
            |builder: BuilderRef<'a>| Some((builder, branch.record(builder.track, &builder.state.held.judgements)?));
        let records = builders.into_iter().filter_map(record).collect();
        Some(Self { state, branch, records })
    }

    pub fn newest_green(&self) -> Option<usize> {
        self.branch.newest_green(self.records.iter().map(|(_, record)| record))
    }

    pub fn branch_name(&self) -> &'a BranchName {
        &self.branch.commits[0].1.branch
    }

    pub fn place_of(&self, revision: &Revision) -> Option<usize> {
        self.branch.place_of(self.state.held.history.commits.position_on(revision, self.branch_name())?)
    }
}
