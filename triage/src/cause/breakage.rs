//! Splits the streaks of one signature into breakages: sets of failures with one cause.
//!
//! Failures can hang together in three shapes: they began within the same commits (an onset), at the same time on many
//! workers (an outage), or on one worker for a while. A shape is kept if the decision on it bears it out.

use std::{
    cmp::Reverse,
    panic::{AssertUnwindSafe, catch_unwind},
};

use itertools::Itertools;

use super::{
    Context, Reason, Verdict,
    code_errors::of_code,
    flakiness::Reputation,
    observe::a_commit_could_cause,
    outages::outages,
    parameters::{LOST_WORKER_GAP, WORKER_GAP},
    side_builds,
};
use crate::{
    Cause, Confidence, Kind, Time,
    facts::{BranchName, BuildId, WorkerId},
    streaks::{Occurrence, Spot, Streak, occurrences, overlap, period},
    symptoms::{Signature, Stage, Symptom},
};

#[derive(PartialEq)]
pub struct Breakage {
    /// As the first build showed it, whatever the verdict makes of it.
    pub symptom: Symptom,
    /// Its occurrences, in order of time.
    pub spots: Vec<Spot>,
    pub first_build: BuildId,
    /// The watched branch that showed it first, if any did.
    pub branch: Option<BranchName>,
    /// Whether the first build failed in fetching the code.
    pub is_at_checkout: bool,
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
    /// One side build's own failure, which is no incident.
    SideBuild,
}

impl Breakage {
    pub(super) fn new<'t>(seen: impl IntoIterator<Item = Occurrence<'t>>, verdict: Verdict, scope: Scope) -> Self {
        let seen = seen.into_iter().sorted_by_key(Occurrence::order).collect_vec();
        let first = seen[0];
        let last = seen[seen.len() - 1];
        Self {
            symptom: first.symptom.clone(),
            spots: seen.iter().map(Occurrence::spot).collect(),
            first_build: first.build().id,
            branch: seen.iter().find_map(|one| one.timeline.branch.cloned()),
            is_at_checkout: first
                .build()
                .symptoms
                .as_ref()
                .is_some_and(|symptoms| symptoms.reached.stage == Stage::Checkout),
            began: first.time(),
            last_seen: last.time(),
            verdict,
            scope,
        }
    }

    pub fn signature(&self) -> &Signature {
        &self.symptom.signature
    }
}

/// The breakages in `streaks`, which all have one signature. If triage panics on them, they stay undecided and say so.
pub fn breakages(streaks: Vec<Streak>, context: Context) -> Vec<Breakage> {
    catch_unwind(AssertUnwindSafe(|| by_shape(streaks.clone(), context))).unwrap_or_else(|_| {
        let set_aside = |streak: &Streak| {
            let verdict =
                Verdict::new(Cause::Unknown, streak.first().symptom.kind, Confidence::Low, vec![Reason::SetAside]);
            Breakage::new(streak.occurrences.iter().copied(), verdict, Scope::Code)
        };
        streaks.iter().map(set_aside).collect()
    })
}

fn by_shape(mut streaks: Vec<Streak>, context: Context) -> Vec<Breakage> {
    // A parent takes its child's verdict, once that has been reached.
    streaks.retain(|streak| streak.first().symptom.signature != Signature::FailedChild);
    let is_apart =
        |streak: &mut Streak| streak.first().build().is_side() && !side_builds::shows_a_broken_machine(streak);
    let apart = streaks.extract_if(.., is_apart).collect_vec();
    let apart = occurrences(&apart).map(|seen| Breakage::new([seen], side_builds::verdict(seen), Scope::SideBuild));
    apart.chain(by_signature(streaks, context)).collect()
}

fn by_signature(streaks: Vec<Streak>, context: Context) -> Vec<Breakage> {
    match streaks.first().map(|streak| &streak.first().symptom.signature) {
        None => Vec::new(),
        Some(Signature::Unread) => streaks.chunks(1).map(|alone| undecided(alone, context)).collect(),
        Some(Signature::Unreadable) => of_unreadable(streaks, context),
        Some(Signature::Machine(_)) => of_machines(streaks, context),
        Some(_) => of_code(streaks, context),
    }
}

fn undecided(streaks: &[Streak], context: Context) -> Breakage {
    Breakage::new(occurrences(streaks), context.on_onset(streaks, &Reputation::default()), Scope::Code)
}

/// Failures without logs say nothing of their cause. Those at one time have only the missing logs in common.
fn of_unreadable(mut streaks: Vec<Streak>, context: Context) -> Vec<Breakage> {
    streaks.sort_by_key(|streak| streak.first().order());
    let mut spells: Vec<Vec<Streak>> = Vec::new();
    for streak in streaks {
        match spells.last_mut().filter(|spell| streak.first().time() - period(spell).end <= WORKER_GAP) {
            Some(spell) => spell.push(streak),
            None => spells.push(vec![streak]),
        }
    }
    spells.iter().map(|spell| undecided(spell, context)).collect()
}

