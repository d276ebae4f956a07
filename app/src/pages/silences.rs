//! Silences and planned maintenance.

use leptos::prelude::*;

use super::document;
use crate::{
    components::*,
    model::{Access, Frame, SilenceView},
};

const LENGTHS: [(&str, &str); 5] =
    [("1h", "1 hour"), ("4h", "4 hours"), ("1d", "1 day"), ("7d", "7 days"), ("30d", "30 days")];

/// `target` fills the form in.
pub fn silences(frame: Frame, silences: Vec<SilenceView>, target: String, access: Access) -> String {
    let here = frame.links().to("/silences");
    let sign_in = frame.links().to("/sign-in");
    document(|| {
        let rows = each(silences, |silence| {
            let end = match &access {
                Access::SignedIn(session) => {
                    Some(form(session, format!("{here}/{}/end", silence.id), "End it", remembered_name()))
                }
                _ => None,
            };
            view! {
                <tr>
                    <td><a href=silence.link>{silence.target}</a></td>
                    <td class="wide">{with_links(&silence.reason)}</td>
                    <td>{silence.by}</td>
                    <td>{when(silence.from)}</td>
                    <td><When at=silence.until /></td>
                    <td>{end}</td>
                </tr>
            }
        });
        let form = when_signed_in(access, sign_in, |session| {
            let fields = view! {
                <label>"What"<input name="target" value=target placeholder="worker:SOURCE/NAME" required /></label>
                <label>"Why"<input name="reason" maxlength="300" required /></label>
                {your_name(session)}
                <label>"From, in UTC; empty for now"<input type="datetime-local" name="from" /></label>
                <label class="short">"For"<select name="length">{each(LENGTHS, |(value, text)| view! { <option value=value>{text}</option> })}</select></label>
            };
            form(session, here, "Silence", fields)
        });
        view! {
            <Page frame title="Silences">
                <h1>"Silences and maintenance"</h1>
                <Live><Panel title="In force, or still to come"><Table head=&["What", "Why", "By", "From", "Until", ""] rows empty="Nothing is silenced." /></Panel></Live>
                <Panel title="Add one" note="A builder's or worker's silence is also left out of report cards">{form}</Panel>
            </Page>
        }
    })
}
