//! Whether a webhook is due a message about an incident. Pure: the time is given.

use fleetwatch_triage::{Cause, Span, Time, incidents::Incident, text::with_note};

use super::Event;
use crate::{
    config::Webhook,
    store::{Claim, Record, Told},
};

/// An incident that came back after its all-clear gets another only once it has stayed away this long.
const CALM: Span = Span::hours(12);
/// A verdict that keeps changing is not reported more often than this.
const MOST_UPDATES: u32 = 3;

/// An incident as one webhook sees it.
pub struct Case<'a> {
    pub webhook: &'a Webhook,
    pub incident: &'a Incident,
    /// Whether it is news, as against what was there when the webhook began to follow its source.
    pub concerns: bool,
    pub silenced: bool,
    pub claim: Option<&'a Claim>,
    pub clock: Time,
    pub now: Time,
}

impl Case<'_> {
    /// The next record, and the message that goes with it.
    pub fn decide(&self, record: Option<&Record>) -> (Option<Record>, Option<Event>) {
        let Some(Record::Told(told)) = record else { return self.opening(record) };
        let (next, event) = self.follow_up(told).unzip();
        let next = next.map_or_else(|| told.clone(), |next| Told { opening: told.opening.clone(), ..next });
        (Some(Record::Told(next)), event)
    }

    fn opening(&self, record: Option<&Record>) -> (Option<Record>, Option<Event>) {
        let Self { webhook, incident, now, .. } = *self;
        let is_wanted = match (&webhook.causes, incident.verdict.cause) {
            (Some(causes), cause) => causes.contains(&cause),
            (None, Cause::Infra | Cause::Commit) => true,
            (None, Cause::Unknown) => incident.failures() > 1,
            (None, Cause::Flaky) => false,
        };
        if !(self.concerns && is_wanted && incident.is_open()) {
            return (None, None);
        }
        // If the wall clock has jumped back, the wait starts again rather than lasting for as long as the jump.
        let since = if let Some(Record::Waiting(since)) = record { now.min(*since) } else { now };
        let wait = if incident.verdict.kind.is_absence() { webhook.grace } else { webhook.wait };
        if now - since >= wait && !self.silenced {
            (Some(Record::Told(self.told(0, false))), Some(Event::Opened))
        } else {
            (Some(Record::Waiting(since)), None)
        }
    }

    fn follow_up(&self, told: &Told) -> Option<(Told, Event)> {
        let current = self.told(told.updates, told.came_back);
        // Losing a suspect counts too: the person who was named should hear that they are cleared.
        let has_changed = current.cause != told.cause || current.suspect != told.suspect;
        let is_newly_claimed = current.claim != told.claim && self.claim.is_some_and(|claim| claim.made >= told.at);
        let quiet_for = self.now - told.at;
        let ending = if self.incident.closure.is_some() { Event::Closed } else { Event::Resolved };
        match self.incident.resolved {
            Some(_) if told.resolved => None,
            Some(at) => (!told.came_back || self.clock - at >= CALM).then_some((current, ending)),
            None if self.silenced => None,
            None if told.resolved && (told.came_back || current.cause == Cause::Flaky) => None,
            None if told.resolved => Some((Told { came_back: true, ..current }, Event::Updated)),
            None if has_changed && told.updates < MOST_UPDATES && quiet_for.0.abs() >= self.webhook.wait.0 => {
                Some((Told { updates: told.updates + 1, ..current }, Event::Updated))
            }
            // It must not use up the wait of an update, or hide the change that is waiting.
            None if is_newly_claimed => Some((Told { claim: current.claim, ..told.clone() }, Event::Claimed)),
            None => self.webhook.remind_every.filter(|every| quiet_for >= *every).map(|_| (current, Event::Reminder)),
        }
    }

    fn told(&self, updates: u32, came_back: bool) -> Told {
        let verdict = &self.incident.verdict;
        let suspect = verdict.suspects.first().cloned();
        let resolved = self.incident.resolved.is_some();
        let claim = self.claim.map(|claim| with_note(&claim.name, &claim.note));
        Told { cause: verdict.cause, suspect, claim, resolved, came_back, updates, at: self.now, opening: None }
    }
}
