//! A team's page: what needs it, what it waits for, and what has cleared.

use std::{cmp::Reverse, fmt::Write};

use fleetwatch_app::model::{Duty, TeamPage};
use fleetwatch_triage::{
    Cause, Time,
    incidents::Incident,
    status::{Actor, Outlook},
    text::{list, short_revision},
};
use itertools::Itertools;

use crate::{
    config::Team,
    snapshot::SourceState,
    views::{
        base::{Lens, markdown::markdown_text},
        branches::green,
        figures::slowdowns,
        incidents::incident,
        present::{problems, problems::Situation},
    },
};

/// The lens's scope must be the team.
pub fn page(lens: Lens, team: &Team, since: Time) -> TeamPage {
    let situation = Situation::of(lens);
    let mut needs_us = Vec::new();
    let mut waiting = Vec::new();
    for (state, problem) in situation.problems() {
        let Some(view) = problems::view(lens, state, problem).filter(|view| view.cause != Cause::Flaky) else {
            continue;
        };
        let duty = match problem.incident() {
            Some(seen) => {
                Duty::Incident { incident: incident::view(lens, state, seen).into(), next_step: view.next_step }
            }
            None => Duty::Other(view),
        };
        if problem.actor == Actor::Team { needs_us.push(duty) } else { waiting.push(duty) }
    }
    if situation.outlook == Outlook::NoBuilders {
        needs_us.push(Duty::Settings {
            title: "The team has no active builder".to_owned(),
            next_step: "Correct its `builders` and `sources`. `fleetwatch check` lists what they match.".to_owned(),
        });
    }
    for open in [&mut needs_us, &mut waiting] {
        open.sort_by_key(|duty| Reverse((duty.line().builders.len(), duty.line().opened_at)));
    }
    let mut page = TeamPage {
        name: team.name.clone(),
        contact: team.contact.clone(),
        builders: situation.counts.active(),
        counts: situation.counts,
        not_known: situation.not_known,
        needs_us,
        waiting,
        cleared: cleared(lens, since),
        since,
        window: None,
        slowdowns: slowdowns::current(lens),
        green: green::newest(lens, false),
        hand_over: String::new(),
    };
    page.hand_over = hand_over(lens, &page);
    page
}

/// The latest first.
fn cleared(lens: Lens, since: Time) -> Vec<Duty> {
    let mut ended = Vec::new();
    for state in lens.allowed_sources() {
        let recent = state.held.incidents.lasting_until(since).filter(|incident| incident.is_breakage());
        let seen = recent.filter_map(|whole| lens.seen(state, whole));
        ended.extend(seen.filter(|seen| seen.resolved >= Some(since)).map(|seen| (state, seen)));
    }
    ended.sort_by_key(|(_, seen)| Reverse(seen.resolved));
    let duty = |(state, seen): &(&SourceState, Incident)| Duty::Incident {
        incident: incident::view(lens, state, seen).into(),
        next_step: match seen.closure {
            Some(closure) => closure.meaning().to_owned(),
            None => problems::fix_phrase(state, seen).unwrap_or_else(|| "Recovered".to_owned()) + ".",
        },
    };
    ended.iter().map(duty).collect()
}

fn hand_over(lens: Lens, page: &TeamPage) -> String {
    let mut note = format!("**{}, as of {}**\n", markdown_text(&page.name), lens.snapshot.clock().utc());
    if let Some(reason) = &page.not_known {
        let _ = writeln!(note, "\nThis may not be all: {}.", markdown_text(reason));
    }
    let cleared = format!("Cleared since {}", page.since.utc());
    for (heading, duties) in
        [("Needs us", &page.needs_us), ("Waiting for others", &page.waiting), (&cleared, &page.cleared)]
    {
        let lines = if duties.is_empty() {
            " nothing.".to_owned()
        } else {
            duties.iter().map(|duty| note_line(lens, duty)).join("")
        };
        let _ = write!(note, "\n{heading}:{lines}\n");
    }
    let green = page.green.revision.as_deref().map_or("none is known", short_revision);
    note + &format!("\nThe newest green commit: {green}.")
}

fn note_line(lens: Lens, duty: &Duty) -> String {
    let line = duty.line();
    let title = markdown_text(line.title);
    let title = line.link.map_or(title.clone(), |link| format!("[{title}]({})", lens.absolute(link)));
    let builders = (!line.builders.is_empty()).then(|| format!(": {}", markdown_text(&list(line.builders, 3))));
    let duration = line.duration.map(|length| format!(", for {length}"));
    format!(
        "\n- {title}{}{}. {}",
        builders.unwrap_or_default(),
        duration.unwrap_or_default(),
        markdown_text(line.next_step)
    )
}
