//! Splits the runs of one signature into breakages: sets of failures with one cause.
//!
//! Three shapes are looked for, in this order: an outage (many workers at one time), an onset
//! (builders that broke within the same commits) and a stint (one worker, for a while).

use itertools::Itertools;

use super::{Diagnosis, flakiness::Episodes, reasoning::Reasoner};
use crate::{
    Cause, Kind, Span, Time,
    facts::{BuildId, History, WorkerId},
    streaks::{Run, Sighting, Spot, overlap, period, sightings, workers},
    symptoms::{Nature, Signature, Stage, Symptom},
};

/// Failures on one worker with longer gaps than this are separate stints.
const STINT_GAP: Span = Span::hours(12);
/// A flake that stays away this long starts a new incident when it returns.
const FLAKE_GAP: Span = Span::DAY;
const OUTAGE_GAP: Span = Span::minutes(20);
const OUTAGE_WORKERS: usize = 3;

#[derive(PartialEq)]
pub struct Breakage {
    pub signature: Signature,
    /// Its sightings, in order of time.
    pub spots: Vec<Spot>,
    pub first_build: BuildId,
    /// What the first build's log shows, whatever the diagnosis makes of it.
    pub shows: Kind,
    pub began: Time,
    pub last_seen: Time,
    pub diagnosis: Diagnosis,
    pub scope: Scope,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    Code,
    Worker(Option<WorkerId>),
    Outage,
    /// The episodes of one flake that began at this time and have recurred since.
    Flake(Time),
}

impl Breakage {
    fn new<'t>(sightings: impl Iterator<Item = Sighting<'t>>, diagnosis: Diagnosis, scope: Scope) -> Self {
        let sightings = sightings.sorted_by_key(Sighting::order).collect_vec();
        let (first, last) = (sightings[0], sightings[sightings.len() - 1]);
        Self {
            signature: first.symptom.signature.clone(),
            spots: sightings.iter().map(Sighting::spot).collect(),
            first_build: first.build().id,
            shows: first.symptom.kind,
            began: first.time(),
            last_seen: last.time(),
            diagnosis,
            scope,
        }
    }
}

/// The breakages in `runs`, which all have one signature.
pub fn breakages<'t>(runs: Vec<Run<'t>>, history: &'t History) -> Vec<Breakage> {
    let symptom = runs.iter().map(|run| run.first().symptom).find_or_first(|symptom| symptom.finding.is_some());
    let Some(symptom) = symptom else { return Vec::new() };
    let reasoner = Reasoner { history, symptom };
    match symptom.nature {
        _ if matches!(symptom.signature, Signature::Unread | Signature::Unreadable) => of_unread(runs, &reasoner),
        Nature::Machine | Nature::Exhaustion => of_machines(runs, &reasoner),
        Nature::Code | Nature::Test | Nature::Opaque => of_code(runs, &reasoner),
    }
}

/// Failures without logs say nothing of their cause. Those at one time have only the missing logs in common.
fn of_unread<'t>(mut runs: Vec<Run<'t>>, reasoner: &Reasoner<'t>) -> Vec<Breakage> {
    runs.sort_by_key(|run| run.first().order());
    let mut spells: Vec<Vec<Run>> = Vec::new();
    for run in runs {
        let goes_on = |spell: &&mut Vec<Run>| run.first().time() - period(spell).end <= STINT_GAP;
        match spells.last_mut().filter(goes_on) {
            Some(spell) if reasoner.symptom.signature == Signature::Unreadable => spell.push(run),
            _ => spells.push(vec![run]),
        }
    }
    spells.iter().map(|spell| Breakage::new(sightings(spell), reasoner.unread(spell), Scope::Code)).collect()
}

