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
    let (here, sign_in) = (frame.links().to("/silences"), frame.links().to("/sign-in"));
    let key = if let Access::SignedIn(key) = &access { Some(key.clone()) } else { None };
    document(|| {
        let rows = each(silences, |silence| {
            let action = format!("{here}/{}/end", silence.id);
            let end = key.clone().map(|key| {
                view! { <form method="post" action=action><input type="hidden" name="key" value=key /><button>"End it"</button></form> }
            });
            view! {
                <tr>
                    <td><a href=silence.link>{silence.target}</a></td>
                    <td class="wide">{silence.reason}</td>
                    <td>{silence.by}</td>
                    <td>{when(silence.from)}</td>
                    <td><When at=silence.until /></td>
                    <td>{end}</td>
                </tr>
            }
        });
        let form = match access {
            Access::Off => view! { <p class="empty">"Changes are off. To turn them on, set "<code>"write_token"</code>" in the config."</p> }.into_any(),
            Access::SignedOut => view! { <p class="empty"><a href=sign_in>"Sign in with the write token"</a>" to make changes."</p> }.into_any(),
            Access::SignedIn(key) => view! {
                <form class="action" method="post" action=here.clone()>
                    <input type="hidden" name="key" value=key />
                    <label>"What"<input name="target" value=target placeholder="worker:SOURCE/NAME" required /></label>
                    <label>"Why"<input name="reason" maxlength="300" required /></label>
                    <label>"Your name"<input name="by" maxlength="60" required /></label>
                    <label>"From, in UTC; empty for now"<input type="datetime-local" name="from" /></label>
                    <label>"For"<select name="length">{each(LENGTHS, |(value, text)| view! { <option value=value>{text}</option> })}</select></label>
                    <button>"Silence"</button>
                </form>
            }
            .into_any(),
        };
        view! {
            <Page frame title="Silences">
                <h1>"Silences and maintenance"</h1>
                <Panel title="In force, or still to come"><Table head=&["What", "Why", "By", "From", "Until", ""] rows empty="Nothing is silenced." /></Panel>
                <Panel title="Add one" note="A builder's or worker's silence is also left out of report cards">{form}</Panel>
            </Page>
        }
    })
}
