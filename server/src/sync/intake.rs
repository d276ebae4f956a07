//! Turns the master's records into facts, keeping only what is new.

use anyhow::Result;
use fleetwatch_triage::{
    Span, Time,
    facts::{Build, BuildId, Builder, BuilderId, CommitId, Epoch, Queue, Worker, WorkerId},
};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::{
    buildbot::{RemoteBuild, RemoteBuilder, RemoteChange, RemoteRequest, RemoteWorker},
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
        self.builders.contains_key(&remote)
    }

    /// Whether the master now says more about this build than we hold.
    pub fn is_news(&self, build: &RemoteBuild) -> bool {
        self.known(build).is_none_or(|known| known.ending.is_none() && build.ending().is_some())
    }

    /// The build that we hold under this one's id and builder.
    pub fn known(&self, build: &RemoteBuild) -> Option<&'h Build> {
        self.held.history.build(*self.builders.get(&build.builder)?, self.build_id(build))
    }

    fn build_id(&self, build: &RemoteBuild) -> BuildId {
        BuildId::new(self.held.source, self.held.progress.epoch, build.id)
    }

    /// Builders are matched by name. One that the master no longer lists is retired.
    pub fn builders(&self, listed: &[RemoteBuilder], requests: &[RemoteRequest]) -> Batch {
        let waiting =
            requests.iter().filter_map(|request| Some((request.builder, request.waiting_since()?))).into_group_map();
        let known = self.held.history.tracks.iter().map(|track| &*track.builder).collect_vec();
        let mut next = known
            .iter()
            .map(|old| Builder { remote: None, retired: true, queue: None, ..(*old).clone() })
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
            builder.retired = remote.is_retired();
            builder.tags = remote.tags();
            builder.queue = waiting.get(&remote.id).and_then(queue);
        }
        next.retain(|builder| known.get(builder.id.0 as usize) != Some(&builder));
        Batch { builders: next, ..Batch::default() }
    }

    pub fn workers(&self, listed: &[RemoteWorker]) -> Batch {
        let known = &self.held.history.workers;
        let unlisted = |old: &Worker| Worker { remote: None, connected: false, builders: Vec::new(), ..old.clone() };
        let mut next = known.iter().map(unlisted).collect_vec();
        let places: HashMap<&str, usize> = known.iter().map(|old| old.name.as_str()).zip(0..).collect();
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
            worker.builders =
                remote.builders().filter_map(|id| self.builders.get(&id).copied()).sorted().dedup().collect();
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

    /// Notes when each worker was first found away. A later build on it shows that it came back between two polls.
    pub fn workers_away(&self) -> Batch {
        let history = &self.held.history;
        if history.now == Time(0) {
            return Batch::default();
        }
        let newly_away = history.workers.iter().filter(|worker| !worker.connected && worker.away_at.is_none());
        let workers = newly_away.map(|worker| Worker { away_at: Some(history.now), ..worker.clone() });
        Batch { workers: workers.collect(), ..Batch::default() }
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
        let mut projects = HashMap::default();
        for remote in listed
            .iter()
            .filter(|build| self.is_news(build))
            .sorted_by_key(|build| build.id)
            .dedup_by(|a, b| a.id == b.id)
        {
            let Some(&builder) = self.builders.get(&remote.builder) else { continue };
            let id = self.build_id(remote);
            let Some(track) = history.track(builder) else { continue };
            let head = remote.head(&history.commits).map(|head| heads.entry(head.clone()).or_insert(head).clone());
            if track.builder.projects.is_empty() || track.builds().last().is_none_or(|newest| newest.id <= id) {
                projects.extend(remote.projects().map(|watched| (builder, watched)));
            }
            batch.builds.push(Build {
                id,
                builder,
                number: remote.number,
                worker: remote.worker.and_then(|worker| self.workers.get(&worker).copied()),
                started: remote.started(),
                ending: remote.ending(),
                head,
                inspected: false,
                compiled: false,
                symptoms: None,
            });
        }
        for (id, projects) in projects {
            if let Some(track) = history.track(id).filter(|track| track.builder.projects != projects) {
                batch.builders.push(Builder { projects, ..Builder::clone(&track.builder) });
            }
        }
        batch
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
