//! One live poll: everything that has happened since the last.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use fleetwatch_triage::{
    Outcome, Span,
    facts::{Build, Builder, Ending, Epoch, StillToCome, Track},
};
use foldhash::HashSet;
use itertools::Itertools;
use tokio::{sync::Mutex, time::Instant};

use super::{
    Intake, Parts, Recorder,
    inspection::Inspections,
    intake::new_builds,
    master_failure,
    restart::{Restart, loses, losses},
    timekeeping::is_a_real_date,
};
use crate::{
    buildbot::{self, Client, RemoteBuild, RemoteBuilder},
    config::Source,
    store::{Anchor, Batch, Progress, SourceData, Store},
};

/// A build's id is given out before its row shows, so ids just below the cursor are read again.
const OVERLAP: u32 = 50;
/// The builders and the queue are fetched this often while no build starts or ends.
const ROSTER_EVERY: Duration = Duration::from_secs(300);

pub struct Poller {
    source: Source,
    client: Client,
    store: Store,
    recorder: Arc<Mutex<Recorder>>,
    inspections: Arc<Inspections>,
    roster_every: Duration,
    /// When the builders and the queue were last fetched.
    roster_fetched: Option<Instant>,
    /// The builders that had no master when the masters were last asked for.
    detached: Vec<u32>,
    restart: Restart,
}

impl Poller {
    pub async fn new(parts: Parts) -> Self {
        let Parts { config, source, client, store, recorder, inspections } = parts;
        let mut restart = Restart::default();
        if recorder.lock().await.held().progress.error.is_some() {
            restart.suspect();
        }
        Self {
            source,
            client,
            store,
            recorder,
            inspections,
            roster_every: ROSTER_EVERY.min(config.poll_every * 5),
            roster_fetched: None,
            detached: Vec::new(),
            restart,
        }
    }

    /// The inner error is the master's, and is recorded. The outer one is our own.
    pub async fn poll(&mut self) -> Result<Result<(), buildbot::Error>> {
        let client = self.client.clone();
        let _backfill_waits = client.right_of_way().await;
        let outcome = master_failure(self.fetch_news().await)?;
        let mut recorder = self.recorder.lock().await;
        if outcome.as_ref().is_err_and(buildbot::Error::may_be_a_restart) {
            self.restart.suspect();
            self.roster_fetched = None;
            recorder.set_master_is_settling(true);
        }
        if matches!(outcome, Err(buildbot::Error::Stopping)) {
            recorder.count_poll();
        }
        let error = outcome.as_ref().err().map(ToString::to_string);
        match (&error, &recorder.held().progress.error) {
            (Some(error), old) if old.as_ref() != Some(error) => {
                tracing::warn!("{}: cannot poll: {error}", self.source.name)
            }
            (None, Some(_)) => tracing::info!("{}: polling works again", self.source.name),
            _ => {}
        }
        recorder.finish_poll(error, self.client.imposed_interval()).await?;
        Ok(outcome)
    }

    async fn fetch_news(&mut self) -> Result<()> {
        let (progress, recent) = self.recent_builds().await?;
        let running = self.running_builds(&progress, &recent).await?;
        let changed = {
            let recorder = self.recorder.lock().await;
            let intake = Intake::new(recorder.held());
            recent.iter().chain(&running).filter(|build| intake.is_news(build)).map(|build| build.id).collect_vec()
        };
        let roster_is_due = self.roster_fetched.is_none_or(|at| at.elapsed() >= self.roster_every);
        self.fetch_roster(roster_is_due || !changed.is_empty()).await?;
        self.fetch_changes(progress.change_cursor).await?;

        let known = changed.into_iter().filter(|id| *id <= progress.build_cursor()).collect_vec();
        let finished = self.client.builds(&known).await?;
        let mut ended = self.store_builds(finished).await?;
        // The cursor must also pass the builds of builders that are not watched.
        let mut more = recent.iter().any(|build| build.id > progress.build_cursor());
        while more {
            let cursor = self.recorder.lock().await.held().progress.build_cursor();
            let page = self.client.builds_after(cursor).await?;
            more = page.full && page.records.iter().any(|build| build.id > cursor);
            ended.extend(self.store_builds(page.records).await?);
        }
        {
            let mut recorder = self.recorder.lock().await;
            let batch = Intake::new(recorder.held()).workers_at_rest();
            recorder.commit(batch, |_| ()).await?;
        }
        self.inspections.inspect_fresh(ended).await
    }

