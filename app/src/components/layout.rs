//! The document around a page, and the notices about its data.

use itertools::Itertools;
use leptos::prelude::*;

use super::{When, each};
use crate::{
    model::{Frame, SourceStatus},
    text::{count, list, shorten},
};

const SECTIONS: [(&str, &str); 6] = [
    ("Overview", "/"),
    ("Wall", "/wall"),
    ("Incidents", "/incidents"),
    ("Commits", "/commits"),
    ("Flakes", "/flakes"),
    ("Workers", "/workers"),
];

/// The script keeps elements marked `data-live` up to date.
#[component]
pub fn Document(frame: Frame, title: String, class: &'static str, children: Children) -> impl IntoView {
    let links = frame.links();
    view! {
        <html lang="en">
            <head>
                <meta charset="utf-8" />
                <meta name="viewport" content="width=device-width, initial-scale=1" />
                <title>{format!("{title} · fleetwatch")}</title>
                <link rel="icon" href=links.asset("icon.svg") />
                <link rel="stylesheet" href=links.asset("style.css") />
                <script src=links.asset("live.js") defer></script>
                {class.starts_with("wall").then(|| view! { <noscript><meta http-equiv="refresh" content="60" /></noscript> })}
            </head>
            <body class=class data-events=links.to("/events") data-version=frame.version.clone() data-scope=frame.scope.clone().map(|scope| scope.query)>{children()}</body>
        </html>
    }
}

#[component]
pub fn Page(
    frame: Frame,
    #[prop(into)] title: String,
    /// Whether all of it follows the fleet, or only its notices do.
    #[prop(optional)]
    live: bool,
    children: Children,
) -> impl IntoView {
    let links = frame.links();
    let query = frame.scope.as_ref().map(|scope| format!("?{}", scope.query)).unwrap_or_default();
    let sections = each(
        SECTIONS,
        |(name, path)| view! { <a href=links.to(format_args!("{path}{query}")) aria-current=(name == title).then_some("page")>{name}</a> },
    );
    let home = links.overview();
    let search = links.to("/search");
    let api = links.to("/api/v1/openapi.json");
    let sources = each(frame.sources.clone(), |source| {
        let polled = source.last_success.map(|at| view! { ", polled " <When at /> });
        let limit = source.rate_limit.map(|each_minute| format!(", limited to {each_minute} requests a minute"));
        view! { <span><a href=source.url rel="noreferrer">{source.name}</a>{polled}{limit}</span> }
    });
    let silences = links.to("/silences");
    let teams = team_picker(&frame);
    let alerts = links.to("/alerts");
    let accuracy = links.to("/accuracy");
    let notices = view! { <Notices frame=frame.clone() /> };
    view! {
        <Document frame title class="site">
            <a class="skip" href="#main">"Skip to the content"</a>
            <header class="top">
                <a class="brand" href=home>"fleetwatch"</a>
                <nav aria-label="Sections">{sections}</nav>
                {teams}
                <form role="search" action=search>
                    <input type="search" name="q" aria-label="Search" placeholder="Builder, test, error, commit, PR or URL" />
                </form>
            </header>
            {notices}
            <main id="main" data-live=live.then_some("")>{children()}</main>
            <footer id="sources" data-live="">{sources}<a href=alerts>"Alerts"</a><a href=silences>"Silences"</a><a href=accuracy>"Accuracy"</a><a href=api>"API"</a></footer>
        </Document>
    }
}

/// The part of a page that follows the fleet, where the rest has forms that must be left alone.
#[component]
pub fn Live(children: Children) -> impl IntoView {
    view! { <div id="live" data-live="">{children()}</div> }
}

/// Says which builders are in view, and leads to each team and branch.
fn team_picker(frame: &Frame) -> impl IntoView + use<> {
    let links = frame.links();
    let teams = each(&frame.teams, |name| view! { <a href=links.team(name)>{name.clone()}</a> });
    let everyone = links.overview();
    let mut branches = frame.sources.iter().flat_map(|source| &source.branches).unique().collect_vec();
    if branches.len() == 1 {
        branches.clear();
    }
    let current = match &frame.scope {
        Some(scope) => format!("Only {}", shorten(&scope.name, 30)),
        None if teams.is_empty() => "Branches".to_owned(),
        None => "Teams".to_owned(),
    };
    let branches =
        each(branches, |name| view! { <a href=links.overview_of_branch(name)>{format!("Branch {name}")}</a> });
    (frame.scope.is_some() || !teams.is_empty() || !branches.is_empty()).then(|| {
        view! { <details class="picker"><summary>{current}</summary><div><a href=everyone>"All builders"</a>{teams}{branches}</div></details> }
    })
}

