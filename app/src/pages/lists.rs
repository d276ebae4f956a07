//! The pages that are mostly one list: incidents, flakes, search results and deliveries.

use leptos::prelude::*;

use super::document;
use crate::{
    Cause, Window,
    components::*,
    model::{Delivery, Frame, IncidentsPage, Recurrence, SearchPage, Standing},
    text::{percent, shorten},
};

pub fn incidents(frame: Frame, page: IncidentsPage) -> String {
    let IncidentsPage { incidents, cause, only_open, older } = page;
    let all = frame.links().to("/incidents");
    let fixed = [
        ("All but flakes", String::new(), cause.is_none() && !only_open),
        ("Open", "?open=true".to_owned(), only_open),
    ];
    let by_cause = Cause::ALL.iter().map(|own| (own.label(), format!("?cause={own}"), cause == Some(*own)));
    document(|| {
        let filters = each(fixed.into_iter().chain(by_cause), |(label, query, current)| {
            view! { <a href=format!("{all}{query}") aria-current=current.then_some("true")>{label}</a> }
        });
        view! {
            <Page frame title="Incidents" live=true>
                <div class="heading"><h1>"Incidents"</h1><nav class="choices" aria-label="Filter">{filters}</nav></div>
                <Panel title="One for each root cause" note="Newest first">
                    <IncidentTable incidents empty="No incidents match. Try another filter." />
                    {older.map(|href| view! { <p class="more"><a href=href rel="next">"Older incidents"</a></p> })}
                </Panel>
            </Page>
        }
    })
}

pub fn flakes(frame: Frame, window: Window, flakes: Vec<Recurrence>) -> String {
    document(|| {
        view! {
            <Page frame title="Flakes" live=true>
                <h1>"Flaky tests"</h1>
                <Panel title="Failures that come and go with no related change" note=format!("The last {}, most failures first", window.label())>
                    {recurrences(flakes, true)}
                </Panel>
            </Page>
        }
    })
}

pub(super) fn recurrences(recurrences: Vec<Recurrence>, with_builders: bool) -> impl IntoView {
    let rows = each(recurrences, |row| {
        let builders = with_builders
            .then(|| view! { <small class="more">{each(row.builders, |link| view! { <To link /> })}</small> });
        view! {
            <tr>
                <td class="grow"><a class="line" href=row.latest title=row.name.clone()><Mark standing=Standing::Broken(row.cause) />" "{row.name.clone()}</a>{builders}</td>
                <td class="n">{row.failures}</td>
                <td class="n">{percent((row.builds > 0).then(|| row.failures as f64 / row.builds as f64))}</td>
                <td><When at=row.last_seen /></td>
            </tr>
        }
    });
    view! { <Table head=&["Signature", "Failures#", "Of builds#", "Last seen"] rows empty="Nothing has recurred in this time." /> }
}

pub fn search(frame: Frame, page: SearchPage) -> String {
    let SearchPage { query, builders, workers, commits, incidents, failures, findings } = page;
    let (action, with_source) = (frame.links().to("/search"), frame.sources.len() > 1);
    let found = builders.len() + workers.len() + commits.len() + incidents.len() + failures.len() + findings.len();
    let heading = match (query.is_empty(), found) {
        (true, _) => "Search".to_owned(),
        (false, 0) => format!("Nothing matches “{}”", shorten(&query, 60)),
        (false, _) => format!("Results for “{}”", shorten(&query, 60)),
    };
    let section =
        |title: &'static str, size: usize, body: AnyView| (size > 0).then(|| view! { <Panel title>{body}</Panel> });
    document(|| {
        let sections = vec![
            section(
                "That build is not held, but its log says",
                findings.len(),
                each(findings, |found| view! { <pre class="error">{found.text}</pre> }).into_any(),
            ),
            section("Builders", builders.len(), view! { <BuilderList builders with_source /> }.into_any()),
            section(
                "Workers",
                workers.len(),
                view! { <p class="more">{each(workers, |link| view! { <To link /> })}</p> }.into_any(),
            ),
            section("Incidents", incidents.len(), view! { <IncidentTable incidents empty="" /> }.into_any()),
            section(
                "Failed builds",
                failures.len(),
                view! { <BuildTable builds=failures with_builder=true /> }.into_any(),
            ),
            section(
                "Commits",
                commits.len(),
                view! { <ul class="commits">{each(commits, |commit| view! { <li><CommitLine commit /></li> })}</ul> }
                    .into_any(),
            ),
        ];
        view! {
            <Page frame title="Search">
                <h1>{heading}</h1>
                {sections}
                <form class="panel action" method="post" action=action>
                    <label>
                        "A builder, worker, test, error, revision or PR number; a Buildbot or GitHub URL; or a whole llvm-ci comment"
                        // Leptos does not escape a textarea's children, so it stays empty.
                        <textarea name="q" rows="4" required></textarea>
                    </label>
                    <button>"Search"</button>
                </form>
            </Page>
        }
    })
}

pub fn deliveries(frame: Frame, webhooks: Vec<String>, deliveries: Vec<Delivery>) -> String {
    let (note, empty) = match webhooks.is_empty() {
        true => (
            String::new(),
            "No webhook is configured. Add a [[webhook]] to the config, and try it with `fleetwatch alerts test NAME`.",
        ),
        false => (
            format!("Webhooks: {}", webhooks.join(", ")),
            "Nothing has been sent yet. `fleetwatch alerts test NAME` sends a sample.",
        ),
    };
    document(|| {
        let rows = each(deliveries, |row| {
            let next = row.next_try.map(|at| view! { "; next try "<When at /> });
            view! {
                <tr>
                    <td><Pill standing=row.standing label=row.state /></td>
                    <td>{row.webhook}</td>
                    <td class="grow"><span class="line">{row.headline}</span><small>{row.error}{next}</small></td>
                    <td class="n">{row.attempts}</td>
                    <td><When at=row.created /></td>
                </tr>
            }
        });
        view! {
            <Page frame title="Alerts" live=true>
                <h1>"Alerts"</h1>
                <Panel title="Recent deliveries" note><Table head=&["State", "Webhook", "Message", "Attempts#", "Queued"] rows empty /></Panel>
            </Page>
        }
    })
}
