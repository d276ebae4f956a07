//! Seeded histories of passes, with and without a slowdown.

use std::sync::Arc;

use fastrand::Rng;

use super::*;
use crate::{Outcome, facts::*};

const RUNS: u64 = 100;

/// Each round lands a commit, and builds it on the given builders.
struct Fleet {
    history: History,
    random: Rng,
}

impl Fleet {
    fn new(seed: u64) -> Self {
        let mut history = History::default();
        for id in 0..3 {
            history.put_builder(Builder { id: BuilderId(id), ..Builder::default() });
            history.put_worker(Worker { id: WorkerId(id), ..Worker::default() });
        }
        Self { history, random: Rng::with_seed(seed) }
    }

    fn commit(&mut self) -> Revision {
        self.history.now = self.history.now + Span::minutes(30);
        let id = CommitId(self.history.commits.all().len() as i64);
        let revision = Revision::from(format!("c{}", id.0).as_str());
        let commit = Commit { id, revision: revision.clone(), seen: self.history.now, ..Commit::default() };
        Arc::make_mut(&mut self.history.commits).extend([commit]);
        revision
    }

    /// A pass of the newest commit that takes `times` twenty minutes, with a standard deviation of 10%.
    fn pass(&mut self, builder: u32, worker: u32, times: f64) {
        let normal = (0..12).map(|_| self.random.f64()).sum::<f64>() - 6.0;
        let length = Span((1200.0 * times * (1.0 + 0.1 * normal)) as i64);
        let revision = self.history.commits.all().last().unwrap().revision.clone();
        let number = self.history.builds().count() as u32;
        self.history.put_build(Build {
            id: BuildId(number.into()),
            builder: BuilderId(builder),
            number,
            worker: Some(WorkerId(worker)),
            started: self.history.now,
            ending: Some(Ending { at: self.history.now + length, outcome: Outcome::Success }),
            head: Arc::new(Head { revision: Some(revision), ..Head::default() }),
            branch: None,
            inspected: false,
            compiled: false,
            is_of_an_older_commit: false,
            symptoms: None,
        });
    }

    /// Returns the first round's commit.
    fn rounds(&mut self, count: usize, mut build: impl FnMut(&mut Self, usize)) -> Revision {
        let round = |round| {
            let revision = self.commit();
            build(self, round);
            revision
        };
        (0..count).map(round).collect::<Vec<_>>().remove(0)
    }

    fn slowdowns(&self) -> Vec<Slowdown> {
        Finder::default().revise(&self.history, &[], Time(0))
    }
}

/// In how many runs a slowdown of 1.3 is found after `after` builds, with its commit among the first three.
fn found(before: usize, after: usize, build: impl Fn(&mut Fleet, f64)) -> u64 {
    let is_found = |seed: &u64| {
        let mut fleet = Fleet::new(*seed);
        fleet.rounds(before, |fleet, _| build(fleet, 1.0));
        let culprit = fleet.rounds(after, |fleet, _| build(fleet, 1.3));
        matches!(&fleet.slowdowns()[..], [only] if only.candidates.iter().take(3).any(|one| one.revision == culprit))
    };
    (0..RUNS).filter(is_found).count() as u64
}

fn false_alarms(history: impl Fn(&mut Fleet)) -> usize {
    let has_one = |seed: &u64| {
        let mut fleet = Fleet::new(*seed);
        history(&mut fleet);
        !fleet.slowdowns().is_empty()
    };
    (0..RUNS).filter(has_one).count()
}

#[test]
fn a_slowdown_of_30_percent_is_found_within_15_builds_with_its_commit() {
    let alone = |fleet: &mut Fleet, times| fleet.pass(0, 0, times);
    let on_unlike_workers = |fleet: &mut Fleet, times: f64| {
        let worker = fleet.random.u32(0..3);
        fleet.pass(0, worker, times * f64::from(1 + worker));
    };
    let with_outliers = |fleet: &mut Fleet, times: f64| {
        let outlier = [0.2, 3.0].get(fleet.random.usize(0..40)).copied();
        fleet.pass(0, 0, times * outlier.unwrap_or(1.0));
    };
    let runs =
        [found(25, 15, alone), found(200, 15, alone), found(80, 15, on_unlike_workers), found(80, 15, with_outliers)];
    assert!(runs.iter().all(|found| *found >= 90), "{runs:?}");
}

