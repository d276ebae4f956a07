//! Every worker's load and health, and every builder's capacity.

use fleetwatch_triage::statistics::Share;
use leptos::prelude::*;

use super::document;
use crate::{
    Cause, Window,
    components::*,
    model::{BuilderCapacity, Frame, Standing, WorkerState, WorkerSummary, WorkersPage},
    text::{count, percent, thousands},
};

/// From this share of the time, work queues up behind a worker.
const FULL: f64 = 0.9;

pub fn workers(frame: Frame, page: WorkersPage) -> String {
    let WorkersPage { workers, builders, window, .. } = page;
    let with = |test: fn(&WorkerSummary) -> bool| workers.iter().filter(|worker| test(worker)).count();
    let facts = [
        count(workers.len(), "worker"),
        format!("{} offline, paused, stalled or sick", with(|worker| worker.state < WorkerState::Busy)),
        format!("{} over {} busy", with(|worker| worker.busy > FULL), percent(Some(FULL))),
        format!("{} with a fault that repeats", with(|worker| !worker.repeats.is_empty())),
    ];
    let worker_head = &["Now", "Worker", "Busy#", "Infra failures#", "On its siblings#"];
    let builder_head = &["Builder", "Workers#", "Wait for a verdict#", "Commits per build#", "With one more worker#"];
    document(|| {
        view! {
            <Page frame title="Workers" live=true>
                <div class="heading"><h1>"Workers"</h1><WindowPicker current=window choices=&Window::HELD /></div>
                <ul class="facts">{each(facts, |fact| view! { <li>{fact}</li> })}<li><a href="#capacity">"How builders keep up"</a></li></ul>
                <Panel title="Machines" note="Those in trouble first, then the busiest">
                    <Table head=worker_head rows=each(workers, worker) empty="No worker serves these builders." />
                </Panel>
                <Panel title="How builders keep up" note="The median wait from a commit to its first result, longest first" id="capacity">
                    <Table head=builder_head rows=each(builders, builder) empty="No commit of this window has been built." />
                </Panel>
            </Page>
        }
    })
}

fn worker(row: WorkerSummary) -> impl IntoView {
    let broken = Standing::Broken(Cause::Infra);
    let (standing, label) = match row.state {
        WorkerState::Offline => (broken, "Offline"),
        WorkerState::Paused => (Standing::Idle, "Paused"),
        WorkerState::Stalled => (broken, "Stalled"),
        WorkerState::Sick => (broken, "Sick"),
        WorkerState::Busy => (Standing::Running, "Building"),
        WorkerState::Idle => (Standing::Passing, "Idle"),
    };
    let own = Share { part: row.infra_failures, whole: row.builds };
    let siblings = Share { part: row.sibling_infra_failures, whole: row.sibling_builds };
    let repeats = each(row.repeats, |repeat| {
        let cost = if repeat.failures > 0 {
            format!(", which cost {}", count(repeat.failures, "build"))
        } else {
            String::new()
        };
        view! { <small class="line"><a href=repeat.link>{format!("Had {}{cost}", repeat.phrase)}</a></small> }
    });
    view! {
        <tr>
            <td><Pill standing label /></td>
            <td class="grow"><a class="line" href=row.link>{row.name}</a>{repeats}</td>
            <td class=number_class(row.busy > FULL)><meter value=row.busy aria-hidden="true"></meter>{percent(Some(row.busy))}</td>
            <td class=number_class(own.is_clearly_above(siblings))>{of_builds(own)}</td>
            <td class="n">{of_builds(siblings)}</td>
        </tr>
    }
}

fn of_builds(share: Share) -> String {
    or_dash((share.whole > 0).then(|| format!("{} of {}", thousands(share.part), thousands(share.whole))))
}

fn number_class(stands_out: bool) -> &'static str {
    if stands_out { "n strong" } else { "n" }
}

fn builder(BuilderCapacity { name, workers, capacity, link, .. }: BuilderCapacity) -> impl IntoView {
    let now = capacity.measured;
    let forecast = capacity.with_one_more_worker;
    let is_worth_it = forecast.is_some_and(|then| then.verdict_wait * 3 <= now.verdict_wait * 2);
    let forecast = forecast.map(|then| format!("{}, {:.1} per build", then.verdict_wait, then.commits_per_build));
    view! {
        <tr>
            <td class="grow"><a class="line" href=link>{name}</a></td>
            <td class="n">{workers}</td>
            <td class="n">{now.verdict_wait.to_string()}</td>
            <td class="n">{format!("{:.1}", now.commits_per_build)}</td>
            <td class=number_class(is_worth_it)>{or_dash(forecast)}</td>
        </tr>
    }
}
