//! Weighs each commit in the range where a failure began.
//!
//! A weight is a likelihood ratio: how much more often the culprit has that trait than a bystander
//! does. So 1 says nothing, and the weights of separate traits multiply.

use std::ops::Range;

use itertools::Itertools;

use super::{Closeness, CommitRange, Locus};
use crate::{
    facts::{Commit, Commits, Position},
    streaks::{Streak, occurrences, overlap},
    text::{base_name, count},
};

/// The first suspect is named only if it holds this share of all the weight.
const NAMING_SHARE: f64 = 0.62;
const SURE_SHARE: f64 = 0.9;
/// Runners-up are listed from this share.
const LISTING_SHARE: f64 = 0.1;
/// A longer range is shown but not searched.
const LONGEST_RANGE: usize = 1000;

/// The commits that could have caused a failure, heaviest first.
#[derive(Default)]
pub struct Lineup<'h> {
    pub range: Option<CommitRange>,
    candidates: Vec<Candidate<'h>>,
    /// A commit that touches the failing file, where the failure ended.
    mender: Option<&'h Commit>,
}

pub struct Candidate<'h> {
    pub commit: &'h Commit,
    weight: f64,
    touched: Option<(Closeness, &'h str)>,
    pub fate: Fate<'h>,
}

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

impl<'h> Lineup<'h> {
    pub fn new(streaks: &[Streak], commits: &'h Commits) -> Self {
        let bounded = || streaks.iter().filter(|streak| streak.before.is_some() && streak.first().entry().exact);
        let Some(onset) = overlap(bounded().map(Streak::onset)) else { return Self::default() };
        let in_range = commits.between(onset.start, onset.end).collect_vec();
        let range = in_range.first().zip(in_range.last()).map(|(first, last)| CommitRange {
            first: first.1.revision.clone(),
            last: last.1.revision.clone(),
            count: in_range.len(),
        });
        if in_range.len() > LONGEST_RANGE || onset.start == 0 {
            return Self { range, ..Self::default() };
        }
        let named = occurrences(streaks).flat_map(|seen| seen.symptom.finding.iter().chain(&seen.symptom.detail));
        let loci = named.take(4).flat_map(Locus::all).collect_vec();
        let ending = Recovery::new(streaks, commits);
        let mender = ending
            .commits
            .iter()
            .copied()
            .find(|commit| nearest(&loci, commit).is_some_and(|(how, _)| how >= Closeness::Twin));
        let weigh = |(position, commit): (Position, &'h Commit)| {
            let (touched, fate) = (nearest(&loci, commit), ending.fate(position, commit, commits));
            let triggers = streaks.iter().all(|streak| streak.first().timeline.builder().is_triggered_by(commit));
            let weight = closeness_weight(touched.map(|(how, _)| how), &loci)
                * ending.weight(fate, mender.is_some())
                * if triggers { 1.0 } else { 0.02 }
                * if commit.is_revert() { 0.2 } else { 1.0 };
            Candidate { commit, weight, touched, fate }
        };
        let candidates = in_range.into_iter().map(weigh).sorted_by(|a, b| b.weight.total_cmp(&a.weight)).collect();
        Self { range, candidates, mender }
    }

    /// How strongly the commits in range, taken together, explain the failure. 1 is one bystander.
    pub fn strength(&self) -> f64 {
        self.candidates.iter().map(|candidate| candidate.weight).sum()
    }

    /// The weight of the heaviest commit.
    pub fn strongest(&self) -> f64 {
        self.candidates.first().map_or(0.0, |candidate| candidate.weight)
    }

    /// The commits worth naming, and whether the first is sure. `doubt` is the weight of "none of them".
    pub fn named(&self, doubt: f64) -> (Vec<&Candidate<'h>>, bool) {
        let total = self.strength() + doubt;
        let cleared = self.candidates.first().is_some_and(|top| matches!(top.fate, Fate::RevertedInVain(_)));
        if cleared || self.strongest() < NAMING_SHARE * total {
            return (Vec::new(), false);
        }
        let listed = self.candidates.iter().take_while(|candidate| candidate.weight >= LISTING_SHARE * total);
        (listed.collect(), self.strongest() >= SURE_SHARE * total)
    }

