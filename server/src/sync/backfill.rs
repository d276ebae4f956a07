//! Works back through history between polls, most useful first.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use fleetwatch_triage::{
    Span, Time,
    facts::{Build, Builder, BuilderId},
    slowdowns::Slowdown,
};
use tokio::{sync::Mutex, time::Instant};

use super::{
    Intake, Parts, Recorder,
    inspection::{BATCH, Inspections},
    intake::new_builds,
    judging::archive_period,
    slowdowns,
    timekeeping::is_a_real_date,
};
use crate::{
    buildbot::{self, Client, Lane, RemoteBuild},
    config::Config,
    store::{Progress, SourceData, Store},
};

/// So much history shows nearly every builder's state, which matters more than why a few are red.
const RESULTS_BEFORE_LOGS: Span = Span::days(2);
const BUILD_WINDOW: u32 = 500;
/// Storing builds rewrites an index page for each builder among them, so a batch has to grow with the fleet.
const BATCH_PER_BUILDER: usize = 10;
const CHANGE_WINDOW: u32 = 200;
/// A build's commits can be this much older than its start.
const COMMIT_LEAD: Span = Span::days(2);
const PUBLISH_EVERY: Duration = Duration::from_secs(2);
/// So many builds in a row must be older than the horizon, since one can have a wrong date.
const OLD_IN_A_ROW: usize = 5;
/// An unfinished build that is older than this is only a leftover record.
const LONGEST_BUILD: Span = Span::days(7);
const GAPS_AT_ONCE: usize = 4;
const MOST_GAPS: usize = 32;
const POLLS_BETWEEN_RETRIES: u32 = 20;

enum Chore {
    /// Build results, back to this time.
    Results(Time),
    /// Those that the master would not give before.
    Gaps,
    /// The last builds of a builder that has been quiet for all that time.
    Probe(BuilderId, u32),
    Inspect(Vec<Build>),
    /// Verdicts for history that is too old to be held in memory.
    Archive,
    /// The steps of some passes on either side of a slowdown.
    Sample(Slowdown),
}

pub struct Backfill {
    config: Arc<Config>,
    name: String,
    client: Client,
    store: Store,
    recorder: Arc<Mutex<Recorder>>,
    inspections: Arc<Inspections>,
    /// Where the last request failed.
    failed_window: Option<u32>,
    /// When the windows that were set aside are tried again.
    gaps_due: Instant,
}

impl Backfill {
    pub fn new(parts: Parts) -> Self {
        let Parts { config, source, client, store, recorder, inspections } = parts;
        let client = client.in_lane(Lane::Backfill);
        Self {
            config,
            name: source.name,
            client,
            store,
            recorder,
            inspections,
            failed_window: None,
            gaps_due: Instant::now(),
        }
    }

    /// Runs until nothing is left to fetch or judge.
    pub async fn run(&mut self) -> Result<()> {
        if !self.is_needed(self.recorder.lock().await.held()) {
            return Ok(());
        }
        let mut publish_at = Instant::now();
        let mut unreadable = 0;
        // A master that refuses its logs is asked for only so many after each poll.
        while unreadable < BATCH {
            let mut recorder = self.recorder.lock().await;
            let Some(chore) = self.next_chore(recorder.held()).await? else {
                recorder.judge().await?;
                if slowdowns::unsampled(recorder.held()).is_some() {
                    continue;
                }
                return recorder.finish_backfill().await;
            };
            let progress = recorder.held().progress.clone();
            drop(recorder);
            match chore {
                Chore::Results(horizon) => self.older_results(progress, horizon).await?,
                Chore::Gaps => self.fill_gaps(progress).await?,
                Chore::Probe(builder, remote) => self.probe(progress, builder, remote).await?,
                Chore::Inspect(builds) => unreadable += self.inspections.inspect_in_background(builds).await?,
                Chore::Archive => self.recorder.lock().await.judge_archive().await?,
                Chore::Sample(slowdown) => slowdowns::sample(slowdown, &self.client, &self.recorder).await?,
            }
            if Instant::now() >= publish_at {
                let mut recorder = self.recorder.lock().await;
                let began = Instant::now();
                recorder.show_backfill().await?;
                // Most of the time goes to fetching, however long judging takes.
                publish_at = Instant::now() + PUBLISH_EVERY.max(began.elapsed() * 5);
            }
        }
        Ok(())
    }

    /// Makes all that was put off due now.
    pub fn stop_waiting(&mut self) {
        self.inspections.retries().stop_waiting();
        self.gaps_due = Instant::now();
    }

    fn is_needed(&self, held: &SourceData) -> bool {
        held.progress.backfilling
            || self.inspections.retries().is_any_due()
            || self.gaps_are_due(&held.progress)
            || archive_period(held).is_some()
            || slowdowns::unsampled(held).is_some()
    }

    fn gaps_are_due(&self, progress: &Progress) -> bool {
        !progress.gaps.is_empty() && self.gaps_due <= Instant::now()
    }

