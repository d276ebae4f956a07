//! Splits the streaks of one error in code into breakages. Each is a commit's or a flake, unless its shape says otherwise.

use itertools::Itertools;

use super::{
    Breakage, Context, End, Proof, Reason, Scope, Verdict,
    breakage::{by_worker, onsets},
    flakiness::{Episodes, was_reverted},
    new_flakes::NewFlake,
    parameters::{FAILURES_AFTER_A_REVERT, FLAKE_GAP, OUTAGE},
    suspects::Suspects,
};
use crate::{
    Cause, Time,
    facts::Position,
    streaks::{Occurrence, Streak, builder_count, occurrences, period, workers},
    symptoms::{Signature, without_particulars},
};

/// A test that begins to flake with no change to it is about as often its machines' doing as a commit's.
const NEW_FLAKE_IS_A_COMMITS: f64 = 0.5;

/// Streaks that began within the same commits, with the verdict on them.
struct Judged<'t> {
    streaks: Vec<Streak<'t>>,
    verdict: Verdict,
}

pub fn of_code(mut streaks: Vec<Streak>, context: Context) -> Vec<Breakage> {
    let mut found = take_those_without_a_commit(&mut streaks, context);
    let alike = onsets(streaks).into_iter().into_group_map_by(|onset| unrecognised_ending(&onset[0]));
    for (_, onsets) in alike.into_iter().sorted_by(|a, b| a.0.cmp(&b.0)) {
        found.extend(of_one_error(onsets, context));
    }
    found
}

fn of_one_error(mut onsets: Vec<Vec<Streak>>, context: Context) -> Vec<Breakage> {
    let mut found = take_those_of_one_worker(&mut onsets, context);
    onsets.sort_by_key(|onset| period(onset).start);
    let episodes = Episodes::new(onsets.iter().map(Vec::as_slice), &context.history.commits);
    let judge = |streaks: Vec<_>| Judged { verdict: context.on_onset(&streaks, &episodes.around(&streaks)), streaks };
    let mut judged = onsets.into_iter().map(judge).collect_vec();
    found.extend(take_a_new_flake(&mut judged, context));

    let mut flaking: Option<(Time, Time)> = None;
    for Judged { streaks, verdict } in judged {
        let scope = match verdict.cause {
            Cause::Flaky => {
                let now = period(&streaks);
                let goes_on = flaking.filter(|(_, last)| now.start - *last <= FLAKE_GAP);
                let began = goes_on.map_or(now.start, |(began, _)| began);
                flaking = Some((began, now.end));
                Scope::Flake(began)
            }
            Cause::Infra if workers(&streaks).len() > 1 => Scope::Outage,
            Cause::Infra => Scope::Worker(streaks[0].first().worker()),
            Cause::Commit | Cause::Unknown => Scope::Code,
        };
        let mut seen = occurrences(&streaks).collect_vec();
        found.extend(take_leftovers(&mut seen, &streaks, &verdict, context));
        found.push(Breakage::new(seen, verdict, scope));
    }
    found
}

/// Builders that begin to fail together on a revision which they had passed share a cause outside the code.
fn take_those_without_a_commit(streaks: &mut Vec<Streak>, context: Context) -> Vec<Breakage> {
    let passed_before = |streak: &mut Streak| {
        streak.contradiction().zip(streak.before).is_some_and(|(passed, before)| passed.build.id == before.build.id)
    };
    let mut candidates = streaks.extract_if(.., passed_before).collect_vec();
    candidates.sort_by_key(|streak| streak.first().order());
    let are_together = |a: &Streak, b: &Streak| {
        let is_still_red = a.after.is_none_or(|after| after.build.latest_event() > b.first().time());
        is_still_red && b.first().time() - a.first().time() <= OUTAGE.slow_gap
    };
    let mut found = Vec::new();
    for together in candidates.chunk_by(are_together) {
        if builder_count(together) == 1 {
            streaks.extend_from_slice(together);
            continue;
        }
        let seen = occurrences(together).sorted_by_key(Occurrence::order).collect_vec();
        let verdict = context.on_outage(&seen, together[0].before.map(|passed| passed.build.number));
        found.push(Breakage::new(seen, verdict, Scope::Outage));
    }
    found
}

fn take_those_of_one_worker(onsets: &mut Vec<Vec<Streak>>, context: Context) -> Vec<Breakage> {
    let mut found = Vec::new();
    let all = onsets.iter().flat_map(|onset| occurrences(onset)).collect_vec();
    let is_local =
        |onset: &&Vec<Streak>| workers(onset).len() == 1 && !was_reverted(&onset[0], &context.history.commits);
    let local = onsets.iter().filter(is_local).flat_map(|onset| occurrences(onset));
    for seen in by_worker(local.collect()).into_iter().filter(|seen| seen.len() > 1) {
        let is_inside = |onset: &Vec<Streak>| seen.iter().any(|one| one.build().id == onset[0].first().build().id);
        let inside = onsets.iter().filter(|onset| is_inside(onset)).map(Vec::as_slice).collect_vec();
        // A commit and its backport are two onsets on one worker too.
        if inside.iter().map(|onset| onset[0].first().timeline.branch).all_unique() {
            continue;
        }
        // A broken machine spoils a file in the same way each time.
        if inside.iter().any(|onset| onset[0].first().symptom.has_a_new_error_since(seen[0].symptom)) {
            continue;
        }
        let verdict = context.on_one_worker(&seen, &inside, &all);
        if verdict.cause == Cause::Infra {
            let taken = onsets.extract_if(.., |onset| is_inside(onset)).concat();
            found.push(Breakage::new(occurrences(&taken), verdict, Scope::Worker(seen[0].worker())));
        }
    }
    found
}

