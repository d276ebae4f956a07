//! Totals over a window. Up to a week they are exact, from builds; beyond that, by whole UTC days.

use std::ops::Range;

use fleetwatch_app::model::{BuilderHealth, Health, Series};
use fleetwatch_triage::{Slots, Span, Time, Totals, Window, facts::SourceId, incidents::Incident};
use foldhash::HashSet;
use itertools::Itertools;

use super::{Lens, Member};
use crate::ranges::merged;

pub struct Survey<'a> {
    lens: Lens<'a>,
    window: Window,
    slots: Slots,
    rows: Vec<Row<'a>>,
    /// In the order that pages list them.
    families: Vec<Family<'a>>,
    /// The breakages that were open at some time in the window, on any of the builders.
    pub incidents: Vec<(SourceId, &'a Incident)>,
}

struct Row<'a> {
    member: Member<'a>,
    family: usize,
    totals: Totals,
}

struct Family<'a> {
    name: &'a str,
    slots: Vec<Totals>,
    previous: Totals,
    /// Places in the survey's list.
    incidents: Vec<usize>,
}

impl<'a> Lens<'a> {
    /// `members` must be grouped by source.
    pub fn survey(self, members: &[Member<'a>], window: Window) -> Survey<'a> {
        let (end, by_day) = (self.snapshot.clock() + Span(1), window.step() == Span::DAY);
        let start = if by_day { end.floor(Span::DAY) + Span::DAY } else { end } - window.span();
        let slots = Slots { period: start..end, step: window.step() };
        let names = members.iter().map(Member::family).dedup().unique();
        let names = names.sorted_by_cached_key(|name| self.config.groups.rank(name)).collect_vec();
        let place = |member: &Member| names.iter().position(|name| *name == member.family()).unwrap_or_default();
        let mut rows = members
            .iter()
            .map(|&member| Row { member, family: place(&member), totals: Totals::default() })
            .collect_vec();
        let empty = |name| Family { name, slots: slots.empty(), previous: Totals::default(), incidents: Vec::new() };
        let mut families = names.into_iter().map(empty).collect_vec();
        add_up(members, &slots, |row, slot, totals| {
            rows[row].totals += totals;
            families[rows[row].family].slots[slot] += totals;
        });
        let earlier = start - window.span()..start;
        let before =
            if by_day { Slots { period: earlier.clone(), step: Span::DAY } } else { Slots::whole(earlier.clone()) };
        add_up(members, &before, |row, _, totals| families[rows[row].family].previous += totals);
        let incidents = incidents_since(start, &rows, &mut families);
        let is_covered =
            |member: &Member| member.state.held.progress.covered_from.is_some_and(|from| from <= earlier.start);
        if !members.iter().all(is_covered) {
            // Part of a window is nothing to compare with.
            families.iter_mut().for_each(|family| family.previous = Totals::default());
        }
        let mut survey = Survey { lens: self, window, slots, rows, families, incidents };
        survey.count_absences_as_broken();
        survey
    }
}

impl Survey<'_> {
    /// When in the window a builder was offline or stalled, in order. Each of its workers has an incident of its own.
    pub fn absences(&self, member: &Member) -> Vec<Range<Time>> {
        let now = member.state.held.history.now;
        let own = self.incidents.iter().filter(|(source, incident)| {
            incident.verdict.kind.is_absence() && *source == member.source() && incident.affects(member.id())
        });
        let periods = own.map(|(_, incident)| incident.opened.max(self.start())..incident.resolved.unwrap_or(now));
        merged(periods)
    }

    /// A builder that cannot build is broken, whatever its last result was.
    fn count_absences_as_broken(&mut self) {
        let absences = self.incidents.iter().filter(|(_, incident)| incident.verdict.kind.is_absence());
        let absent: HashSet<_> = absences
            .flat_map(|(source, incident)| incident.builders.iter().map(|hit| (*source, hit.builder)))
            .collect();
        for place in 0..self.rows.len() {
            let Row { member, family, .. } = self.rows[place];
            if !absent.contains(&(member.source(), member.id())) {
                continue;
            }
            for period in self.absences(&member) {
                let length = (period.end - period.start).0;
                let counted = member.state.held.totals(member.track, &Slots::whole(period)).next().unwrap_or_default();
                let (broken, watched) = (Span(length - counted.broken.0), Span(length - counted.watched.0));
                // Builds from before those that are held are in the stored totals already.
                let own = self.rows[place].totals;
                let watched = watched.min(Span((self.slots.period.end - self.start()).0 - own.watched.0)).max(Span(0));
                let broken = broken.min(Span(own.watched.0 + watched.0 - own.broken.0));
                let more = Totals { broken, watched, ..Totals::default() };
                self.rows[place].totals += &more;
                self.families[family].slots[0] += &more;
            }
        }
    }

    /// The health of all its builders together.
    pub fn whole(&self, name: &str) -> Health {
        self.health(name, |_| true)
    }

    /// Each family that has an active builder or a build.
    pub fn families(&self) -> Vec<Health> {
        let each = self.families.iter().map(|family| self.health(family.name, |name| name == family.name));
        each.filter(|health| health.builders > 0 || health.builds > 0).collect()
    }

    /// The health of the families whose names `includes` accepts, together.
    pub fn health(&self, name: &str, includes: impl Fn(&str) -> bool) -> Health {
        let included = self.families.iter().map(|family| includes(family.name)).collect_vec();
        let families =
            || self.families.iter().zip(&included).filter_map(|(family, included)| included.then_some(family));
        let rows = || self.rows.iter().filter(|row| included[row.family]);
        let mut slots = self.slots.empty();
        families().for_each(|family| slots.iter_mut().zip(&family.slots).for_each(|(sum, part)| *sum += part));
        let totals: Totals = slots.iter().sum();
        let worst = rows().filter(|row| row.totals.failures() > 0).max_by_key(|row| row.totals.failures());
        Health {
            name: name.to_owned(),
            builders: rows().filter(|row| row.member.is_active()).count(),
            builds: totals.builds,
            failures: totals.failures(),
            by_cause: totals.by_cause,
            failure_rate: totals.failure_rate(),
            previous_failure_rate: families().map(|family| &family.previous).sum::<Totals>().failure_rate(),
            time_broken: totals.time_broken(),
            incidents: families().map(|family| &family.incidents).kmerge().dedup().count(),
            contributor: worst
                .map(|row| (self.lens.builder_link(row.member.state, row.member.id()), row.totals.failures())),
            series: self.series(slots),
        }
    }

    /// The builders that have built or been broken, longest broken first.
    pub fn worst(&self, most: usize) -> Vec<BuilderHealth> {
        let rows = self.rows.iter().filter(|row| row.totals.builds > 0 || row.totals.broken > Span(0));
        let share = |row: &Row| row.totals.time_broken().unwrap_or_default();
        let rows =
            rows.k_smallest_by(most, |a, b| share(b).total_cmp(&share(a)).then(a.member.name().cmp(b.member.name())));
        let health = |row: &Row| {
            let (link, mut slots) = (self.lens.builder_link(row.member.state, row.member.id()), self.slots.empty());
            add_up(&[row.member], &self.slots, |_, slot, totals| slots[slot] = *totals);
            BuilderHealth {
                name: link.text,
                link: format!("{}?window={}", link.href, self.window),
                totals: row.totals,
                series: self.series(slots),
            }
        };
        rows.map(health).collect()
    }

    pub fn start(&self) -> Time {
        self.slots.period.start
    }

    fn series(&self, slots: Vec<Totals>) -> Series {
        Series { start: self.slots.period.start.floor(self.slots.step), step: self.slots.step, slots }
    }
}

/// Calls `add` with a member's place, a slot's place and that member's totals in that slot.
fn add_up(members: &[Member], slots: &Slots, mut add: impl FnMut(usize, usize, &Totals)) {
    let mut first_row = 0;
    for members in members.chunk_by(|a, b| a.source() == b.source()) {
        let (held, mut from_builds) = (&members[0].state.held, slots.clone());
        if slots.step == Span::DAY {
            // Yesterday is stored only by the first ruling after midnight.
            let stored_until =
                (held.history.now.floor(Span::DAY) - Span::DAY).clamp(slots.period.start, slots.period.end);
            for (day, builders) in held.daily.range(slots.period.start..stored_until) {
                let (slot, stored) =
                    (slots.index(*day), members.iter().map(|member| builders.get(member.id().0 as usize)));
                (first_row..).zip(stored).for_each(|(row, totals)| _ = totals.inspect(|totals| add(row, slot, totals)));
            }
            from_builds.period = stored_until..slots.period.end.min(held.history.now + Span(1));
        }
        let first_slot = slots.index(from_builds.period.start);
        for (row, member) in (first_row..).zip(members) {
            (first_slot..)
                .zip(held.totals(member.track, &from_builds))
                .for_each(|(slot, totals)| add(row, slot, &totals));
        }
        first_row += members.len();
    }
}

/// Lists the breakages on `rows` that lasted until `start` or later, and tells each family which hit it.
fn incidents_since<'a>(start: Time, rows: &[Row<'a>], families: &mut [Family]) -> Vec<(SourceId, &'a Incident)> {
    let mut incidents = Vec::new();
    for rows in rows.chunk_by(|a, b| a.member.source() == b.member.source()) {
        let held = &rows[0].member.state.held;
        let mut family_of = vec![None; held.history.tracks.len()];
        rows.iter().for_each(|row| family_of[row.member.id().0 as usize] = Some(row.family));
        for incident in held.incidents.lasting_until(start).filter(|incident| incident.is_breakage()) {
            let (place, mut is_ours) = (incidents.len(), false);
            let lasted = incident.builders.iter().filter(|hit| hit.recovered.is_none_or(|at| at >= start));
            for family in lasted.filter_map(|hit| family_of[hit.builder.0 as usize]) {
                let known = &mut families[family].incidents;
                known.extend((known.last() != Some(&place)).then_some(place));
                is_ours = true;
            }
            incidents.extend(is_ours.then_some((held.source, incident)));
        }
    }
    incidents
}
