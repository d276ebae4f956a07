//! Search results, and the form for pasted text.

use leptos::prelude::*;

use super::document;
use crate::{
    components::*,
    model::{Frame, SearchPage},
    text::shorten,
};

pub fn search(frame: Frame, page: SearchPage) -> String {
    let SearchPage { query, most, more, builders, workers, commits, incidents, failures, findings, missing_build } =
        page;
    let action = frame.links().to("/search");
    let with_source = frame.sources.len() > 1;
    let found = builders.len() + workers.len() + commits.len() + incidents.len() + failures.len() + findings.len();
    let heading = match (query.is_empty(), found) {
        (true, _) => "Search".to_owned(),
        (false, 0) => format!("Nothing matches “{}”", shorten(&query, 60)),
        (false, _) => format!("Results for “{}”", shorten(&query, 60)),
    };
    let section = |title: &'static str, size: usize, body: AnyView| {
        let on = more.clone().map(|href| view! { <a href=href>"Show more"</a> });
        let end = (size == most || size == 4 * most).then(
            || view! { <p class="more"><span class="quiet">{format!("The list stops at {size}.")}</span>{on}</p> },
        );
        (size > 0).then(|| view! { <Panel title>{body}{end}</Panel> })
    };
    document(|| {
        let sections = vec![
            section(
                "What the pasted log says",
                findings.len(),
                each(findings, |found| view! { <pre class="error">{found.text}</pre> }).into_any(),
            ),
            section("Builders", builders.len(), view! { <BuilderList builders with_source /> }.into_any()),
            section(
                "Workers",
                workers.len(),
                view! { <p class="more">{each(workers, |link| view! { <To link /> })}</p> }.into_any(),
            ),
            section("Incidents", incidents.len(), view! { <IncidentTable incidents empty="" /> }.into_any()),
            section(
                "Failed builds",
                failures.len(),
                view! { <BuildTable builds=failures with_builder=true /> }.into_any(),
            ),
            section(
                "Commits",
                commits.len(),
                view! { <ul class="commits">{each(commits, |commit| view! { <li><CommitLine commit /></li> })}</ul> }
                    .into_any(),
            ),
        ];
        view! {
            <Page frame title="Search">
                <h1>{heading}</h1>
                {missing_build.map(|build| view! { <p class="panel verdict answer idle"><b>{format!("{build} was not found")}</b>": it may be newer than the last poll, older than the history that is held, or on a master that is not watched."</p> })}
                {sections}
                <form class="panel action" method="post" action=action>
                    <label>
                        "A builder, worker, test, error, revision or PR number; a Buildbot or GitHub URL; or a whole llvm-ci comment"
                        // Leptos does not escape a textarea's children, so it stays empty.
                        <textarea name="q" rows="4" required></textarea>
                    </label>
                    <button>"Search"</button>
                </form>
            </Page>
        }
    })
}
