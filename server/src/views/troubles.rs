//! Everything that is wrong with a wall's builders, as one list.

use fleetwatch_app::model::{TroubleSort, WallTrouble};
use fleetwatch_triage::{
    Cause, Span,
    incidents::Incident,
    text::{count, list, shorten, with_note},
};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::{BuilderRef, Lens, silences, summary};

const MOST_WORKERS_NAMED: usize = 6;

/// A trouble's tiles are places among `builders`. Every broken builder is in one.
pub(super) fn all(lens: Lens, builders: &[BuilderRef]) -> Vec<WallTrouble> {
    let places: HashMap<_, _> = builders.iter().map(|builder| (builder.source(), builder.id())).zip(0..).collect();
    let mut troubles = Vec::new();
    for state in &lens.snapshot.sources {
        let held = &state.held;
        let place = |builder| places.get(&(held.source, builder)).copied();
        for whole in held.incidents.open() {
            let seen = whole.seen_from(|builder| place(builder).is_some(), &held.history, &held.judgements);
            let Some(seen) = seen.filter(Incident::is_open) else { continue };
            let tiles = seen.still_broken().filter_map(|hit| place(hit.builder)).collect_vec();
            troubles.push(trouble(lens, &seen, tiles, builders));
        }
    }
    let covered: HashSet<_> = troubles.iter().flat_map(|trouble| trouble.tiles.iter().copied()).collect();
    let others = builders.iter().enumerate().filter(|(place, _)| !covered.contains(place));
    let others = others.filter_map(|(place, builder)| lone_trouble(lens, place, *builder)).collect_vec();
    let absences = troubles
        .extract_if(.., |trouble| trouble.sort == TroubleSort::Absence && trouble.detail.is_some())
        .collect_vec();
    troubles.extend(as_one(lens, absences));
    troubles.extend(others);
    troubles
}

fn trouble(lens: Lens, incident: &Incident, tiles: Vec<usize>, builders: &[BuilderRef]) -> WallTrouble {
    let state = builders[tiles[0]].state;
    let verdict = &incident.verdict;
    let sort = match verdict.cause {
        _ if verdict.kind.is_absence() => TroubleSort::Absence,
        _ if incident.is_outage() => TroubleSort::Outage,
        cause => sort_of(cause),
    };
    let suspect = verdict.suspects.first();
    let mut progress = Vec::new();
    if let Some(fix) = &verdict.fixed_by {
        progress.push(format!("Fixed by {fix}, waiting for {}", count(tiles.len(), "builder")));
    } else if let Some(suspect) = suspect {
        progress.push(format!("Suspect {suspect}{}", if verdict.suspect_is_sure { "" } else { " (unsure)" }));
    }
    progress.extend(rebuilding(incident, tiles.iter().map(|place| builders[*place])));
    let briefly = |what: &str, note: &str| with_note(what, &shorten(note, 60));
    let claim = lens.snapshot.notes.claim_on(incident);
    let claim = claim.map(|claim| briefly(&format!("Claimed by {}", claim.name), &claim.note));
    let silence = silences::covering(lens, state, incident, lens.snapshot.taken);
    let worker = incident.workers.first().filter(|_| sort == TroubleSort::Absence);
    WallTrouble {
        sort,
        title: incident.title.clone(),
        link: lens.links.incident(incident.id),
        detail: worker.map(|id| state.held.history.worker_name(Some(*id)).to_owned()).or(verdict.error.clone()),
        commit: suspect.and_then(|hash| state.held.history.commits.get(hash)).map(|commit| commit.title.clone()),
        tiles,
        age: Some(state.held.history.now - incident.opened),
        in_hand: claim.or(silence.map(|silence| briefly("Silenced", &silence.reason))),
        progress,
    }
}

/// A builder can be broken with no incident, as by one lost connection or before its logs are read.
fn lone_trouble(lens: Lens, place: usize, builder: BuilderRef) -> Option<WallTrouble> {
    let cause = builder.status.cause?;
    let summary = summary::of(lens, builder);
    Some(WallTrouble {
        sort: sort_of(cause),
        title: summary.reason.unwrap_or_else(|| "Failure".to_owned()),
        link: summary.link,
        detail: summary.error,
        commit: None,
        tiles: vec![place],
        age: summary.duration,
        in_hand: summary.silenced_until.map(|_| "Silenced".to_owned()),
        progress: Vec::new(),
    })
}

/// Workers that run no builds share one card, which is as fresh as the latest that nobody has claimed.
fn as_one(lens: Lens, mut absences: Vec<WallTrouble>) -> Option<WallTrouble> {
    absences.sort_by_key(|one| (one.in_hand.is_some(), one.age));
    let latest = absences.first()?.clone();
    if absences.len() == 1 {
        return Some(WallTrouble { detail: None, ..latest });
    }
    let workers = absences.iter().filter_map(|one| one.detail.as_ref()).collect_vec();
    Some(WallTrouble {
        title: format!("{} are offline or stalled", count(absences.len(), "worker")),
        link: lens.links.to("/incidents?open=true&cause=infra"),
        detail: Some(list(&workers, MOST_WORKERS_NAMED)),
        tiles: absences.iter().flat_map(|one| one.tiles.iter().copied()).unique().collect(),
        ..latest
    })
}

fn sort_of(cause: Cause) -> TroubleSort {
    match cause {
        Cause::Infra => TroubleSort::Machine,
        Cause::Unknown => TroubleSort::Undecided,
        Cause::Commit => TroubleSort::Commit,
        Cause::Flaky => TroubleSort::Flake,
    }
}

fn rebuilding<'m>(incident: &Incident, hit: impl Iterator<Item = BuilderRef<'m>>) -> Option<String> {
    // For a sick machine, only a build on that machine can show that it is well again.
    let can_tell =
        |worker| incident.verdict.cause != Cause::Infra || incident.workers.iter().any(|sick| Some(*sick) == worker);
    let rebuilds = hit.filter(|_| !incident.verdict.kind.is_absence()).flat_map(|builder| {
        let running = builder.track.running().filter(move |build| can_tell(build.worker));
        running.map(move |build| Some(build.started + builder.track.usual_duration()? - builder.state.held.history.now))
    });
    Some(match rebuilds.min_by_key(|left| (left.is_none(), *left))? {
        Some(left) if left >= Span::MINUTE => format!("Rebuilding, about {left} left"),
        Some(_) => "Rebuilding, due any moment".to_owned(),
        None => "Rebuilding".to_owned(),
    })
}
