//! Whether a webhook is due a message about an incident. Pure: the time is given.

use fleetwatch_triage::{
    Cause, Span, Time,
    incidents::{Extent, Incident},
    text::with_note,
};

use super::Event;
use crate::{
    config::Webhook,
    store::{Claim, Record, Told},
};

/// An incident that came back after its all-clear gets another only once it has stayed away this long.
const CALM: Span = Span::hours(12);
/// A verdict that keeps changing is not reported more often than this, unless that would leave a wrong name standing.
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
        let unchanged = || Told {
            was_silenced: told.was_silenced || self.silenced,
            extent: told.extent.clone().or_else(|| Some(Extent::of(self.incident))),
            ..told.clone()
        };
        let next = next.map_or_else(unchanged, |next| Told { opening: told.opening.clone(), ..next });
        (Some(Record::Told(next)), event)
    }

    /// Whether the webhook hears of such an incident at all.
    pub fn is_wanted(&self) -> bool {
        match (&self.webhook.causes, self.incident.verdict.cause) {
            (Some(causes), cause) => causes.contains(&cause),
            (None, Cause::Infra | Cause::Commit) => true,
            (None, Cause::Unknown) => self.incident.failures() > 1,
            (None, Cause::Flaky) => false,
        }
    }

    fn opening(&self, record: Option<&Record>) -> (Option<Record>, Option<Event>) {
        let Self { webhook, incident, now, .. } = *self;
        if !(self.concerns && self.is_wanted() && incident.is_open()) {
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
        let is_a_persons_change = has_changed && (current.was_corrected || told.was_corrected);
        let has_spread = told.extent.as_ref().is_some_and(|extent| extent.is_outgrown_by(self.incident));
        let is_newly_claimed = current.claim != told.claim && self.claim.is_some_and(|claim| claim.made >= told.at);
        let is_released = told.claim.is_some() && current.claim.is_none();
        let quiet_for = self.now - told.at;
        let has_waited = quiet_for.0.abs() >= self.webhook.wait.0;
        let most_updates = if told.suspect.is_some() { 2 * MOST_UPDATES } else { MOST_UPDATES };
        let ending = if self.incident.closure.is_some() { Event::Closed } else { Event::Resolved };
        match self.incident.resolved {
            Some(_) if told.resolved => is_a_persons_change.then_some((current, Event::Updated)),
            Some(at) => (!told.came_back || self.clock - at >= CALM).then_some((current, ending)),
            None if self.silenced => None,
            None if told.resolved && (told.came_back || current.cause == Cause::Flaky) => None,
            None if told.resolved => Some((Told { came_back: true, ..current }, Event::Updated)),
            None if is_a_persons_change || has_spread && has_waited => Some((current, Event::Updated)),
            None if has_changed && told.updates < most_updates && has_waited => {
                Some((Told { updates: told.updates + 1, ..current }, Event::Updated))
            }
            None if told.was_silenced && !has_spread => Some((current, Event::Reminder)),
            // These must not use up the wait of an update, or hide the change that is waiting.
            None if is_newly_claimed => Some((Told { claim: current.claim, ..told.clone() }, Event::Claimed)),
            None if is_released => Some((Told { claim: None, ..told.clone() }, Event::Released)),
            None => self.webhook.remind_every.filter(|every| quiet_for >= *every).map(|_| (current, Event::Reminder)),
        }
    }

    /// What a message about it now would say.
    pub fn told(&self, updates: u32, came_back: bool) -> Told {
        let verdict = &self.incident.verdict;
        Told {
            cause: verdict.cause,
            suspect: verdict.suspects.first().cloned(),
            claim: self.claim.map(|claim| with_note(&claim.name, &claim.note)),
            resolved: self.incident.resolved.is_some(),
            came_back,
            updates,
            at: self.now,
            opening: None,
            extent: Some(Extent::of(self.incident)),
            was_corrected: verdict.overruled.is_some(),
            was_silenced: false,
        }
    }
}
