//! Splits the streaks of one signature into breakages: sets of failures with one cause.
//!
//! Three shapes are looked for, in this order: an outage (many workers at one time), an onset
//! (builders that broke within the same commits) and a stint (one worker, for a while).

use itertools::Itertools;

use super::{Verdict, flakiness::Episodes, reasoning::Reasoner};
use crate::{
    Cause, Kind, Span, Time,
    facts::{BuildId, History, WorkerId},
    streaks::{Occurrence, Spot, Streak, occurrences, overlap, period, workers},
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
    /// Its occurrences, in order of time.
    pub spots: Vec<Spot>,
    pub first_build: BuildId,
    /// What the first build's log shows, whatever the verdict makes of it.
    pub shows: Kind,
    pub began: Time,
    pub last_seen: Time,
    pub verdict: Verdict,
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
    fn new<'t>(occurrences: impl Iterator<Item = Occurrence<'t>>, verdict: Verdict, scope: Scope) -> Self {
        let occurrences = occurrences.sorted_by_key(Occurrence::order).collect_vec();
        let (first, last) = (occurrences[0], occurrences[occurrences.len() - 1]);
        Self {
            signature: first.symptom.signature.clone(),
            spots: occurrences.iter().map(Occurrence::spot).collect(),
            first_build: first.build().id,
            shows: first.symptom.kind,
            began: first.time(),
            last_seen: last.time(),
            verdict,
            scope,
        }
    }
}

/// The breakages in `streaks`, which all have one signature.
pub fn breakages<'t>(streaks: Vec<Streak<'t>>, history: &'t History) -> Vec<Breakage> {
    let symptom =
        streaks.iter().map(|streak| streak.first().symptom).find_or_first(|symptom| symptom.finding.is_some());
    let Some(symptom) = symptom else { return Vec::new() };
    let reasoner = Reasoner { history, symptom };
    match symptom.nature {
        _ if matches!(symptom.signature, Signature::Unread | Signature::Unreadable) => of_unread(streaks, &reasoner),
        Nature::Machine | Nature::Exhaustion => of_machines(streaks, &reasoner),
        Nature::Code | Nature::Test | Nature::Opaque => of_code(streaks, &reasoner),
    }
}

/// Failures without logs say nothing of their cause. Those at one time have only the missing logs in common.
fn of_unread<'t>(mut streaks: Vec<Streak<'t>>, reasoner: &Reasoner<'t>) -> Vec<Breakage> {
    streaks.sort_by_key(|streak| streak.first().order());
    let mut spells: Vec<Vec<Streak>> = Vec::new();
    for streak in streaks {
        let goes_on = |spell: &&mut Vec<Streak>| streak.first().time() - period(spell).end <= STINT_GAP;
        match spells.last_mut().filter(goes_on) {
            Some(spell) if reasoner.symptom.signature == Signature::Unreadable => spell.push(streak),
            _ => spells.push(vec![streak]),
        }
    }
    spells.iter().map(|spell| Breakage::new(occurrences(spell), reasoner.unread(spell), Scope::Code)).collect()
}

/// Machine trouble is a worker's, unless many workers got it at one time or at one commit.
fn of_machines<'t>(streaks: Vec<Streak<'t>>, reasoner: &Reasoner<'t>) -> Vec<Breakage> {
    let mut found = Vec::new();
    let (fresh, recurring): (Vec<_>, Vec<_>) = streaks.iter().cloned().partition(|streak| {
        a_commit_could_cause(streak.first())
            && streak.before.is_some()
            && !streaks.iter().any(|earlier| foreshadows(earlier, streak))
    });
    let mut rest = occurrences(&recurring).collect_vec();
    for onset in onsets(fresh) {
        match reasoner.shared_machine_trouble(&onset) {
            Some(verdict) => found.push(Breakage::new(occurrences(&onset), verdict, Scope::Code)),
            None => rest.extend(occurrences(&onset)),
        }
    }
    rest.sort_by_key(Occurrence::order);
    let (outages, rest) = outages(rest, reasoner.symptom);
    for outage in outages {
        let verdict = reasoner.outage(&outage);
        found.push(Breakage::new(outage.into_iter(), verdict, Scope::Outage));
    }
    for stint in stints(rest.into_iter()) {
        let (verdict, scope) = (reasoner.sick_machine(&stint), Scope::Worker(stint[0].worker()));
        found.push(Breakage::new(stint.into_iter(), verdict, scope));
    }
    found
}

/// An error in code is a commit's or a flake, unless it stays on one worker.
fn of_code<'t>(streaks: Vec<Streak<'t>>, reasoner: &Reasoner<'t>) -> Vec<Breakage> {
    let mut found = Vec::new();
    let mut onsets = onsets(streaks);
    let all = onsets.iter().flat_map(|onset| occurrences(onset)).collect_vec();
    let local = onsets.iter().filter(|onset| workers(onset).len() == 1).flat_map(|onset| occurrences(onset));
    for stint in stints(local.sorted_by_key(Occurrence::order)) {
        let is_inside = |onset: &Vec<Streak>| stint.iter().any(|seen| seen.build().id == onset[0].first().build().id);
        let inside = onsets.iter().filter(|onset| is_inside(onset)).map(Vec::as_slice).collect_vec();
        if let Some(verdict) = reasoner.bound_to_worker(&stint, &inside, &all) {
            let taken = onsets.extract_if(.., |onset| is_inside(onset)).concat();
            found.push(Breakage::new(occurrences(&taken), verdict, Scope::Worker(stint[0].worker())));
        }
    }
    onsets.sort_by_key(|onset| period(onset).start);
    let episodes = Episodes::new(onsets.iter().map(Vec::as_slice));
    let mut spell: Option<(Time, Time)> = None;
    for onset in &onsets {
        let verdict = reasoner.commit_or_flake(onset, &episodes.around(onset));
        let scope = if verdict.cause == Cause::Flaky {
            let now = period(onset);
            let began = spell.filter(|(_, last)| now.start - *last <= FLAKE_GAP).map_or(now.start, |(began, _)| began);
            spell = Some((began, now.end));
            Scope::Flake(began)
        } else {
            Scope::Code
        };
        found.push(Breakage::new(occurrences(onset), verdict, scope));
    }
    found
}

