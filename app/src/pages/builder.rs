//! One builder: its state, its record and its builds.

use fleetwatch_triage::capacity::{Capacity, Service};
use leptos::prelude::*;

use super::document;
use crate::{
    Cause, State,
    charts::{self, Timescale},
    components::*,
    model::{BuilderPage, CheckResult, Frame, Link, Pace, Readiness, ReportCard, Standing, WorkerRow},
    text::{count, percent, thousands},
};

const CHART: (u32, u32) = (490, 175);

pub fn builder(frame: Frame, page: BuilderPage) -> String {
    let BuilderPage {
        summary,
        family_link,
        buildbot,
        teams,
        silences,
        absence,
        verdict,
        window,
        health,
        slowdowns,
        card,
        pace,
        readiness,
        workers,
        signatures,
        builds,
        older,
    } = page;
    document(|| {
        let title = summary.name.clone();
        let label = summary.label();
        let incident = summary.incident.map(|id| Link::new(format!("Incident {id}"), frame.links().incident(id)));
        let absence = (!absence.is_empty()).then(|| {
            view! {
                <section class="panel verdict infra">
                    <header><h2><CausePill cause=Cause::Infra />{label}</h2><p>{to(incident.clone())}</p></header>
                    <ul class="evidence">{each(absence, |sentence| view! { <li>{sentence}</li> })}</ul>
                </section>
            }
        });
        let verdict = verdict.map(|(verdict, link)| {
            let incident = incident.filter(|_| summary.state == State::Failing);
            view! { <Verdict verdict><p class="more"><To link />{to(incident)}</p></Verdict> }
        });
        let since = summary.since.map(|at| view! { <li>{if summary.state == State::Inactive { "Last build " } else { "Since " }}<When at /></li> });
        let silence = frame.links().silence("builder", &summary.source, &summary.name);
        let timescale = Timescale::of(&health.series);
        let figures = health_figures(&health);
        let rates = rate_chart(&health, &timescale, CHART, None);
        let values = chart_values(&health.series);
        let description = "The mean length of a pass in each period. The table below gives the values.".to_owned();
        let svg = charts::duration_chart(&health.series, &timescale, CHART, &slowdowns);
        let card = report_card(&card);
        view! {
            <Page frame title live=true>
                <div class="heading"><h1>{summary.name}</h1><Pill standing=summary.standing label /><WindowPicker current=window /></div>
                <ul class="facts">
                    {since}
                    {summary.other_branch.map(|branch| view! { <li><b>{format!("On {branch}")}</b></li> })}
                    <li>"Family "<To link=Link::new(summary.family, family_link) /></li>
                    <li>{format!("Source {}", summary.source)}</li>
                    {contacts(teams)}
                    <li><Out url=buildbot text="Buildbot" /></li>
                    <li><a href=silence>"Silence it"</a></li>
                </ul>
                {silence_notes(silences)}
                {absence}
                {verdict}
                {readiness.map(checklist)}
                <Panel title="Failure rate and build time" note=format!("The last {}", window.label())>
                    {figures}<div class="pair">{rates}<Chart svg description /></div><Legend />{values}
                </Panel>
                {slowdown_panel(slowdowns)}
                <div class="pair">
                    <Panel title="Report card" note=format!("The last {}", window.label())>{card}</Panel>
                    <Panel title="Keeping up" note="Over its latest builds">{keeping_up(&pace)}</Panel>
                    <Panel title="Results by worker" note="The last 14 days">{by_worker(workers)}</Panel>
                    <Panel title="Errors that recur" note="The last 14 days">{recurrences(signatures)}</Panel>
                </div>
                <Panel title="Builds" id="builds">
                    <BuildTable builds />
                    {older.map(|href| view! { <p class="more"><a href=href rel="next">"Older builds"</a></p> })}
                </Panel>
            </Page>
        }
    })
}

fn report_card(card: &ReportCard) -> impl IntoView + use<> {
    let share = percent((card.reds > 0).then(|| card.false_alarms as f64 / card.reds as f64));
    let note = format!("{} of {} were infra or flakes", card.false_alarms, count(card.reds, "red build"));
    let offline = if card.time_offline.0 == 0 { "None".to_owned() } else { card.time_offline.to_string() };
    view! {
        <dl class="figures">
            <Figure label="False alarms" value=share note />
            <Figure label="Time to recover" value=or_dash(card.time_to_recover) note="median, from going red to its next pass" />
            <Figure label="Time offline" value=offline note="or stalled, while fleetwatch watched" />
        </dl>
    }
}

fn keeping_up(pace: &Pace) -> impl IntoView + use<> {
    let lag = pace.lag.map(|lag| count(lag.commits, "commit"));
    let lag_note =
        pace.lag.map(|lag| if lag.commits == 0 { "up to date".to_owned() } else { format!("{} behind", lag.age) });
    view! {
        <dl class="figures">
            <Figure label="Not built yet" value=or_dash(lag) note=lag_note.unwrap_or_default() />
            <Figure label="Queue wait" value=or_dash(pace.queue_wait) note=format!("median; {} waiting now", pace.waiting) />
            <Figure label="Commits per build" value=or_dash(pace.commits_per_build.map(|mean| format!("{mean:.1}"))) note="mean" />
            <Figure label="Build time" value=or_dash(pace.usual_duration) note="median, of passes" />
        </dl>
        {pace.capacity.map(|capacity| view! { <p class="quiet">{capacity_in_words(capacity)}</p> })}
    }
}

fn capacity_in_words(Capacity { measured, with_one_more_worker }: Capacity) -> String {
    let figures =
        |service: Service| format!("{}, with {:.1} commits per build", service.verdict_wait, service.commits_per_build);
    let forecast = with_one_more_worker.map(|then| format!(" One more worker would make that {}.", figures(then)));
    format!(
        "In the last 7 days a commit's median wait for its verdict was {}.{}",
        figures(measured),
        forecast.unwrap_or_default()
    )
}

fn checklist(Readiness { result, checks }: Readiness) -> impl IntoView {
    let rows = each(checks, |check| {
        let (standing, label) = match check.result {
            CheckResult::Met => (Standing::Passing, "Met"),
            CheckResult::TooEarly => (Standing::Idle, "Too early"),
            CheckResult::NotMet => (Standing::Broken(Cause::Infra), "Not met"),
        };
        view! {
            <tr><td><Pill standing label /></td><td><b>{check.name}</b></td><td class="wide">{check.found}</td><td class="n">{check.needed}</td></tr>
        }
    });
    let title = match result {
        CheckResult::Met => "Ready for production",
        CheckResult::TooEarly => "Too early to say if it is ready for production",
        CheckResult::NotMet => "Not ready for production",
    };
    view! { <Panel title note="It is a staging builder" id="readiness"><Table head=&["", "Check", "Found", "Needed#"] rows /></Panel> }
}

fn by_worker(workers: Vec<WorkerRow>) -> impl IntoView {
    let rows = each(workers, |WorkerRow { worker, connected, totals }| {
        let (standing, label) =
            if connected { (Standing::Passing, "Connected") } else { (Standing::Broken(Cause::Infra), "Offline") };
        view! {
            <tr>
                <td class="grow"><a class="line" href=worker.href>{worker.text}</a></td>
                <td><Pill standing label /></td>
                <td class="n">{thousands(totals.builds as usize)}</td>
                <td class="n">{percent(totals.failure_rate())}</td>
                <td class="n">{totals.by_cause.infra}</td>
            </tr>
        }
    });
    view! { <Table head=&["Worker", "Now", "Builds#", "Failed#", "Infra#"] rows empty="No worker is configured for this builder." /> }
}
