//! Decides when the next request may go: the rate limit, back-off, and live polling before backfill.

use std::{sync::Mutex, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::{
    sync::{RwLock, RwLockWriteGuard},
    time::{Instant, sleep_until},
};

use super::rate_limit::{RateLimit, Refusal};

/// A limit by the minute lifts within this time, so a request waits for it, and its poll keeps what it has fetched.
const LONGEST_RATE_LIMIT: Duration = Duration::from_secs(90);
/// While a rate limit lasts, requests are tried at least this often, so that its end is seen soon.
const RATE_LIMIT_PAUSE: Duration = Duration::from_secs(16);
/// Rather than wait longer than this after any other failure, a request fails, so that pages can say why.
const PATIENCE: Duration = Duration::from_secs(3);
const ATTEMPTS: usize = 3;
/// Tokio's timer cannot sleep for less, so a faster rate lets requests go in small bursts.
const TIMER_TICK: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    Live,
    /// Waits while a poll runs.
    Backfill,
}

pub struct Pace {
    backoff: ExponentialBuilder,
    state: Mutex<State>,
    right_of_way: RwLock<()>,
}

struct State {
    next_turn: Instant,
    failures: usize,
    rate_limit: RateLimit,
}

/// A request that has failed.
pub struct Failure {
    /// Set if the reason may be that we ask too often.
    pub refusal: Option<Refusal>,
    pub retry_after: Option<Duration>,
    pub attempts: usize,
}

