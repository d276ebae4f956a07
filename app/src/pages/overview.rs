//! The fleet at a glance, and one family of it.

use std::cmp::Ordering;

use fleetwatch_triage::statistics::Share;
use itertools::Itertools;
use leptos::prelude::*;

use super::document;
use crate::{
    Cause, Links,
    charts::{Timescale, shared_scale},
    components::*,
    model::{BuilderCounts, FamilyPage, Frame, Health, IncidentView, Link, OverviewPage, ProblemView, Standing},
    text::{count, percent, thousands},
};

const CARD_CHART: (u32, u32) = (290, 130);
/// With fewer, one failure moves a rate by more than three points, so such a family is listed last.
const FEW_BUILDS: u32 = 30;
const MOST_OPEN: usize = 6;

pub fn overview(frame: Frame, page: OverviewPage) -> String {
    let OverviewPage {
        window,
        fleet,
        families,
        worst,
        builders,
        hidden_inactive,
        incidents,
        offline,
        other_problems,
        counts,
        not_known,
    } = page;
    if builders.is_empty() && hidden_inactive == 0 {
        let advice = "They appear here by themselves as soon as the first poll has finished.";
        return document(
            || view! { <Page frame title="Overview" live=true><h1>"No builders yet"</h1><p>{advice}</p></Page> },
        );
    }
    let prefix = frame.prefix.clone();
    let with_source = frame.sources.len() > 1;
    document(|| {
        let links = Links { prefix: &prefix };
        let timescale = Timescale::of(&fleet.series);
        let counts = state_counts(counts);
        let open = open_incidents(incidents, offline, other_problems, not_known, links);
        let scale = shared_scale(families.iter().map(|(health, _)| &health.series));
        let with_builds = families.iter().filter(|(health, _)| health.builds > 0);
        let rank = |health: &Health| (health.builds >= FEW_BUILDS, health.failure_rate);
        let worst_first =
            with_builds.sorted_by(|(a, _), (b, _)| rank(b).partial_cmp(&rank(a)).unwrap_or(Ordering::Equal));
        let charts = each(worst_first, |(health, link)| family_card(health, link, &timescale, scale));
        let by_family = each(&builders.into_iter().chunk_by(|line| line.summary.family.clone()), |(family, lines)| {
            let builders = lines.collect_vec();
            let broken = builders.iter().filter(|line| line.summary.cause.is_some()).count();
            let summary = format!("{family}: {}, {broken} broken", count(builders.len(), "builder"));
            view! { <details><summary>{summary}</summary><BuilderList builders with_source /></details> }
        });
        let inactive = (hidden_inactive > 0).then(|| {
            view! { <p class="empty"><a href=format!("?window={window}&inactive=true#builders")>{format!("Show {}", count(hidden_inactive, "inactive builder"))}</a></p> }
        });
        let figures = health_figures(&fleet);
        let comparison = side_by_side(&families);
        view! {
            <Page frame title="Overview" live=true>
                <h1>"Fleet health"</h1>
                {counts}
                {open}
                <div class="heading" id="charts"><h2>"Failure rate by family"</h2><Legend /><WindowPicker current=window anchor="#charts" /></div>
                <p class="quiet">"Worst first, on one scale. A + marks a bar that is higher than the scale, and a narrow bar has fewer than 5 builds."</p>
                <div class="cards">{charts}</div>
                <Panel title="All families together" note=format!("The last {}", window.label())>
                    {figures}<details><summary>"Each family as a row"</summary>{comparison}</details>
                </Panel>
                <WorstBuilders rows=worst note="Those broken longest; the stronger the colour, the more builds failed" />
                <Panel title="Builders" note="Recent builds, the newest on the right" id="builders">{by_family}{inactive}</Panel>
            </Page>
        }
    })
}

pub fn family(frame: Frame, page: FamilyPage) -> String {
    let FamilyPage { counts, window, health, rows, builders, incidents, more_incidents } = page;
    let more = (more_incidents > 0)
        .then(|| (format!("?window={window}&all=true#incidents"), format!("Show {more_incidents} more")));
    let wall = frame.links().wall("families", &health.name);
    let with_source = frame.sources.len() > 1;
    document(|| {
        let name = health.name.clone();
        let counts = state_counts(counts);
        let timescale = Timescale::of(&health.series);
        let figures = health_figures(&health);
        let chart = rate_chart(&health, &timescale, (1180, 240), None);
        let values = chart_values(&health.series);
        let small_chart = rate_chart(&health, &timescale, CARD_CHART, None);
        view! {
            <Page frame title=health.name live=true>
                <div class="heading"><h1>{name}</h1><a href=wall>"Put it on a wall"</a><WindowPicker current=window /></div>
                {counts}
                <Panel title="Failure rate by cause" note=format!("The last {}", window.label())>
                    {figures}<div class="on-desk">{chart}</div><div class="on-phone">{small_chart}</div><Legend />{values}
                </Panel>
                <Panel title="Incidents" note="As they hit this family: open ones, then the latest" id="incidents">
                    <IncidentTable incidents empty="No incidents in this window." />
                    {more.map(|(href, text)| view! { <p class="more"><a href=href>{text}</a></p> })}
                </Panel>
                <WorstBuilders rows note="The stronger the colour, the more builds failed" />
                <Panel title="Builders" note="Recent builds, the newest on the right"><BuilderList builders with_source /></Panel>
            </Page>
        }
    })
}

