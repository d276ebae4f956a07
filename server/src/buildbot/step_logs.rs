//! Reads as little of a failed step's logs as shows what ended it. Volunteers run the master, and logs run to 10 MB.

use fleetwatch_triage::{
    Doubt, Kind,
    facts::{Excerpt, Log, LogState, Reproduction, Step},
    logs::{LogReader, Reading, Setting, Why, is_vague},
    symptoms::Symptom,
};
use itertools::Itertools;

use super::{
    Effort, Error, Inspector,
    log_text::{MOST_LINES, Parts, stream},
    passing_tests,
    wire::{LogFormat, RemoteLog, text},
};

/// A log this short costs one request, however much of it is read.
const SHORT_LOG: u64 = 3000;
const TAIL: u64 = 500;
/// Enough for the end of a log that lists thousands of failed tests.
const LONG_TAIL: u64 = 10_000;
/// A failure that goes on is looked for within so many lines of where it was.
const MARGIN: u64 = 1000;
const MOST_OTHER_LOGS: usize = 3;

pub struct ReadLog {
    pub log: Log,
    pub excerpt: Excerpt,
    pub reproduction: Reproduction,
    /// Whether a test printed machine trouble, which counts only if other tests print it too.
    has_unconfirmed_trouble: bool,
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
    pub async fn read(&self, id: u64, all: &[Step]) -> Result<Option<Vec<ReadLog>>, Error> {
        let mut logs = self.inspector.client.logs(id).await?;
        logs.retain(|log| log.format != LogFormat::Html && log.name != "preamble" && !log.name.starts_with("warnings"));
        let stdio = logs.extract_if(.., |log| log.is_stdio()).next();
        let mut read = Vec::new();
        match &stdio {
            Some(stdio) if stdio.num_lines > SHORT_LOG => {
                let glance = self.glance(stdio, &logs).await?;
                if self.is_enough(&glance, all) {
                    return Ok(Some(glance));
                }
                if self.inspector.effort == Effort::Brief {
                    return Ok(None);
                }
                read.push(self.read_long_log(stdio).await?);
            }
            Some(stdio) => read.push(self.read_log(stdio, Parts::whole(stdio)).await?),
            None => {}
        }
        if read.iter().flat_map(|one| &one.log.findings).all(is_vague) {
            read.extend(self.read_others(logs.iter()).await?);
        }
        Ok(Some(read))
    }

    /// The logs of the first failed tests, the end of `stdio`, and the places where the builder failed last time.
    async fn glance(&self, stdio: &RemoteLog, others: &[RemoteLog]) -> Result<Vec<ReadLog>, Error> {
        let places = self.earlier_logs().find(|log| log.name == stdio.name).map(landmarks).unwrap_or_default();
        let mut end = self.read_log(stdio, Parts::around(stdio, &places, MARGIN, TAIL)).await?;
        if end.log.findings.iter().any(|finding| finding.rule == "listed-test") {
            end = self.read_log(stdio, Parts::around(stdio, &places, MARGIN, LONG_TAIL)).await?;
        }
        let mut read = Vec::new();
        if end.log.findings.first().is_some_and(|first| first.test.is_some()) {
            read = self.read_others(others.iter().filter(|log| log.is_of_one_test())).await?;
        }
        read.push(end);
        Ok(read)
    }

    /// Leaves out the tests that passed, unless the log then fails to show what went wrong.
    async fn read_long_log(&self, log: &RemoteLog) -> Result<ReadLog, Error> {
        if log.num_lines > MOST_LINES {
            return self.read_log(log, Parts::whole(log)).await;
        }
        let passing = passing_tests::find(self.inspector.client, log).await?;
        let read = self.read_log(log, Parts::without(log, passing)).await?;
        let findings = &read.log.findings;
        let is_only_listed =
            findings.iter().any(|finding| finding.rule == "lit-summary" || finding.rule == "listed-test");
        if read.log.state == LogState::Partial && (is_only_listed || findings.iter().all(is_vague)) {
            return self.read_log(log, Parts::whole(log)).await;
        }
        Ok(read)
    }

    fn is_enough(&self, glance: &[ReadLog], all: &[Step]) -> bool {
        let logs = || glance.iter().map(|one| &one.log);
        let has_trouble = logs().flat_map(|log| &log.findings).any(|finding| finding.kind.is_machine());
        let shows_tests_output = glance.len() > 1;
        if shows_tests_output && !has_trouble && !glance.iter().any(|one| one.has_unconfirmed_trouble) {
            return true;
        }
        let Some(earlier) = self.inspector.earlier else { return false };
        let red_steps =
            |steps: &[Step]| steps.iter().filter(|step| step.is_red()).map(|step| step.number).collect_vec();
        let now = Symptom::in_logs(logs(), &logs().flat_map(|log| &log.findings).collect_vec());
        let earlier_findings = self.earlier_logs().flat_map(|log| &log.findings).collect_vec();
        let before = Symptom::in_logs(self.earlier_logs(), &earlier_findings);
        red_steps(&earlier.steps) == red_steps(all)
            && logs().find_map(|log| log.section.as_ref()) == self.earlier_logs().find_map(|log| log.section.as_ref())
            && Symptom::are_the_same(&now, &before)
    }

    fn earlier_logs(&self) -> impl Iterator<Item = &Log> {
        self.inspector.earlier.iter().flat_map(|report| &report.logs).filter(|log| log.step == self.step.number)
    }

    async fn read_others(&self, logs: impl Iterator<Item = &RemoteLog>) -> Result<Vec<ReadLog>, Error> {
        let mut read = Vec::new();
        for log in logs.take(MOST_OTHER_LOGS).collect_vec() {
            read.push(self.read_log(log, Parts::around(log, &[0], SHORT_LOG, TAIL)).await?);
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
            has_unconfirmed_trouble: reading
                .set_aside
                .iter()
                .any(|aside| aside.why == Why::PrintedByTest && is_grave(aside.kind)),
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

fn is_grave(kind: Kind) -> bool {
    matches!(kind, Kind::Disk | Kind::Device | Kind::Memory)
}

/// The lines of a log that its verdict rested on. Failed tests need none, since they are listed at the end.
fn landmarks(log: &Log) -> Vec<u64> {
    let section = log.section_lines.into_iter().filter(|_| log.section.is_some());
    let lead = log.findings.first().filter(|lead| lead.test.is_none() || lead.kind.is_machine());
    section.chain(lead.map(|lead| lead.line)).collect()
}
