//! Keeps a source's data in memory, verdicts included, equal to what is stored.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use fleetwatch_triage::{
    Span, Time,
    facts::{Build, Purpose, SourceId, StillToCome},
    incidents::{Changes, Judge},
    slowdowns::{Finder, Slowdown},
    status,
};
use tokio::{task::JoinError, time::Instant};

use super::{
    judging::{archive_period, revisions},
    timekeeping::{latest_believable, newest_event},
};
use crate::{
    clock,
    config::{Config, Source},
    snapshot::{Activity, Publisher},
    store::{Batch, Progress, SourceData, Writer},
};

pub struct Recorder {
    held: SourceData,
    config: Arc<Config>,
    writer: Writer,
    publisher: Publisher,
    activity: Activity,
    /// Whether facts have come in since history was last judged.
    unjudged: bool,
    judge: Judge,
    slowdown_finder: Finder,
    /// Whether the master has restarted so lately that workers are still finding it again.
    master_is_settling: bool,
    /// Up to when the source's silence has been counted.
    listened_until: Instant,
}

impl Recorder {
    pub async fn open(config: Arc<Config>, source: SourceId, writer: Writer, publisher: Publisher) -> Result<Self> {
        let mut held = writer.store.source_data(source).await?;
        // Until backfill has had a look: the settings may now ask for more history.
        held.progress.backfilling = true;
        let mut recorder = Self {
            activity: Activity { trouble: None, ..publisher.state(source).activity },
            master_is_settling: held.progress.error.is_some(),
            held,
            config,
            writer,
            publisher,
            unjudged: true,
            judge: Judge::default(),
            slowdown_finder: Finder::default(),
            listened_until: Instant::now(),
        };
        if !recorder.activity.loaded {
            recorder.publish();
        }
        if recorder.held.progress.clock > latest_believable() {
            let newest = newest_event(&recorder.held.history).unwrap_or_else(clock::now);
            recorder.advance(|progress| progress.clock = newest).await?;
        }
        Ok(recorder)
    }

    pub fn held(&self) -> &SourceData {
        &self.held
    }

    /// Takes in the settings that say what is watched, which may have changed since history was stored.
    pub async fn watch(&mut self, source: &Source) -> Result<()> {
        let branches =
            self.held.progress.branches.found_among(&source.branches, self.held.history.scheduled_branches());
        self.advance(|progress| {
            progress.branches = branches;
            if progress.watched_builders != source.builders {
                progress.watched_builders = source.builders.clone();
                // The builds of builders that were left out have to be fetched now.
                progress.older_builds = progress.build_cursor();
                progress.builds_reach = None;
                progress.still_to_come = StillToCome::OlderBuilds;
            }
        })
        .await
    }

    /// Stores a batch with the progress that `advance` makes, and only then believes either.
    pub async fn commit(&mut self, mut batch: Batch, advance: impl FnOnce(&mut Progress)) -> Result<()> {
        let mut progress = self.held.progress.clone();
        // A pass that proves real was counted as one all along, and may be months old.
        let inspected = batch.inspections.iter().map(|(build, _)| build).filter(|build| !build.passed());
        let changed = batch.builds.iter().chain(inspected);
        for finished in changed.filter_map(Build::finished) {
            progress.mark_unjudged(finished);
        }
        let events = batch.builds.iter().map(Build::latest_event).chain(batch.commits.iter().map(|commit| commit.seen));
        progress.move_clock(events.filter(|time| *time <= latest_believable()).max());
        if progress.clock.floor(Span::DAY) > self.held.progress.clock {
            // A day's totals are stored once it has ended.
            progress.mark_unjudged(self.held.progress.clock);
        }
        let scheduled = || {
            batch.builds.iter().filter(|build| build.head.purpose == Purpose::Scheduled).map(|build| &build.head.branch)
        };
        if scheduled().any(|branch| *branch != progress.branches.main) {
            let all = self.held.history.scheduled_branches().chain(scheduled());
            progress.branches = progress.branches.found_among(&progress.branches.settings, all);
        }
        advance(&mut progress);
        if progress.branches != self.held.progress.branches {
            progress.mark_unjudged(Time(0));
            self.start_afresh();
        }
        progress.review_what_is_to_come(self.config.backfill);
        if batch.is_empty() && progress == self.held.progress {
            return Ok(());
        }
        self.writer.write(&self.held, &mut batch, &progress).await?;
        self.unjudged |= batch.has_facts() || progress.still_to_come != self.held.progress.still_to_come;
        batch.apply(&mut self.held);
        self.held.set_progress(progress);
        Ok(())
    }

