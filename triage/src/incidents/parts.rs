//! The breakages in each failed build, and the evidence that holds for that build alone.

use std::{cmp::Reverse, collections::BTreeMap};

use foldhash::HashMap;

use super::draft::Outbreak;
use crate::{
    Cause, Outcome, Time,
    cause::Diagnosis,
    facts::{BuildId, History},
    logs::LAST_LINES,
    streaks::Sighting,
};

/// One breakage as it shows in one build.
pub struct Part<'t> {
    pub outbreak: usize,
    pub sighting: Sighting<'t>,
    pub diagnosis: &'t Diagnosis,
    /// When this builder first showed the breakage.
    since: Time,
}

/// Each failed build's parts. The first is the newest that lasts: a flake beside it matters less.
pub fn by_build<'t>(outbreaks: &[Outbreak<'t>]) -> BTreeMap<BuildId, Vec<Part<'t>>> {
    let mut parts: BTreeMap<BuildId, Vec<Part>> = BTreeMap::new();
    for (index, outbreak) in outbreaks.iter().enumerate() {
        let mut first_shown = HashMap::default();
        for seen in outbreak.sightings() {
            let since = first_shown.entry(seen.build().builder).or_insert(Time::END);
            *since = seen.time().min(*since);
        }
        for breakage in &outbreak.breakages {
            for sighting in outbreak.sightings_of(breakage) {
                let of_build = parts.entry(sighting.build().id).or_default();
                if of_build.last().is_none_or(|part| part.outbreak != index) {
                    let since = first_shown[&sighting.build().builder];
                    of_build.push(Part { outbreak: index, sighting, diagnosis: &breakage.diagnosis, since });
                }
            }
        }
    }
    for of_build in parts.values_mut() {
        of_build.sort_by_key(|part| (part.diagnosis.cause == Cause::Flaky, Reverse(part.since)));
    }
    parts
}

/// Adds to what holds for a whole incident what holds for this build alone.
pub fn particular(shared: &Diagnosis, parts: &[Part], history: &History) -> Diagnosis {
    let sighting = parts[0].sighting;
    let (build, finding) = (sighting.build(), sighting.symptom.finding.as_ref());
    let opening = match (&build.clues, finding) {
        _ if build.outcome() == Some(Outcome::Retry) => {
            format!("The master lost {} in mid-build, and queued the build again.", history.worker_name(build.worker))
        }
        (None, _) => "Its logs have not been read yet.".to_owned(),
        (Some(clues), _) if clues.untested => {
            format!("Buildbot shows it green, but it gave up in step {} and tested nothing.", clues.step)
        }
        (Some(clues), _) if clues.unreadable.is_some() => {
            "Its logs cannot be read, and will be tried again.".to_owned()
        }
        (Some(clues), Some(finding)) if finding.rule == LAST_LINES => {
            format!("Step {} failed, and no rule recognises an error. This is how its log ends.", clues.step)
        }
        (Some(clues), Some(finding)) => {
            format!("{} in step {}, by rule {}.", finding.kind.label(), clues.step, finding.rule)
        }
        (Some(clues), None) if clues.symptoms.is_empty() => {
            format!("Step {} failed, and Buildbot no longer has its log.", clues.step)
        }
        (Some(clues), None) => format!("Step {} failed, and no rule recognises anything in its log.", clues.step),
    };
    let older = parts[1..].iter().any(|part| part.diagnosis.cause != Cause::Flaky && part.since < parts[0].since);
    let hidden = older.then(|| "This failure is new: the builder was already red for another reason.".to_owned());
    let fix = shared.fixed_by.as_ref().and_then(|fix| Some((fix, history.commits.position(fix)?)));
    let fixed = fix.and_then(|(fix, position)| match sighting.entry().position >= position {
        true => Some(format!("Still red after {fix}, which mended other builders: its build directory may be stale.")),
        false => sighting.later().next().is_none().then(|| format!("Fixed by {fix}; waiting for the next build.")),
    });
    Diagnosis {
        evidence: [opening].into_iter().chain(shared.evidence.iter().cloned()).chain(hidden).chain(fixed).collect(),
        // One commit can be a compile error here and a test failure there.
        kind: if parts[0].diagnosis.cause == shared.cause { parts[0].diagnosis.kind } else { shared.kind },
        error: finding.map(|finding| finding.text.clone()),
        rule: finding.map(|finding| finding.rule.clone()),
        ..shared.clone()
    }
}
