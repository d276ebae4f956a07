//! The problems of the builders in view, in words.

use fleetwatch_app::model::{ProblemView, Problems, headline};
use fleetwatch_triage::{
    Cause, Kind, State,
    facts::WorkerId,
    incidents::Incident,
    status::{Actor, BuilderCounts, Gap, HealthReason, Outlook, Problem, ProblemSubject, outlook},
    text::{count, with_note},
};
use itertools::Itertools;

use super::{experiments, silences, summary};
use crate::{
    snapshot::SourceState,
    views::base::{BuilderRef, Lens},
};

/// What every page and count of broken builders is made from.
pub struct Situation<'a> {
    sources: Vec<(&'a SourceState, Vec<Problem>)>,
    pub counts: BuilderCounts,
    pub outlook: Outlook,
    /// Why good news cannot be given, if it cannot.
    pub not_known: Option<String>,
    is_stale: bool,
}

impl<'a> Situation<'a> {
    pub fn of(lens: Lens<'a>) -> Self {
        let of_source = |state: &'a SourceState| {
            let is_in_view = |builder| lens.has(state.held.source, builder);
            (state, state.held.fleet().problems(is_in_view, |commit| lens.owns(commit)))
        };
        let sources = lens.sources().map(of_source).collect_vec();
        let counts = BuilderCounts::of(lens.builders().map(|builder| builder.status));
        let gap = lens.gap();
        let lists = sources.iter().map(|(_, problems)| problems.as_slice()).collect_vec();
        let outlook = outlook(&lists, &counts, gap.map(|(_, gap)| gap));
        let not_known = match outlook {
            Outlook::NoBuilders => Some("no active builder is in view".to_owned()),
            Outlook::NoResults => Some("no builder in view has a result".to_owned()),
            _ => gap.map(|(state, gap)| gap_phrase(lens, state, gap)),
        };
        Self { sources, counts, outlook, not_known, is_stale: gap.is_some_and(|(_, gap)| gap == Gap::Stale) }
    }

    pub fn problems(&self) -> impl Iterator<Item = (&'a SourceState, &Problem)> {
        self.sources.iter().flat_map(|(state, problems)| problems.iter().map(|problem| (*state, problem)))
    }
}

/// The most pressing first.
pub fn all(lens: Lens) -> Problems {
    let situation = Situation::of(lens);
    let problems = situation.problems().filter_map(|(state, problem)| view(lens, state, problem));
    Problems {
        headline: headline(situation.outlook),
        is_broken: situation.outlook.is_broken(),
        problems: problems.sorted_by_key(|problem| (problem.sort, problem.opened_at)).collect(),
        builders: situation.counts,
        is_stale: situation.is_stale,
        not_known: situation.not_known,
    }
}

pub fn gap_phrase(lens: Lens, state: &SourceState, gap: Gap) -> String {
    let name = &state.source.name;
    match gap {
        Gap::Stale => with_note(
            &format!("what is known of {name} is stale"),
            &state.problem(lens.snapshot.taken).unwrap_or_default(),
        ),
        Gap::LoadingResults | Gap::LoadingLogs => format!("the history of {name} is still loading"),
        Gap::Incomplete => format!("some of the history of {name} could not be read"),
        Gap::Standstill(length) => format!("nothing has happened on {name} for {length}, although there is work to do"),
        Gap::Silent(length) => format!("{name} has had no commit and no build for {length}"),
    }
}

pub fn view(lens: Lens, state: &SourceState, problem: &Problem) -> Option<ProblemView> {
    let history = &state.held.history;
    let (title, link, opened_at, workers, next_step) = match &problem.subject {
        ProblemSubject::Incident(incident) => {
            let next_step = next_step(lens, state, incident, problem.actor);
            (
                incident.title.clone(),
                lens.links.incident(incident.id),
                Some(incident.opened),
                incident.workers.clone(),
                next_step,
            )
        }
        ProblemSubject::Builder(id) => {
            let builder = BuilderRef::of(state, *id)?;
            let summary = summary::of(lens, builder);
            let next_step = match builder.status.state {
                State::Failing => "Read the log, or wait for the next build.",
                _ => "Give the builder a worker that runs its builds.",
            };
            let workers = Vec::from_iter(builder.failure().and_then(|build| build.worker));
            (
                summary.reason.unwrap_or_else(|| "Failure".to_owned()),
                summary.link,
                summary.since,
                workers,
                next_step.to_owned(),
            )
        }
        ProblemSubject::Worker(id, reason) => {
            let link = lens.worker_link(state, *id)?;
            let (title, since, next_step) = match reason {
                HealthReason::RecurringFault { latest, .. } => {
                    let latest = latest.and_then(|id| state.held.incidents.after_merges(id));
                    let hint = latest.and_then(|incident| incident.verdict.hint(&lens.config.rules));
                    let next_step =
                        format!("{} {}", health_sentence(state, *id), hint.unwrap_or("Look at the worker."));
                    (
                        format!("A fault keeps coming back on {}", link.text),
                        latest.map(|incident| incident.opened),
                        next_step,
                    )
                }
                _ => {
                    let next_step = "Bring the worker back. Other workers run its builds meanwhile.".to_owned();
                    (format!("{} is offline", link.text), history.worker(*id)?.changed, next_step)
                }
            };
            (title, link.href, since, vec![*id], next_step)
        }
    };
    Some(ProblemView {
        source: state.source.name.clone(),
        sort: problem.sort,
        cause: problem.sort.cause(),
        actor: problem.actor,
        title,
        builders: problem.builders.iter().map(|id| history.builder_name(*id).to_owned()).collect(),
        workers: workers.into_iter().map(|id| history.worker_name(Some(id)).to_owned()).collect(),
        opened_at,
        incident: problem.incident().map(|incident| incident.id),
        next_step,
        link,
        duration: opened_at.map(|opened| history.now - opened),
    })
}

