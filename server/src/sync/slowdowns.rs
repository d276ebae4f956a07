//! Samples passes on either side of a slowdown, to find the step that grew.

use anyhow::Result;
use fleetwatch_triage::{
    facts::{BuildId, Epoch, Step},
    slowdowns::{Growth, Slowdown, grown_step},
};
use tokio::sync::Mutex;

use super::Recorder;
use crate::{buildbot::Client, store::SourceData};

pub fn unsampled(held: &SourceData) -> Option<&Slowdown> {
    held.slowdowns.iter().rfind(|slowdown| matches!(slowdown.growth, Growth::ToSample(_)))
}

pub async fn sample(slowdown: Slowdown, client: &Client, recorder: &Mutex<Recorder>) -> Result<()> {
    let Growth::ToSample([before, after]) = &slowdown.growth else { return Ok(()) };
    let epoch = recorder.lock().await.held().progress.epoch;
    let step = grown_step(&steps_of(before, epoch, client).await?, &steps_of(after, epoch, client).await?);
    let mut recorder = recorder.lock().await;
    let mut all = Vec::clone(&recorder.held().slowdowns);
    for same in all.iter_mut().filter(|other| other.is_same_as(&slowdown)) {
        same.growth = Growth::Sampled(step.clone());
    }
    recorder.store_slowdowns(all).await
}

async fn steps_of(passes: &[BuildId], epoch: Epoch, client: &Client) -> Result<Vec<Vec<Step>>> {
    let mut all = Vec::new();
    for pass in passes.iter().filter(|pass| pass.epoch() == epoch) {
        match client.steps_of(pass.remote()).await {
            Ok(steps) => all.push(steps),
            Err(error) if error.may_be_a_restart() || error.asks_for_patience() => return Err(error.into()),
            // The other passes may still tell.
            Err(_) => {}
        }
    }
    Ok(all)
}
