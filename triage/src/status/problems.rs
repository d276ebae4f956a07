//! What is wrong for a set of builders, and who must act. Every page and count of broken builders shows this list.

use foldhash::HashSet;
use itertools::Itertools;
use serde::Serialize;
use strum::IntoStaticStr;
use utoipa::ToSchema;

use super::{Gap, HealthReason, Status};
use crate::{
    Cause, State,
    facts::{BuilderId, Commit, History, WorkerId},
    incidents::{Incident, Incidents, Judgements},
};

/// What is known of one source now.
#[derive(Clone, Copy)]
pub struct Fleet<'h> {
    pub history: &'h History,
    pub judgements: &'h Judgements,
    pub incidents: &'h Incidents,
    pub statuses: &'h [Status],
    pub workers: &'h [HealthReason],
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub sort: ProblemSort,
    pub actor: Actor,
    pub subject: ProblemSubject,
    /// The builders in view that it keeps broken. A worker's problem has none while other workers do its work.
    pub builders: Vec<BuilderId>,
    /// Those of them that have it as their cause, rather than another problem.
    leading: Vec<BuilderId>,
}

#[derive(Clone, Debug)]
pub enum ProblemSubject {
    /// As the builders in view see it.
    Incident(Box<Incident>),
    /// One that is broken with no incident, as by one lost connection or before its logs are read.
    Builder(BuilderId),
    /// One that is offline or sick with no open incident.
    Worker(WorkerId, HealthReason),
}

/// The most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ProblemSort {
    Machine,
    Absence,
    Outage,
    Undecided,
    Commit,
    Flake,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Actor {
    /// Whoever looks after the builders in view.
    Team,
    Author,
    /// Whoever runs the service that is down.
    ServiceOwner,
    /// It is a flake, or its fix has landed.
    Nobody,
}

/// Active builders by their state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ToSchema)]
pub struct BuilderCounts {
    pub passing: usize,
    pub no_result: usize,
    pub infra: usize,
    pub commit: usize,
    pub flaky: usize,
    pub unknown: usize,
}

/// How a set of builders stands as a whole. A number counts the builders that this has broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outlook {
    OurMachines(usize),
    OurCommit(usize),
    /// So many workers are offline or sick, and no builder is broken by that now.
    OurWorkers(usize),
    Outage(usize),
    Undecided(usize),
    Commits(usize),
    NotKnown(Gap),
    NoBuilders,
    NoResults,
    OnlyFlakes,
    Well,
}

impl Fleet<'_> {
    /// `is_ours` says whether a culprit is the team's own.
    pub fn problems(&self, is_in_view: impl Fn(BuilderId) -> bool, is_ours: impl Fn(&Commit) -> bool) -> Vec<Problem> {
        let status = |builder: BuilderId| self.statuses.get(builder.0 as usize);
        let counts =
            |builder| is_in_view(builder) && status(builder).is_some_and(|status| status.state != State::Inactive);
        let cause = |builder| status(builder).and_then(|status| status.cause);
        let problem = |sort: ProblemSort, actor, subject, builders: Vec<BuilderId>| {
            let leading = builders.iter().copied().filter(|builder| cause(*builder) == Some(sort.cause())).collect();
            Problem { sort, actor, subject, builders, leading }
        };
        let mut problems = Vec::new();
        for whole in self.incidents.open() {
            let Some(seen) = whole.seen_from(counts, self.history, self.judgements) else { continue };
            let broken =
                seen.still_broken().map(|hit| hit.builder).filter(|builder| cause(*builder).is_some()).collect_vec();
            if !broken.is_empty() {
                let sort = ProblemSort::of(&seen);
                let actor = Actor::of(&seen, self.history, &is_ours);
                problems.push(problem(sort, actor, ProblemSubject::Incident(Box::new(seen)), broken));
            }
        }
        let explained: HashSet<_> = problems.iter().flat_map(|problem| problem.leading.iter().copied()).collect();
        let builders = self.history.tracks.iter().map(|track| track.builder.id);
        for builder in builders.filter(|builder| counts(*builder) && !explained.contains(builder)) {
            if let Some(sort) = cause(builder).map(ProblemSort::of_cause) {
                problems.push(problem(sort, sort.actor(), ProblemSubject::Builder(builder), vec![builder]));
            }
        }
        let absent: HashSet<_> = problems.iter().filter_map(Problem::absent_worker).collect();
        for (worker, reason) in self.history.workers.iter().zip(self.workers) {
            let sort = match reason {
                HealthReason::Disconnected { was_in_use: true } if !absent.contains(&worker.id) => ProblemSort::Absence,
                HealthReason::RecurringFault { .. } => ProblemSort::Machine,
                _ => continue,
            };
            if worker.builders.iter().copied().any(counts) {
                problems.push(problem(sort, Actor::Team, ProblemSubject::Worker(worker.id, *reason), Vec::new()));
            }
        }
        problems
    }
}

impl Problem {
    pub fn incident(&self) -> Option<&Incident> {
        if let ProblemSubject::Incident(incident) = &self.subject { Some(incident) } else { None }
    }