    /// The commit that mended the failure, where one stands out.
    pub fn fix(&self, suspect: Option<&Candidate<'h>>) -> Option<&'h Commit> {
        match suspect.map(|suspect| suspect.fate) {
            Some(Fate::Reverted(fix) | Fate::Fixed(fix)) => Some(fix),
            Some(Fate::Amended(fix)) => self.mender.or(Some(fix)),
            _ => self.mender,
        }
    }

    /// Why `suspect` is named, or why nobody is.
    pub fn reasons(&self, suspect: Option<&Candidate>) -> Vec<String> {
        let in_vain = self.candidates.iter().take(3).filter_map(|candidate| match candidate.fate {
            Fate::RevertedInVain(revert) => Some(format!(
                "Still red after {} reverted {}, so that commit is not the cause, or it left something stale behind.",
                revert.revision, candidate.commit.revision
            )),
            _ => None,
        });
        let size = self.range.as_ref().map_or(0, |range| range.count);
        let Some(Candidate { commit: Commit { revision, .. }, touched, fate, .. }) = suspect else {
            let unranked =
                (size > 1).then(|| format!("It began within {}, and nothing singles one out.", count(size, "commit")));
            return unranked.into_iter().chain(in_vain).collect();
        };
        let place = match size {
            1 => format!("{revision} is the only commit between the last good build and the first bad one."),
            _ => format!("It began within {}, of which {revision} fits best.", count(size, "commit")),
        };
        let touch = touched.and_then(|(how, file)| match how {
            Closeness::Same => Some(format!("{revision} changes {file}, which the failure names.")),
            Closeness::Twin | Closeness::Area => {
                Some(format!("{revision} changes {}, close to what fails.", base_name(file)))
            }
            _ => None,
        });
        let end = match fate {
            Fate::Reverted(by) => Some(format!("It ends where {} reverts {revision}.", by.revision)),
            Fate::Fixed(by) => Some(format!("It ends at {}, which refers to {revision}.", by.revision)),
            Fate::Amended(by) => {
                Some(format!("It ends at {}, which changes the same files as {revision}.", by.revision))
            }
            Fate::Unknown | Fate::RevertedInVain(_) => None,
        };
        [place].into_iter().chain(touch).chain(end).collect()
    }
}

/// Where a failure ended, if it has.
struct Recovery<'h> {
    commits: Vec<&'h Commit>,
    /// The last commit known to be still broken.
    broken_at: Position,
}

impl<'h> Recovery<'h> {
    fn new(streaks: &[Streak], commits: &'h Commits) -> Self {
        let lasts = || streaks.iter().map(|streak| streak.last().entry().position);
        let earliest = streaks.iter().filter_map(Streak::mending).min_by_key(|range| range.end);
        // Builders that are red beyond the earliest recovery have a reason of their own.
        let mending: Option<Range<Position>> =
            earliest.map(|first| lasts().filter(|last| *last < first.end).max().unwrap_or(first.start)..first.end);
        Self {
            broken_at: mending.as_ref().map_or(lasts().max().unwrap_or(0), |range| range.start),
            commits: mending
                .iter()
                .flat_map(|range| commits.between(range.start, range.end))
                .map(|(_, commit)| commit)
                .take(LONGEST_RANGE)
                .collect(),
        }
    }

    fn fate(&self, position: Position, commit: &Commit, commits: &'h Commits) -> Fate<'h> {
        let find = |test: &dyn Fn(&Commit) -> bool| self.commits.iter().copied().find(|later| test(later));
        let mut meanwhile = commits.between(position, self.broken_at).map(|(_, later)| later);
        if let Some(revert) = find(&|later| later.undoes(commit)) {
            Fate::Reverted(revert)
        } else if let Some(revert) = meanwhile.find(|later| later.undoes(commit)) {
            Fate::RevertedInVain(revert)
        } else if let Some(fix) = find(&|later| later.refers_to(commit)) {
            Fate::Fixed(fix)
        } else {
            let amends =
                |later: &Commit| !later.is_revert() && later.files.iter().any(|file| commit.files.contains(file));
            find(&amends).map_or(Fate::Unknown, Fate::Amended)
        }
    }

    /// The more commits the failure may have ended at, the likelier a match is by chance.
    fn weight(&self, fate: Fate, mended_in_place: bool) -> f64 {
        let chances = self.commits.len().max(1) as f64;
        match fate {
            Fate::Reverted(_) | Fate::Fixed(_) => (300.0 / chances).max(10.0),
            Fate::Amended(_) => 0.5 + 15.0 / chances,
            Fate::RevertedInVain(_) => 0.01,
            Fate::Unknown if self.commits.is_empty() => 1.0,
            Fate::Unknown if mended_in_place => 2.0,
            Fate::Unknown => 0.2,
        }
    }
}

fn nearest<'h>(loci: &[Locus], commit: &'h Commit) -> Option<(Closeness, &'h str)> {
    let pairs = loci.iter().cartesian_product(commit.files.iter().take(500));
    pairs.map(|(locus, file)| (locus.closeness(file), file.as_str())).max()
}

fn closeness_weight(closeness: Option<Closeness>, loci: &[Locus]) -> f64 {
    match closeness {
        Some(Closeness::Same) => 80.0,
        Some(Closeness::Twin) => 25.0,
        Some(Closeness::Area) => 8.0,
        _ if !loci.iter().any(Locus::is_placed) => 0.7,
        Some(Closeness::Project) => 1.2,
        Some(Closeness::Underlying) | None => 0.5,
        Some(Closeness::Unrelated) => 0.1,
    }
}
