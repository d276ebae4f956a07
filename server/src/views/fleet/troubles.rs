//! The problems of a wall's builders, as its cards and lines.

use fleetwatch_app::model::WallTrouble;
use fleetwatch_triage::{
    Cause, Span,
    incidents::Incident,
    status::{Problem, ProblemSort, ProblemSubject},
    text::{count, list, shorten, with_note},
};
use itertools::Itertools;

use crate::{
    snapshot::SourceState,
    store::Subject,
    views::{
        base::{BuilderRef, Lens},
        present::{problems, problems::Situation, silences},
    },
};

const MOST_WORKERS_NAMED: usize = 6;

pub fn all(lens: Lens, situation: &Situation) -> Vec<WallTrouble> {
    let (absences, others): (Vec<_>, Vec<_>) =
        situation.problems().partition(|(_, problem)| problem.absent_worker().is_some());
    let troubles = |problems: Vec<_>| problems.into_iter().filter_map(|(state, problem)| trouble(lens, state, problem));
    troubles(others).chain(as_one(lens, troubles(absences).collect())).collect()
}

fn trouble(lens: Lens, state: &SourceState, problem: &Problem) -> Option<WallTrouble> {
    let view = problems::view(lens, state, problem)?;
    let held = &state.held;
    let builders = || problem.builders.iter().filter_map(|id| BuilderRef::of(state, *id));
    let silenced =
        |subject| lens.snapshot.notes.silence_of(&subject, lens.snapshot.taken).map(|_| "Silenced".to_owned());
    let mut trouble = WallTrouble {
        sort: problem.sort,
        title: view.title,
        link: view.link,
        detail: None,
        commit: None,
        builders: view.builders,
        age: view.duration,
        in_hand: None,
        progress: Vec::new(),
    };
    match &problem.subject {
        ProblemSubject::Incident(incident) => {
            let verdict = &incident.verdict;
            let suspect = verdict.suspects.first();
            let named = suspect
                .map(|suspect| format!("Suspect {suspect}{}", if verdict.suspect_is_sure { "" } else { " (unsure)" }));
            let briefly = |what: &str, note: &str| with_note(what, &shorten(note, 60));
            let claim = lens.snapshot.notes.claim_on(incident);
            let claim = claim.map(|claim| briefly(&format!("Claimed by {}", claim.name), &claim.note));
            let silence = silences::covering(lens, state, incident, lens.snapshot.taken);
            trouble.detail = verdict.error.clone();
            trouble.commit = suspect.and_then(|hash| held.history.commits.get(hash)).map(|commit| commit.title.clone());
            trouble.in_hand = claim.or(silence.map(|silence| briefly("Silenced", &silence.reason)));
            trouble.progress.extend(problems::fix_phrase(state, incident).or(named));
            trouble.progress.extend(rebuilding(incident, builders()));
        }
        ProblemSubject::Builder(id) => {
            trouble.detail =
                builders().find_map(|builder| held.judgements.verdict_of(builder.failure()?)?.error.clone());
            trouble.in_hand = silenced(Subject::Builder(held.source, *id));
        }
        ProblemSubject::Worker(id, _) => trouble.in_hand = silenced(Subject::Worker(held.source, *id)),
    }
    if let Some(worker) = problem.absent_worker() {
        trouble.detail = Some(held.history.worker_name(Some(worker)).to_owned());
    }
    Some(trouble)
}

/// Workers that run no builds share one card, which is as fresh as the latest that nobody has claimed.
fn as_one(lens: Lens, mut absences: Vec<WallTrouble>) -> Option<WallTrouble> {
    absences.sort_by_key(|one| (one.in_hand.is_some(), one.age.is_none(), one.age));
    let latest = absences.first()?.clone();
    if absences.len() == 1 {
        return Some(WallTrouble { detail: None, ..latest });
    }
    let workers = absences.iter().filter_map(|one| one.detail.as_ref()).collect_vec();
    Some(WallTrouble {
        sort: ProblemSort::Absence,
        title: format!("{} are offline or stalled", count(absences.len(), "worker")),
        link: lens.links.to("/workers"),
        detail: Some(list(&workers, MOST_WORKERS_NAMED)),
        builders: absences.iter().flat_map(|one| one.builders.iter().cloned()).unique().collect(),
        ..latest
    })
}

fn rebuilding<'m>(incident: &Incident, hit: impl Iterator<Item = BuilderRef<'m>>) -> Option<String> {
    // For a sick machine, only a build on that machine can show that it is well again.
    let can_tell =
        |worker| incident.verdict.cause != Cause::Infra || incident.workers.iter().any(|sick| Some(*sick) == worker);
    let rebuilds = hit.filter(|_| !incident.verdict.kind.is_absence()).flat_map(|builder| {
        let running = builder.track.running().filter(move |build| can_tell(build.worker));
        running.map(move |build| Some(build.started + builder.track.usual_duration()? - builder.state.held.history.now))
    });
    Some(match rebuilds.min_by_key(|left| (left.is_none(), *left))? {
        Some(left) if left >= Span::MINUTE => format!("Rebuilding, about {left} left"),
        Some(_) => "Rebuilding, due any moment".to_owned(),
        None => "Rebuilding".to_owned(),
    })
}
