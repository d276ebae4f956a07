//! Applies new log rules to stored history.

use anyhow::Result;
use fleetwatch_triage::{
    Time,
    facts::{BuildId, Inspection, Report},
    logs::{LogReader, RuleSet},
};

use super::Ledger;
use crate::store::Topic;

impl Ledger {
    /// If the rules are not those that the stored findings came from, reads every excerpt and judges again.
    pub async fn apply_new_rules(&mut self) -> Result<()> {
        let fingerprint = format!("{} {}", env!("CARGO_PKG_VERSION"), self.config.rules.fingerprint());
        if self.held.progress.rules == fingerprint {
            return Ok(());
        }
        if self.held.progress.started {
            tracing::info!("the rules have changed, so stored history is being judged again");
            self.writer.forget_topic(&Topic::Start(self.held.source)).await?;
        }
        if self.reread_excerpts().await? {
            self.held.history = self.writer.store.holdings(self.held.source).await?.history;
        }
        self.advance(|progress| progress.mark_unjudged(Time(0))).await?;
        while self.archive_period().is_some() {
            self.judge_archive().await?;
        }
        self.judge().await?;
        self.advance(|progress| progress.rules = fingerprint).await
    }

    /// Returns whether any finding changed.
    async fn reread_excerpts(&self) -> Result<bool> {
        let (mut after, mut has_changed) = (*BuildId::all_of(self.held.source).start(), false);
        loop {
            let inspections = self.writer.store.inspections_after(after, 500).await?;
            let Some((last, ..)) = inspections.last() else { return Ok(has_changed) };
            let reread = inspections.iter().filter_map(|(id, builder, found)| {
                Some((*id, reread(found, &self.held.history.track(*builder).builder.name, &self.config.rules)?))
            });
            let reports: Vec<_> = reread.collect();
            self.writer.replace_reports(&reports).await?;
            (after, has_changed) = (*last, has_changed || !reports.is_empty());
        }
    }
}

/// The report as `rules` make it, if that differs.
fn reread(found: &Inspection, builder: &str, rules: &RuleSet) -> Option<Report> {
    let mut report = found.report.clone();
    for (log, excerpt) in report.logs.iter_mut().zip(&found.excerpts) {
        log.findings = LogReader::reread_stored(rules, builder, log, excerpt).findings;
    }
    (report != found.report).then_some(report)
}
