//! Holds each snapshot against what one webhook has been told, and queues the difference.

use std::{convert::Infallible, time::Duration};

use anyhow::Result;
use fleetwatch_triage::{IncidentId, Span, Time, facts::BuildId, incidents::Incident};
use foldhash::HashMap;
use itertools::Itertools;
use tokio::sync::Notify;

use super::{Event, Message, compose, digest, policy::Case};
use crate::{
    clock,
    config::{Config, Webhook},
    snapshot::{Board, Snapshot, SourceState},
    store::{Record, Start, Subject, Told, Topic, Writer},
    views::Lens,
};

/// Waits and reminders run out between snapshots, so they are looked at this often.
const TICK: Duration = Duration::from_millis(500);

pub async fn watch(
    config: &Config,
    webhook: &Webhook,
    writer: &Writer,
    board: &Board,
    posted: &Notify,
) -> Result<Infallible> {
    let mut snapshots = board.subscribe();
    // The board may show history from before a rule change or a `sync` until this leader has polled.
    let polls_at_start = board.snapshot().sources.iter().map(|state| state.activity.polls).collect_vec();
    let mut started = vec![false; polls_at_start.len()];
    let mut records: HashMap<Topic, Record> = writer.store.alert_records(&webhook.name).await?.into_iter().collect();
    loop {
        let (snapshot, now) = (snapshots.borrow_and_update().clone(), clock::now());
        for (index, state) in snapshot.sources.iter().enumerate() {
            if state.activity.polls > polls_at_start[index] && !std::mem::replace(&mut started[index], true) {
                records = writer.store.alert_records(&webhook.name).await?.into_iter().collect();
            }
        }
        let mut round =
            Round { lens: Lens::new(config, &snapshot), webhook, now, records: records.clone(), messages: Vec::new() };
        for (state, started) in
            snapshot.sources.iter().zip(&started).filter(|(state, _)| webhook.covers_source(&state.source.name))
        {
            round.reachability(state);
            if *started && state.problem(now).is_none() {
                round.incidents(state);
            }
        }
        round.digest(&snapshot);
        let topics = records.keys().chain(round.records.keys()).unique();
        let changed = topics.filter(|topic| records.get(topic) != round.records.get(topic));
        let changed = changed.map(|topic| (*topic, round.records.get(topic).cloned())).collect_vec();
        if !changed.is_empty() {
            writer.post(&webhook.name, &changed, &round.messages, now).await?;
            posted.notify_one();
        }
        records = round.records;
        let _ = tokio::time::timeout(TICK, snapshots.changed()).await;
    }
}

/// One look at one snapshot.
struct Round<'a> {
    lens: Lens<'a>,
    webhook: &'a Webhook,
    now: Time,
    records: HashMap<Topic, Record>,
    messages: Vec<Message>,
}

impl Round<'_> {
    fn reachability(&mut self, state: &SourceState) {
        let (topic, progress) = (Topic::Outage(state.held.source), &state.held.progress);
        match (self.records.get(&topic), progress.error.is_some()) {
            (None, true) => _ = self.records.insert(topic, Record::Waiting(self.now)),
            (Some(Record::Waiting(since)), true) if (self.now - *since).0.abs() >= self.webhook.wait.0 => {
                self.records.insert(topic, Record::Sent(self.now));
                self.messages.push(compose::source(self.lens, state, Event::Unreachable));
            }
            (Some(record), false) if state.activity.polls > 0 => {
                if let Record::Sent(_) = record {
                    self.messages.push(compose::source(self.lens, state, Event::Recovered));
                }
                self.records.remove(&topic);
            }
            _ => {}
        }
    }

    fn incidents(&mut self, state: &SourceState) {
        let (held, source) = (&state.held, state.held.source);
        let Some(&Record::Start(start)) = self.records.get(&Topic::Start(source)) else {
            return self.start(state);
        };
        // Without a day of results, an old breakage would look new.
        let progress = &held.progress;
        if progress.backfilling
            && progress.older_builds > 0
            && progress.builds_reach.is_none_or(|reach| start.clock - reach < Span::DAY)
        {
            return;
        }
        self.follow_merges(state);
        let recorded = self.recorded(state);
        let fresh = held.incidents.open().map(|incident| incident.id).filter(|id| *id > start.last_incident);
        for id in fresh.chain(recorded).sorted().dedup() {
            let topic = Topic::Incident(source, id);
            let Some(incident) = held.incidents.get(id).filter(|incident| !is_long_over(incident, state)) else {
                self.records.remove(&topic);
                continue;
            };
            let covered = incident.builders.iter().map(|affected| affected.builder).filter(|builder| {
                self.webhook.covers(
                    &state.source.name,
                    &held.history.track(*builder).builder.name,
                    state.family(*builder),
                )
            });
            let (covered, notes) = (covered.collect_vec(), &self.lens.snapshot.notes);
            let is_silenced = |subject| notes.silenced_until(subject, self.now).is_some();
            let case = Case {
                webhook: self.webhook,
                incident,
                concerns: !covered.is_empty() && (start.precedes(incident) || self.records.contains_key(&topic)),
                silenced: incident.ids().map(Subject::Incident).any(is_silenced)
                    || covered.iter().all(|builder| is_silenced(Subject::Builder(source, *builder))),
                clock: held.history.now,
                now: self.now,
            };
            let (record, event) = case.decide(self.records.get(&topic));
            self.messages.extend(event.map(|event| compose::incident(self.lens, state, incident, event)));
            match record {
                Some(record) => self.records.insert(topic, record),
                None => self.records.remove(&topic),
            };
        }
    }

    /// Takes all that is known now as old news, along with any verdicts that re-judging has changed.
    fn start(&mut self, state: &SourceState) {
        let (held, source) = (&state.held, state.held.source);
        let last_incident = held.incidents.all().next_back().map_or(IncidentId(0), |incident| incident.id);
        let last_build = BuildId::new(source, held.progress.epoch, held.progress.build_cursor());
        self.records
            .insert(Topic::Start(source), Record::Start(Start { last_incident, last_build, clock: held.history.now }));
        self.follow_merges(state);
        for id in self.recorded(state) {
            if let Some((Record::Told(told), incident)) =
                self.records.get_mut(&Topic::Incident(source, id)).zip(held.incidents.get(id))
            {
                (told.cause, told.suspect) = (incident.verdict.cause, incident.verdict.suspects.first().cloned());
            }
        }
    }

    /// What was said of an incident counts for the one that it has become part of.
    fn follow_merges(&mut self, state: &SourceState) {
        let source = state.held.source;
        for id in self.recorded(state) {
            let chain = std::iter::successors(Some(id), |id| state.held.incidents.get(*id)?.merged_into);
            let Some(into) = chain.skip(1).last() else { continue };
            let (old, into) = (self.records.remove(&Topic::Incident(source, id)), Topic::Incident(source, into));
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

    fn digest(&mut self, snapshot: &Snapshot) {
        let Some(every) = self.webhook.digest.filter(|_| snapshot.sources.iter().all(|state| state.activity.loaded))
        else {
            return;
        };
        match self.records.get(&Topic::Digest) {
            Some(Record::Sent(at)) if digest::last_due(every, *at) == digest::last_due(every, self.now) => return,
            Some(Record::Sent(at)) if *at < self.now => {
                self.messages.push(digest::compose(self.lens, self.webhook, every))
            }
            _ => {}
        }
        self.records.insert(Topic::Digest, Record::Sent(self.now));
    }
}

fn is_long_over(incident: &Incident, state: &SourceState) -> bool {
    incident.resolved.is_some_and(|at| at < state.held.revised_from())
}
