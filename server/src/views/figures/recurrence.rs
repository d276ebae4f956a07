//! The signatures that keep coming up.

use std::cmp::Reverse;

use fleetwatch_app::model::{Recurrence, Trend};
use fleetwatch_triage::{Cause, Span, Time, Window, facts::Build, statistics::Share, symptoms::Signature};
use foldhash::HashMap;
use itertools::Itertools;

use crate::views::base::{BuilderRef, Lens};

/// How many parts a window is cut into, to show a trend.
const PARTS: usize = 14;

/// A build that showed a signature, and its builder's place among the builders.
type Showing<'b> = (usize, &'b Build);

/// The signatures that flaked on `builders`, most failures first.
pub fn flakes(lens: Lens, builders: &[BuilderRef], window: Window) -> Vec<Recurrence> {
    seen_since(lens, builders, lens.snapshot.clock() - window.span(), |cause| cause == Cause::Flaky)
}

pub fn seen_since(lens: Lens, builders: &[BuilderRef], since: Time, counts: impl Fn(Cause) -> bool) -> Vec<Recurrence> {
    let mut seen: HashMap<&Signature, Vec<Showing>> = HashMap::default();
    for (place, builder) in builders.iter().enumerate() {
        for build in builder.track.failures_since(since) {
            let Some(symptoms) = &build.symptoms else { continue };
            if builder.state.held.judgements.cause_of(build).is_some_and(&counts) {
                for symptom in &symptoms.all {
                    seen.entry(&symptom.signature).or_default().push((place, build));
                }
            }
        }
    }
    let rows = seen.into_iter().filter_map(|(signature, seen)| recurrence(lens, builders, since, signature, &seen));
    rows.sorted_by_cached_key(|row| (Reverse((row.failures, row.last_seen)), row.name.clone())).collect()
}

fn recurrence(
    lens: Lens,
    builders: &[BuilderRef],
    since: Time,
    signature: &Signature,
    seen: &[Showing],
) -> Option<Recurrence> {
    let (place, latest) = *seen.iter().max_by_key(|(_, build)| build.latest_event())?;
    let state = builders[place].state;
    let shown_on = seen.iter().map(|(place, _)| *place).dedup().map(|place| builders[place]).collect_vec();
    let builds_since = |time| shown_on.iter().map(|builder| builder.track.count_since(time)).sum::<usize>();

    let length = (lens.snapshot.clock() - since).0 + 1;
    let mut failures_over_time = vec![0; PARTS];
    for (_, build) in seen {
        let part = (build.latest_event() - since).0 * PARTS as i64 / length;
        failures_over_time[(part as usize).min(PARTS - 1)] += 1;
    }
    let later =
        Share { part: failures_over_time[PARTS / 2..].iter().sum(), whole: builds_since(since + Span(length / 2)) };
    let builds = builds_since(since);
    let earlier = Share { part: seen.len() - later.part, whole: builds - later.whole };
    Some(Recurrence {
        name: signature.to_string(),
        failures: seen.len(),
        builds,
        last_seen: latest.latest_event(),
        failures_over_time,
        trend: trend(earlier, later),
        issue: lens.snapshot.notes.issues.of_test(&signature.to_string()).cloned(),
        cause: state.held.judgements.cause_of(latest)?,
        builders: shown_on.iter().map(|builder| lens.builder_link(builder.state, builder.id())).collect(),
        latest: match signature.test() {
            Some(name) => lens.links.test(name),
            None => lens.build_label(state, latest).href,
        },
    })
}

fn trend(earlier: Share, later: Share) -> Trend {
    if later.is_clearly_above(earlier) {
        Trend::Rising
    } else if earlier.is_clearly_above(later) {
        Trend::Falling
    } else {
        Trend::Steady
    }
}
