//! Every worker's load and health, and every builder's capacity.

use std::cmp::Reverse;

use fleetwatch_app::model::{BuilderCapacity, WorkerState, WorkerSummary, WorkersPage};
use fleetwatch_triage::{
    Cause, Time, Window,
    capacity::{Occupation, capacities, occupations},
    facts::{BuilderId, Worker, WorkerId},
    statistics::{Share, thousandths},
    status::{HealthReason, WorkerHealth},
};
use foldhash::HashMap;
use itertools::Itertools;

use crate::{
    snapshot::SourceState,
    views::{
        base::{BuilderRef, Lens},
        figures::repeats,
        present::problems,
    },
};

pub fn page(lens: Lens, window: Window) -> WorkersPage {
    let start = |state: &SourceState| state.held.window_start(window);
    let sources = || lens.snapshot.sources.iter();
    let builders = sources().flat_map(|state| builder_capacities(lens, state, start(state)));
    WorkersPage {
        since: sources().map(|state| start(state)).min().unwrap_or_default(),
        workers: summaries(lens, window),
        builders: builders.sorted_by_key(|row| Reverse(row.capacity.measured.verdict_wait)).collect(),
        window,
    }
}

/// Of the workers that serve an active builder in view.
pub fn summaries(lens: Lens, window: Window) -> Vec<WorkerSummary> {
    let repeats = repeats::offenders(lens, lens.snapshot.clock() - window.span()..Time::END);
    let mut all = Vec::new();
    for state in &lens.snapshot.sources {
        let history = &state.held.history;
        let since = state.held.window_start(window);
        let occupations = occupations(history, since);
        let infra = infra_by_worker(state, since);
        for worker in history.workers.iter().filter(|worker| worker.builders.iter().any(|id| shows(lens, state, *id))) {
            let occupation = occupations[worker.id.0 as usize];
            let mut own = Share::default();
            let mut siblings = Share::default();
            for (id, share) in worker.builders.iter().filter_map(|builder| infra.get(builder)).flatten() {
                if *id == worker.id {
                    own += *share;
                } else {
                    siblings += *share;
                }
            }
            let own_repeats = repeats.iter().filter(|one| one.worker == worker.name && one.source == state.source.name);
            let Some(reason) = state.held.worker_healths.get(worker.id.0 as usize) else { continue };
            all.push(WorkerSummary {
                source: state.source.name.clone(),
                name: worker.name.clone(),
                owner: worker.owner.clone(),
                state: worker_state(*reason, worker, occupation),
                health: reason.health(),
                health_reason: problems::health_sentence(state, worker.id),
                busy: thousandths(occupation.busy.0 as f64 / (history.now - since).0.max(1) as f64),
                builds: own.whole,
                infra_failures: own.part,
                sibling_builds: siblings.whole,
                sibling_infra_failures: siblings.part,
                repeats: own_repeats.cloned().collect(),
                link: lens.links.worker(&state.source.name, &worker.name),
            });
        }
    }
    let trouble = |row: &WorkerSummary| row.state.min(WorkerState::Busy);
    all.sort_by(|a, b| trouble(a).cmp(&trouble(b)).then(b.busy.total_cmp(&a.busy)));
    all
}

fn builder_capacities(lens: Lens, state: &SourceState, since: Time) -> Vec<BuilderCapacity> {
    let history = &state.held.history;
    let workers = history.workers.iter().flat_map(|worker| &worker.builders).counts();
    let found = capacities(history, since, |id| shows(lens, state, id));
    let rows = found.into_iter().sorted_by_key(|(id, _)| *id).map(|(id, capacity)| {
        let link = lens.builder_link(state, id);
        BuilderCapacity {
            source: state.source.name.clone(),
            name: link.text,
            workers: workers[&id],
            capacity,
            link: link.href,
        }
    });
    rows.collect()
}

fn shows(lens: Lens, state: &SourceState, builder: BuilderId) -> bool {
    lens.has(state.held.source, builder) && BuilderRef::of(state, builder).is_some_and(|builder| builder.is_active())
}

/// For each builder and each of its workers, the share of its results that failed by infra.
fn infra_by_worker(state: &SourceState, since: Time) -> HashMap<BuilderId, Vec<(WorkerId, Share)>> {
    let of_builder = |builder: BuilderRef| {
        let mut shares: Vec<(WorkerId, Share)> = Vec::new();
        for build in builder.track.results_since(since) {
            let Some(worker) = build.worker else { continue };
            let is_infra =
                state.held.judgements.cause_of(build) == Some(Cause::Infra) && !build.failed_through_a_child();
            let one = Share { part: usize::from(is_infra), whole: 1 };
            match shares.iter_mut().find(|(known, _)| *known == worker) {
                Some((_, share)) => *share += one,
                None => shares.push((worker, one)),
            }
        }
        (builder.id(), shares)
    };
    BuilderRef::all_of(state).map(of_builder).collect()
}

fn worker_state(reason: HealthReason, worker: &Worker, occupation: Occupation) -> WorkerState {
    match reason.health() {
        WorkerHealth::Offline => WorkerState::Offline,
        _ if worker.paused.is_some() => WorkerState::Paused,
        _ if reason == HealthReason::Stalled => WorkerState::Stalled,
        WorkerHealth::Sick => WorkerState::Sick,
        _ if occupation.is_building => WorkerState::Busy,
        _ => WorkerState::Idle,
    }
}
