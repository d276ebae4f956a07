//! Charts with their legends and text alternatives, and the figures that go beside them.

use leptos::prelude::*;

use super::{Figure, Mark, Panel, Table, To, When, each};
use crate::{
    Cause, Window,
    charts::{self, Timescale},
    model::{BuilderHealth, Health, Link, Series, Standing},
    text::{count, percent, thousands},
};

#[component]
pub fn WindowPicker(
    #[prop(into)] current: Option<Window>,
    #[prop(default = &Window::CHOICES)] choices: &'static [Window],
    #[prop(optional)] anchor: &'static str,
) -> impl IntoView {
    let choice = |window: Window| {
        view! { <a href=format!("?window={window}{anchor}") aria-current=(Some(window) == current).then_some("true")>{window.label()}</a> }
    };
    view! { <nav class="choices" aria-label="Window">{each(choices.iter().copied(), choice)}</nav> }
}

#[component]
pub fn Legend() -> impl IntoView {
    let causes = each(Cause::ALL, |cause| view! { <li><Mark standing=Standing::Broken(*cause) />{cause.label()}</li> });
    view! { <ul class="legend">{causes}<li><Mark standing=Standing::Passing />"No failures"</li><li>"Gap: no builds"</li></ul> }
}

#[component]
pub fn Chart(svg: String, description: String) -> impl IntoView {
    view! { <div class="chart" role="img" aria-label=description inner_html=svg></div> }
}

/// `scale` is its top in percent, where several charts share one.
pub fn rate_chart(
    health: &Health,
    timescale: &Timescale,
    size: (u32, u32),
    scale: Option<f64>,
) -> impl IntoView + use<> {
    let causes: Vec<_> =
        Cause::ALL.iter().map(|cause| format!("{} {}", health.by_cause.get(*cause), cause.label())).collect();
    let builds = count(health.builds as usize, "build");
    let description = format!(
        "Failure rate of {}: {} of {builds} ({}).",
        health.name,
        percent(health.failure_rate),
        causes.join(", ")
    );
    view! { <Chart svg=charts::rate_chart(&health.series, timescale, size, scale) description /> }
}

/// A chart's values as a table.
pub fn chart_values(series: &Series) -> impl IntoView + use<> {
    let rows = each(series.periods().filter(|(_, totals)| totals.builds > 0), |(at, totals)| {
        view! { <tr><td><When at /></td><td>{charts::describe(totals).to_string()}</td><td class="n">{super::or_dash(totals.mean_pass())}</td></tr> }
    });
    view! { <details><summary>"The values as a table"</summary><Table head=&["From", "Builds", "Build time#"] rows empty="No builds in this window." /></details> }
}

/// The failure rate's change against the window before, in percentage points.
pub fn change(health: &Health) -> String {
    match health.failure_rate.zip(health.previous_failure_rate).map(|(now, before)| (now - before) * 100.0) {
        None => "–".to_owned(),
        Some(points) if points.abs() < 0.05 => "no change".to_owned(),
        Some(points) => format!("{} {:.1} pts", if points > 0.0 { "↑" } else { "↓" }, points.abs()),
    }
}

pub fn health_figures(health: &Health) -> impl IntoView + use<> {
    let builds = count(health.builds as usize, "build");
    let before = health.previous_failure_rate;
    let against = before.map_or("too little history to compare".to_owned(), |_| {
        format!("from {} in the window before", percent(before))
    });
    let contributor = health.contributor.clone().filter(|_| health.builders > 1).map(|(link, failures)| {
        view! { <div class="figure wide"><dt>"Most failures"</dt><dd><To link /><small>{count(failures as usize, "failure")}</small></dd></div> }
    });
    view! {
        <dl class="figures">
            <Figure label="Failure rate" value=percent(health.failure_rate) note=format!("{} of {builds}", thousands(health.failures as usize)) />
            <Figure label="Change" value=change(health) note=against />
            <Figure label="Time broken" value=percent(health.time_broken) note="red, offline or stalled" />
            <Figure label="Incidents" value=thousands(health.incidents) note="not counting flakes" />
            {contributor}
        </dl>
    }
}

/// The heat map of `rows`, and under it the worst of them as a table.
#[component]
pub fn WorstBuilders(rows: Vec<BuilderHealth>, note: &'static str) -> impl IntoView {
    let svg = charts::heat_map(&rows, false);
    let narrow = charts::heat_map(&rows, true);
    let description =
        "A heat map of failures by builder and time. The next table gives each builder's totals.".to_owned();
    let rows = each(
        rows.into_iter().filter(|row| row.totals.failures() > 0 || row.totals.broken.total().0 > 0),
        |BuilderHealth { name, link, totals, .. }| {
            let causes = each(Cause::ALL, |cause| view! { <td class="n">{totals.by_cause.get(*cause)}</td> });
            view! {
                <tr>
                    <td><To link=Link::new(name, link) /></td>
                    <td class="n"><meter value=totals.time_broken().unwrap_or_default() aria-hidden="true"></meter>{percent(totals.time_broken())}</td>
                    <td class="n">{percent(totals.failure_rate())}</td>
                    <td class="n">{thousands(totals.builds as usize)}</td>
                    {causes}
                </tr>
            }
        },
    );
    let head = &["Builder", "Time broken#", "Failure rate#", "Builds#", "Infra#", "Undecided#", "Commit#", "Flaky#"];
    view! {
        {(!svg.is_empty()).then(|| view! {
            <Panel title="Builders over time" note><div class="on-desk"><Chart svg description=description.clone() /></div><div class="on-phone"><Chart svg=narrow description /></div><Legend /></Panel>
        })}
        <Panel title="Worst builders" note="By time broken"><Table head rows empty="No builder failed in this window." /></Panel>
    }
}
