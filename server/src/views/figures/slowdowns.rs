//! Slowdowns, in words.

use std::ops::Range;

use fleetwatch_app::model::{CandidateView, SlowdownView};
use fleetwatch_triage::{
    Span, Time,
    cause::Candidate,
    facts::BuilderId,
    slowdowns::{Origin, Slowdown},
    text::{count, list},
};
use itertools::Itertools;

use crate::{
    snapshot::SourceState,
    store::SourceData,
    views::{base::Lens, builds::commit},
};

/// Those that go on, newest first. After two weeks a slowdown is just how long builds take.
pub fn current(lens: Lens) -> Vec<SlowdownView> {
    let mut recent = begun_in(lens, lens.snapshot.clock() - SourceData::REVISED_FOR..Time::END);
    recent.retain(|slowdown| slowdown.until.is_none());
    recent
}

/// Those that began in `period` on the builders in view, newest first.
pub fn begun_in(lens: Lens, period: Range<Time>) -> Vec<SlowdownView> {
    let of_source = |state: &SourceState| of_source(lens, state, |id| lens.has(state.held.source, id), &period);
    let all = lens.snapshot.sources.iter().flat_map(|state| of_source(state));
    all.sorted_by_key(|slowdown| slowdown.since).rev().collect()
}

pub fn of_source(
    lens: Lens,
    state: &SourceState,
    is_in_view: impl Fn(BuilderId) -> bool,
    period: &Range<Time>,
) -> Vec<SlowdownView> {
    let seen = state.held.slowdowns.iter().rev().filter_map(|whole| Some((whole, whole.seen_from(&is_in_view)?)));
    seen.filter(|(_, seen)| period.contains(&seen.since()))
        .map(|(whole, seen)| view(lens, state, whole, &seen))
        .collect()
}

pub fn view(lens: Lens, state: &SourceState, whole: &Slowdown, seen: &Slowdown) -> SlowdownView {
    let worst = &seen.builders[0];
    let builder_links = seen.builders.iter().map(|one| lens.builder_link(state, one.builder)).collect_vec();
    let builders = builder_links.iter().map(|link| link.text.clone()).collect_vec();
    let workers =
        whole.workers.iter().filter_map(|id| lens.worker_link(state, *id)).map(|link| link.text).collect_vec();
    let after = Span((worst.before.0 as f64 * worst.ratio) as i64);
    let mut evidence = vec![format!("A pass on {} took {}, and since then {after}.", builders[0], worst.before)];
    evidence.extend(whole.step().map(|step| {
        let sampled = lens.builder_link(state, whole.builders[0].builder).text;
        let place = if sampled == builders[0] { String::new() } else { format!(" on {sampled}") };
        format!("The step {} grew most{place}, from {} to {}.", step.name, step.before, step.after)
    }));
    evidence.push(match whole.origin {
        Origin::Commit => format!("{} became slower within the same commits.", count(workers.len(), "worker")),
        Origin::Machine => {
            format!("It is one machine: {} became slower, and its sibling did not.", list(&workers, 1))
        }
        Origin::Unknown => format!("Only {} shows it, so it may be that machine or a commit.", list(&workers, 2)),
    });
    let candidate = |one: &Candidate| CandidateView {
        revision: one.revision.as_str().to_owned(),
        probability: one.probability,
        reasons: vec!["Passes are longer from about this commit on.".to_owned()],
    };
    let commits = whole
        .candidates
        .iter()
        .filter_map(|one| Some((one.probability, commit::view(lens, state.held.history.commits.get(&one.revision)?))));
    let verb = if builders.len() == 1 { "takes" } else { "take up to" };
    SlowdownView {
        source: state.source.name.clone(),
        title: format!("{} {verb} {:.1} times as long", list(&builders, 2), worst.ratio),
        cause: whole.origin,
        step: whole.step().map(|step| step.name.clone()),
        ratio: worst.ratio,
        before: worst.before,
        since: seen.since(),
        until: seen.until(),
        evidence,
        candidates: whole.candidates.iter().map(candidate).collect(),
        link: format!("{}#slowdowns", builder_links[0].href),
        commits: commits.collect(),
        builders,
        workers,
        builder_links,
    }
}
