//! Applies new log rules to stored history.

use anyhow::Result;
use fleetwatch_triage::{
    FINGERPRINT, Time,
    facts::{BuildId, History, Inspection, Report, SourceId},
    logs::{LogReader, RuleSet},
};
use itertools::Itertools;
use sha2::{Digest, Sha256};

use super::{Recorder, judging::archive_period};
use crate::{
    config::Config,
    store::{SourceData, Store, Writer},
};

/// If the rules, the layout or triage's code are not what stored verdicts came from, reads every excerpt and judges again.
pub async fn apply_new_rules(recorder: &mut Recorder, writer: &Writer, config: &Config) -> Result<()> {
    let layout = Sha256::digest(serde_json::to_vec(&config.layout)?);
    let fingerprint = format!("{FINGERPRINT} {} {:02x}", config.rules.fingerprint(), layout[..8].iter().format(""));
    if recorder.held().progress.rules == fingerprint {
        return Ok(());
    }
    if recorder.held().progress.started {
        tracing::info!("the rules or fleetwatch itself have changed, so stored history is being judged again");
    }
    if reread_excerpts(recorder.held(), writer, &config.rules).await? {
        recorder.reload_history().await?;
    }
    recorder.advance(|progress| progress.mark_unjudged(Time(0))).await?;
    while archive_period(recorder.held()).is_some() {
        recorder.judge_archive().await?;
    }
    recorder.judge().await?;
    writer.take_as_told(recorder.held()).await?;
    recorder.advance(|progress| progress.rules = fingerprint).await
}

/// Returns whether any finding changed.
async fn reread_excerpts(held: &SourceData, writer: &Writer, rules: &RuleSet) -> Result<bool> {
    let mut rereading = Rereading::new(&writer.store, held.source, &held.history, rules);
    let mut has_changed = false;
    while let Some(reports) = rereading.next_batch().await? {
        writer.replace_reports(&reports).await?;
        has_changed |= !reports.is_empty();
    }
    Ok(has_changed)
}

/// Goes through a source's stored excerpts with some rules.
pub struct Rereading<'r> {
    store: &'r Store,
    history: &'r History,
    rules: &'r RuleSet,
    after: BuildId,
}

impl<'r> Rereading<'r> {
    pub fn new(store: &'r Store, source: SourceId, history: &'r History, rules: &'r RuleSet) -> Self {
        Self { store, history, rules, after: *BuildId::all_of(source).start() }
    }

    /// The reports that come out differently, among the next few hundred. `None` at the end.
    pub async fn next_batch(&mut self) -> Result<Option<Vec<(BuildId, Report)>>> {
        let inspections = self.store.inspections_after(self.after, 500).await?;
        let Some((last, ..)) = inspections.last() else { return Ok(None) };
        self.after = *last;
        let changed = inspections.iter().filter_map(|(id, builder, found)| {
            Some((*id, reread(found, self.history.builder_name(*builder), self.rules)?))
        });
        Ok(Some(changed.collect()))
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
