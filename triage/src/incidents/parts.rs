//! The breakages in each failed build, and the evidence that holds for that build alone.

use std::{cmp::Reverse, collections::BTreeMap};

use foldhash::HashMap;

use super::draft::Draft;
use crate::{
    Cause, Outcome, Time,
    cause::Verdict,
    facts::{BuildId, History},
    logs::LAST_LINES,
    streaks::Occurrence,
};

/// One breakage as it shows in one build.
pub struct Part<'t> {
    pub draft: usize,
    pub occurrence: Occurrence<'t>,
    pub verdict: &'t Verdict,
    /// When this builder first showed the breakage.
    since: Time,
}

/// Each failed build's parts. The first is the newest that lasts: a flake beside it matters less.
pub fn by_build<'t>(drafts: &[Draft<'t>]) -> BTreeMap<BuildId, Vec<Part<'t>>> {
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
                    of_build.push(Part { draft: index, occurrence, verdict: &breakage.verdict, since });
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
    let occurrence = parts[0].occurrence;
    let (build, finding) = (occurrence.build(), occurrence.symptom.finding.as_ref());
    let opening = match (&build.symptoms, finding) {
        _ if build.outcome() == Some(Outcome::Retry) => {
            format!("The master lost {} in mid-build, and queued the build again.", history.worker_name(build.worker))
        }
        (None, _) => "Its logs have not been read yet.".to_owned(),
        (Some(symptoms), _) if symptoms.untested => {
            format!("Buildbot shows it green, but it gave up in step {} and tested nothing.", symptoms.step)
        }
        (Some(symptoms), _) if symptoms.unreadable.is_some() => {
            "Its logs cannot be read, and will be tried again.".to_owned()
        }
        (Some(symptoms), Some(finding)) if finding.rule == LAST_LINES => {
            format!("Step {} failed, and no rule recognises an error. This is how its log ends.", symptoms.step)
        }
        (Some(symptoms), Some(finding)) => {
            format!("{} in step {}, by rule {}.", finding.kind.label(), symptoms.step, finding.rule)
        }
        (Some(symptoms), None) if symptoms.all.is_empty() => {
            format!("Step {} failed, and Buildbot no longer has its log.", symptoms.step)
        }
        (Some(symptoms), None) => format!("Step {} failed, and no rule recognises anything in its log.", symptoms.step),
    };
    let older = parts[1..].iter().any(|part| part.verdict.cause != Cause::Flaky && part.since < parts[0].since);
    let hidden = older.then(|| "This failure is new: the builder was already red for another reason.".to_owned());
    let fix = shared.fixed_by.as_ref().and_then(|fix| Some((fix, history.commits.position(fix)?)));
    let fixed = fix.and_then(|(fix, position)| match occurrence.entry().position >= position {
        true => Some(format!("Still red after {fix}, which mended other builders: its build directory may be stale.")),
        false => occurrence.later().next().is_none().then(|| format!("Fixed by {fix}; waiting for the next build.")),
    });
    Verdict {
        evidence: [opening].into_iter().chain(shared.evidence.iter().cloned()).chain(hidden).chain(fixed).collect(),
        // One commit can be a compile error here and a test failure there.
        kind: if parts[0].verdict.cause == shared.cause { parts[0].verdict.kind } else { shared.kind },
        error: finding.map(|finding| finding.text.clone()),
        rule: finding.map(|finding| finding.rule.clone()),
        ..shared.clone()
    }
}
