//! One live poll: everything that has happened since the last.

use std::time::Duration;

use anyhow::Result;
use fleetwatch_triage::{
    Outcome, Span,
    facts::{Build, Builder, Ending, Epoch, Track},
};
use foldhash::HashSet;
use itertools::Itertools;
use tokio::time::Instant;

use super::{
    Intake, Recorder, Syncer,
    restart::{loses, losses},
    timekeeping::is_a_real_date,
};
use crate::{
    buildbot::{self, RemoteBuild, RemoteBuilder},
    store::{Anchor, Batch, Progress},
};

/// A build's id is given out before its row shows, so ids just below the cursor are read again.
const OVERLAP: u32 = 50;
/// The builders and the queue are fetched this often while no build starts or ends.
const ROSTER_EVERY: Duration = Duration::from_secs(300);

impl Syncer {
    pub(super) async fn poll(&self) -> Result<()> {
        let (progress, recent) = self.recent_builds().await?;
        let running = self.running_builds(&progress, &recent).await?;
        let (changed, roster_is_due) = {
            let recorder = self.recorder.lock().await;
            let intake = Intake::new(&recorder.held);
            let changed = recent.iter().chain(&running).filter(|build| intake.is_news(build)).map(|build| build.id);
            let every = ROSTER_EVERY.min(self.config.poll_every * 5);
            (changed.collect_vec(), recorder.roster_fetched.is_none_or(|at| at.elapsed() >= every))
        };
        self.fetch_roster(roster_is_due || !changed.is_empty()).await?;
        self.fetch_changes(progress.change_cursor).await?;

        let (new, known): (Vec<u32>, Vec<u32>) = changed.into_iter().partition(|id| *id > progress.build_cursor());
        let mut ended = self.store_builds(self.live.builds(&known).await?).await?;
        let mut more = !new.is_empty();
        while more {
            let cursor = self.recorder.lock().await.held.progress.build_cursor();
            let page = self.live.builds_after(cursor).await?;
            more = page.full && page.records.iter().any(|build| build.id > cursor);
            ended.extend(self.store_builds(page.records).await?);
        }
        {
            let mut recorder = self.recorder.lock().await;
            let batch = Intake::new(&recorder.held).workers_away();
            recorder.commit(batch, |_| ()).await?;
        }
        self.inspect_fresh(ended).await
    }

    /// The builds around the cursor, once it is certain that the cursor belongs to this master.
    async fn recent_builds(&self) -> Result<(Progress, Vec<RemoteBuild>)> {
        loop {
            let mut progress = self.recorder.lock().await.held.progress.clone();
            if !progress.started {
                progress = self.start_epoch().await?;
            }
            let recent = self.live.glance_after(progress.build_cursor().saturating_sub(OVERLAP)).await?.records;
            let Some(ours) = progress.anchor else { return Ok((progress, recent)) };
            let was_reset = match recent.iter().find(|build| build.id == ours.id) {
                Some(theirs) => anchor(theirs) != ours,
                // If the master has newer builds, ours was only deleted.
                None => self.live.newest_build(None).await?.is_none_or(|newest| newest.id < ours.id),
            };
            if !was_reset {
                return Ok((progress, recent));
            }
            tracing::warn!(
                "{}: the master has reset its database; its new history is kept apart from the old",
                self.name
            );
            self.recorder.lock().await.end_epoch().await?;
        }
    }

    /// Puts the cursors at the master's newest ids: polls go up from there, and backfill goes down.
    async fn start_epoch(&self) -> Result<Progress> {
        let build = self.live.newest_build(None).await?;
        let change = self.live.newest_change(None).await?.map_or(0, |change| change.id);
        let mut recorder = self.recorder.lock().await;
        recorder.roster_fetched = None;
        let start = |progress: &mut Progress| {
            progress.started = true;
            progress.backfilling = true;
            progress.anchor = build.as_ref().map(anchor);
            progress.older_builds = build.map_or(0, |build| build.id);
            // The first poll takes the newest changes along with the newest builds.
            progress.change_cursor = change.saturating_sub(OVERLAP);
            progress.older_changes = progress.change_cursor;
        };
        recorder.advance(start).await?;
        Ok(recorder.held.progress.clone())
    }

    /// Asks after the unfinished builds that `recent` does not cover, and closes those that the master has lost.
    async fn running_builds(&self, progress: &Progress, recent: &[RemoteBuild]) -> Result<Vec<RemoteBuild>> {
        let seen: HashSet<u32> = recent.iter().map(|build| build.id).collect();
        let mut unfinished = self.recorder.lock().await.unfinished();
        unfinished.retain(|build| !seen.contains(&build.id.remote()));
        let answered = self.live.glance_at(&unfinished.iter().map(|build| build.id.remote()).collect_vec()).await?;
        let is_lost = |build: &Build| {
            progress.clock - build.started > Span::DAY && answered.iter().all(|theirs| theirs.id != build.id.remote())
        };
        let builds = unfinished.into_iter().filter(is_lost).map(abandoned).collect();
        self.recorder.lock().await.commit(Batch { builds, ..Batch::default() }, |_| ()).await?;
        Ok(answered)
    }

