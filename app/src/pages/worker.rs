//! One worker: is this machine at fault?

use leptos::prelude::*;

use super::document;
use crate::{
    Cause, Totals,
    components::*,
    model::{Frame, Standing, WorkerHealth, WorkerPage},
    text::{count, percent},
};

pub fn worker(frame: Frame, page: WorkerPage) -> String {
    let WorkerPage {
        name,
        source,
        host,
        owner,
        connected,
        health,
        health_reason,
        changed,
        paused,
        buildbot,
        builders,
        incidents,
        outages,
        more_incidents,
        silences,
        builds,
    } = page;
    let (standing, label) = match (connected, &paused) {
        (false, _) if health == WorkerHealth::Offline => (Standing::Broken(Cause::Infra), "Offline"),
        (false, _) => (Standing::Idle, "Stopped between builds"),
        (true, Some(_)) => (Standing::Idle, "Paused"),
        (true, None) => (Standing::Passing, "Connected"),
    };
    let record = |totals: Totals| match totals.builds {
        0 => "–".to_owned(),
        builds => format!("{} of {}", percent(totals.failure_rate()), count(builds as usize, "build")),
    };
    let (class, answer) = match health {
        WorkerHealth::Offline => ("infra", "This machine is offline"),
        WorkerHealth::Sick => ("infra", "This machine is sick"),
        WorkerHealth::Doubtful => ("idle", "It is not known whether this machine is well"),
        WorkerHealth::Well => ("passing", "This machine is well"),
    };
    let silence = frame.links().silence("worker", &source, &name);
    document(|| {
        let outages = (!outages.is_empty()).then(|| {
            view! { <Panel title="Outages that reached it" note="These hit many machines"><IncidentTable incidents=outages empty="" /></Panel> }
        });
        let rows = each(builders, |(builder, here, elsewhere)| {
            view! {
                <tr>
                    <td><Pill standing=builder.standing label=builder.label() /></td>
                    <td class="grow"><a class="line" href=builder.link>{builder.name}</a></td>
                    <td class="n">{record(here)}</td>
                    <td class="n">{record(elsewhere)}</td>
                </tr>
            }
        });
        view! {
            <Page frame title=name.clone() live=true>
                <div class="heading"><h1>{name}</h1><Pill standing label /></div>
                <p class=format!("panel verdict answer {class}")><b>{answer}</b>". "{health_reason}</p>
                <ul class="facts">
                    {changed.map(|at| view! { <li>"Since "<When at /></li> })}
                    {paused.filter(|reason| !reason.is_empty()).map(|reason| view! { <li>{format!("Paused: {reason}")}</li> })}
                    <li>{format!("A worker of {source}")}</li>
                    {owner.map(|owner| view! { <li>{format!("Looked after by {owner}")}</li> })}
                    {(!host.is_empty()).then(|| view! { <li>{host}</li> })}
                    <li><Out url=buildbot text="Buildbot" /></li>
                    <li><a href=silence>"Silence it, or plan maintenance"</a></li>
                </ul>
                {silence_notes(silences)}
                <Panel title="Trouble with this machine" note="Open, then the latest"><IncidentTable incidents empty="No incident has been traced to this worker." /></Panel>
                {outages}
                {(more_incidents > 0).then(|| view! { <p><a href="?all=true">{format!("Show {more_incidents} older ones")}</a></p> })}
                <Panel title="Its builders" note="The last 14 days">
                    <Table head=&["Now", "Builder", "Failed here#", "Failed on other workers#"] rows empty="No builder uses this worker." />
                </Panel>
                <Panel title="Latest builds"><BuildTable builds with_builder=true /></Panel>
            </Page>
        }
    })
}