fn a_commit_could_cause(occurrence: Occurrence) -> bool {
    let after_checkout = occurrence
        .build()
        .symptoms
        .as_ref()
        .is_none_or(|symptoms| symptoms.reached.1 > Stage::Setup && !symptoms.untested);
    after_checkout && !matches!(occurrence.symptom.kind, Kind::Disk | Kind::Network | Kind::Checkout | Kind::WorkerLost)
}

/// Whether the worker of `streak` already had this trouble shortly before the commits where `streak` began.
fn foreshadows(earlier: &Streak, streak: &Streak) -> bool {
    earlier.last().worker() == streak.first().worker()
        && earlier.onset().end <= streak.onset().start
        && earlier.first().time() < streak.first().time()
        && streak.first().build().started - earlier.last().time() < STINT_GAP
}

/// Gathers the streaks that one commit could explain.
fn onsets(mut streaks: Vec<Streak>) -> Vec<Vec<Streak>> {
    streaks
        .sort_by_key(|streak| (streak.onset().end, std::cmp::Reverse(streak.onset().start), streak.first().build().id));
    let mut onsets: Vec<Vec<Streak>> = Vec::new();
    for streak in streaks {
        let recent = onsets.iter_mut().rev().take_while(|onset| onset[0].onset().end > streak.onset().start);
        match recent.into_iter().find(|onset| fits(onset, &streak)) {
            Some(onset) => onset.push(streak),
            None => onsets.push(vec![streak]),
        }
    }
    onsets
}

fn fits(onset: &[Streak], streak: &Streak) -> bool {
    let (lead, new) = (onset[0].first(), streak.first());
    let still_broken = |other: &Streak| other.after.is_none_or(|after| streak.onset().end < after.position);
    lead.timeline.branch == new.timeline.branch
        && lead.build().id.epoch() == new.build().id.epoch()
        && overlap(onset.iter().chain([streak]).map(Streak::onset)).is_some()
        && onset.iter().any(still_broken)
        && (streak.before.is_some() || new.build().started - period(onset).end < STINT_GAP)
}

/// Splits occurrences, given in order of time, into those that are part of an outage and the rest.
fn outages<'t>(occurrences: Vec<Occurrence<'t>>, symptom: &Symptom) -> (Vec<Vec<Occurrence<'t>>>, Vec<Occurrence<'t>>) {
    // Workers drop their connections all day, so it takes more of them, closer together.
    let (gap, enough) = match symptom.kind {
        Kind::Network | Kind::Checkout => (OUTAGE_GAP, OUTAGE_WORKERS),
        Kind::WorkerLost => (Span::minutes(2), 2 * OUTAGE_WORKERS),
        _ => return (Vec::new(), occurrences),
    };
    // A worker that fails for hours on end would chain unrelated failures together.
    let is_chronic = |stint: &Vec<Occurrence>| stint[stint.len() - 1].time() - stint[0].time() > Span::hours(2);
    let (chronic, brief): (Vec<_>, Vec<_>) = stints(occurrences.into_iter()).into_iter().partition(is_chronic);
    let brief = brief.into_iter().flatten().sorted_by_key(Occurrence::order).collect_vec();
    let (mut outages, small): (Vec<_>, Vec<_>) = brief
        .chunk_by(|earlier, later| later.time() - earlier.time() <= gap)
        .map(<[_]>::to_vec)
        .partition(|burst| burst.iter().map(Occurrence::worker).unique().count() >= enough);
    let mut rest = small.concat();
    for stint in chronic {
        let during = |outage: &[Occurrence], seen: &Occurrence| {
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
    rest.sort_by_key(Occurrence::order);
    (outages, rest)
}

/// Groups occurrences, given in order of time, by worker, and splits them at long gaps.
fn stints<'t>(occurrences: impl Iterator<Item = Occurrence<'t>>) -> Vec<Vec<Occurrence<'t>>> {
    let continues = |earlier: &Occurrence, later: &Occurrence| {
        let gap = if earlier.symptom.kind == Kind::WorkerLost { Span::HOUR } else { STINT_GAP };
        let mut between = earlier.later().take_while(|entry| entry.build.started < later.build().started);
        let unbroken = earlier.timeline.id == later.timeline.id
            && !between.any(|entry| entry.build.worker == earlier.worker() && earlier.is_gone_in(entry));
        unbroken || later.build().started - earlier.time() <= gap
    };
    let by_worker = occurrences.sorted_by_key(Occurrence::worker).collect_vec();
    by_worker.chunk_by(|a, b| a.worker() == b.worker() && continues(a, b)).map(<[_]>::to_vec).collect()
}
