//! One build: its verdict, its steps and the lines of its log that matter.

use leptos::prelude::*;

use super::document;
use crate::{
    Cause, Outcome,
    components::*,
    model::{BuildPage, Frame, LogView, Standing, StepRow},
    text::count,
};

pub fn build(frame: Frame, page: BuildPage) -> String {
    let BuildPage { row, buildbot, head, verdict, blame, incidents, teams, steps, logs, commands } = page;
    let title = format!("{} {}", row.builder.text, row.build.text);
    document(|| {
        let cause = verdict.as_ref().map_or(Cause::Unknown, |verdict| verdict.cause);
        let summary = match verdict {
            Some(verdict) => view! { <Verdict verdict><p class="more">{each(incidents, |link| view! { <To link /> })}</p></Verdict> }.into_any(),
            None => view! { <p class="panel empty">"fleetwatch keeps steps and logs only for builds that failed. Buildbot has this one's."</p> }.into_any(),
        };
        let reproduce = (!commands.is_empty()).then(|| {
            view! { <Panel title="How to reproduce it" note="As the logs give it"><Copyable text=commands.join("\n") /></Panel> }
        });
        let steps = (!steps.is_empty()).then(|| view! { <Panel title="Steps">{step_table(steps, cause)}</Panel> });
        view! {
            <Page frame title>
                <div class="heading"><h1><To link=row.builder />" "{row.build.text}</h1><Pill standing=row.standing label=row.label /></div>
                <ul class="facts">
                    <li>"Started "<When at=row.started /></li>
                    {row.duration.map(|took| view! { <li>{format!("Took {took}")}</li> })}
                    {row.worker.map(|link| view! { <li>"On "<To link /></li> })}
                    {contacts(teams)}
                    <li><Out url=buildbot text="Buildbot" /></li>
                </ul>
                {head.map(|commit| view! { <p class="facts">"Built at "<CommitLine commit /></p> })}
                {summary}
                <Suspects blame />
                <div id="log" class=cause.as_str()>{each(logs, log)}</div>
                {reproduce}
                {steps}
            </Page>
        }
    })
}

fn log(log: LogView) -> impl IntoView {
    let mut next = 1;
    let lines = each(log.lines, |line| {
        let skipped = line.number - std::mem::replace(&mut next, line.number + 1).min(line.number);
        let gap = (skipped > 0)
            .then(|| view! { <span class="gap">{format!("{} left out", count(skipped as usize, "line"))}</span> });
        let text = match line.rule {
            Some(rule) => {
                view! { <mark data-line=line.number title=format!("Rule {rule}")>{line.text}</mark> }.into_any()
            }
            None => view! { <span data-line=line.number>{line.text}</span> }.into_any(),
        };
        view! { {gap}{text} }
    });
    view! {
        <section class="panel">
            <header><h2>{log.title}</h2><p><Out url=log.buildbot text="The whole log" /></p></header>
            {log.caveat.map(|caveat| view! { <p class="empty">{caveat}</p> })}
            {(!lines.is_empty()).then(|| view! { <pre class="log" tabindex="0">{lines}</pre> })}
        </section>
    }
}

fn step_table(steps: Vec<StepRow>, cause: Cause) -> impl IntoView {
    let rows = each(steps, |step| {
        let standing = match step.outcome {
            Some(Outcome::Success) => Standing::Passing,
            Some(outcome) if outcome.is_red() => Standing::Broken(cause),
            _ => Standing::Idle,
        };
        let label = step.outcome.map_or("unfinished", Outcome::as_str);
        view! { <tr><td><Pill standing label /></td><td class="grow"><span class="line">{step.name}</span></td><td class="n">{or_dash(step.duration)}</td></tr> }
    });
    view! { <Table head=&["Result", "Step", "Took#"] rows /> }
}
