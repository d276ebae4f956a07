//! Keeps the slowdowns up to date, and samples passes to find the step that grew.

use anyhow::Result;
use fleetwatch_triage::{
    facts::{BuildId, Step},
    slowdowns::{Growth, Slowdown, grown_step},
};

use super::{Recorder, Syncer};
use crate::store::Batch;

impl Recorder {
    pub(super) async fn find_slowdowns(&mut self) -> Result<()> {
        let held = &self.held;
        // Part of a history would show slowdowns that the whole of it does not.
        if self.lacks_results() {
            return Ok(());
        }
        let found = self.slowdown_finder.revise(&held.history, &held.slowdowns, held.revised_from());
        self.store_slowdowns(found).await
    }

    pub(super) fn unsampled_slowdown(&self) -> Option<&Slowdown> {
        self.held.slowdowns.iter().rfind(|slowdown| matches!(slowdown.growth, Growth::ToSample(_)))
    }

    async fn store_slowdowns(&mut self, all: Vec<Slowdown>) -> Result<()> {
        let slowdowns = (all != *self.held.slowdowns).then_some(all);
        self.commit(Batch { slowdowns, ..Batch::default() }, |_| ()).await
    }
}

impl Syncer {
    pub(super) async fn sample(&self, slowdown: Slowdown) -> Result<()> {
        let Growth::ToSample([before, after]) = &slowdown.growth else { return Ok(()) };
        let step = grown_step(&self.steps_of(before).await?, &self.steps_of(after).await?);
        let mut recorder = self.recorder.lock().await;
        let mut all = Vec::clone(&recorder.held.slowdowns);
        for same in all.iter_mut().filter(|other| other.is_same_as(&slowdown)) {
            same.growth = Growth::Sampled(step.clone());
        }
        recorder.store_slowdowns(all).await
    }

    async fn steps_of(&self, passes: &[BuildId]) -> Result<Vec<Vec<Step>>> {
        let epoch = self.recorder.lock().await.held.progress.epoch;
        let mut all = Vec::new();
        for pass in passes.iter().filter(|pass| pass.epoch() == epoch) {
            match self.background.steps_of(pass.remote()).await {
                Ok(steps) => all.push(steps),
                Err(error) if error.may_be_a_restart() || error.asks_for_patience() => return Err(error.into()),
                // The other passes may still tell.
                Err(_) => {}
            }
        }
        Ok(all)
    }
}