#[component]
pub fn Notices(frame: Frame) -> impl IntoView {
    let simulated = frame.simulated.then(|| {
        view! { <p class="notice demo"><b>"This fleet is simulated."</b>" Its builders, commits and logs are made up."</p> }
    });
    let alerts = frame.links().to("/alerts");
    let failing = (!frame.failing_webhooks.is_empty()).then(|| {
        let headline = format!("Alerts are not reaching the webhook {}.", list(&frame.failing_webhooks, 3));
        view! { <p class="notice loading"><b>{headline}</b>" "<a href=alerts>"See why"</a></p> }
    });
    view! {
        <div id="notices" role="status" data-live="">
            <p class="notice stale lost">
                <b>"Stale: the connection to fleetwatch is lost."</b>" This is how things stood at "<When at=frame.now />". Reconnecting…"
            </p>
            {each(&frame.sources, |source| notice(source, &frame))}
            {each(&frame.sources, caveats)}
            {failing}
            {simulated}
        </div>
    }
}

fn caveats(source: &SourceStatus) -> impl IntoView + use<> {
    let name = &source.name;
    let standstill = source.standstill.as_ref().filter(|_| source.error.is_none()).map(|length| {
        let headline = format!("Nothing has happened on {name} for {length}.");
        view! { <p class="notice loading"><b>{headline}</b>" Builds are running or waiting, so the master may be stuck."</p> }
    });
    let set_aside = source.set_aside.as_ref().map(|what| {
        let headline = format!("Something from {name} is missing:");
        let detail = format!(" {what}. fleetwatch keeps trying.");
        view! { <p class="notice loading"><b>{headline}</b>{detail}</p> }
    });
    let restart = source.restart.as_ref().filter(|_| source.error.is_none()).map(|restart| {
        let headline = format!("The master of {name} restarted");
        let detail =
            format!(". That cut {} short, through no fault of any worker.", count(restart.interrupted_builds, "build"));
        let at = restart.at;
        view! { <p class="notice demo"><b>{headline}</b>" at "<When at />{detail}</p> }
    });
    view! { {standstill}{set_aside}{restart} }
}

fn notice(source: &SourceStatus, frame: &Frame) -> Option<AnyView> {
    let name = source.name.clone();
    let age = match source.last_success {
        Some(at) => view! { {format!(" The data is {} old, from ", frame.now - at)}<When at />"." }.into_any(),
        None => " There is no data yet.".into_any(),
    };
    if let Some(error) = &source.error {
        let demo = source
            .last_success
            .is_none()
            .then(|| view! { " To look around without a Buildbot, run "<code>"fleetwatch demo"</code>"." });
        let problem = format!(" The cause: {}.", error.trim_end_matches('.'));
        return Some(
            view! { <p class="notice stale"><b>{format!("Stale: {name} is unreachable.")}</b>{problem}{age}{demo}</p> }
                .into_any(),
        );
    }
    if let Some(error) = &source.log_error {
        let detail = format!(" Their causes stay undecided, because {error}. fleetwatch keeps trying.");
        return Some(
            view! { <p class="notice loading"><b>{format!("{name} will not give some builds' logs.")}</b>{detail}</p> }
                .into_any(),
        );
    }
    let detail = match (source.last_success, source.unread_logs) {
        (None, _) => " The first poll is under way.".to_owned(),
        _ if !source.backfilling => return None,
        (_, 0) => " History is being fetched, newest first, so figures and verdicts may change.".to_owned(),
        (_, unread) => {
            format!(" The logs of {} are still to be read, so verdicts may change.", count(unread, "failed build"))
        }
    };
    let limit =
        source.rate_limit.map(|each_minute| format!(" The master allows only about {each_minute} requests a minute."));
    Some(
        view! { <p class="notice loading"><b>{format!("Still loading {name}.")}</b>{detail}{limit}{age}</p> }
            .into_any(),
    )
}
