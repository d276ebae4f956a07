//! A builder's page.

use std::{collections::HashMap, ops::Range, sync::Arc};

use anyhow::Result;
use fleetwatch_app::model::{BuilderPage, Link, Pace, Readiness, ReportCard, WorkerRow};
use fleetwatch_triage::{
    Cause, Span, Time, Window,
    capacity::{Capacity, capacities},
    facts::{Build, Commit, Epoch, Worker},
    incidents::Judgements,
};
use itertools::Itertools;

use super::readiness;
use crate::{
    ranges::{length, merged, overlap},
    store::{Judged, SourceData, Store, Subject},
    views::{
        base::{BuilderRef, Lens},
        builds::{build, reasons::evidence, verdict},
        figures::{period_stats, period_stats::PeriodStats, recurrence, slowdowns},
        present::{silences, summary},
    },
};

const BUILDS_PER_PAGE: usize = 50;
/// An epoch and a number that every build is below.
const NEWEST: (Epoch, u32) = (Epoch(u16::MAX), 0);

/// Lists the builds below the epoch and number `before`.
pub async fn page(
    lens: Lens<'_>,
    store: &Store,
    builder: BuilderRef<'_>,
    window: Window,
    before: Option<(Epoch, u32)>,
) -> Result<BuilderPage> {
    let BuilderRef { state, track, .. } = builder;
    let Judged { mut builds, judgements } = match before {
        None if track.builds().len() > BUILDS_PER_PAGE => {
            let builds = track.latest(BUILDS_PER_PAGE + 1).iter().rev().cloned().collect();
            Judged { builds, judgements: state.held.judgements.clone() }
        }
        _ => stored_builds(lens, store, builder, before.unwrap_or(NEWEST), BUILDS_PER_PAGE + 1).await?,
    };
    let has_older = builds.len() > BUILDS_PER_PAGE;
    builds.truncate(BUILDS_PER_PAGE);
    let older = builds.last().filter(|_| has_older);
    let stats = period_stats::of_window(lens, &[builder], window);
    let since = state.held.history.now - SourceData::REVISED_FOR;
    let health = stats.whole(builder.name());
    let card = if window.span() <= SourceData::REVISED_FOR {
        report_card(lens, builder, &stats, track.builds(), &state.held.judgements)
    } else {
        // Cancelled builds, and a red streak from before the window, need room too.
        let most = 2 * health.builds as usize + 500;
        let stored = stored_builds(lens, store, builder, NEWEST, most).await?;
        report_card(lens, builder, &stats, &stored.builds, &stored.judgements)
    };
    let pace = Pace { capacity: capacity(builder), ..pace(builder) };
    let verdict = builder.failure().and_then(|build| {
        let link = Link { text: format!("Build {} and its log", build.number), ..lens.build_label(state, build) };
        Some((verdict::view(lens, state.held.judgements.verdict_of(build)?), link))
    });
    Ok(BuilderPage {
        summary: summary::of(lens, builder),
        family_link: lens.links.family(builder.family()),
        buildbot: lens.site(state).zip(track.builder.remote).map(|(site, id)| site.builder(id)),
        silences: silences::current(lens, |subject| silence_subjects(builder).contains(subject)),
        teams: lens.contacts(state, [builder.name()].into_iter()),
        absence: why_absent(builder),
        verdict,
        window,
        health,
        slowdowns: slowdowns::of_source(lens, state, |id| id == builder.id(), &(stats.start().min(since)..Time::END)),
        card,
        readiness: readiness_of(lens, builder, &pace),
        pace,
        workers: results_by_worker(lens, builder),
        signatures: recurrence::seen_since(lens, &[builder], since, |_| true)
            .into_iter()
            .filter(|row| row.failures > 1)
            .take(8)
            .collect(),
        older: older.map(|last| format!("?window={window}&epoch={}&before={}#builds", last.id.epoch().0, last.number)),
        builds: builds.iter().map(|build| build::row(lens, state, build, &judgements)).collect(),
    })
}

/// `None` unless it is a staging builder.
fn readiness_of(lens: Lens, builder: BuilderRef, pace: &Pace) -> Option<Readiness> {
    let staging = &lens.config.staging;
    staging.has(&builder.state.source, &builder.track.builder).then(|| {
        let stats = period_stats::of_window(lens, &[builder], Window::of(staging.limits().trial));
        let card = report_card(lens, builder, &stats, builder.track.builds(), &builder.state.held.judgements);
        readiness::checklist(lens, builder, &card, stats.start(), pace)
    })
}

/// Up to `limit` of its builds on the branch in view, newest first, from below the epoch and number `before`.
async fn stored_builds(
    lens: Lens<'_>,
    store: &Store,
    builder: BuilderRef<'_>,
    mut before: (Epoch, u32),
    limit: usize,
) -> Result<Judged> {
    let mut found = Judged::default();
    while found.builds.len() < limit {
        let stored = lens.snapshot.with_branches(store.builds_of(builder.source(), builder.id(), before, limit).await?);
        let Some(last) = stored.builds.last() else { break };
        before = (last.id.epoch(), last.number);
        for build in stored.builds.into_iter().filter(|build| lens.is_on_the_branch(build)) {
            found.judgements.put(&build, stored.judgements.of(&build).cloned().map(Arc::new));
            found.builds.push(build);
        }
    }
    found.builds.truncate(limit);
    Ok(found)
}

