//! A stretch of one source's history, held in memory. Cloning it is cheap.

use std::sync::Arc;

use fleetwatch_app::{Span, Time};

use super::{Build, BuildId, Builder, BuilderId, Commits, Worker, WorkerId};

#[derive(Clone, Debug, Default)]
pub struct History {
    /// Indexed by [`BuilderId`].
    pub tracks: Vec<Track>,
    /// Indexed by [`WorkerId`].
    pub workers: Arc<Vec<Worker>>,
    pub commits: Arc<Commits>,
    /// The source's clock: the time of its newest event.
    pub now: Time,
}

/// A builder and its builds, oldest first.
#[derive(Clone, Debug, Default)]
pub struct Track {
    pub builder: Arc<Builder>,
    pub builds: Arc<Vec<Build>>,
}

impl History {
    /// So many of a builder's newest builds are held however old they are.
    pub const ALWAYS_HELD: usize = 30;

    pub fn track(&self, id: BuilderId) -> &Track {
        &self.tracks[id.0 as usize]
    }

    pub fn worker(&self, id: WorkerId) -> &Worker {
        &self.workers[id.0 as usize]
    }

    pub fn worker_name(&self, id: Option<WorkerId>) -> &str {
        id.map_or("an unknown worker", |id| &self.worker(id).name)
    }

    pub fn builds(&self) -> impl Iterator<Item = &Build> {
        self.tracks.iter().flat_map(|track| track.builds.iter())
    }

    pub fn build_mut(&mut self, builder: BuilderId, id: BuildId) -> Option<&mut Build> {
        let track = &mut self.tracks[builder.0 as usize];
        let index = track.index_of(id).ok()?;
        Some(&mut Arc::make_mut(&mut track.builds)[index])
    }

    /// Replaces a builder, or adds it if its id is the next free one.
    pub fn put_builder(&mut self, builder: Builder) {
        let index = builder.id.0 as usize;
        self.tracks.resize_with(self.tracks.len().max(index + 1), Track::default);
        self.tracks[index].builder = Arc::new(builder);
    }

    pub fn put_worker(&mut self, worker: Worker) {
        let (index, workers) = (worker.id.0 as usize, Arc::make_mut(&mut self.workers));
        workers.resize_with(workers.len().max(index + 1), Worker::default);
        workers[index] = worker;
    }

    /// Adds a build, or ends one that was running. A finished build never changes.
    pub fn put_build(&mut self, build: Build) {
        let track = &mut self.tracks[build.builder.0 as usize];
        match track.index_of(build.id) {
            Ok(index) if track.builds[index].ending.is_none() => Arc::make_mut(&mut track.builds)[index] = build,
            Ok(_) => {}
            Err(index) => Arc::make_mut(&mut track.builds).insert(index, build),
        }
    }

    /// Gives the build that `judged` is a copy of its new verdict, if that build is held.
    pub fn put_verdict(&mut self, judged: &Build) {
        if let Some(build) = self.build_mut(judged.builder, judged.id) {
            build.verdict = judged.verdict.clone();
        }
    }

    /// Lets go of what ended before `time`.
    pub fn forget_before(&mut self, time: Time) {
        let is_old = |build: &Build| build.finished().is_some_and(|at| at < time);
        for track in &mut self.tracks {
            let spare = track.builds.len().saturating_sub(Self::ALWAYS_HELD);
            if track.builds[..spare].iter().take_while(|build| build.started < time).any(is_old) {
                let kept = track.builds.iter().enumerate().filter(|(index, build)| *index >= spare || !is_old(build));
                track.builds = Arc::new(kept.map(|(_, build)| build.clone()).collect());
            }
        }
        if self.commits.all().first().is_some_and(|oldest| oldest.seen < time) {
            Arc::make_mut(&mut self.commits).forget_before(time);
        }
    }
}

impl Track {
    fn index_of(&self, id: BuildId) -> Result<usize, usize> {
        self.builds.binary_search_by_key(&id, |build| build.id)
    }

    pub fn build(&self, id: BuildId) -> Option<&Build> {
        self.index_of(id).ok().map(|index| &self.builds[index])
    }

    /// Passes and failures, newest first.
    pub fn results(&self) -> impl Iterator<Item = &Build> {
        self.builds.iter().rev().filter(|build| build.has_result())
    }

    /// Builds in progress, newest first. One that its worker has since overtaken is only a leftover record.
    pub fn running(&self) -> impl Iterator<Item = &Build> {
        let recent = &self.builds[self.builds.len().saturating_sub(History::ALWAYS_HELD)..];
        recent.iter().enumerate().rev().filter_map(move |(index, build)| {
            let overtaken = || recent[index + 1..].iter().any(|later| later.worker == build.worker);
            (build.ending.is_none() && !overtaken()).then_some(build)
        })
    }

    /// The median length of its latest passes.
    pub fn usual_duration(&self) -> Option<Span> {
        let passes = self.results().filter(|build| build.passed());
        let mut lengths: Vec<Span> = passes.filter_map(Build::duration).take(21).collect();
        lengths.sort_unstable();
        lengths.get(lengths.len() / 2).copied()
    }
}
