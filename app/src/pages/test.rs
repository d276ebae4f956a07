//! One test.

use leptos::prelude::*;

use super::document;
use crate::{
    Cause,
    components::*,
    model::{Frame, Standing, TestBuilder, TestPage, TestState},
    text::{count, percent},
};

pub fn test(frame: Frame, page: TestPage) -> String {
    let TestPage { test, blame, builders, grid, errors, builds, new_issue, can_close, silences, access } = page;
    let (standing, label) = match test.state {
        TestState::New => (Standing::Broken(Cause::Unknown), "New"),
        TestState::Flaky => (Standing::Broken(Cause::Flaky), "Flaky"),
        TestState::Broken => (Standing::Broken(Cause::Commit), "Broken"),
        TestState::Quiet => (Standing::Passing, "Quiet"),
        TestState::Unknown => (Standing::Idle, "Not run since it failed"),
    };
    let action = frame.links().to("/test-issues");
    let sign_in = frame.links().to("/sign-in");
    let silence = frame.links().test_silence(&test.name);
    document(|| {
        let advice = if can_close { " It has been quiet for long enough, so the issue can be closed." } else { "" };
        let known = test.issue.clone().map(|url| known_issue(url, advice));
        let errors = each(errors, |(text, times)| {
            view! { <tr><td class="wide"><code>{text}</code></td><td class="n">{times}</td></tr> }
        });
        let form = when_signed_in(access, sign_in, |session| {
            form(session, action, "Save", (hidden("test", &test.name), issue_field(test.issue.clone())))
        });
        view! {
            <Page frame title=test.name.clone()>
                <Live>
                <div class="heading"><h1>{test.name}</h1><Pill standing label /></div>
                <ul class="facts">
                    <li>{format!("{} on {}", count(test.failures, "failure"), count(test.builders.len(), "builder"))}</li>
                    <li>"First "<When at=test.first_seen /></li>
                    <li>"Last "<When at=test.last_seen /></li>
                    <li><a href=silence>"Silence it"</a></li>
                </ul>
                {known}
                {silence_notes(silences)}
                {(test.state != TestState::Flaky).then(|| view! { <Suspects blame /> })}
                <Panel title="Where it fails" note="The latest builds, the newest on the right">
                    <Table head=&["Builder", "Builds", "Last 14 days#", "Ever#"] rows=each(builders, on_builder) />
                </Panel>
                {cut_grid(grid)}
                <Panel title="What it prints"><Table head=&["Error", "Times#"] rows=errors empty="No log has kept its output." /></Panel>
                <Panel title="Its latest failures"><BuildTable builds with_builder=true /></Panel>
                </Live>
                <Panel title="Its issue">{form}<p class="more"><Out url=new_issue text="Open a new issue, filled in" /></p></Panel>
            </Page>
        }
    })
}

fn on_builder(TestBuilder { builder, failures, lately: (failed, builds), strip }: TestBuilder) -> impl IntoView {
    let rate = percent((builds > 0).then(|| failed as f64 / builds as f64));
    view! {
        <tr>
            <td class="wide"><To link=builder /></td>
            <td><span class="strip long" aria-hidden="true">{strip.into_iter().map(build_mark).collect_view()}</span></td>
            <td class="n">{format!("{rate} of {}", count(builds, "build"))}</td>
            <td class="n">{failures}</td>
        </tr>
    }
}
