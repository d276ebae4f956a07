//! What has been sent to webhooks.

use leptos::prelude::*;

use super::document;
use crate::{
    components::*,
    model::{Delivery, Frame},
};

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
