//! The builds that went back over an incident's commits, whoever started them, and what each showed.

use foldhash::HashSet;

use crate::{
    Time,
    facts::{Build, History, Position, Track},
    incidents::{Affected, Incident, Incidents, Judgements},
};

/// A build of an older commit, or of one that its builder had built before.
pub struct Rebuild<'h> {
    pub build: &'h Build,
    pub position: Position,
    pub shown: Shown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shown {
    Pass,
    SameFailure,
    OtherFailure,
}

/// Those on the incident's builders since each first failed, up to its recovery.
pub fn rebuilds<'h>(
    incident: &Incident,
    history: &'h History,
    judgements: &Judgements,
    incidents: &Incidents,
) -> Vec<Rebuild<'h>> {
    let mut found = Vec::new();
    for hit in &incident.builders {
        let Some(track) = history.track(hit.builder) else { continue };
        for (build, position) in going_back(track, hit, history) {
            let mut shown_in = judgements.of(build).into_iter().flat_map(|judged| &judged.incidents);
            let shown = if build.passed() {
                Shown::Pass
            } else if shown_in.any(|id| incidents.after_merges(*id).is_some_and(|own| own.id == incident.id)) {
                Shown::SameFailure
            } else {
                Shown::OtherFailure
            };
            found.push(Rebuild { build, position, shown });
        }
    }
    found
}

fn going_back<'h>(track: &'h Track, hit: &Affected, history: &History) -> Vec<(&'h Build, Position)> {
    let Some(first) = track.build(hit.first.map(|(id, _)| id).unwrap_or_default()) else { return Vec::new() };
    let since = &track.builds()[track.builds().partition_point(|build| build.id < first.id)..];
    let until = hit.recovered.unwrap_or(Time::END);
    let first_position = history.commits.position_of(first);
    let mut built = HashSet::default();
    let mut found = Vec::new();
    for build in since.iter().filter(|build| build.counts() && build.branch == first.branch && build.started < until) {
        let Some(position) = history.commits.position_of(build) else { continue };
        let is_repeated = !built.insert(position);
        if is_repeated || build.is_of_an_older_commit || Some(position) < first_position {
            found.push((build, position));
        }
    }
    found
}
