//! Starts the builds that people ask for, or that a source allows unasked, and follows each to its end.
//!
//! Each step is stored before the next is taken, so that a restart goes on from there and repeats nothing.

use std::{convert::Infallible, sync::Arc};

use anyhow::Result;
use fleetwatch_triage::{
    Outcome, Span,
    experiments::{Attempt, Experiment, Progress},
    facts::SourceId,
};

use crate::{
    buildbot::{Client, ForceOutcome, Order, fill},
    clock,
    service::Service,
    snapshot::{Snapshot, SourceState},
    store::{StoredAttempt, Writer},
    views::{Lens, experiments},
};

/// A request that the master does not list by then never reached it. This is longer than any request may take.
const LOST_AFTER: Span = Span(100);

#[derive(Clone)]
pub struct Rebuilder {
    pub service: Service,
    pub source: SourceId,
    pub client: Client,
    pub writer: Writer,
}

impl Rebuilder {
    pub async fn run(self) -> Result<Infallible> {
        let mut snapshots = self.service.publisher.subscribe();
        let mut polls_seen = 0;
        loop {
            let has_work = |snapshot: &Arc<Snapshot>| {
                let is_asked = |stored: &StoredAttempt| stored.attempt.progress == Progress::Asked;
                let polls = self.polls(snapshot);
                polls > 0 && (polls != polls_seen || snapshot.notes.attempts_on(self.source).any(is_asked))
            };
            snapshots.wait_for(has_work).await?;
            self.start_automatic_builds().await?;
            let notes = self.snapshot().await?.notes.clone();
            for stored in notes.attempts_on(self.source) {
                self.advance(stored).await?;
            }
            // A result that has only now been seen is judged by the end of the next poll.
            polls_seen = self.polls(&*self.snapshot().await?);
        }
    }

    fn polls(&self, snapshot: &Snapshot) -> u64 {
        snapshot.source(self.source).map_or(0, |state| state.activity.polls)
    }

    /// With the notes as they are stored now.
    async fn snapshot(&self) -> Result<Arc<Snapshot>> {
        self.service.refresh_notes().await?;
        Ok(self.service.publisher.snapshot())
    }

    async fn start_automatic_builds(&self) -> Result<()> {
        for (incident, experiment) in self.service.publisher.state(self.source).held.proposals.iter() {
            let snapshot = self.snapshot().await?;
            let lens = Lens::new(&self.service.config, &snapshot);
            let Some(state) = snapshot.source(self.source) else { continue };
            let attempt = Attempt::new(*incident, experiment, None, clock::now());
            if experiments::may_start(lens, state, &attempt, None).is_some() {
                self.service.store.add_attempt(self.source, &attempt).await?;
            }
        }
        Ok(())
    }

    async fn advance(&self, stored: &StoredAttempt) -> Result<()> {
        let attempt = &stored.attempt;
        if !attempt.progress.is_under_way() {
            return Ok(());
        }
        let snapshot = self.snapshot().await?;
        let Some(state) = snapshot.source(self.source) else { return Ok(()) };
        let builder = state.held.history.track(attempt.builder).and_then(|track| track.builder.remote);
        let next = match (&attempt.progress, builder) {
            (_, None) => Some(Progress::Withdrawn),
            (Progress::Sent { after, at }, Some(builder)) => {
                match self.client.request_for(builder, attempt.revision.as_str(), *after).await? {
                    Some(request) => Some(Progress::Accepted { request }),
                    None => (clock::now() - *at > LOST_AFTER).then_some(Progress::Lost),
                }
            }
            (Progress::Accepted { request }, _) => self.ending_of(*request, state, attempt).await?,
            (_, Some(builder)) => {
                let lens = Lens::new(&self.service.config, &snapshot);
                match experiments::may_start(lens, state, attempt, Some(stored.id)) {
                    Some(experiment) => self.send(lens, state, stored, experiment, builder).await?,
                    None => Some(Progress::Withdrawn),
                }
            }
        };
        if let Some(progress) = next {
            self.writer.set_progress_of(stored, progress).await?;
        }
        Ok(())
    }

    /// `None` if it is not known whether the master took the request.
    async fn send(
        &self,
        lens: Lens<'_>,
        state: &SourceState,
        stored: &StoredAttempt,
        experiment: &Experiment,
        builder: u32,
    ) -> Result<Option<Progress>> {
        let history = &state.held.history;
        let Some(commit) = history.commits.get(&experiment.revision) else { return Ok(Some(Progress::Withdrawn)) };
        let order = Order {
            question: experiment.question,
            builder,
            revision: commit.revision.as_str(),
            branch: commit.branch.as_str(),
            codebase: &commit.codebase,
            repository: &commit.repository,
            worker: experiment.worker.map(|worker| history.worker_name(Some(worker))),
            reason: &format!("To find the cause of {}", lens.absolute(&lens.links.incident(stored.attempt.incident))),
        };
        let name = history.builder_name(experiment.builder);
        let schedulers = self.client.force_schedulers().await?;
        let form = match fill(schedulers.iter().filter(|scheduler| scheduler.serves(name)), order) {
            Ok(form) => form,
            Err(why) => return Ok(Some(Progress::Refused { why: why.to_string() })),
        };
        let after = self.client.newest_request_of(builder).await?;
        self.writer.set_progress_of(stored, Progress::Sent { after, at: clock::now() }).await?;
        Ok(match self.client.force(&form).await {
            ForceOutcome::Accepted(request) => Some(Progress::Accepted { request }),
            ForceOutcome::Refused(why) => Some(Progress::Refused { why }),
            ForceOutcome::Unknown => None,
        })
    }

    /// `None` while it waits or runs, and until polling has brought its result.
    async fn ending_of(&self, request: u32, state: &SourceState, attempt: &Attempt) -> Result<Option<Progress>> {
        let Some(found) = self.client.requests(&[request]).await?.pop() else { return Ok(Some(Progress::Lost)) };
        if found.complete != Some(true) {
            return Ok(None);
        }
        if found.results == Some(Outcome::Skipped.code()) {
            return Ok(Some(Progress::Collapsed));
        }
        let ran = self.client.build_for(request).await?;
        let Some(ran) = ran.filter(|_| found.results != Some(Outcome::Cancelled.code())) else {
            return Ok(Some(Progress::Cancelled));
        };
        let builds = state.held.history.track(attempt.builder).map_or(&[][..], |track| track.builds());
        let held = builds.iter().rev().find(|build| build.number == ran.number && build.ending.is_some());
        Ok(held.filter(|build| !build.is_red() || build.inspected).map(|_| Progress::Built))
    }
}
