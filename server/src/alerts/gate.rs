//! Keeps a channel from being flooded, whatever triage concludes. Pure: the time is given.

use fleetwatch_triage::{Span, Time};

use super::Event;

const WINDOW: Span = Span::minutes(5);
/// News that is this far apart on the fleet's own clock is no burst, even if it is read in one.
const FLEET_WINDOW: Span = Span::minutes(30);
/// A summary waits for the burst to pause, but only so long.
const PAUSE: Span = Span(2);
const LONGEST_WAIT: Span = Span(30);

#[derive(Clone, Copy)]
pub struct Moment {
    pub wall: Time,
    pub fleet: Time,
}

pub struct Gate {
    /// So many messages of one type go out singly in a window.
    burst: usize,
    sent: Vec<(Moment, Event)>,
    backlog: Option<Backlog>,
}

#[derive(Clone, Copy)]
struct Backlog {
    size: usize,
    since: Time,
    grew: Time,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Passage {
    Alone,
    InSummary,
    Later,
}

impl Gate {
    pub fn new(burst: usize) -> Self {
        Self { burst, sent: Vec::new(), backlog: None }
    }

    /// What becomes of each message that is due. Those put off must be asked about again.
    pub fn admit(&mut self, due: &[Event], now: Moment) -> Vec<Passage> {
        self.forget_the_old(now);
        // What has piled up goes out as one, even if there is room again.
        let has_piled_up = self.backlog.is_some() && due.len() > self.burst;
        let mut passages = Vec::new();
        for &event in due {
            let has_room = !has_piled_up && self.count(event) < self.burst;
            passages.push(if has_room { Passage::Alone } else { Passage::Later });
            if has_room {
                self.sent.push((now, event));
            }
        }
        let size = passages.iter().filter(|passage| **passage == Passage::Later).count();
        let old = self.backlog.take().unwrap_or(Backlog { size, since: now.wall, grew: now.wall });
        let backlog = Backlog { size, grew: if size > old.size { now.wall } else { old.grew }, ..old };
        let has_waited = |since: Time, span: Span| (now.wall - since).0.abs() >= span.0;
        let is_ripe = has_waited(backlog.grew, PAUSE) || has_waited(backlog.since, LONGEST_WAIT);
        if size > 0 && is_ripe && self.count(Event::Summary) == 0 {
            self.sent.push((now, Event::Summary));
            for one in passages.iter_mut().filter(|one| **one == Passage::Later) {
                *one = if size == 1 { Passage::Alone } else { Passage::InSummary };
            }
        } else if size > 0 {
            self.backlog = Some(backlog);
        }
        passages
    }

    /// For messages that have no summary. If there is room, it is taken.
    pub fn has_room_for(&mut self, event: Event, now: Moment) -> bool {
        self.forget_the_old(now);
        let has_room = self.count(event) < self.burst;
        if has_room {
            self.sent.push((now, event));
        }
        has_room
    }

    fn forget_the_old(&mut self, now: Moment) {
        self.sent.retain(|(at, _)| (now.wall - at.wall).0.abs() < WINDOW.0 && now.fleet - at.fleet < FLEET_WINDOW);
    }

    fn count(&self, event: Event) -> usize {
        self.sent.iter().filter(|(_, sent)| *sent == event).count()
    }
}

#[cfg(test)]
mod tests {
    use super::{Passage::*, *};

    /// How many messages go out in an hour, if an incident opens every so many seconds.
    fn messages(every: i64) -> usize {
        let mut gate = Gate::new(5);
        let mut due = 0;
        let mut messages = 0;
        for second in 0..3600 {
            due += usize::from(second % every == 0);
            let passages = gate.admit(&vec![Event::Opened; due], Moment { wall: Time(second), fleet: Time(second) });
            due = passages.iter().filter(|one| **one == Later).count();
            messages +=
                passages.iter().filter(|one| **one == Alone).count() + usize::from(passages.contains(&InSummary));
        }
        assert!(due as i64 * every <= WINDOW.0 + every, "nothing waits for longer than a window");
        messages
    }

    #[test]
    fn a_trickle_goes_out_singly_and_a_torrent_as_summaries() {
        assert_eq!(messages(120), 30);
        let most = 12 * (5 + 1);
        assert!(messages(1) <= most && messages(20) <= most);
    }
}
