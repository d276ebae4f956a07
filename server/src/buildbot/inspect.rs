//! Fetches a build's steps, and has the logs of those that failed it read.

use fleetwatch_triage::{
    Outcome,
    facts::{Inspection, Report, Step},
    logs::RuleSet,
    symptoms::{Stage, failing_steps, short_passes},
};
use itertools::Itertools;

use super::{Baselines, Client, Error, log_text, step_logs::StepLogs, wire::RemoteStep};

const MOST_STEPS: usize = 200;
const MOST_STEPS_READ: usize = 4;

/// What is needed to inspect one build.
pub struct Inspector<'a> {
    pub client: &'a Client,
    pub rules: &'a RuleSet,
    pub baselines: &'a Baselines,
    pub builder: &'a str,
    /// Buildbot's id for the builder's last pass before it.
    pub last_pass: Option<u32>,
    pub effort: Effort,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// Gives up rather than fetch a long log.
    Brief,
    Thorough,
}

impl Inspector<'_> {
    /// `None` if it takes more effort than is allowed. If only the logs are refused, the report says so.
    pub async fn inspect(&self, build: u32, outcome: Outcome) -> Result<Option<Inspection>, Error> {
        let mut found = Inspection::default();
        match self.fill_in(build, outcome, &mut found).await {
            Ok(is_done) => Ok(is_done.then_some(found)),
            // A proxy also answers 404, so nothing is taken to be gone while the master still lists the build.
            Err(Error::NotFound) if self.client.glance_at(&[build]).await?.is_empty() => {
                Ok(Some(Inspection::default()))
            }
            Err(error) if outcome.is_green() || error.asks_for_patience() => Err(error),
            Err(error) => {
                // This fails too if the whole master is down, which is another matter.
                self.client.glance_at(&[build]).await?;
                let report =
                    Report { steps: found.report.steps, unreadable: Some(why_unreadable(&error)), ..Report::default() };
                Ok(Some(Inspection { report, excerpts: Vec::new() }))
            }
        }
    }

    async fn fill_in(&self, build: u32, outcome: Outcome, found: &mut Inspection) -> Result<bool, Error> {
        let mut remote = self.client.steps(build).await?;
        remote.sort_by_key(|step| step.number);
        remote.truncate(MOST_STEPS);
        let steps = self.steps(build, outcome, &remote).await?;
        found.report.steps = steps.clone();
        let remote_of = |step: &Step| &remote[remote.partition_point(|other| other.number < step.number)];
        let id_of = |step: &Step| remote_of(step).stepid;
        let wanted = match outcome {
            // The result code says all there is to know.
            Outcome::Retry => Vec::new(),
            outcome if outcome.is_green() => short_passes::troubled_steps(&steps).collect(),
            _ => failing_steps(&steps).collect(),
        };
        let report = &mut found.report;
        report.failed_children = wanted.first().map(|step| remote_of(step).failed_children()).unwrap_or_default();
        if !report.failed_children.is_empty() {
            return Ok(true);
        }
        for step in wanted.iter().take(MOST_STEPS_READ) {
            let Some(logs) = StepLogs::new(self, step).read(id_of(step)).await? else { return Ok(false) };
            for read in logs {
                report.reproduction.configure = report.reproduction.configure.take().or(read.reproduction.configure);
                report.reproduction.command = report.reproduction.command.take().or(read.reproduction.command);
                report.logs.push(read.log);
                found.excerpts.push(read.excerpt);
            }
            // An annotated step's log holds all that its sub-steps repeat. Other steps matter for their failed tests.
            let is_annotated = report.logs.iter().any(|log| log.section.is_some());
            if is_annotated || report.findings().next().is_some_and(|first| first.test.is_none()) {
                break;
            }
        }
        let is_worth_reproducing = report.findings().next().is_some_and(|first| !first.kind.is_machine());
        let mut before =
            steps.iter().rev().filter(|step| wanted.first().is_some_and(|failed| step.number < failed.number));
        if let Some(step) = before.find(|step| Stage::named(&step.name) == Some(Stage::Configure))
            && is_worth_reproducing
            && report.reproduction.configure.is_none()
        {
            report.reproduction.configure = log_text::command_of(self.client, id_of(step)).await?;
        }
        Ok(true)
    }

    /// The API does not say which red steps fail a build, but the build's summary quotes only those that may.
    async fn steps(&self, build: u32, outcome: Outcome, remote: &[RemoteStep]) -> Result<Vec<Step>, Error> {
        let mut steps = remote.iter().map(RemoteStep::step).collect_vec();
        let red = steps.iter().positions(Step::is_red).collect_vec();
        let went_on = red.iter().skip(1).any(|later| remote[*later].began_after(&remote[red[0]]));
        if !went_on || outcome != Outcome::Failure {
            return Ok(steps);
        }
        let Some(build) = self.client.glance_at(&[build]).await?.pop() else { return Ok(steps) };
        let first_quoted = red.iter().position(|place| build.quotes(&remote[*place]));
        for place in &red[..first_quoted.unwrap_or(0)] {
            steps[*place].tolerated = true;
        }
        Ok(steps)
    }
}

fn why_unreadable(error: &Error) -> String {
    match error {
        // Its usual text doubts the master's address, which has just worked.
        Error::NotFound => "it answered 404 Not Found".to_owned(),
        other => other.to_string(),
    }
}