    pub async fn advance(&mut self, advance: impl FnOnce(&mut Progress)) -> Result<()> {
        self.commit(Batch::default(), advance).await
    }

    /// For after stored reports have been rewritten.
    pub async fn reload_history(&mut self) -> Result<()> {
        self.held.history = self.writer.store.source_data(self.held.source).await?.history;
        Ok(())
    }

    pub fn publish(&self) {
        self.publisher.publish(&self.held, self.activity.clone());
    }

    /// Counts a poll that the master answered, although it gave no data.
    pub fn count_poll(&mut self) {
        self.activity.polls += 1;
    }

    pub fn set_master_is_settling(&mut self, is_settling: bool) {
        self.unjudged |= is_settling != self.master_is_settling;
        self.master_is_settling = is_settling;
    }

    /// Judges what a poll brought, records how it ended, and publishes both.
    pub async fn finish_poll(&mut self, error: Option<String>, imposed_interval: Option<Duration>) -> Result<()> {
        self.keep_time(error.is_none()).await?;
        self.judge_the_time_that_was_missed().await?;
        self.judge().await?;
        self.activity.polls += u64::from(error.is_none());
        self.advance(|progress| {
            progress.last_success = if error.is_none() { Some(clock::now()) } else { progress.last_success };
            progress.error = error;
            progress.rate_limit = imposed_interval.map(|interval| (60.0 / interval.as_secs_f64()).round() as u32);
        })
        .await?;
        self.publish();
        Ok(())
    }

    /// Judges what backfill has brought so far, and publishes that.
    pub async fn show_backfill(&mut self) -> Result<()> {
        self.judge().await?;
        let held = &self.held;
        self.activity.unread_logs = self.writer.store.count_uninspected(held.source, held.progress.epoch).await?;
        self.publish();
        Ok(())
    }

    pub async fn finish_backfill(&mut self) -> Result<()> {
        self.activity.unread_logs = 0;
        self.advance(|progress| progress.backfilling = false).await?;
        // What is open now gets its first verdict.
        self.unjudged = true;
        self.judge().await?;
        self.publish();
        Ok(())
    }

    /// Time passes for a master that answers and has no news, so that what is stuck on it comes to count as stalled.
    async fn keep_time(&mut self, has_answered: bool) -> Result<()> {
        let listened = Duration::from_secs(self.listened_until.elapsed().as_secs());
        self.listened_until += listened;
        let before = self.held.history.now;
        let newest = newest_event(&self.held.history);
        let advance = |progress: &mut Progress| {
            if has_answered {
                progress.silence = Span(progress.silence.0 + Span::from(listened).0).min(clock::now() - progress.clock);
            }
            progress.move_clock(newest);
        };
        self.advance(advance).await?;
        self.unjudged |= self.held.history.now != before;
        Ok(())
    }

