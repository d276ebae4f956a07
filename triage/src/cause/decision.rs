//! Weighs a breakage's signals. Each factor that holds adds to the score of each cause, and the highest wins.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::{End, LogSays, OlderCommit, Parameters, Signals, Start, parameters::MANY};
use crate::{Cause, Confidence};

/// The pages unfold the rest.
const MOST_REASONS: usize = 3;

/// Something that can be true of a breakage, and that bears on its cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, VariantArray)]
#[serde(rename_all = "kebab-case")]
pub enum Factor {
    LogShowsMachine,
    LogHintsAtMachine,
    LogSoundsLikeMachine,
    LogShowsDevice,
    LogShowsExhaustion,
    LogShowsBuildError,
    LogShowsFailedTest,
    LogShowsManyTests,
    LogIsVague,
    InHostToolchain,
    NoCommitCould,

    Outage,
    SeveralWorkers,
    SameTroubleAtOneCommit,
    DevicesAtOneCommit,
    FailsAgain,
    KeepsFailing,
    HasCompany,
    StartUnknown,
    StartsScattered,
    KeepsToOneWorker,
    #[serde(alias = "mended-quietly")]
    StaysOnOneMachine,
    SiblingsPass,
    SameRevisionPassed,
    OlderCommitPasses,
    LastGoodCommitFails,
    MayFailElsewhere,
    MayBeKnownFlake,

    KnownFlake,
    FlakyBuilder,
    FlakySinceAChange,
    BeyondChance,
    SeenElsewhere,
    CorrectedToInfra,
    CorrectedToCommit,
    CorrectedToFlaky,

    CommitsFit,
    CommitsDoNotFit,
    OtherRepositoryMoved,
    EndedAtRevert,
    EndedAtChange,
    EndedUnexplained,
    OutlivedTheRevert,
    PassedNextTime,
}

/// A number for each cause that can be decided on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PerCause {
    pub infra: f64,
    pub commit: f64,
    pub flaky: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Weighed {
    pub factor: Factor,
    pub weights: PerCause,
}

#[derive(Clone, Debug)]
pub struct Decision {
    pub cause: Cause,
    pub confidence: Confidence,
    pub probabilities: PerCause,
    /// Every factor that holds.
    pub factors: Vec<Weighed>,
}

/// Something that may yet be seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
pub enum WhatIf {
    NextBuildPasses,
    FailsAgain,
    RebuildPasses,
    AnotherWorkerFails,
    SiblingsPass,
    EndsAtRevert,
}

pub fn decide(signals: &Signals, parameters: &Parameters) -> Decision {
    let mut scores = PerCause::default();
    let mut factors = Vec::new();
    for &factor in Factor::VARIANTS {
        if factor.holds(signals) {
            let strength = factor.strength(signals);
            let weights = (parameters.weights)(factor).map(|weight| weight * strength);
            scores = scores.plus(weights);
            factors.push(Weighed { factor, weights });
        }
    }
    let odds = scores.map(f64::exp);
    let probabilities = odds.map(|one| one / (odds.infra + odds.commit + odds.flaky));
    let (likeliest, probability) = probabilities.highest();
    // Calling a real breakage a flake is worse than waiting, so a flake needs evidence from history.
    let is_founded = likeliest != Cause::Flaky || factors.iter().any(|one| one.factor.shows_a_flake());
    let is_decided = probability >= parameters.decided_from && is_founded && signals.log != LogSays::Unread;
    let is_a_weak_log = match signals.log {
        _ if signals.older_commit != OlderCommit::NotBuilt => false,
        LogSays::PerhapsMachine | LogSays::Vague => true,
        LogSays::SoundsLikeMachine => likeliest == Cause::Infra,
        _ => false,
    };
    let confidence = if !is_decided || probability < parameters.medium_from {
        Confidence::Low
    } else if probability < parameters.high_from || is_a_weak_log {
        Confidence::Medium
    } else {
        Confidence::High
    };
    Decision { cause: if is_decided { likeliest } else { Cause::Unknown }, confidence, probabilities, factors }
}

/// What could still happen that would change the cause, and to what.
pub fn what_would_change(signals: &Signals, parameters: &Parameters) -> Vec<(WhatIf, Cause)> {
    let now = decide(signals, parameters).cause;
    let outcomes = WhatIf::VARIANTS
        .iter()
        .filter_map(|event| Some((*event, decide(&event.applied_to(signals)?, parameters).cause)));
    outcomes.filter(|(_, cause)| *cause != now).collect()
}

