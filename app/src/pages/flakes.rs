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
        view! {
            <Page frame title="Flakes" live=true>
                <div class="heading"><h1>"Flaky tests"</h1><WindowPicker current=window choices=&Window::HELD /></div>
                <Panel title="Failures that come and go with no related change" note=format!("The last {}, most failures first", window.label())>
                    {flake_table(flakes)}
                </Panel>
            </Page>
        }
    })
}
