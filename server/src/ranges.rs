//! Ranges of lines or of time.

use std::ops::Range;

use fleetwatch_triage::{Span, Time};
use itertools::Itertools;

/// What they cover, as ranges that are in order and neither overlap nor touch.
pub fn merged<T: Copy + Ord>(ranges: impl Iterator<Item = Range<T>>) -> Vec<Range<T>> {
    let ranges = ranges.filter(|range| !range.is_empty()).sorted_by_key(|range| range.start);
    ranges.coalesce(|a, b| if b.start <= a.end { Ok(a.start..a.end.max(b.end)) } else { Err((a, b)) }).collect()
}

/// Empty if they do not meet.
pub fn overlap(a: &Range<Time>, b: &Range<Time>) -> Range<Time> {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}

pub fn length(period: &Range<Time>) -> Span {
    period.end - period.start
}
