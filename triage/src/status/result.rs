//! The result that stands for a builder, on one branch and over all of them.

use crate::{
    Cause,
    facts::{BranchName, Build, History, Purpose, Track},
    incidents::Judgements,
    symptoms::Symptom,
};

/// A rebuild is looked for among so many of the newest results.
const RECENT_RESULTS: usize = 8;

/// A failure on any branch that is still being built, or else a pass. The main branch comes first.
pub fn overall<'h>(track: &'h Track, history: &History, judgements: &Judgements) -> Option<&'h Build> {
    let Some(newest) = track.results().next() else { return broken_machine(track, judgements) };
    let main = Some(&history.branches().main);
    let is_current = |result: &&Build| {
        // A quiet main branch stays as it was last built, whatever other branches do meanwhile.
        let is_newest_commit =
            || history.commits.position_of(result).is_none_or(|built| history.commits.after(built).next().is_none());
        result.branch == newest.branch
            || history.now - result.latest_event() <= Track::INACTIVE_AFTER
            || result.branch.as_ref() == main && is_newest_commit()
    };
    let results = track.branches().iter().filter_map(|branch| on_branch(track, branch, history, judgements));
    results.filter(is_current).max_by_key(|result| (result.failed(), result.branch.as_ref() == main, result.id))
}

/// The newest result, unless that is the rebuild of an older commit, which says little about the head.
pub fn on_branch<'h>(
    track: &'h Track,
    branch: &BranchName,
    history: &History,
    judgements: &Judgements,
) -> Option<&'h Build> {
    let newest = track.results_on(branch).next()?;
    let mut later = track.builds().iter().rev().take_while(|build| build.id > newest.id);
    if let Some(skipped) = later.find(|build| build.compiled && build.branch == newest.branch)
        && newest.symptoms.as_ref().is_some_and(|symptoms| symptoms.all.first().is_some_and(Symptom::is_of_compiling))
    {
        return Some(skipped);
    }
    let position = |build: &Build| history.commits.position_of(build);
    if position(newest).is_none() || judgements.cause_of(newest) == Some(Cause::Infra) {
        return Some(newest);
    }
    // Any number of forced builds of older commits can follow the newest commit's build, as in a bisection.
    let mut scheduled = 0;
    let recent = track.results_on(branch).take_while(|build| {
        scheduled += usize::from(build.head.purpose == Purpose::Scheduled);
        scheduled <= RECENT_RESULTS && build.id.epoch() == newest.id.epoch()
    });
    let about_the_code = recent.filter(|build| judgements.cause_of(build) != Some(Cause::Infra));
    about_the_code.max_by_key(|build| (position(build), build.id))
}

/// A builder that runs only side builds has no result of its own, unless its machine is what fails them.
fn broken_machine<'h>(track: &'h Track, judgements: &Judgements) -> Option<&'h Build> {
    let newest = track.builds().iter().rfind(|build| build.has_result())?;
    (judgements.cause_of(newest) == Some(Cause::Infra)).then_some(newest)
}
