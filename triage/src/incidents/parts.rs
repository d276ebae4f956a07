//! The breakages in each failed build, and the evidence that holds for that build alone.

use std::{cmp::Reverse, collections::BTreeMap};

use foldhash::HashMap;

use super::draft::Draft;
use crate::{
    Cause, Outcome, Time,
    cause::{Corrections, Reason, Verdict},
    facts::{BuildId, History},
    logs::LAST_LINES,
    streaks::Occurrence,
};

/// One breakage as it shows in one build.
pub struct Part<'t> {
    pub draft: usize,
    pub occurrence: Occurrence<'t>,
    pub verdict: &'t Verdict,
    /// The draft's signatures that this build shows, as text. Only a corrected build needs them.
    pub signatures: Vec<String>,
    /// When this builder first showed the breakage.
    since: Time,
}

/// Each failed build's parts. The first is the newest that lasts: a flake beside it matters less.
pub fn by_build<'t>(drafts: &[Draft<'t>], corrections: &Corrections) -> BTreeMap<BuildId, Vec<Part<'t>>> {
    let mut parts: BTreeMap<BuildId, Vec<Part>> = BTreeMap::new();
    for (index, draft) in drafts.iter().enumerate() {
        let mut first_shown = HashMap::default();
        for seen in draft.occurrences() {
            let since = first_shown.entry(seen.build().builder).or_insert(Time::END);
            *since = seen.time().min(*since);
        }
        for breakage in &draft.breakages {
            for occurrence in draft.occurrences_of(breakage) {
                let of_build = parts.entry(occurrence.build().id).or_default();
                if of_build.last().is_none_or(|part| part.draft != index) {
                    let since = first_shown[&occurrence.build().builder];
                    of_build.push(Part {
                        draft: index,
                        occurrence,
                        verdict: &breakage.verdict,
                        signatures: Vec::new(),
                        since,
                    });
                }
                let is_corrected = !corrections.of(occurrence.build().id).is_empty();
                if is_corrected && let Some(part) = of_build.last_mut() {
                    part.signatures.push(breakage.signature().to_string());
                }
            }
        }
    }
    for of_build in parts.values_mut() {
        of_build.sort_by_key(|part| (part.verdict.cause == Cause::Flaky, Reverse(part.since)));
    }
    parts
}

/// Adds to what holds for a whole incident what holds for this build alone.
pub fn particular(shared: &Verdict, parts: &[Part], history: &History) -> Verdict {
    let Part { occurrence, verdict: own, since, .. } = parts[0];
    // A breakage that only shares the incident's culprit has its own range and its own evidence.
    let is_own_story =
        own.cause == Cause::Commit && own.range != shared.range && own.suspects.first() == shared.suspects.first();
    let shared = if is_own_story && shared.cause == Cause::Commit { own } else { shared };
    let mut reasons = vec![what_the_log_showed(occurrence, history)];
    let is_said_already = |reason: &&Reason| matches!(reason, Reason::Factor(factor) if factor.is_about_the_log());
    reasons.extend(shared.reasons.iter().filter(|reason| !is_said_already(reason)).cloned());
    reasons.dedup();
    if parts[1..].iter().any(|part| part.verdict.cause != Cause::Flaky && part.since < since) {
        reasons.push(Reason::AlreadyRed);
    }
    if let Some(fix) = shared.fixed_by.clone()
        && let Some(branch) = occurrence.timeline.branch
        && let Some(position) = history.commits.position_on(&fix, branch)
    {
        if occurrence.entry().position >= position {
            reasons.push(Reason::StillRedAfter { fix });
        } else if occurrence.later().next().is_none() {
            reasons.push(Reason::WaitingFor { fix });
        }
    }
    let finding = occurrence.symptom.finding.as_ref();
    Verdict {
        reasons,
        // One commit can be a compile error here and a test failure there.
        kind: if own.cause == shared.cause { own.kind } else { shared.kind },
        error: finding.map(|finding| finding.text.clone()),
        rule: finding.map(|finding| finding.rule.clone()),
        shares: Vec::new(),
        ..shared.clone()
    }
}

fn what_the_log_showed(occurrence: Occurrence, history: &History) -> Reason {
    let build = occurrence.build();
    if build.outcome() == Some(Outcome::Retry) {
        return Reason::WorkerLost { worker: history.worker_name(build.worker).to_owned() };
    }
    let Some(symptoms) = &build.symptoms else { return Reason::NotReadYet };
    let step = symptoms.step.clone();
    match (&symptoms.unreadable, &occurrence.symptom.finding) {
        _ if symptoms.untested => Reason::Untested { step },
        (Some(why), _) => Reason::Unreadable { why: why.clone() },
        (None, Some(finding)) if finding.rule != LAST_LINES => {
            Reason::Finding { kind: finding.kind, step, rule: finding.rule.clone() }
        }
        _ if symptoms.all.is_empty() => Reason::LogIsGone { step },
        _ => Reason::NoRuleFits { step },
    }
}
