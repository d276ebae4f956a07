//! Turns the master's records into facts, keeping only what is new.

use std::sync::Arc;

use anyhow::Result;
use fleetwatch_triage::{
    Span, Time,
    facts::{Build, BuildId, Builder, BuilderId, CommitId, Epoch, Queue, Track, Worker, WorkerId},
};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::{
    buildbot::{RemoteBuild, RemoteBuilder, RemoteChange, RemoteRequest, RemoteWorker, head_of},
    store::{Batch, SourceData, Store},
};

pub struct Intake<'h> {
    held: &'h SourceData,
    builders: HashMap<u32, BuilderId>,
    workers: HashMap<u32, WorkerId>,
}

impl<'h> Intake<'h> {
    pub fn new(held: &'h SourceData) -> Self {
        let history = &held.history;
        Self {
            held,
            builders: history
                .tracks
                .iter()
                .filter_map(|track| Some((track.builder.remote?, track.builder.id)))
                .collect(),
            workers: history.workers.iter().filter_map(|worker| Some((worker.remote?, worker.id))).collect(),
        }
    }

    pub fn knows_builder(&self, remote: u32) -> bool {
        self.builders.contains_key(&remote) || self.is_unwatched(remote)
    }

    fn is_unwatched(&self, remote: u32) -> bool {
        self.held.progress.unwatched_builders.binary_search(&remote).is_ok()
    }

    /// Whether the master now says more about this build than we hold.
    pub fn is_news(&self, build: &RemoteBuild) -> bool {
        let has_ended_since = |known: &Build| known.ending.is_none() && build.ending().is_some();
        !self.is_unwatched(build.builder) && self.known(build).is_none_or(has_ended_since)
    }

