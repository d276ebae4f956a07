//! Totals over a window. Up to a week they are exact, from builds; beyond that, by whole UTC days.

use std::cmp::Reverse;

use fleetwatch_app::{
    Cause, Span, Time, Totals, Window,
    model::{BuilderHealth, Health, Recurrence, Series},
};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::{Lens, Member};
use crate::{
    facts::{Build, BuilderId, SourceId},
    triage::{Incident, Signature, Slots},
};

pub struct Survey<'a> {
    lens: Lens<'a>,
    slots: Slots,
    rows: Vec<Row<'a>>,
    /// The breakages that were open at some time in the window.
    incidents: Vec<(SourceId, &'a Incident)>,
}

struct Row<'a> {
    member: Member<'a>,
    slots: Vec<Totals>,
    totals: Totals,
    previous: Totals,
}

impl<'a> Lens<'a> {
    pub fn survey(self, members: &[Member<'a>], window: Window) -> Survey<'a> {
        let (end, by_day) = (self.snapshot.clock() + Span(1), window.step() == Span::DAY);
        let start = if by_day { end.floor(Span::DAY) + Span::DAY } else { end } - window.span();
        let slots = Slots { period: start..end, step: window.step() };
        let before = Slots { period: start - window.span()..start, step: window.span() };
        let add_up = |member: &Member, slots: &Slots| match by_day {
            true => from_daily_totals(member, slots),
            false => slots.add_up(&member.track.builds, member.state.held.progress.covered_from.unwrap_or_default()),
        };
        let row = |member: &Member<'a>| {
            let own = add_up(member, &slots);
            Row {
                member: *member,
                totals: own.iter().sum(),
                slots: own,
                previous: add_up(member, &before).iter().sum(),
            }
        };
        let incidents = self.snapshot.sources.iter().flat_map(|state| {
            let in_window =
                |incident: &&Incident| incident.is_breakage() && incident.resolved.is_none_or(|at| at >= start);
            state
                .held
                .incidents
                .values()
                .map(AsRef::as_ref)
                .filter(in_window)
                .map(|incident| (state.held.source, incident))
        });
        Survey { lens: self, rows: members.iter().map(row).collect(), incidents: incidents.collect(), slots }
    }

    /// The signatures that flaked on `members`, most failures first.
    pub fn flakes(self, members: &[Member], window: Window) -> Vec<Recurrence> {
        self.recurrences(members, self.snapshot.clock() - window.span(), |build| build.cause() == Some(Cause::Flaky))
    }

    pub(super) fn recurrences(
        self,
        members: &[Member],
        since: Time,
        counts: impl Fn(&Build) -> bool,
    ) -> Vec<Recurrence> {
        let mut seen: HashMap<&Signature, Vec<(usize, &Build)>> = HashMap::default();
        let mut builds = vec![0; members.len()];
        for (index, member) in members.iter().enumerate() {
            for build in member.track.results().filter(|build| build.latest_event() >= since) {
                builds[index] += 1;
                for symptom in build.clues.iter().filter(|_| counts(build)).flat_map(|clues| &clues.symptoms) {
                    seen.entry(&symptom.signature).or_default().push((index, build));
                }
            }
        }
        let recurrences = seen.into_iter().filter_map(|(signature, seen)| {
            let (index, latest) = *seen.iter().max_by_key(|(_, build)| build.latest_event())?;
            let places = seen.iter().map(|(index, _)| *index).dedup().collect_vec();
            Some(Recurrence {
                name: signature.to_string(),
                failures: seen.len(),
                builds: places.iter().map(|index| builds[*index]).sum(),
                last_seen: latest.latest_event(),
                cause: latest.cause()?,
                builders: places
                    .iter()
                    .map(|index| self.builder_link(members[*index].state, members[*index].id()))
                    .collect(),
                latest: self.build_label(members[index].state, latest).href,
            })
        });
        recurrences.sorted_by_cached_key(|row| (Reverse((row.failures, row.last_seen)), row.name.clone())).collect()
    }
}

impl<'a> Survey<'a> {
    pub fn health(&self, name: &str, includes: impl Fn(&Member) -> bool) -> Health {
        let rows = self.rows.iter().filter(|row| includes(&row.member)).collect_vec();
        let mut slots = self.slots.empty();
        rows.iter().for_each(|row| slots.iter_mut().zip(&row.slots).for_each(|(sum, part)| *sum += part));
        let totals: Totals = slots.iter().sum();
        let worst = rows.iter().filter(|row| row.totals.failures() > 0).max_by_key(|row| row.totals.failures());
        Health {
            name: name.to_owned(),
            builders: rows.iter().filter(|row| row.member.is_active()).count(),
            builds: totals.builds,
            failures: totals.failures(),
            by_cause: totals.by_cause,
            failure_rate: totals.failure_rate(),
            previous_failure_rate: rows.iter().map(|row| &row.previous).sum::<Totals>().failure_rate(),
            time_broken: totals.time_broken(),
            incidents: self.incidents_of(rows.iter().map(|row| &row.member)).count(),
            contributor: worst
                .map(|row| (self.lens.builder_link(row.member.state, row.member.id()), row.totals.failures())),
            series: self.series(slots),
        }
    }

    /// Configured and built-in families in their order, then the others by name.
    pub fn families(&self) -> Vec<Health> {
        let shown = self.rows.iter().filter(|row| row.member.is_active() || row.totals.builds > 0);
        let names =
            shown.map(|row| row.member.family()).unique().sorted_by_key(|name| self.lens.config.groups.rank(name));
        names.map(|name| self.health(name, |member| member.family() == name)).collect()
    }

    /// The builders that have built, longest broken first.
    pub fn worst(&self, most: usize) -> Vec<BuilderHealth> {
        let rows = self.rows.iter().filter(|row| row.totals.builds > 0);
        let share = |row: &Row| row.totals.time_broken().unwrap_or_default();
        let rows = rows.sorted_by(|a, b| share(b).total_cmp(&share(a)).then(a.member.name().cmp(b.member.name())));
        let health = |row: &Row| {
            let link = self.lens.builder_link(row.member.state, row.member.id());
            BuilderHealth {
                name: link.text,
                link: link.href,
                totals: row.totals,
                series: self.series(row.slots.clone()),
            }
        };
        rows.take(most).map(health).collect()
    }

    pub fn start(&self) -> Time {
        self.slots.period.start
    }

    /// The window's breakages that hit any of `members`.
    pub fn incidents_of<'m>(
        &self,
        members: impl Iterator<Item = &'m Member<'m>>,
    ) -> impl Iterator<Item = (SourceId, &'a Incident)> {
        let ours: HashSet<(SourceId, BuilderId)> =
            members.map(|member| (member.state.held.source, member.id())).collect();
        self.incidents.iter().copied().filter(move |(source, incident)| {
            incident.builders.iter().any(|hit| ours.contains(&(*source, hit.builder)))
        })
    }

    fn series(&self, slots: Vec<Totals>) -> Series {
        Series { start: self.slots.period.start.floor(self.slots.step), step: self.slots.step, slots }
    }
}

fn from_daily_totals(member: &Member, slots: &Slots) -> Vec<Totals> {
    let mut sums = slots.empty();
    for (day, builders) in member.state.held.daily.range(slots.period.clone()) {
        if let Some(totals) = builders.get(member.id().0 as usize) {
            sums[slots.index(*day)] += totals;
        }
    }
    sums
}
