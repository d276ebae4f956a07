//! Runs triage over what is held, and stores what it changes.

use std::{ops::Range, sync::Arc};

use anyhow::Result;
use fleetwatch_triage::{
    Slots, Span, Time,
    facts::Build,
    incidents::{Casebook, Docket, Ruling},
    status,
};

use super::Ledger;
use crate::store::{Batch, Holdings, Notes};

/// Old history is judged in stretches of this length.
const ARCHIVE_STEP: Span = Span::days(28);

impl Ledger {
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
        if self.casebook.period() != &period || self.held.progress.backfilling {
            self.held.forget_the_old();
        }
        let (held, mut casebook) = (self.held.clone(), std::mem::take(&mut self.casebook));
        let (batch, casebook) =
            tokio::task::spawn_blocking(move || (rule(&mut casebook, &held, &notes, period), casebook)).await?;
        let is_older = self.archive_period().is_some();
        self.commit(batch, |progress| progress.unjudged_from = progress.unjudged_from.filter(|_| is_older)).await?;
        self.take_roll().await?;
        (self.casebook, self.unjudged) = (casebook, false);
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
        let past = self.writer.store.holdings_around(self.held.source, period.clone()).await?;
        let (notes, end) = (self.board.snapshot().notes.clone(), period.end);
        let batch = tokio::task::spawn_blocking(move || rule(&mut Casebook::default(), &past, &notes, period)).await?;
        self.start_afresh();
        self.commit(batch, |progress| progress.unjudged_from = Some(end)).await
    }

    /// Makes the next ruling take up all that is held.
    fn start_afresh(&mut self) {
        (self.casebook, self.unjudged) = (Casebook::default(), true);
    }

    /// Works out each builder's state from the new verdicts, and the incidents of workers that run no builds.
    async fn take_roll(&mut self) -> Result<()> {
        self.held.conditions = Arc::new(status::conditions(&self.held.history));
        let incidents = status::absences(&self.held.history, &self.held.conditions, &self.held.incidents);
        self.commit(Batch { ruling: Ruling { incidents, ..Ruling::default() }, ..Batch::default() }, |_| ()).await
    }
}

/// The verdicts, incidents and daily totals in `period` that differ from those held.
fn rule(casebook: &mut Casebook, held: &Holdings, notes: &Notes, period: Range<Time>) -> Batch {
    let docket = Docket { history: &held.history, incidents: &held.incidents, corrections: &notes.corrections, period };
    let ruling = casebook.judge(&docket);
    // Only the days from the oldest change on can differ.
    let changes = ruling.builds.iter().map(Build::latest_event).chain(held.progress.unjudged_from);
    let changed = changes.min().unwrap_or(Time::END).floor(Span::DAY);
    let start = docket.period.start.max(changed).max(held.progress.covered_from.unwrap_or(Time::END));
    let days = Slots { period: start..docket.period.end.min(held.history.now.floor(Span::DAY)), step: Span::DAY };

    let (mut judged, mut daily) = (held.history.clone(), Vec::new());
    ruling
        .builds
        .iter()
        .filter(|build| build.latest_event() < days.period.end)
        .for_each(|build| judged.put_verdict(build));
    for track in &judged.tracks {
        let id = track.builder.id;
        let stored =
            |day| held.daily.get(&day).and_then(|totals| totals.get(id.0 as usize)).copied().unwrap_or_default();
        let totals = days.starts().zip(held.totals(track, &days));
        daily.extend(totals.filter(|(day, totals)| stored(*day) != *totals).map(|(day, totals)| (day, id, totals)));
    }
    Batch { ruling, daily, ..Batch::default() }
}
