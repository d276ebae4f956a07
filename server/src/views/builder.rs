//! A builder's page.

use anyhow::Result;
use fleetwatch_app::{
    Span, State, Time, Totals, Window,
    model::{BuilderPage, Link, Pace, ReportCard, WorkerRow},
};
use itertools::Itertools;

use super::{Lens, Member, survey::Survey};
use crate::{
    facts::{Build, Commit, Epoch},
    store::Store,
};

const BUILDS_PER_PAGE: usize = 50;
/// Results by worker and recurring signatures look this far back.
pub const LATELY: Span = Span::days(14);

impl Lens<'_> {
    /// Lists the builds below the epoch and number `before`.
    pub async fn builder(
        self,
        store: &Store,
        member: Member<'_>,
        window: Window,
        before: Option<(Epoch, u32)>,
    ) -> Result<BuilderPage> {
        let Member { state, track, condition } = member;
        let mut builds = match before {
            None if track.builds.len() > BUILDS_PER_PAGE => {
                track.builds.iter().rev().take(BUILDS_PER_PAGE + 1).cloned().collect()
            }
            _ => {
                store
                    .builds_of(
                        state.held.source,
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
        let (survey, since) = (self.survey(&[member], window), state.held.history.now - LATELY);
        let failure = member.result().filter(|_| condition.state == State::Failing);
        let verdict = failure.and_then(|build| {
            let link = Link { text: format!("Build {} and its log", build.number), ..self.build_label(state, build) };
            Some((self.verdict(&build.verdict.as_ref()?.diagnosis), link))
        });
        let used = track
            .results()
            .filter(|build| build.latest_event() >= since)
            .filter_map(|build| build.worker)
            .unique()
            .collect_vec();
        let workers = state
            .held
            .history
            .workers
            .iter()
            .filter(|worker| worker.builders.contains(&member.id()) || used.contains(&worker.id));
        let workers = workers.filter_map(|worker| {
            let totals = lately(member, |build| build.worker == Some(worker.id));
            Some(WorkerRow { worker: self.worker_link(state, worker.id)?, connected: worker.connected, totals })
        });
        Ok(BuilderPage {
            summary: self.summary(member),
            family_link: self.links.family(member.family()),
            buildbot: self.site(state).zip(track.builder.remote).map(|(site, id)| site.builder(id)),
            teams: self.contacts([member.name()].into_iter()),
            absence: condition.absent.iter().map(|(.., why)| why.clone()).collect(),
            verdict,
            window,
            health: survey.health(member.name(), |_| true),
            card: report_card(member, &survey),
            pace: pace(member),
            workers: workers.collect(),
            signatures: self
                .recurrences(&[member], since, |_| true)
                .into_iter()
                .filter(|row| row.failures > 1)
                .take(8)
                .collect(),
            older: older
                .map(|last| format!("?window={window}&epoch={}&before={}#builds", last.id.epoch().0, last.number)),
            builds: builds.iter().map(|build| self.build_row(state, build)).collect(),
        })
    }
}

impl Member<'_> {
    /// How many commits that trigger it came after its newest result, and the age of the oldest.
    pub fn lag(&self) -> Option<(usize, Span)> {
        let history = &self.state.held.history;
        let newest =
            self.track.results().take(8).filter_map(|build| history.commits.position(build.revision()?)).max()?;
        let behind = history
            .commits
            .after(newest)
            .filter(|(_, commit)| self.track.builder.is_triggered_by(commit))
            .collect_vec();
        Some((behind.len(), behind.first().map_or(Span(0), |(_, oldest)| history.now - oldest.seen)))
    }
}

/// The counts of a builder's latest results that `counts` picks.
pub fn lately(member: Member, counts: impl Fn(&Build) -> bool) -> Totals {
    let since = member.state.held.history.now - LATELY;
    let mut totals = Totals::default();
    for build in
        member.track.builds.iter().filter(|build| counts(build) && build.has_result() && build.latest_event() >= since)
    {
        totals.builds += 1;
        build.cause().into_iter().for_each(|cause| *totals.by_cause.slot(cause) += 1);
    }
    totals
}

fn report_card(member: Member, survey: &Survey) -> ReportCard {
    let (now, members) = (member.state.held.history.now, [member]);
    let (absences, failures): (Vec<_>, Vec<_>) = survey
        .incidents_of(members.iter())
        .map(|(_, incident)| incident)
        .partition(|incident| incident.diagnosis.kind.is_absence());
    let recoveries = failures.iter().filter_map(|incident| {
        Some(incident.builders.iter().find(|hit| hit.builder == member.id())?.recovered? - incident.opened)
    });
    // Each of a builder's workers has its own incident, so these overlap.
    let (mut time_offline, mut counted_until) = (Span(0), survey.start());
    for incident in absences.iter().sorted_by_key(|incident| incident.opened) {
        let (from, until): (Time, Time) = (incident.opened.max(counted_until), incident.resolved.unwrap_or(now));
        time_offline.0 += (until - from).0.max(0);
        counted_until = counted_until.max(until);
    }
    ReportCard { time_to_recover: median(recoveries), time_offline }
}

fn pace(member: Member) -> Pace {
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
        queue_wait: median(waits),
        commits_per_build: span.map(|(first, last)| {
            commits.between(first.0, last.0).filter(triggers).count() as f64 / (built.len() - 1) as f64
        }),
        lag: member.lag(),
        waiting: builder.queue.map_or(0, |queue| queue.length),
    }
}

fn median(spans: impl Iterator<Item = Span>) -> Option<Span> {
    let spans = spans.sorted().collect_vec();
    spans.get(spans.len() / 2).copied()
}
