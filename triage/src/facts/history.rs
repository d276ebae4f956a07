//! A stretch of one source's history, held in memory. Cloning it is cheap.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{
    BranchName, Branches, Build, BuildId, Builder, BuilderId, Commits, Purpose, Track, Worker, WorkerId, counting,
};
use crate::{Outcome, Span, Time};

/// A master ends its builds one by one as it stops.
const LONGEST_SHUTDOWN: Span = Span::minutes(5);

#[derive(Clone, Debug, Default)]
pub struct History {
    /// Indexed by [`BuilderId`].
    pub tracks: Vec<Track>,
    /// Indexed by [`WorkerId`].
    pub workers: Arc<Vec<Worker>>,
    pub commits: Arc<Commits>,
    /// The source's clock: the time of its newest event.
    pub now: Time,
    /// Where unbroken history begins. Only quiet builders' last builds, and builds that still run, are older.
    pub covered_from: Time,
    pub still_to_come: StillToCome,
    /// Whether the master has builds from before `covered_from`.
    pub may_have_older_builds: bool,
    branches: Arc<Branches>,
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

    /// Whether a first backfill has still to bring results, such as the last ones of a quiet builder.
    pub fn lacks_results(&self) -> bool {
        let is_unasked = |track: &Track| {
            !track.builder.retired && !track.builder.probed && !track.builds().iter().any(Build::has_result)
        };
        match self.still_to_come {
            StillToCome::OlderBuilds => true,
            StillToCome::StepsAndLogs => self.may_have_older_builds && self.tracks.iter().any(is_unasked),
            StillToCome::Nothing => false,
        }
    }

    pub fn branches(&self) -> &Branches {
        &self.branches
    }

    /// The watched branches that have results, the main one first.
    pub fn built_branches(&self) -> Vec<&BranchName> {
        let all = self.tracks.iter().flat_map(Track::branches).unique();
        all.sorted_by_key(|branch| (**branch != self.branches.main, *branch)).collect()
    }

    /// The branch of each builder's latest scheduled builds, once for each build.
    pub fn scheduled_branches(&self) -> impl Iterator<Item = &BranchName> {
        let latest = self.tracks.iter().flat_map(|track| track.latest(Track::ALWAYS_HELD));
        latest.filter(|build| build.head.purpose == Purpose::Scheduled).map(|build| &build.head.branch)
    }

    /// The watched branch that a build counts for, whether or not the build is held.
    pub fn branch_of(&self, build: &Build) -> Option<BranchName> {
        let neighbours = self.track(build.builder).map_or(&[][..], Track::builds);
        counting::branch_of(&build.head, neighbours, &self.branches, &self.commits)
    }

    /// When the master last stopped in the middle of builds, and how many it cut short.
    pub fn last_interruption(&self) -> Option<(Time, usize)> {
        let latest = self.tracks.iter().flat_map(|track| track.latest(Track::ALWAYS_HELD));
        let ends =
            latest.filter(|build| build.outcome() == Some(Outcome::Interrupted)).map(Build::latest_event).collect_vec();
        let last = *ends.iter().max()?;
        Some((last, ends.iter().filter(|end| last - **end <= LONGEST_SHUTDOWN).count()))
    }

    pub fn set_branches(&mut self, branches: &Branches) {
        if *self.branches != *branches {
            self.branches = Arc::new(branches.clone());
            self.review_builds(|_| true, |_| true);
        }
    }

    /// Call it after adding commits or builds, which can show that a forced build was of a watched branch after all.
    pub fn review_forced_builds(&mut self) {
        self.review_builds(Track::has_forced_builds, |build| build.head.is_forced());
    }

    fn review_builds(&mut self, has_any: impl Fn(&Track) -> bool, is_concerned: impl Fn(&Build) -> bool) {
        let builds = self.tracks.iter().filter(|track| has_any(track)).flat_map(Track::builds);
        let reviewed = builds.filter(|build| is_concerned(build)).filter_map(|build| {
            let placed = self.placed(build.clone());
            let is_same = placed.branch == build.branch && placed.is_of_an_older_commit == build.is_of_an_older_commit;
            (!is_same).then_some(placed)
        });
        for placed in reviewed.collect_vec() {
            if let Some(build) = self.build_mut(placed.builder, placed.id) {
                *build = placed;
            }
        }
    }

    /// The build with its branch, and with whether it went back to an older commit.
    fn placed(&self, mut build: Build) -> Build {
        let neighbours = self.track(build.builder).map_or(&[][..], Track::builds);
        build.branch = self.branch_of(&build);
        build.is_of_an_older_commit = counting::is_of_an_older_commit(&build, neighbours, &self.commits);
        build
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
        let build = self.placed(Build { worker, ..build });
        if let Some(track) = self.tracks.get_mut(build.builder.0 as usize) {
            track.put(build);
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
