//! What each builder's results say of each commit, and the newest commit that is good on all of them.

use std::sync::Arc;

use foldhash::HashMap;

use crate::{
    Cause,
    facts::{Build, Commit, Commits, Position, Track},
    incidents::Judgements,
};

/// One branch's commits, oldest first.
pub struct Branch<'h> {
    pub commits: Vec<(Position, &'h Commit)>,
    all: &'h Commits,
    /// For each position among all commits, its place on this branch.
    places: Vec<Option<usize>>,
    /// By a head's address. Builds of one commit share their head, so this saves hashing its revision for each.
    places_of_heads: HashMap<usize, Option<usize>>,
    /// Which commits trigger a builder that watches these projects and codebases. Many watch the same.
    triggers: HashMap<(&'h [String], &'h [String]), Vec<bool>>,
}

/// One builder along a branch. Both lists have an item for each commit.
pub struct Record<'t> {
    /// Its newest result for that very commit.
    pub builds: Vec<Option<&'t Build>>,
    pub is_good: Vec<bool>,
}

#[derive(Clone, Copy, PartialEq)]
enum Shown {
    Nothing,
    Good,
    Bad,
}

impl<'h> Branch<'h> {
    /// The branch that `commit` is on.
    pub fn of(commit: &Commit, all: &'h Commits) -> Self {
        let commits = (1..).zip(all.all()).filter(|(_, other)| other.follows_line_of(commit));
        let commits: Vec<(Position, &Commit)> = commits.map(|(position, other)| (position, &**other)).collect();
        let mut places = vec![None; all.all().len() + 1];
        for (place, (position, _)) in commits.iter().enumerate() {
            places[*position] = Some(place);
        }
        Self { commits, all, places, places_of_heads: HashMap::default(), triggers: HashMap::default() }
    }

    pub fn place_of(&self, position: Position) -> Option<usize> {
        *self.places.get(position)?
    }

    fn place_of_build(&mut self, build: &'h Build) -> Option<usize> {
        let find = || *self.places.get(self.all.position_of(build)?)?;
        *self.places_of_heads.entry(Arc::as_ptr(&build.head).addr()).or_insert_with(find)
    }

    /// `None` if the builder has no result on this branch.
    pub fn record(&mut self, track: &'h Track, judgements: &Judgements) -> Option<Record<'h>> {
        let mut builds = vec![None; self.commits.len()];
        let mut shown = vec![Shown::Nothing; self.commits.len()];
        for build in track.builds().iter().filter(|build| build.counts()) {
            let Some(place) = self.place_of_build(build) else { continue };
            builds[place] = Some(build);
            shown[place] = match judgements.cause_of(build) {
                None | Some(Cause::Flaky) => Shown::Good,
                // A broken machine proves nothing about the code.
                Some(Cause::Infra) => shown[place],
                Some(Cause::Commit | Cause::Unknown) => Shown::Bad,
            };
        }
        if builds.iter().all(Option::is_none) {
            return None;
        }

        let triggers = self
            .triggers
            .entry((&track.builder.projects, &track.builder.codebases))
            .or_insert_with(|| self.commits.iter().map(|(_, commit)| track.builder.is_triggered_by(commit)).collect());
        let mut is_good = vec![false; shown.len()];
        let mut last_pass = None;
        for (place, shown) in shown.into_iter().enumerate() {
            match shown {
                // So are the commits between two passes.
                Shown::Good => {
                    is_good[last_pass.unwrap_or(place)..=place].fill(true);
                    last_pass = Some(place);
                }
                Shown::Bad => last_pass = None,
                Shown::Nothing if place > 0 && is_good[place - 1] => is_good[place] = !triggers[place],
                Shown::Nothing => {}
            }
        }
        Some(Record { builds, is_good })
    }

    /// The place of the newest commit that is good in every record. With no record, nothing is known to be.
    pub fn newest_green<'r>(&self, records: impl Iterator<Item = &'r Record<'r>> + Clone) -> Option<usize> {
        records.clone().next()?;
        (0..self.commits.len()).rfind(|place| records.clone().all(|record| record.is_good[*place]))
    }
}
