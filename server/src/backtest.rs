//! Judges stored history again under other rules, in memory, and reports what would change.

use std::{fmt, ops::Range, sync::Arc};

use anyhow::Result;
use fleetwatch_triage::{
    Cause, IncidentId, Kind, Span, Time,
    cause::{Context, Corrections, Layout, Verdict},
    facts::{Build, BuildId, Report, SourceId},
    incidents::{Changes, Closure, Inputs, Judge},
    logs::RuleSet,
    symptoms::Symptoms,
    text::{count, short_revision},
};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::Serialize;

use crate::{
    store::{SourceData, Store},
    sync::{ARCHIVE_STEP, Rereading},
};

const EXAMPLES: usize = 3;

#[derive(Default, Serialize)]
pub struct Backtest {
    pub failures: usize,
    /// Failed builds whose cause, kind or first suspect would change.
    pub changed: usize,
    /// Commonest first.
    pub changes: Vec<Shift>,
    pub incidents_opened: usize,
    pub incidents_withdrawn: usize,
    pub corrections: Agreement,
    #[serde(skip)]
    scored: HashSet<IncidentId>,
}

/// The failures that would change in one way.
#[derive(Serialize)]
pub struct Shift {
    pub from: Label,
    pub to: Label,
    pub count: usize,
    pub examples: Vec<Example>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
pub struct Label {
    pub cause: Cause,
    pub kind: Kind,
}

#[derive(Serialize)]
pub struct Example {
    pub source: String,
    pub builder: String,
    pub number: u32,
    /// The line that the new verdict would rest on, and its rule.
    pub error: Option<String>,
    pub rule: Option<String>,
    pub suspect_before: Option<String>,
    pub suspect_after: Option<String>,
}

/// Of the incidents that people corrected, on how many fleetwatch's own verdict agrees with them.
#[derive(Default, Serialize)]
pub struct Agreement {
    pub incidents: usize,
    pub agree_before: usize,
    pub agree_after: usize,
}

pub async fn backtest(store: &Store, rules: &RuleSet, layout: &Layout) -> Result<Backtest> {
    let corrections = store.notes().await?.corrections;
    let mut result = Backtest::default();
    for (source, name) in store.sources().await? {
        let recent = store.source_data(source).await?;
        let reports = reread(store, source, &recent, rules).await?;
        let revised_from = recent.revised_from();
        let mut start = recent.progress.covered_from.unwrap_or(revised_from).floor(Span::DAY);
        let trial = Trial { reports: &reports, layout, corrections: &corrections };
        while start < revised_from {
            let period = start..revised_from.min(start + ARCHIVE_STEP);
            let mut past = store.source_data_around(source, period.clone()).await?;
            start = period.end;
            let changes = trial.judge(&mut past, &period);
            result.add(&name, &past, &period, &changes);
        }
        let mut recent = recent;
        let period = revised_from..Time::END;
        let changes = trial.judge(&mut recent, &period);
        result.add(&name, &recent, &period, &changes);
    }
    result.changes.sort_by_key(|shift| std::cmp::Reverse(shift.count));
    Ok(result)
}

type NewReports = HashMap<BuildId, Report>;

async fn reread(store: &Store, source: SourceId, held: &SourceData, rules: &RuleSet) -> Result<NewReports> {
    let mut rereading = Rereading::new(store, source, &held.history, rules);
    let mut reports = NewReports::default();
    while let Some(changed) = rereading.next_batch().await? {
        reports.extend(changed);
    }
    Ok(reports)
}

struct Trial<'t> {
    reports: &'t NewReports,
    layout: &'t Layout,
    corrections: &'t Corrections,
}

impl Trial<'_> {
    fn judge(&self, held: &mut SourceData, period: &Range<Time>) -> Changes {
        let reread = held.history.builds().filter_map(|build| {
            let symptoms = Symptoms::of(build.outcome()?, self.reports.get(&build.id)?).map(Arc::new);
            Some(Build { symptoms, ..build.clone() })
        });
        for build in reread.collect_vec() {
            if let Some(held) = held.history.build_mut(build.builder, build.id) {
                *held = build;
            }
        }
        Judge::default().judge(&Inputs {
            context: Context { history: &held.history, layout: self.layout, corrections: self.corrections },
            judgements: &held.judgements,
            incidents: &held.incidents,
            period: period.clone(),
            is_caught_up: false,
        })
    }
}

