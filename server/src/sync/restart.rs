//! Tells a master's restart from news about its builders and workers.
//!
//! A stopping master lets go of its builders, and after its start the workers reconnect one by one. Taken at its word,
//! it would retire the fleet and then blame each worker.

use std::time::Duration;

use fleetwatch_triage::{
    Span, Time,
    facts::{Builder, BuilderId, History, Worker, WorkerId},
};
use foldhash::{HashMap, HashSet};
use tokio::time::Instant;

use crate::store::Batch;

/// A worker waits at most five minutes between two tries to reconnect.
const GRACE: Duration = Duration::from_secs(330);
const GRACE_ON_ITS_CLOCK: Span = Span::minutes(15);
/// Fewer than this can well go at once for reasons of their own.
const MANY: usize = 3;

#[derive(Default)]
pub struct Restart {
    /// Whether the master has failed to answer since its roster was last read, or has just lost most of its fleet.
    is_suspected: bool,
    /// What has been missing since a restart. Each has a grace period of its own, which no later failure extends.
    missing: HashMap<Member, MissingSince>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Member {
    Builder(BuilderId),
    Worker(WorkerId),
}

#[derive(Clone, Copy)]
struct MissingSince {
    our_clock: Instant,
    its_clock: Time,
}

impl Restart {
    pub fn suspect(&mut self) {
        self.is_suspected = true;
    }

    pub fn is_settling(&self) -> bool {
        self.is_suspected || !self.missing.is_empty()
    }

    /// Takes out of `batch` the retirements that a restart explains, for as long as it can explain them.
    pub fn hold_back_builders(&mut self, batch: &mut Batch, history: &History) {
        self.is_suspected |= empties_the_fleet(batch, history);
        let is_lost = |new: &Builder| history.track(new.id).is_some_and(|old| detaches(&old.builder, new));
        let lost = batch.builders.iter().filter(|new| is_lost(new)).map(|new| Member::Builder(new.id)).collect();
        self.review(lost, |member| matches!(member, Member::Builder(_)), history);
        batch.builders.retain(|new| !self.missing.contains_key(&Member::Builder(new.id)));
    }

    /// The same for workers that have disconnected. They come last in a poll's look at the roster.
    pub fn hold_back_workers(&mut self, batch: &mut Batch, history: &History) {
        self.is_suspected |= empties_the_fleet(batch, history);
        let is_lost = |new: &Worker| history.worker(new.id).is_some_and(|old| loses(old, new));
        let lost = batch.workers.iter().filter(|new| is_lost(new)).map(|new| Member::Worker(new.id)).collect();
        self.review(lost, |member| matches!(member, Member::Worker(_)), history);
        batch.workers.retain(|new| !self.missing.contains_key(&Member::Worker(new.id)));
        self.is_suspected = false;
    }

    /// `lost` are all of those that are missing now, among the members that `is_listed` picks.
    fn review(&mut self, lost: HashSet<Member>, is_listed: impl Fn(&Member) -> bool, history: &History) {
        if self.is_suspected {
            for member in &lost {
                self.missing
                    .entry(*member)
                    .or_insert(MissingSince { our_clock: Instant::now(), its_clock: history.now });
            }
        }
        let has_time_left = |since: &MissingSince| {
            since.our_clock.elapsed() <= GRACE && history.now - since.its_clock <= GRACE_ON_ITS_CLOCK
        };
        self.missing.retain(|member, since| !is_listed(member) || lost.contains(member) && has_time_left(since));
    }
}

/// Whether so much of the fleet goes in this batch that it is more likely the master.
fn empties_the_fleet(batch: &Batch, history: &History) -> bool {
    let builders = history.tracks.iter().filter(|track| !track.builder.retired).count();
    let workers = history.workers.iter().filter(|worker| worker.connected).count();
    let (retiring, leaving) = losses(batch, history);
    retiring >= MANY && 2 * retiring > builders || leaving >= MANY && 2 * leaving > workers
}

/// How many builders a batch retires, and how many workers it disconnects.
pub fn losses(batch: &Batch, history: &History) -> (usize, usize) {
    let was_connected = |id: u32| history.workers.get(id as usize).is_some_and(|worker| worker.connected);
    let retiring =
        batch.builders.iter().filter(|new| history.track(new.id).is_some_and(|old| detaches(&old.builder, new)));
    let leaving = batch.workers.iter().filter(|new| !new.connected && was_connected(new.id.0));
    (retiring.count(), leaving.count())
}

pub fn loses(old: &Worker, new: &Worker) -> bool {
    old.connected && !new.connected || new.builders.len() < old.builders.len()
}

fn detaches(old: &Builder, new: &Builder) -> bool {
    let is_attached = |builder: &Builder| !builder.retired && !builder.master_is_stopped;
    is_attached(old) && !is_attached(new)
}