    /// The workers, and the builders too if they are due or if a worker has gone, which a stopping master explains.
    async fn fetch_roster(&self, builders_are_due: bool) -> Result<()> {
        let workers = self.live.workers().await?;
        let has_losses = {
            let held = &self.recorder.lock().await.held;
            let batch = Intake::new(held).workers(&workers);
            let mut known =
                batch.workers.iter().filter_map(|new| Some((held.history.workers.get(new.id.0 as usize)?, new)));
            known.any(|(old, new)| loses(old, new))
        };
        let mut has_lost_builders = false;
        if builders_are_due || has_losses {
            has_lost_builders = self.fetch_builders().await?;
        }
        let recorder = &mut *self.recorder.lock().await;
        let mut batch = Intake::new(&recorder.held).workers(&workers);
        recorder.restart.hold_back(&mut batch, &recorder.held.history);
        let was_settling = recorder.restart.is_settling();
        recorder.restart.review(!has_losses && !has_lost_builders, &recorder.held.history);
        recorder.unjudged |= was_settling != recorder.restart.is_settling();
        recorder.commit(batch, |_| ()).await
    }

    /// Returns whether the master has let go of any.
    async fn fetch_builders(&self) -> Result<bool> {
        let builders = self.live.builders().await?;
        let requests = self.live.open_requests().await?;
        if !builders.is_empty() && builders.iter().all(RemoteBuilder::is_retired) {
            return Err(buildbot::Error::Stopping.into());
        }
        let recorder = &mut *self.recorder.lock().await;
        let mut batch = Intake::new(&recorder.held).builders(&builders, &requests);
        let (retiring, _) = losses(&batch, &recorder.held.history);
        recorder.restart.hold_back(&mut batch, &recorder.held.history);
        recorder.commit(batch, |_| ()).await?;
        recorder.roster_fetched = Some(Instant::now()).filter(|_| retiring == 0);
        Ok(retiring > 0)
    }

    async fn fetch_changes(&self, mut cursor: u32) -> Result<()> {
        loop {
            let page = self.live.changes_after(cursor).await?;
            let Some(newest) = page.records.iter().map(|change| change.id).max().filter(|id| *id > cursor) else {
                return Ok(());
            };
            cursor = newest;
            let mut recorder = self.recorder.lock().await;
            let batch = Intake::new(&recorder.held).changes(&page.records);
            recorder.commit(batch, |progress| progress.change_cursor = cursor).await?;
            if !page.full {
                return Ok(());
            }
        }
    }

    /// Stores builds and moves the cursor past them. Returns those that have ended.
    async fn store_builds(&self, builds: Vec<RemoteBuild>) -> Result<Vec<Build>> {
        let strangers = {
            let recorder = self.recorder.lock().await;
            let intake = Intake::new(&recorder.held);
            builds.iter().any(|build| !intake.knows_builder(build.builder))
        };
        if strangers {
            self.fetch_roster(true).await?;
        }
        let mut recorder = self.recorder.lock().await;
        let batch = recorder.take_in(&builds).await?;
        let ended = batch.builds.iter().filter(|build| build.ending.is_some()).cloned().collect();
        let newest = builds.iter().max_by_key(|build| build.id);
        let oldest = builds.iter().map(RemoteBuild::started).filter(is_a_real_date).min();
        let advance = |progress: &mut Progress| {
            progress.anchor = newest.filter(|build| build.id > progress.build_cursor()).map(anchor).or(progress.anchor);
            progress.covered_from = progress.covered_from.or(oldest);
        };
        recorder.commit(batch, advance).await?;
        Ok(ended)
    }
}

impl Recorder {
    /// The new facts in `builds`. A master that was restored from a backup repeats builds that we hold.
    pub(super) async fn take_in(&self, builds: &[RemoteBuild]) -> Result<Batch> {
        let mut batch = Intake::new(&self.held).builds(builds);
        let period = batch.builds.iter().filter_map(Build::finished).minmax().into_option();
        if let Some((first, last)) = period.filter(|_| self.held.progress.epoch > Epoch(0)) {
            let identity = |build: &Build| (build.builder, build.number, build.started, build.finished());
            let stored = self.writer.store.builds_in(self.held.source, first..last + Span(1)).await?.builds;
            let earlier: HashSet<_> =
                stored.iter().filter(|build| build.id.epoch() < self.held.progress.epoch).map(identity).collect();
            batch.builds.retain(|build| !earlier.contains(&identity(build)));
        }
        Ok(batch)
    }

    fn unfinished(&self) -> Vec<Build> {
        self.held.history.tracks.iter().flat_map(Track::unfinished).cloned().collect()
    }

    async fn end_epoch(&mut self) -> Result<()> {
        let builders =
            self.held.history.tracks.iter().map(|track| Builder { probed: false, ..Builder::clone(&track.builder) });
        let builds = self.unfinished().into_iter().map(abandoned).collect();
        let restart = |progress: &mut Progress| {
            progress.epoch = Epoch(progress.epoch.0 + 1);
            progress.started = false;
            progress.anchor = None;
            progress.builds_reach = None;
            progress.changes_reach = None;
            progress.gaps.clear();
        };
        self.postponed.clear();
        self.commit(Batch { builders: builders.collect(), builds, ..Batch::default() }, restart).await
    }
}

fn anchor(build: &RemoteBuild) -> Anchor {
    Anchor { id: build.id, builder: build.builder, number: build.number, started: build.started() }
}

/// A build whose end we shall never learn.
fn abandoned(build: Build) -> Build {
    Build { ending: Some(Ending { at: build.started, outcome: Outcome::Cancelled }), ..build }
}
