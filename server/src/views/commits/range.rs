//! The breakages between two commits, for someone who merges from the branch.

use anyhow::Result;
use fleetwatch_app::model::{RangeBreakage, RangePage};
use fleetwatch_triage::{
    Span,
    facts::{Commit, Revision},
    incidents::Incident,
    status::{BreakageSpan, RangeResult, Requirement, range_result},
    text::count,
};
use itertools::Itertools;

use super::was_it_me;
use crate::{
    snapshot::SourceState,
    store::Store,
    views::{
        base::{BuilderRef, Lens},
        branches::{branch_results::BranchResults, green},
        builds::commit,
        present::problems::gap_phrase,
    },
};

/// A range that begins before the history in memory is read from the database, with all of its builds.
const LONGEST_OLD_RANGE: Span = Span::days(62);

/// An error is a sentence for whoever asked.
pub async fn page(
    lens: Lens<'_>,
    store: &Store,
    from: &str,
    to: &str,
    allow_infra: bool,
) -> Result<Result<RangePage, String>> {
    let starts = was_it_me::find(lens, store, from).await?;
    let ends = was_it_me::find(lens, store, to).await?;
    for (name, text, copies) in [("from", from, &starts), ("to", to, &ends)] {
        if copies.is_empty() {
            return Ok(Err(format!(
                "{name}: no commit `{text}` is held. Give at least 7 characters of its hash, or its pull request's number."
            )));
        }
    }
    let pairs = starts.iter().cartesian_product(&ends).filter(|(start, end)| start.id.source() == end.id.source());
    let is_in_view = |(_, end): &(&Commit, &Commit)| lens.sources().any(|state| state.held.source == end.id.source());
    let Some((start, end)) = pairs.find_or_first(is_in_view) else {
        return Ok(Err("No one source has both commits.".to_owned()));
    };
    let is_held = lens.snapshot.source(start.id.source()).is_some_and(|state| state.held.history.commits.has(start));
    if is_held {
        return Ok(between(lens, start, end, allow_infra));
    }
    if end.seen - start.seen > LONGEST_OLD_RANGE {
        return Ok(Err(format!("The commits are more than {LONGEST_OLD_RANGE} apart. Ask for the range in parts.")));
    }
    let past = lens.snapshot.of_the_past(store.source_data_around(start.id.source(), start.seen..end.seen).await?);
    Ok(between(Lens { snapshot: &past, ..lens }, start, end, allow_infra))
}

