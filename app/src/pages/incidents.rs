//! The list of incidents.

use leptos::prelude::*;

use super::document;
use crate::{
    Cause,
    components::*,
    model::{Frame, IncidentsPage},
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
