//! The figures of a period's report.

use std::{cmp::Reverse, ops::Range};

use anyhow::Result;
use fleetwatch_app::model::{FlakeCount, IncidentCost, Median, Report};
use fleetwatch_triage::{
    Span, Time, Window,
    incidents::{Affected, Incident},
};
use itertools::Itertools;

use super::{
    period_stats::{self, PeriodStats, is_covered, slots_for, totals_in},
    repeats,
    report_text::headline,
    slowdowns,
};
use crate::{
    ranges::{length, overlap},
    snapshot::SourceState,
    store::Store,
    views::base::{BuilderRef, Lens},
};

const MOST_ROWS: usize = 10;

/// What a report is about.
#[derive(Clone, Copy)]
pub enum Dates {
    Last(Window),
    /// Whole UTC days, each given by its midnight.
    Days {
        first: Time,
        last: Time,
    },
}

type Seen<'a> = (&'a SourceState, Incident);

impl Dates {
    /// As a URL's parameters.
    pub fn query(self) -> String {
        match self {
            Self::Last(window) => format!("window={window}"),
            Self::Days { first, last } => format!("from={}&to={}", first.format("%F"), last.format("%F")),
        }
    }
}

pub async fn of(lens: Lens<'_>, store: &Store, dates: Dates) -> Result<Report> {
    let (period, shift) = match dates {
        Dates::Last(window) => (lens.period_of(window), window.span()),
        Dates::Days { first, last } => {
            let days = first..last + Span::DAY;
            (overlap(&days, &(first..lens.snapshot.clock() + Span(1))), length(&days))
        }
    };
    let builders = lens.builders().collect_vec();
    let stats_of = |period| period_stats::of_slots(lens, &builders, slots_for(&builders, period));
    let stats = stats_of(period.clone());
    let totals = stats.totals();
    // A period that has not ended is held against as much of the one before.
    let earlier = period.start - shift..period.end - shift;
    let before = is_covered(&builders, earlier.start).then(|| stats_of(earlier).totals());
    let incidents = seen_in(lens, &stats, &period);
    let history_from = builders.iter().filter_map(|builder| builder.state.held.progress.covered_from).max();
    let mut report = Report {
        name: lens.scope.map_or("all builders".to_owned(), |scope| scope.name.clone()),
        from: period.start,
        until: period.end,
        history_from: history_from.filter(|from| *from > period.start),
        headline: String::new(),
        builders: builders.iter().filter(|builder| builder.is_active()).count(),
        builds: totals.builds,
        failures: totals.by_cause,
        lost: totals.broken,
        lost_before: before.map(|before| before.broken),
        time_broken: totals.time_broken(),
        incidents: incidents.len(),
        costliest: costliest(lens, &incidents, &period),
        time_to_claim: time_to_claim(store, &incidents, &period).await?,
        time_to_recover: time_to_recover(&incidents, &period),
        flakes: worst_flakes(lens, store, &period).await?,
        repeat_offenders: repeats::offenders(lens, period.clone()).into_iter().take(MOST_ROWS).collect(),
        slowdowns: slowdowns::begun_in(lens, period).into_iter().take(MOST_ROWS).collect(),
        link: lens.scoped(lens.links.to(format_args!("/report?{}", dates.query()))),
    };
    report.headline = headline(&report);
    Ok(report)
}

fn seen_in<'a>(lens: Lens<'a>, stats: &PeriodStats, period: &Range<Time>) -> Vec<Seen<'a>> {
    let seen = stats.incidents.iter().filter_map(|(source, whole)| {
        let state = lens.snapshot.source(*source)?;
        Some((state, lens.seen(state, whole)?))
    });
    seen.filter(|(_, incident)| incident.opened < period.end).collect()
}

fn costliest(lens: Lens, incidents: &[Seen], period: &Range<Time>) -> Vec<IncidentCost> {
    let costs = incidents.iter().map(|(state, incident)| {
        let seconds = incident.builders.iter().map(|hit| cost(state, incident, hit, period).0);
        (Span(seconds.sum()), incident)
    });
    let costs = costs.filter(|(lost, _)| *lost > Span(0));
    let worst = costs.k_smallest_by_key(MOST_ROWS, |(lost, incident)| (Reverse(*lost), incident.id));
    let row = |(lost, incident): (Span, &Incident)| IncidentCost {
        id: incident.id,
        title: incident.title.clone(),
        cause: incident.verdict.cause,
        builders: incident.builders.len(),
        lost,
        opened_at: incident.opened,
        link: lens.links.incident(incident.id),
    };
    worst.map(row).collect()
}

async fn worst_flakes(lens: Lens<'_>, store: &Store, period: &Range<Time>) -> Result<Vec<FlakeCount>> {
    let mut tallies = store.flake_tallies(period).await?;
    tallies.retain(|tally| lens.snapshot.source(tally.source).is_some() && lens.has(tally.source, tally.builder));
    let by_test = tallies.into_iter().map(|tally| (tally.test, tally.failures)).into_group_map();
    let flakes = by_test.into_iter().map(|(name, by_builder)| FlakeCount {
        failures: by_builder.iter().sum(),
        builders: by_builder.len(),
        link: lens.links.test(&name),
        name,
    });
    Ok(flakes.k_smallest_by(MOST_ROWS, |a, b| b.failures.cmp(&a.failures).then(a.name.cmp(&b.name))).collect())
}

/// A sick worker's builder may pass on a sibling, so an incident can cost less than its length.
fn cost(state: &SourceState, incident: &Incident, hit: &Affected, period: &Range<Time>) -> Span {
    let Some(builder) = BuilderRef::of(state, hit.builder) else { return Span(0) };
    let first_build = hit.first.and_then(|(id, _)| builder.track.build(id));
    let began = first_build.map_or(incident.opened, |build| build.latest_event());
    let lasted = overlap(&(began..hit.recovered.or(incident.resolved).unwrap_or(Time::END)), period);
    if incident.verdict.kind.is_absence() || lasted.is_empty() {
        return length(&lasted);
    }
    length(&lasted).min(totals_in(builder, lasted).broken.get(incident.verdict.cause))
}

async fn time_to_claim(store: &Store, incidents: &[Seen<'_>], period: &Range<Time>) -> Result<Median> {
    let claims = store.first_claims(period.start).await?;
    let opened = incidents.iter().filter(|(_, incident)| period.contains(&incident.opened));
    Ok(median_of(opened.filter_map(|(_, incident)| {
        let claimed = incident.ids().filter_map(|id| claims.get(&id)).min()?;
        Some((*claimed - incident.opened).max(Span(0)))
    })))
}

fn time_to_recover(incidents: &[Seen], period: &Range<Time>) -> Median {
    median_of(incidents.iter().filter_map(|(_, incident)| {
        let recovered = incident.resolved.filter(|at| period.contains(at) && incident.closure.is_none())?;
        Some(recovered - incident.opened)
    }))
}

fn median_of(lengths: impl Iterator<Item = Span>) -> Median {
    let lengths = lengths.collect_vec();
    Median { incidents: lengths.len(), median: Span::median(lengths.into_iter()) }
}
