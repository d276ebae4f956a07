//! Where a failure ended, and what that says of each commit in the range where it began.

use super::{Closeness, Feature, Named, features::Sign};
use crate::{
    cause::parameters::{FEW_COMMITS, LONGEST_RANGE, prior_weight},
    facts::{Commit, Commits, Position},
    streaks::Streak,
};

/// What became of a commit, as far as it bears on the failure.
#[derive(Clone, Copy)]
pub enum Fate<'h> {
    Unknown,
    /// The failure ended at its revert.
    Reverted(&'h Commit),
    /// The failure ended at a commit that mentions it.
    Fixed(&'h Commit),
    /// The failure ended at a commit that changes one of its files again.
    Amended(&'h Commit),
    /// It was reverted, and the failure went on.
    RevertedInVain(&'h Commit),
}

pub struct Repair<'h> {
    /// Those among which the failure ended. Empty if it has not.
    commits: Vec<&'h Commit>,
    /// The one of them that touches the failing file.
    pub mender: Option<&'h Commit>,
    /// The last commit known to be still broken.
    broken_at: Position,
}

impl<'h> Repair<'h> {
    pub fn new(streaks: &[Streak], commits: &'h Commits, named: &Named) -> Self {
        let lasts = || streaks.iter().map(|streak| streak.last().entry().position);
        let Some(earliest) = streaks.iter().filter_map(Streak::mending).min_by_key(|range| range.end) else {
            return Self { commits: Vec::new(), mender: None, broken_at: lasts().max().unwrap_or(0) };
        };
        // Builders that are red beyond the earliest recovery have a reason of their own.
        let broken_at = lasts().filter(|last| *last < earliest.end).max().unwrap_or(earliest.start);
        let commits: Vec<_> =
            commits.between(broken_at, earliest.end).map(|(_, commit)| commit).take(LONGEST_RANGE).collect();
        let mends = |commit: &&Commit| commit.files.iter().any(|file| named.closeness(file) >= Closeness::Twin);
        Self { mender: commits.iter().copied().find(mends), commits, broken_at }
    }

    /// Whether it ended among so few commits that a shared file is unlikely to be chance.
    pub fn is_narrow(&self) -> bool {
        self.commits.len() <= FEW_COMMITS
    }

    pub fn fate(&self, position: Position, commit: &Commit, all: &'h Commits) -> Fate<'h> {
        let at_the_end = || self.commits.iter().copied();
        let mut meanwhile = all.between(position, self.broken_at).map(|(_, later)| later);
        if let Some(revert) = at_the_end().find(|later| later.undoes(commit)) {
            Fate::Reverted(revert)
        } else if let Some(revert) = meanwhile.find(|later| later.undoes(commit)) {
            Fate::RevertedInVain(revert)
        } else if let Some(fix) = at_the_end().find(|later| later.refers_to(commit)) {
            Fate::Fixed(fix)
        } else {
            let amendment = at_the_end().find(|later| !later.is_revert() && later.shares_a_file_with(commit));
            amendment.map_or(Fate::Unknown, Fate::Amended)
        }
    }

    pub fn sign(&self, fate: Fate) -> Option<Sign> {
        let (feature, by) = match fate {
            Fate::Reverted(by) => (Feature::Reverted, by),
            Fate::Fixed(by) => (Feature::Fixed, by),
            Fate::Amended(by) => (Feature::Amended, by),
            Fate::RevertedInVain(by) => return Some(Sign::new(Feature::RevertedInVain, &by.revision.to_string())),
            Fate::Unknown if self.commits.is_empty() || self.mender.is_some() => return None,
            Fate::Unknown => return Some(Sign::new(Feature::EndedOtherwise, "")),
        };
        // The more commits the failure may have ended at, the likelier a match is by chance.
        let value = (1.0 - (self.commits.len() as f64).ln() / prior_weight(feature)).max(0.0);
        Some(Sign { value, ..Sign::new(feature, &by.revision.to_string()) })
    }
}