fn why_absent(builder: BuilderRef) -> Vec<String> {
    match builder.incident().filter(|incident| incident.verdict.kind.is_absence() && builder.status.absent.is_empty()) {
        Some(incident) => evidence(&incident.verdict),
        None => builder.status.absent.iter().map(|absence| absence.why.clone()).collect(),
    }
}

/// Its workers, and any others that it has used lately.
fn results_by_worker(lens: Lens, builder: BuilderRef) -> Vec<WorkerRow> {
    let results = builder.lately().into_group_map_by(|build| build.worker);
    let row = |worker: &Worker| {
        let own = results.get(&Some(worker.id));
        if own.is_none() && !worker.builders.contains(&builder.id()) {
            return None;
        }
        let totals = builder.counted(own.into_iter().flatten().copied());
        Some(WorkerRow { worker: lens.worker_link(builder.state, worker.id)?, connected: worker.connected, totals })
    };
    builder.state.held.history.workers.iter().filter_map(row).collect()
}

/// `builds` are the builder's, from before the window on.
fn report_card(
    lens: Lens,
    builder: BuilderRef,
    stats: &PeriodStats,
    builds: &[Build],
    judgements: &Judgements,
) -> ReportCard {
    let planned = maintenance(lens, builder);
    let is_planned = |build: &Build| planned.iter().any(|period| period.contains(&build.latest_event()));
    let mut recoveries = Vec::new();
    // A pass on one branch is no recovery on another.
    let mut red_since = HashMap::new();
    let mut reds = 0;
    let mut false_alarms = 0;
    let results = builds.iter().filter(|build| build.counts() && !build.is_of_an_older_commit);
    for build in results.sorted_by_key(|build| build.latest_event()) {
        let is_in_window = build.latest_event() >= stats.start();
        if build.is_red() && !is_planned(build) {
            red_since.entry(&build.branch).or_insert(build.latest_event());
            let is_false = matches!(judgements.cause_of(build), Some(Cause::Infra | Cause::Flaky));
            reds += usize::from(is_in_window);
            false_alarms += usize::from(is_in_window && is_false);
        } else if build.passed() {
            recoveries.extend(
                red_since.remove(&build.branch).filter(|_| is_in_window).map(|since| build.latest_event() - since),
            );
        }
    }
    let away = stats.absences(&builder).into_iter().map(|period| {
        let overlaps = planned.iter().map(|plan| length(&overlap(plan, &period)).0);
        length(&period).0 - overlaps.sum::<i64>()
    });
    ReportCard {
        reds,
        false_alarms,
        time_to_recover: Span::median(recoveries.into_iter()),
        time_offline: Span(away.sum()),
    }
}

fn silence_subjects(builder: BuilderRef) -> Vec<Subject> {
    let workers = builder.state.held.history.workers.iter().filter(|worker| worker.builders.contains(&builder.id()));
    let workers = workers.map(|worker| Subject::Worker(builder.source(), worker.id));
    workers.chain([Subject::Builder(builder.source(), builder.id())]).collect()
}

/// When the builder or one of its workers was silenced, in order and without overlaps.
fn maintenance(lens: Lens, builder: BuilderRef) -> Vec<Range<Time>> {
    let periods = silence_subjects(builder).into_iter().flat_map(|subject| lens.snapshot.notes.maintenance(subject));
    merged(periods)
}

fn capacity(builder: BuilderRef) -> Option<Capacity> {
    let held = &builder.state.held;
    capacities(&held.history, held.window_start(Window::WEEK), |id| id == builder.id()).remove(&builder.id())
}

/// Without its capacity, which costs more to work out.
pub fn pace(builder: BuilderRef) -> Pace {
    let commits = &builder.state.held.history.commits;
    let triggers = |(_, commit): &(_, &Commit)| builder.track.builder.is_triggered_by(commit);
    let built = builder.usual_results().take(50).filter_map(|build| Some((commits.position_of(build)?, build)));
    // A rebuild did not wait for all the time since its commit landed.
    let built =
        built.sorted_by_key(|(position, build)| (*position, build.id)).dedup_by(|a, b| a.0 == b.0).collect_vec();
    let waits = built.iter().filter_map(|(position, build)| Some(build.started - commits.at(*position)?.seen));
    let span = built.first().zip(built.last()).filter(|_| built.len() > 1);
    Pace {
        usual_duration: builder.track.usual_duration(),
        queue_wait: Span::median(waits),
        commits_per_build: span.map(|(first, last)| {
            commits.between(first.0, last.0).filter(triggers).count() as f64 / (built.len() - 1) as f64
        }),
        lag: builder.lag(),
        waiting: builder.track.builder.queue.map_or(0, |queue| queue.length),
        capacity: None,
    }
}
