//! A builder's summary, for lists and the API.

use fleetwatch_app::model::{BuilderLine, BuilderSummary, Standing};
use fleetwatch_triage::{Span, State, facts::Build};

use crate::{
    store::Subject,
    views::{
        base::{BuilderRef, Lens},
        builds::build::standing,
    },
};

const RECENT_BUILDS: usize = 14;
/// A pass older than this says little about the builder now.
const OLD_PASS: Span = Span::DAY;

pub fn of(lens: Lens, builder: BuilderRef) -> BuilderSummary {
    let BuilderRef { state, status, .. } = builder;
    let incident = builder.incident();
    let now = state.held.history.now;
    let last_result_at = builder.result().and_then(Build::finished);
    let verdict = builder.failure().and_then(|build| state.held.judgements.verdict_of(build));
    let reason = match status.state {
        State::Offline if status.absent.is_empty() && incident.is_none() => {
            Some("No worker is configured for it".to_owned())
        }
        State::Offline | State::Stalled | State::Failing if incident.is_some() => {
            incident.map(|incident| incident.title.clone())
        }
        State::Failing => verdict.map(|verdict| verdict.kind.label().to_owned()),
        State::Unknown if builder.track.builds().iter().any(|build| build.has_result()) => {
            Some("It has built only pull requests and other side builds".to_owned())
        }
        _ => None,
    };
    let branch = builder.result().and_then(|build| build.branch.as_ref());
    let absence = incident.filter(|incident| incident.verdict.kind.is_absence());
    let since = absence.map(|incident| incident.opened).or(status.since);
    let silence =
        lens.snapshot.notes.silence_of(&Subject::Builder(builder.source(), builder.id()), lens.snapshot.taken);
    BuilderSummary {
        source: state.source.name.clone(),
        name: builder.name().to_owned(),
        family: builder.family().to_owned(),
        state: status.state,
        cause: status.cause,
        branch: branch.map(ToString::to_string),
        other_branch: branch.filter(|branch| **branch != state.held.history.branches().main).map(ToString::to_string),
        since,
        reason,
        error: verdict.and_then(|verdict| verdict.error.clone()),
        incident: incident.map(|incident| incident.id),
        last_result_at,
        silenced_until: silence.map(|silence| silence.until),
        link: lens.builder_link(state, builder.id()).href,
        standing: match (status.cause, status.state) {
            (Some(cause), _) => Standing::Broken(cause),
            (None, State::Passing) if last_result_at.is_some_and(|at| now - at > OLD_PASS) => Standing::OldPass,
            (None, State::Passing) => Standing::Passing,
            (None, _) => Standing::Idle,
        },
        duration: since.map(|since| now - since),
    }
}

/// Builders in order, each with its recent builds.
pub fn lines<'a>(lens: Lens<'a>, builders: impl Iterator<Item = BuilderRef<'a>>) -> Vec<BuilderLine> {
    let line = |builder: BuilderRef| {
        let mark = |build: &Build| {
            (
                standing(build, &builder.state.held.judgements).0,
                build.failed().then(|| lens.build_label(builder.state, build)),
            )
        };
        let counted = builder.track.builds().iter().rev().filter(|build| !build.is_side());
        let mut recent: Vec<_> = counted.take(RECENT_BUILDS).map(mark).collect();
        recent.reverse();
        BuilderLine { summary: of(lens, builder), recent }
    };
    lens.in_order(builders).map(line).collect()
}
