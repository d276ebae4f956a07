//! The smallest pieces: marks, times, links, figures and panels.

use leptos::prelude::*;

use crate::{
    Cause, Time,
    model::{Link, Standing},
    web_url,
};

/// A standing's shape, in its colour.
#[component]
pub fn Mark(standing: Standing) -> impl IntoView {
    view! { <i class=format!("mark {}", standing.class())></i> }
}

#[component]
pub fn Pill(standing: Standing, label: &'static str) -> impl IntoView {
    view! { <span class=format!("pill {}", standing.class())><i class="mark"></i>{label}</span> }
}

#[component]
pub fn CausePill(cause: Cause) -> impl IntoView {
    view! { <Pill standing=Standing::Broken(cause) label=cause.label() /> }
}

/// In UTC, until the script puts it in the viewer's zone.
#[component]
pub fn When(at: Time) -> impl IntoView {
    view! { <time datetime=at.to_string()>{at.utc()}</time> }
}

#[component]
pub fn To(link: Link) -> impl IntoView {
    view! { <a href=link.href>{link.text}</a> }
}

/// A link to another site, where there is one.
#[component]
pub fn Out(url: Option<String>, #[prop(into)] text: String) -> impl IntoView {
    url.map(|url| view! { <a class="out" href=url rel="noreferrer">{text}</a> })
}

/// A person's words, in which each web address is a link.
pub fn with_links(text: &str) -> Vec<AnyView> {
    each(linkify::LinkFinder::new().spans(text), |span| {
        let words = span.as_str().to_owned();
        match span.kind().and_then(|_| web_url(&words)) {
            Some(url) => view! { <a href=url rel="noreferrer">{words}</a> }.into_any(),
            None => words.into_any(),
        }
    })
}

/// The issue that something is tied to.
pub fn known_issue(url: String, remark: &'static str) -> impl IntoView {
    view! { <p class="panel claim"><b>"Known: "</b><Out url=Some(url.clone()) text=url />{remark}</p> }
}

#[component]
pub fn Figure(label: &'static str, value: String, #[prop(optional, into)] note: String) -> impl IntoView {
    view! { <div class="figure"><dt>{label}</dt><dd>{value}<small>{note}</small></dd></div> }
}

#[component]
pub fn Panel(
    #[prop(into)] title: String,
    #[prop(optional, into)] note: String,
    #[prop(optional)] id: Option<&'static str>,
    children: Children,
) -> impl IntoView {
    view! { <section class="panel" id=id><header><h2>{title}</h2><p>{note}</p></header>{children()}</section> }
}

/// A heading that ends in `#` heads a column of numbers. With no rows, `empty` is shown instead.
#[component]
pub fn Table(
    head: &'static [&'static str],
    rows: Vec<AnyView>,
    #[prop(optional)] empty: &'static str,
) -> impl IntoView {
    if rows.is_empty() {
        return view! { <p class="empty">{empty}</p> }.into_any();
    }
    let heading = |text: &'static &'static str| {
        view! { <th scope="col" class=text.ends_with('#').then_some("n")>{text.trim_end_matches('#')}</th> }
    };
    view! {
        <div class="scroll">
            <table><thead><tr>{head.iter().map(heading).collect_view()}</tr></thead><tbody>{rows}</tbody></table>
        </div>
    }
    .into_any()
}

/// Text with a button that copies it, where there is JavaScript.
#[component]
pub fn Copyable(text: String) -> impl IntoView {
    view! { <div class="copyable"><pre>{text}</pre><button type="button" data-copy="">"Copy"</button></div> }
}

pub fn each<T, V: IntoAny>(items: impl IntoIterator<Item = T>, view: impl FnMut(T) -> V) -> Vec<AnyView> {
    items.into_iter().map(view).map(IntoAny::into_any).collect()
}

pub fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("–".to_owned(), |value| value.to_string())
}

pub fn to(link: Option<Link>) -> impl IntoView {
    link.map(|link| view! { <To link /> })
}

pub fn when(at: Option<Time>) -> impl IntoView {
    at.map(|at| view! { <When at /> })
}
