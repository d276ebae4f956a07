//! One test.

use leptos::prelude::*;

use super::document;
use crate::{
    Cause,
    components::*,
    model::{Access, Frame, Standing, TestBuilder, TestPage, TestState},
    text::{count, percent},
};

pub fn test(frame: Frame, page: TestPage) -> String {
    let TestPage { test, blame, builders, errors, builds, new_issue, can_close, access } = page;
    let (standing, label) = match test.state {
        TestState::New => (Standing::Broken(Cause::Unknown), "New"),
        TestState::Flaky => (Standing::Broken(Cause::Flaky), "Flaky"),
        TestState::Broken => (Standing::Broken(Cause::Commit), "Broken"),
        TestState::Quiet => (Standing::Passing, "Quiet"),
    };
    let (action, sign_in) = (frame.links().to("/test-issues"), frame.links().to("/sign-in"));
    document(|| {
        let known = test.issue.clone().map(|url| {
            let advice = can_close.then_some(" It has been quiet for long enough, so the issue can be closed.");
            view! { <p class="panel claim"><b>"Known: "</b><Out url=Some(url.clone()) text=url />{advice}</p> }
        });
        let errors = each(errors, |(text, times)| {
            view! { <tr><td class="wide"><code>{text}</code></td><td class="n">{times}</td></tr> }
        });
        let form = match access {
            Access::Off => ().into_any(),
            Access::SignedOut => view! { <p class="empty"><a href=sign_in>"Sign in"</a>" to tie it to an issue."</p> }.into_any(),
            Access::SignedIn(key) => view! {
                <form class="action" method="post" action=action>
                    <input type="hidden" name="key" value=key /><input type="hidden" name="test" value=test.name.clone() />
                    <label>"The issue's URL; empty for none"<input type="url" name="url" value=test.issue.clone() /></label>
                    <button>"Save"</button>
                </form>
            }
            .into_any(),
        };
        view! {
            <Page frame title=test.name.clone()>
                <div class="heading"><h1>{test.name}</h1><Pill standing label /></div>
                <ul class="facts">
                    <li>{format!("{} on {}", count(test.failures, "failure"), count(test.builders.len(), "builder"))}</li>
                    <li>"First "<When at=test.first_seen /></li>
                    <li>"Last "<When at=test.last_seen /></li>
                </ul>
                {known}
                {(test.state != TestState::Flaky).then(|| view! { <Suspects blame /> })}
                <Panel title="Where it fails" note="The latest builds, the newest on the right">
                    <Table head=&["Builder", "Builds", "Last 14 days#", "Ever#"] rows=each(builders, on_builder) />
                </Panel>
                <Panel title="What it prints"><Table head=&["Error", "Times#"] rows=errors empty="No log has kept its output." /></Panel>
                <Panel title="Its latest failures"><BuildTable builds with_builder=true /></Panel>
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
