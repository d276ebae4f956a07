//! Learns how many requests a master allows from the ones that it refuses. The time is always given.

use std::{collections::VecDeque, ops::Range, time::Duration};

use tokio::time::Instant;

/// Limits are usually set for a second or a minute, so this much of the past shows one.
const MEASURED_FOR: Duration = Duration::from_secs(60);
/// A longer gap between two requests means that we had nothing to ask.
const IDLE_GAP: Duration = Duration::from_secs(2);
/// The interval is kept this much longer than the one that the master was seen to allow.
const MARGIN: f64 = 1.1;
/// Each refusal makes the interval at least this much longer, in case the measurement was too hopeful.
const LEAST_SLOWDOWN: f64 = 1.15;
const LONGEST_INTERVAL: Duration = Duration::from_secs(10);
/// After this many requests without a refusal the margin is used up, and the rate then grows quickly.
const REQUESTS_BEFORE_SPEEDING_UP: f64 = 100.0;
/// An unclear refusal counts once the master has gone from answering to refusing so often in so many requests.
const UNCLEAR_REFUSALS: usize = 3;
const UNCLEAR_WITHIN: usize = 12;

#[derive(Clone, Copy, PartialEq)]
pub enum Refusal {
    /// The master said that we ask too often.
    TooManyRequests,
    /// A status that a proxy gives both for a rate limit and for a master that is down, as nginx does with 503.
    Unclear,
}

pub struct RateLimit {
    /// The shortest interval that the settings allow.
    configured: Duration,
    learned: Option<Learned>,
    /// When requests were answered, since the last refusal.
    answered: VecDeque<Instant>,
    /// The first and the last of the refusals that count, since the last answer.
    refused: Option<Range<Instant>>,
    /// Whether each of the latest requests was refused.
    latest: VecDeque<bool>,
}

struct Learned {
    interval: Duration,
    answers_since: u32,
}

impl RateLimit {
    pub fn new(configured: Duration) -> Self {
        Self { configured, learned: None, answered: VecDeque::new(), refused: None, latest: VecDeque::new() }
    }

    /// The time to leave between two requests.
    pub fn interval(&self) -> Duration {
        self.imposed_interval().unwrap_or(self.configured)
    }

    /// The interval that the master holds us to, if that is longer than the configured one.
    pub fn imposed_interval(&self) -> Option<Duration> {
        let learned = self.learned.as_ref()?;
        // The limit may have been lifted, and only trying shows that.
        let progress = f64::from(learned.answers_since) / REQUESTS_BEFORE_SPEEDING_UP;
        let interval = learned.interval.div_f64(1.0 + (MARGIN - 1.0) * progress.powi(3));
        (interval > self.configured).then_some(interval)
    }

    /// For how long every request has been refused for coming too often.
    pub fn refused_for(&self, now: Instant) -> Option<Duration> {
        self.refused.as_ref().map(|refused| now - refused.start)
    }

    pub fn note_refusal(&mut self, refusal: Refusal, now: Instant) {
        self.remember(true);
        let pairs = self.latest.iter().zip(self.latest.iter().skip(1));
        let new_refusals = pairs.filter(|(earlier, later)| !**earlier && **later).count();
        if refusal == Refusal::TooManyRequests || new_refusals >= UNCLEAR_REFUSALS {
            self.refused.get_or_insert(now..now).end = now;
        }
    }

    pub fn note_answer(&mut self, now: Instant) {
        self.remember(false);
        if let Some(refused) = self.refused.take() {
            // The limit lifted at some time between the last refusal and this answer.
            let lifted = refused.end + (now - refused.end) / 2;
            let measured = self.measured_interval(lifted).unwrap_or_default().mul_f64(MARGIN);
            let interval = measured.max(self.interval().mul_f64(LEAST_SLOWDOWN)).min(LONGEST_INTERVAL);
            self.learned = Some(Learned { interval, answers_since: 0 });
            self.answered.clear();
        } else if let Some(learned) = &mut self.learned {
            learned.answers_since = learned.answers_since.saturating_add(1);
        }
        self.answered.push_back(now);
        while self.answered.pop_front_if(|oldest| now - *oldest > MEASURED_FOR).is_some() {}
    }

    /// The time that each answer has cost, counting the wait until the limit `lifted`.
    ///
    /// The last minute shows a limit by the minute, and the last unbroken burst shows a limit by the second. The shorter
    /// of the two is taken, since an interval that is too short is corrected by the next refusal.
    fn measured_interval(&self, lifted: Instant) -> Option<Duration> {
        let since = |first: usize| Some((lifted - *self.answered.get(first)?) / (self.answered.len() - first) as u32);
        let longest_gap = self.interval() + IDLE_GAP;
        let follows_a_gap = |place: &usize| self.answered[*place] - self.answered[place - 1] > longest_gap;
        let burst = (1..self.answered.len()).rfind(follows_a_gap).unwrap_or(0);
        since(0).min(since(burst))
    }

    fn remember(&mut self, was_refused: bool) {
        self.latest.push_back(was_refused);
        if self.latest.len() > UNCLEAR_WITHIN {
            self.latest.pop_front();
        }
    }
}
