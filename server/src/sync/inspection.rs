//! Fetches the steps and logs of builds that failed, or that passed suspiciously fast.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use anyhow::Result;
use itertools::Itertools;
use tokio::time::Instant;

use super::{Ledger, Syncer};
use crate::{
    buildbot::Client,
    facts::{Build, BuilderId},
    store::Batch,
    triage::{Clues, short_passes},
};

/// A poll leaves to backfill the logs that it cannot read in this time.
const POLL_BUDGET: Duration = Duration::from_secs(30);
/// Inspections are stored in batches of this many.
pub const BATCH: usize = 25;

impl Syncer {
    /// Inspects what a poll has just seen end, newest first.
    pub(super) async fn inspect_fresh(&self, mut ended: Vec<Build>) -> Result<()> {
        let deadline = Instant::now() + POLL_BUDGET;
        let (first_poll, backfilling) = {
            let ledger = self.ledger.lock().await;
            (ledger.held.progress.last_success.is_none(), ledger.held.progress.backfilling)
        };
        // At first start, every builder's result comes before anyone's logs.
        if first_poll {
            return Ok(());
        }
        ended.sort_by_key(|build| Reverse(build.id));
        let (red, others): (Vec<_>, Vec<_>) = ended.into_iter().partition(Build::is_red);
        let mut queue = red;
        let builders = others.iter().map(|build| build.builder).unique().filter(|_| !backfilling).collect_vec();
        loop {
            if queue.is_empty() {
                queue = self.ledger.lock().await.doubtful_passes(builders.iter().copied());
            }
            if queue.is_empty() {
                return Ok(());
            }
            if Instant::now() > deadline {
                return self.ledger.lock().await.advance(|progress| progress.backfilling = true).await;
            }
            let next = queue.drain(..queue.len().min(5)).collect();
            // One log that cannot be fetched must not sink the poll. It is postponed.
            let _ = super::master_failure(self.inspect(&self.live, next).await)?;
        }
    }

    /// Inspects builds in turn, up to the first that fails, and stores what was found.
    pub(super) async fn inspect(&self, client: &Client, builds: Vec<Build>) -> Result<()> {
        let (mut batch, mut failure) = (Batch::default(), None);
        let mut builds = builds.into_iter();
        for mut build in builds.by_ref() {
            let Some(outcome) = build.outcome() else { continue };
            match client.inspect(build.id.remote(), outcome, &self.config.rules).await {
                Ok(found) => {
                    build.clues = Clues::of(outcome, &found.report).map(Arc::new);
                    batch.inspections.push((build, found));
                }
                Err(error) => {
                    failure = Some((build.id, error));
                    break;
                }
            }
        }
        let mut ledger = self.ledger.lock().await;
        // After a reset, these ids belong to other builds.
        batch.inspections.retain(|(build, _)| build.id.epoch() == ledger.held.progress.epoch);
        batch.inspections.iter().for_each(|(build, _)| _ = ledger.postponed.remove(&build.id));
        let left_over = builds.len() > 0;
        ledger.commit(batch, |progress| progress.backfilling |= left_over).await?;
        let Some((id, error)) = failure else { return Ok(()) };
        let tries = ledger.postponed.get(&id).map_or(0, |(tries, _)| *tries) + 1;
        let pause = (self.config.poll_every * 2_u32.pow(tries.min(16))).min(Duration::from_secs(3600));
        ledger.postponed.insert(id, (tries, Instant::now() + pause));
        Err(error.into())
    }
}

impl Ledger {
    pub(super) fn may_inspect(&self, build: &Build) -> bool {
        let is_due = self.postponed.get(&build.id).is_none_or(|(_, due)| *due <= Instant::now());
        is_due && !build.inspected && build.id.epoch() == self.held.progress.epoch
    }

    /// The next pass to look at on each of `builders`.
    pub(super) fn doubtful_passes(&self, builders: impl Iterator<Item = BuilderId>) -> Vec<Build> {
        let doubtful = builders
            .filter_map(|id| short_passes::next_doubtful(self.held.history.track(id), self.held.progress.epoch));
        doubtful.filter(|build| self.may_inspect(build)).cloned().collect()
    }
}
