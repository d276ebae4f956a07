//! Where passes became lastingly longer. A slowdown is no incident, and counts in no failure rate.
//!
//! `split` is the test, `shifts` applies it to one builder, `origin` joins builders and weighs commits, and `steps` finds
//! the step that grew.

mod origin;
mod shifts;
mod split;
mod steps;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use steps::{GrownStep, grown_step};

use crate::{
    Span, Time,
    cause::Candidate,
    facts::{BuildId, BuilderId, History, Track, WorkerId},
};
use shifts::{Shift, shifts};

/// Further passes can move a slowdown's start by about this much.
const DRIFT: Span = Span::DAY;

/// It is stored as JSON, so a new field needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slowdown {
    /// The one that it hit hardest comes first.
    pub builders: Vec<Slowed>,
    pub workers: Vec<WorkerId>,
    pub origin: Origin,
    /// Likeliest first, if a commit is the cause at all.
    pub candidates: Vec<Candidate>,
    pub growth: Growth,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slowed {
    pub builder: BuilderId,
    pub ratio: f64,
    /// Its median pass before.
    pub before: Span,
    pub since: Time,
    pub until: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    /// Several workers became slower within the same commits.
    Commit,
    /// One worker did, and another of the same builder did not.
    Machine,
    /// One worker did, and there is no other to compare it with.
    Unknown,
}

/// What is known of the step that grew.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Growth {
    /// The passes before and after whose steps will tell.
    ToSample([Vec<BuildId>; 2]),
    /// `None` if the master no longer has their steps.
    Sampled(Option<GrownStep>),
}

/// Remembers each builder's shifts, so that only those with new builds are searched again.
#[derive(Default)]
pub struct Finder {
    searched: Vec<(Track, Vec<Shift>)>,
}

impl Finder {
    /// All slowdowns, oldest first. Those of `known` that began before `revised_from` stand, and the others are found anew.
    pub fn revise(&mut self, history: &History, known: &[Slowdown], revised_from: Time) -> Vec<Slowdown> {
        self.searched.resize_with(history.tracks.len(), Default::default);
        for (track, searched) in history.tracks.iter().zip(&mut self.searched) {
            if !track.is_same(&searched.0) {
                *searched = (track.clone(), shifts(track, &history.branches().main));
            }
        }
        let mut all: Vec<Slowdown> = known.iter().filter(|old| old.since() < revised_from).cloned().collect();
        let standing = all.len();
        for mut new in origin::slowdowns(self.searched.iter().flat_map(|(_, shifts)| shifts), history) {
            if all[..standing].iter().any(|old| old.is_same_as(&new)) {
                continue;
            }
            let sampled = known.iter().find(|old| old.is_same_as(&new) && matches!(old.growth, Growth::Sampled(_)));
            if let Some(old) = sampled {
                new.growth = old.growth.clone();
            }
            all.push(new);
        }
        all
    }
}

impl Slowdown {
    pub fn since(&self) -> Time {
        self.builders.iter().map(|one| one.since).min().unwrap_or_default()
    }

    /// When the last of its builders was as quick as before.
    pub fn until(&self) -> Option<Time> {
        self.builders.iter().map(|one| one.until).collect::<Option<Vec<_>>>()?.into_iter().max()
    }

    pub fn step(&self) -> Option<&GrownStep> {
        if let Growth::Sampled(step) = &self.growth { step.as_ref() } else { None }
    }

    /// As the builders in view see it. `None` if it has none of them.
    pub fn seen_from(&self, is_in_view: impl Fn(BuilderId) -> bool) -> Option<Self> {
        let builders: Vec<Slowed> = self.builders.iter().filter(|one| is_in_view(one.builder)).cloned().collect();
        (!builders.is_empty()).then(|| Self { builders, ..self.clone() })
    }

    /// Whether it is the same one, found again from more passes.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let is_alike = |ours: &Slowed, theirs: &Slowed| {
            ours.builder == theirs.builder && (ours.since - theirs.since).0.abs() < DRIFT.0
        };
        self.builders.iter().any(|ours| other.builders.iter().any(|theirs| is_alike(ours, theirs)))
    }
}
