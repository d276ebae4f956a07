//! One incident, and what people can do about it.

use leptos::prelude::*;

use super::{document, incident_forms::incident_forms, next_build::next_build_panel};
use crate::{
    components::*,
    model::{AffectedRow, Frame, IncidentPage, IncidentView, Revert, Standing, TimelineEntry},
    text::count,
};

pub fn incident(frame: Frame, page: IncidentPage) -> String {
    let IncidentPage {
        incident,
        working,
        blame,
        builders,
        grid,
        workers,
        teams,
        silences,
        timeline,
        access,
        refusal,
        revert,
        next_build,
        new_issue,
    } = page;
    document(|| {
        let next_build = next_build.map(|next| next_build_panel(next, &incident, &access, frame.links()));
        let actions = incident_forms(&incident, access, frame.links());
        let ending = incident.ending();
        let closure = incident.closed_as.map(|closure| view! { <p class="panel claim">{closure.meaning()}</p> });
        let over = if closure.is_some() { Standing::Idle } else { Standing::Passing };
        let IncidentView {
            id, title, verdict, opened_at, resolved_at, claim, issue, repeat, duration, failures, ..
        } = incident;
        let broken = Standing::Broken(verdict.cause);
        let (standing, label) = if resolved_at.is_some() { (over, ending) } else { (broken, "Open") };
        let log = builders
            .first()
            .and_then(|row| row.first.clone())
            .map(|build| view! { <a href=format!("{}#log", build.href)>"The error in its log"</a> });
        let claim = claim.map(|claim| {
            let note = (!claim.note.is_empty()).then(|| (": ", with_links(&claim.note)));
            view! { <p class="panel claim"><b>{format!("Claimed by {}", claim.name)}</b>" on "<When at=claim.at />{note}</p> }
        });
        let repeat = repeat.map(|repeat| {
            let earlier = each(&repeat.incidents[..repeat.times - 1], |id| {
                view! { " "<a href=frame.links().incident(*id)>{id.to_string()}</a> }
            });
            view! { <p class="panel claim"><b>{format!("This is {} on {}.", repeat.phrase, repeat.worker)}</b>" Earlier incidents:"{earlier}</p> }
        });
        let spread = format!("{}, {}", count(builders.len(), "builder"), count(failures, "failed build"));
        let rows = each(builders, |row| affected(row, broken));
        view! {
            <Page frame title=format!("Incident {id}")>
                <Live>
                <div class="heading"><h1>{title}</h1><Pill standing label /></div>
                <ul class="facts">
                    <li>{format!("Incident {id}")}</li>
                    <li>"Opened "<When at=opened_at /></li>
                    {resolved_at.map(|at| view! { <li>{ending}" "<When at /></li> })}
                    <li>{format!("For {duration}")}</li>
                    {contacts(teams)}
                </ul>
                {closure}
                {issue.map(|url| known_issue(url, ""))}
                {silence_notes(silences)}
                {repeat}
                {claim}
                <Verdict verdict><p class="more">{log}</p>{unfold(working)}</Verdict>
                <Suspects blame />
                {next_build}
                {revert.map(how_to_revert)}
                {cut_grid(grid)}
                <Panel title="What it broke" note=spread>
                    <Table head=&["Now", "Builder", "First", "Last", "Failures#", "Recovered"] rows />
                    <p class="more"><span class="quiet">"Workers"</span>{each(workers, |link| view! { <To link /> })}</p>
                </Panel>
                <Panel title="Timeline" note="Oldest first" id="timeline">
                    <Table head=&["When", "Who", "What"] rows=each(timeline, timeline_row) empty="Nothing has been recorded." />
                </Panel>
                </Live>
                <Panel title="Claim, note, silence or correct it" id="actions">{refusal.map(|why| view! { <p class="refusal" role="alert">{why}</p> })}{actions}
                    <p class="more"><Out url=new_issue text="Open a new issue, filled in" /></p>
                </Panel>
            </Page>
        }
    })
}

fn how_to_revert(Revert { command, later }: Revert) -> impl IntoView {
    let warning = (!later.is_empty()).then(|| {
        view! {
            <p class="hint"><b>"It may not revert cleanly. "</b>"These later commits change the same files:"</p>
            <ul class="commits">{each(later, |commit| view! { <li><CommitLine commit /></li> })}</ul>
        }
    });
    view! { <Panel title="To revert the suspect" id="revert"><Copyable text=command />{warning}</Panel> }
}

fn affected(row: AffectedRow, broken: Standing) -> impl IntoView {
    let (standing, label) = match (row.recovered, row.closure) {
        (None, _) => (broken, "Broken"),
        (Some(_), None) => (Standing::Passing, "Recovered"),
        (Some(_), Some(closure)) => (Standing::Idle, closure.label()),
    };
    view! {
        <tr>
            <td><Pill standing label /></td>
            <td class="grow"><a class="line" href=row.builder.href>{row.builder.text}</a></td>
            <td>{to(row.first)}</td>
            <td>{to(row.last)}</td>
            <td class="n">{row.failures}</td>
            <td>{when(row.recovered.filter(|_| row.closure.is_none()))}</td>
        </tr>
    }
}

fn timeline_row(TimelineEntry { at, by, what, note }: TimelineEntry) -> impl IntoView {
    let by = match by {
        Some(name) => view! { <b>{name}</b> }.into_any(),
        None => view! { <span class="quiet">"fleetwatch"</span> }.into_any(),
    };
    let colon = (!note.is_empty()).then_some(": ");
    view! { <tr><td><When at /></td><td>{by}</td><td class="wide claim">{what}{colon}{with_links(&note)}</td></tr> }
}
