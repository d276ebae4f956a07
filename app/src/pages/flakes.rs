//! What has flaked most.

use leptos::prelude::*;

use super::document;
use crate::{
    Window,
    components::*,
    model::{Frame, Recurrence},
};

pub fn flakes(frame: Frame, window: Window, flakes: Vec<Recurrence>) -> String {
    document(|| {
        let windows = each([Window::DAY, Window::WEEK, Window::FORTNIGHT], |choice| {
            view! { <a href=format!("?window={choice}") aria-current=(choice == window).then_some("true")>{choice.label()}</a> }
        });
        view! {
            <Page frame title="Flakes" live=true>
                <div class="heading"><h1>"Flaky tests"</h1><nav class="choices" aria-label="Window">{windows}</nav></div>
                <Panel title="Failures that come and go with no related change" note=format!("The last {}, most failures first", window.label())>
                    {recurrences(flakes, true)}
                </Panel>
            </Page>
        }
    })
}