    async fn next_chore(&self, held: &SourceData) -> Result<Option<Chore>> {
        let progress = &held.progress;
        let history = &held.history;
        if progress.lacks_results(self.config.backfill) {
            let red_now = self.inspections.failures_with_a_known_start(held);
            if !red_now.is_empty() && !progress.lacks_results(RESULTS_BEFORE_LOGS) {
                return Ok(Some(Chore::Inspect(red_now)));
            }
            return Ok(Some(Chore::Results(progress.clock - self.config.backfill)));
        }
        if self.gaps_are_due(progress) {
            return Ok(Some(Chore::Gaps));
        }
        let mut quiet = history.tracks.iter().filter(|track| {
            let has_result = track.results().next().is_some_and(|build| build.id.epoch() == progress.epoch);
            progress.older_builds > 0 && !has_result && !track.builder.probed && !track.builder.retired
        });
        if let Some(probe) = quiet.find_map(|track| Some(Chore::Probe(track.builder.id, track.builder.remote?))) {
            return Ok(Some(probe));
        }
        let mut builds = self.inspections.unread_failures(held).await?;
        if builds.is_empty() {
            builds = self.inspections.doubtful_passes(held, history.tracks.iter().map(|track| track.builder.id));
        }
        if !builds.is_empty() {
            return Ok(Some(Chore::Inspect(builds)));
        }
        self.inspections.retries().forget_the_due();
        if archive_period(held).is_some() {
            return Ok(Some(Chore::Archive));
        }
        Ok(slowdowns::unsampled(held).cloned().map(Chore::Sample))
    }

    async fn older_results(&mut self, from: Progress, horizon: Time) -> Result<()> {
        let (mut builds, after) = match self.fetch_batch(from.older_builds, horizon).await {
            Ok(batch) => batch,
            Err(error) => return self.set_window_aside(from.older_builds, error).await,
        };
        let lowest = lowest_recent(&builds, horizon);
        let (next, reach) = if builds.is_empty() {
            (self.client.newest_build(Some(after)).await?.map_or(0, |build| build.id.min(after)), from.builds_reach)
        } else if has_passed(&builds, after, horizon) {
            builds.retain(|build| lowest.is_some_and(|lowest| build.id >= lowest));
            (lowest.map_or(from.older_builds, |lowest| lowest - 1), Some(horizon))
        } else {
            let recent =
                builds.iter().filter(|build| build.latest_event() >= horizon && is_a_real_date(&build.started()));
            let oldest = recent.min_by_key(|build| build.id).map(RemoteBuild::started);
            // One that is dated too early must not end backfill either.
            (after, oldest.map(|time| time.max(horizon + Span(1))).or(from.builds_reach))
        };
        if reach == Some(horizon) {
            builds.extend(self.older_running_builds(next, horizon).await?);
        }
        if let Some(oldest) = builds.iter().map(RemoteBuild::started).min() {
            self.older_changes(oldest.max(horizon - COMMIT_LEAD) - COMMIT_LEAD).await?;
        }
        let mut recorder = self.recorder.lock().await;
        if recorder.held().progress.epoch != from.epoch {
            return Ok(());
        }
        let batch = new_builds(&builds, recorder.held(), &self.store).await?;
        let advance = |progress: &mut Progress| {
            progress.older_builds = next;
            progress.builds_reach = reach;
            progress.covered_from = progress.covered_from.into_iter().chain(reach).min();
        };
        recorder.commit(batch, advance).await
    }

    /// A build can run for longer than backfill reaches, and its worker would then seem idle.
    async fn older_running_builds(&self, to: u32, horizon: Time) -> Result<Vec<RemoteBuild>> {
        let clock = horizon + self.config.backfill;
        if self.config.backfill >= LONGEST_BUILD || to == 0 {
            return Ok(Vec::new());
        }
        let mut running = self.client.unfinished_builds(to).await?;
        running.retain(|build| clock - build.started() <= LONGEST_BUILD);
        Ok(running)
    }

    /// A window that fails again, although a poll has worked in between, must not keep all older history out.
    async fn set_window_aside(&mut self, to: u32, error: anyhow::Error) -> Result<()> {
        let mut recorder = self.recorder.lock().await;
        let is_its_own = error.downcast_ref::<buildbot::Error>().is_some_and(|error| !error.asks_for_patience());
        let has_room = recorder.held().progress.gaps.len() < MOST_GAPS;
        if !is_its_own || !has_room || self.failed_window.replace(to) != Some(to) {
            return Err(error);
        }
        let after = to.saturating_sub(BUILD_WINDOW);
        tracing::warn!("{}: the builds with ids {} to {to} are set aside for now: {error}", self.name, after + 1);
        let skip = |progress: &mut Progress| {
            progress.gaps.push((after, to));
            progress.older_builds = after;
        };
        recorder.advance(skip).await
    }

