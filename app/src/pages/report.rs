//! A period's report.

use leptos::prelude::*;

use super::document;
use crate::{
    Span,
    components::*,
    model::{Frame, Median, Report, ReportPage},
    text::{count, percent, thousands},
};

pub fn report(frame: Frame, page: ReportPage) -> String {
    let ReportPage { report, window, picked_by, markdown, markdown_link, short_form } = page;
    let title = report.title();
    let carried = each(picked_by, |(name, value)| view! { <input type="hidden" name=name value=value /> });
    let short_form = each(short_form, |(label, value)| view! { <li><b>{label}": "</b>{value}</li> });
    document(|| {
        let figures = figures(&report);
        let tables = tables(&report);
        let headline = report.headline.clone();
        view! {
            <Page frame title=title.clone()>
                <h1>{title}</h1>
                <p class="panel lead">{headline}</p>
                <div class="heading">
                    <form class="inline">
                        {carried}
                        <label>"From "<input type="date" name="from" value=report.from.format("%F") required /></label>
                        <label>"to "<input type="date" name="to" value=(report.until - Span(1)).format("%F") required />" UTC"</label>
                        <button>"Show"</button>
                    </form>
                    <WindowPicker current=window />
                </div>
                {figures}
                {tables}
                {slowdown_panel(report.slowdowns)}
                <Panel title="In chat" note="What a digest says of this period" id="digest">
                    <p>{report.headline}</p>
                    <ul class="evidence">{short_form}</ul>
                </Panel>
                <Panel title="To forward" note="Markdown">
                    <details><summary>"The report as text"</summary><Copyable text=markdown /></details>
                    <p class="more"><a href=markdown_link>"As a file"</a></p>
                </Panel>
            </Page>
        }
    })
}

fn figures(report: &Report) -> impl IntoView + use<> {
    let failures = format!("of {}", count(report.builds as usize, "build"));
    let median_of = |median: &Median, sort: &str| match median.incidents {
        0 => format!("none {sort}"),
        incidents => format!("median of {} {sort}", thousands(incidents)),
    };
    view! {
        <dl class="figures">
            <Figure label="Builder-hours lost" value=report.lost.total().in_hours() note=format!("{} of the time", percent(report.time_broken)) />
            <Figure label="Failed builds" value=thousands(report.failures.total() as usize) note=failures />
            <Figure label="Incidents" value=thousands(report.incidents) note="not counting flakes" />
            <Figure label="Time to claim" value=or_dash(report.time_to_claim.median) note=median_of(&report.time_to_claim, "claimed") />
            <Figure label="Time to recover" value=or_dash(report.time_to_recover.median) note=median_of(&report.time_to_recover, "recovered") />
        </dl>
    }
}

fn tables(report: &Report) -> impl IntoView + use<> {
    let causes = each(report.by_cause(), |(cause, figures)| {
        view! { <tr><td><CausePill cause /></td>{each(figures, |figure| view! { <td class="n">{figure}</td> })}</tr> }
    });
    let incidents = each(&report.costliest, |incident| {
        view! {
            <tr>
                <td><CausePill cause=incident.cause /></td>
                <td class="wide"><a href=incident.link.clone()>{incident.title.clone()}</a></td>
                <td><When at=incident.opened_at /></td>
                <td class="n">{incident.builders}</td>
                <td class="n">{incident.lost.in_hours()}</td>
            </tr>
        }
    });
    let flakes = each(&report.flakes, |flake| {
        view! {
            <tr>
                <td class="wide"><a href=flake.link.clone()>{flake.name.clone()}</a></td>
                <td class="n">{flake.builders}</td>
                <td class="n">{flake.failures}</td>
            </tr>
        }
    });
    let repeats = each(&report.repeat_offenders, |repeat| {
        view! {
            <tr>
                <td><a href=repeat.worker_link.clone()>{repeat.worker.clone()}</a></td>
                <td class="wide"><a href=repeat.link.clone()>{format!("Had {}", repeat.phrase)}</a></td>
                <td class="n">{repeat.failures}</td>
            </tr>
        }
    });
    view! {
        <Panel title="Time lost by cause" note="An hour is lost while a builder is red, offline or stalled">
            <Table head=&["Cause", "Builder-hours#", "The period before#", "Failed builds#"] rows=causes />
        </Panel>
        <Panel title="Costliest incidents">
            <Table head=&["Cause", "Incident", "Opened", "Builders#", "Builder-hours#"] rows=incidents empty="No incident cost any time." />
        </Panel>
        <Panel title="Worst flakes"><Table head=&["Test", "Builders#", "Failures#"] rows=flakes empty="No test flaked." /></Panel>
        <Panel title="Repeat offenders" note="The same fault on the same machine">
            <Table head=&["Worker", "Fault", "Builds lost#"] rows=repeats empty="No fault came back." />
        </Panel>
    }
}
