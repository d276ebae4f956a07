//! What the side builds of an unmerged commit say about it.

use super::Answer;
use crate::{
    Cause, Span,
    facts::{Build, Commit, History, Track},
    incidents::Judgements,
    symptoms::{Nature, Signature},
};

/// What one builder has made of an unmerged commit.
#[derive(Clone, Copy, Debug)]
pub enum SideResult<'h> {
    /// It failed with an error in the code that the builder's watched branches did not have.
    Broke(&'h Build),
    /// It failed in a way that a watched branch did too, at that time.
    FailedLikeABranch(&'h Build),
    /// It failed, and its log does not settle why.
    Undecided(&'h Build),
    /// Its machine failed it.
    NotReached(&'h Build),
    Running(&'h Build),
    /// The builder tries such commits, and has requests waiting.
    Queued,
    Passed(&'h Build),
}

/// What the answer for an unmerged commit rests on, with the number of builders that show it.
#[derive(Clone, Copy)]
pub enum SideBasis {
    OwnError(usize),
    UnexplainedFailure(usize),
    PassedEverywhere(usize),
    PassedOnSome { passed: usize, builders: usize },
}

/// "Was it me?", from each builder's result. `age` is the commit's.
pub fn side_answer(results: &[SideResult], age: Span) -> (Answer, SideBasis) {
    let with = |test: fn(&&SideResult) -> bool| results.iter().filter(test).count();
    let broken = with(|result| matches!(result, SideResult::Broke(_)));
    let in_doubt = with(|result| matches!(result, SideResult::FailedLikeABranch(_) | SideResult::Undecided(_)));
    let passed = with(|result| matches!(result, SideResult::Passed(_)));
    let pending = with(|result| matches!(result, SideResult::Running(_) | SideResult::Queued));
    let may_change = pending > 0 || results.is_empty() && age < Span::DAY;
    let for_now = if may_change { Answer::TooEarly } else { Answer::CannotTell };
    if broken > 0 {
        (Answer::Probably, SideBasis::OwnError(broken))
    } else if in_doubt > 0 {
        (for_now, SideBasis::UnexplainedFailure(in_doubt))
    } else if passed > 0 && passed == results.len() {
        (Answer::No, SideBasis::PassedEverywhere(passed))
    } else {
        (for_now, SideBasis::PassedOnSome { passed, builders: results.len() })
    }
}

/// `None` if the builder has nothing to do with the commit.
pub fn side_result<'h>(
    commit: &Commit,
    track: &'h Track,
    history: &History,
    judgements: &Judgements,
) -> Option<SideResult<'h>> {
    let mut own =
        track.builds().iter().rev().filter(|build| build.is_side() && build.head.tested() == Some(&commit.revision));
    let Some(build) = own.find(|build| build.has_result() || build.ending.is_none()) else {
        let tries_such_commits = track.latest(Track::ALWAYS_HELD).iter().any(Build::is_side);
        return (tries_such_commits && track.builder.queue.is_some()).then_some(SideResult::Queued);
    };
    Some(match judgements.cause_of(build) {
        _ if build.passed() => SideResult::Passed(build),
        None => SideResult::Running(build),
        Some(Cause::Infra) => SideResult::NotReached(build),
        Some(_) if also_fails_on_a_branch(build, history) => SideResult::FailedLikeABranch(build),
        Some(Cause::Commit) => SideResult::Broke(build),
        Some(Cause::Unknown | Cause::Flaky) => SideResult::Undecided(build),
    })
}

/// Whether any builder's last result before the build, or its first after it, has the same error.
fn also_fails_on_a_branch(build: &Build, history: &History) -> bool {
    let Some(signature) = error_of(build).next() else { return false };
    history.tracks.iter().any(|track| {
        let before = track.results().find(|other| other.started <= build.started);
        let after = track.results().take_while(|other| other.started > build.started).last();
        before.into_iter().chain(after).any(|other| error_of(other).any(|theirs| theirs == signature))
    })
}

fn error_of(build: &Build) -> impl Iterator<Item = &Signature> {
    let symptoms = build.symptoms.iter().flat_map(|symptoms| &symptoms.all);
    symptoms.filter(|symptom| matches!(symptom.nature, Nature::Code | Nature::Test)).map(|symptom| &symptom.signature)
}