    /// The builds around the cursor, once it is certain that the cursor belongs to this master.
    async fn recent_builds(&mut self) -> Result<(Progress, Vec<RemoteBuild>)> {
        loop {
            let mut progress = self.recorder.lock().await.held().progress.clone();
            if !progress.started {
                progress = self.start_epoch().await?;
            }
            let recent = self.client.glance_after(progress.build_cursor().saturating_sub(OVERLAP)).await?.records;
            let Some(ours) = progress.anchor else { return Ok((progress, recent)) };
            let was_reset = match recent.iter().find(|build| build.id == ours.id) {
                Some(theirs) => anchor(theirs) != ours,
                // If the master has newer builds, ours was only deleted.
                None => self.client.newest_build(None).await?.is_none_or(|newest| newest.id < ours.id),
            };
            if !was_reset {
                return Ok((progress, recent));
            }
            tracing::warn!(
                "{}: the master has reset its database; its new history is kept apart from the old",
                self.source.name
            );
            self.end_epoch().await?;
        }
    }

    /// Puts the cursors at the master's newest ids: polls go up from there, and backfill goes down.
    async fn start_epoch(&mut self) -> Result<Progress> {
        let build = self.client.newest_build(None).await?;
        let change = self.client.newest_change(None).await?.map_or(0, |change| change.id);
        let mut recorder = self.recorder.lock().await;
        self.roster_fetched = None;
        let start = |progress: &mut Progress| {
            progress.started = true;
            progress.backfilling = true;
            progress.still_to_come = StillToCome::OlderBuilds;
            progress.anchor = build.as_ref().map(anchor);
            progress.older_builds = build.map_or(0, |build| build.id);
            // The first poll takes the newest changes along with the newest builds.
            progress.change_cursor = change.saturating_sub(OVERLAP);
            progress.older_changes = progress.change_cursor;
        };
        recorder.advance(start).await?;
        Ok(recorder.held().progress.clone())
    }

    /// Asks after the unfinished builds that `recent` does not cover, and closes those that the master has lost.
    async fn running_builds(&self, progress: &Progress, recent: &[RemoteBuild]) -> Result<Vec<RemoteBuild>> {
        let seen: HashSet<u32> = recent.iter().map(|build| build.id).collect();
        let mut unfinished = unfinished_builds(self.recorder.lock().await.held());
        unfinished.retain(|build| !seen.contains(&build.id.remote()));
        let answered = self.client.glance_at(&unfinished.iter().map(|build| build.id.remote()).collect_vec()).await?;
        let is_lost = |build: &Build| {
            progress.clock - build.started > Span::DAY && answered.iter().all(|theirs| theirs.id != build.id.remote())
        };
        let builds = unfinished.into_iter().filter(is_lost).map(abandoned).collect();
        self.recorder.lock().await.commit(Batch { builds, ..Batch::default() }, |_| ()).await?;
        Ok(answered)
    }

    /// The workers, and the builders too if they are due or if a worker has gone, which a stopping master explains.
    async fn fetch_roster(&mut self, builders_are_due: bool) -> Result<()> {
        let workers = self.client.workers().await?;
        let has_losses = {
            let recorder = self.recorder.lock().await;
            let held = recorder.held();
            let batch = Intake::new(held).workers(&workers);
            let mut known =
                batch.workers.iter().filter_map(|new| Some((held.history.workers.get(new.id.0 as usize)?, new)));
            known.any(|(old, new)| loses(old, new))
        };
        if builders_are_due || has_losses {
            self.fetch_builders().await?;
        }
        let recorder = &mut *self.recorder.lock().await;
        let mut batch = Intake::new(recorder.held()).workers(&workers);
        self.restart.hold_back_workers(&mut batch, &recorder.held().history);
        recorder.set_master_is_settling(self.restart.is_settling());
        recorder.commit(batch, |_| ()).await
    }

