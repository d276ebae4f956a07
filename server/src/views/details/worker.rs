//! A worker's page.

use std::cmp::Reverse;

use fleetwatch_app::model::{WorkerHealth, WorkerPage};
use fleetwatch_triage::{Cause, Kind, incidents::Incident};
use itertools::Itertools;

use crate::{
    store::Subject,
    views::{
        base::{BuilderRef, Lens},
        builds::build,
        incidents::incident,
        present::{problems, silences, summary},
    },
};

const MOST_INCIDENTS: usize = 15;

pub fn page(lens: Lens, source: &str, name: &str, with_all: bool) -> Option<WorkerPage> {
    let state = lens.snapshot.source_named(source)?;
    let worker = state.held.history.workers.iter().find(|worker| worker.name == name)?;
    let builders = BuilderRef::all_of(state).filter(|builder| worker.builders.contains(&builder.id())).collect_vec();
    let here = Some(worker.id);
    let builds = builders
        .iter()
        .flat_map(|builder| builder.track.builds().iter().rev().filter(|build| build.worker == here).take(30));
    let incidents = state.held.incidents.all().filter(|incident| {
        incident.verdict.cause == Cause::Infra && incident.is_breakage() && incident.workers.contains(&worker.id)
    });
    let is_its_own = |builder| worker.builders.contains(&builder);
    let seen = incidents.filter_map(|whole| whole.seen_from(is_its_own, &state.held.history, &state.held.judgements));
    let (outages, own): (Vec<_>, Vec<_>) =
        seen.sorted_by_key(|seen| Reverse((seen.is_open(), seen.opened))).partition(Incident::is_outage);
    let offline = own.iter().find(|incident| incident.is_open() && incident.verdict.kind == Kind::Offline);
    let changed = offline.map(|incident| incident.opened).or(worker.changed);
    let most = if with_all { usize::MAX } else { MOST_INCIDENTS };
    let more_incidents = own.len().saturating_sub(most) + outages.len().saturating_sub(most);
    let latest =
        |all: Vec<Incident>| all.iter().take(most).map(|incident| incident::view(lens, state, incident)).collect();
    let compare = |builder: &BuilderRef| {
        let (own, siblings): (Vec<_>, Vec<_>) = builder.lately().partition(|build| build.worker == here);
        (summary::of(lens, *builder), builder.counted(own.into_iter()), builder.counted(siblings.into_iter()))
    };
    Some(WorkerPage {
        name: worker.name.clone(),
        source: state.source.name.clone(),
        host: worker.host.clone(),
        owner: worker.owner.clone(),
        connected: worker.connected,
        health: state
            .held
            .worker_healths
            .get(worker.id.0 as usize)
            .map_or(WorkerHealth::Doubtful, |reason| reason.health()),
        health_reason: problems::health_sentence(state, worker.id),
        changed,
        paused: worker.paused.clone(),
        buildbot: lens.site(state).zip(worker.remote).map(|(site, id)| site.worker(id)),
        builders: builders.iter().map(compare).collect(),
        incidents: latest(own),
        silences: silences::current(lens, |subject| *subject == Subject::Worker(state.held.source, worker.id)),
        outages: latest(outages),
        more_incidents,
        builds: builds
            .sorted_by_key(|build| Reverse(build.id))
            .take(30)
            .map(|build| build::row(lens, state, build, &state.held.judgements))
            .collect(),
    })
}
