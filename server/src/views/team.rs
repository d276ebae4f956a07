//! A team's page: what needs it, what it waits for, and what has cleared.

use std::{cmp::Reverse, fmt::Write};

use fleetwatch_app::model::{Duty, IncidentView, TeamPage};
use fleetwatch_triage::{
    Cause, Kind, Time,
    incidents::Incident,
    text::{count, list, short_revision, with_note},
};
use itertools::Itertools;

use super::{BuilderRef, Lens, green, incident, markdown::markdown_text, slowdowns};
use crate::config::Team;

/// The lens's scope must be the team.
pub fn page(lens: Lens, team: &Team, since: Time) -> TeamPage {
    let mut needs_us = Vec::new();
    let mut waiting = Vec::new();
    let mut cleared = Vec::new();
    for state in &lens.snapshot.sources {
        let recent = state.held.incidents.lasting_until(since).filter(|incident| incident.is_breakage());
        for seen in recent.filter_map(|whole| lens.seen(state, whole)) {
            let incident = incident::view(lens, state, &seen);
            let duty = Duty { next_step: next_step(&seen, &incident), incident };
            let is_ours = matches!(seen.verdict.cause, Cause::Infra | Cause::Unknown) && !seen.is_outage();
            match seen.resolved {
                Some(at) if at >= since => cleared.push(duty),
                Some(_) => {}
                None if is_ours => needs_us.push(duty),
                None => waiting.push(duty),
            }
        }
    }
    for open in [&mut needs_us, &mut waiting] {
        open.sort_by_key(|duty| Reverse((duty.incident.builders.len(), duty.incident.opened_at)));
    }
    cleared.sort_by_key(|duty| Reverse(duty.incident.resolved_at));
    let mut page = TeamPage {
        name: team.name.clone(),
        contact: team.contact.clone(),
        builders: lens.builders().filter(BuilderRef::is_active).count(),
        needs_us,
        waiting,
        cleared,
        since,
        window: None,
        slowdowns: slowdowns::current(lens),
        green: green::newest(lens),
        hand_over: String::new(),
    };
    page.hand_over = hand_over(lens, &page);
    page
}

fn hand_over(lens: Lens, page: &TeamPage) -> String {
    let mut note = format!("**{}, as of {}**\n", markdown_text(&page.name), lens.snapshot.clock().utc());
    let cleared = format!("Cleared since {}", page.since.utc());
    for (heading, duties) in
        [("Needs us", &page.needs_us), ("Waiting for others", &page.waiting), (&cleared, &page.cleared)]
    {
        let lines = duties.iter().map(|Duty { incident, next_step }| {
            let title = markdown_text(&incident.title);
            let link = lens.absolute(&incident.link);
            let builders = markdown_text(&list(&incident.builders, 3));
            format!("\n- [{title}]({link}): {builders}, for {}. {}", incident.duration, markdown_text(next_step))
        });
        let lines = if duties.is_empty() { " nothing.".to_owned() } else { lines.into_iter().join("") };
        let _ = write!(note, "\n{heading}:{lines}\n");
    }
    let green = page.green.revision.as_deref().map_or("none is known", short_revision);
    note + &format!("\nThe newest green commit: {green}.")
}

fn next_step(seen: &Incident, view: &IncidentView) -> String {
    let verdict = &seen.verdict;
    let fix = verdict.fixed_by.as_ref();
    match (&view.claim, verdict.cause, verdict.suspects.first()) {
        _ if seen.resolved.is_some() => match (seen.closure, fix) {
            (Some(closure), _) => closure.meaning().to_owned(),
            (None, Some(fix)) => format!("Fixed by {fix}."),
            (None, None) => "Recovered.".to_owned(),
        },
        (Some(claim), ..) if claim.note.is_empty() => format!("{} has it.", claim.name),
        (Some(claim), ..) => format!("{} has it: {}", claim.name, claim.note),
        _ if let Some(silence) = &view.silence => {
            with_note(&format!("Silenced until {}", silence.until.utc()), &silence.reason)
        }
        _ if let Some(fix) = fix => {
            format!("Fixed by {fix}. Wait for {} to build it.", count(seen.still_broken().count(), "builder"))
        }
        (_, Cause::Commit, Some(suspect)) => format!("Ask the author of {suspect} to fix or revert it."),
        (_, Cause::Commit, None) => "No commit stands out. Go through the candidates, or bisect.".to_owned(),
        _ if seen.is_outage() => "Many machines have it. Wait, or ask whoever runs the service.".to_owned(),
        _ if verdict.kind == Kind::Offline => "Bring the worker back.".to_owned(),
        _ if verdict.kind == Kind::Stalled => "See what the worker is stuck on.".to_owned(),
        (_, Cause::Infra, _) => view.verdict.hint.clone().unwrap_or_else(|| "Look at the worker.".to_owned()),
        _ => "Read the log, or rebuild the same revision.".to_owned(),
    }
}
