//! The fleet at a glance, and one family of it.

use itertools::Itertools;
use leptos::prelude::*;

use super::document;
use crate::{
    Cause, Links, State,
    charts::Timescale,
    components::*,
    model::{BuilderLine, BuilderSummary, FamilyPage, Frame, Health, Link, OverviewPage, Standing},
    text::{count, percent, thousands},
};

const CARD_CHART: (u32, u32) = (390, 150);

pub fn overview(frame: Frame, page: OverviewPage) -> String {
    let OverviewPage { window, fleet, families, worst, builders, hidden_inactive, incidents } = page;
    if builders.is_empty() && hidden_inactive == 0 {
        let advice = "They appear here by themselves as soon as the first poll has finished.";
        return document(
            || view! { <Page frame title="Overview" live=true><h1>"No builders yet"</h1><p>{advice}</p></Page> },
        );
    }
    let (prefix, with_source) = (frame.prefix.clone(), frame.sources.len() > 1);
    document(|| {
        let (links, timescale) = (Links { prefix: &prefix }, Timescale::of(&fleet.series));
        let (counts, infra) = (state_counts(&builders), broken_by_infra(&builders, links));
        let charts = each(families.iter().filter(|(health, _)| health.builds > 0), |(health, link)| {
            family_card(health, link, &timescale)
        });
        let by_family = each(&builders.into_iter().chunk_by(|line| line.summary.family.clone()), |(family, lines)| {
            let link = Link::new(&family, links.family(&family));
            view! { <h3><To link /></h3><BuilderList builders=lines.collect() with_source /> }
        });
        let inactive = (hidden_inactive > 0).then(|| {
            view! { <p class="empty"><a href=format!("?window={window}&inactive=true#builders")>{format!("Show {}", count(hidden_inactive, "inactive builder"))}</a></p> }
        });
        let (figures, comparison) = (health_figures(&fleet), side_by_side(&families));
        view! {
            <Page frame title="Overview" live=true>
                <h1>"Fleet health"</h1>
                {counts}
                {infra}
                {(!incidents.is_empty()).then(|| view! {
                    <Panel title="Other open incidents" note="Commits, and causes not yet known"><IncidentTable incidents empty="" /></Panel>
                })}
                <div class="heading"><h2>"Failure rate by family"</h2><Legend /><WindowPicker current=window /></div>
                <div class="cards">{charts}</div>
                <Panel title="Families side by side" note=format!("The last {}", window.label())>{figures}{comparison}</Panel>
                <WorstBuilders rows=worst note="Those broken longest; the stronger the colour, the more builds failed" />
                <Panel title="Builders" note="Recent builds, the newest on the right" id="builders">{by_family}{inactive}</Panel>
            </Page>
        }
    })
}

pub fn family(frame: Frame, page: FamilyPage) -> String {
    let FamilyPage { window, health, rows, builders, incidents } = page;
    let (wall, with_source) = (frame.links().wall("families", &health.name), frame.sources.len() > 1);
    document(|| {
        let (name, counts, timescale) = (health.name.clone(), state_counts(&builders), Timescale::of(&health.series));
        let (figures, chart, values) =
            (health_figures(&health), rate_chart(&health, &timescale, (1180, 240)), chart_values(&health.series));
        let small_chart = rate_chart(&health, &timescale, CARD_CHART);
        view! {
            <Page frame title=health.name live=true>
                <div class="heading"><h1>{name}</h1><a href=wall>"Put it on a wall"</a><WindowPicker current=window /></div>
                {counts}
                <Panel title="Failure rate by cause" note=format!("The last {}", window.label())>
                    {figures}<div class="on-desk">{chart}</div><div class="on-phone">{small_chart}</div><Legend />{values}
                </Panel>
                <Panel title="Incidents" note="Open ones, then the latest"><IncidentTable incidents empty="No incidents in this window." /></Panel>
                <WorstBuilders rows note="The stronger the colour, the more builds failed" />
                <Panel title="Builders" note="Recent builds, the newest on the right"><BuilderList builders with_source /></Panel>
            </Page>
        }
    })
}

fn state_counts(builders: &[BuilderLine]) -> impl IntoView + use<> {
    let with = |test: &dyn Fn(&BuilderSummary) -> bool| builders.iter().filter(|line| test(&line.summary)).count();
    let broken = |cause, label| (Standing::Broken(cause), label, with(&|builder| builder.cause == Some(cause)));
    let unknown = Some((Standing::Idle, "No result yet", with(&|builder| builder.state == State::Unknown)));
    let counts = [
        (Standing::Passing, "Passing", with(&|builder| builder.state == State::Passing)),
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

fn broken_by_infra(builders: &[BuilderLine], links: Links) -> impl IntoView + use<> {
    let mut broken: Vec<_> =
        builders.iter().map(|line| &line.summary).filter(|builder| builder.cause == Some(Cause::Infra)).collect();
    broken.sort_by_key(|builder| std::cmp::Reverse(builder.since));
    let rows = each(broken, |builder| {
        let why = builder.incident.map_or(builder.link.clone(), |id| links.incident(id));
        view! {
            <tr>
                <td><Pill standing=builder.standing label=builder.label() /></td>
                <td><a href=builder.link.clone()>{builder.name.clone()}</a></td>
                <td class="grow"><a class="line reason" href=why>{builder.reason.clone()}" "<code>{builder.error.clone()}</code></a></td>
                <td>{when(builder.since)}</td>
                <td class="n">{or_dash(builder.duration)}</td>
            </tr>
        }
    });
    view! {
        <Panel title="Broken by infra" note="For the machines' owners to fix" id="infra">
            <Table head=&["State", "Builder", "Reason", "Since", "For#"] rows empty="No builder is broken by infrastructure." />
        </Panel>
    }
}

fn family_card(health: &Health, link: &str, timescale: &Timescale) -> impl IntoView + use<> {
    let summary = format!("{} of time broken · {}", percent(health.time_broken), count(health.incidents, "incident"));
    let trend = health.previous_failure_rate.map(|_| change(health));
    view! {
        <section class="panel card">
            <header><h3><To link=Link::new(&health.name, link.to_owned()) /></h3><p>{trend}<b>{percent(health.failure_rate)}</b></p></header>
            <p class="quiet">{summary}</p>
            {rate_chart(health, timescale, CARD_CHART)}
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
