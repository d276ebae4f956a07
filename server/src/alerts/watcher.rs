//! Holds each snapshot against what one webhook has been told, and queues the difference.

use std::{convert::Infallible, time::Duration};

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::{Handover, Message, gate::Gate, round::Round};
use crate::{
    clock,
    config::{Config, Webhook},
    snapshot::Publisher,
    store::{Letter, LetterState, Record, Topic, Writer},
    views::Lens,
};

/// Waits and reminders run out between snapshots, so they are looked at this often.
const TICK: Duration = Duration::from_millis(500);

type Records = HashMap<Topic, Record>;

pub async fn watch(
    config: &Config,
    webhook: &Webhook,
    writer: &Writer,
    publisher: &Publisher,
    handover: &Handover,
) -> Result<Infallible> {
    let mut snapshots = publisher.subscribe();
    // A snapshot may show history from before a rule change or a `sync` until this leader has polled.
    let polls_at_start = publisher.snapshot().sources.iter().map(|state| state.activity.polls).collect_vec();
    let mut started = vec![false; polls_at_start.len()];
    let mut records: Records = writer.store.alert_records(&webhook.name).await?.into_iter().collect();
    let mut gate = Gate::new(webhook.burst);
    loop {
        let snapshot = snapshots.borrow_and_update().clone();
        let now = clock::now();
        for (index, state) in snapshot.sources.iter().enumerate() {
            if !started[index] && state.activity.polls > polls_at_start[index] {
                started[index] = true;
                records = writer.store.alert_records(&webhook.name).await?.into_iter().collect();
            }
        }
        // While this lock is held no message is being sent, so one that is dropped cannot also arrive.
        let is_between_attempts = handover.sending.try_lock();
        let letters: Vec<Letter<Message>> = writer.store.undelivered(&webhook.name).await?;
        let undelivered = letters.iter().map(|letter| (letter.message.id.clone(), letter.state)).collect();
        let mut round = Round {
            lens: Lens::new(config, &snapshot),
            webhook,
            now,
            records: records.clone(),
            undelivered: &undelivered,
            messages: Vec::new(),
            due: Vec::new(),
        };
        if records.keys().all(|topic| *topic == Topic::Address) {
            round.records.insert(Topic::Introduction, Record::Waiting(now));
        }
        let is_held_up = round.is_held_up();
        let is_retrying = is_held_up && is_between_attempts.is_err();
        let covered =
            snapshot.sources.iter().zip(&started).filter(|(state, _)| webhook.covers_source(&state.source.name));
        for (state, started) in covered {
            if is_retrying {
                break;
            }
            if !is_held_up {
                round.reachability(state);
            }
            if *started && state.problem(now).is_none() {
                round.incidents(state);
                if webhook.slowdowns && !is_held_up {
                    round.slowdowns(state, &mut gate);
                }
            }
        }
        if !is_held_up {
            round.release(&mut gate);
            round.introduce();
            round.digest(&writer.store).await?;
        }
        let topics = records.keys().chain(round.records.keys()).unique();
        let changed = topics.filter(|topic| records.get(topic) != round.records.get(topic));
        let changed = changed.map(|topic| (*topic, round.records.get(topic).cloned())).collect_vec();
        if !changed.is_empty() {
            let before = openings(&records);
            let after = openings(&round.records);
            let is_moot = |letter: &&Letter<Message>| {
                let is_stuck = is_held_up || letter.state == LetterState::Failed;
                is_stuck && before.contains(&letter.message.id) && !after.contains(&letter.message.id)
            };
            let moot = letters.iter().filter(is_moot).map(|letter| letter.id).collect_vec();
            writer.post(&webhook.name, &changed, &round.messages, &moot, now).await?;
            handover.posted.notify_one();
        }
        records = round.records;
        drop(is_between_attempts);
        let _ = tokio::time::timeout(TICK, snapshots.changed()).await;
    }
}

/// The ids of the opening messages that some incident still waits on.
fn openings(records: &Records) -> HashSet<&String> {
    let openings = records.values().filter_map(|record| match record {
        Record::Told(told) => told.opening.as_ref(),
        _ => None,
    });
    openings.collect()
}
