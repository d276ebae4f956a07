//! Pages without data: a problem, and signing in.

use leptos::prelude::*;

use super::document;
use crate::{IncidentId, components::*, model::Frame};

/// It follows the fleet, so that the page of a commit that has yet to land comes alive when it does.
pub fn problem(frame: Frame, title: String, explanation: String) -> String {
    let home = frame.links().overview();
    let search = frame.links().to("/search");
    document(|| {
        view! {
            <Page frame title=title.clone() live=true>
                <h1>{title}</h1>
                <div class="panel"><p>{explanation}</p><p class="more"><a href=search>"Search"</a><a href=home>"Go to the overview"</a></p></div>
            </Page>
        }
    })
}

pub fn sign_in(frame: Frame, back_to: Option<IncidentId>, next: Option<String>, refused: bool) -> String {
    let action = frame.links().to("/sign-in");
    document(|| {
        view! {
            <Page frame title="Sign in">
                <h1>"Sign in"</h1>
                <p>{if refused { "That is not the write token." } else { "Whoever runs this fleetwatch has its write token. This browser stays signed in for 14 days." }}</p>
                <form class="panel action" method="post" action=action>
                    {back_to.map(|id| view! { <input type="hidden" name="incident" value=id.to_string() /> })}
                    {next.map(|path| view! { <input type="hidden" name="next" value=path /> })}
                    <label>"Write token"<input type="password" name="token" autocomplete="current-password" required /></label>
                    <button>"Sign in"</button>
                </form>
            </Page>
        }
    })
}
