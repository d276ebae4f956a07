//! Runs triage over what is held, and says what that changes.

use std::ops::Range;

use fleetwatch_triage::{
    Slots, Span, Time,
    cause::{Context, Layout},
    incidents::{Inputs, Judge},
};

use crate::store::{Batch, Notes, SourceData};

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
        let id = track.builder.id;
        let stored =
            |day| held.daily.get(&day).and_then(|totals| totals.get(id.0 as usize)).copied().unwrap_or_default();
        let totals = days.starts().zip(revised.totals(track, &days));
        daily.extend(totals.filter(|(day, totals)| stored(*day) != *totals).map(|(day, totals)| (day, id, totals)));
    }
    Batch { judged: changes, daily, ..Batch::default() }
}