/// Why a worker has the health that it has.
pub fn health_sentence(state: &SourceState, worker: WorkerId) -> String {
    let held = &state.held;
    let title = |id| held.incidents.after_merges(id).map(|incident| &incident.title);
    match held.worker_healths.get(worker.0 as usize).copied().unwrap_or(HealthReason::NoRecentPass) {
        HealthReason::Disconnected { .. } => "It is not connected to the master.".to_owned(),
        HealthReason::Stalled => "It is stuck in a build, or idle while work waits for it.".to_owned(),
        HealthReason::OpenIncident(id) => held
            .incidents
            .after_merges(id)
            .map_or_else(String::new, |open| format!("{}, for {}.", open.title, held.history.now - open.opened)),
        HealthReason::RecurringFault { failures, builds, latest } => {
            let latest = latest.and_then(title).map(|title| format!(" The latest: {title}.")).unwrap_or_default();
            format!("Its own faults have failed {failures} of its last {}.{latest}", count(builds, "build"))
        }
        HealthReason::FailsAlone(failures) => {
            format!("Its last {failures} builds on one builder failed, while another worker passed there.")
        }
        HealthReason::Paused => "It is paused, and runs no builds.".to_owned(),
        HealthReason::UnexplainedFailure => {
            "A build has failed since its last pass, and the machine may be why.".to_owned()
        }
        HealthReason::NoRecentPass => "It has passed no build lately.".to_owned(),
        HealthReason::Passes => "It passes builds, and no failure since its last pass is traced to it.".to_owned(),
    }
}

/// "Reverted by X" or "Fixed by X", once that has landed.
pub fn fix_phrase(state: &SourceState, incident: &Incident) -> Option<String> {
    let fix = incident.verdict.fixed_by.as_ref()?;
    let is_revert = state.held.history.commits.get(fix).is_some_and(|commit| commit.is_revert());
    let phrase = format!("{} by {fix}", if is_revert { "Reverted" } else { "Fixed" });
    Some(match incident.still_broken().count() {
        0 => phrase,
        builders => format!("{phrase}, waiting for {}", count(builders, "builder")),
    })
}

/// For an open incident.
fn next_step(lens: Lens, state: &SourceState, seen: &Incident, actor: Actor) -> String {
    if seen.verdict.fixed_by.is_some() {
        return advice(lens, state, seen, actor);
    }
    if let Some(claim) = lens.snapshot.notes.claim_on(seen) {
        let name = &claim.name;
        return if claim.note.is_empty() {
            format!("{name} has it.")
        } else {
            format!("{name} has it: {}", claim.note)
        };
    }
    if let Some(silence) = silences::covering(lens, state, seen, lens.snapshot.taken) {
        return with_note(&format!("Silenced until {}", silence.until.utc()), &silence.reason);
    }
    advice(lens, state, seen, actor)
}

/// What to do about an open incident, whoever has it in hand.
pub fn advice(lens: Lens, state: &SourceState, seen: &Incident, actor: Actor) -> String {
    if let Some(fix) = fix_phrase(state, seen) {
        return format!("{fix}.");
    }
    let Some(experiment) = state.held.proposals.get(&seen.id) else { return advice_on_the_verdict(lens, seen, actor) };
    let next_build = experiments::sentence(state, experiment);
    match (seen.verdict.cause, seen.verdict.suspects.first()) {
        (Cause::Commit, Some(_)) | (Cause::Infra, _) => {
            format!("{} {next_build}", advice_on_the_verdict(lens, seen, actor)).trim_start().to_owned()
        }
        (Cause::Commit, None) => format!("No commit stands out. {next_build}"),
        (Cause::Flaky | Cause::Unknown, _) => next_build,
    }
}

fn advice_on_the_verdict(lens: Lens, seen: &Incident, actor: Actor) -> String {
    let verdict = &seen.verdict;
    match (verdict.cause, verdict.suspects.first()) {
        (Cause::Commit, Some(suspect)) if !verdict.suspect_is_sure => {
            format!("The likeliest commit is {suspect}, but that is unsure. Ask its author to look at the failure.")
        }
        (Cause::Commit, Some(suspect)) if actor == Actor::Team => {
            format!("{suspect} changes our own code. Fix or revert it.")
        }
        (Cause::Commit, Some(suspect)) => format!("Ask the author of {suspect} to fix or revert it."),
        (Cause::Commit, None) => "No commit stands out. Go through the candidates, or bisect.".to_owned(),
        _ if seen.is_outage() => "Many machines have it. Wait, or ask whoever runs the service.".to_owned(),
        _ if verdict.kind == Kind::Offline && seen.workers.is_empty() => "Start the master again.".to_owned(),
        (Cause::Infra, _) => verdict.hint(&lens.config.rules).unwrap_or_default().to_owned(),
        (Cause::Flaky | Cause::Unknown, _) => "Read the log, or rebuild the same revision.".to_owned(),
    }
}
