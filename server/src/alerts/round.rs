//! One webhook's look at one snapshot: which records change, and which messages go with that.

use anyhow::Result;
use fleetwatch_triage::{
    IncidentId, Span, Time,
    facts::BuilderId,
    incidents::Incident,
    slowdowns::{Growth, Slowdown, Slowed},
};
use foldhash::HashMap;
use itertools::Itertools;

use super::{
    Event, Message, compose,
    compose::Part,
    digest,
    gate::{Gate, Moment, Passage},
    policy::Case,
};
use crate::{
    config::Webhook,
    snapshot::SourceState,
    store::{LetterState, Outgoing, Record, Start, Store, Subject, Told, Topic},
    views::{self, Lens},
};

pub struct Round<'a> {
    pub lens: Lens<'a>,
    pub webhook: &'a Webhook,
    pub now: Time,
    pub records: HashMap<Topic, Record>,
    /// The state of each message that has not been delivered, by its id.
    pub undelivered: &'a HashMap<String, LetterState>,
    pub messages: Vec<Outgoing<Message>>,
    pub due: Vec<Due<'a>>,
}

/// A message about an incident that has still to pass the gate.
pub struct Due<'a> {
    part: Part<'a>,
    event: Event,
    record: Record,
}

impl<'a> Round<'a> {
    /// While a webhook takes nothing, news is left unsaid. It then hears only what is still true.
    pub fn is_held_up(&self) -> bool {
        self.undelivered.values().any(|state| *state == LetterState::Held)
    }

    pub fn reachability(&mut self, state: &SourceState) {
        let topic = Topic::Outage(state.held.source);
        let progress = &state.held.progress;
        match (self.records.get(&topic), progress.error.is_some()) {
            (None, true) => {
                self.records.insert(topic, Record::Waiting(self.now));
            }
            (Some(Record::Waiting(since)), true) if (self.now - *since).0.abs() >= self.webhook.wait.0 => {
                self.records.insert(topic, Record::Sent(self.now));
                self.queue(compose::source(self.lens, state, Event::Unreachable), &[]);
            }
            (Some(record), false) if state.activity.polls > 0 => {
                if let Record::Sent(_) = record {
                    self.queue(compose::source(self.lens, state, Event::Recovered), &[]);
                }
                self.records.remove(&topic);
            }
            _ => {}
        }
    }

    pub fn incidents(&mut self, state: &'a SourceState) {
        let held = &state.held;
        let source = state.held.source;
        let Some(&Record::Start(start)) = self.records.get(&Topic::Start(source)) else {
            for (topic, record) in &mut self.records {
                record.take_as_told(topic, held);
            }
            self.records.insert(Topic::Start(source), Record::Start(Start::at(held)));
            return;
        };
        // Without a day of results, an old breakage would look new.
        let progress = &held.progress;
        if progress.backfilling
            && progress.older_builds > 0
            && progress.gaps.is_empty()
            && progress.builds_reach.is_none_or(|reach| start.clock - reach < Span::DAY)
        {
            return;
        }
        self.follow_merges(state);
        let fresh = held.incidents.open().map(|incident| incident.id).filter(|id| *id > start.last_incident);
        for id in fresh.chain(self.recorded(state)).sorted().dedup() {
            let topic = Topic::Incident(source, id);
            match self.next_record(state, id, start) {
                Some(record) => self.records.insert(topic, record),
                None => self.records.remove(&topic),
            };
        }
    }

    /// The record to keep for now. If a message is due, the record that goes with that comes when it passes the gate.
    fn next_record(&mut self, state: &'a SourceState, id: IncidentId, start: Start) -> Option<Record> {
        let held = &state.held;
        let source = state.held.source;
        let whole = held.incidents.get(id)?;
        let mut record = self.records.get(&Topic::Incident(source, id)).cloned();
        // It may have ended weeks ago while fleetwatch was down.
        let awaits_its_end = matches!(record, Some(Record::Told(Told { resolved: false, .. })));
        if !awaits_its_end && whole.resolved.is_some_and(|at| at < held.revised_from()) {
            return None;
        }
        let incident = match self.seen(state, whole) {
            Some(incident) => incident,
            // It was told, so it must hear the end, even though none of the builders is its own any more.
            None if matches!(record, Some(Record::Told(_))) => whole.clone(),
            None => return None,
        };
        if let Some(Record::Told(told)) = &mut record {
            match told.opening.as_ref().and_then(|message| self.undelivered.get(message)) {
                None => told.opening = None,
                Some(LetterState::Pending) if !self.is_held_up() => {}
                // Nothing follows an opening that has not arrived.
                Some(_) if incident.is_open() || told.resolved => return record,
                Some(_) => return None,
            }
        }
        let case = Case { concerns: record.is_some() || start.precedes(whole), ..self.case(state, &incident) };
        match case.decide(record.as_ref()) {
            (Some(next), Some(event)) => {
                self.due.push(Due { part: Part { state, incident }, event, record: next });
                record.or(Some(Record::Waiting(self.now)))
            }
            (next, _) => next,
        }
    }

