//! "Was it me?", from what each builder has shown about the commit.

use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Bearing, Coverage, Gap, PlacedCommit, Wait};
use crate::{
    Cause, IncidentId, Span,
    incidents::{Incident, Incidents},
};

/// Slow builders stop holding the answer up once this share of those that can test the commit have.
const QUORUM: f64 = 0.8;
/// Nor do they after this long.
const LONGEST_WAIT: Span = Span::DAY;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Answer {
    Yes,
    Probably,
    No,
    TooEarly,
    /// Nothing that is still to come would clear it or convict it.
    CannotTell,
}

/// What one or more sources have shown about a commit.
#[derive(Default)]
pub struct Evidence<'h> {
    /// The incidents that name it first.
    pub blamed: Vec<&'h Incident>,
    /// Those that it may have caused.
    pub possible: Vec<&'h Incident>,
    /// Those of them that have it in their range.
    in_range: Vec<IncidentId>,
    /// How many builders have a failure that may be its own.
    in_doubt: usize,
    passed: usize,
    /// How many builders a fresh breakage stops before their tests. They are waited for.
    stopped_for_now: usize,
    /// How many their machines or an old breakage do. They may never report.
    out_of_action: usize,
    pending: usize,
    gap: Option<Gap>,
}

pub struct Conclusion<'h> {
    pub answer: Answer,
    pub basis: Basis<'h>,
    /// How many builders have a result that bears on it, how many failed before that, and how many are still to report.
    pub reported: usize,
    pub stopped: usize,
    pub pending: usize,
}

#[derive(Clone, Copy)]
pub enum Basis<'h> {
    Suspect(&'h Incident),
    /// With the size of the incident's range, if the commit is in that rather than in one builder's wider one.
    InRange(&'h Incident, Option<usize>),
    /// A failure that is no incident, such as one whose log is still to be read, may be its own.
    UnexplainedFailure,
    Missing(Gap),
    NotTested,
    TooFewResults,
    Tested,
}

impl<'h> Evidence<'h> {
    pub fn new(placed: &PlacedCommit, coverage: &[Coverage], incidents: &'h Incidents, gap: Option<Gap>) -> Self {
        let mut evidence = Self::default();
        let recent = incidents.lasting_until(placed.commit.seen - Span::DAY);
        for incident in recent.filter(|incident| incident.is_breakage()) {
            match placed.bearing_of_verdict(&incident.verdict, None) {
                Bearing::Suspect => evidence.blamed.push(incident),
                Bearing::InDoubt(_) => evidence.possible.push(incident),
                Bearing::Cleared => {}
            }
            if incident.verdict.range.as_ref().is_some_and(|range| placed.is_in(range)) {
                evidence.in_range.push(incident.id);
            }
        }
        let old = incidents.open().filter(|incident| placed.commit.seen - incident.opened > LONGEST_WAIT);
        let long_broken = old.flat_map(Incident::still_broken).map(|hit| hit.builder).collect_vec();
        for one in coverage {
            match one {
                Coverage::Passed(_) => evidence.passed += 1,
                Coverage::Broke(_) | Coverage::InRange(..) => evidence.in_doubt += 1,
                Coverage::NotReached(_, Cause::Infra) | Coverage::Pending(Wait::Offline) => evidence.out_of_action += 1,
                Coverage::NotReached(build, _) if long_broken.contains(&build.builder) => evidence.out_of_action += 1,
                Coverage::NotReached(..) => evidence.stopped_for_now += 1,
                Coverage::Pending(_) => evidence.pending += 1,
                Coverage::NotAffected(_) => {}
            }
            if let Coverage::InRange(_, Some(id)) = one {
                evidence.possible.extend(incidents.after_merges(*id).filter(|incident| incident.stands()));
            }
        }
        let is_blamed = |incident: &&Incident| evidence.blamed.iter().any(|blamed| blamed.id == incident.id);
        let possible = evidence.possible.iter().copied().filter(|incident| !is_blamed(incident));
        evidence.possible = possible.unique_by(|incident| incident.id).collect();
        // Once every builder has passed it, no result that is missed can change the answer.
        let awaits_results =
            evidence.passed < coverage.iter().filter(|one| !matches!(one, Coverage::NotAffected(_))).count();
        evidence.gap = gap.filter(|gap| gap.hides_results() && (awaits_results || *gap != Gap::Stale));
        evidence
    }

    /// How many builders have a result that bears on it.
    pub fn reported(&self) -> usize {
        self.passed + self.in_doubt
    }

    /// For a source that has not loaded far enough to know the commit.
    pub fn missing(gap: Gap) -> Self {
        Self { gap: Some(gap), ..Self::default() }
    }
}

/// `age` is the commit's.
pub fn conclude<'h>(sources: &[&Evidence<'h>], age: Span) -> Conclusion<'h> {
    let sum = |count: fn(&Evidence) -> usize| sources.iter().map(|source| count(source)).sum::<usize>();
    let passed = sum(|source| source.passed);
    let in_doubt = sum(|source| source.in_doubt);
    let pending = sum(|source| source.pending);
    let stopped_for_now = sum(|source| source.stopped_for_now);
    let stopped = stopped_for_now + sum(|source| source.out_of_action);
    let blamed =
        sources.iter().flat_map(|source| &source.blamed).max_by_key(|incident| incident.verdict.suspect_is_sure);
    let possible = sources.iter().flat_map(|source| &source.possible);
    let possible = possible.max_by_key(|incident| (incident.is_open(), incident.is_breakage()));

    let is_young = age < LONGEST_WAIT;
    let for_now = if is_young { Answer::TooEarly } else { Answer::CannotTell };
    let has_quorum = passed as f64 >= QUORUM * (passed + pending + stopped_for_now) as f64;
    let (answer, basis) = if let Some(incident) = blamed {
        (if incident.verdict.suspect_is_sure { Answer::Yes } else { Answer::Probably }, Basis::Suspect(incident))
    } else if let Some(incident) = possible {
        let has_it = sources.iter().any(|source| source.in_range.contains(&incident.id));
        let size = incident.verdict.range.as_ref().filter(|_| has_it).map(|range| range.count);
        (if incident.is_open() { Answer::TooEarly } else { Answer::CannotTell }, Basis::InRange(incident, size))
    } else if in_doubt > 0 {
        (for_now, Basis::UnexplainedFailure)
    } else if let Some(gap) = sources.iter().filter_map(|source| source.gap).min() {
        (Answer::TooEarly, Basis::Missing(gap))
    } else if passed > 0 && passed >= stopped && (has_quorum || !is_young) {
        (Answer::No, Basis::Tested)
    } else if passed > 0 {
        (for_now, Basis::TooFewResults)
    } else {
        (for_now, Basis::NotTested)
    };
    Conclusion { answer, basis, reported: sum(|source| source.reported()), stopped, pending }
}

impl Answer {
    pub fn word(self) -> &'static str {
        match self {
            Self::Yes => "Yes",
            Self::Probably => "Probably",
            Self::No => "No",
            Self::TooEarly => "Too early to say",
            Self::CannotTell => "Cannot tell",
        }
    }
}
