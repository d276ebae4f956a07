//! `fleetwatch sync`, with its progress bar.

use anyhow::{Result, bail};
use fleetwatch_triage::{Span, text::count};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::{print, stop_signal};
use crate::{
    config::Config,
    running,
    service::Service,
    snapshot::{Publisher, SourceState},
};

pub async fn run(config: Config) -> Result<()> {
    let stopped = stop_signal()?;
    let service = Service::open(config.into()).await?;
    let outcome = tokio::select! {
        outcome = running::sync(&service) => outcome,
        outcome = show_progress(&service.publisher, service.config.backfill) => outcome,
        () = stopped => Err(anyhow::anyhow!("stopped; the next sync goes on from here")),
    };
    service.store.close().await;
    outcome?;
    for state in &service.publisher.snapshot().sources {
        let open = state.held.incidents.open().filter(|incident| incident.is_breakage()).count();
        let builders = count(state.held.history.tracks.len(), "builder");
        print(format_args!("{} is up to date: {builders}, {}\n", state.source.name, count(open, "open incident")))?;
    }
    Ok(())
}

async fn show_progress(publisher: &Publisher, backfill: Span) -> Result<()> {
    let bars = MultiProgress::new();
    let style = ProgressStyle::with_template("{prefix} {bar:30} {percent:>3}% {msg} [{elapsed}]")?;
    let new_bar = |state: &SourceState| {
        let bar = ProgressBar::new(1).with_style(style.clone()).with_prefix(state.source.name.clone());
        bars.add(bar.with_finish(indicatif::ProgressFinish::AndClear))
    };
    let mut snapshots = publisher.subscribe();
    let mut most_unread = vec![0; publisher.snapshot().sources.len()];
    let shown: Vec<_> = publisher.snapshot().sources.iter().map(|state| new_bar(state)).collect();
    while snapshots.changed().await.is_ok() {
        for ((state, bar), most) in publisher.snapshot().sources.iter().zip(&shown).zip(&mut most_unread) {
            let progress = &state.held.progress;
            let unread = state.activity.unread_logs as u64;
            let reached = progress.builds_reach.map_or(Span(0), |reach| progress.clock - reach);
            *most = unread.max(*most);
            let (message, done, all) = if progress.older_builds > 0 && reached < backfill {
                (format!("build results, {reached} back"), reached.0.max(0) as u64, backfill.0 as u64)
            } else {
                (format!("logs, {} to go", count(unread as usize, "build")), *most - unread, *most)
            };
            bar.set_length(all);
            bar.set_position(done);
            bar.set_message(message);
        }
    }
    bail!("snapshots have stopped coming")
}