#[test]
fn with_a_compiler_cache_it_takes_longer_and_the_ratio_is_still_about_right() {
    let mut right = 0;
    for seed in 0..RUNS {
        let mut fleet = Fleet::new(seed);
        for times in [1.0, 1.3] {
            fleet.rounds(120, |fleet, _| {
                let share = if fleet.random.f64() < 0.3 { 0.15 } else { 1.0 };
                fleet.pass(0, 0, times * share);
            });
        }
        right += u64::from(matches!(&fleet.slowdowns()[..], [only] if (1.15..1.6).contains(&only.builders[0].ratio)));
    }
    assert!(right >= 85, "{right}");
}

#[test]
fn caches_busy_hours_a_cold_spell_and_a_slow_worker_taking_over_are_no_slowdown() {
    let cached = |fleet: &mut Fleet| {
        fleet.rounds(300, |fleet, _| {
            let share = [0.1, 0.1, 0.3, 1.0][fleet.random.usize(..4)];
            fleet.pass(0, 0, share);
        });
    };
    let busy_by_day = |fleet: &mut Fleet| {
        let rounds = fleet.random.usize(200..300);
        fleet.rounds(rounds, |fleet, round| fleet.pass(0, 0, if round % 48 < 24 { 1.0 } else { 1.4 }));
    };
    let cold_spell = |fleet: &mut Fleet| {
        fleet.rounds(100, |fleet, round| fleet.pass(0, 0, if (70..90).contains(&round) { 3.0 } else { 1.0 }));
    };
    let taken_over = |fleet: &mut Fleet| {
        fleet.rounds(150, |fleet, round| {
            let worker = u32::from(round > 100 || round % 5 == 0);
            fleet.pass(0, worker, f64::from(1 + worker));
        });
    };
    let alarms = [false_alarms(cached), false_alarms(busy_by_day), false_alarms(cold_spell), false_alarms(taken_over)];
    assert!(alarms.iter().all(|alarms| *alarms <= 2), "{alarms:?}");
}

#[test]
fn several_workers_are_a_commit_one_of_two_is_a_machine_and_one_alone_is_not_known() {
    let origins = |slowed: &[u32], pairs: &[(u32, u32)]| {
        let mut fleet = Fleet::new(1);
        for times in [1.0, 1.5] {
            fleet.rounds(40, |fleet, _| {
                for &(builder, worker) in pairs {
                    fleet.pass(builder, worker, if slowed.contains(&worker) { times } else { 1.0 });
                }
            });
        }
        fleet
            .slowdowns()
            .iter()
            .map(|one| (one.origin, one.builders.len(), one.candidates.is_empty()))
            .collect::<Vec<_>>()
    };
    assert_eq!(origins(&[0, 1], &[(0, 0), (1, 1), (2, 2)]), [(Origin::Commit, 2, false)]);
    assert_eq!(origins(&[0, 1], &[(0, 0), (0, 1)]), [(Origin::Commit, 1, false)]);
    assert_eq!(origins(&[0], &[(0, 0), (0, 1), (1, 0)]), [(Origin::Machine, 2, true)]);
    assert_eq!(origins(&[0], &[(0, 0), (1, 1)]), [(Origin::Unknown, 1, false)]);
}

#[test]
fn one_that_lasted_days_is_kept_with_its_end_and_an_old_one_stands() {
    let mut fleet = Fleet::new(2);
    for (rounds, times) in [(100, 1.0), (150, 1.5), (12, 1.0)] {
        fleet.rounds(rounds, |fleet, _| fleet.pass(0, 0, times));
    }
    let found = fleet.slowdowns();
    assert_eq!(found[0].until(), Some(fleet.history.now - Span::minutes(30 * 11)));
    assert_eq!(Finder::default().revise(&Fleet::new(0).history, &found, Time::END), found);
    assert_eq!(Finder::default().revise(&fleet.history, &found, Time::END), found);
}
