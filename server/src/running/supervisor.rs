//! Keeps tasks alive.

use std::{convert::Infallible, time::Duration};

use anyhow::Result;
use tokio::{task::JoinSet, time::sleep};

const RESTART_AFTER: Duration = Duration::from_secs(1);

/// Runs a task for ever, starting it afresh after an error or a panic.
pub async fn supervise<Task>(name: &'static str, start: impl Fn() -> Task, report: impl Fn(&anyhow::Error))
where
    Task: Future<Output = Result<Infallible>> + Send + 'static,
{
    let mut last = String::new();
    loop {
        let mut task = JoinSet::new();
        task.spawn(start());
        let error = match task.join_next().await {
            Some(Ok(Err(error))) => error,
            Some(Err(panic)) => panic.into(),
            None => return,
        };
        let reason = format!("{error:#}");
        if reason != last {
            tracing::error!("{name} failed and will start again: {reason}");
            last = reason;
        }
        report(&error);
        sleep(RESTART_AFTER).await;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    };

    use super::*;

    #[tokio::test]
    async fn a_task_that_panics_is_reported_and_started_again() {
        let starts = Arc::new(AtomicUsize::new(0));
        let (reports, mut reported) = tokio::sync::mpsc::unbounded_channel();
        let start = move || {
            let is_first = starts.fetch_add(1, Ordering::SeqCst) == 0;
            async move { if is_first { panic!("on purpose") } else { anyhow::bail!("second run") } }
        };
        tokio::spawn(supervise("testing", start, move |error| _ = reports.send(error.to_string())));
        assert!(reported.recv().await.unwrap().contains("on purpose"));
        assert_eq!(reported.recv().await.unwrap(), "second run");
    }
}
