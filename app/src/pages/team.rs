//! A team's day.

use leptos::prelude::*;

use super::document;
use crate::{
    components::*,
    model::{Duty, Frame, TeamPage},
    text::{count, list},
};

pub fn team(frame: Frame, page: TeamPage) -> String {
    let TeamPage { name, contact, builders, needs_us, waiting, cleared, since, window, slowdowns, green, hand_over } =
        page;
    let wall = frame.links().wall("team", &name);
    let grid = frame.links().grid("team", &name);
    let workers = frame.links().workers("team", &name);
    let report = frame.links().team(&name) + "/report";
    document(|| {
        view! {
            <Page frame title=format!("Team {name}") live=true>
                <h1>{format!("Team {name}")}</h1>
                <ul class="facts">
                    <li>{count(builders, "builder")}</li>
                    {contact.map(|contact| view! { <li>{format!("Contact {contact}")}</li> })}
                    <li><a href=wall>"Its wall"</a></li>
                    <li><a href=grid>"Its commits"</a></li>
                    <li><a href=workers>"Its workers"</a></li>
                    <li><a href=report>"Its report"</a></li>
                </ul>
                <Panel title="Needs us" note="Our machines, and failures with no cause yet">{duties(needs_us, "Nothing needs us.")}</Panel>
                <Panel title="Waiting for others" note="Commits and outages">{duties(waiting, "We are waiting for nothing.")}</Panel>
                {slowdown_panel(slowdowns)}
                {newest_green(green)}
                <div class="heading" id="cleared">
                    <h2>"Cleared"</h2>
                    <form class="inline" action="#cleared">
                        <label>"since "<input type="datetime-local" name="since" value=since.format("%Y-%m-%dT%H:%M") required />" UTC"</label>
                        <button>"Show"</button>
                    </form>
                    <WindowPicker current=window anchor="#cleared" />
                </div>
                <div class="panel">{duties(cleared, "Nothing has cleared in this time.")}</div>
                <Panel title="A note for the next on duty" note="Markdown"><Copyable text=hand_over /></Panel>
            </Page>
        }
    })
}

fn duties(duties: Vec<Duty>, empty: &'static str) -> impl IntoView {
    let rows = each(duties, |Duty { incident, next_step }| {
        view! {
            <tr>
                <td><CausePill cause=incident.verdict.cause /></td>
                <td class="wide">
                    <a href=incident.link>{incident.title}</a>
                    <small class="line">{list(&incident.builders, 3)}</small>
                    {incident.repeat.map(|repeat| view! { <b>{format!("It is {}. ", repeat.phrase)}</b> })}
                    {with_links(&next_step)}
                </td>
                <td><When at=incident.opened_at /></td>
                <td class="n">{incident.duration.to_string()}</td>
            </tr>
        }
    });
    view! { <Table head=&["Cause", "Incident, and the next step", "Since", "Down for#"] rows empty /> }
}
