//! A verdict with its evidence, and the commits behind it.

use leptos::prelude::*;

use super::{CausePill, CommitLine, Panel, Table, To, When, each, with_links};
use crate::{
    model::{Blame, CandidateRow, Contact, SilenceView, VerdictView, Working},
    text::{count, with_note},
};

#[component]
pub fn Verdict(verdict: VerdictView, #[prop(optional)] children: Option<Children>) -> impl IntoView {
    let mut phrase = verdict.cause.phrase().to_owned();
    phrase[..1].make_ascii_uppercase();
    view! {
        <section class=format!("panel verdict {}", verdict.cause)>
            <header>
                <h2><CausePill cause=verdict.cause />{phrase}</h2>
                <p>{format!("{} · {} confidence", verdict.kind.label(), verdict.confidence)}</p>
            </header>
            {verdict.error.map(|error| view! { <pre class="error">{error}</pre> })}
            <ul class="evidence">{each(verdict.evidence, |sentence| view! { <li>{sentence}</li> })}</ul>
            {verdict.hint.map(|hint| view! { <p class="hint"><b>"What to try: "</b>{hint}</p> })}
            {children.map(|children| children())}
        </section>
    }
}

/// How a verdict was reached, folded away.
pub fn unfold(working: Option<Working>) -> impl IntoView {
    working.map(|Working { factors, probabilities, decided_from, would_change }| {
        let weight = |weight: f64| if weight.abs() < 0.05 { "0".to_owned() } else { format!("{weight:+.1}") };
        let mut rows = each(factors, |factor| {
            let weights = each(factor.weights, |one| view! { <td class="n">{weight(one)}</td> });
            view! { <tr><td class="wide">{factor.sentence}</td>{weights}</tr> }
        });
        let chances = each(probabilities, |one| view! { <td class="n"><b>{chance(one)}</b></td> });
        rows.push(view! { <tr><td class="wide"><b>"So the chances are"</b></td>{chances}</tr> }.into_any());
        let note = format!(
            "Each point makes a cause 2.7 times as likely. A cause is given from {}, and a flake only once it has come and gone.",
            chance(decided_from)
        );
        let is_settled = would_change.is_empty();
        let turns = each(would_change, |(event, cause)| view! { <li>{event}": "<CausePill cause /></li> });
        view! {
            <details id="working">
                <summary>"How this was decided, and what would change it"</summary>
                <Table head=&["What is known", "Infra#", "Commit#", "Flake#"] rows />
                <p class="empty">{note}</p>
                <ul class="evidence">{turns}{is_settled.then(|| view! { <li>"No single further build would change it."</li> })}</ul>
            </details>
        }
    })
}

#[component]
pub fn Suspects(blame: Blame) -> impl IntoView {
    let Blame { candidates, is_sure, fixed_by, range_size, range } = blame;
    let note = match (candidates.iter().any(|one| one.is_named), is_sure) {
        (false, _) => "No commit is likely enough to be named",
        (true, true) => "Likeliest first",
        (true, false) => "Likeliest first; unsure",
    };
    let shown = range.len();
    let is_wanted = range_size > 0 || !candidates.is_empty();
    let rest = 1.0 - candidates.iter().map(|one| one.odds.probability).sum::<f64>();
    let none = (rest >= 0.005 && !candidates.is_empty()).then(
        || view! { <li><b class="chance">{chance(rest)}</b><span class="quiet">"Another commit, or none"</span></li> },
    );
    let listed = each(candidates, |CandidateRow { commit, is_named, odds }| {
        view! {
            <li>
                <b class="chance">{chance(odds.probability)}</b>
                {is_named.then(|| view! { <b>"Suspect"</b> })}
                <CommitLine commit />
                <small class="why">{odds.reasons.join(" ")}</small>
            </li>
        }
    });
    let whole_range = (range_size > 0).then(|| {
        view! {
            <details>
                <summary>{format!("It began within {}", count(range_size, "commit"))}</summary>
                <ul class="commits">{each(range, |commit| view! { <li><CommitLine commit /></li> })}</ul>
                {(shown < range_size).then(|| view! { <p class="empty">{format!("The first {shown} are shown.")}</p> })}
            </details>
        }
    });
    is_wanted.then(|| {
        view! {
            <Panel title="Suspects" note id="suspects">
                <ul class="commits">{listed}{none}{fixed_by.map(|commit| view! { <li><b>"Fixed by"</b><CommitLine commit /></li> })}</ul>
                {whole_range}
            </Panel>
        }
    })
}

/// Rounding must not make anything certain or impossible.
pub fn chance(probability: f64) -> String {
    match probability {
        ..0.01 => "<1%".to_owned(),
        0.99.. => ">99%".to_owned(),
        _ => format!("{:.0}%", probability * 100.0),
    }
}

pub fn silence_notes(silences: Vec<SilenceView>) -> Vec<AnyView> {
    each(silences, |SilenceView { target, reason, by, from, until, .. }| {
        let from = from.map(|at| view! { " from "<When at /> });
        view! { <p class="panel claim"><b>"Silenced"</b>{from}" until "<When at=until />{format!(" ({target}). ")}{with_links(&with_note(&by, &reason))}</p> }
    })
}

/// Items for a page's line of facts.
pub fn contacts(teams: Vec<Contact>) -> Vec<AnyView> {
    each(
        teams,
        |team| view! { <li>"Team "<To link=team.team />{team.contact.map(|contact| format!(", contact {contact}"))}</li> },
    )
}
