//! A builder's page.

use std::ops::Range;

use anyhow::Result;
use fleetwatch_app::model::{BuilderPage, Link, Pace, ReportCard, WorkerRow};
use fleetwatch_triage::{
    Cause, Span, State, Time, Window,
    capacity::{Capacity, capacities},
    facts::{Build, Commit, Epoch, Worker},
    incidents::Judgements,
};
use itertools::Itertools;

use super::{Lens, Member, survey::Survey};
use crate::{
    ranges::{length, merged, overlap},
    store::{Holdings, Judged, Store, Subject},
};

const BUILDS_PER_PAGE: usize = 50;

impl Lens<'_> {
    /// Lists the builds below the epoch and number `before`.
    pub async fn builder(
        self,
        store: &Store,
        member: Member<'_>,
        window: Window,
        before: Option<(Epoch, u32)>,
    ) -> Result<BuilderPage> {
        let Member { state, track, status } = member;
        let Judged { mut builds, judgements } = match before {
            None if track.builds().len() > BUILDS_PER_PAGE => {
                let builds = track.latest(BUILDS_PER_PAGE + 1).iter().rev().cloned().collect();
                Judged { builds, judgements: state.held.judgements.clone() }
            }
            _ => {
                store
                    .builds_of(
                        member.source(),
                        member.id(),
                        before.unwrap_or((Epoch(u16::MAX), 0)),
                        BUILDS_PER_PAGE + 1,
                    )
                    .await?
            }
        };
        let has_older = builds.len() > BUILDS_PER_PAGE;
        builds.truncate(BUILDS_PER_PAGE);
        let older = builds.last().filter(|_| has_older);
        let (survey, since) = (self.survey(&[member], window), state.held.history.now - Holdings::REVISED_FOR);
        let health = survey.whole(member.name());
        let card = if window.span() <= Holdings::REVISED_FOR {
            report_card(self, member, &survey, track.builds(), &state.held.judgements)
        } else {
            // Cancelled builds, and a red streak from before the window, need room too.
            let most = 2 * health.builds as usize + 500;
            let stored = store.builds_of(member.source(), member.id(), (Epoch(u16::MAX), 0), most).await?;
            report_card(self, member, &survey, &stored.builds, &stored.judgements)
        };
        let pace = Pace { capacity: capacity(member), ..pace(member) };
        let failure = member.result().filter(|_| status.state == State::Failing);
        let verdict = failure.and_then(|build| {
            let link = Link { text: format!("Build {} and its log", build.number), ..self.build_label(state, build) };
            Some((self.verdict(state.held.judgements.verdict_of(build)?), link))
        });
        Ok(BuilderPage {
            summary: self.summary(member),
            family_link: self.links.family(member.family()),
            buildbot: self.site(state).zip(track.builder.remote).map(|(site, id)| site.builder(id)),
            silences: self.silences(|subject| silence_subjects(member).contains(subject)),
            teams: self.contacts([member.name()].into_iter()),
            absence: status.absent.iter().map(|absence| absence.why.clone()).collect(),
            verdict,
            window,
            health,
            slowdowns: self.slowdowns_on(state, |id| id == member.id(), &(survey.start().min(since)..Time::END)),
            card,
            readiness: self.readiness(member, &pace),
            pace,
            workers: self.results_by_worker(member),
            signatures: self
                .recurrences(&[member], since, |_| true)
                .into_iter()
                .filter(|row| row.failures > 1)
                .take(8)
                .collect(),
            older: older
                .map(|last| format!("?window={window}&epoch={}&before={}#builds", last.id.epoch().0, last.number)),
            builds: builds.iter().map(|build| self.build_row(state, build, &judgements)).collect(),
        })
    }

    /// Its workers, and any others that it has used lately.
    fn results_by_worker(self, member: Member) -> Vec<WorkerRow> {
        let results = member.lately().into_group_map_by(|build| build.worker);
        let row = |worker: &Worker| {
            let own = results.get(&Some(worker.id));
            (own.is_some() || worker.builders.contains(&member.id())).then_some(())?;
            let totals = member.counted(own.into_iter().flatten().copied());
            Some(WorkerRow { worker: self.worker_link(member.state, worker.id)?, connected: worker.connected, totals })
        };
        member.state.held.history.workers.iter().filter_map(row).collect()
    }
}

/// `builds` are the builder's, from before the window on.
pub(super) fn report_card(
    lens: Lens,
    member: Member,
    survey: &Survey,
    builds: &[Build],
    judgements: &Judgements,
) -> ReportCard {
    let planned = maintenance(lens, member);
    let is_planned = |build: &Build| planned.iter().any(|period| period.contains(&build.latest_event()));
    let mut recoveries = Vec::new();
    let mut red_since = None;
    let (mut reds, mut false_alarms) = (0, 0);
    for build in builds.iter().filter(|build| build.has_result()).sorted_by_key(|build| build.latest_event()) {
        let is_in_window = build.latest_event() >= survey.start();
        if build.is_red() && !is_planned(build) {
            red_since = red_since.or(build.finished());
            let is_false = matches!(judgements.cause_of(build), Some(Cause::Infra | Cause::Flaky));
            reds += usize::from(is_in_window);
            false_alarms += usize::from(is_in_window && is_false);
        } else if build.passed() {
            recoveries.extend(red_since.take().filter(|_| is_in_window).map(|since| build.latest_event() - since));
        }
    }
    let away = survey.absences(&member).into_iter().map(|period| {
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

fn silence_subjects(member: Member) -> Vec<Subject> {
    let workers = member.state.held.history.workers.iter().filter(|worker| worker.builders.contains(&member.id()));
    let workers = workers.map(|worker| Subject::Worker(member.source(), worker.id));
    workers.chain([Subject::Builder(member.source(), member.id())]).collect()
}

/// When the builder or one of its workers was silenced, in order and without overlaps.
fn maintenance(lens: Lens, member: Member) -> Vec<Range<Time>> {
    let periods = silence_subjects(member).into_iter().flat_map(|subject| lens.snapshot.notes.maintenance(subject));
    merged(periods)
}

fn capacity(member: Member) -> Option<Capacity> {
    let held = &member.state.held;
    capacities(&held.history, held.window_start(Window::WEEK), |id| id == member.id()).remove(&member.id())
}

/// Without its capacity, which costs more to work out.
pub fn pace(member: Member) -> Pace {
    let (history, builder) = (&member.state.held.history, &member.track.builder);
    let commits = &history.commits;
    let triggers = |(_, commit): &(_, &Commit)| builder.is_triggered_by(commit);
    let built = member.track.results().take(50).filter_map(|build| Some((commits.position(build.revision()?)?, build)));
    // A rebuild did not wait for all the time since its commit landed.
    let built =
        built.sorted_by_key(|(position, build)| (*position, build.id)).dedup_by(|a, b| a.0 == b.0).collect_vec();
    let waits = built.iter().filter_map(|(position, build)| Some(build.started - commits.at(*position)?.seen));
    let span = built.first().zip(built.last()).filter(|_| built.len() > 1);
    Pace {
        usual_duration: member.track.usual_duration(),
        queue_wait: Span::median(waits),
        commits_per_build: span.map(|(first, last)| {
            commits.between(first.0, last.0).filter(triggers).count() as f64 / (built.len() - 1) as f64
        }),
        lag: member.lag(),
        waiting: builder.queue.map_or(0, |queue| queue.length),
        capacity: None,
    }
}
