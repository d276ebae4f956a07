//! Reads a failed step's logs, but for the stretches that are proved to hold nothing. Volunteers run the master.

use fleetwatch_triage::{
    Doubt,
    facts::{Excerpt, Log, LogState, Reproduction, Step},
    logs::{LogReader, Reading, Setting, is_vague},
};
use itertools::Itertools;

use super::{
    Effort, Error, Inspector,
    log_text::{LINES_PER_REQUEST, MOST_LINES, Parts, stream},
    numbered_lines,
    wire::{LogFormat, RemoteLog, text},
};

/// A log this short costs one request.
const SHORT_LOG: u64 = LINES_PER_REQUEST;
const MOST_OTHER_LOGS: usize = 3;

pub struct ReadLog {
    pub log: Log,
    pub excerpt: Excerpt,
    pub reproduction: Reproduction,
}

/// The logs of one failed step.
pub struct StepLogs<'a> {
    inspector: &'a Inspector<'a>,
    step: &'a Step,
}

impl<'a> StepLogs<'a> {
    pub fn new(inspector: &'a Inspector<'a>, step: &'a Step) -> Self {
        Self { inspector, step }
    }

    /// Most telling first. `None` if it takes more effort than is allowed.
    pub async fn read(&self, id: u64) -> Result<Option<Vec<ReadLog>>, Error> {
        let mut logs = self.inspector.client.logs(id).await?;
        logs.retain(|log| log.format != LogFormat::Html && log.name != "preamble" && !log.name.starts_with("warnings"));
        let stdio = logs.extract_if(.., |log| log.is_stdio()).next();
        let mut read = Vec::new();
        match &stdio {
            Some(stdio) if stdio.num_lines > SHORT_LOG && self.inspector.effort == Effort::Brief => return Ok(None),
            Some(stdio) if stdio.num_lines > SHORT_LOG => read.push(self.read_long_log(stdio).await?),
            Some(stdio) => read.push(self.read_log(stdio, Parts::whole(stdio)).await?),
            None => {}
        }
        if read.iter().flat_map(|one| &one.log.findings).all(is_vague) {
            read.extend(self.read_others(logs.iter()).await?);
        }
        Ok(Some(read))
    }

    /// Leaves out the tests and commands that printed nothing, unless the log then fails to show what went wrong.
    async fn read_long_log(&self, log: &RemoteLog) -> Result<ReadLog, Error> {
        if log.num_lines > MOST_LINES {
            return self.read_log(log, Parts::whole(log)).await;
        }
        let numbered = numbered_lines::find(self.inspector.client, log).await?;
        let read = self.read_log(log, Parts::without(log, numbered)).await?;
        let findings = &read.log.findings;
        let is_only_listed =
            findings.iter().any(|finding| finding.rule == "lit-summary" || finding.rule == "listed-test");
        if read.log.state == LogState::Partial && (is_only_listed || findings.iter().all(is_vague)) {
            return self.read_log(log, Parts::whole(log)).await;
        }
        Ok(read)
    }

    async fn read_others(&self, logs: impl Iterator<Item = &RemoteLog>) -> Result<Vec<ReadLog>, Error> {
        let mut read = Vec::new();
        for log in logs.take(MOST_OTHER_LOGS).collect_vec() {
            read.push(self.read_log(log, Parts::whole(log)).await?);
        }
        Ok(read)
    }

    async fn read_log(&self, log: &RemoteLog, parts: Parts) -> Result<ReadLog, Error> {
        let setting = Setting { builder: Some(self.inspector.builder), baseline: None };
        let mut reader = LogReader::new(self.inspector.rules, setting);
        let fetched = stream(self.inspector.client, log, parts, &mut reader).await?;
        let mut reading = reader.finish();
        let mut usual = Vec::new();
        if let Some(doubtful) = reading.findings.first().filter(|first| first.doubt == Some(Doubt::NotShownFatal)) {
            let baseline = self.inspector.baselines.of(self.inspector, &self.step.name, doubtful).await?;
            if baseline.has(&doubtful.text) {
                let setting = Setting { baseline: Some(&baseline), ..setting };
                let again = LogReader::reread(self.inspector.rules, setting, &reading.excerpt);
                usual = baseline.lines_in(&reading.excerpt);
                reading = Reading { findings: again.findings, ..reading };
            }
        }
        let command = reading.reproduction.command.or(fetched.command);
        Ok(ReadLog {
            reproduction: Reproduction { command, ..reading.reproduction },
            excerpt: reading.excerpt,
            log: Log {
                step: self.step.number,
                name: text(&log.name),
                slug: text(&log.slug),
                lines: log.num_lines,
                state: fetched.state,
                section: reading.section,
                section_lines: reading.section_lines,
                findings: reading.findings,
                failed_tests: reading.more_tests,
                usual,
            },
        })
    }
}
