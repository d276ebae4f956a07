//! One test: whether it is new, flaky or broken, where, and with what errors.

use std::cmp::Reverse;

use anyhow::Result;
use fleetwatch_app::model::{Access, Grid, Standing, TestBuilder, TestPage, TestState, TestView};
use fleetwatch_triage::{
    Span,
    cause::Verdict,
    facts::{BranchName, Build, BuildId},
    status::{TestRecord, test_state},
    symptoms::Symptom,
    text::{count, list, telling_part},
};
use itertools::Itertools;

use crate::{
    snapshot::SourceState,
    store::{Store, Subject, TestTally},
    views::{
        base::{BuilderRef, Lens, markdown::markdown_text},
        branches::{grid, grid::Cut},
        builds::{build, verdict},
        present::silences,
    },
};

const LATEST_FAILURES: usize = 200;
const FLAKES_IN_GRID: Span = Span::hours(3);
const STRIP: usize = 40;
/// At its old rate, a test stays away for three of its usual gaps one time in twenty.
const GAPS_TO_CLOSE: i64 = 3;

/// A test's failures on the builders in view.
struct Found<'a> {
    view: TestView,
    tallies: Vec<(BuilderRef<'a>, TestTally)>,
    /// On its latest failure.
    verdict: Verdict,
}

/// `None` if it has never failed on a builder in view.
pub async fn view(lens: Lens<'_>, store: &Store, name: &str) -> Result<Option<TestView>> {
    Ok(find(lens, store, name).await?.map(|found| found.view))
}

async fn find<'a>(lens: Lens<'a>, store: &Store, name: &str) -> Result<Option<Found<'a>>> {
    let is_main =
        |branch: &&BranchName| lens.snapshot.sources.iter().any(|state| state.held.history.branches().main == **branch);
    let branches = lens.branch().map(|branch| [branch.as_str(), if is_main(&branch) { "" } else { branch.as_str() }]);
    let tallies = store.test_tallies(name, branches).await?.into_iter().filter_map(|tally| {
        let builder = BuilderRef::of(lens.snapshot.source(tally.last_build.source())?, tally.builder)?;
        lens.has(builder.source(), builder.id()).then_some((builder, tally))
    });
    let tallies = tallies.sorted_by_key(|(_, tally)| Reverse(tally.last)).collect_vec();
    let Some((_, latest)) = tallies.first() else { return Ok(None) };
    let Some(verdict) = verdict_on(store, name, latest.last_build).await? else { return Ok(None) };
    let first_seen = tallies.iter().map(|(_, tally)| tally.first).fold(latest.first, Ord::min);
    let record = |(builder, tally): &(BuilderRef<'a>, TestTally)| TestRecord {
        fleet: builder.state.held.fleet(),
        builder: builder.id(),
        first_failed: tally.first,
    };
    let state = test_state(name, &tallies.iter().map(record).collect_vec(), lens.snapshot.clock());
    let view = TestView {
        name: name.to_owned(),
        state,
        failures: tallies.iter().map(|(_, tally)| tally.failures).sum(),
        builders: tallies.iter().map(|(builder, _)| builder.name().to_owned()).collect(),
        first_seen,
        last_seen: latest.last,
        issue: lens.snapshot.notes.issues.of_test(name).cloned(),
    };
    Ok(Some(Found { view, tallies, verdict }))
}

pub async fn page(lens: Lens<'_>, store: &Store, name: &str, access: Access) -> Result<Option<TestPage>> {
    let Some(Found { view, tallies, verdict }) = find(lens, store, name).await? else { return Ok(None) };
    let state = tallies[0].0.state;
    let latest = lens.snapshot.with_branches(store.failures_of_test(name, BuildId(i64::MAX), LATEST_FAILURES).await?);
    let in_view = latest.builds.iter().filter(|build| lens.has_build(build)).collect_vec();
    let errors =
        in_view.iter().filter_map(|build| Some(telling_part(&symptom_of(build, name)?.detail.as_ref()?.text))).counts();
    let rows = in_view.iter().take(20).filter_map(|build| {
        Some(build::row(lens, lens.snapshot.source(build.id.source())?, build, &latest.judgements))
    });
    let usual_gap = Span((view.last_seen - view.first_seen).0 / (view.failures as i64 - 1).max(1));
    let quiet_for = lens.snapshot.clock() - view.last_seen;
    let can_close = view.state == TestState::Quiet && quiet_for > TestState::FLAKY_FOR.max(usual_gap * GAPS_TO_CLOSE);
    Ok(Some(TestPage {
        new_issue: new_issue_for(lens, state, &view),
        can_close: can_close && view.issue.is_some(),
        blame: verdict::blame(lens, store, state, &verdict).await?,
        builders: tallies.iter().map(|(builder, tally)| test_on(lens, *builder, name, tally)).collect(),
        errors: errors.into_iter().sorted_by_key(|(text, times)| (Reverse(*times), text.clone())).take(10).collect(),
        builds: rows.collect(),
        silences: silences::current(lens, |subject| matches!(subject, Subject::Test(test) if test == name)),
        grid: grid_of_test(lens, name, &tallies),
        test: view,
        access,
    }))
}

