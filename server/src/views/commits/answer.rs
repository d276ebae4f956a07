//! Words the answer to "was it me?".

use fleetwatch_triage::{
    Cause,
    incidents::Incident,
    status::{Basis, Conclusion, Gap},
    text::count,
};
use itertools::Itertools;

use super::commit_trail::Trail;
use crate::views::base::Lens;

/// It goes on from the answer's word.
pub fn explanation(lens: Lens, conclusion: &Conclusion, trails: &[Trail]) -> String {
    let revert = trails.iter().find_map(|trail| trail.revert.as_ref());
    let reverted = revert.map(|revert| format!("it has since been reverted by {revert}"));
    let title = |incident: &Incident| {
        let has_it = |trail: &&Trail| trail.state.held.incidents.get(incident.id).is_some();
        match trails.iter().find(has_it).filter(|_| lens.snapshot.sources.len() > 1) {
            Some(trail) => format!("{}, on {}", incident.title, trail.state.source.name),
            None => incident.title.clone(),
        }
    };
    let finding = match conclusion.basis {
        Basis::Suspect(incident) => return accusation(incident, &title(incident), trails, reverted),
        Basis::InRange(incident, size) => doubt(incident, &title(incident), size),
        Basis::UnexplainedFailure => "a build with it failed, and nothing clears it".to_owned(),
        Basis::Missing(Gap::Stale) => {
            "no failure points at this commit so far, but the latest results are not known".to_owned()
        }
        Basis::Missing(_) => "no failure points at this commit so far, but some results are not loaded".to_owned(),
        Basis::NotTested => "no builder has run its tests".to_owned(),
        Basis::TooFewResults => "no failure points at this commit so far".to_owned(),
        Basis::Tested => "no failure points at this commit".to_owned(),
    };
    let reverted = reverted.map(|reverted| format!(", though {reverted}")).unwrap_or_default();
    format!("{finding}{reverted}. {}.", progress(lens, conclusion, trails))
}

fn accusation(incident: &Incident, title: &str, trails: &[Trail], reverted: Option<String>) -> String {
    let fixed = incident.verdict.fixed_by.as_ref().map(|fix| format!("that has since been fixed by {fix}"));
    let open = if incident.is_open() { "that is not fixed yet" } else { "that has since cleared" };
    let since = reverted.or(fixed).unwrap_or(open.to_owned());
    let broken =
        |trail: &Trail| trail.evidence.blamed.iter().flat_map(|one| &one.builders).unique_by(|hit| hit.builder).count();
    let builders = count(trails.iter().map(broken).sum(), "builder");
    if incident.verdict.suspect_is_sure {
        format!("this commit broke {builders} ({title}), and {since}.")
    } else {
        format!("this commit is the likeliest cause of a failure on {builders} ({title}), and {since}.")
    }
}

fn doubt(incident: &Incident, title: &str, size: Option<usize>) -> String {
    let state = match (incident.is_open(), incident.verdict.suspects.first()) {
        (true, None) if matches!(incident.verdict.cause, Cause::Infra | Cause::Flaky) => {
            "which is probably no commit's doing, but has not passed again yet".to_owned()
        }
        (true, None) => "and nothing singles it out yet".to_owned(),
        (false, None) => "which cleared before anything singled a commit out".to_owned(),
        (true, Some(other)) => format!("and {other} is likelier, but nothing clears it yet"),
        (false, Some(other)) => format!("and {other} is likelier, but nothing cleared it"),
    };
    let share = match size {
        Some(1) => "the only commit ".to_owned(),
        Some(size) => format!("one of {size} commits "),
        None => String::new(),
    };
    format!("it is {share}in the range where a failure began ({title}), {state}")
}

fn progress(lens: Lens, conclusion: &Conclusion, trails: &[Trail]) -> String {
    let is_reverted = trails.iter().any(|trail| trail.revert.is_some());
    let what = if is_reverted { "it before the revert" } else { "it or a later commit" };
    let mut sentence = format!("{} built {what}", count(conclusion.reported, "builder"));
    if lens.snapshot.sources.len() > 1 {
        let on_source = |trail: &Trail| format!("{} on {}", trail.evidence.reported(), trail.state.source.name);
        sentence += &format!(" ({})", trails.iter().map(on_source).join(", "));
    }
    if conclusion.stopped > 0 {
        sentence += &format!(", {} could not get as far as the tests", conclusion.stopped);
    }
    match conclusion.pending {
        0 => sentence,
        1 => sentence + ", and 1 more is still to report",
        pending => sentence + &format!(", and {pending} more are still to report"),
    }
}
