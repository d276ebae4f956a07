//! Tells a master's restart from news about its builders and workers.
//!
//! A stopping master lets go of its builders, and after its start the workers reconnect one by one. Taken at its word,
//! it would retire the fleet and then blame each worker.

use std::time::Duration;

use fleetwatch_triage::{
    Span, Time,
    facts::{History, Worker},
};
use tokio::time::Instant;

use crate::store::Batch;

/// A worker waits at most five minutes between two tries to reconnect.
const GRACE: Duration = Duration::from_secs(330);
const GRACE_ON_ITS_CLOCK: Span = Span::minutes(15);
/// Fewer than this can well go at once for reasons of their own.
const MANY: usize = 3;

#[derive(Clone, Copy, Default)]
pub enum Restart {
    #[default]
    None,
    /// The master has not answered, so it may be restarting.
    Suspected,
    /// It has answered since then, by our clock and by its own.
    Settling(Instant, Time),
}

impl Restart {
    pub fn is_settling(self) -> bool {
        !matches!(self, Self::None)
    }

    /// Whether so much of the fleet goes in this batch that it is more likely the master.
    fn empties_the_fleet(batch: &Batch, history: &History) -> bool {
        let builders = history.tracks.iter().filter(|track| !track.builder.retired).count();
        let workers = history.workers.iter().filter(|worker| worker.connected).count();
        let (retiring, leaving) = losses(batch, history);
        retiring >= MANY && 2 * retiring > builders || leaving >= MANY && 2 * leaving > workers
    }

    /// Takes out of `batch` the losses that a restart explains, for as long as it can explain them.
    pub fn hold_back(&mut self, batch: &mut Batch, history: &History) {
        match *self {
            Self::None if !Self::empties_the_fleet(batch, history) => return,
            Self::None | Self::Suspected => *self = Self::Settling(Instant::now(), history.now),
            Self::Settling(..) if self.has_run_out(history) => return,
            Self::Settling(..) => {}
        }
        batch.builders.retain(|new| !new.retired || history.tracks.get(new.id.0 as usize).is_none());
        batch.workers.retain(|new| history.workers.get(new.id.0 as usize).is_none_or(|old| !loses(old, new)));
    }

    /// At the end of a poll's look at the roster. `is_whole` says that no worker was missing from it.
    pub fn review(&mut self, is_whole: bool, history: &History) {
        if is_whole || self.has_run_out(history) {
            *self = Self::None;
        }
    }

    fn has_run_out(self, history: &History) -> bool {
        matches!(self, Self::Settling(at, clock) if at.elapsed() > GRACE || history.now - clock > GRACE_ON_ITS_CLOCK)
    }
}

/// How many builders a batch retires, and how many workers it disconnects.
pub fn losses(batch: &Batch, history: &History) -> (usize, usize) {
    let was_active = |id: u32| history.tracks.get(id as usize).is_some_and(|track| !track.builder.retired);
    let was_connected = |id: u32| history.workers.get(id as usize).is_some_and(|worker| worker.connected);
    let retiring = batch.builders.iter().filter(|new| new.retired && was_active(new.id.0));
    let leaving = batch.workers.iter().filter(|new| !new.connected && was_connected(new.id.0));
    (retiring.count(), leaving.count())
}

pub fn loses(old: &Worker, new: &Worker) -> bool {
    old.connected && !new.connected || new.builders.len() < old.builders.len()
}
