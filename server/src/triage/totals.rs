//! Adds a builder's builds up by period, for charts and for the stored daily totals.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use fleetwatch_app::{Span, Time, Totals};

use super::condition::INACTIVE_AFTER;
use crate::facts::{Build, Epoch};

/// The search for builds that ended in a period stops at those begun this long before it.
/// After a reset it goes on, because two epochs may overlap in time.
const LONGEST_BUILD: Span = Span::days(2);

/// For each UTC day, the totals of each builder, indexed by its id.
pub type DailyTotals = BTreeMap<Time, Arc<Vec<Totals>>>;

/// A stretch of time cut into slots at multiples of `step`. The first and last may be partial.
#[derive(Clone, Debug)]
pub struct Slots {
    pub period: Range<Time>,
    pub step: Span,
}

impl Slots {
    pub fn starts(&self) -> impl Iterator<Item = Time> + use<> {
        (self.period.start.floor(self.step).0..self.period.end.0).step_by(self.step.0 as usize).map(Time)
    }

    pub fn empty(&self) -> Vec<Totals> {
        vec![Totals::default(); self.starts().count()]
    }

    pub fn index(&self, time: Time) -> usize {
        ((time - self.period.start.floor(self.step)).0 / self.step.0) as usize
    }

    /// The totals of `builds`, given oldest first, in each slot. History before `covered_from` has holes, and is left out.
    pub fn add_up(&self, builds: &[Build], covered_from: Time) -> Vec<Totals> {
        let period = self.period.start.max(covered_from)..self.period.end;
        let (mut slots, mut replaced) = (self.empty(), Time::END);
        // Neighbouring builds nearly always share a slot, and finding one costs a division.
        let mut slot = (0, Time::END..Time::END);
        let mut slot_of = |time: Time| {
            if !slot.1.contains(&time) {
                let start = time.floor(self.step);
                slot = (self.index(time), start..start + self.step);
            }
            (slot.0, slot.1.end)
        };
        for build in builds.iter().rev().filter(|build| build.has_result()) {
            if replaced <= period.start && build.started < period.start - LONGEST_BUILD && build.id.epoch() == Epoch(0)
            {
                break;
            }
            let ended = build.latest_event();
            if period.contains(&ended) {
                let totals = &mut slots[slot_of(ended).0];
                totals.builds += 1;
                match build.cause() {
                    Some(cause) => *totals.by_cause.slot(cause) += 1,
                    None => totals.passing.0 += (ended - build.started).0.max(0),
                }
            }
            // A result stands until that of a build started later, or until the builder counts as gone.
            let mut from = ended.max(period.start);
            let until = replaced.min(period.end).min(ended + INACTIVE_AFTER);
            while from < until {
                let (index, slot_end) = slot_of(from);
                let to = until.min(slot_end);
                slots[index].watched.0 += (to - from).0;
                slots[index].broken.0 += if build.failed() { (to - from).0 } else { 0 };
                from = to;
            }
            replaced = replaced.min(ended);
        }
        slots
    }
}
