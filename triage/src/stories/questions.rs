//! Asks a lab what the pages would ask of it.

use itertools::Itertools;

use super::Lab;
use crate::{facts::*, status::*};

/// A lab with its builders' and workers' states worked out.
pub struct Present<'l> {
    lab: &'l Lab,
    pub statuses: Vec<Status>,
    pub workers: Vec<HealthReason>,
}

impl<'l> Present<'l> {
    pub fn of(lab: &'l Lab) -> Self {
        let statuses = statuses(&lab.history, &lab.judgements, &lab.incidents, None);
        Self { lab, workers: worker_healths(&lab.history, &lab.judgements, &lab.incidents, &statuses), statuses }
    }

    pub fn fleet(&self) -> Fleet<'_> {
        let Lab { history, judgements, incidents, .. } = self.lab;
        Fleet { history, judgements, incidents, statuses: &self.statuses, workers: &self.workers }
    }

    pub fn answer(&self, name: &str) -> Answer {
        let Lab { history, judgements, incidents, .. } = self.lab;
        let commit = history.commits.get(&name.into()).unwrap();
        let placed = PlacedCommit::new(commit, commit.branch.clone(), &history.commits).unwrap();
        let builders = history.tracks.iter().zip(&self.statuses);
        let coverage =
            builders.filter_map(|(track, status)| placed.coverage(track, status, track.builds(), judgements));
        conclude(&[&Evidence::new(&placed, &coverage.collect_vec(), incidents, None)], history.now - commit.seen).answer
    }

    /// The main branch, with each builder's record.
    fn along_main(&self) -> (Branch<'l>, Vec<Option<Record<'l>>>) {
        let Lab { history, judgements, incidents, layout, .. } = self.lab;
        let mut branch = Branch::of(history.commits.at(1).unwrap(), &history.commits, layout);
        for incident in incidents.all() {
            if let Some(span) = BreakageSpan::of(incident, &branch, history, judgements) {
                span.add_to(&mut branch);
            }
        }
        let records = history.tracks.iter().map(|track| Record::of(&mut branch, track, judgements)).collect();
        (branch, records)
    }

    /// The newest green commit for each set of builders.
    pub fn greens(&self, sets: &[Vec<usize>], allow_infra: bool) -> Vec<Option<&'l str>> {
        let (branch, records) = self.along_main();
        let green = |builders: &Vec<usize>| {
            let needed =
                |place: &usize| Some((records[*place].as_ref()?, Requirement::of(&self.statuses[*place], allow_infra)));
            Some(branch.commits[newest_green(&builders.iter().filter_map(needed).collect_vec())?].1.revision.as_str())
        };
        sets.iter().map(green).collect()
    }

    pub fn health(&self, worker: &str) -> WorkerHealth {
        self.workers[self.lab.history.workers.iter().position(|known| known.name == worker).unwrap()].health()
    }

    pub fn test_state(&self, name: &str) -> TestState {
        let record = |track: &Track| {
            let first_failed = track.builds().iter().find(|build| build.failed())?.latest_event();
            Some(TestRecord { fleet: self.fleet(), builder: track.builder.id, first_failed })
        };
        test_state(name, &self.lab.history.tracks.iter().filter_map(record).collect_vec(), self.lab.history.now)
    }
}
