//! Totals over a window. Up to a week they are exact, from builds; beyond that, by whole UTC days.

use std::ops::Range;

use fleetwatch_app::model::{BuilderHealth, Health, Series};
use fleetwatch_triage::{Slots, Span, Time, TimeByCause, Totals, Window, facts::SourceId, incidents::Incident};
use foldhash::HashSet;
use itertools::Itertools;

use crate::{
    ranges::{length, merged, overlap},
    views::base::{BuilderRef, Lens},
};

pub struct PeriodStats<'a> {
    lens: Lens<'a>,
    slots: Slots,
    rows: Vec<Row<'a>>,
    /// In the order that pages list them.
    families: Vec<Family<'a>>,
    /// The breakages that were open at some time in the window, on any of the builders.
    pub incidents: Vec<(SourceId, &'a Incident)>,
}

struct Row<'a> {
    builder: BuilderRef<'a>,
    family: usize,
    totals: Totals,
}

struct Family<'a> {
    name: &'a str,
    slots: Vec<Totals>,
    previous: Totals,
    /// Places in the list of incidents.
    incidents: Vec<usize>,
}

/// With the window before it, to compare with. `builders` must be grouped by source.
pub fn of_window<'a>(lens: Lens<'a>, builders: &[BuilderRef<'a>], window: Window) -> PeriodStats<'a> {
    let period = lens.period_of(window);
    let earlier = period.start - window.span()..period.start;
    let mut stats = of_slots(lens, builders, Slots { period, step: window.step() });
    if is_covered(builders, earlier.start) {
        let is_by_day = window.step() == Span::DAY;
        let slots = if is_by_day { Slots { period: earlier, step: Span::DAY } } else { Slots::whole(earlier) };
        add_up(builders, &slots, |row, _, totals| stats.families[stats.rows[row].family].previous += totals);
    }
    stats
}

/// Slots of a day may reach back past the builds that are held.
pub fn of_slots<'a>(lens: Lens<'a>, builders: &[BuilderRef<'a>], slots: Slots) -> PeriodStats<'a> {
    let names = builders.iter().map(BuilderRef::family).dedup().unique();
    let names = names.sorted_by_cached_key(|name| lens.config.groups.rank(name)).collect_vec();
    let row = |&builder: &BuilderRef<'a>| {
        let family = names.iter().position(|name| *name == builder.family()).unwrap_or_default();
        Row { builder, family, totals: Totals::default() }
    };
    let mut rows = builders.iter().map(row).collect_vec();
    let empty = |name| Family { name, slots: slots.empty(), previous: Totals::default(), incidents: Vec::new() };
    let mut families = names.into_iter().map(empty).collect_vec();
    add_up(builders, &slots, |row, slot, totals| {
        rows[row].totals += totals;
        families[rows[row].family].slots[slot] += totals;
    });
    let incidents = incidents_in(&slots.period, &rows, &mut families);
    let mut stats = PeriodStats { lens, slots, rows, families, incidents };
    stats.count_absences_as_broken();
    stats
}

/// Part of a period is nothing to compare with.
pub fn is_covered(builders: &[BuilderRef], since: Time) -> bool {
    let mut sources = builders.iter().map(|builder| &builder.state.held);
    sources.all(|held| held.progress.covered_from.is_some_and(|from| from.max(held.charted_from()) <= since))
}

/// One slot while the period's builds are held, and otherwise whole days.
pub fn slots_for(builders: &[BuilderRef], period: Range<Time>) -> Slots {
    if builders.iter().all(|builder| builder.state.held.revised_from() <= period.start) {
        return Slots::whole(period);
    }
    Slots { period: period.start.floor(Span::DAY)..period.end, step: Span::DAY }
}

pub fn totals_in(builder: BuilderRef, period: Range<Time>) -> Totals {
    let mut sum = Totals::default();
    add_up(&[builder], &slots_for(&[builder], period), |_, _, totals| sum += totals);
    sum
}

impl PeriodStats<'_> {
    /// When in the period a builder was offline or stalled, in order. Each of its workers has an incident of its own.
    pub fn absences(&self, builder: &BuilderRef) -> Vec<Range<Time>> {
        let end = builder.state.held.history.now + Span(1);
        let own = self.incidents.iter().filter(|(source, incident)| {
            incident.verdict.kind.is_absence() && *source == builder.source() && incident.affects(builder.id())
        });
        merged(
            own.map(|(_, incident)| overlap(&(incident.opened..incident.resolved.unwrap_or(end)), &self.slots.period)),
        )
    }

    /// A builder that cannot build is broken, whatever its last result was.
    fn count_absences_as_broken(&mut self) {
        let absences = self.incidents.iter().filter(|(_, incident)| incident.verdict.kind.is_absence());
        let absent: HashSet<_> = absences
            .flat_map(|(source, incident)| incident.builders.iter().map(|hit| (*source, hit.builder)))
            .collect();
        for place in 0..self.rows.len() {
            let Row { builder, family, .. } = self.rows[place];
            if !absent.contains(&(builder.source(), builder.id())) {
                continue;
            }
            for absence in self.absences(&builder) {
                let more = self.uncounted_part(&self.rows[place], absence);
                self.rows[place].totals += &more;
                self.families[family].slots[0] += &more;
            }
        }
    }

    /// What an absence adds to the time that the builder's results account for.
    fn uncounted_part(&self, row: &Row, absence: Range<Time>) -> Totals {
        let away = length(&absence).0;
        let counted = totals_in(row.builder, absence);
        // Totals by whole days can be out, so the sums are kept within the period.
        let watched = (away - counted.watched.0).min(length(&self.slots.period).0 - row.totals.watched.0).max(0);
        let unbroken = row.totals.watched.0 + watched - row.totals.broken.total().0;
        let broken = (away - counted.broken.total().0).min(unbroken).max(0);
        Totals {
            broken: TimeByCause { infra: Span(broken), ..TimeByCause::default() },
            watched: Span(watched),
            ..Totals::default()
        }
    }

    pub fn totals(&self) -> Totals {
        self.rows.iter().map(|row| &row.totals).sum()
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
        for family in families() {
            for (sum, part) in slots.iter_mut().zip(&family.slots) {
                *sum += part;
            }
        }
        let totals: Totals = slots.iter().sum();
        let worst = rows().filter(|row| row.totals.failures() > 0).max_by_key(|row| row.totals.failures());
        Health {
            name: name.to_owned(),
            builders: rows().filter(|row| row.builder.is_active()).count(),
            builds: totals.builds,
            failures: totals.failures(),
            by_cause: totals.by_cause,
            failure_rate: totals.failure_rate(),
            previous_failure_rate: families().map(|family| &family.previous).sum::<Totals>().failure_rate(),
            time_broken: totals.time_broken(),
            incidents: families().map(|family| &family.incidents).kmerge().dedup().count(),
            contributor: worst
                .map(|row| (self.lens.builder_link(row.builder.state, row.builder.id()), row.totals.failures())),
            series: self.series(slots),
        }
    }

    /// The builders that have built or been broken, longest broken first.
    pub fn worst(&self, most: usize, window: Window) -> Vec<BuilderHealth> {
        let rows = self.rows.iter().filter(|row| row.totals.builds > 0 || row.totals.broken.total() > Span(0));
        let share = |row: &Row| row.totals.time_broken().unwrap_or_default();
        let rows =
            rows.k_smallest_by(most, |a, b| share(b).total_cmp(&share(a)).then(a.builder.name().cmp(b.builder.name())));
        let health = |row: &Row| {
            let link = self.lens.builder_link(row.builder.state, row.builder.id());
            let mut slots = self.slots.empty();
            add_up(&[row.builder], &self.slots, |_, slot, totals| slots[slot] = *totals);
            BuilderHealth {
                name: link.text,
                link: format!("{}?window={}", link.href, window),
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

/// Calls `add` with a builder's place, a slot's place and that builder's totals in that slot.
fn add_up(builders: &[BuilderRef], slots: &Slots, mut add: impl FnMut(usize, usize, &Totals)) {
    let mut first_row = 0;
    for builders in builders.chunk_by(|a, b| a.source() == b.source()) {
        let held = &builders[0].state.held;
        let rows = || (first_row..).zip(builders);
        let mut from_builds = slots.clone();
        if slots.step == Span::DAY {
            // Yesterday is stored only by the first round of judging after midnight.
            let yesterday = held.history.now.floor(Span::DAY) - Span::DAY;
            let stored_until = yesterday.clamp(slots.period.start, slots.period.end);
            for (day, builders) in held.daily.days(slots.period.start..stored_until) {
                let slot = slots.index(day);
                for (row, builder) in rows() {
                    if let Some(totals) = builders.get(builder.id().0 as usize) {
                        add(row, slot, totals);
                    }
                }
            }
            from_builds.period = stored_until..slots.period.end.min(held.history.now + Span(1));
        }
        let first_slot = slots.index(from_builds.period.start);
        for (row, builder) in rows() {
            for (slot, totals) in (first_slot..).zip(held.totals(builder.track, &from_builds)) {
                add(row, slot, &totals);
            }
        }
        first_row += builders.len();
    }
}

/// Lists the breakages that were open on `rows` in `period`, and tells each family which hit it.
fn incidents_in<'a>(period: &Range<Time>, rows: &[Row<'a>], families: &mut [Family]) -> Vec<(SourceId, &'a Incident)> {
    let mut incidents = Vec::new();
    for rows in rows.chunk_by(|a, b| a.builder.source() == b.builder.source()) {
        let held = &rows[0].builder.state.held;
        let mut family_of = vec![None; held.history.tracks.len()];
        for row in rows {
            family_of[row.builder.id().0 as usize] = Some(row.family);
        }
        let lasting = held.incidents.lasting_until(period.start);
        for incident in lasting.filter(|incident| incident.is_breakage() && incident.opened < period.end) {
            let place = incidents.len();
            let lasted = incident.builders.iter().filter(|hit| hit.recovered.is_none_or(|at| at >= period.start));
            for family in lasted.filter_map(|hit| family_of[hit.builder.0 as usize]) {
                if families[family].incidents.last() != Some(&place) {
                    families[family].incidents.push(place);
                }
                if incidents.len() == place {
                    incidents.push((held.source, incident));
                }
            }
        }
    }
    incidents
}
