//! Works back through history between polls, most useful first.

use std::time::Duration;

use anyhow::Result;
use fleetwatch_triage::{
    Span, Time,
    facts::{Build, Builder, BuilderId},
    slowdowns::Slowdown,
};
use tokio::time::Instant;

use super::{Intake, Recorder, Syncer, inspection::BATCH, timekeeping::is_a_real_date};
use crate::{
    buildbot::{self, RemoteBuild},
    store::Progress,
};

const BUILD_WINDOW: u32 = 500;
/// Storing builds rewrites an index page for each builder among them, so a batch has to grow with the fleet.
const BATCH_PER_BUILDER: usize = 10;
const CHANGE_WINDOW: u32 = 200;
/// A build's commits can be this much older than its start.
const COMMIT_LEAD: Span = Span::days(2);
const PUBLISH_EVERY: Duration = Duration::from_secs(2);
/// So many builds in a row must be older than the horizon, since one can have a wrong date.
const OLD_IN_A_ROW: usize = 5;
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

impl Syncer {
    /// Runs until nothing is left to fetch or judge.
    pub(super) async fn backfill(&self) -> Result<()> {
        if !self.recorder.lock().await.needs_backfill() {
            return Ok(());
        }
        let mut publish_at = Instant::now();
        let mut unreadable = 0;
        // A master that refuses its logs is asked for only so many after each poll.
        while unreadable < BATCH {
            let mut recorder = self.recorder.lock().await;
            let Some(chore) = recorder.next_chore().await? else {
                recorder.judge().await?;
                if recorder.unsampled_slowdown().is_some() {
                    continue;
                }
                recorder.activity.unread_logs = 0;
                recorder.advance(|progress| progress.backfilling = false).await?;
                // What is open now gets its first verdict.
                recorder.unjudged = true;
                recorder.judge().await?;
                recorder.publish();
                return Ok(());
            };
            let progress = recorder.held.progress.clone();
            drop(recorder);
            match chore {
                Chore::Results(horizon) => self.older_results(progress, horizon).await?,
                Chore::Gaps => self.fill_gaps(progress).await?,
                Chore::Probe(builder, remote) => self.probe(progress, builder, remote).await?,
                Chore::Inspect(builds) => unreadable += self.inspect_in_background(builds).await?,
                Chore::Archive => self.recorder.lock().await.judge_archive().await?,
                Chore::Sample(slowdown) => self.sample(slowdown).await?,
            }
            if Instant::now() >= publish_at {
                let mut recorder = self.recorder.lock().await;
                let began = Instant::now();
                recorder.judge().await?;
                recorder.activity.unread_logs =
                    recorder.writer.store.count_uninspected(recorder.held.source, recorder.held.progress.epoch).await?;
                recorder.publish();
                // Most of the time goes to fetching, however long judging takes.
                publish_at = Instant::now() + PUBLISH_EVERY.max(began.elapsed() * 5);
            }
        }
        Ok(())
    }