impl Pace {
    pub fn new(interval: Duration, poll_every: Duration) -> Self {
        let first = poll_every.min(Duration::from_secs(1));
        let longest = (poll_every * 10).clamp(Duration::from_secs(2), Duration::from_secs(300));
        Self {
            backoff: ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest).without_max_times(),
            state: Mutex::new(State { next_turn: Instant::now(), failures: 0, rate_limit: RateLimit::new(interval) }),
            right_of_way: RwLock::new(()),
        }
    }

    /// Holds backfill back until the guard is dropped.
    pub async fn right_of_way(&self) -> RwLockWriteGuard<'_, ()> {
        self.right_of_way.write().await
    }

    pub async fn turn(&self, lane: Lane) {
        // Only once, or polls that come more often than requests may would never let backfill have a turn.
        if lane == Lane::Backfill {
            drop(self.right_of_way.read().await);
        }
        loop {
            let wait_until = {
                let mut state = self.state();
                let now = Instant::now();
                if state.next_turn <= now + TIMER_TICK {
                    state.next_turn = state.next_turn.max(now) + state.rate_limit.interval();
                    return;
                }
                state.next_turn
            };
            sleep_until(wait_until).await;
        }
    }

    pub fn succeeded(&self) {
        let mut state = self.state();
        let now = Instant::now();
        let was_refused = state.rate_limit.refused_for(now).is_some();
        state.failures = 0;
        state.rate_limit.note_answer(now);
        if was_refused {
            state.next_turn = state.next_turn.max(now + state.rate_limit.interval());
        }
    }

    /// Holds all requests back, for longer after each failure in a row. Returns whether to try this one again.
    pub fn failed(&self, failure: Failure) -> bool {
        let mut state = self.state();
        let now = Instant::now();
        if let Some(refusal) = failure.refusal {
            state.rate_limit.note_refusal(refusal, now);
        }
        let refused_for = state.rate_limit.refused_for(now).filter(|_| failure.refusal.is_some());
        let is_limited = refused_for.is_some_and(|length| length < LONGEST_RATE_LIMIT);
        let mut pause = self.backoff.build().nth(state.failures.min(32)).unwrap_or_default();
        if is_limited {
            pause = refused_for.unwrap_or_default().max(state.rate_limit.interval()).max(pause).min(RATE_LIMIT_PAUSE);
        }
        pause = pause.max(failure.retry_after.unwrap_or_default());
        state.failures += 1;
        state.next_turn = state.next_turn.max(now + pause);
        match (is_limited, failure.retry_after) {
            (true, None) => true,
            // A master that says when to come back, and then refuses again, has more than a rate limit.
            (true, Some(_)) => pause < LONGEST_RATE_LIMIT && failure.attempts < ATTEMPTS,
            (false, _) => pause <= PATIENCE && failure.attempts < ATTEMPTS,
        }
    }

    /// The time between requests that the master's rate limit holds us to, if it does.
    pub fn imposed_interval(&self) -> Option<Duration> {
        self.state().rate_limit.imposed_interval()
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    /// Whether a proxy lets a request through, given when it let the earlier ones through.
    type Limit = fn(&[Duration], Duration, usize) -> bool;

    fn sliding_window(allowed: &[Duration], now: Duration, most: usize) -> bool {
        allowed.iter().filter(|at| now - **at < MINUTE).count() < most
    }

    fn fixed_window(allowed: &[Duration], now: Duration, most: usize) -> bool {
        allowed.iter().filter(|at| at.as_secs() / 60 == now.as_secs() / 60).count() < most
    }

    /// It holds five requests, and is refilled evenly.
    fn bucket(allowed: &[Duration], now: Duration, most: usize) -> bool {
        let refill = MINUTE / most as u32;
        let full_at = allowed.iter().fold(Duration::ZERO, |full_at, at| full_at.max(*at) + refill);
        full_at <= now + refill * 4
    }

    /// Asks without a break for `minutes`. Returns how many were allowed and refused after the first minute.
    async fn ask(
        pace: &Pace,
        minutes: u32,
        refusal: Refusal,
        allows: impl Fn(&[Duration], Duration) -> bool,
    ) -> [usize; 2] {
        let start = Instant::now();
        let mut allowed = Vec::new();
        let mut counts = [0, 0];
        while start.elapsed() < MINUTE * minutes {
            pace.turn(Lane::Live).await;
            let is_allowed = allows(&allowed, start.elapsed());
            counts[usize::from(!is_allowed)] += usize::from(start.elapsed() > MINUTE);
            if is_allowed {
                allowed.push(start.elapsed());
                pace.succeeded();
            } else {
                assert!(pace.failed(Failure { refusal: Some(refusal), retry_after: None, attempts: 1 }));
            }
        }
        counts
    }

    fn default_pace() -> Pace {
        Pace::new(Duration::from_millis(200), MINUTE)
    }

    #[tokio::test(start_paused = true)]
    async fn under_any_limit_few_requests_are_refused_and_most_of_the_allowance_is_used() {
        for (place, limit) in [sliding_window as Limit, fixed_window, bucket].into_iter().enumerate() {
            for (most, minutes) in [(15, 5), (15, 60), (30, 3), (30, 60), (120, 20)] {
                let allows = |allowed: &[Duration], now| limit(allowed, now, most);
                let [allowed, refused] = ask(&default_pace(), minutes, Refusal::TooManyRequests, allows).await;
                let context = format!("limit {place}, {most} a minute: {allowed} allowed, {refused} refused");
                assert!(refused * 20 < allowed + refused, "{context}");
                assert!(allowed * 10 > most * (minutes as usize - 1) * 6, "{context}");
            }
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_limit_that_answers_503_is_recognised_and_a_stray_503_is_not() {
        let pace = default_pace();
        let [allowed, refused] = ask(&pace, 30, Refusal::Unclear, |allowed, now| bucket(allowed, now, 30)).await;
        assert!(refused * 20 < allowed + refused, "{allowed} allowed, {refused} refused");

        let pace = default_pace();
        let requests = std::cell::Cell::new(0);
        ask(&pace, 5, Refusal::Unclear, |_, _| requests.replace(requests.get() + 1) % 20 != 19).await;
        assert_eq!(pace.imposed_interval(), None);
    }

    #[tokio::test(start_paused = true)]
    async fn the_configured_rate_returns_once_a_limit_is_lifted() {
        let pace = default_pace();
        ask(&pace, 5, Refusal::TooManyRequests, |allowed, now| sliding_window(allowed, now, 30)).await;
        assert!(pace.imposed_interval().is_some());
        ask(&pace, 15, Refusal::TooManyRequests, |_, _| true).await;
        assert_eq!(pace.imposed_interval(), None);
    }
}
