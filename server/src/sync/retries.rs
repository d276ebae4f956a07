//! The builds whose logs could not be had at the first try.

use std::time::Duration;

use fleetwatch_triage::facts::BuildId;
use foldhash::{HashMap, HashSet};
use tokio::time::Instant;

const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Retries {
    /// Those whose logs could not be fetched.
    postponed: HashMap<BuildId, Postponed>,
    /// Those whose logs a poll found too long, which must not keep others waiting.
    slow: HashSet<BuildId>,
}

struct Postponed {
    tries: u32,
    due: Instant,
}

impl Retries {
    /// For twice as long after each try.
    pub fn postpone(&mut self, id: BuildId, first_pause: Duration) {
        let tries = self.postponed.get(&id).map_or(0, |earlier| earlier.tries) + 1;
        let pause = (first_pause * 2_u32.pow(tries.min(16))).min(LONGEST_PAUSE);
        self.postponed.insert(id, Postponed { tries, due: Instant::now() + pause });
        self.slow.remove(&id);
    }

    pub fn note_slow(&mut self, id: BuildId) {
        self.slow.insert(id);
    }

    pub fn note_done(&mut self, id: BuildId) {
        self.postponed.remove(&id);
        self.slow.remove(&id);
    }

    pub fn is_slow(&self, id: BuildId) -> bool {
        self.slow.contains(&id)
    }

    pub fn must_wait(&self, id: BuildId) -> bool {
        self.postponed.get(&id).is_some_and(|one| one.due > Instant::now())
    }

    pub fn is_any_due(&self) -> bool {
        self.postponed.values().any(|one| one.due <= Instant::now())
    }

    pub fn postponed(&self) -> usize {
        self.postponed.len()
    }

    /// For when those that are due have turned out to need no other try.
    pub fn forget_the_due(&mut self) {
        self.postponed.retain(|_, one| one.due > Instant::now());
    }

    pub fn stop_waiting(&mut self) {
        self.postponed.clear();
    }
}
