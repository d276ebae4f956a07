//! Plays a window's real commits through a pool of workers again.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::{Service, demand::Demand};
use crate::{Span, Time};

/// Room for one build at a time: the places, among the demands, of the builders that it serves.
pub type Slot = Vec<usize>;

/// How each builder fares. As in Buildbot, a free worker takes the request that has waited longest.
pub fn replay(demands: &[&Demand], slots: &[Slot], end: Time) -> Vec<Option<Service>> {
    let mut next_arrival = vec![0; demands.len()];
    let mut waits: Vec<Vec<Span>> = demands.iter().map(|demand| Vec::with_capacity(demand.arrivals.len())).collect();
    let mut builds = vec![0; demands.len()];
    let mut free: BinaryHeap<_> = (0..slots.len()).map(|slot| Reverse((Time(0), slot))).collect();
    while let Some(Reverse((now, slot))) = free.pop() {
        let request = |builder: &usize| Some((*demands[*builder].arrivals.get(next_arrival[*builder])?, *builder));
        let Some((arrival, builder)) = slots[slot].iter().filter_map(request).min() else { continue };
        if arrival > now {
            free.push(Reverse((arrival, slot)));
            continue;
        }
        let demand = demands[builder];
        let waiting = &demand.arrivals[next_arrival[builder]..];
        let taken = if demand.merges_requests { waiting.iter().take_while(|at| **at <= now).count() } else { 1 };
        next_arrival[builder] += taken;
        let finish = now + demand.length_at(now);
        if finish <= end {
            builds[builder] += 1;
            waits[builder].extend(waiting[..taken].iter().map(|arrival| finish - *arrival));
            free.push(Reverse((finish, slot)));
        }
    }
    waits.into_iter().zip(builds).map(|(waits, builds)| Service::of(waits, builds)).collect()
}