/// Machine trouble is a worker's, unless many workers got the same at one commit or at one time.
fn of_machines(streaks: Vec<Streak>, context: Context) -> Vec<Breakage> {
    let is_fresh = |streak: &Streak| {
        a_commit_could_cause(streak.first())
            && streak.before.is_some()
            && !streaks.iter().any(|earlier| foreshadows(earlier, streak))
    };
    let mut found = Vec::new();
    let mut on_single_workers = Vec::new();
    let by_trouble = streaks.iter().cloned().into_group_map_by(|streak| trouble_in(streak));
    for (_, alike) in by_trouble.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)) {
        let (fresh, recurring): (Vec<_>, Vec<_>) = alike.into_iter().partition(is_fresh);
        let mut rest = occurrences(&recurring).collect_vec();
        for mut onset in onsets(fresh) {
            // A worker that goes on failing after the others have recovered has trouble of its own.
            let mended = onset.iter().filter_map(Streak::mending).map(|range| range.end).sorted().nth(onset.len() / 2);
            let outlasts = |streak: &mut Streak| {
                let is_mended_by = |end| streak.mending().is_some_and(|own| own.end <= end);
                mended.is_some_and(|end| streak.last().entry().position >= end && !is_mended_by(end))
            };
            rest.extend(occurrences(&onset.extract_if(.., outlasts).collect_vec()));
            let verdict = context.on_onset(&onset, &Reputation::default());
            if verdict.cause == Cause::Commit {
                found.push(Breakage::new(occurrences(&onset), verdict, Scope::Code));
            } else {
                rest.extend(occurrences(&onset));
            }
        }
        let (outages, rest) = outages(rest);
        found.extend(
            outages.iter().map(|seen| Breakage::new(seen.clone(), context.on_outage(seen, None), Scope::Outage)),
        );
        on_single_workers.extend(rest);
    }
    for seen in by_worker(on_single_workers) {
        let verdict = context.on_one_worker(&seen, &[], &[]);
        let scope = Scope::Worker(seen[0].worker());
        found.push(Breakage::new(seen, verdict, scope));
    }
    found
}

/// What two workers must share to have the same trouble. A missing tool here and too few file handles there are two.
fn trouble_in(streak: &Streak) -> String {
    let finding = streak.occurrences.iter().find_map(|seen| seen.symptom.finding.as_ref());
    let is_broad =
        matches!(streak.first().symptom.kind, Kind::Environment | Kind::Config | Kind::Permissions | Kind::StaleBuild);
    match finding {
        Some(finding) if is_broad && a_commit_could_cause(streak.first()) => finding.rule.clone(),
        _ => String::new(),
    }
}

/// Whether the worker of `streak` already had this trouble shortly before the commits where `streak` began.
fn foreshadows(earlier: &Streak, streak: &Streak) -> bool {
    earlier.last().worker() == streak.first().worker()
        && earlier.first().timeline.branch == streak.first().timeline.branch
        && earlier.onset().end <= streak.onset().start
        && earlier.first().time() < streak.first().time()
        && streak.first().build().started - earlier.last().time() < WORKER_GAP
}

/// Gathers the streaks that one commit could explain.
pub(super) fn onsets(mut streaks: Vec<Streak>) -> Vec<Vec<Streak>> {
    streaks.sort_by_key(|streak| (streak.onset().end, Reverse(streak.onset().start), streak.first().build().id));
    let mut onsets: Vec<Vec<Streak>> = Vec::new();
    for streak in streaks {
        let mut recent = onsets.iter_mut().rev().take_while(|onset| onset[0].onset().end > streak.onset().start);
        match recent.find(|onset| fits(onset, &streak)) {
            Some(onset) => onset.push(streak),
            None => onsets.push(vec![streak]),
        }
    }
    onsets
}

fn fits(onset: &[Streak], streak: &Streak) -> bool {
    let lead = onset[0].first();
    let new = streak.first();
    let is_still_broken = |other: &Streak| other.after.is_none_or(|after| streak.onset().end < after.position);
    lead.timeline.branch == new.timeline.branch
        && lead.build().id.epoch() == new.build().id.epoch()
        && overlap(onset.iter().chain([streak]).map(Streak::onset)).is_some()
        && onset.iter().any(is_still_broken)
        && (streak.before.is_some() || new.build().started - period(onset).end < WORKER_GAP)
}

/// Groups occurrences by worker, each in order of time, and splits them at long gaps.
pub(super) fn by_worker(mut seen: Vec<Occurrence>) -> Vec<Vec<Occurrence>> {
    let continues = |earlier: &Occurrence, later: &Occurrence| {
        let gap = if earlier.symptom.kind == Kind::WorkerLost { LOST_WORKER_GAP } else { WORKER_GAP };
        let mut between = earlier.later().take_while(|entry| entry.build.started < later.build().started);
        let is_unbroken = earlier.timeline.id == later.timeline.id
            && !between.any(|entry| entry.build.worker == earlier.worker() && earlier.is_gone_in(entry));
        is_unbroken || later.build().started - earlier.time() <= gap
    };
    seen.sort_by_key(|one| (one.worker(), one.order()));
    seen.chunk_by(|a, b| a.worker() == b.worker() && continues(a, b)).map(<[_]>::to_vec).collect()
}
