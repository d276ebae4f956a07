//! Slowdowns, with their evidence and their commits.

use fleetwatch_triage::slowdowns::Origin;
use leptos::prelude::*;

use super::{CommitLine, Panel, Pill, To, When, chance, each};
use crate::{
    Cause,
    model::{SlowdownView, Standing},
};

/// Nothing, if there is none.
pub fn slowdown_panel(slowdowns: Vec<SlowdownView>) -> impl IntoView {
    (!slowdowns.is_empty()).then(|| {
        view! { <Panel title="Slowdowns" note="They count as no failure" id="slowdowns">{each(slowdowns, slowdown)}</Panel> }
    })
}

fn slowdown(one: SlowdownView) -> impl IntoView {
    let (cause, label) = match one.cause {
        Origin::Commit => (Cause::Commit, "Commit"),
        Origin::Machine => (Cause::Infra, "Machine"),
        Origin::Unknown => (Cause::Unknown, "Undecided"),
    };
    let until = one.until.map(|at| view! { " until "<When at /> });
    let likely = one.commits.into_iter().enumerate().filter(|(place, (odds, _))| *place < 3 || *odds >= 0.05);
    let commits = each(
        likely,
        |(_, (odds, commit))| view! { <li><b class="chance">{chance(odds)}</b><CommitLine commit /></li> },
    );
    let builders = (one.builder_links.len() > 1).then(|| each(one.builder_links, |link| view! { <To link /> }));
    view! {
        <article class="slowdown">
            <div class="heading">
                <Pill standing=Standing::Broken(cause) label /><h3><a href=one.link>{one.title}</a></h3>
                <span class="quiet">"Since "<When at=one.since />{until}</span>
            </div>
            <ul class="evidence">{each(one.evidence, |sentence| view! { <li>{sentence}</li> })}</ul>
            <small class="more">{builders}</small>
            <ul class="commits">{commits}</ul>
        </article>
    }
}
