//! Lists of builders, builds, incidents and commits.

use fleetwatch_triage::statistics::Share;
use leptos::{either::Either, prelude::*, tachys::html::InertElement};

use super::{CausePill, Mark, Out, Pill, Table, To, When, each, or_dash, to};
use crate::{
    charts::sparkline,
    model::{BuildRow, BuilderLine, CommitView, IncidentView, Link, Recurrence, Standing, Trend},
    text::{list, percent, short_revision, shorten, telling_part},
};

/// Builders with their recent builds, the newest on the right.
#[component]
pub fn BuilderList(builders: Vec<BuilderLine>, #[prop(optional)] with_source: bool) -> impl IntoView {
    let rows = each(builders, |BuilderLine { summary: builder, recent }| {
        let label = builder.label();
        let name = if with_source { format!("{} ({})", builder.name, builder.source) } else { builder.name };
        view! {
            <li>
                <a href=builder.link title=builder.reason>{name}{builder.other_branch.map(|branch| view! { " "<small>{branch}</small> })}{builder.silenced_until.map(|_| view! { " "<small>"silenced"</small> })}</a>
                <span class="strip" aria-hidden="true">{recent.into_iter().map(build_mark).collect_view()}</span>
                <Pill standing=builder.standing label />
            </li>
        }
    });
    view! { <ul class="builders">{rows}</ul> }
}

pub fn build_mark((standing, build): (Standing, Option<Link>)) -> impl IntoView {
    match (standing, build) {
        // Thousands of these are on the overview, and fixed markup is only copied.
        (Standing::Passing, None) => Either::Left(InertElement::new(r#"<i class="passing"></i>"#)),
        (_, None) => Either::Right(view! { <i class=standing.class()></i> }.into_any()),
        (_, Some(build)) => {
            let class = format!("mark {}", standing.class());
            Either::Right(view! { <a class=class href=build.href title=build.text tabindex="-1"></a> }.into_any())
        }
    }
}

#[component]
pub fn BuildTable(builds: Vec<BuildRow>, #[prop(optional)] with_builder: bool) -> impl IntoView {
    let rows = each(builds, |row| {
        let place = if with_builder { Some(row.builder) } else { row.worker };
        view! {
            <tr>
                <td><To link=row.build /></td>
                <td><Pill standing=row.standing label=row.label /></td>
                <td class="grow"><code class="line">{row.error.map(|error| shorten(&telling_part(&error), 200))}</code></td>
                <td><span class="mono">{to(row.commit)}</span>{row.branch.map(|branch| view! { <small class="line">{shorten(&branch, 40)}</small> })}</td>
                <td>{to(place)}</td>
                <td><When at=row.started /></td>
                <td class="n">{or_dash(row.duration)}</td>
            </tr>
        }
    });
    let head: &[&str] = if with_builder {
        &["Build", "Result", "Error", "Commit", "Builder", "Started", "Took#"]
    } else {
        &["Build", "Result", "Error", "Commit", "Worker", "Started", "Took#"]
    };
    view! { <Table head rows empty="No builds are held. They appear here as soon as a poll sees them." /> }
}

#[component]
pub fn IncidentTable(incidents: Vec<IncidentView>, empty: &'static str) -> impl IntoView {
    let rows = each(incidents, |incident| {
        let ending = incident.ending();
        let doubt = if incident.verdict.suspect_is_sure { "" } else { " (unsure)" };
        let suspect =
            incident.verdict.suspects.first().map(|hash| format!("Suspect {}{doubt} · ", short_revision(hash)));
        let known = incident.issue.map(|url| view! { <Out url=Some(url) text="Known" />" · " });
        let builders = format!("{}{}", suspect.unwrap_or_default(), list(&incident.builders, 3));
        let state = match (incident.resolved_at, incident.claim) {
            (Some(_), _) => view! { <span class="quiet">{ending}</span> }.into_any(),
            (None, Some(claim)) => view! { <b>{format!("Claimed by {}", claim.name)}</b> }.into_any(),
            (None, None) if incident.silence.is_some() => view! { <b>"Silenced"</b> }.into_any(),
            (None, None) => view! { <b>"Open"</b> }.into_any(),
        };
        view! {
            <tr>
                <td><CausePill cause=incident.verdict.cause /></td>
                <td class="grow"><a class="line" href=incident.link>{incident.title}</a><small class="line">{known}{builders}</small></td>
                <td>{state}</td>
                <td><When at=incident.opened_at /></td>
                <td class="n">{incident.duration.to_string()}</td>
            </tr>
        }
    });
    view! { <Table head=&["Cause", "Incident", "State", "Opened", "For#"] rows empty /> }
}

#[component]
pub fn CommitLine(commit: CommitView) -> impl IntoView {
    let link = Link::new(short_revision(&commit.revision), commit.link);
    let pull_request =
        commit.pull_request.map(|number| view! { <Out url=commit.pull_request_url text=format!("PR {number}") /> });
    view! {
        <span class="commit-line">
            <span class="mono"><To link /></span>
            <span>{commit.title}</span>
            <span class="quiet">{commit.author}</span>
            {commit.other_branch.map(|branch| view! { <span class="quiet">{format!("on {branch}")}</span> })}
            <Out url=commit.url text="Commit" />
            {pull_request}
        </span>
    }
}

/// The errors that one builder keeps showing.
pub fn recurrences(recurrences: Vec<Recurrence>) -> impl IntoView {
    let rows = each(recurrences, |row| view! { <tr><td class="grow">{error_link(&row)}</td>{how_often(&row)}</tr> });
    view! { <Table head=&["Error", "Failures#", "Of builds#", "Last seen"] rows empty="Nothing has recurred in this time." /> }
}

pub fn flake_table(flakes: Vec<Recurrence>) -> impl IntoView {
    let rows = each(flakes, |row| {
        let name = error_link(&row);
        let figures = how_often(&row);
        let trend = match row.trend {
            Trend::Rising => view! { <b>"Rising"</b> }.into_any(),
            Trend::Falling => "Falling".into_any(),
            Trend::Steady => view! { <span class="quiet">"Steady"</span> }.into_any(),
        };
        view! {
            <tr>
                <td class="grow">
                    {name}<small class="more"><Out url=row.issue text="Known" />{each(row.builders, |link| view! { <To link /> })}</small>
                </td>
                <td><span class="chart spark" inner_html=sparkline(&row.failures_over_time, row.cause)></span>{trend}</td>
                {figures}
            </tr>
        }
    });
    view! { <Table head=&["Error", "Trend", "Failures#", "Of builds#", "Last seen"] rows empty="Nothing has flaked in this time." /> }
}

fn error_link(row: &Recurrence) -> impl IntoView + use<> {
    let standing = Standing::Broken(row.cause);
    view! { <a class="line" href=row.latest.clone() title=row.name.clone()><Mark standing />" "{row.name.clone()}</a> }
}

fn how_often(row: &Recurrence) -> impl IntoView + use<> {
    let share = Share { part: row.failures, whole: row.builds };
    let at = row.last_seen;
    view! { <td class="n">{row.failures}</td><td class="n">{percent(share.value())}</td><td><When at /></td> }
}