impl Backtest {
    fn add(&mut self, source: &str, held: &SourceData, period: &Range<Time>, changes: &Changes) {
        let revised: HashMap<_, _> =
            changes.judgements.iter().filter_map(|(build, judgement)| Some((build.id, judgement.as_ref()?))).collect();
        for build in held.history.builds().filter(|build| period.contains(&build.latest_event())) {
            let Some(stored) = held.judgements.of(build) else { continue };
            let before = stored.verdict.own();
            let after = revised.get(&build.id).map_or(before, |judgement| judgement.verdict.own());
            self.failures += 1;
            if stored.verdict.overruled.is_some() && stored.incidents.first().is_some_and(|id| self.scored.insert(*id))
            {
                self.corrections.incidents += 1;
                self.corrections.agree_before += usize::from(agrees(before, &stored.verdict));
                self.corrections.agree_after += usize::from(agrees(after, &stored.verdict));
            }
            if label(before) != label(after) || before.suspects.first() != after.suspects.first() {
                let suspect = |verdict: &Verdict| verdict.suspects.first().map(|hash| hash.as_str().to_owned());
                let example = Example {
                    source: source.to_owned(),
                    builder: held.history.builder_name(build.builder).to_owned(),
                    number: build.number,
                    error: after.error.clone(),
                    rule: after.rule.clone(),
                    suspect_before: suspect(before),
                    suspect_after: suspect(after),
                };
                self.note(label(before), label(after), example);
            }
        }
        for incident in changes.incidents.iter().filter(|incident| period.contains(&incident.opened)) {
            self.incidents_opened += usize::from(held.incidents.get(incident.id).is_none());
            self.incidents_withdrawn += usize::from(incident.closure == Some(Closure::Withdrawn));
        }
    }

    fn note(&mut self, from: Label, to: Label, example: Example) {
        self.changed += 1;
        let Some(shift) = self.changes.iter_mut().find(|shift| (shift.from, shift.to) == (from, to)) else {
            self.changes.push(Shift { from, to, count: 1, examples: vec![example] });
            return;
        };
        shift.count += 1;
        if shift.examples.len() < EXAMPLES && shift.examples.iter().all(|known| known.builder != example.builder) {
            shift.examples.push(example);
        }
    }
}

fn label(verdict: &Verdict) -> Label {
    Label { cause: verdict.cause, kind: verdict.kind }
}

fn agrees(own: &Verdict, corrected: &Verdict) -> bool {
    own.cause == corrected.cause && corrected.corrected_culprit().is_none_or(|it| own.suspects.first() == Some(it))
}

impl fmt::Display for Backtest {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "The verdict would change on {} of {}.", self.changed, count(self.failures, "failed build"))?;
        let opened = count(self.incidents_opened, "incident");
        let withdrawn = self.incidents_withdrawn;
        writeln!(out, "{opened} would be new, and {withdrawn} withdrawn.")?;
        for Shift { from, to, count: builds, examples } in &self.changes {
            if from == to {
                writeln!(out, "\n{from}, with another suspect: {}", count(*builds, "build"))?
            } else {
                writeln!(out, "\n{from} -> {to}: {}", count(*builds, "build"))?
            }
            for example in examples {
                writeln!(out, "  {example}")?;
            }
        }
        let Agreement { incidents, agree_before, agree_after } = self.corrections;
        if incidents == 0 {
            writeln!(out, "\nNobody has corrected a verdict, so there is nothing to score against.")?;
        } else {
            writeln!(
                out,
                "\nOf {} that people corrected, fleetwatch's own verdict agrees with {agree_before} now, and would with {agree_after}.",
                count(incidents, "incident")
            )?;
        }
        writeln!(out, "Nothing was written.")
    }
}

impl fmt::Display for Label {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} ({})", self.cause, self.kind)
    }
}

impl fmt::Display for Example {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{} #{}", self.source, self.builder.escape_debug(), self.number)?;
        if self.suspect_before != self.suspect_after {
            let [before, after] = [&self.suspect_before, &self.suspect_after]
                .map(|suspect| suspect.as_deref().map_or("nobody", short_revision));
            write!(out, ", suspect {before} -> {after}")?;
        }
        match self.rule.as_ref().zip(self.error.as_ref()) {
            Some((rule, error)) => write!(out, ", by rule {rule}: {}", error.replace(char::is_control, " ")),
            None => Ok(()),
        }
    }
}
