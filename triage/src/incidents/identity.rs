//! Gives drafts the ids of the incidents that they continue, since links and messages refer to those.

use std::{cmp::Reverse, collections::BTreeMap};

use foldhash::HashSet;
use itertools::Itertools;

use super::{Incident, Inputs, draft::Draft};
use crate::{Cause, IncidentId, facts::BuildId};

/// The incident that a draft is.
pub struct Identity<'i> {
    /// Negative if it is new, and `None` if it is no incident.
    pub id: Option<IncidentId>,
    pub old: Option<&'i Incident>,
    /// Other incidents that turn out to be part of it.
    pub merged: Vec<&'i Incident>,
}

impl<'i> Identity<'i> {
    /// The stored incidents that it continues.
    pub fn earlier(&self) -> impl Iterator<Item = &'i Incident> {
        self.old.into_iter().chain(self.merged.iter().copied())
    }
}

/// A draft's bid for an id that some of its builds carry.
struct Bid {
    draft: usize,
    shared_builds: usize,
    builds: usize,
}

/// One identity for each draft. An old id goes to the draft that is most like its incident.
pub fn identify<'i>(drafts: &[Draft], inputs: &Inputs<'i>) -> Vec<Identity<'i>> {
    let old = inputs.incidents;
    let mut bids = BTreeMap::<IncidentId, Vec<Bid>>::new();
    let mut in_view = HashSet::<BuildId>::default();
    for (draft, builds) in drafts.iter().map(Draft::builds).enumerate() {
        let carried =
            builds.iter().filter_map(|build| inputs.judgements.of(build)).flat_map(|judgement| &judgement.incidents);
        for (shared_builds, id) in carried.sorted().dedup_with_count() {
            bids.entry(*id).or_default().push(Bid { draft, shared_builds, builds: builds.len() });
        }
        in_view.extend(builds.iter().map(|build| build.id));
    }
    // An old verdict may still name an incident that no longer has any of these builds.
    let is_in_view =
        |incident: &Incident| incident.builders.iter().flat_map(|hit| hit.last).any(|(id, _)| in_view.contains(&id));
    let mut won = vec![Vec::new(); drafts.len()];
    for (id, bids) in bids {
        let Some(incident) = old.get(id).filter(|old| old.stands() && is_in_view(old)) else { continue };
        won[most_alike(&bids, incident, drafts)].push(incident);
    }
    let identity = |(index, (draft, mut won)): (usize, (&Draft, Vec<&'i Incident>))| {
        // People are likeliest to have been told of the oldest id that had this cause.
        let cause = draft.lead().verdict.cause;
        won.sort_by_key(|old| (old.verdict.cause != cause, old.verdict.cause == Cause::Flaky, old.id));
        let old = won.first().copied();
        let id = old.map_or(IncidentId(-1 - index as i64), |old| old.id);
        Identity {
            id: draft.is_incident().then_some(id),
            old,
            merged: won.into_iter().skip(1).sorted_by_key(|old| old.id).collect(),
        }
    };
    drafts.iter().zip(won).enumerate().map(identity).collect()
}

fn most_alike(bids: &[Bid], incident: &Incident, drafts: &[Draft]) -> usize {
    let likeness = |bid: &&Bid| {
        let draft = &drafts[bid.draft];
        let mut errors = draft.occurrences().filter_map(|seen| seen.symptom.finding.as_ref());
        let same_error = errors.any(|found| Some(&found.text) == incident.verdict.error.as_ref());
        let same_sort = (draft.lead().verdict.cause == Cause::Flaky) == (incident.verdict.own().cause == Cause::Flaky);
        (same_error, bid.shared_builds, same_sort, Reverse(bid.builds), Reverse(bid.draft))
    };
    bids.iter().max_by_key(likeness).map_or(0, |bid| bid.draft)
}
