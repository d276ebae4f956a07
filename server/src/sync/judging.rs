//! Runs triage over what is held, and stores what it changes.

use std::{ops::Range, sync::Arc};

use anyhow::Result;
use fleetwatch_triage::{
    Slots, Span, Time,
    cause::{Context, Layout},
    incidents::{Changes, Inputs, Judge},
    status,
};
use tokio::task::JoinError;

use super::Recorder;
use crate::store::{Batch, Notes, SourceData};

/// Old history is judged in stretches of this length.
pub const ARCHIVE_STEP: Span = Span::days(28);

impl Recorder {
    /// Brings recent verdicts, incidents and totals up to date. It does nothing if no fact has changed.
    pub async fn judge(&mut self) -> Result<()> {
        let notes = self.board.snapshot().notes.clone();
        if let Some(from) = notes.corrected_since(self.held.source, self.held.progress.corrections_version) {
            self.start_afresh();
            self.advance(|progress| {
                progress.mark_unjudged(from);
                progress.corrections_version = notes.version;
            })
            .await?;
        }
        if !self.unjudged {
            return Ok(());
        }
        let period = self.held.revised_from()..Time::END;
        // Once a day, and while backfill brings in what is too old to hold.
        if self.judge.period() != &period || self.held.progress.backfilling {
            self.held.forget_the_old();
        }
        let held = self.held.clone();
        let mut judge = std::mem::take(&mut self.judge);
        let config = self.config.clone();
        let judging = move || (rule(&mut judge, &held, &notes, &config.layout, period), judge);
        let (batch, judge) = self.set_aside_a_panic(tokio::task::spawn_blocking(judging).await);
        if judge.has_set_aside() {
            self.activity.judging_error = Some("its log says where".to_owned());
        }
        let is_older = self.archive_period().is_some();
        self.commit(batch, |progress| progress.unjudged_from = progress.unjudged_from.filter(|_| is_older)).await?;
        self.take_roll().await?;
        self.find_slowdowns().await?;
        self.judge = judge;
        self.unjudged = false;
        self.writer.expire_excerpts(self.held.source, self.held.progress.clock - self.config.keep_excerpts).await
    }

    /// The oldest stretch that has changed and is too old for [`Self::judge`].
    pub fn archive_period(&self) -> Option<Range<Time>> {
        let progress = &self.held.progress;
        let start = progress.unjudged_from?.max(progress.covered_from?).floor(Span::DAY);
        Some(start..self.held.revised_from().min(start + ARCHIVE_STEP)).filter(|period| !period.is_empty())
    }

    pub async fn judge_archive(&mut self) -> Result<()> {
        let Some(period) = self.archive_period() else { return Ok(()) };
        let past = self.writer.store.source_data_around(self.held.source, period.clone()).await?;
        let notes = self.board.snapshot().notes.clone();
        let end = period.end;
        let config = self.config.clone();
        let judging = move || rule(&mut Judge::default(), &past, &notes, &config.layout, period);
        let batch = self.set_aside_a_panic(tokio::task::spawn_blocking(judging).await);
        self.start_afresh();
        self.commit(batch, |progress| progress.unjudged_from = Some(end)).await
    }

    /// The verdicts stay as they were, while polls, builders' states and their alerts go on.
    fn set_aside_a_panic<T: Default>(&mut self, judged: Result<T, JoinError>) -> T {
        self.activity.judging_error = judged.as_ref().err().map(ToString::to_string);
        judged.inspect_err(|error| tracing::error!("verdicts could not be revised: {error}")).unwrap_or_default()
    }

    /// Makes the next ruling take up all that is held.
    fn start_afresh(&mut self) {
        self.judge = Judge::default();
        self.unjudged = true;
    }

    /// Works out each builder's state from the new verdicts, and the incidents of workers that run no builds.
    async fn take_roll(&mut self) -> Result<()> {
        self.held.statuses =
            Arc::new(status::statuses(&self.held.history, &self.held.judgements, &self.held.incidents));
        let mut incidents = status::absences(&self.held.history, &self.held.statuses, &self.held.incidents);
        // A worker that has yet to find the master again is not stalled.
        incidents.retain(|incident| !self.restart.is_settling() || self.held.incidents.get(incident.id).is_some());
        self.commit(Batch { ruling: Changes { incidents, ..Changes::default() }, ..Batch::default() }, |_| ()).await
    }
}

/// The verdicts, incidents and daily totals in `period` that differ from those held.
fn rule(judge: &mut Judge, held: &SourceData, notes: &Notes, layout: &Layout, period: Range<Time>) -> Batch {
    let inputs = Inputs {
        context: Context { history: &held.history, layout, corrections: &notes.corrections },
        judgements: &held.judgements,
        incidents: &held.incidents,
        is_caught_up: !held.progress.backfilling && period.end == Time::END,
        period,
    };
    let ruling = judge.judge(&inputs);
    // Only the days from the oldest change on can differ.
    let changes = ruling.judgements.iter().map(|(build, _)| build.latest_event()).chain(held.progress.unjudged_from);
    let changed = changes.min().unwrap_or(Time::END).floor(Span::DAY);
    let start = inputs.period.start.max(changed).max(held.progress.covered_from.unwrap_or(Time::END));
    let days = Slots { period: start..inputs.period.end.min(held.history.now.floor(Span::DAY)), step: Span::DAY };

    let mut judged = held.clone();
    for (build, judgement) in ruling.judgements.iter().filter(|(build, _)| build.latest_event() < days.period.end) {
        judged.judgements.put(build, judgement.clone());
    }
    let mut daily = Vec::new();
    for track in &held.history.tracks {
        let id = track.builder.id;
        let stored =
            |day| held.daily.get(&day).and_then(|totals| totals.get(id.0 as usize)).copied().unwrap_or_default();
        let totals = days.starts().zip(judged.totals(track, &days));
        daily.extend(totals.filter(|(day, totals)| stored(*day) != *totals).map(|(day, totals)| (day, id, totals)));
    }
    Batch { ruling, daily, ..Batch::default() }
}
