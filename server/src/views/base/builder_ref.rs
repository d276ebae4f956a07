//! One builder of one source.

use fleetwatch_app::model::Lag;
use fleetwatch_triage::{
    Span, State, Totals,
    facts::{Build, BuilderId, SourceId, Track},
    incidents::Incident,
    status::Status,
};
use itertools::Itertools;

use crate::{snapshot::SourceState, store::SourceData};

#[derive(Clone, Copy)]
pub struct BuilderRef<'a> {
    pub state: &'a SourceState,
    pub track: &'a Track,
    pub status: &'a Status,
}

impl<'a> BuilderRef<'a> {
    pub fn all_of(state: &'a SourceState) -> impl Iterator<Item = Self> {
        let tracks = state.held.history.tracks.iter();
        tracks.zip(state.held.statuses.iter()).map(move |(track, status)| Self { state, track, status })
    }

    pub fn of(state: &'a SourceState, id: BuilderId) -> Option<Self> {
        let place = id.0 as usize;
        Some(Self { state, track: state.held.history.tracks.get(place)?, status: state.held.statuses.get(place)? })
    }

    pub fn source(&self) -> SourceId {
        self.state.held.source
    }

    pub fn id(&self) -> BuilderId {
        self.track.builder.id
    }

    pub fn name(&self) -> &'a str {
        &self.track.builder.name
    }

    pub fn family(&self) -> &'a str {
        self.state.family(self.id())
    }

    pub fn is_active(&self) -> bool {
        self.status.state != State::Inactive
    }

    /// The build whose result stands for it.
    pub fn result(&self) -> Option<&'a Build> {
        self.status.result.as_ref()
    }

    /// The failed build behind its state, if it is failing.
    pub fn failure(&self) -> Option<&'a Build> {
        let Some(id) = self.status.unresolved else {
            return self.result().filter(|_| self.status.state == State::Failing);
        };
        let hit = self.state.held.incidents.get(id)?.builders.iter().find(|hit| hit.builder == self.id())?;
        self.track.build(hit.last?.0)
    }

    /// The incident behind its state.
    pub fn incident(&self) -> Option<&'a Incident> {
        let incidents = &self.state.held.incidents;
        match self.status.state {
            State::Failing if let Some(id) = self.status.unresolved => incidents.get(id),
            State::Failing => incidents.get(*self.state.held.judgements.of(self.result()?)?.incidents.first()?),
            State::Offline | State::Stalled => {
                let mut absences = incidents.open().rev().filter(|incident| incident.verdict.kind.is_absence());
                absences.find(|incident| incident.affects(self.id()))
            }
            _ => None,
        }
    }

    /// Its results on the branch that it usually builds, newest first.
    pub fn usual_results(&self) -> impl Iterator<Item = &'a Build> {
        let track = self.track;
        track
            .usual_branch(&self.state.held.history.branches().main)
            .into_iter()
            .flat_map(move |branch| track.results_on(branch))
    }

    pub fn lag(&self) -> Option<Lag> {
        let history = &self.state.held.history;
        let newest = self.usual_results().take(8).filter_map(|build| history.commits.position_of(build)).max()?;
        let behind = history
            .commits
            .after(newest)
            .filter(|(_, commit)| self.track.builder.is_triggered_by(commit))
            .collect_vec();
        Some(Lag {
            commits: behind.len(),
            age: behind.first().map_or(Span(0), |(_, oldest)| history.now - oldest.seen),
        })
    }

    /// Its results of the last two weeks, newest first.
    pub fn lately(&self) -> impl Iterator<Item = &'a Build> {
        self.track.results_since(self.state.held.history.now - SourceData::REVISED_FOR)
    }

    /// Counts results, and failures by cause.
    pub fn counted<'b>(&self, results: impl Iterator<Item = &'b Build>) -> Totals {
        let mut totals = Totals::default();
        for build in results {
            totals.builds += 1;
            if let Some(cause) = self.state.held.judgements.cause_of(build) {
                *totals.by_cause.slot(cause) += 1;
            }
        }
        totals
    }
}