    /// The incident with only the builders that the webhook covers.
    fn seen(&self, state: &SourceState, whole: &Incident) -> Option<Incident> {
        let history = &state.held.history;
        let own = whole
            .workers
            .iter()
            .filter_map(|id| history.worker(*id))
            .filter(|worker| self.webhook.workers.matches(&worker.name));
        let on_its_workers = own.flat_map(|worker| &worker.builders).collect_vec();
        let is_covered = |builder| self.covers(state, builder) || on_its_workers.contains(&&builder);
        whole.seen_from(is_covered, history, &state.held.judgements)
    }

    fn case<'c>(&'c self, state: &SourceState, incident: &'c Incident) -> Case<'c> {
        Case {
            webhook: self.webhook,
            incident,
            concerns: true,
            silenced: views::silences::covering(self.lens, state, incident, self.now).is_some(),
            claim: self.lens.snapshot.notes.claim_on(incident),
            clock: state.held.history.now,
            now: self.now,
        }
    }

    fn sources(&self) -> impl Iterator<Item = &'a SourceState> + use<'a> {
        let webhook = self.webhook;
        self.lens
            .snapshot
            .sources
            .iter()
            .map(|state| &**state)
            .filter(move |state| webhook.covers_source(&state.source.name))
    }

    /// Tells a new webhook once what was open before it began. It then hears how each of those ends.
    pub fn introduce(&mut self) {
        let is_waiting = matches!(self.records.get(&Topic::Introduction), Some(Record::Waiting(_)));
        let has_begun = |state: &SourceState| self.records.contains_key(&Topic::Start(state.held.source));
        let is_ready = |state: &SourceState| {
            state.problem(self.now).is_some() || has_begun(state) && !state.held.progress.backfilling
        };
        if !is_waiting || !self.sources().all(is_ready) || !self.sources().any(has_begun) {
            return;
        }
        let mut listed = Vec::new();
        for state in self.sources().filter(|state| has_begun(state)) {
            let is_untold =
                |whole: &&Incident| !self.records.contains_key(&Topic::Incident(state.held.source, whole.id));
            let seen = state.held.incidents.open().filter(is_untold).filter_map(|whole| self.seen(state, whole));
            for incident in seen.filter(Incident::is_open) {
                let case = self.case(state, &incident);
                let record = if case.silenced { Record::Waiting(self.now) } else { Record::Told(case.told(0, false)) };
                if case.is_wanted() {
                    listed.push(Due { part: Part { state, incident }, event: Event::Introduction, record });
                }
            }
        }
        let (told, silenced): (Vec<_>, Vec<_>) = listed.iter().partition(|one| matches!(one.record, Record::Told(_)));
        silenced.into_iter().for_each(|one| self.keep(one));
        self.records.insert(Topic::Introduction, Record::Sent(self.now));
        if !told.is_empty() {
            self.queue(compose::introduction(self.lens, &told.iter().map(|one| &one.part).collect_vec()), &told);
        }
    }

    /// Words the messages that are due, as far as the gate lets them through.
    pub fn release(&mut self, gate: &mut Gate) {
        let mut due: Vec<Due> = Vec::new();
        for one in std::mem::take(&mut self.due) {
            if self.is_told_through_another_source(&one, &due) { self.keep(&one) } else { due.push(one) }
        }
        let events = due.iter().map(|one| one.event).collect_vec();
        let passages = gate.admit(&events, self.moment());
        let with = |wanted| due.iter().zip(&passages).filter(move |(_, its)| **its == wanted).map(|(one, _)| one);
        for one in with(Passage::Alone) {
            let twins = self.twins_of(&one.part);
            self.queue(compose::incident(self.lens, self.webhook, &one.part, &twins, one.event), &[one]);
        }
        let gathered = with(Passage::InSummary).collect_vec();
        if !gathered.is_empty() {
            let events = gathered.iter().map(|one| (one.event, &one.part.incident)).collect_vec();
            self.queue(compose::summary(self.lens, &events), &gathered);
        }
    }