/// All unrecognised failures of a step have one signature, so only their wording shows that one has come before.
fn unrecognised_ending(streak: &Streak) -> Option<String> {
    let symptom = streak.first().symptom;
    let finding = symptom.finding.as_ref().filter(|_| matches!(symptom.signature, Signature::Step(_)))?;
    Some(without_particulars(&finding.text))
}

/// A test that began to flake where it was changed is that commit's breakage. If it was not changed, it stays a flake,
/// and its first episodes are given the commits that its rate makes likely.
fn take_a_new_flake(judged: &mut Vec<Judged>, context: Context) -> Option<Breakage> {
    let branch = judged.iter().find(|one| one.verdict.cause == Cause::Flaky)?.streaks[0].first().timeline.branch;
    let is_episode = |one: &Judged| {
        let end = one.verdict.signals.as_ref().map(|signals| signals.end);
        let is_unexplained = end == Some(End::Unexplained) && one.verdict.cause != Cause::Infra;
        one.streaks[0].first().timeline.branch == branch && (one.verdict.cause == Cause::Flaky || is_unexplained)
    };
    let episodes = judged.iter().filter(|one| is_episode(one)).map(|one| one.streaks.as_slice()).collect_vec();
    let flake = NewFlake::of(&episodes)?;
    let commits = &context.history.commits;
    let suspects = Suspects::of_a_new_flake(episodes[0], &flake, commits, context.layout);
    let one_in = flake.rate.recip().round() as usize;
    let since = Reason::FlakySince { commit: commits.at(flake.range.end)?.revision.clone(), one_in };

    let is_part = |one: &Judged| is_episode(one) && flake.explains(&one.streaks);
    let seen = judged.iter().filter(|one| is_part(one)).flat_map(|one| occurrences(&one.streaks));
    let seen = seen.sorted_by_key(Occurrence::order).collect_vec();
    let began = seen.first()?.time();
    if suspects.first_changes_the_failing_file() {
        let mut verdict = context.on_a_changed_test(&seen, &suspects);
        if !verdict.suspects.is_empty() {
            verdict.reasons.insert(0, since);
            judged.retain(|one| !is_part(one));
            return Some(Breakage::new(seen, verdict, Scope::Code));
        }
    }
    let first_flakes = judged.iter_mut().take_while(|one| period(&one.streaks).start - began <= FLAKE_GAP);
    for one in first_flakes.filter(|one| one.verdict.cause == Cause::Flaky) {
        suspects.add_to(&mut one.verdict, NEW_FLAKE_IS_A_COMMITS, false);
        one.verdict.reasons.push(since.clone());
    }
    None
}

/// Takes from `seen` the failures of builders that stayed red after the culprit's revert had fixed the others.
fn take_leftovers(
    seen: &mut Vec<Occurrence>,
    streaks: &[Streak],
    verdict: &Verdict,
    context: Context,
) -> Vec<Breakage> {
    let Some(reverted) = while_reverted(streaks, verdict, context) else { return Vec::new() };
    let mut found = Vec::new();
    for streak in streaks.iter().filter(|streak| streak.first().entry().position < reverted.start) {
        let after = streak.occurrences.iter().filter(|one| one.entry().position >= reverted.start);
        let after = after.copied().collect_vec();
        let without_the_change = after.iter().filter(|one| reverted.contains(&one.entry().position));
        let is_unchanged = after.iter().all(|one| !one.symptom.has_a_new_error_since(streak.first().symptom));
        let is_on_one_worker = after.iter().map(Occurrence::worker).all_equal();
        if without_the_change.count() >= FAILURES_AFTER_A_REVERT && is_unchanged && is_on_one_worker {
            seen.retain(|one| one.timeline.id != after[0].timeline.id || one.index < after[0].index);
            found.push(Breakage::new(after.clone(), context.on_leftover(&after), Scope::Worker(after[0].worker())));
        }
    }
    found
}

/// From a proved culprit's revert to the next change to its files, which may bring the failure back.
fn while_reverted(streaks: &[Streak], verdict: &Verdict, context: Context) -> Option<std::ops::Range<Position>> {
    let Some(Proof::Culprit(culprit)) = &verdict.proof else { return None };
    let commits = &context.history.commits;
    let position = commits.position_on(culprit, streaks[0].first().timeline.branch?)?;
    let (start, revert) = commits.revert_of(position)?;
    if verdict.fixed_by.as_ref() != Some(&revert.revision) {
        return None;
    }
    let last_failure = streaks.iter().map(|streak| streak.last().entry().position).max()?;
    let changed = commits.between(start, last_failure).find(|(_, later)| later.shares_a_file_with(revert));
    Some(start..changed.map_or(Position::MAX, |(position, _)| position))
}