pub(super) fn state_counts(builders: BuilderCounts) -> impl IntoView + use<> {
    let broken = |cause, label| (Standing::Broken(cause), label, builders.broken_by(cause));
    let unknown = Some((Standing::Idle, "No result yet", builders.no_result));
    let counts = [
        (Standing::Passing, "Passing", builders.passing),
        broken(Cause::Infra, "Broken by infra"),
        broken(Cause::Commit, "Broken by a commit"),
        broken(Cause::Flaky, "Flaky"),
        broken(Cause::Unknown, "Undecided"),
    ];
    let tiles =
        each(counts.into_iter().chain(unknown.filter(|(.., number)| *number > 0)), |(standing, label, number)| {
            let class = format!("count {}{}", standing.class(), if number == 0 { " none" } else { "" });
            view! { <div class=class><dt><Mark standing />{label}</dt><dd>{thousands(number)}</dd></div> }
        });
    view! { <dl class="counts">{tiles}</dl> }
}

fn open_incidents(
    mut incidents: Vec<IncidentView>,
    offline: Vec<Link>,
    others: Vec<ProblemView>,
    not_known: Option<String>,
    links: Links,
) -> impl IntoView + use<> {
    let hidden = incidents.split_off(incidents.len().min(MOST_OPEN)).len();
    let all = links.to("/incidents?open=true");
    let more = (hidden > 0).then(|| view! { <p class="more"><a href=all>{format!("and {hidden} more")}</a></p> });
    let empty = match not_known {
        _ if !offline.is_empty() || !others.is_empty() => "No failed build has an open incident.".to_owned(),
        Some(reason) => format!("No incident is open so far, but {reason}."),
        None => "No incident is open.".to_owned(),
    };
    let incidents = if incidents.is_empty() {
        view! { <p class="empty">{empty}</p> }.into_any()
    } else {
        view! { <IncidentTable incidents empty="" /> }.into_any()
    };
    let others = each(others.into_iter().take(MOST_OPEN), |problem| {
        let builders = problem.builders.first().map(|name| format!(" on {name}"));
        view! { <p class="more"><CausePill cause=problem.cause /><a href=problem.link>{problem.title}{builders}</a></p> }
    });
    let offline = (!offline.is_empty()).then(|| {
        let summary = format!(" {} offline or stalled", count(offline.len(), "worker"));
        view! {
            <details id="offline">
                <summary><CausePill cause=Cause::Infra />{summary}</summary>
                <p class="more">{each(offline, |link| view! { <To link /> })}</p>
            </details>
        }
    });
    view! {
        <Panel title="Open incidents" note="Sorted by how many builders they break">
            {incidents}{more}{others}{offline}
        </Panel>
    }
}

fn family_card(health: &Health, link: &str, timescale: &Timescale, scale: f64) -> impl IntoView + use<> {
    let infra = Share { part: health.by_cause.get(Cause::Infra) as usize, whole: health.failures as usize };
    let infra = infra.value().map(|share| format!("{} of failures are infra", percent(Some(share))));
    let sample = if health.builds < FEW_BUILDS {
        format!("Uncertain: only {}", count(health.builds as usize, "build"))
    } else {
        count(health.incidents, "incident")
    };
    let summary = infra.into_iter().chain([sample]).join(" · ");
    let trend = health.previous_failure_rate.map(|_| change(health));
    view! {
        <section class="panel card">
            <header><h3><To link=Link::new(&health.name, link.to_owned()) /></h3><p>{trend}<b>{percent(health.failure_rate)}</b></p></header>
            <p class="quiet">{summary}</p>
            {rate_chart(health, timescale, CARD_CHART, Some(scale))}
        </section>
    }
}

fn side_by_side(families: &[(Health, String)]) -> impl IntoView + use<> {
    let rows = each(families, |(health, link)| {
        view! {
            <tr>
                <td><To link=Link::new(&health.name, link.clone()) /></td>
                <td class="n">{health.builders}</td>
                <td class="n">{thousands(health.builds as usize)}</td>
                <td class="n">{percent(health.failure_rate)}</td>
                <td class="n">{change(health)}</td>
                <td class="n"><meter value=health.time_broken.unwrap_or_default() aria-hidden="true"></meter>{percent(health.time_broken)}</td>
                <td class="n">{health.incidents}</td>
                <td>{to(health.contributor.clone().map(|(link, _)| link))}</td>
            </tr>
        }
    });
    view! { <Table head=&["Family", "Builders#", "Builds#", "Failure rate#", "Change#", "Time broken#", "Incidents#", "Most failures"] rows /> }
}
