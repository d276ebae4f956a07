//! A build that failed only because one that it triggered did takes that child's verdict, and joins its incident.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use foldhash::HashMap;
use itertools::Itertools;

use super::{Affected, Changes, Incident, Inputs, Judgement};
use crate::{
    Cause, Confidence, IncidentId, Kind,
    cause::{Reason, Verdict},
    facts::{Build, BuildId, ChildBuild, History},
    streaks::{Occurrence, Timelines},
};

/// Adds the parents to a round's `changes`, which have dealt with every other failure.
pub fn follow_children(changes: &mut Changes, timelines: &Timelines, inputs: &Inputs) {
    // A child starts after its parent, and may be a parent itself.
    let parents = timelines.parents().sorted_by_key(|parent| Reverse(parent.build().id)).collect_vec();
    if parents.is_empty() {
        return;
    }
    let mut revised: HashMap<BuildId, Option<Arc<Judgement>>> =
        changes.judgements.iter().map(|(build, judgement)| (build.id, judgement.clone())).collect();
    let mut by_incident: BTreeMap<IncidentId, Vec<Occurrence>> = BTreeMap::new();
    for parent in parents {
        let build = parent.build();
        let judgement_of = |child: &Build| match revised.get(&child.id) {
            Some(new) => new.as_deref(),
            None => inputs.judgements.of(child),
        };
        let judgement = judgement_from_children(build, inputs.context.history, judgement_of);
        for id in &judgement.incidents {
            by_incident.entry(*id).or_default().push(parent);
        }
        if inputs.may_revise(build) && inputs.judgements.of(build) != Some(&judgement) {
            let judgement = Some(Arc::new(judgement));
            revised.insert(build.id, judgement.clone());
            changes.judgements.push((build.clone(), judgement));
        }
    }
    for (id, parents) in by_incident {
        let place = changes.incidents.iter().position(|incident| incident.id == id);
        let old = inputs.incidents.get(id);
        let is_revised = parents.iter().any(|parent| inputs.may_revise(parent.build()));
        let new = place.map(|place| changes.incidents.remove(place));
        let Some(mut incident) = new.or_else(|| old.filter(|_| is_revised).cloned()) else { continue };
        add_parents(&mut incident, parents);
        if old != Some(&incident) {
            changes.incidents.push(incident);
        }
    }
}

fn judgement_from_children<'j>(
    parent: &Build,
    history: &History,
    judgement_of: impl Fn(&Build) -> Option<&'j Judgement>,
) -> Judgement {
    let children = parent.symptoms.iter().flat_map(|symptoms| &symptoms.failed_children);
    let judged = children.clone().filter_map(|child| Some((child, judgement_of(find(child, parent, history)?)?)));
    // A flake beside a lasting failure matters less, and a sick machine must not hide a broken commit.
    let urgency =
        |cause| [Cause::Commit, Cause::Unknown, Cause::Infra].iter().position(|one| *one == cause).unwrap_or(3);
    let judged = judged.sorted_by_key(|(_, judgement)| urgency(judgement.verdict.cause)).collect_vec();
    let (child, mut verdict) = match judged.first() {
        Some((child, judgement)) => (Some(*child), judgement.verdict.clone()),
        None => (children.clone().next(), Verdict::new(Cause::Unknown, Kind::Other, Confidence::Low, Vec::new())),
    };
    let reason = child.map_or(Reason::NotReadYet, |child| Reason::FailedChild {
        builder: child.builder.clone(),
        number: child.number,
    });
    // A person's correction stays first, where it is looked for.
    verdict.reasons.insert(usize::from(verdict.overruled.is_some()), reason);
    Judgement {
        verdict,
        incidents: judged.iter().flat_map(|(_, judgement)| &judgement.incidents).copied().unique().collect(),
        // Its children's builders account for the commits.
        onsets: (!judged.is_empty()).then(Vec::new),
        provisional: judged.is_empty() || judged.iter().any(|(_, judgement)| judgement.provisional),
    }
}

fn find<'h>(child: &ChildBuild, parent: &Build, history: &'h History) -> Option<&'h Build> {
    let track = history.tracks.iter().find(|track| track.builder.name == child.builder)?;
    let later = &track.builds()[track.builds().partition_point(|build| build.id < parent.id)..];
    later.iter().find(|build| build.number == child.number && build.id.epoch() == parent.id.epoch())
}

/// The children alone say when the incident ends. A parent recovers then, or at its own next pass.
fn add_parents(incident: &mut Incident, parents: Vec<Occurrence>) {
    incident.builders.retain(|hit| !hit.is_parent);
    let in_order = parents.into_iter().sorted_by_key(|parent| (parent.build().builder, parent.order())).collect_vec();
    for seen in in_order.chunk_by(|a, b| a.build().builder == b.build().builder) {
        let first = seen[0].build();
        let last = seen[seen.len() - 1];
        if incident.affects(first.builder) {
            continue;
        }
        let next_pass = last.later().find(|entry| entry.build.passed()).map(|entry| entry.build.latest_event());
        incident.builders.push(Affected {
            builder: first.builder,
            first: Some((first.id, first.number)),
            last: Some((last.build().id, last.build().number)),
            failures: seen.len(),
            recovered: next_pass.into_iter().chain(incident.resolved).min(),
            closure: incident.closure.filter(|_| next_pass.is_none()),
            branches: seen.iter().filter_map(|parent| parent.timeline.branch).unique().cloned().collect(),
            is_parent: true,
        });
    }
}
