//! Whether fleetwatch may start a proposed build. It is a guest on other people's machines.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantArray};

use super::{Experiment, Question};
use crate::{
    IncidentId, Span, State, Time,
    facts::{BuilderId, History, Purpose, Revision, Track},
    incidents::Incident,
    status::Fleet,
};

/// Without being asked, fleetwatch gives up on an incident after so many builds, or so many that Buildbot did not run.
const MOST_FOR_AN_INCIDENT: usize = 12;
const MOST_DROPPED: usize = 2;

/// Who may start builds on a source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, VariantArray)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Mode {
    #[default]
    Off,
    OnRequest,
    Automatic,
}

/// A build that fleetwatch has asked a master for, or is about to. It is stored as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub incident: IncidentId,
    pub question: Question,
    pub builder: BuilderId,
    pub revision: Revision,
    /// The person who asked for it, whose name may be empty. `None` if it was automatic.
    pub by: Option<String>,
    /// On the wall clock.
    pub made: Time,
    pub progress: Progress,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Progress {
    Asked,
    /// It may or may not have reached the master, where its request would have an id above `after`.
    Sent {
        after: u32,
        at: Time,
    },
    Accepted {
        request: u32,
    },
    Built,
    /// Buildbot merged the request into another, and ran no build for it.
    Collapsed,
    Cancelled,
    /// It was sent, but the master has no record of it.
    Lost,
    Refused {
        why: String,
    },
    /// It was no longer needed by the time that it could be sent.
    Withdrawn,
}

/// Why a proposed build is not started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hindrance {
    Off,
    OneIsUnderWay,
    BudgetIsSpent,
    NotCurrent,
    Silenced,
    Offline,
    /// The rest hold back only automatic builds.
    NotAsked,
    LongQueue,
    RefusedBefore,
    TriedEnough,
}

/// What is known when a build is about to be started.
pub struct Situation<'a> {
    pub mode: Mode,
    pub builds_a_day: usize,
    /// The source's earlier ones.
    pub attempts: Vec<&'a Attempt>,
    /// Whether the incident, the builder or all of its workers are.
    pub is_silenced: bool,
    pub is_asked_for: bool,
    /// False while the source's data is stale or still loading, when the result or a fix may be in already.
    pub is_current: bool,
    /// The wall clock.
    pub now: Time,
}

impl Attempt {
    pub fn new(incident: IncidentId, experiment: &Experiment, by: Option<String>, made: Time) -> Self {
        let Experiment { question, builder, revision, .. } = experiment.clone();
        Self { incident, question, builder, revision, by, made, progress: Progress::Asked }
    }

    pub fn is_for(&self, experiment: &Experiment) -> bool {
        (self.question, self.builder, &self.revision) == (experiment.question, experiment.builder, &experiment.revision)
    }
}

impl Progress {
    pub fn is_under_way(&self) -> bool {
        matches!(self, Self::Asked | Self::Sent { .. } | Self::Accepted { .. })
    }
}

/// `None` if it may be started now.
pub fn hindrance(
    experiment: &Experiment,
    incident: &Incident,
    fleet: Fleet,
    situation: &Situation,
) -> Option<Hindrance> {
    let Situation { mode, attempts, now, .. } = situation;
    let own = || attempts.iter().filter(|attempt| incident.ids().any(|id| id == attempt.incident));
    let today =
        attempts.iter().filter(|attempt| *now - attempt.made < Span::DAY && attempt.progress != Progress::Withdrawn);
    let state = fleet.statuses.get(experiment.builder.0 as usize).map(|status| status.state);
    let dropped =
        own().filter(|attempt| matches!(attempt.progress, Progress::Collapsed | Progress::Cancelled | Progress::Lost));
    let is_a_repeat = |attempt: &&&Attempt| {
        let is_the_same = attempt.revision == experiment.revision || attempt.question == Question::CleanBuild;
        attempt.progress == Progress::Built && attempt.question == experiment.question && is_the_same
    };
    if *mode == Mode::Off {
        Some(Hindrance::Off)
    } else if own().any(|attempt| attempt.progress.is_under_way()) {
        Some(Hindrance::OneIsUnderWay)
    } else if today.count() >= situation.builds_a_day {
        Some(Hindrance::BudgetIsSpent)
    } else if !situation.is_current {
        Some(Hindrance::NotCurrent)
    } else if situation.is_silenced {
        Some(Hindrance::Silenced)
    } else if !matches!(state, Some(State::Failing | State::Passing)) {
        Some(Hindrance::Offline)
    } else if situation.is_asked_for {
        None
    } else if *mode == Mode::OnRequest {
        Some(Hindrance::NotAsked)
    } else if own().any(|attempt| matches!(attempt.progress, Progress::Refused { .. })) {
        Some(Hindrance::RefusedBefore)
    } else if own().count() >= MOST_FOR_AN_INCIDENT
        || dropped.count() >= MOST_DROPPED
        || own().filter(is_a_repeat).count() >= experiment.passes_needed
    {
        Some(Hindrance::TriedEnough)
    } else if fleet.history.track(experiment.builder).is_some_and(|track| has_a_long_queue(track, fleet.history)) {
        Some(Hindrance::LongQueue)
    } else {
        None
    }
}

/// Whether a request has waited longer than a commit usually does for this builder.
fn has_a_long_queue(track: &Track, history: &History) -> bool {
    let Some(queue) = track.builder.queue else { return false };
    let scheduled = track.latest(Track::ALWAYS_HELD).iter().filter(|build| build.head.purpose == Purpose::Scheduled);
    let waits = scheduled.filter_map(|build| Some(build.started - history.commits.get(build.revision()?)?.seen));
    Span::median(waits).is_none_or(|usual| history.now - queue.since > usual)
}