fn between(lens: Lens, start: &Commit, end: &Commit, allow_infra: bool) -> Result<RangePage, String> {
    let is_watched = |state: &&SourceState| {
        state.held.history.branches().watches(end.branch.as_str()) && state.held.history.commits.has(end)
    };
    let state = lens.snapshot.source(end.id.source()).filter(is_watched);
    let state = state.ok_or(format!("to: {} is not on a watched branch, or is older than `from`.", end.revision))?;
    let results =
        BranchResults::along(lens, lens.in_order(lens.builders().filter(BuilderRef::is_active)).collect(), state, end);
    let branch = &results.branch;
    let (first, last) = match branch.place_of(&start.revision).zip(branch.place_of(&end.revision)) {
        Some((first, last)) if first <= last => (first, last),
        Some(_) => {
            return Err(format!(
                "from: {} is newer than {}. Give the older commit first.",
                start.revision, end.revision
            ));
        }
        None => return Err(format!("from: {} is not on the branch {}.", start.revision, end.branch)),
    };
    let mut found = Vec::new();
    for state in lens.sources() {
        let held = &state.held;
        let counts =
            |id| lens.has(held.source, id) && BuilderRef::of(state, id).is_some_and(|builder| builder.is_active());
        for whole in held.incidents.lasting_until(start.seen).filter(|incident| incident.is_breakage()) {
            let Some(seen) = whole.seen_from(counts, &held.history, &held.judgements) else { continue };
            let span = BreakageSpan::of(&seen, branch, &held.history, &held.judgements);
            found.extend(span.filter(|span| span.is_present_in(&(first..=last))).map(|span| (state, seen, span)));
        }
    }
    found.sort_by_key(|(_, _, span)| span.start);
    let spans = found.iter().map(|(_, _, span)| *span).collect_vec();
    let requirements = results.requirements(allow_infra);
    let gap = lens.gap().filter(|(_, gap)| gap.hides_results());
    let result = range_result(&spans, &requirements, last, gap.map(|(_, gap)| gap));

    let present = found.iter().filter(|(_, _, span)| span.is_present_at(last)).collect_vec();
    let fixes = present.iter().filter_map(|(_, seen, _)| seen.verdict.fixed_by.as_ref());
    let fixes = fixes.filter(|fix| branch.place_of(fix).is_none_or(|place| place > last));
    let builders =
        results.records.iter().zip(&requirements).map(|((builder, record), (_, needed))| (builder, record, *needed));
    let blocking = builders.clone().filter(|(_, record, needed)| !record.meets(*needed, last));
    let blocked_by = blocking.map(|(builder, record, _)| green::blocker(lens, *builder, record, last)).collect_vec();
    let revision = &end.revision;
    let summary = match (result, gap) {
        (RangeResult::Broken, _) => format!("{revision} has {}.", count(present.len(), "breakage")),
        (RangeResult::Good, _) => format!("{revision} is good, and has none of the breakages before it."),
        (RangeResult::NotKnown, Some((state, gap))) => {
            format!("No breakage is known at {revision}, but {}.", gap_phrase(lens, state, gap))
        }
        (RangeResult::NotKnown, None) if blocked_by.is_empty() => {
            format!("No builder in view has a result for {revision}.")
        }
        (RangeResult::NotKnown, None) => {
            format!(
                "No breakage is known at {revision}, but it is not known to be good on {}.",
                count(blocked_by.len(), "builder")
            )
        }
    };
    Ok(RangePage {
        from: start.revision.as_str().to_owned(),
        to: revision.as_str().to_owned(),
        branch: branch.name().to_string(),
        commits: last - first,
        is_broken_at_end: (result != RangeResult::NotKnown).then_some(result == RangeResult::Broken),
        summary,
        cherry_pick: fixes
            .unique()
            .sorted_by_key(|fix| branch.place_of(fix).unwrap_or(usize::MAX))
            .map(|fix| fix.as_str().to_owned())
            .collect(),
        breakages: found.iter().map(|(state, seen, span)| breakage(lens, &results, state, seen, span, last)).collect(),
        blocked_by,
        left_out: builders
            .filter(|(.., needed)| *needed != Requirement::Good)
            .map(|(builder, ..)| builder.name().to_owned())
            .collect(),
    })
}

fn breakage(
    lens: Lens,
    results: &BranchResults,
    state: &SourceState,
    seen: &Incident,
    span: &BreakageSpan,
    end: usize,
) -> RangeBreakage {
    let branch = &results.branch;
    let verdict = &seen.verdict;
    let hash = |revision: &Revision| revision.as_str().to_owned();
    let at = |place: usize| hash(&branch.commits[place].1.revision);
    let view = |revision: &Revision| Some(commit::view(lens, branch.commits[branch.place_of(revision)?].1));
    let range_start = verdict.range.as_ref().and_then(|range| branch.place_of(&range.first));
    RangeBreakage {
        incident: seen.id,
        source: state.source.name.clone(),
        title: seen.title.clone(),
        cause: verdict.cause,
        builders: seen.builders.iter().map(|hit| state.held.history.builder_name(hit.builder).to_owned()).collect(),
        culprit: verdict.suspects.first().map(hash),
        culprit_is_sure: verdict.culprit_is_known(),
        last_good: range_start.unwrap_or(span.start).min(span.start).checked_sub(1).map(at),
        first_bad: at(span.first_bad),
        fixed_by: verdict.fixed_by.as_ref().map(hash),
        present_at_end: span.is_present_at(end),
        link: lens.links.incident(seen.id),
        culprit_commit: verdict.suspects.first().and_then(view),
        fix_commit: verdict.fixed_by.as_ref().and_then(view),
    }
}
