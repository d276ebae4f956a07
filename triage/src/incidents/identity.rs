//! Gives outbreaks the ids of the incidents that they continue, since links and messages refer to those.

use std::{cmp::Reverse, collections::BTreeMap};

use foldhash::HashSet;
use itertools::Itertools;

use super::{Incident, Incidents, draft::Outbreak};
use crate::{Cause, IncidentId, facts::BuildId};

/// The incident that an outbreak is.
pub struct Identity<'i> {
    /// Negative if it is new, and `None` if it is no incident.
    pub id: Option<IncidentId>,
    pub old: Option<&'i Incident>,
    /// Other incidents that turn out to be part of it.
    pub merged: Vec<&'i Incident>,
}

/// An outbreak's bid for an id that some of its builds carry.
struct Bid {
    outbreak: usize,
    shared_builds: usize,
    builds: usize,
}

/// One identity for each outbreak. An old id goes to the outbreak that is most like its incident.
pub fn identify<'i>(outbreaks: &[Outbreak], old: &'i Incidents) -> Vec<Identity<'i>> {
    let (mut bids, mut in_view) = (BTreeMap::<IncidentId, Vec<Bid>>::new(), HashSet::<BuildId>::default());
    for (outbreak, builds) in outbreaks.iter().map(Outbreak::builds).enumerate() {
        let carried = builds.iter().flat_map(|build| &build.verdict).flat_map(|verdict| &verdict.incidents);
        for (shared_builds, id) in carried.sorted().dedup_with_count() {
            bids.entry(*id).or_default().push(Bid { outbreak, shared_builds, builds: builds.len() });
        }
        in_view.extend(builds.iter().map(|build| build.id));
    }
    // A verdict that is no longer revised may carry the id of an incident that has since gone its own way.
    let is_in_view =
        |incident: &Incident| incident.builders.iter().flat_map(|hit| hit.last).any(|(id, _)| in_view.contains(&id));
    let mut won = vec![Vec::new(); outbreaks.len()];
    for (id, bids) in bids {
        let Some(incident) = old.get(id).filter(|old| old.merged_into.is_none() && is_in_view(old)) else { continue };
        won[likest(&bids, incident, outbreaks)].push(incident);
    }
    let identity = |(index, (outbreak, mut won)): (usize, (&Outbreak, Vec<&'i Incident>))| {
        // People are likeliest to have been told of the oldest id that had this cause.
        let cause = outbreak.lead().diagnosis.cause;
        won.sort_by_key(|old| (old.diagnosis.cause != cause, old.diagnosis.cause == Cause::Flaky, old.id));
        let (old, new) = (won.first().copied(), outbreak.is_incident().then_some(IncidentId(-1 - index as i64)));
        Identity {
            id: old.map(|old| old.id).or(new),
            old,
            merged: won.into_iter().skip(1).sorted_by_key(|old| old.id).collect(),
        }
    };
    outbreaks.iter().zip(won).enumerate().map(identity).collect()
}

fn likest(bids: &[Bid], incident: &Incident, outbreaks: &[Outbreak]) -> usize {
    let likeness = |bid: &&Bid| {
        let outbreak = &outbreaks[bid.outbreak];
        let mut errors = outbreak.sightings().filter_map(|seen| seen.symptom.finding.as_ref());
        let same_error = errors.any(|found| Some(&found.text) == incident.diagnosis.error.as_ref());
        let same_sort = (outbreak.lead().diagnosis.cause == Cause::Flaky) == (incident.diagnosis.cause == Cause::Flaky);
        (same_error, bid.shared_builds, same_sort, Reverse(bid.builds), Reverse(bid.outbreak))
    };
    bids.iter().max_by_key(likeness).map_or(0, |bid| bid.outbreak)
}
