//! Finds the same trouble on many workers at once, whatever its kind and however long it lasts.

use itertools::Itertools;

use super::parameters::{LOCAL_OUTAGE, LOST_WORKERS_OUTAGE, OUTAGE, OutageRule};
use crate::{Kind, Time, streaks::Occurrence, symptoms::Stage};

/// A lone failure can come between an outage and the next worker to meet it, so a few bursts are tried.
const RECENT_BURSTS: usize = 4;

/// One builder's failures in a row on one worker.
struct Spell<'t> {
    seen: Vec<Occurrence<'t>>,
    /// When the builder next got past it. `Time::END` if it has not.
    over: Time,
}

/// Splits occurrences of one trouble into those that are part of an outage and the rest. All are in order of time.
pub fn outages(seen: Vec<Occurrence>) -> (Vec<Vec<Occurrence>>, Vec<Occurrence>) {
    let rule = seen.first().map_or(OUTAGE, |first| rule_for(*first));
    let mut bursts: Vec<Vec<Spell>> = Vec::new();
    for spell in spells(seen) {
        let mut latest = bursts.iter_mut().rev().take(RECENT_BURSTS);
        match latest.find(|burst| takes_in(burst, &spell, rule)) {
            Some(burst) => burst.push(spell),
            None => bursts.push(vec![spell]),
        }
    }
    let mut outages = Vec::new();
    let mut rest = Vec::new();
    for burst in bursts {
        let is_outage = workers(&burst) >= rule.workers;
        // A worker that goes on failing long after the others have recovered has trouble of its own.
        let ended = median_end(&burst).max(burst.iter().map(Spell::began).max().unwrap_or_default());
        let is_part = |one: &Occurrence| is_outage && one.build().started - OUTAGE.slow_gap <= ended;
        let (during, after): (Vec<_>, Vec<_>) = burst.into_iter().flat_map(|spell| spell.seen).partition(is_part);
        rest.extend(after);
        if !during.is_empty() {
            outages.push(during.into_iter().sorted_by_key(Occurrence::order).collect());
        }
    }
    rest.sort_by_key(Occurrence::order);
    (outages, rest)
}

fn rule_for(seen: Occurrence) -> OutageRule {
    let is_at_checkout = seen.build().symptoms.as_ref().is_some_and(|shown| shown.reached.stage == Stage::Checkout);
    match seen.symptom.kind {
        Kind::WorkerLost => LOST_WORKERS_OUTAGE,
        Kind::Disk | Kind::Memory | Kind::Device | Kind::StaleBuild => LOCAL_OUTAGE,
        Kind::Network | Kind::Checkout => OUTAGE,
        _ if is_at_checkout => OUTAGE,
        _ => LOCAL_OUTAGE,
    }
}

fn takes_in(burst: &[Spell], spell: &Spell, rule: OutageRule) -> bool {
    let OutageRule { workers: enough, gap, slow_gap } = rule;
    let started = spell.seen[0].build().started;
    // Only another worker counts, or one that fails on and off would hold a burst open for ever.
    let mut others = burst.iter().rev().filter(|other| other.seen[0].worker() != spell.seen[0].worker());
    let follows = |other: &Spell| {
        let pause = spell.began() - other.began();
        // One builder's workers are usually one pool, with one image and one file server.
        let is_one_pool = other.seen[0].build().builder == spell.seen[0].build().builder;
        let slow_gap = if is_one_pool && rule == LOCAL_OUTAGE { OUTAGE.slow_gap } else { slow_gap };
        pause <= gap || pause <= slow_gap && other.over > started && workers(burst) < enough
    };
    let goes_on = || {
        let longest_pause = if rule == LOCAL_OUTAGE { OUTAGE.slow_gap } else { slow_gap };
        let last_failure = burst.iter().flat_map(|other| other.seen.last()).map(Occurrence::time).max();
        workers(burst) >= enough
            && median_end(burst) > started
            && last_failure.is_some_and(|last| started - last <= longest_pause)
    };
    others.next().is_some_and(follows) || goes_on()
}

fn spells(seen: Vec<Occurrence>) -> Vec<Spell> {
    let in_a_row = |earlier: &Occurrence, later: &Occurrence| {
        (earlier.timeline.id, earlier.worker()) == (later.timeline.id, later.worker())
            && earlier.symptom.kind != Kind::WorkerLost
            && !earlier.later().take(later.index - earlier.index).any(|entry| earlier.is_gone_in(entry))
    };
    let by_place = seen.into_iter().sorted_by_key(|one| (one.timeline.id, one.worker(), one.index)).collect_vec();
    let spells = by_place.chunk_by(in_a_row).map(|seen| {
        let last = seen[seen.len() - 1];
        let over = last.later().find(|entry| last.is_gone_in(entry)).map_or(Time::END, |entry| entry.build.started);
        Spell { seen: seen.iter().copied().sorted_by_key(Occurrence::order).collect(), over }
    });
    spells.sorted_by_key(|spell| spell.seen[0].order()).collect()
}

fn workers(burst: &[Spell]) -> usize {
    burst.iter().map(|spell| spell.seen[0].worker()).unique().count()
}

fn median_end(burst: &[Spell]) -> Time {
    burst.iter().map(|spell| spell.over).sorted().nth(burst.len() / 2).unwrap_or_default()
}

impl Spell<'_> {
    fn began(&self) -> Time {
        self.seen[0].time()
    }
}
