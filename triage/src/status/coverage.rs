//! What one builder has shown about one commit.

use itertools::Itertools;

use super::Status;
use crate::{
    Cause, IncidentId, State,
    cause::{CommitRange, Verdict, parameters::IN_DOUBT_FROM},
    facts::{BranchName, Build, Commit, Commits, Position, Track},
    incidents::{InDoubt, Judgement, Judgements, MOST_HELD_UP, Onset},
    symptoms::Stage,
};

#[derive(Clone, Copy, Debug)]
pub enum Coverage<'b> {
    /// It ran the tests with the commit in place. Any that failed did so for another reason.
    Passed(&'b Build),
    Broke(&'b Build),
    /// It failed in a way that may be the commit's doing.
    InRange(&'b Build, Option<IncidentId>),
    /// It failed for another reason before the tests had all run.
    NotReached(&'b Build, Cause),
    Pending(Wait<'b>),
    NotAffected(Exemption<'b>),
}

#[derive(Clone, Copy, Debug)]
pub enum Wait<'b> {
    Running(&'b Build),
    Queued,
    /// The commit should start it, and no request is waiting.
    NotRequested,
    Offline,
}

#[derive(Clone, Copy, Debug)]
pub enum Exemption<'b> {
    OtherBranch,
    NotTriggered,
    /// The commit was reverted before this build, which is the builder's next.
    RevertedFirst(&'b Build),
    /// Its builds do not say which commit they are of.
    CommitUnknown,
}

/// What one failure has to do with a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bearing {
    /// The commit is its first suspect.
    Suspect,
    InDoubt(Option<IncidentId>),
    Cleared,
}

/// A commit in one source's history.
pub struct PlacedCommit<'h> {
    pub commit: &'h Commit,
    pub position: Position,
    pub commits: &'h Commits,
    /// Ranges that hold it, and whose ends are not among `commits`.
    pub long_ranges: Vec<CommitRange>,
    branch: BranchName,
    revert: Option<Position>,
    /// The first later commit that reverts or mentions it.
    repair: Option<Position>,
}

impl<'h> PlacedCommit<'h> {
    /// `branch` is the watched branch that its builds count for.
    pub fn new(commit: &'h Commit, branch: BranchName, commits: &'h Commits) -> Option<Self> {
        let position = commits.position_on(&commit.revision, &commit.branch)?;
        let revert = commits.revert_of(position).map(|(position, _)| position);
        let mention = commits.after(position).find(|(_, later)| later.refers_to(commit));
        let repair = revert.into_iter().chain(mention.map(|(position, _)| position)).min();
        Some(Self { commit, position, commits, long_ranges: Vec::new(), branch, revert, repair })
    }

    pub fn revert(&self) -> Option<&'h Commit> {
        self.commits.at(self.revert?)
    }

    /// `builds` are the builder's. `None` if it is no longer at work and has no result with the commit.
    pub fn coverage<'b>(
        &self,
        track: &Track,
        status: &Status,
        builds: &'b [Build],
        judgements: &Judgements,
    ) -> Option<Coverage<'b>> {
        let placed = builds.iter().filter_map(|build| Some((self.position_of(build)?, build)));
        let (results, others): (Vec<_>, Vec<_>) =
            placed.sorted_by_key(|(position, build)| (*position, build.id)).partition(|(_, build)| build.has_result());
        if let Some(coverage) = self.by_results(track, &results, judgements) {
            return Some(coverage);
        }
        if status.state == State::Inactive || track.builds().is_empty() {
            return None;
        }
        let running = others.iter().map(|(_, build)| *build).find(|build| build.ending.is_none());
        let on_its_branch = |build: &&Build| build.branch.as_ref() == Some(&self.branch);
        let latest = || track.latest(Track::ALWAYS_HELD).iter().filter(on_its_branch);
        let is_unplaced = |build: &Build| build.has_result() && self.commits.position_of(build).is_none();
        Some(if let Some(build) = running {
            Coverage::Pending(Wait::Running(build))
        } else if latest().next().is_none() {
            Coverage::NotAffected(Exemption::OtherBranch)
        } else if !track.builder.is_triggered_by(self.commit) {
            Coverage::NotAffected(Exemption::NotTriggered)
        } else if latest().any(|build| build.started >= self.commit.seen) && latest().all(is_unplaced) {
            Coverage::NotAffected(Exemption::CommitUnknown)
        } else if matches!(status.state, State::Offline | State::Stalled) {
            Coverage::Pending(Wait::Offline)
        } else if track.builder.queue.is_some() {
            Coverage::Pending(Wait::Queued)
        } else {
            Coverage::Pending(Wait::NotRequested)
        })
    }

    /// `results` are those of this commit and later ones, in commit order.
    fn by_results<'b>(
        &self,
        track: &Track,
        results: &[(Position, &'b Build)],
        judgements: &Judgements,
    ) -> Option<Coverage<'b>> {
        let (_, first) = *results.first()?;
        let with_it = results.iter().take_while(|(position, _)| self.revert.is_none_or(|revert| *position < revert));
        let up_to_a_pass = with_it.map(|(_, build)| *build).take_while_inclusive(|build| !build.passed()).collect_vec();
        if up_to_a_pass.is_empty() {
            return Some(Coverage::NotAffected(Exemption::RevertedFirst(first)));
        }
        let failures = up_to_a_pass.iter().copied().filter(|build| build.failed());
        let mut in_range = None;
        for build in failures.clone() {
            match self.bearing(judgements.of(build)) {
                Bearing::Suspect => return Some(Coverage::Broke(build)),
                Bearing::InDoubt(incident) => in_range = in_range.or(Some(Coverage::InRange(build, incident))),
                Bearing::Cleared => {}
            }
        }
        let ended = self.failure_that_ended_at_its_repair(results, judgements).map(|build| {
            Coverage::InRange(build, judgements.of(build).and_then(|judged| judged.incidents.first().copied()))
        });
        let tested = up_to_a_pass.iter().find(|build| has_run_the_tests(build, judgements));
        // A broken machine says least about the code.
        let stopped = failures.filter_map(|build| Some((build, judgements.cause_of(build)?)));
        let stopped = stopped.find_or_first(|(_, cause)| *cause != Cause::Infra).map(|(build, cause)| {
            // Another commit's error may hide this one's, if both came into the same build.
            let is_new = |judged: &&Judgement| {
                let begins_here = judged.onsets.as_ref().is_some_and(|onsets| !onsets.is_empty());
                let is_near = self.position_of(build).is_some_and(|built| built < self.position + MOST_HELD_UP);
                let is_in_range = judged.verdict.range.as_ref().is_some_and(|range| self.is_in(range));
                let has_several_errors = build.symptoms.as_ref().is_some_and(|shown| shown.has_several_errors());
                let is_explained = judged.verdict.is_widespread() && judged.verdict.culprit_is_known();
                cause != Cause::Infra
                    && begins_here
                    && (has_several_errors || !is_explained)
                    && (is_in_range || is_near && track.builder.is_triggered_by(self.commit))
            };
            match judgements.of(build).filter(is_new) {
                Some(judged) => Coverage::InRange(build, judged.incidents.first().copied()),
                None => Coverage::NotReached(build, cause),
            }
        });
        in_range.or(ended).or(tested.map(|build| Coverage::Passed(build))).or(stopped)
    }

    /// A failure that was there before can hide the same one from this commit, and then ends only at its repair.
    fn failure_that_ended_at_its_repair<'b>(
        &self,
        results: &[(Position, &'b Build)],
        judgements: &Judgements,
    ) -> Option<&'b Build> {
        let repair = self.repair?;
        let about_the_code = results.iter().filter(|(_, build)| judgements.cause_of(build) != Some(Cause::Infra));
        let (before, after): (Vec<_>, Vec<_>) = about_the_code.copied().partition(|(position, _)| *position < repair);
        let (_, last) = *before.last()?;
        let incidents = |build| judgements.of(build).map_or(&[][..], |judged| &judged.incidents);
        let may_end_there = match after.first() {
            Some((_, next)) => next.passed() || incidents(last).iter().any(|id| !incidents(next).contains(id)),
            // The builder has yet to build the repair, and the failure came with the commit.
            None => {
                judgements.of(before[0].1).and_then(|judged| judged.onsets.as_ref()).is_some_and(|new| !new.is_empty())
            }
        };
        (may_end_there && before.iter().all(|(_, build)| build.failed())).then_some(last)
    }

    /// Of a failed build that has this commit, by its judgement.
    pub fn bearing(&self, judgement: Option<&Judgement>) -> Bearing {
        let Some(judgement) = judgement else { return Bearing::InDoubt(None) };
        let incident = judgement.incidents.first().copied();
        let Some(onsets) = &judgement.onsets else { return Bearing::InDoubt(incident) };
        let by_verdict = self.bearing_of_verdict(&judgement.verdict, incident);
        if by_verdict == Bearing::Suspect
            || onsets.iter().any(|one| one.suspect.as_ref() == Some(&self.commit.revision))
        {
            return Bearing::Suspect;
        }
        onsets.iter().find(|onset| self.is_in_doubt(onset)).map_or(by_verdict, |onset| Bearing::InDoubt(onset.incident))
    }

    pub fn bearing_of_verdict(&self, verdict: &Verdict, incident: Option<IncidentId>) -> Bearing {
        let revision = &self.commit.revision;
        let is_open_question = matches!(verdict.cause, Cause::Commit | Cause::Unknown) && !verdict.culprit_is_known();
        let is_in_range = || verdict.range.as_ref().is_some_and(|range| self.is_in(range));
        if verdict.suspects.first() == Some(revision) {
            Bearing::Suspect
        } else if verdict.probability_of(revision) >= IN_DOUBT_FROM || is_open_question && is_in_range() {
            Bearing::InDoubt(incident)
        } else {
            Bearing::Cleared
        }
    }

    fn is_in_doubt(&self, onset: &Onset) -> bool {
        let by_range = match &onset.in_doubt {
            InDoubt::NoRange => false,
            InDoubt::Range(range) => self.is_in(range),
            InDoubt::AllEarlier => true,
        };
        by_range || onset.also_in_doubt.contains(&self.commit.revision)
    }

    /// The position of a build that has this commit. One whose commit is not known can raise doubt, but clears nobody.
    pub fn position_of(&self, build: &Build) -> Option<Position> {
        if build.started < self.commit.seen {
            return None;
        }
        let Some(position) = self.commits.position_of(build) else {
            let may_have_it =
                build.failed() && build.revision().is_none() && build.branch.as_ref() == Some(&self.branch);
            return may_have_it.then(|| self.commits.position_at(build.started));
        };
        (position >= self.position && self.commits.at(position)?.follows_line_of(self.commit)).then_some(position)
    }

    pub(super) fn is_in(&self, range: &CommitRange) -> bool {
        if !range.suspects(&self.commit.revision) {
            return false;
        }
        let [first, last] = [&range.first, &range.last].map(|end| self.commits.position_on(end, &range.branch));
        let on_its_branch = |end| self.commits.at(end).is_some_and(|end| end.follows_line_of(self.commit));
        match last.or(first) {
            Some(end) => {
                on_its_branch(end) && (first.unwrap_or(0)..=last.unwrap_or(Position::MAX)).contains(&self.position)
            }
            None => self.long_ranges.contains(range),
        }
    }
}

fn has_run_the_tests(build: &Build, judgements: &Judgements) -> bool {
    let lists_all_tests =
        build.symptoms.as_ref().is_some_and(|shown| shown.reached.stage == Stage::Test && shown.lists_all_tests);
    build.passed()
        || lists_all_tests && build.head.tested().is_some() && judgements.cause_of(build) != Some(Cause::Infra)
}

impl<'b> Coverage<'b> {
    pub fn build(&self) -> Option<&'b Build> {
        match *self {
            Self::Passed(build)
            | Self::Broke(build)
            | Self::InRange(build, _)
            | Self::NotReached(build, _)
            | Self::Pending(Wait::Running(build))
            | Self::NotAffected(Exemption::RevertedFirst(build)) => Some(build),
            Self::Pending(_) | Self::NotAffected(_) => None,
        }
    }
}
