//! Whether a staging builder is ready for production.

use serde::Serialize;
use strum::VariantArray;
use utoipa::ToSchema;

use super::{Gap, Status};
use crate::{Cause, Span, State, statistics::Share};

/// From worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CheckResult {
    NotMet,
    TooEarly,
    Met,
}

#[derive(Clone, Copy, PartialEq, VariantArray)]
pub enum ReadinessCheck {
    TimeObserved,
    FalseAlarms,
    TimeOffline,
    CommitsPerBuild,
    Passes,
    StateNow,
}

pub struct Limits {
    pub trial: Span,
    pub false_alarms: f64,
    pub offline: f64,
    pub commits_per_build: f64,
}

/// What a builder has done in the days of its trial.
pub struct Trial<'h> {
    pub observed: Span,
    pub false_alarms: Share,
    pub passes: Share,
    pub time_offline: Span,
    pub commits_per_build: Option<f64>,
    pub status: &'h Status,
    pub since_last_result: Option<Span>,
    pub gap: Option<Gap>,
}

impl Limits {
    /// A builder that is red more often than not tells authors nothing.
    pub const FEWEST_PASSES: f64 = 0.5;
    /// Long enough for a weekend with no commits.
    pub const LONGEST_PAUSE: Span = Span::days(3);
}

impl Trial<'_> {
    pub fn share_offline(&self, limits: &Limits) -> Option<f64> {
        let watched = self.observed.min(limits.trial);
        (watched > Span(0)).then(|| (self.time_offline.0 as f64 / watched.0 as f64).min(1.0))
    }

    pub fn result(&self, limits: &Limits) -> CheckResult {
        ReadinessCheck::VARIANTS.iter().map(|check| self.check(*check, limits)).fold(CheckResult::Met, Ord::min)
    }

    pub fn check(&self, check: ReadinessCheck, limits: &Limits) -> CheckResult {
        match check {
            ReadinessCheck::TimeObserved if self.observed >= limits.trial => CheckResult::Met,
            ReadinessCheck::TimeObserved => CheckResult::TooEarly,
            ReadinessCheck::FalseAlarms => clearly_at_most(self.false_alarms, limits.false_alarms),
            ReadinessCheck::TimeOffline => at_most(self.share_offline(limits), limits.offline),
            ReadinessCheck::CommitsPerBuild => at_most(self.commits_per_build, limits.commits_per_build),
            ReadinessCheck::Passes => {
                let failures = Share { part: self.passes.whole - self.passes.part, ..self.passes };
                clearly_at_most(failures, 1.0 - Limits::FEWEST_PASSES)
            }
            ReadinessCheck::StateNow => self.state_now(),
        }
    }

    fn state_now(&self) -> CheckResult {
        let has_paused = self.since_last_result.is_some_and(|pause| pause > Limits::LONGEST_PAUSE);
        if has_paused || self.status.state == State::Inactive || self.status.cause == Some(Cause::Infra) {
            CheckResult::NotMet
        } else if self.status.state == State::Passing && self.gap.is_none() {
            CheckResult::Met
        } else {
            CheckResult::TooEarly
        }
    }
}

/// It is met or missed only once chance cannot explain the share.
fn clearly_at_most(share: Share, limit: f64) -> CheckResult {
    match share.interval() {
        Some((_, most)) if most <= limit => CheckResult::Met,
        Some((least, _)) if least > limit => CheckResult::NotMet,
        _ => CheckResult::TooEarly,
    }
}

fn at_most(found: Option<f64>, limit: f64) -> CheckResult {
    match found {
        None => CheckResult::TooEarly,
        Some(found) if found <= limit => CheckResult::Met,
        Some(_) => CheckResult::NotMet,
    }
}
