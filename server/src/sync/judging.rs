//! Runs triage over what is held, and says what that changes.

use std::ops::Range;

use fleetwatch_triage::{
    Slots, Span, Time, Totals,
    cause::{Context, Layout},
    facts::{BranchName, Track},
    incidents::{Inputs, Judge},
};
use itertools::Itertools;

use crate::store::{Batch, DailyRow, Notes, SourceData};

/// Old history is judged in stretches of this length.
pub const ARCHIVE_STEP: Span = Span::days(28);

/// The oldest stretch that has changed since it was judged, and is too old to be revised with each poll.
pub fn archive_period(held: &SourceData) -> Option<Range<Time>> {
    let start = held.progress.unjudged_from?.max(held.progress.covered_from?).floor(Span::DAY);
    let end = held.revised_from().min(start + ARCHIVE_STEP);
    (start < end).then_some(start..end)
}

/// The verdicts, incidents and daily totals in `period` that differ from those held.
pub fn revisions(judge: &mut Judge, held: &SourceData, notes: &Notes, layout: &Layout, period: Range<Time>) -> Batch {
    let inputs = Inputs {
        context: Context { history: &held.history, layout, corrections: &notes.corrections },
        judgements: &held.judgements,
        incidents: &held.incidents,
        is_caught_up: !held.progress.backfilling && period.end == Time::END,
        period,
    };
    let changes = judge.judge(&inputs);
    // Only the days from the oldest change on can differ.
    let ends = changes.judgements.iter().map(|(build, _)| build.latest_event()).chain(held.progress.unjudged_from);
    let changed = ends.min().unwrap_or(Time::END).floor(Span::DAY);
    let start = inputs.period.start.max(changed).max(held.progress.covered_from.unwrap_or(Time::END));
    let days = Slots { period: start..inputs.period.end.min(held.history.now.floor(Span::DAY)), step: Span::DAY };

    let mut revised = held.clone();
    for (build, judgement) in changes.judgements.iter().filter(|(build, _)| build.latest_event() < days.period.end) {
        revised.judgements.put(build, judgement.clone());
    }
    let mut daily = Vec::new();
    for track in &held.history.tracks {
        let builder = track.builder.id;
        let mut add_changes = |branch: Option<&BranchName>, track: &Track| {
            for (day, totals) in days.starts().zip(revised.totals(track, &days)) {
                if held.daily.get(day, builder, branch) != totals {
                    daily.push(DailyRow { day, builder, branch: branch.cloned(), totals });
                }
            }
        };
        add_changes(None, track);
        for branch in branches_with_totals(track, held, &days) {
            add_changes(Some(branch), &track.on_branch(branch));
        }
    }
    Batch { judged: changes, daily, ..Batch::default() }
}

/// None for a builder that builds only the main branch, unless it has totals for another that must be taken back.
fn branches_with_totals<'h>(track: &'h Track, held: &'h SourceData, days: &Slots) -> Vec<&'h BranchName> {
    if days.period.is_empty() {
        return Vec::new();
    }
    let has_totals = |branch: &&BranchName| {
        days.starts().any(|day| held.daily.get(day, track.builder.id, Some(branch)) != Totals::default())
    };
    let branches = track.branches().iter().chain(held.daily.branches().filter(has_totals)).unique().collect_vec();
    if branches == [&held.history.branches().main] && !has_totals(&branches[0]) { Vec::new() } else { branches }
}
