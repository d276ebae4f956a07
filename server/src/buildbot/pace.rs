//! Decides when the next request may go: the rate limit, back-off, and live polling before backfill.

use std::{sync::Mutex, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::{
    sync::{RwLock, RwLockWriteGuard},
    time::{Instant, sleep_until},
};

/// Tokio's timer cannot sleep for less, so a faster rate lets requests go in small bursts.
const TIMER_TICK: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    Live,
    /// Waits while a poll runs.
    Backfill,
}

pub struct Pace {
    interval: Duration,
    backoff: ExponentialBuilder,
    state: Mutex<State>,
    right_of_way: RwLock<()>,
}

struct State {
    next_turn: Instant,
    failures: usize,
}

impl Pace {
    pub fn new(interval: Duration, poll_every: Duration) -> Self {
        let first = poll_every.min(Duration::from_secs(1));
        let longest = (poll_every * 10).clamp(Duration::from_secs(2), Duration::from_secs(300));
        Self {
            interval,
            backoff: ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest).without_max_times(),
            state: Mutex::new(State { next_turn: Instant::now(), failures: 0 }),
            right_of_way: RwLock::new(()),
        }
    }

    /// Holds backfill back until the guard is dropped.
    pub async fn right_of_way(&self) -> RwLockWriteGuard<'_, ()> {
        self.right_of_way.write().await
    }

    pub async fn turn(&self, lane: Lane) {
        loop {
            if lane == Lane::Backfill {
                drop(self.right_of_way.read().await);
            }
            let wait_until = {
                let mut state = self.state();
                let now = Instant::now();
                if state.next_turn <= now + TIMER_TICK {
                    state.next_turn = state.next_turn.max(now) + self.interval;
                    return;
                }
                state.next_turn
            };
            sleep_until(wait_until).await;
        }
    }

    pub fn succeeded(&self) {
        self.state().failures = 0;
    }

    /// Holds all requests back, for longer after each failure in a row. Returns for how long.
    pub fn failed(&self, asked_for: Option<Duration>) -> Duration {
        let mut state = self.state();
        let pause = self.backoff.build().nth(state.failures.min(32)).max(asked_for).unwrap_or_default();
        state.failures += 1;
        state.next_turn = state.next_turn.max(Instant::now() + pause);
        pause
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}
