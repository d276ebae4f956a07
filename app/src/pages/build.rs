//! One build: its verdict, its steps and the lines of its log that matter.

use leptos::prelude::*;

use super::document;
use crate::{
    Cause, Outcome,
    components::*,
    model::{BuildPage, Frame, LogLine, LogView, Standing, StepRow},
    text::count,
};

pub fn build(frame: Frame, page: BuildPage) -> String {
    let BuildPage { row, buildbot, head, verdict, working, blame, incidents, teams, steps, logs, commands } = page;
    let title = format!("{} {}", row.builder.text, row.build.text);
    document(|| {
        let cause = verdict.as_ref().map_or(Cause::Unknown, |verdict| verdict.cause);
        let summary = match verdict {
            Some(verdict) => view! { <Verdict verdict><p class="more">{each(incidents, |link| view! { <To link /> })}</p>{unfold(working)}</Verdict> }.into_any(),
            None => view! { <p class="panel empty">"fleetwatch keeps steps and logs only for builds that failed. Buildbot has this one's."</p> }.into_any(),
        };
        let side_build = row.summary.side_build.then(|| {
            view! { <p class="panel empty">"This build is not of a commit on a watched branch. It does not count towards the builder's state, its failure rate or the newest green commit."</p> }
        });
        let reproduce = (!commands.is_empty()).then(|| {
            view! { <Panel title="How to reproduce it" note="In the build directory, with the logs' own paths"><Copyable text=commands.join("\n") /></Panel> }
        });
        let steps = (!steps.is_empty()).then(|| view! { <Panel title="Steps">{step_table(steps, cause)}</Panel> });
        view! {
            <Page frame title>
                <div class="heading"><h1><To link=row.builder />" "{row.build.text}</h1><Pill standing=row.standing label=row.label /></div>
                <ul class="facts">
                    <li>"Started "<When at=row.started /></li>
                    {row.duration.map(|took| view! { <li>{format!("Took {took}")}</li> })}
                    {row.branch.map(|branch| view! { <li><b>{branch}</b></li> })}
                    {row.worker.map(|link| view! { <li>"On "<To link /></li> })}
                    {contacts(teams)}
                    <li><Out url=buildbot text="Buildbot" /></li>
                </ul>
                {head.map(|commit| view! { <p class="facts">"Built at "<CommitLine commit /></p> })}
                {side_build}
                {summary}
                <div id="log" class=cause.as_str()>{each(logs, log)}</div>
                <Suspects blame />
                {reproduce}
                {steps}
            </Page>
        }
    })
}

fn log(log: LogView) -> impl IntoView {
    let mut next = 1;
    let parts = each(log.parts, |part| {
        let summary = format!("{} folded", count(part.lines.len(), "line"));
        let lines = each(part.lines, |line| {
            let skipped = line.number.saturating_sub(next);
            next = line.number + 1;
            log_line(line, skipped)
        });
        if part.is_folded {
            view! { <details><summary>{summary}</summary><pre>{lines}</pre></details> }.into_any()
        } else {
            view! { <pre>{lines}</pre> }.into_any()
        }
    });
    view! {
        <section class="panel">
            <header><h2>{log.title}</h2><p><Out url=log.buildbot text="The whole log" /></p></header>
            {log.caveat.map(|caveat| view! { <p class="empty">{caveat}</p> })}
            {(!parts.is_empty()).then(|| view! { <div class="log" tabindex="0">{parts}</div> })}
        </section>
    }
}

fn log_line(line: LogLine, skipped: u64) -> impl IntoView {
    let gap = (skipped > 0)
        .then(|| view! { <span class="gap">{format!("{} left out", count(skipped as usize, "line"))}</span> });
    let text = match line.note {
        Some(note) => view! { <mark data-line=line.number title=note>{line.text}</mark> }.into_any(),
        None => view! { <span data-line=line.number>{line.text}</span> }.into_any(),
    };
    view! { {gap}{text} }
}

fn step_table(steps: Vec<StepRow>, cause: Cause) -> impl IntoView {
    let rows = each(steps, |step| {
        let standing = match step.outcome {
            Some(Outcome::Success) => Standing::Passing,
            Some(outcome) if outcome.is_red() && !step.tolerated => Standing::Broken(cause),
            _ => Standing::Idle,
        };
        let label =
            if step.tolerated { "failed, tolerated" } else { step.outcome.map_or("unfinished", Outcome::as_str) };
        view! { <tr><td><Pill standing label /></td><td class="grow"><span class="line">{step.name}</span></td><td class="n">{or_dash(step.duration)}</td></tr> }
    });
    view! { <Table head=&["Result", "Step", "Took#"] rows /> }
}
