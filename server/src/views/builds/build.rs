//! A build: as a row, as the API lists it, and as a page.

use anyhow::Result;
use fleetwatch_app::model::{Blame, BuildPage, BuildRow, BuildSummary, Failure, Link, Standing, StepRow};
use fleetwatch_triage::{
    Outcome,
    facts::{Build, Epoch, History, Inspection, Purpose},
    incidents::Judgements,
    logs::commands_to_reproduce,
    symptoms::failing_steps,
    text::short_revision,
};

use super::{
    commit,
    log::log_view,
    reasons::evidence,
    verdict,
    verdict::{find_commit, working},
};
use crate::{
    snapshot::SourceState,
    store::{Judged, Store},
    views::base::{BuilderRef, Lens},
};

pub fn row(lens: Lens, state: &SourceState, build: &Build, judgements: &Judgements) -> BuildRow {
    let (standing, label) = standing(build, judgements);
    let verdict = judgements.verdict_of(build);
    let history = &state.held.history;
    BuildRow {
        summary: BuildSummary {
            source: state.source.name.clone(),
            builder: history.builder_name(build.builder).to_owned(),
            number: build.number,
            worker: build.worker.and_then(|id| history.worker(id)).map(|worker| worker.name.clone()),
            revision: build.revision().map(|hash| hash.as_str().to_owned()),
            branch: build.branch_name().to_string(),
            side_build: build.is_side(),
            started_at: build.started,
            finished_at: build.finished(),
            outcome: build.outcome(),
            cause: judgements.cause_of(build),
        },
        branch: branch_label(build, history),
        builder: lens.builder_link(state, build.builder),
        build: lens.build_label(state, build),
        standing,
        label,
        error: verdict.and_then(|verdict| verdict.error.clone().or_else(|| evidence(verdict).into_iter().next())),
        commit: build.revision().map(|hash| Link::new(short_revision(hash.as_str()), lens.links.commit(hash.as_str()))),
        worker: build.worker.and_then(|worker| lens.worker_link(state, worker)),
        started: build.started,
        duration: build.duration(),
    }
}

/// What a build is of, unless that is the main branch.
fn branch_label(build: &Build, history: &History) -> Option<String> {
    let head = &build.head;
    let is_named_as_watched = history.branches().watches(head.branch.as_str());
    match (&build.branch, head.pull_request()) {
        (Some(branch), _) => (*branch != history.branches().main).then(|| branch.to_string()),
        (None, Some(number)) => Some(format!("Pull request {number}")),
        (None, None) if is_named_as_watched && head.purpose == Purpose::Forced => {
            Some("Forced, not on a watched branch".to_owned())
        }
        (None, None) if is_named_as_watched => Some("Unmerged change".to_owned()),
        (None, None) => Some(head.branch.to_string()),
    }
}

pub fn failure(lens: Lens, build: &Build, judgements: &Judgements) -> Option<Failure> {
    let state = lens.snapshot.source(build.id.source())?;
    let judgement = judgements.of(build)?;
    Some(Failure {
        source: state.source.name.clone(),
        builder: state.held.history.tracks.get(build.builder.0 as usize)?.builder.name.clone(),
        number: build.number,
        worker: build.worker.and_then(|worker| lens.worker_link(state, worker)).map(|link| link.text),
        revision: build.revision().map(|hash| hash.as_str().to_owned()),
        branch: build.branch_name().to_string(),
        side_build: build.is_side(),
        finished_at: build.latest_event(),
        verdict: verdict::view(lens, &judgement.verdict),
        incident: judgement.incidents.first().copied(),
        incidents: judgement.incidents.clone(),
    })
}

/// The build with this number in `epoch`, or else in the newest epoch that has one.
pub async fn find(
    store: &Store,
    builder: BuilderRef<'_>,
    number: u32,
    epoch: Option<Epoch>,
) -> Result<Option<(Build, Judgements)>> {
    let newest = builder.state.held.progress.epoch.0;
    for epoch in epoch.map_or(0..=newest, |epoch| epoch.0..=epoch.0).rev().map(Epoch) {
        let stored = store.builds_of(builder.source(), builder.id(), (epoch, number.saturating_add(1)), 1).await?;
        let Judged { mut builds, judgements } = stored.with_branches(|_| Some(&builder.state.held.history));
        if let Some(build) = builds.pop().filter(|build| build.number == number && build.id.epoch() == epoch) {
            return Ok(Some((build, judgements)));
        }
    }
    Ok(None)
}

pub async fn page(
    lens: Lens<'_>,
    store: &Store,
    builder: BuilderRef<'_>,
    build: &Build,
    judgements: &Judgements,
) -> Result<BuildPage> {
    let state = builder.state;
    let verdict = judgements.verdict_of(build);
    let Inspection { report, excerpts } = store.inspection(build.id).await?.unwrap_or_default();
    let site = lens.in_buildbot(builder, build);
    let logs = report.logs.iter().enumerate().map(|(index, log)| {
        let step = report.steps.iter().find(|step| step.number == log.step).map_or("", |step| &step.name);
        let section = log.section.as_ref().map(|section| format!(", section {section}")).unwrap_or_default();
        let buildbot = site.as_ref().map(|(site, builder)| site.log(*builder, build.number, log));
        log_view(format!("Log {} of step {step}{section}", log.name), buildbot, log, excerpts.get(index))
    });
    let incidents = judgements.of(build).into_iter().flat_map(|judgement| &judgement.incidents).map(|id| {
        let title = state.held.incidents.get(*id).map(|incident| format!(": {}", incident.title)).unwrap_or_default();
        Link::new(format!("Incident {id}{title}"), lens.links.incident(*id))
    });
    let failing = failing_steps(&report.steps).next().map(|step| step.number);
    let head = match build.revision() {
        Some(revision) => find_commit(store, state, revision, build.branch_name()).await?,
        None => None,
    };
    Ok(BuildPage {
        row: row(lens, state, build, judgements),
        buildbot: site.as_ref().map(|(site, builder)| site.build(*builder, build.number)),
        head: head.map(|commit| commit::view(lens, &commit)),
        working: verdict.and_then(working),
        verdict: verdict.map(|verdict| verdict::view(lens, verdict)),
        blame: match verdict {
            Some(verdict) => verdict::blame(lens, store, state, verdict).await?,
            None => Blame::default(),
        },
        incidents: incidents.collect(),
        teams: lens.contacts(state, [builder.name()].into_iter()),
        logs: logs.collect(),
        steps: report
            .steps
            .iter()
            .map(|step| StepRow {
                name: step.name.clone(),
                tolerated: step.is_red() && failing.is_some_and(|first| step.number < first),
                outcome: step.outcome,
                duration: step.duration,
            })
            .collect(),
        commands: commands_to_reproduce(&report, &lens.config.rules),
    })
}

/// How a build is drawn, and its result in a word.
pub fn standing(build: &Build, judgements: &Judgements) -> (Standing, &'static str) {
    match (judgements.cause_of(build), build.outcome()) {
        (Some(cause), _) if !build.is_red() => (Standing::Broken(cause), "Untested"),
        (Some(cause), _) => (Standing::Broken(cause), cause.label()),
        (None, None) => (Standing::Running, "Running"),
        (None, Some(Outcome::Skipped)) => (Standing::Idle, "Skipped"),
        (None, Some(Outcome::Cancelled)) => (Standing::Idle, "Cancelled"),
        (None, Some(Outcome::Interrupted)) => (Standing::Idle, "Master stopped"),
        (None, Some(_)) => (Standing::Passing, "Passed"),
    }
}
