//! Each webhook's health, and what has been sent.

use leptos::prelude::*;

use super::document;
use crate::{
    Links,
    components::*,
    model::{Access, DeliveriesPage, Delivery, Frame, WebhookHealth},
};

pub fn deliveries(frame: Frame, page: DeliveriesPage) -> String {
    let DeliveriesPage { webhooks, deliveries, older, access } = page;
    let no_webhook =
        "No webhook is configured. Add a [[webhook]] to the config, and try it with `fleetwatch alerts test NAME`.";
    document(|| {
        let webhooks = each(webhooks, |row| webhook(row, &access, frame.links()));
        view! {
            <Page frame title="Alerts" live=true>
                <h1>"Alerts"</h1>
                <Panel title="Webhooks">
                    <Table head=&["State", "Webhook", "Waiting#", "Failed#", "Last try", ""] rows=webhooks empty=no_webhook />
                </Panel>
                <Panel title="Messages" note="Newest first">
                    <Table
                        head=&["State", "Webhook", "Message", "Attempts#", "Queued"]
                        rows=each(deliveries, delivery)
                        empty="Nothing has been sent yet. `fleetwatch alerts test NAME` sends a sample."
                    />
                    {older.map(|href| view! { <p class="more"><a href=href rel="next">"Older messages"</a></p> })}
                </Panel>
            </Page>
        }
    })
}

fn webhook(row: WebhookHealth, access: &Access, links: Links) -> impl IntoView + use<> {
    let retry = match access {
        _ if row.failed == 0 && (row.waiting == 0 || row.error.is_none()) => ().into_any(),
        Access::Off => view! { <span class="quiet">"Retrying needs a "<code>"write_token"</code></span> }.into_any(),
        Access::SignedOut => view! { <a href=links.to("/sign-in")>"Sign in to retry"</a> }.into_any(),
        Access::SignedIn(session) => {
            form(session, links.to("/alerts/retry"), "Retry now", hidden("webhook", &row.name))
        }
    };
    let preview = row.digest.map(|href| view! { <small class="line"><a href=href>"Preview its digest"</a></small> });
    view! {
        <tr>
            <td><Pill standing=row.standing label=row.state /></td>
            <td class="grow"><span class="line">{format!("{} ({})", row.name, row.kind)}</span>{preview}<small>{row.error}</small></td>
            <td class="n">{row.waiting}</td>
            <td class="n">{row.failed}</td>
            <td>{when(row.last_try)}</td>
            <td>{retry}</td>
        </tr>
    }
}

fn delivery(row: Delivery) -> impl IntoView {
    let next = row.next_try.map(|at| view! { "; next try "<When at /> });
    let headline = match row.link {
        Some(href) => view! { <a class="line" href=href>{row.headline}</a> }.into_any(),
        None => view! { <span class="line">{row.headline}</span> }.into_any(),
    };
    view! {
        <tr>
            <td><Pill standing=row.standing label=row.state /></td>
            <td>{row.webhook}</td>
            <td class="grow">{headline}<small>{row.error}{next}</small></td>
            <td class="n">{row.attempts}</td>
            <td><When at=row.created /></td>
        </tr>
    }
}
