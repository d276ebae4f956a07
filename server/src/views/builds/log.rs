//! A log's excerpt, folded so that the error is what shows first.

use fleetwatch_app::model::{LogLine, LogPart, LogView};
use fleetwatch_triage::{
    facts::{Excerpt, Log, LogState},
    logs::{LAST_LINES, is_progress},
};
use itertools::Itertools;

/// So many lines stay in view before a finding, and after it.
const BEFORE: u64 = 3;
const AFTER: u64 = 16;

pub fn log_view(title: String, buildbot: Option<String>, log: &Log, excerpt: Option<&Excerpt>) -> LogView {
    let caveat = match (log.state, excerpt) {
        (LogState::Pruned, _) => Some("Buildbot had deleted this log before fleetwatch could read it."),
        (_, None) => Some("The excerpt has expired. These are the lines that mattered."),
        (LogState::Cut, _) => Some("This log was cut: it is too long, so only its start and its end were read."),
        (LogState::Partial, _) => Some("Only part of this long log was needed, and read."),
        (LogState::Whole, _) => None,
    };
    let findings = log.findings.iter().map(|finding| (finding.line, finding.text.clone()));
    let findings = findings.sorted().dedup_by(|a, b| a.0 == b.0).collect_vec();
    let lines = excerpt.map_or(&findings, |excerpt| &excerpt.0).iter().skip_while(|(_, text)| text.is_empty());
    let lines = lines.map(|(number, text)| LogLine {
        number: *number,
        text: text.replace('\r', "\n"),
        note: log.findings.iter().find(|finding| finding.line == *number).map(|finding| match finding.rule.as_str() {
            LAST_LINES => "No rule fits. This is one of the last lines that say something.".to_owned(),
            rule => format!("Rule {rule}"),
        }),
    });
    let runs = lines.chunk_by(|line| is_folded(line, log));
    let parts = runs.into_iter().map(|(is_folded, lines)| {
        let lines = lines.collect_vec();
        LogPart { is_folded: is_folded && lines.len() > 1, lines }
    });
    LogView { title, buildbot, caveat, parts: parts.collect() }
}

fn is_folded(line: &LogLine, log: &Log) -> bool {
    let Some(lead) = log.findings.first() else { return is_progress(&line.text) };
    let is_near = |finding: u64| (finding.saturating_sub(BEFORE)..=finding + AFTER).contains(&line.number);
    let is_in_view = line.number + BEFORE >= lead.line && log.findings.iter().any(|finding| is_near(finding.line));
    let is_later_section = log.section.is_some() && line.number > log.section_lines[1] && log.section_lines[1] > 0;
    line.note.is_none() && (!is_in_view || is_later_section || is_progress(&line.text))
}