    /// The open incidents of other sources that have the same suspect.
    fn twins_of(&self, part: &Part) -> Vec<Part<'a>> {
        let Some(suspect) = part.incident.verdict.suspects.first() else { return Vec::new() };
        let mut twins = Vec::new();
        for state in self.sources().filter(|state| state.held.source != part.state.held.source) {
            let same = state.held.incidents.open().filter(|other| other.verdict.suspects.first() == Some(suspect));
            let seen = same.filter_map(|whole| self.seen(state, whole)).filter(Incident::is_open);
            twins.extend(seen.map(|incident| Part { state, incident }));
        }
        twins
    }

    /// One commit that breaks several sources is announced with the first, and gets its all-clear with the last.
    fn is_told_through_another_source(&self, one: &Due, earlier: &[Due]) -> bool {
        let source = one.part.state.held.source;
        let Some(suspect) = one.part.incident.verdict.suspects.first() else { return false };
        let is_due_too = earlier.iter().any(|other| {
            other.event == one.event
                && other.part.state.held.source != source
                && other.part.incident.verdict.suspects.first() == Some(suspect)
        });
        let mut told_elsewhere = self.records.iter().filter_map(|(topic, record)| match (topic, record) {
            (Topic::Incident(other, _), Record::Told(told))
                if *other != source && !told.resolved && told.suspect.as_ref() == Some(suspect) =>
            {
                Some(*other)
            }
            _ => None,
        });
        match one.event {
            Event::Opened => is_due_too || told_elsewhere.next().is_some(),
            Event::Resolved | Event::Closed => told_elsewhere.next().is_some(),
            Event::Reminder => told_elsewhere.any(|other| other.0 < source.0),
            _ => is_due_too,
        }
    }

    fn keep(&mut self, due: &Due) {
        self.records.insert(Topic::Incident(due.part.state.held.source, due.part.incident.id), due.record.clone());
    }

    fn queue(&mut self, message: Message, about: &[&Due]) {
        for Due { part, event, record } in about {
            let mut record = record.clone();
            if let (Record::Told(told), Event::Opened) = (&mut record, event) {
                told.opening = Some(message.id.clone());
            }
            self.records.insert(Topic::Incident(part.state.held.source, part.incident.id), record);
        }
        self.messages.push(Outgoing { message, about: about.iter().map(|due| due.part.incident.id).collect() });
    }

    /// What was said of an incident counts for the one that it has become part of.
    fn follow_merges(&mut self, state: &SourceState) {
        let source = state.held.source;
        for id in self.recorded(state) {
            let survivor = state.held.incidents.after_merges(id).map(|incident| incident.id);
            let Some(into) = survivor.filter(|into| *into != id) else { continue };
            let old = self.records.remove(&Topic::Incident(source, id));
            let into = Topic::Incident(source, into);
            let is_open_there = matches!(self.records.get(&into), Some(Record::Told(Told { resolved: false, .. })));
            if let Some(old) = old
                .filter(|old| !is_open_there && (matches!(old, Record::Told(_)) || !self.records.contains_key(&into)))
            {
                self.records.insert(into, old);
            }
        }
    }

    fn recorded(&self, state: &SourceState) -> Vec<IncidentId> {
        let own = self.records.keys().filter_map(|topic| match topic {
            Topic::Incident(source, id) if *source == state.held.source => Some(*id),
            _ => None,
        });
        own.sorted().collect()
    }

    /// Each is told once, when its step has been looked for. One that began before the webhook did is no news.
    pub fn slowdowns(&mut self, state: &SourceState, gate: &mut Gate) {
        let source = state.held.source;
        let Some(&Record::Start(start)) = self.records.get(&Topic::Start(source)) else { return };
        let is_news = |whole: &&Slowdown| whole.since() > start.clock && matches!(whole.growth, Growth::Sampled(_));
        for whole in state.held.slowdowns.iter().filter(is_news) {
            let seen = whole.seen_from(|builder| self.covers(state, builder));
            let Some(seen) = seen.filter(|seen| seen.until().is_none()) else { continue };
            let notes = &self.lens.snapshot.notes;
            let is_silenced =
                |one: &Slowed| notes.silence_of(&Subject::Builder(source, one.builder), self.now).is_some();
            let is_told = |one: &Slowed| matches!(self.records.get(&Topic::Slowdown(source, one.builder)), Some(Record::Sent(at)) if *at >= seen.since());
            if seen.builders.iter().any(is_told) || seen.builders.iter().all(is_silenced) {
                continue;
            }
            if gate.has_room_for(Event::Slowdown, self.moment()) {
                for one in &seen.builders {
                    self.records.insert(Topic::Slowdown(source, one.builder), Record::Sent(state.held.history.now));
                }
                self.queue(compose::slowdown(self.lens, &views::slowdowns::view(self.lens, state, whole, &seen)), &[]);
            }
        }
    }

    fn covers(&self, state: &SourceState, builder: BuilderId) -> bool {
        self.webhook.covers(&state.source.name, state.held.history.builder_name(builder), state.family(builder))
    }

    fn moment(&self) -> Moment {
        Moment { wall: self.now, fleet: self.lens.snapshot.clock() }
    }

    pub async fn digest(&mut self, store: &Store) -> Result<()> {
        let is_loaded = self.lens.snapshot.sources.iter().all(|state| state.activity.loaded);
        let Some(every) = self.webhook.digest.filter(|_| is_loaded) else { return Ok(()) };
        if let Some(&Record::Sent(at)) = self.records.get(&Topic::Digest) {
            if digest::last_due(every, at) == digest::last_due(every, self.now) {
                return Ok(());
            }
            if at < self.now {
                self.queue(digest::compose(self.lens, store, self.webhook, every).await?, &[]);
            }
        }
        self.records.insert(Topic::Digest, Record::Sent(self.now));
        Ok(())
    }
}
