//! Whether a test that has failed is broken, flaky, new or quiet.

use serde::Serialize;
use utoipa::ToSchema;

use super::Fleet;
use crate::{
    Cause, Span, State, Time,
    facts::{BranchName, Build, BuilderId, Track},
    symptoms::{Signature, Symptoms},
};

const NEW_FOR: Span = Span::DAY;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TestState {
    /// It first failed within a day, and the cause is not known.
    New,
    /// It has flaked within a week.
    Flaky,
    /// On some builder it has failed, and has not been seen to pass since.
    Broken,
    /// It has passed since on each builder where it failed.
    Quiet,
    /// No build that is held shows how it stands.
    Unknown,
}

/// A builder on which a test has failed at some time.
pub struct TestRecord<'h> {
    pub fleet: Fleet<'h>,
    pub builder: BuilderId,
    pub first_failed: Time,
}

impl TestState {
    pub const FLAKY_FOR: Span = Span::days(7);
}

pub fn test_state(name: &str, records: &[TestRecord], now: Time) -> TestState {
    let mut still_failing = Vec::new();
    let mut latest: Option<(Time, Cause)> = None;
    let mut has_flaked = false;
    let mut has_passed = false;
    let mut is_unproven = false;
    for TestRecord { fleet, builder, .. } in records {
        let Some((track, status)) = fleet.history.track(*builder).zip(fleet.statuses.get(builder.0 as usize)) else {
            continue;
        };
        let failures: Vec<_> = track.failures_since(Time(0)).filter(|build| fails(build, name)).collect();
        for build in &failures {
            let cause = cause_in(build, name, fleet);
            let is_flake = cause == Cause::Flaky || fleet.judgements.cause_of(build) == Some(Cause::Flaky);
            has_flaked |= is_flake && now - build.latest_event() <= TestState::FLAKY_FOR;
            latest = latest.max(Some((build.latest_event(), cause)));
        }
        let unmended = track.branches().iter().filter_map(|branch| unmended_failure(&failures, branch, track, fleet));
        let causes: Vec<_> = unmended.map(|build| cause_in(build, name, fleet)).collect();
        let is_mended = causes.is_empty() && (!failures.is_empty() || track.results().any(Build::passed));
        has_passed |= is_mended;
        if status.state != State::Inactive {
            is_unproven |= !is_mended;
            still_failing.extend(causes);
        }
    }
    let is_new = records.iter().all(|record| now - record.first_failed < NEW_FOR);
    if still_failing.iter().any(|cause| matches!(cause, Cause::Commit | Cause::Infra)) {
        TestState::Broken
    } else if is_new && latest.is_some_and(|(_, cause)| cause == Cause::Unknown) {
        TestState::New
    } else if still_failing.contains(&Cause::Unknown) {
        TestState::Broken
    } else if has_flaked {
        TestState::Flaky
    } else if has_passed && !is_unproven {
        TestState::Quiet
    } else {
        TestState::Unknown
    }
}

fn fails(build: &Build, name: &str) -> bool {
    build.symptoms.iter().flat_map(|shown| &shown.all).any(|symptom| symptom.signature.test() == Some(name))
}

/// A build's own verdict is on its main breakage, which may be another test's.
fn cause_in(build: &Build, name: &str, fleet: &Fleet) -> Cause {
    let Some(judgement) = fleet.judgements.of(build) else { return Cause::Unknown };
    let mut others = judgement.incidents.iter().skip(1).filter_map(|id| fleet.incidents.get(*id));
    others
        .find(|incident| incident.signature == name)
        .map_or(judgement.verdict.cause, |incident| incident.verdict.cause)
}

/// Its failure on the branch's newest commit, unless a later build has run the test without one.
fn unmended_failure<'h>(
    failures: &[&'h Build],
    branch: &BranchName,
    track: &Track,
    fleet: &Fleet,
) -> Option<&'h Build> {
    let commits = &fleet.history.commits;
    let order = |build: &Build| {
        (build.id.epoch(), commits.position_of(build).unwrap_or_else(|| commits.position_at(build.started)), build.id)
    };
    let on_the_branch = failures.iter().copied().filter(|build| build.branch.as_ref() == Some(branch));
    let last = on_the_branch.max_by_key(|build| order(build))?;
    let reached = last.symptoms.as_ref()?.reached;
    let got_past = |shown: &Symptoms| {
        let names_each_test = !shown.all.iter().any(|symptom| matches!(symptom.signature, Signature::ManyTests(_)));
        shown.reached > reached || shown.reached == reached && shown.lists_all_tests && names_each_test
    };
    let ran_it = |build: &Build| build.passed() || build.symptoms.as_deref().is_some_and(got_past);
    (!track.results_on(branch).any(|build| ran_it(build) && order(build) > order(last))).then_some(last)
}