/// Around its latest breakage, or its latest flakes.
fn grid_of_test<'a>(lens: Lens<'a>, name: &str, tallies: &[(BuilderRef<'a>, TestTally)]) -> Option<Grid> {
    let (builder, latest) = tallies.first()?;
    let held = &builder.state.held;
    let incidents = &held.judgements.of(builder.track.build(latest.last_build)?)?.incidents;
    let incidents = incidents.iter().filter_map(|id| held.incidents.get(*id));
    let incident = incidents.find_or_first(|incident| incident.signature == name).filter(|one| one.is_breakage());
    let since = incident.map_or(latest.last - FLAKES_IN_GRID, |incident| incident.opened);
    let own = tallies.iter().filter(|(other, _)| other.source() == held.source);
    grid::cut_to(
        lens,
        Cut {
            state: builder.state,
            branch: builder.track.build(latest.last_build)?.branch.as_ref(),
            builders: own.map(|(other, _)| other.id()).collect(),
            incident,
            shows: |build: &Build| build.latest_event() >= since && symptom_of(build, name).is_some(),
        },
    )
}

fn test_on(lens: Lens, builder: BuilderRef, name: &str, tally: &TestTally) -> TestBuilder {
    let mark = |build: &Build| match builder.state.held.judgements.cause_of(build) {
        Some(cause) if symptom_of(build, name).is_some() => {
            (Standing::Broken(cause), Some(lens.build_label(builder.state, build)))
        }
        // A build that failed otherwise may never have run it.
        Some(_) => (Standing::Idle, None),
        None => (Standing::Passing, None),
    };
    let mut strip = builder.track.results().take(STRIP).map(mark).collect_vec();
    strip.reverse();
    TestBuilder {
        builder: lens.builder_link(builder.state, builder.id()),
        failures: tally.failures,
        lately: (builder.lately().filter(|build| symptom_of(build, name).is_some()).count(), builder.lately().count()),
        strip,
    }
}

fn new_issue_for(lens: Lens, state: &SourceState, test: &TestView) -> Option<String> {
    let times = count(test.failures, "time");
    let builders = markdown_text(&list(&test.builders, 5));
    let evidence = lens.absolute(&lens.links.test(&test.name));
    let body = format!("It has failed {times} since {}, on {builders}.\n\n{evidence}", test.first_seen.utc());
    let title = format!("{} {}", test.name, if test.state == TestState::Flaky { "is flaky" } else { "fails" });
    lens.new_issue(state, &title, &body)
}

fn symptom_of<'b>(build: &'b Build, name: &str) -> Option<&'b Symptom> {
    build.symptoms.as_ref()?.all.iter().find(|symptom| symptom.signature.test() == Some(name))
}

/// A build's own verdict is on its main breakage, which may be another test's.
async fn verdict_on(store: &Store, name: &str, build: BuildId) -> Result<Option<Verdict>> {
    let stored = store.failures_of_test(name, build, 1).await?;
    let Some(judgement) = stored.builds.first().and_then(|build| stored.judgements.of(build)) else { return Ok(None) };
    for id in judgement.incidents.iter().skip(1) {
        if let Some((_, incident)) = store.incident(*id).await?.filter(|(_, incident)| incident.signature == name) {
            return Ok(Some(incident.verdict));
        }
    }
    Ok(Some(judgement.verdict.clone()))
}