/// Machine trouble is a worker's, unless many workers got it at one time or at one commit.
fn of_machines<'t>(runs: Vec<Run<'t>>, reasoner: &Reasoner<'t>) -> Vec<Breakage> {
    let mut found = Vec::new();
    let (fresh, recurring): (Vec<_>, Vec<_>) = runs.iter().cloned().partition(|run| {
        a_commit_could_cause(run.first())
            && run.before.is_some()
            && !runs.iter().any(|earlier| foreshadows(earlier, run))
    });
    let mut rest = sightings(&recurring).collect_vec();
    for onset in onsets(fresh) {
        match reasoner.shared_machine_trouble(&onset) {
            Some(diagnosis) => found.push(Breakage::new(sightings(&onset), diagnosis, Scope::Code)),
            None => rest.extend(sightings(&onset)),
        }
    }
    rest.sort_by_key(Sighting::order);
    let (outages, rest) = outages(rest, reasoner.symptom);
    for outage in outages {
        let diagnosis = reasoner.outage(&outage);
        found.push(Breakage::new(outage.into_iter(), diagnosis, Scope::Outage));
    }
    for stint in stints(rest.into_iter()) {
        let (diagnosis, scope) = (reasoner.sick_machine(&stint), Scope::Worker(stint[0].worker()));
        found.push(Breakage::new(stint.into_iter(), diagnosis, scope));
    }
    found
}

/// An error in code is a commit's or a flake, unless it stays on one worker.
fn of_code<'t>(runs: Vec<Run<'t>>, reasoner: &Reasoner<'t>) -> Vec<Breakage> {
    let mut found = Vec::new();
    let mut onsets = onsets(runs);
    let all = onsets.iter().flat_map(|onset| sightings(onset)).collect_vec();
    let local = onsets.iter().filter(|onset| workers(onset).len() == 1).flat_map(|onset| sightings(onset));
    for stint in stints(local.sorted_by_key(Sighting::order)) {
        let is_inside = |onset: &Vec<Run>| stint.iter().any(|seen| seen.build().id == onset[0].first().build().id);
        let inside = onsets.iter().filter(|onset| is_inside(onset)).map(Vec::as_slice).collect_vec();
        if let Some(diagnosis) = reasoner.bound_to_worker(&stint, &inside, &all) {
            let taken = onsets.extract_if(.., |onset| is_inside(onset)).concat();
            found.push(Breakage::new(sightings(&taken), diagnosis, Scope::Worker(stint[0].worker())));
        }
    }
    onsets.sort_by_key(|onset| period(onset).start);
    let episodes = Episodes::new(onsets.iter().map(Vec::as_slice));
    let mut spell: Option<(Time, Time)> = None;
    for onset in &onsets {
        let diagnosis = reasoner.commit_or_flake(onset, &episodes.around(onset));
        let scope = if diagnosis.cause == Cause::Flaky {
            let now = period(onset);
            let began = spell.filter(|(_, last)| now.start - *last <= FLAKE_GAP).map_or(now.start, |(began, _)| began);
            spell = Some((began, now.end));
            Scope::Flake(began)
        } else {
            Scope::Code
        };
        found.push(Breakage::new(sightings(onset), diagnosis, scope));
    }
    found
}

fn a_commit_could_cause(sighting: Sighting) -> bool {
    let after_checkout =
        sighting.build().clues.as_ref().is_none_or(|clues| clues.reached.1 > Stage::Setup && !clues.untested);
    after_checkout && !matches!(sighting.symptom.kind, Kind::Disk | Kind::Network | Kind::Checkout | Kind::WorkerLost)
}

/// Whether the worker of `run` already had this trouble shortly before the commits where `run` began.
fn foreshadows(earlier: &Run, run: &Run) -> bool {
    earlier.last().worker() == run.first().worker()
        && earlier.onset().end <= run.onset().start
        && earlier.first().time() < run.first().time()
        && run.first().build().started - earlier.last().time() < STINT_GAP
}

