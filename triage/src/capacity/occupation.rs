//! How much of a window each worker spent building.

use crate::{
    Span, Time,
    facts::{Build, History, Track},
};

#[derive(Clone, Copy, Default)]
pub struct Occupation {
    /// The time in which at least one build ran.
    pub busy: Span,
    /// The time in which a second one ran beside it.
    doubled: Span,
    pub is_building: bool,
}

impl Occupation {
    /// Buildbot's API does not give a worker's `max_builds`.
    pub fn runs_builders_side_by_side(self) -> bool {
        self.doubled * 20 > self.busy
    }
}

/// One for each worker, from `since` up to the source's clock.
pub fn occupations(history: &History, since: Time) -> Vec<Occupation> {
    of_builders(history, history.tracks.iter(), since)
}

/// The same, counting only some builders' builds.
pub(super) fn of_builders<'h>(
    history: &History,
    tracks: impl Iterator<Item = &'h Track>,
    since: Time,
) -> Vec<Occupation> {
    let mut periods = vec![Vec::new(); history.workers.len()];
    let mut occupations = vec![Occupation::default(); history.workers.len()];
    for track in tracks {
        let ended = track.builds().iter().filter(|build| build.finished().is_some_and(|at| at > since));
        for build in ended.chain(track.running()) {
            let Build { worker: Some(worker), started, .. } = *build else { continue };
            periods[worker.0 as usize]
                .push((started.max(since), build.finished().unwrap_or(Time::END).min(history.now)));
            occupations[worker.0 as usize].is_building |= build.ending.is_none();
        }
    }
    for (occupation, mut periods) in occupations.iter_mut().zip(periods) {
        periods.sort();
        let mut counted_until = since;
        for (start, end) in periods {
            occupation.busy.0 += (end - start.max(counted_until)).0.max(0);
            occupation.doubled.0 += (end.min(counted_until) - start).0.max(0);
            counted_until = counted_until.max(end);
        }
    }
    occupations
}