    /// Brings recent verdicts, incidents and totals up to date. It does nothing if no fact has changed.
    pub async fn judge(&mut self) -> Result<()> {
        let notes = self.publisher.snapshot().notes.clone();
        if let Some(from) = notes.corrected_since(self.held.source, self.held.progress.corrections_version) {
            self.start_afresh();
            self.advance(|progress| {
                progress.mark_unjudged(from);
                progress.corrections_version = notes.version;
            })
            .await?;
        }
        if !self.unjudged {
            return Ok(());
        }
        let period = self.held.revised_from()..Time::END;
        // Once a day, and while backfill brings in what is too old to hold.
        if self.judge.period() != &period || self.held.progress.backfilling {
            self.held.forget_the_old();
        }
        let held = self.held.clone();
        let mut judge = std::mem::take(&mut self.judge);
        let config = self.config.clone();
        let judging = move || (revisions(&mut judge, &held, &notes, &config.layout, period), judge);
        let (batch, judge) = self.set_aside_a_panic(tokio::task::spawn_blocking(judging).await);
        if judge.has_set_aside() {
            self.activity.judging_error = Some("its log says where".to_owned());
        }
        let is_older = archive_period(&self.held).is_some();
        self.commit(batch, |progress| progress.unjudged_from = progress.unjudged_from.filter(|_| is_older)).await?;
        self.update_states().await?;
        self.find_slowdowns().await?;
        self.judge = judge;
        self.unjudged = false;
        self.writer.expire_excerpts(self.held.source, self.held.progress.clock - self.config.keep_excerpts).await
    }

    /// Judges the oldest stretch that has changed and is too old for [`Self::judge`].
    pub async fn judge_archive(&mut self) -> Result<()> {
        let Some(period) = archive_period(&self.held) else { return Ok(()) };
        let past = self.writer.store.source_data_around(self.held.source, period.clone()).await?;
        let notes = self.publisher.snapshot().notes.clone();
        let end = period.end;
        let config = self.config.clone();
        let judging = move || revisions(&mut Judge::default(), &past, &notes, &config.layout, period);
        let batch = self.set_aside_a_panic(tokio::task::spawn_blocking(judging).await);
        self.start_afresh();
        self.commit(batch, |progress| progress.unjudged_from = Some(end)).await
    }

    /// After weeks without a poll, history is judged in order, so that incidents which are still open keep their ids.
    async fn judge_the_time_that_was_missed(&mut self) -> Result<()> {
        // Backfill works from new to old, and judges what it has brought when it ends.
        let progress = &self.held.progress;
        if progress.still_to_come != StillToCome::Nothing || progress.lacks_results(self.config.backfill) {
            return Ok(());
        }
        while archive_period(&self.held).is_some() {
            self.judge_archive().await?;
        }
        Ok(())
    }

    /// The verdicts stay as they were, while polls, builders' states and their alerts go on.
    fn set_aside_a_panic<T: Default>(&mut self, judged: Result<T, JoinError>) -> T {
        self.activity.judging_error = judged.as_ref().err().map(ToString::to_string);
        judged.inspect_err(|error| tracing::error!("verdicts could not be revised: {error}")).unwrap_or_default()
    }

    /// Makes the next round take up all that is held.
    fn start_afresh(&mut self) {
        self.judge = Judge::default();
        self.unjudged = true;
    }

    /// Works out each builder's state from the new verdicts, and the incidents of workers that run no builds.
    async fn update_states(&mut self) -> Result<()> {
        self.held.update_statuses();
        let mut incidents = status::absences(&self.held.history, &self.held.statuses, &self.held.incidents);
        // A worker that has yet to find the master again is not stalled.
        incidents.retain(|incident| !self.master_is_settling || self.held.incidents.get(incident.id).is_some());
        self.commit(Batch { judged: Changes { incidents, ..Changes::default() }, ..Batch::default() }, |_| ()).await
    }

    async fn find_slowdowns(&mut self) -> Result<()> {
        let held = &self.held;
        // Part of a history would show slowdowns that the whole of it does not.
        if held.progress.lacks_results(self.config.backfill) {
            return Ok(());
        }
        let found = self.slowdown_finder.revise(&held.history, &held.slowdowns, held.revised_from());
        self.store_slowdowns(found).await
    }

    pub async fn store_slowdowns(&mut self, all: Vec<Slowdown>) -> Result<()> {
        let slowdowns = (all != *self.held.slowdowns).then_some(all);
        self.commit(Batch { slowdowns, ..Batch::default() }, |_| ()).await
    }
}