/// Gathers the runs that one commit could explain.
fn onsets(mut runs: Vec<Run>) -> Vec<Vec<Run>> {
    runs.sort_by_key(|run| (run.onset().end, std::cmp::Reverse(run.onset().start), run.first().build().id));
    let mut onsets: Vec<Vec<Run>> = Vec::new();
    for run in runs {
        let recent = onsets.iter_mut().rev().take_while(|onset| onset[0].onset().end > run.onset().start);
        match recent.into_iter().find(|onset| fits(onset, &run)) {
            Some(onset) => onset.push(run),
            None => onsets.push(vec![run]),
        }
    }
    onsets
}

fn fits(onset: &[Run], run: &Run) -> bool {
    let (lead, new) = (onset[0].first(), run.first());
    let still_broken = |other: &Run| other.after.is_none_or(|after| run.onset().end < after.position);
    lead.timeline.branch == new.timeline.branch
        && lead.build().id.epoch() == new.build().id.epoch()
        && overlap(onset.iter().chain([run]).map(Run::onset)).is_some()
        && onset.iter().any(still_broken)
        && (run.before.is_some() || new.build().started - period(onset).end < STINT_GAP)
}

/// Splits sightings, given in order of time, into those that are part of an outage and the rest.
fn outages<'t>(sightings: Vec<Sighting<'t>>, symptom: &Symptom) -> (Vec<Vec<Sighting<'t>>>, Vec<Sighting<'t>>) {
    // Workers drop their connections all day, so it takes more of them, closer together.
    let (gap, enough) = match symptom.kind {
        Kind::Network | Kind::Checkout => (OUTAGE_GAP, OUTAGE_WORKERS),
        Kind::WorkerLost => (Span::minutes(2), 2 * OUTAGE_WORKERS),
        _ => return (Vec::new(), sightings),
    };
    // A worker that fails for hours on end would chain unrelated failures together.
    let is_chronic = |stint: &Vec<Sighting>| stint[stint.len() - 1].time() - stint[0].time() > Span::hours(2);
    let (chronic, brief): (Vec<_>, Vec<_>) = stints(sightings.into_iter()).into_iter().partition(is_chronic);
    let brief = brief.into_iter().flatten().sorted_by_key(Sighting::order).collect_vec();
    let (mut outages, small): (Vec<_>, Vec<_>) = brief
        .chunk_by(|earlier, later| later.time() - earlier.time() <= gap)
        .map(<[_]>::to_vec)
        .partition(|burst| burst.iter().map(Sighting::worker).unique().count() >= enough);
    let mut rest = small.concat();
    for stint in chronic {
        let during = |outage: &[Sighting], seen: &Sighting| {
            (outage[0].time() - gap..=outage[outage.len() - 1].time() + gap).contains(&seen.time())
        };
        // Its failures belong to outages only if nothing is left over.
        match stint
            .iter()
            .map(|seen| outages.iter().position(|outage| during(outage, seen)))
            .collect::<Option<Vec<_>>>()
        {
            Some(homes) => homes.into_iter().zip(stint).for_each(|(home, seen)| outages[home].insert(1, seen)),
            None => rest.extend(stint),
        }
    }
    rest.sort_by_key(Sighting::order);
    (outages, rest)
}

/// Groups sightings, given in order of time, by worker, and splits them at long gaps.
fn stints<'t>(sightings: impl Iterator<Item = Sighting<'t>>) -> Vec<Vec<Sighting<'t>>> {
    let continues = |earlier: &Sighting, later: &Sighting| {
        let gap = if earlier.symptom.kind == Kind::WorkerLost { Span::HOUR } else { STINT_GAP };
        let mut between = earlier.later().take_while(|entry| entry.build.started < later.build().started);
        let unbroken = earlier.timeline.id == later.timeline.id
            && !between.any(|entry| entry.build.worker == earlier.worker() && earlier.is_gone_in(entry));
        unbroken || later.build().started - earlier.time() <= gap
    };
    let by_worker = sightings.sorted_by_key(Sighting::worker).collect_vec();
    by_worker.chunk_by(|a, b| a.worker() == b.worker() && continues(a, b)).map(<[_]>::to_vec).collect()
}
