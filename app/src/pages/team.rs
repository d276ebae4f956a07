//! A team's day.

use leptos::prelude::*;

use super::{document, overview::state_counts};
use crate::{
    components::*,
    model::{Duty, Frame, TeamPage},
    text::{count, list},
};

pub fn team(frame: Frame, page: TeamPage) -> String {
    let TeamPage {
        name,
        contact,
        builders,
        counts,
        not_known,
        needs_us,
        waiting,
        cleared,
        since,
        window,
        slowdowns,
        green,
        hand_over,
    } = page;
    let wall = frame.links().wall("team", &name);
    let grid = frame.links().grid("team", &name);
    let workers = frame.links().workers("team", &name);
    let report = frame.links().team(&name) + "/report";
    let no_news =
        |good_news: &str| not_known.as_ref().map_or(good_news.to_owned(), |reason| format!("Not known: {reason}."));
    let nothing_needs_us = no_news("Nothing needs us.");
    let nothing_is_awaited = no_news("We are waiting for nothing.");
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
                {state_counts(counts)}
                <Panel title="Needs us" note="Our machines, our commits, and failures with no cause yet">{duties(needs_us, nothing_needs_us)}</Panel>
                <Panel title="Waiting for others" note="Commits and outages">{duties(waiting, nothing_is_awaited)}</Panel>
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
                <div class="panel">{duties(cleared, "Nothing has cleared in this time.".to_owned())}</div>
                <Panel title="A note for the next on duty" note="Markdown"><Copyable text=hand_over /></Panel>
            </Page>
        }
    })
}

fn duties(duties: Vec<Duty>, empty: String) -> impl IntoView {
    if duties.is_empty() {
        return view! { <p class="empty">{empty}</p> }.into_any();
    }
    let rows = each(&duties, |duty| {
        let line = duty.line();
        view! {
            <tr>
                <td><CausePill cause=line.cause /></td>
                <td class="wide">
                    <a href=line.link.map(str::to_owned)>{line.title.to_owned()}</a>
                    <small class="line">{list(line.builders, 3)}</small>
                    {line.repeat.map(|repeat| view! { <b>{format!("It is {}. ", repeat.phrase)}</b> })}
                    {with_links(line.next_step)}
                </td>
                <td>{line.opened_at.map(|at| view! { <When at /> })}</td>
                <td class="n">{line.duration.map(|length| length.to_string())}</td>
            </tr>
        }
    });
    view! { <Table head=&["Cause", "Problem, and the next step", "Since", "Down for#"] rows /> }.into_any()
}
