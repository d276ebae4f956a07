//! Fetches the steps and logs of builds that failed, or that passed suspiciously fast.

use std::{
    panic::AssertUnwindSafe,
    sync::{Arc, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::Result;
use fleetwatch_triage::{
    Outcome,
    facts::{Build, BuildId, BuilderId, Inspection, Report, Track},
    symptoms::{Symptoms, short_passes},
};
use futures_util::FutureExt;
use itertools::Itertools;
use tokio::{
    sync::Mutex,
    time::{Instant, timeout_at},
};

use super::{Recorder, master_failure, retries::Retries};
use crate::{
    buildbot::{self, Baselines, Client, Effort, Inspector, Lane},
    config::Config,
    store::{Batch, SourceData, Store},
};

/// A poll leaves to backfill the logs that it cannot read in this time, and backfill stores what it has this often.
const BUDGET: Duration = Duration::from_secs(2);
/// Under a rate limit a poll also gets the time for this many requests, which is enough to read one failure.
const REQUESTS_FOR_A_FAILURE: u32 = 6;
/// Inspections are stored in batches of at most this many.
pub const BATCH: usize = 25;

pub struct Inspections {
    config: Arc<Config>,
    /// The source's name.
    source: String,
    client: Client,
    store: Store,
    recorder: Arc<Mutex<Recorder>>,
    baselines: Baselines,
    retries: std::sync::Mutex<Retries>,
}

impl Inspections {
    pub fn new(
        config: Arc<Config>,
        source: String,
        client: Client,
        store: Store,
        recorder: Arc<Mutex<Recorder>>,
    ) -> Self {
        Self { config, source, client, store, recorder, baselines: Baselines::default(), retries: Default::default() }
    }

    pub fn retries(&self) -> MutexGuard<'_, Retries> {
        self.retries.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Inspects what a poll has just seen end, as far as that is quick.
    pub async fn inspect_fresh(&self, mut ended: Vec<Build>) -> Result<()> {
        let deadline =
            Instant::now() + BUDGET + self.client.imposed_interval().unwrap_or_default() * REQUESTS_FOR_A_FAILURE;
        let progress = self.recorder.lock().await.held().progress.clone();
        // At first start, every builder's result comes before anyone's logs.
        if progress.last_success.is_none() {
            return Ok(());
        }
        ended.sort_by_key(|build| build.id);
        let (mut queue, others): (Vec<_>, Vec<_>) = ended.into_iter().partition(Build::is_red);
        // While backfill runs, it looks at the doubtful passes itself.
        let others = if progress.backfilling { Vec::new() } else { others };
        let builders = others.iter().map(|build| build.builder).unique().collect_vec();
        loop {
            if queue.is_empty() && Instant::now() < deadline {
                queue = self.doubtful_passes(self.recorder.lock().await.held(), builders.iter().copied());
            }
            if queue.is_empty() {
                return Ok(());
            }
            // One log that cannot be fetched must not sink the poll. It is postponed.
            let outcome = self.inspect(std::mem::take(&mut queue), Effort::Brief, deadline).await;
            if master_failure(outcome.map(|_| ()))?.is_err() || self.recorder.lock().await.held().progress.backfilling {
                return Ok(());
            }
        }
    }

    /// Returns how many of the builds had logs that the master would not give.
    pub async fn inspect_in_background(&self, builds: Vec<Build>) -> Result<usize> {
        self.inspect(builds, Effort::Thorough, Instant::now() + BUDGET).await
    }

    /// Inspects builds in turn until the deadline or the master's failure, and stores what was found.
    async fn inspect(&self, builds: Vec<Build>, effort: Effort, deadline: Instant) -> Result<usize> {
        let mut batch = Batch::default();
        let mut failure = None;
        let wanted = builds.len();
        for build in builds {
            let inspection = self.inspect_one(&build, effort);
            let found = match effort {
                Effort::Brief => timeout_at(deadline, inspection).await.unwrap_or(Ok(None)),
                Effort::Thorough => inspection.await,
            };
            match found.map_err(anyhow::Error::downcast::<buildbot::Error>) {
                Ok(Some(found)) => batch.inspections.push((with_symptoms(build, &found), found)),
                Ok(None) => self.retries().note_slow(build.id),
                Err(error) => failure = Some((build.id, error?)),
            }
            if failure.is_some() || Instant::now() >= deadline {
                break;
            }
        }
        let has_left_over = batch.inspections.len() + usize::from(failure.is_some()) < wanted;
        let unreadable = self.store_inspections(batch, has_left_over).await?;
        let Some((id, error)) = failure else { return Ok(unreadable) };
        self.retries().postpone(id, self.config.poll_every);
        Err(error.into())
    }

    async fn inspect_one(&self, build: &Build, effort: Effort) -> Result<Option<Inspection>> {
        let Some(outcome) = build.outcome() else { return Ok(None) };
        let builder = self.recorder.lock().await.held().history.builder_name(build.builder).to_owned();
        let last_pass = self.store.last_pass_before(build).await?;
        let lane = if effort == Effort::Brief { Lane::Live } else { Lane::Backfill };
        let inspector = Inspector {
            client: &self.client.in_lane(lane),
            rules: &self.config.rules,
            baselines: &self.baselines,
            builder: &builder,
            last_pass: last_pass.map(|pass| pass.remote()),
            effort,
        };
        match AssertUnwindSafe(inspector.inspect(build.id.remote(), outcome)).catch_unwind().await {
            Ok(found) => Ok(found?),
            // One log that the reader panics on must not stop the source.
            Err(_) => {
                let report = Report { unreadable: Some("a fault in fleetwatch".to_owned()), ..Report::default() };
                Ok(Some(Inspection { report, excerpts: Vec::new() }))
            }
        }
    }

    /// Returns how many of them are to be tried again, because their logs could not be read.
    async fn store_inspections(&self, mut batch: Batch, has_left_over: bool) -> Result<usize> {
        let mut recorder = self.recorder.lock().await;
        // After a reset, these ids belong to other builds.
        batch.inspections.retain(|(build, _)| build.id.epoch() == recorder.held().progress.epoch);
        let mut unreadable = 0;
        for (build, _) in &batch.inspections {
            if build.inspected {
                self.retries().note_done(build.id);
            } else {
                self.retries().postpone(build.id, self.config.poll_every);
                unreadable += 1;
            }
        }
        let history = &recorder.held().history;
        batch.inspections.retain(|(build, _)| {
            // A poll and backfill can both have had a try, and a try that fails again is no news.
            let held = history.build(build.builder, build.id);
            held.is_none_or(|held| !held.inspected && (build.inspected || held.symptoms != build.symptoms))
        });
        recorder.commit(batch, |progress| progress.backfilling |= has_left_over).await?;
        Ok(unreadable)
    }

    fn may_inspect(&self, build: &Build, held: &SourceData) -> bool {
        !build.inspected && build.id.epoch() == held.progress.epoch && !self.retries().must_wait(build.id)
    }

    /// The failures that can be judged while older results are still to come. Each gets one try at that stage.
    pub fn failures_with_a_known_start(&self, held: &SourceData) -> Vec<Build> {
        let tracks =
            self.by_priority(held).concat().into_iter().filter(|track| track.results().any(|build| !build.is_red()));
        let untried = tracks.flat_map(ends_of_red_streaks).filter(|build| build.symptoms.is_none());
        untried.filter(|build| self.may_inspect(build, held)).take(BATCH).cloned().collect()
    }

    /// The failures to read next, most useful first.
    pub async fn unread_failures(&self, held: &SourceData) -> Result<Vec<Build>> {
        let groups = self.by_priority(held);
        let streak_ends = groups.iter().flatten().flat_map(|track| ends_of_red_streaks(track));
        let urgent = streak_ends.filter(|build| self.may_inspect(build, held));
        let builds = urgent.sorted_by_key(|build| self.retries().is_slow(build.id)).take(BATCH).cloned().collect_vec();
        if !builds.is_empty() {
            return Ok(builds);
        }
        for tracks in groups.iter().filter(|tracks| !tracks.is_empty()) {
            let builds = self.older_failures(held, &tracks.iter().map(|track| track.builder.id).collect_vec()).await?;
            if !builds.is_empty() {
                return Ok(builds);
            }
        }
        Ok(Vec::new())
    }

    /// The builders of the configured teams, and then the others.
    fn by_priority<'h>(&self, held: &'h SourceData) -> [Vec<&'h Track>; 2] {
        let has_a_team =
            |track: &&Track| self.config.groups.teams_of(&self.source, &track.builder.name).next().is_some();
        let (of_teams, others) =
            held.history.tracks.iter().filter(|track| track.builder.remote.is_some()).partition(has_a_team);
        [of_teams, others]
    }

    /// Each streak is read from its start, which says when its breakage began.
    async fn older_failures(&self, held: &SourceData, builders: &[BuilderId]) -> Result<Vec<Build>> {
        let mut builds: Vec<Build> = Vec::new();
        let limit = BATCH + self.retries().postponed();
        let last_id = BuildId::new(held.source, held.progress.epoch, u32::MAX);
        for newest in self.store.uninspected(builders, last_id, limit).await?.builds {
            if builds.len() < BATCH
                && self.may_inspect(&newest, held)
                && builds.iter().all(|build| build.id != newest.id)
            {
                let streak = self.store.uninspected_streak(&newest, limit).await?;
                builds.extend(streak.into_iter().filter(|build| self.may_inspect(build, held)));
            }
        }
        Ok(builds.into_iter().unique_by(|build| build.id).take(BATCH).collect())
    }

    /// The next pass or skipped build to look at on each of `builders`.
    pub fn doubtful_passes(&self, held: &SourceData, builders: impl Iterator<Item = BuilderId>) -> Vec<Build> {
        let doubtful = builders.filter_map(|id| held.history.track(id)).flat_map(|track| {
            short_passes::next_doubtful(track, held.progress.epoch).into_iter().chain(skipped_while_red(track))
        });
        doubtful.filter(|build| self.may_inspect(build, held)).cloned().collect()
    }
}

/// The first and the newest failure of a builder that is red say since when something is wrong, and what.
fn ends_of_red_streaks(track: &Track) -> impl Iterator<Item = &Build> {
    track.branches().iter().flat_map(|branch| {
        let streak = || track.results_on(branch).take_while(|build| build.is_red());
        streak().last().into_iter().chain(streak().next()).dedup_by(|a, b| a.id == b.id)
    })
}

fn with_symptoms(build: Build, found: &Inspection) -> Build {
    let symptoms = build.outcome().and_then(|outcome| Symptoms::of(outcome, &found.report));
    let compiled = build.outcome() == Some(Outcome::Skipped) && found.report.shows_a_good_compile();
    Build { compiled, inspected: found.report.unreadable.is_none(), symptoms: symptoms.map(Arc::new), ..build }
}

/// The skipped builds that could show a failure gone: those after it, up to a pass or to one that did compile.
fn skipped_while_red(track: &Track) -> impl Iterator<Item = &Build> {
    let mut is_red = false;
    track.builds().iter().filter(|build| !build.is_side()).filter(move |build| {
        if build.has_result() || build.compiled {
            is_red = build.is_red();
        }
        is_red && build.outcome() == Some(Outcome::Skipped)
    })
}
