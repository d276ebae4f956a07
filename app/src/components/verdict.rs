//! A verdict with its evidence, and the commits behind it.

use leptos::prelude::*;

use super::{CausePill, CommitLine, Panel, To, each};
use crate::{
    model::{Blame, Contact, VerdictView},
    text::count,
};

#[component]
pub fn Verdict(verdict: VerdictView, #[prop(optional)] children: Option<Children>) -> impl IntoView {
    let mut phrase = verdict.cause.phrase().to_owned();
    phrase[..1].make_ascii_uppercase();
    view! {
        <section class=format!("panel verdict {}", verdict.cause)>
            <header>
                <h2><CausePill cause=verdict.cause />{phrase}</h2>
                <p>{format!("{} · {} confidence", verdict.kind.label(), verdict.confidence)}</p>
            </header>
            {verdict.error.map(|error| view! { <pre class="error">{error}</pre> })}
            <ul class="evidence">{each(verdict.evidence, |sentence| view! { <li>{sentence}</li> })}</ul>
            {verdict.hint.map(|hint| view! { <p class="hint"><b>"What to try: "</b>{hint}</p> })}
            {children.map(|children| children())}
        </section>
    }
}

#[component]
pub fn Suspects(blame: Blame) -> impl IntoView {
    let Blame { suspects, is_sure, fixed_by, range_size, range } = blame;
    let note = match (suspects.is_empty(), is_sure) {
        (true, _) => "Nothing favours one commit, so none is named",
        (false, true) => "Likeliest first",
        (false, false) => "Likeliest first; unsure",
    };
    let (shown, open) = (range.len(), suspects.is_empty() && range.len() <= 12);
    let named = each(suspects, |commit| view! { <li><b>"Suspect"</b><CommitLine commit /></li> });
    (range_size > 0).then(|| {
        view! {
            <Panel title="Suspects" note id="suspects">
                <ul class="commits">{named}{fixed_by.map(|commit| view! { <li><b>"Fixed by"</b><CommitLine commit /></li> })}</ul>
                <details open=open>
                    <summary>{format!("It began within {}", count(range_size, "commit"))}</summary>
                    <ul class="commits">{each(range, |commit| view! { <li><CommitLine commit /></li> })}</ul>
                    {(shown < range_size).then(|| view! { <p class="empty">{format!("The first {shown} are shown.")}</p> })}
                </details>
            </Panel>
        }
    })
}

/// Items for a page's line of facts.
pub fn contacts(teams: Vec<Contact>) -> Vec<AnyView> {
    each(
        teams,
        |team| view! { <li>"Team "<To link=team.team />{team.contact.map(|contact| format!(", contact {contact}"))}</li> },
    )
}
