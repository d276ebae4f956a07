//! One builder of one source, and its summary for lists and the API.

use fleetwatch_app::model::{BuilderLine, BuilderSummary, Lag, Standing};
use fleetwatch_triage::{
    Span, State, Totals,
    facts::{Build, BuilderId, SourceId, Track},
    incidents::Incident,
    status::Status,
};
use itertools::Itertools;

use super::{Lens, build::standing};
use crate::{
    snapshot::SourceState,
    store::{SourceData, Subject},
};

const RECENT_BUILDS: usize = 14;
/// A pass older than this says little about the builder now.
const OLD_PASS: Span = Span::DAY;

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

    /// The incident behind its state.
    pub fn incident(&self) -> Option<&'a Incident> {
        let incidents = &self.state.held.incidents;
        match self.status.state {
            State::Failing => incidents.get(*self.state.held.judgements.of(self.result()?)?.incidents.first()?),
            State::Offline | State::Stalled => {
                let mut absences = incidents.open().rev().filter(|incident| incident.verdict.kind.is_absence());
                absences.find(|incident| incident.affects(self.id()))
            }
            _ => None,
        }
    }

    pub fn lag(&self) -> Option<Lag> {
        let history = &self.state.held.history;
        let newest =
            self.track.results().take(8).filter_map(|build| history.commits.position(build.revision()?)).max()?;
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

impl<'a> Lens<'a> {
    /// Every builder in view, inactive ones too.
    pub fn builders(self) -> impl Iterator<Item = BuilderRef<'a>> {
        let all = self.snapshot.sources.iter().flat_map(|state| BuilderRef::all_of(state));
        all.filter(move |builder| self.has(builder.source(), builder.id()))
    }

    pub fn find_builder(self, source: &str, name: &str) -> Option<BuilderRef<'a>> {
        BuilderRef::all_of(self.snapshot.source_named(source)?).find(|builder| builder.name() == name)
    }

    pub fn summary(self, builder: BuilderRef) -> BuilderSummary {
        let BuilderRef { state, status, .. } = builder;
        let incident = builder.incident();
        let now = state.held.history.now;
        let last_result_at = builder.result().and_then(Build::finished);
        let verdict = builder.result().and_then(|build| state.held.judgements.verdict_of(build));
        let reason = match status.state {
            State::Offline if status.absent.is_empty() => Some("No worker is configured for it".to_owned()),
            State::Offline | State::Stalled | State::Failing if incident.is_some() => {
                incident.map(|incident| incident.title.clone())
            }
            State::Failing => verdict.map(|verdict| verdict.kind.label().to_owned()),
            _ => None,
        };
        let absence = incident.filter(|incident| incident.verdict.kind.is_absence());
        let since = absence.map(|incident| incident.opened).or(status.since);
        let silence =
            self.snapshot.notes.silence_of(&Subject::Builder(builder.source(), builder.id()), self.snapshot.taken);
        BuilderSummary {
            source: state.source.name.clone(),
            name: builder.name().to_owned(),
            family: builder.family().to_owned(),
            state: status.state,
            cause: status.cause,
            since,
            reason,
            error: verdict.filter(|_| status.state == State::Failing).and_then(|verdict| verdict.error.clone()),
            incident: incident.map(|incident| incident.id),
            last_result_at,
            silenced_until: silence.map(|silence| silence.until),
            link: self.builder_link(state, builder.id()).href,
            standing: match (status.cause, status.state) {
                (Some(cause), _) => Standing::Broken(cause),
                (None, State::Passing) if last_result_at.is_some_and(|at| now - at > OLD_PASS) => Standing::OldPass,
                (None, State::Passing) => Standing::Passing,
                (None, _) => Standing::Idle,
            },
            duration: since.map(|since| now - since),
        }
    }

    /// By family, then by name.
    pub fn in_order(self, builders: impl Iterator<Item = BuilderRef<'a>>) -> impl Iterator<Item = BuilderRef<'a>> {
        builders.sorted_by_cached_key(|builder| (self.config.groups.rank(builder.family()), builder.name()))
    }

    /// Builders in order, each with its recent builds.
    pub fn lines(self, builders: impl Iterator<Item = BuilderRef<'a>>) -> Vec<BuilderLine> {
        let line = |builder: BuilderRef| {
            let mark = |build: &Build| {
                (
                    standing(build, &builder.state.held.judgements).0,
                    build.failed().then(|| self.build_label(builder.state, build)),
                )
            };
            BuilderLine {
                summary: self.summary(builder),
                recent: builder.track.latest(RECENT_BUILDS).iter().map(mark).collect(),
            }
        };
        self.in_order(builders).map(line).collect()
    }
}