    async fn fetch_builders(&mut self) -> Result<()> {
        let all = self.client.builders().await?;
        let requests = self.client.open_requests().await?;
        if !all.is_empty() && all.iter().all(RemoteBuilder::has_no_master) {
            return Err(buildbot::Error::Stopping.into());
        }
        let (builders, unwatched): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|builder| self.source.watches_builder(&builder.name));
        let stopped_masters = self.stopped_masters(&builders).await?;
        let recorder = &mut *self.recorder.lock().await;
        let mut batch = Intake::new(recorder.held()).builders(&builders, &requests, &stopped_masters);
        let (retiring, _) = losses(&batch, &recorder.held().history);
        self.restart.hold_back_builders(&mut batch, &recorder.held().history);
        recorder.set_master_is_settling(self.restart.is_settling());
        let remember = |progress: &mut Progress| {
            progress.unwatched_builders = unwatched.iter().map(|builder| builder.id).sorted().collect();
            progress.stopped_masters = stopped_masters;
        };
        recorder.commit(batch, remember).await?;
        self.roster_fetched = (retiring == 0).then(Instant::now);
        Ok(())
    }

    /// Most masters have retired builders, so the masters are asked for only when it can make a difference.
    async fn stopped_masters(&mut self, builders: &[RemoteBuilder]) -> Result<Vec<u32>> {
        let detached =
            builders.iter().filter(|builder| builder.has_no_master()).map(|builder| builder.id).collect_vec();
        let held = self.recorder.lock().await.held().clone();
        // A stopping master lets go of its builders some time before it is listed as stopped.
        let is_in_doubt = |builder: &Builder| {
            builder.master_is_stopped || builder.retired_at.is_some_and(|at| held.history.now - at < Span::HOUR)
        };
        if detached == self.detached && !held.history.tracks.iter().any(|track| is_in_doubt(&track.builder)) {
            return Ok(held.progress.stopped_masters);
        }
        let stopped = self.client.stopped_masters().await?;
        self.detached = detached;
        Ok(stopped)
    }

    async fn fetch_changes(&self, mut cursor: u32) -> Result<()> {
        loop {
            let page = self.client.changes_after(cursor).await?;
            let Some(newest) = page.records.iter().map(|change| change.id).max().filter(|id| *id > cursor) else {
                return Ok(());
            };
            cursor = newest;
            let mut recorder = self.recorder.lock().await;
            let batch = Intake::new(recorder.held()).changes(&page.records);
            recorder.commit(batch, |progress| progress.change_cursor = cursor).await?;
            if !page.full {
                return Ok(());
            }
        }
    }

    /// Stores builds and moves the cursor past them. Returns those that have ended.
    async fn store_builds(&mut self, builds: Vec<RemoteBuild>) -> Result<Vec<Build>> {
        let strangers = {
            let recorder = self.recorder.lock().await;
            let intake = Intake::new(recorder.held());
            builds.iter().any(|build| !intake.knows_builder(build.builder))
        };
        if strangers {
            self.fetch_roster(true).await?;
        }
        let mut recorder = self.recorder.lock().await;
        let batch = new_builds(&builds, recorder.held(), &self.store).await?;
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

    async fn end_epoch(&self) -> Result<()> {
        let mut recorder = self.recorder.lock().await;
        let builders = recorder
            .held()
            .history
            .tracks
            .iter()
            .map(|track| Builder { probed: false, ..Builder::clone(&track.builder) })
            .collect();
        let builds = unfinished_builds(recorder.held()).into_iter().map(abandoned).collect();
        let restart = |progress: &mut Progress| {
            progress.epoch = Epoch(progress.epoch.0 + 1);
            progress.started = false;
            progress.anchor = None;
            progress.builds_reach = None;
            progress.changes_reach = None;
            progress.gaps.clear();
        };
        self.inspections.retries().stop_waiting();
        recorder.commit(Batch { builders, builds, ..Batch::default() }, restart).await
    }
}

fn unfinished_builds(held: &SourceData) -> Vec<Build> {
    held.history.tracks.iter().flat_map(Track::unfinished).cloned().collect()
}

fn anchor(build: &RemoteBuild) -> Anchor {
    Anchor { id: build.id, builder: build.builder, number: build.number, started: build.started() }
}

/// A build whose end we shall never learn.
fn abandoned(build: Build) -> Build {
    Build { ending: Some(Ending { at: build.started, outcome: Outcome::Cancelled }), ..build }
}
