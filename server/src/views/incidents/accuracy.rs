//! How first verdicts and first suspects fared on this fleet.

use anyhow::Result;
use fleetwatch_app::model::{AccuracyPage, Miss, Tally};
use fleetwatch_triage::{
    Cause, Window,
    incidents::{FirstVerdict, Hindsight},
};
use foldhash::HashMap;

use super::incident;
use crate::{store::Store, views::base::Lens};

const MOST_MISSES: usize = 50;

pub async fn page(lens: Lens<'_>, store: &Store, window: Window) -> Result<AccuracyPage> {
    let incidents = store.incidents_since(lens.snapshot.clock() - window.span()).await?;
    let by_id: HashMap<_, _> = incidents.iter().map(|(_, incident)| (incident.id, incident)).collect();
    let mut page = AccuracyPage { window, ..AccuracyPage::default() };
    for (source, incident) in incidents.iter().filter(|(_, incident)| !incident.verdict.kind.is_absence()) {
        let Some(state) = lens.snapshot.source(*source) else { continue };
        if !incident.builders.iter().any(|hit| lens.has(*source, hit.builder)) {
            continue;
        }
        let Some(first) = &incident.first else {
            page.seen_late += usize::from(incident.stands());
            continue;
        };
        let merges = std::iter::successors(Some(incident), |one| by_id.get(&one.merged_into?).copied());
        let later = merges.last().unwrap_or(incident);
        let cause = first.cause_in_hindsight(later);
        let suspect = first.suspect_in_hindsight(later);
        match first.cause {
            Cause::Infra => add(&mut page.infra, cause),
            Cause::Commit => add(&mut page.commit, cause),
            Cause::Flaky => add(&mut page.flaky, cause),
            Cause::Unknown => page.undecided += 1,
        }
        if let Some(suspect) = suspect {
            add(if first.suspect_is_sure { &mut page.sure_suspects } else { &mut page.unsure_suspects }, suspect);
        }
        let was_wrong = cause == Hindsight::Contradicted || suspect == Some(Hindsight::Contradicted);
        if was_wrong && page.misses.len() < MOST_MISSES {
            page.misses.push(Miss { said: said(first), incident: incident::view(lens, state, later) });
        }
    }
    Ok(page)
}

fn add(tally: &mut Tally, hindsight: Hindsight) {
    match hindsight {
        Hindsight::BorneOut => tally.borne_out += 1,
        Hindsight::Contradicted => tally.contradicted += 1,
        Hindsight::Unconfirmed => tally.unconfirmed += 1,
    }
}

fn said(first: &FirstVerdict) -> String {
    match &first.suspect {
        Some(suspect) => format!("{}, suspect {suspect}", first.cause.label()),
        None => first.cause.label().to_owned(),
    }
}