impl Factor {
    fn holds(self, signals: &Signals) -> bool {
        let Signals { log, failures, builders, workers, start, end, .. } = *signals;
        let is_host_trouble = matches!(log, LogSays::Machine | LogSays::PerhapsMachine);
        let corrected_to = |cause| signals.corrected_before.as_ref().is_some_and(|(said, _)| *said == cause);
        match self {
            Self::LogShowsMachine => log == LogSays::Machine,
            Self::LogHintsAtMachine => log == LogSays::PerhapsMachine,
            Self::LogSoundsLikeMachine => log == LogSays::SoundsLikeMachine,
            Self::LogShowsDevice => log == LogSays::Device,
            Self::LogShowsExhaustion => log == LogSays::Exhaustion,
            Self::LogShowsBuildError => log == LogSays::BuildError,
            Self::LogShowsFailedTest => log == LogSays::FailedTest,
            Self::LogShowsManyTests => log == LogSays::ManyTests,
            Self::LogIsVague => log == LogSays::Vague,
            Self::InHostToolchain => signals.in_host_toolchain,
            Self::NoCommitCould => signals.no_commit_could,

            Self::Outage => start == Start::AtOnce,
            Self::SeveralWorkers => {
                // One builder's workers are often one pool, which fails as one.
                let is_one_pool = builders == 1 && log == LogSays::Vague;
                signals.has_spread() && !is_one_pool && (!log.is_machine() || log == LogSays::Exhaustion)
            }
            Self::SameTroubleAtOneCommit => signals.has_spread() && is_host_trouble,
            // Two GPU workers often share a host.
            Self::DevicesAtOneCommit => signals.has_spread() && log == LogSays::Device && workers > 2,
            Self::FailsAgain => signals.repeats() == 1,
            Self::KeepsFailing => signals.repeats() > 1,
            Self::HasCompany => signals.has_company && signals.flakes() == 0,
            Self::StartUnknown => start == Start::Unknown,
            Self::StartsScattered => start == Start::Scattered,
            Self::KeepsToOneWorker => {
                let is_telling = match (log, start) {
                    (LogSays::FailedTest | LogSays::ManyTests, Start::Scattered) => signals.is_steady() && builders > 1,
                    (_, Start::Scattered) => builders > 1 || failures > 2,
                    // Builders that share a worker also share a platform, which a commit can break.
                    (LogSays::Vague, _) => builders > 1,
                    _ => false,
                };
                workers == 1 && signals.own_passes <= 2 * failures && is_telling
            }
            Self::StaysOnOneMachine => {
                let is_alone = workers == 1 && signals.has_other_workers;
                // Where its start is not held, the commits that it began at cannot be seen to be unrelated.
                let has_lasted = signals.repeats() >= if start == Start::Unknown { MANY } else { 2 };
                is_alone && has_lasted && !signals.is_tied_to_a_change()
            }
            Self::SiblingsPass => signals.is_steady() && signals.sibling_passes > 0,
            Self::SameRevisionPassed => {
                signals.same_revision_passed.is_some() && (!signals.has_spread() || log.is_machine())
            }
            // A failure that has gone away by itself would let any commit pass.
            Self::OlderCommitPasses => signals.older_commit == OlderCommit::Passes && end != End::Unexplained,
            Self::LastGoodCommitFails => signals.older_commit == OlderCommit::Fails,
            Self::MayFailElsewhere => start == Start::NoHistory && is_host_trouble && !signals.no_commit_could,
            Self::MayBeKnownFlake => start == Start::NoHistory && log == LogSays::FailedTest,

            Self::KnownFlake => signals.is_known_flake(),
            Self::FlakyBuilder => {
                let is_a_blip = log == LogSays::FailedTest && (failures == 1 || signals.came_and_went());
                is_a_blip && signals.flakes() == 0 && signals.builder_blips > 0
            }
            Self::FlakySinceAChange => start == Start::FlakySinceAChange,
            Self::BeyondChance => signals.flakes() > 0 && signals.beyond_chance,
            Self::SeenElsewhere => signals.seen_elsewhere,
            Self::CorrectedToInfra => corrected_to(Cause::Infra),
            Self::CorrectedToCommit => corrected_to(Cause::Commit),
            Self::CorrectedToFlaky => corrected_to(Cause::Flaky),

            Self::CommitsFit => signals.fit > 0.0,
            Self::CommitsDoNotFit => signals.fit < 0.0 && !signals.other_repository_moved,
            Self::OtherRepositoryMoved => signals.other_repository_moved,
            // When a known flake strikes beside a real breakage, the revert was for that.
            Self::EndedAtRevert => end == End::AtRevert && !(signals.is_known_flake() && signals.has_company),
            Self::EndedAtChange => end == End::AtChange && !(signals.is_known_flake() && signals.has_company),
            Self::EndedUnexplained => {
                // With no range known, no revert or fix could have been recognised as one.
                let is_telling = start != Start::Unknown || signals.came_and_went();
                end == End::Unexplained && !signals.other_repository_moved && is_telling
            }
            Self::OutlivedTheRevert => start == Start::AfterTheRevert,
            Self::PassedNextTime => signals.came_and_went() && log == LogSays::FailedTest,
        }
    }

