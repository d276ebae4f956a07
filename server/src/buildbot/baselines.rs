//! Fetches what a step prints when it passes, and remembers it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fleetwatch_triage::{
    Finding, Outcome,
    logs::{Baseline, LogReader},
};
use foldhash::HashMap;

use super::{
    Error, Inspector,
    log_text::{Parts, stream},
};

/// A pass prints a line at about the place where the failure did, or else near its end.
const MARGIN: u64 = 4000;
const TAIL: u64 = 1000;

/// For each builder and step, the last baseline that was fetched.
#[derive(Default)]
pub struct Baselines(Mutex<HashMap<(String, String), Remembered>>);

#[derive(Clone)]
struct Remembered {
    pass: u32,
    baseline: Arc<Baseline>,
}

impl Baselines {
    /// A baseline that settles whether passes print `doubtful` too. It is empty if there is no pass to ask.
    pub(super) async fn of(
        &self,
        inspector: &Inspector<'_>,
        step: &str,
        doubtful: &Finding,
    ) -> Result<Arc<Baseline>, Error> {
        let key = (inspector.builder.to_owned(), step.to_owned());
        let remembered = self.lock().get(&key).cloned();
        if let Some(Remembered { pass, baseline }) = remembered
            && (Some(pass) == inspector.last_pass || baseline.has(&doubtful.text))
        {
            return Ok(baseline);
        }
        let Some(pass) = inspector.last_pass else { return Ok(Arc::default()) };
        let baseline = match read_pass(inspector, pass, step, doubtful.line).await {
            // The failure's own log is readable, and the next failure asks for the pass again.
            Err(Error::NotFound) => return Ok(Arc::default()),
            read => Arc::new(read?),
        };
        self.lock().insert(key, Remembered { pass, baseline: baseline.clone() });
        Ok(baseline)
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<(String, String), Remembered>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn read_pass(inspector: &Inspector<'_>, pass: u32, name: &str, near_line: u64) -> Result<Baseline, Error> {
    let Inspector { client, rules, builder, .. } = *inspector;
    let mut reader = LogReader::of_pass(rules, Some(builder));
    let steps = client.steps(pass).await?;
    // A step that only warned may have had the very trouble that is in question.
    let same = steps.iter().find(|remote| {
        let step = remote.step();
        step.name == name && step.outcome == Some(Outcome::Success)
    });
    if let Some(step) = same
        && let Some(log) = client.logs(step.stepid).await?.iter().find(|log| log.is_stdio())
    {
        stream(client, log, Parts::around(log, &[near_line], MARGIN, TAIL), &mut reader).await?;
    }
    Ok(reader.into_baseline())
}
