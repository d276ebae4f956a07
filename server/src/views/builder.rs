//! A builder's page.

use anyhow::Result;
use fleetwatch_app::model::{BuilderPage, Link, Pace, ReportCard, WorkerRow};
use fleetwatch_triage::{
    Span, State, Time, Window,
    facts::{Commit, Epoch, Worker},
};
use itertools::Itertools;

use super::{Lens, Member, survey::Survey};
use crate::store::{Holdings, Judged, Store};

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
        let failure = member.result().filter(|_| status.state == State::Failing);
        let verdict = failure.and_then(|build| {
            let link = Link { text: format!("Build {} and its log", build.number), ..self.build_label(state, build) };
            Some((self.verdict(state.held.judgements.verdict_of(build)?), link))
        });
        Ok(BuilderPage {
            summary: self.summary(member),
            family_link: self.links.family(member.family()),
            buildbot: self.site(state).zip(track.builder.remote).map(|(site, id)| site.builder(id)),
            teams: self.contacts([member.name()].into_iter()),
            absence: status.absent.iter().map(|absence| absence.why.clone()).collect(),
            verdict,
            window,
            health: survey.whole(member.name()),
            card: report_card(member, &survey),
            pace: pace(member),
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

fn report_card(member: Member, survey: &Survey) -> ReportCard {
    let now = member.state.held.history.now;
    let (absences, failures): (Vec<_>, Vec<_>) =
        survey.incidents.iter().map(|(_, incident)| *incident).partition(|incident| incident.verdict.kind.is_absence());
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