    /// What its weights are multiplied by, where it holds.
    fn strength(self, signals: &Signals) -> f64 {
        match self {
            Self::SeveralWorkers if signals.workers > 2 => 1.5,
            Self::SiblingsPass if signals.failures > 3 => 2.0,
            Self::KnownFlake => (signals.flakes().min(4) as f64).sqrt(),
            Self::FlakyBuilder => (signals.builder_blips as f64).sqrt(),
            Self::StaysOnOneMachine => (signals.failures as f64).ln(),
            Self::CommitsFit => signals.fit,
            // What a build error names is often far from its cause.
            Self::CommitsDoNotFit if signals.log == LogSays::BuildError => -signals.fit / 2.0,
            Self::CommitsDoNotFit => -signals.fit,
            _ => 1.0,
        }
    }

    fn shows_a_flake(self) -> bool {
        matches!(self, Self::KnownFlake | Self::SameRevisionPassed | Self::PassedNextTime | Self::CorrectedToFlaky)
    }

    fn is_a_persons_word(self) -> bool {
        matches!(self, Self::CorrectedToInfra | Self::CorrectedToCommit | Self::CorrectedToFlaky)
    }

    /// Whether it only repeats the log, which a build's own reasons quote already.
    pub fn is_about_the_log(self) -> bool {
        matches!(
            self,
            Self::LogShowsMachine
                | Self::LogHintsAtMachine
                | Self::LogShowsDevice
                | Self::LogShowsExhaustion
                | Self::LogShowsBuildError
                | Self::LogShowsFailedTest
                | Self::LogShowsManyTests
                | Self::LogIsVague
        )
    }
}

impl Decision {
    /// The factors that carried it, weightiest first, with what the log says last. If undecided, those that tell most.
    pub fn reasons(&self) -> Vec<Factor> {
        let margin = |one: &Weighed| match self.cause {
            Cause::Unknown => one.weights.map(f64::abs).highest().1,
            cause => one.weights.lead_of(cause),
        };
        let telling = self.factors.iter().filter(|one| margin(one) >= 0.5);
        let telling = telling.sorted_by(|a, b| margin(b).total_cmp(&margin(a))).take(MOST_REASONS);
        // What a person said before is told even where it was outweighed.
        let remembered = self.factors.iter().filter(|one| one.factor.is_a_persons_word());
        let reasons = telling.chain(remembered).map(|one| one.factor).unique();
        reasons.sorted_by_key(|factor| factor.is_about_the_log()).collect()
    }
}

impl PerCause {
    fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self { infra: change(self.infra), commit: change(self.commit), flaky: change(self.flaky) }
    }

    fn plus(self, other: Self) -> Self {
        Self { infra: self.infra + other.infra, commit: self.commit + other.commit, flaky: self.flaky + other.flaky }
    }

    pub fn each(self) -> [(Cause, f64); 3] {
        [(Cause::Infra, self.infra), (Cause::Commit, self.commit), (Cause::Flaky, self.flaky)]
    }

    fn highest(self) -> (Cause, f64) {
        self.each().into_iter().fold((Cause::Unknown, f64::MIN), |best, next| if next.1 > best.1 { next } else { best })
    }

    /// By how much it favours `cause` over the mean of the other two.
    fn lead_of(self, cause: Cause) -> f64 {
        self.each().iter().map(|(one, value)| if *one == cause { *value } else { -value / 2.0 }).sum()
    }
}

impl WhatIf {
    /// `None` if it can no longer happen.
    fn applied_to(self, signals: &Signals) -> Option<Signals> {
        let mut next = signals.clone();
        let is_open = signals.end == End::NotYet;
        match self {
            Self::NextBuildPasses if is_open => next.end = End::Unexplained,
            Self::EndsAtRevert if is_open && signals.start == Start::OneRange => next.end = End::AtRevert,
            Self::FailsAgain if is_open => {
                next.failures += 2;
                next.beyond_chance = true;
            }
            Self::RebuildPasses if signals.same_revision_passed.is_none() => next.same_revision_passed = Some(0),
            Self::AnotherWorkerFails if signals.workers == 1 && signals.start == Start::OneRange => {
                next.workers += 1;
                next.builders += 1;
                next.failures += 1;
                next.beyond_chance = true;
            }
            Self::SiblingsPass if signals.workers == 1 && is_open => {
                next.failures += 2;
                next.sibling_passes += 2;
                next.start = Start::Scattered;
            }
            _ => return None,
        }
        Some(next)
    }
}