    /// Tries the windows that were set aside. What still fails is halved, so that one bad build keeps out only itself.
    async fn fill_gaps(&mut self, from: Progress) -> Result<()> {
        let mut gaps = Vec::new();
        let mut builds = Vec::new();
        let (tried, untried) = from.gaps.split_at(from.gaps.len().min(GAPS_AT_ONCE));
        for &(after, to) in tried {
            match self.client.builds_between(after, to).await {
                Ok(found) => builds.extend(found),
                Err(_) if to - after > 1 && from.gaps.len() + gaps.len() < MOST_GAPS => {
                    gaps.extend([(after, after.midpoint(to)), (after.midpoint(to), to)]);
                }
                Err(_) => gaps.push((after, to)),
            }
        }
        builds.retain(|build| build.latest_event() >= from.clock - self.config.backfill);
        let oldest = builds.iter().map(RemoteBuild::started).filter(is_a_real_date).min();
        if let Some(oldest) = oldest {
            self.older_changes(oldest - COMMIT_LEAD).await?;
        }
        let mut recorder = self.recorder.lock().await;
        let pause = if gaps == tried { POLLS_BETWEEN_RETRIES } else { 1 };
        self.gaps_due = Instant::now() + self.config.poll_every * pause;
        if recorder.held().progress.epoch != from.epoch {
            return Ok(());
        }
        let batch = new_builds(&builds, recorder.held(), &self.store).await?;
        let advance = |progress: &mut Progress| {
            progress.gaps = [untried, &gaps].concat();
            progress.covered_from = progress.covered_from.into_iter().chain(oldest).min();
            progress.backfilling |= !builds.is_empty();
        };
        recorder.commit(batch, advance).await
    }

    /// The builds from `newest` down, as far as one batch goes, and the id below those that it covers.
    async fn fetch_batch(&self, newest: u32, horizon: Time) -> Result<(Vec<RemoteBuild>, u32)> {
        let wanted = self.recorder.lock().await.held().history.tracks.len() * BATCH_PER_BUILDER;
        let mut builds = Vec::new();
        let mut to = newest;
        let deadline = Instant::now() + PUBLISH_EVERY;
        loop {
            let after = to.saturating_sub(BUILD_WINDOW);
            let window = match self.client.builds_between(after, to).await {
                // What has come is stored first, so that an unsteady master still makes progress.
                Err(_) if to < newest => return Ok((builds, to)),
                window => window?,
            };
            let is_last = after == 0 || window.is_empty() || has_passed(&window, after, horizon);
            builds.extend(window);
            if is_last || builds.len() >= wanted || Instant::now() >= deadline {
                return Ok((builds, after));
            }
            to = after;
        }
    }

    async fn older_changes(&self, until: Time) -> Result<()> {
        loop {
            let from = self.recorder.lock().await.held().progress.clone();
            if from.older_changes == 0 || from.changes_reach.is_some_and(|reach| reach <= until) {
                return Ok(());
            }
            let after = from.older_changes.saturating_sub(CHANGE_WINDOW);
            let changes = self.client.changes_between(after, from.older_changes).await?;
            let next = if changes.is_empty() {
                self.client.newest_change(Some(after)).await?.map_or(0, |change| change.id.min(after))
            } else {
                after
            };
            let reach = changes
                .iter()
                .filter(|change| is_a_real_date(&change.seen()))
                .min_by_key(|change| change.id)
                .map(|change| change.seen())
                .or(from.changes_reach);
            let mut recorder = self.recorder.lock().await;
            if recorder.held().progress.epoch == from.epoch {
                let batch = Intake::new(recorder.held()).changes(&changes);
                let advance = |progress: &mut Progress| {
                    progress.older_changes = next;
                    progress.changes_reach = reach;
                };
                recorder.commit(batch, advance).await?;
            }
        }
    }

    async fn probe(&self, from: Progress, builder: BuilderId, remote: u32) -> Result<()> {
        let builds = self.client.last_builds_of(remote).await?;
        let mut recorder = self.recorder.lock().await;
        if recorder.held().progress.epoch != from.epoch {
            return Ok(());
        }
        let mut batch = new_builds(&builds, recorder.held(), &self.store).await?;
        let held = recorder.held().history.track(builder).map(|track| Builder::clone(&track.builder));
        let known = batch.builders.pop().or(held);
        batch.builders = Vec::from_iter(known.map(|known| Builder { probed: true, ..known }));
        recorder.commit(batch, |_| ()).await
    }
}

fn lowest_recent(builds: &[RemoteBuild], horizon: Time) -> Option<u32> {
    builds.iter().filter(|build| build.latest_event() >= horizon).map(|build| build.id).min()
}

/// Whether these builds, the ones above the id `after`, reach back past the horizon.
fn has_passed(builds: &[RemoteBuild], after: u32, horizon: Time) -> bool {
    let lowest = lowest_recent(builds, horizon).unwrap_or(u32::MAX);
    let older = builds.iter().filter(|build| build.id < lowest && is_a_real_date(&build.latest_event()));
    older.count() >= if after == 0 { 1 } else { OLD_IN_A_ROW }
}
