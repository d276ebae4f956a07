//! The panel on an incident's page that proposes a build.

use leptos::prelude::*;

use crate::{
    Links,
    components::*,
    model::{Access, IncidentView, NextBuild},
};

pub fn next_build_panel(next: NextBuild, incident: &IncidentView, access: &Access, links: Links) -> AnyView {
    let NextBuild { experiment, status, can_be_requested, compare_url, bisect } = next;
    let button = can_be_requested.then(|| {
        let sign_in = links.to(format_args!("/sign-in?incident={}", incident.id));
        when_signed_in(access.clone(), sign_in, |session| {
            let fields = (hidden("revision", &experiment.revision), remembered_name());
            form(session, format!("{}/rebuild", incident.link), "Start this build", fields)
        })
    });
    let bisect = bisect.map(|commands| {
        view! { <details class="hint"><summary>"Bisect it on your own machine"</summary><Copyable text=commands /></details> }
    });
    view! {
        <Panel title="The build that would tell most" id="next-build">
            <p><b>{experiment.why}</b></p>
            <div class="hint"><Copyable text=experiment.revision /></div>
            <p class="hint"><b>"If it fails in the same way: "</b>{experiment.if_it_fails}</p>
            <p><b>"If it passes: "</b>{experiment.if_it_passes}</p>
            <p class="more">
                <span class="quiet">{status}</span>
                <Out url=experiment.builder_url text=format!("{} in Buildbot", experiment.builder) />
                <Out url=compare_url text="Compare the last good and first bad commits" />
            </p>
            {button}
            {bisect}
        </Panel>
    }
    .into_any()
}