    async fn older_results(&self, from: Progress, horizon: Time) -> Result<()> {
        let (mut builds, after) = match self.fetch_batch(from.older_builds, horizon).await {
            Ok(batch) => batch,
            Err(error) => return self.set_window_aside(from.older_builds, error).await,
        };
        let lowest = lowest_recent(&builds, horizon);
        let (next, reach) = if builds.is_empty() {
            (self.background.newest_build(Some(after)).await?.map_or(0, |build| build.id.min(after)), from.builds_reach)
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
        if let Some(oldest) = builds.iter().map(RemoteBuild::started).min() {
            self.older_changes(oldest.max(horizon - COMMIT_LEAD) - COMMIT_LEAD).await?;
        }
        let mut recorder = self.recorder.lock().await;
        if recorder.held.progress.epoch != from.epoch {
            return Ok(());
        }
        let batch = recorder.take_in(&builds).await?;
        let advance = |progress: &mut Progress| {
            progress.older_builds = next;
            progress.builds_reach = reach;
            progress.covered_from = progress.covered_from.into_iter().chain(reach).min();
        };
        recorder.commit(batch, advance).await
    }

    /// A window that fails again, although a poll has worked in between, must not keep all older history out.
    async fn set_window_aside(&self, to: u32, error: anyhow::Error) -> Result<()> {
        let mut recorder = self.recorder.lock().await;
        let is_its_own = error.downcast_ref::<buildbot::Error>().is_some_and(|error| !error.asks_for_patience());
        let has_room = recorder.held.progress.gaps.len() < MOST_GAPS;
        if !is_its_own || !has_room || recorder.failed_window.replace(to) != Some(to) {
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
    async fn fill_gaps(&self, from: Progress) -> Result<()> {
        let mut gaps = Vec::new();
        let mut builds = Vec::new();
        let (tried, untried) = from.gaps.split_at(from.gaps.len().min(GAPS_AT_ONCE));
        for &(after, to) in tried {
            match self.background.builds_between(after, to).await {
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
        recorder.gaps_due = Instant::now() + self.config.poll_every * pause;
        if recorder.held.progress.epoch != from.epoch {
            return Ok(());
        }
        let batch = recorder.take_in(&builds).await?;
        let advance = |progress: &mut Progress| {
            progress.gaps = [untried, &gaps].concat();
            progress.covered_from = progress.covered_from.into_iter().chain(oldest).min();
            progress.backfilling |= !builds.is_empty();
        };
        recorder.commit(batch, advance).await
    }

    /// The builds from `newest` down, as far as one batch goes, and the id below those that it covers.
    async fn fetch_batch(&self, newest: u32, horizon: Time) -> Result<(Vec<RemoteBuild>, u32)> {
        let wanted = self.recorder.lock().await.held.history.tracks.len() * BATCH_PER_BUILDER;
        let mut builds = Vec::new();
        let mut to = newest;
        let deadline = Instant::now() + PUBLISH_EVERY;
        loop {
            let after = to.saturating_sub(BUILD_WINDOW);
            let window = match self.background.builds_between(after, to).await {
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
            let from = self.recorder.lock().await.held.progress.clone();
            if from.older_changes == 0 || from.changes_reach.is_some_and(|reach| reach <= until) {
                return Ok(());
            }
            let after = from.older_changes.saturating_sub(CHANGE_WINDOW);
            let changes = self.background.changes_between(after, from.older_changes).await?;
            let next = match changes.is_empty() {
                true => self.background.newest_change(Some(after)).await?.map_or(0, |change| change.id.min(after)),
                false => after,
            };
            let reach = changes
                .iter()
                .filter(|change| is_a_real_date(&change.seen()))
                .min_by_key(|change| change.id)
                .map(|change| change.seen())
                .or(from.changes_reach);
            let mut recorder = self.recorder.lock().await;
            if recorder.held.progress.epoch == from.epoch {
                let batch = Intake::new(&recorder.held).changes(&changes);
                recorder
                    .commit(batch, |progress| (progress.older_changes, progress.changes_reach) = (next, reach))
                    .await?;
            }
        }
    }

    async fn probe(&self, from: Progress, builder: BuilderId, remote: u32) -> Result<()> {
        let builds = self.background.last_builds_of(remote).await?;
        let mut recorder = self.recorder.lock().await;
        if recorder.held.progress.epoch != from.epoch {
            return Ok(());
        }
        let mut batch = recorder.take_in(&builds).await?;
        let known =
            batch.builders.pop().unwrap_or_else(|| Builder::clone(&recorder.held.history.track(builder).builder));
        batch.builders = vec![Builder { probed: true, ..known }];
        recorder.commit(batch, |_| ()).await
    }
}

impl Recorder {
    fn needs_backfill(&self) -> bool {
        let retry_is_due = self.postponed.values().any(|(_, due)| *due <= Instant::now());
        let has_chores = self.gaps_are_due() || self.archive_period().is_some() || self.unsampled_slowdown().is_some();
        self.held.progress.backfilling || retry_is_due || has_chores
    }

    /// Whether backfill has still to fetch some builds.
    pub(super) fn lacks_results(&self) -> bool {
        let progress = &self.held.progress;
        progress.older_builds > 0 && progress.builds_reach.is_none_or(|reach| reach > self.horizon())
    }

    fn horizon(&self) -> Time {
        self.held.progress.clock - self.config.backfill
    }

    fn gaps_are_due(&self) -> bool {
        !self.held.progress.gaps.is_empty() && self.gaps_due <= Instant::now()
    }

    async fn next_chore(&mut self) -> Result<Option<Chore>> {
        let progress = &self.held.progress;
        let history = &self.held.history;
        if self.lacks_results() {
            return Ok(Some(Chore::Results(self.horizon())));
        }
        if self.gaps_are_due() {
            return Ok(Some(Chore::Gaps));
        }
        let mut quiet = history.tracks.iter().filter(|track| {
            let has_result = track.results().next().is_some_and(|build| build.id.epoch() == progress.epoch);
            progress.older_builds > 0 && !has_result && !track.builder.probed && !track.builder.retired
        });
        if let Some(probe) = quiet.find_map(|track| Some(Chore::Probe(track.builder.id, track.builder.remote?))) {
            return Ok(Some(probe));
        }
        let mut builds = self.unread_failures().await?;
        if builds.is_empty() {
            builds = self.doubtful_passes(history.tracks.iter().map(|track| track.builder.id));
        }
        if !builds.is_empty() {
            return Ok(Some(Chore::Inspect(builds)));
        }
        self.postponed.retain(|_, (_, due)| *due > Instant::now());
        Ok(self.archive_period().map(|_| Chore::Archive).or(self.unsampled_slowdown().cloned().map(Chore::Sample)))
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
