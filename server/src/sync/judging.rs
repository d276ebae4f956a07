//! Runs triage over what is held, and stores what it changes.

use std::{ops::Range, sync::Arc};

use anyhow::Result;
use fleetwatch_app::{Slots, Span, Time};

use super::Ledger;
use crate::{
    facts::Build,
    store::{Batch, Holdings, Notes},
    triage::{self, Casebook, Docket},
};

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
        self.forget_the_old();
        let (held, mut casebook) = (self.held.clone(), std::mem::take(&mut self.casebook));
        let ruling = tokio::task::spawn_blocking(move || {
            let mut batch = rule(&mut casebook, &held, &notes, held.revised_from()..Time::END);
            let conditions = triage::conditions(&held.history);
            batch.ruling.incidents.extend(triage::absences(&held.history, &conditions, &held.incidents));
            (batch, casebook)
        });
        let ((batch, casebook), is_older) = (ruling.await?, self.archive_period().is_some());
        self.commit(batch, |progress| progress.unjudged_from = progress.unjudged_from.filter(|_| is_older)).await?;
        (self.casebook, self.unjudged) = (casebook, false);
        let expiry = self.held.progress.clock - self.config.keep_excerpts;
        self.writer.expire_excerpts(self.held.source, expiry).await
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

    fn forget_the_old(&mut self) {
        let (held_from, charted_from) = (self.held.held_from(), self.held.charted_from());
        self.held.history.forget_before(held_from);
        self.held.daily.retain(|day, _| *day >= charted_from);
        let is_wanted = |incident: &Arc<triage::Incident>| {
            incident
                .resolved
                .is_none_or(|resolved| resolved >= if incident.is_breakage() { charted_from } else { held_from })
        };
        if !self.held.incidents.values().all(is_wanted) {
            Arc::make_mut(&mut self.held.incidents).retain(|_, incident| is_wanted(incident));
        }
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