    /// The worker that is offline or stalled, if that is the problem.
    pub fn absent_worker(&self) -> Option<WorkerId> {
        match &self.subject {
            _ if self.sort != ProblemSort::Absence => None,
            ProblemSubject::Incident(incident) => incident.workers.first().copied(),
            ProblemSubject::Worker(worker, _) => Some(*worker),
            ProblemSubject::Builder(_) => None,
        }
    }
}

impl Actor {
    /// Who must act on an open incident. `is_ours` says whether a culprit is the team's own.
    pub fn of(incident: &Incident, history: &History, is_ours: impl Fn(&Commit) -> bool) -> Self {
        let suspect = incident.verdict.suspects.first().and_then(|revision| history.commits.get(revision));
        match ProblemSort::of(incident) {
            ProblemSort::Commit if incident.verdict.fixed_by.is_some() => Self::Nobody,
            ProblemSort::Commit if suspect.is_some_and(is_ours) => Self::Team,
            sort => sort.actor(),
        }
    }
}

impl ProblemSort {
    fn of(incident: &Incident) -> Self {
        if incident.verdict.kind.is_absence() {
            Self::Absence
        } else if incident.is_outage() {
            Self::Outage
        } else {
            Self::of_cause(incident.verdict.cause)
        }
    }

    fn of_cause(cause: Cause) -> Self {
        match cause {
            Cause::Infra => Self::Machine,
            Cause::Unknown => Self::Undecided,
            Cause::Commit => Self::Commit,
            Cause::Flaky => Self::Flake,
        }
    }

    pub fn cause(self) -> Cause {
        match self {
            Self::Machine | Self::Absence | Self::Outage => Cause::Infra,
            Self::Undecided => Cause::Unknown,
            Self::Commit => Cause::Commit,
            Self::Flake => Cause::Flaky,
        }
    }

    pub fn label(self) -> &'static str {
        if self == Self::Outage { "Outage" } else { self.cause().label() }
    }

    fn actor(self) -> Actor {
        match self {
            Self::Machine | Self::Absence | Self::Undecided => Actor::Team,
            Self::Outage => Actor::ServiceOwner,
            Self::Commit => Actor::Author,
            Self::Flake => Actor::Nobody,
        }
    }
}

impl BuilderCounts {
    pub fn of<'s>(statuses: impl Iterator<Item = &'s Status>) -> Self {
        let mut counts = Self::default();
        for status in statuses {
            match (status.cause, status.state) {
                (Some(Cause::Infra), _) => counts.infra += 1,
                (Some(Cause::Commit), _) => counts.commit += 1,
                (Some(Cause::Flaky), _) => counts.flaky += 1,
                (Some(Cause::Unknown), _) => counts.unknown += 1,
                (None, State::Passing) => counts.passing += 1,
                (None, State::Inactive) => {}
                (None, _) => counts.no_result += 1,
            }
        }
        counts
    }

    pub fn broken_by(&self, cause: Cause) -> usize {
        match cause {
            Cause::Infra => self.infra,
            Cause::Commit => self.commit,
            Cause::Flaky => self.flaky,
            Cause::Unknown => self.unknown,
        }
    }

    pub fn active(&self) -> usize {
        self.passing + self.no_result + self.infra + self.commit + self.flaky + self.unknown
    }
}

/// `sources` has each source's problems, and `gap` is the gravest among those sources.
pub fn outlook(sources: &[&[Problem]], counts: &BuilderCounts, gap: Option<Gap>) -> Outlook {
    let broken_by = |test: fn(&Problem) -> bool| {
        let of_source = |problems: &&[Problem]| {
            problems.iter().filter(|one| test(one)).flat_map(|one| &one.leading).unique().count()
        };
        Some(sources.iter().map(of_source).sum::<usize>()).filter(|builders| *builders > 0)
    };
    let is_a_machine = |problem: &Problem| matches!(problem.sort, ProblemSort::Machine | ProblemSort::Absence);
    let machines = sources.iter().copied().flatten().filter(|problem| is_a_machine(problem)).count();
    if let Some(builders) = broken_by(is_a_machine) {
        Outlook::OurMachines(builders)
    } else if let Some(builders) =
        broken_by(|problem| problem.sort == ProblemSort::Commit && problem.actor == Actor::Team)
    {
        Outlook::OurCommit(builders)
    } else if let Some(builders) = broken_by(|problem| problem.sort == ProblemSort::Outage) {
        Outlook::Outage(builders)
    } else if machines > 0 {
        Outlook::OurWorkers(machines)
    } else if counts.unknown > 0 {
        Outlook::Undecided(counts.unknown)
    } else if counts.commit > 0 {
        Outlook::Commits(counts.commit)
    } else if let Some(gap) = gap {
        Outlook::NotKnown(gap)
    } else if counts.flaky > 0 {
        Outlook::OnlyFlakes
    } else if counts.passing > 0 {
        Outlook::Well
    } else if counts.no_result > 0 {
        Outlook::NoResults
    } else {
        Outlook::NoBuilders
    }
}

impl Outlook {
    /// Whether anything but flakes is broken. `None` if that is not known.
    pub fn is_broken(self) -> Option<bool> {
        match self {
            Self::OnlyFlakes | Self::Well => Some(false),
            Self::NotKnown(_) | Self::NoBuilders | Self::NoResults => None,
            _ => Some(true),
        }
    }
}