    /// The build that we hold under this one's id and builder.
    pub fn known(&self, build: &RemoteBuild) -> Option<&'h Build> {
        self.held.history.build(*self.builders.get(&build.builder)?, self.build_id(build))
    }

    fn build_id(&self, build: &RemoteBuild) -> BuildId {
        BuildId::new(self.held.source, self.held.progress.epoch, build.id)
    }

    /// Builders are matched by name. One that is not among those `listed` is retired.
    pub fn builders(&self, listed: &[RemoteBuilder], requests: &[RemoteRequest], stopped_masters: &[u32]) -> Batch {
        let waiting =
            requests.iter().filter_map(|request| Some((request.builder, request.waiting_since()?))).into_group_map();
        let known = self.held.history.tracks.iter().map(|track| &*track.builder).collect_vec();
        let mut next = known
            .iter()
            .map(|old| Builder { remote: None, retired: true, master_is_stopped: false, queue: None, ..(*old).clone() })
            .collect_vec();
        let places: HashMap<&str, usize> = known.iter().map(|old| old.name.as_str()).zip(0..).collect();
        for remote in listed.iter().unique_by(|remote| &remote.name) {
            let place = places.get(remote.name.as_str()).copied().unwrap_or_else(|| {
                next.push(Builder {
                    id: BuilderId(next.len() as u32),
                    name: remote.name.clone(),
                    ..Builder::default()
                });
                next.len() - 1
            });
            let builder = &mut next[place];
            let queue = |times: &Vec<Time>| Some(Queue { length: times.len(), since: *times.iter().min()? });
            builder.remote = Some(remote.id);
            builder.tags = remote.tags();
            let is_detached = remote.has_no_master() && !builder.is_virtual();
            builder.master_is_stopped = is_detached && builder.master.is_some_and(|id| stopped_masters.contains(&id));
            builder.retired = is_detached && !builder.master_is_stopped;
            builder.queue = waiting.get(&remote.id).and_then(queue);
        }
        for (builder, old) in next.iter_mut().zip(&known) {
            let retired_at = if old.retired { old.retired_at } else { Some(self.held.history.now) };
            builder.retired_at = retired_at.filter(|_| builder.retired);
        }
        next.retain(|builder| known.get(builder.id.0 as usize) != Some(&builder));
        Batch { builders: next, ..Batch::default() }
    }

    pub fn workers(&self, listed: &[RemoteWorker]) -> Batch {
        let known = &self.held.history.workers;
        let unlisted = |old: &Worker| Worker { remote: None, connected: false, builders: Vec::new(), ..old.clone() };
        let mut next = known.iter().map(unlisted).collect_vec();
        let places: HashMap<&str, usize> = known.iter().map(|old| old.name.as_str()).zip(0..).collect();
        let virtual_builders = self.virtual_builders_by_worker();
        for remote in listed.iter().unique_by(|remote| &remote.name) {
            let place = places.get(remote.name.as_str()).copied().unwrap_or_else(|| {
                next.push(Worker { id: WorkerId(next.len() as u32), name: remote.name.clone(), ..Worker::default() });
                next.len() - 1
            });
            let worker = &mut next[place];
            worker.remote = Some(remote.id);
            worker.connected = remote.is_connected();
            worker.paused = remote.paused();
            worker.host = remote.host();
            worker.owner = remote.owner();
            let configured = remote.builders().filter_map(|id| self.builders.get(&id));
            worker.builders = configured
                .chain(virtual_builders.get(&worker.id).into_iter().flatten())
                .copied()
                .sorted()
                .dedup()
                .collect();
            worker.has_unwatched_builders = remote.builders().any(|id| self.is_unwatched(id));
            worker.was_seen_idle &= worker.connected;
            let now = self.held.history.now;
            match known.get(place).map(|old| (old.connected, worker.connected)) {
                Some((false, true)) => {
                    worker.changed = Some(now);
                    worker.came = Some(now);
                    worker.away_at = None;
                }
                Some((true, false)) => worker.changed = Some(now),
                _ => {}
            }
        }
        next.retain(|worker| known.get(worker.id.0 as usize) != Some(worker));
        Batch { workers: next, ..Batch::default() }
    }

    /// A virtual builder is configured on no worker, so its workers are those that have lately built for it.
    fn virtual_builders_by_worker(&self) -> std::collections::HashMap<WorkerId, Vec<BuilderId>> {
        let tracks = self.held.history.tracks.iter().filter(|track| track.builder.is_virtual());
        let builds = tracks.flat_map(|track| track.latest(Track::ALWAYS_HELD));
        builds.filter_map(|build| Some((build.worker?, build.builder))).into_group_map()
    }

    /// Notes which workers are away or idle once a poll's builds are known. That is how latent workers are recognised.
    pub fn workers_at_rest(&self) -> Batch {
        let history = &self.held.history;
        if history.now == Time(0) {
            return Batch::default();
        }
        let busy: HashSet<_> =
            history.tracks.iter().flat_map(Track::running).filter_map(|build| build.worker).collect();
        let mut workers = Vec::new();
        for worker in history.workers.iter() {
            if !worker.connected && worker.away_at.is_none() {
                workers.push(Worker { away_at: Some(history.now), ..worker.clone() });
            } else if worker.connected && !worker.was_seen_idle && !busy.contains(&worker.id) {
                workers.push(Worker { was_seen_idle: true, ..worker.clone() });
            }
        }
        Batch { workers, ..Batch::default() }
    }

    pub fn changes(&self, changes: &[RemoteChange]) -> Batch {
        let id = |change: &RemoteChange| CommitId::new(self.held.source, self.held.progress.epoch, change.id);
        let commits = changes.iter().filter_map(|change| change.commit(id(change)));
        // A master that was restored from a backup lists commits that we hold under earlier ids.
        let held = &self.held.history.commits;
        let new = commits.filter(|commit| !held.has(commit));
        Batch { commits: new.collect(), ..Batch::default() }
    }

    pub fn builds(&self, listed: &[RemoteBuild]) -> Batch {
        let history = &self.held.history;
        let mut batch = Batch::default();
        let mut heads = HashMap::default();
        let mut builders = HashMap::default();
        for remote in listed
            .iter()
            .filter(|build| self.is_news(build))
            .sorted_by_key(|build| build.id)
            .dedup_by(|a, b| a.id == b.id)
        {
            let Some(&builder) = self.builders.get(&remote.builder) else { continue };
            let id = self.build_id(remote);
            let Some(track) = history.track(builder) else { continue };
            let head = head_of(remote, history);
            let head = heads.entry(head.clone()).or_insert_with(|| Arc::new(head)).clone();
            let is_newest = track.builds().last().is_none_or(|newest| newest.id <= id);
            let learning = builders.entry(builder).or_insert_with(|| Builder::clone(&track.builder));
            self.learn_from(remote, is_newest, learning);
            batch.builds.push(Build {
                id,
                builder,
                number: remote.number,
                worker: remote.worker.and_then(|worker| self.workers.get(&worker).copied()),
                started: remote.started(),
                ending: remote.ending(),
                head,
                branch: None,
                inspected: false,
                compiled: false,
                is_of_an_older_commit: false,
                symptoms: None,
            });
        }
        let has_changed = |builder: &Builder| history.track(builder.id).is_some_and(|track| *track.builder != *builder);
        batch.builders = builders.into_values().filter(has_changed).collect();
        batch
    }

    /// Takes in what only a builder's builds say about it. An older build only fills in what is not known yet.
    fn learn_from(&self, build: &RemoteBuild, is_newest: bool, builder: &mut Builder) {
        if let Some(projects) = build.projects().filter(|_| is_newest || builder.projects.is_empty()) {
            builder.projects = projects;
        }
        // A build that failed early has not fetched every codebase.
        builder.codebases = build.codebases().into_iter().chain(builder.codebases.drain(..)).sorted().dedup().collect();
        if is_newest && build.master.is_some() {
            builder.master = build.master;
            // At a first start, a builder is listed before any build says whose it was.
            let is_stopped = build.master.is_some_and(|id| self.held.progress.stopped_masters.contains(&id));
            if builder.retired_at.is_none() && (builder.retired || builder.master_is_stopped) {
                builder.master_is_stopped = is_stopped;
                builder.retired = !is_stopped;
            }
        }
    }
}

/// The new facts in `builds`. A master that was restored from a backup repeats builds that we hold.
pub async fn new_builds(builds: &[RemoteBuild], held: &SourceData, store: &Store) -> Result<Batch> {
    let mut batch = Intake::new(held).builds(builds);
    let period = batch.builds.iter().filter_map(Build::finished).minmax().into_option();
    if held.progress.epoch > Epoch(0)
        && let Some((first, last)) = period
    {
        let identity = |build: &Build| (build.builder, build.number, build.started, build.finished());
        let stored = store.builds_in(held.source, first..last + Span(1)).await?.builds;
        let earlier: HashSet<_> =
            stored.iter().filter(|build| build.id.epoch() < held.progress.epoch).map(identity).collect();
        batch.builds.retain(|build| !earlier.contains(&identity(build)));
    }
    Ok(batch)
}
