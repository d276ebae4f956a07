//! What one builder was asked to build in a window, and how it really kept up.

use itertools::Itertools;

use super::Service;
use crate::{
    Span, Time,
    facts::{Commit, Commits, Position, Track},
};

/// A scheduler waits about a minute for the tree to settle, so a commit this fresh was not passed over.
const SETTLING: Span = Span::minutes(3);

pub struct Demand {
    /// When each commit that triggers it reached the master, in order.
    pub arrivals: Vec<Time>,
    /// Its builds' starts and lengths, in order.
    builds: Vec<(Time, Span)>,
    /// Whether a build takes all the commits that wait, or only the oldest.
    pub merges_requests: bool,
    pub measured: Service,
}

/// The commits of one branch that trigger a builder, from some time on.
pub type Triggers = Vec<(Position, Time)>;

pub fn triggers(track: &Track, head: &Commit, commits: &Commits, since: Time) -> Triggers {
    let first = commits.position_at(since - Span(1));
    let recent = (first + 1..).zip(&commits.all()[first..]);
    let own = recent.filter(|(_, commit)| commit.follows_line_of(head) && track.builder.is_triggered_by(commit));
    own.map(|(position, commit)| (position, commit.seen)).collect()
}

impl Demand {
    /// `None` if no commit of the window has a result.
    pub fn of(track: &Track, triggers: &Triggers, commits: &Commits) -> Option<Self> {
        let (first, since) = *triggers.first()?;
        let line = commits.at(first)?;
        let is_on_the_line =
            |position: Position| commits.at(position).is_some_and(|commit| commit.follows_line_of(line));
        let builds = track.results_since(since).filter_map(|build| Some((commits.position_of(build)?, build)));
        let mut builds = builds.filter(|(position, _)| *position >= first && is_on_the_line(*position)).collect_vec();
        builds.sort_by_key(|(position, build)| (*position, build.id));
        // A rebuild is not part of the flow of commits.
        builds.dedup_by_key(|(position, _)| *position);

        let mut waits = Vec::with_capacity(triggers.len());
        let mut later_builds = builds.iter().rev().peekable();
        let mut first_result: Option<Time> = None;
        for (position, seen) in triggers.iter().rev() {
            while let Some((_, build)) = later_builds.next_if(|(built, _)| built >= position) {
                first_result = Some(first_result.unwrap_or(Time::END).min(build.latest_event()));
            }
            waits.extend(first_result.map(|at| at - *seen));
        }
        let left_one_waiting = builds.iter().filter(|(position, build)| {
            let next = triggers.get(triggers.partition_point(|(other, _)| other <= position));
            next.is_some_and(|(_, seen)| *seen + SETTLING < build.started)
        });
        Some(Self {
            arrivals: triggers.iter().map(|(_, seen)| *seen).collect(),
            merges_requests: left_one_waiting.count() * 10 <= builds.len(),
            measured: Service::of(waits, builds.len())?,
            builds: builds.iter().filter_map(|(_, build)| Some((build.started, build.duration()?))).sorted().collect(),
        })
    }

    /// As long as the next real build, so that red spells and slowdowns fall where they did.
    /// The build that was running then would more often be a long one.
    pub fn length_at(&self, time: Time) -> Span {
        let next = self.builds.partition_point(|(started, _)| *started < time);
        self.builds[next.min(self.builds.len() - 1)].1
    }
}
