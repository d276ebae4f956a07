//! A stretch of one source's history, held in memory. Cloning it is cheap.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Build, BuildId, Builder, BuilderId, Commits, Track, Worker, WorkerId};
use crate::Time;

#[derive(Clone, Debug, Default)]
pub struct History {
    /// Indexed by [`BuilderId`].
    pub tracks: Vec<Track>,
    /// Indexed by [`WorkerId`].
    pub workers: Arc<Vec<Worker>>,
    pub commits: Arc<Commits>,
    /// The source's clock: the time of its newest event.
    pub now: Time,
    pub still_to_come: StillToCome,
}

/// What a source's first backfill has yet to bring.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StillToCome {
    OlderBuilds,
    StepsAndLogs,
    #[default]
    Nothing,
}

impl History {
    /// `None` if the builder is not loaded: a stored row can be newer than the history that it is read beside.
    pub fn track(&self, id: BuilderId) -> Option<&Track> {
        self.tracks.get(id.0 as usize)
    }

    pub fn worker(&self, id: WorkerId) -> Option<&Worker> {
        self.workers.get(id.0 as usize)
    }

    pub fn builder_name(&self, id: BuilderId) -> &str {
        self.track(id).map_or("a new builder", |track| &track.builder.name)
    }

    pub fn worker_name(&self, id: Option<WorkerId>) -> &str {
        id.and_then(|id| self.worker(id)).map_or("an unknown worker", |worker| &worker.name)
    }

    pub fn build(&self, builder: BuilderId, id: BuildId) -> Option<&Build> {
        self.track(builder)?.build(id)
    }

    pub fn builds(&self) -> impl Iterator<Item = &Build> {
        self.tracks.iter().flat_map(|track| track.builds().iter())
    }

    pub fn build_mut(&mut self, builder: BuilderId, id: BuildId) -> Option<&mut Build> {
        self.tracks.get_mut(builder.0 as usize)?.build_mut(id)
    }

    /// Replaces a builder, or adds it if its id is the next free one.
    pub fn put_builder(&mut self, builder: Builder) {
        let index = builder.id.0 as usize;
        self.tracks.resize_with(self.tracks.len().max(index + 1), Track::default);
        self.tracks[index].builder = Arc::new(builder);
    }

    pub fn put_worker(&mut self, worker: Worker) {
        let index = worker.id.0 as usize;
        let workers = Arc::make_mut(&mut self.workers);
        workers.resize_with(workers.len().max(index + 1), Worker::default);
        workers[index] = worker;
    }

    /// Ids are used as places in lists, so one that a damaged row gives must not get in.
    pub fn put_build(&mut self, build: Build) {
        let worker = build.worker.filter(|id| (id.0 as usize) < self.workers.len());
        if let Some(track) = self.tracks.get_mut(build.builder.0 as usize) {
            track.put(Build { worker, ..build });
        }
    }

    /// Gives a build that is held what its logs showed.
    pub fn put_inspection(&mut self, inspected: Build) {
        let track = self.tracks.get_mut(inspected.builder.0 as usize);
        if let Some(build) = track.and_then(|track| track.build_mut(inspected.id)) {
            build.inspected = inspected.inspected;
            build.compiled = inspected.compiled;
            build.symptoms = inspected.symptoms;
        }
    }

    /// Lets go of what ended before `time`.
    pub fn forget_before(&mut self, time: Time) {
        for track in &mut self.tracks {
            track.forget_before(time);
        }
        if self.commits.all().first().is_some_and(|oldest| oldest.seen < time) {
            Arc::make_mut(&mut self.commits).forget_before(time);
        }
    }
}
