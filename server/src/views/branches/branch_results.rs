//! Some builders' results along one branch, which the green commit and the grid are both read from.

use fleetwatch_triage::{
    facts::{BranchName, Commit},
    status::{Branch, BreakageSpan, Record, Requirement},
};
use itertools::Itertools;

use crate::{
    snapshot::SourceState,
    views::base::{BuilderRef, Lens},
};

pub struct BranchResults<'a> {
    pub state: &'a SourceState,
    pub branch: Branch<'a>,
    pub records: Vec<(BuilderRef<'a>, Record<'a>)>,
}

/// Of the active builders in view.
pub fn in_view<'a>(lens: Lens<'a>) -> Option<BranchResults<'a>> {
    BranchResults::of(lens, lens.in_order(lens.builders().filter(BuilderRef::is_active)).collect(), lens.branch())
}

impl<'a> BranchResults<'a> {
    /// Along `branch`, or else the main one, or else the one that most of `builders` build. Those with no result on it are left out.
    pub fn of(lens: Lens<'a>, builders: Vec<BuilderRef<'a>>, branch: Option<&BranchName>) -> Option<Self> {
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
        Some(Self::along(lens, builders, state, head))
    }

    /// Along the branch that `commit` of `state` is on.
    pub fn along(lens: Lens<'a>, builders: Vec<BuilderRef<'a>>, state: &'a SourceState, commit: &Commit) -> Self {
        let mut branch = Branch::of(commit, &state.held.history.commits, &lens.config.layout);
        let oldest = branch.commits.first().map_or(commit.seen, |(_, oldest)| oldest.seen);
        for SourceState { held, .. } in lens.snapshot.sources.iter().map(|state| &**state) {
            for incident in held.incidents.lasting_until(oldest) {
                if let Some(span) = BreakageSpan::of(incident, &branch, &held.history, &held.judgements) {
                    span.add_to(&mut branch);
                }
            }
        }
        let record = |builder: BuilderRef<'a>| {
            Some((builder, Record::of(&mut branch, builder.track, &builder.state.held.judgements)?))
        };
        let records = builders.into_iter().filter_map(record).collect();
        Self { state, branch, records }
    }

    pub fn requirements(&self, allow_infra: bool) -> Vec<(&Record<'a>, Requirement)> {
        self.records.iter().map(|(builder, record)| (record, Requirement::of(builder.status, allow_infra))).collect()
    }
}
