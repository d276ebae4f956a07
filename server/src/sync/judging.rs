//! Runs triage over what is held, and stores what it changes.

use std::{ops::Range, sync::Arc};

use anyhow::Result;
use fleetwatch_app::{Span, Time, Totals};

use super::Ledger;
use crate::{
    alerts::Topic,
    facts::{Build, BuildId},
    store::{Batch, Holdings, Notes, Progress},
    triage::{self, Docket, Slots, logs::LogReader},
};

/// Old history is judged in stretches of this length.
const ARCHIVE_STEP: Span = Span::days(28);

impl Ledger {
    /// Brings recent verdicts, incidents and totals up to date. It does nothing if no fact has changed.
    pub async fn judge(&mut self) -> Result<()> {
        let notes = self.board.snapshot().notes.clone();
        if let Some(from) = notes.corrected_since(self.held.source, self.held.progress.corrections_version) {
            self.unjudged = true;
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
        let (held, from) = (self.held.clone(), self.held.revised_from());
        let batch = tokio::task::spawn_blocking(move || {
            let mut batch = rule(&held, &notes, from..Time::END);
            let conditions = triage::conditions(&held.history);
            batch.ruling.incidents.extend(triage::absences(&held.history, &conditions, &held.incidents));
            batch
        });
        let is_older = self.archive_period().is_some();
        self.commit(batch.await?, |progress| progress.unjudged_from = progress.unjudged_from.filter(|_| is_older))
            .await?;
        self.unjudged = false;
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
        let batch = tokio::task::spawn_blocking(move || rule(&past, &notes, period)).await?;
        self.unjudged = true;
        self.commit(batch, |progress| progress.unjudged_from = Some(end)).await
    }

    /// If the rules are not those that the stored findings came from, reads every excerpt again.
    pub async fn apply_new_rules(&mut self) -> Result<()> {
        let (rules, source) = (self.config.rules.clone(), self.held.source);
        let fingerprint = format!("{} {}", env!("CARGO_PKG_VERSION"), rules.fingerprint());
        if self.held.progress.rules == fingerprint {
            return Ok(());
        }
        if self.held.progress.started {
            tracing::info!("the rules have changed, so stored history is being judged again");
            self.writer.forget_topic(&Topic::Start(source)).await?;
        }
        let mut after = *BuildId::all_of(source).start();
        loop {
            let inspections = self.writer.store.inspections_after(after, 500).await?;
            let Some((last, _)) = inspections.last() else { break };
            after = *last;
            let reread = inspections.into_iter().filter_map(|(id, found)| {
                let mut report = found.report.clone();
                for (log, excerpt) in report.logs.iter_mut().zip(&found.excerpts) {
                    log.findings = LogReader::reread(&rules, excerpt).findings;
                }
                (report != found.report).then_some((id, report))
            });
            self.writer.replace_reports(&reread.collect::<Vec<_>>()).await?;
        }
        self.held.history = self.writer.store.holdings(source).await?.history;
        self.advance(|progress: &mut Progress| progress.mark_unjudged(Time(0))).await?;
        while self.archive_period().is_some() {
            self.judge_archive().await?;
        }
        self.judge().await?;
        self.advance(|progress| progress.rules = fingerprint).await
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
fn rule(held: &Holdings, notes: &Notes, period: Range<Time>) -> Batch {
    let docket = Docket { history: &held.history, incidents: &held.incidents, corrections: &notes.corrections, period };
    let ruling = triage::judge(&docket);
    let mut judged = held.history.clone();
    ruling.builds.iter().for_each(|build| judged.put_verdict(build));
    // Only the days from the oldest change on can differ.
    let changes = ruling.builds.iter().map(Build::latest_event).chain(held.progress.unjudged_from);
    let changed = changes.chain(held.daily.keys().next_back().copied()).min().unwrap_or_default().floor(Span::DAY);
    let start = docket.period.start.max(changed).max(held.progress.covered_from.unwrap_or(Time::END));
    let days = Slots { period: start..docket.period.end.min(judged.now + Span(1)), step: Span::DAY };
    let mut daily = Vec::new();
    for track in judged.tracks.iter().filter(|_| !days.period.is_empty()) {
        let id = track.builder.id;
        let stored = |day| {
            held.daily.get(&day).and_then(|totals| totals.get(id.0 as usize)).copied().unwrap_or(Totals::default())
        };
        let totals = days.starts().zip(days.add_up(&track.builds, start));
        daily.extend(totals.filter(|(day, totals)| stored(*day) != *totals).map(|(day, totals)| (day, id, totals)));
    }
    Batch { ruling, daily, ..Batch::default() }
}
