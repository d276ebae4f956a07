//! The newest green commit, and why no newer one is green.

use leptos::prelude::*;

use super::{CommitLine, Panel, Table, each};
use crate::{
    model::{Blocker, Green},
    text::{count, short_revision},
};

const MOST_UNFOLDED: usize = 4;

pub fn newest_green(green: Green) -> impl IntoView {
    let builders = count(green.builders, "builder");
    let note = match green.behind_commits.zip(green.age) {
        None => String::new(),
        Some((0, age)) => format!("Good on {builders}, {age} old, and the newest there is"),
        Some((behind, age)) => {
            format!("Good on {builders}, {age} old, and {} behind the newest", count(behind, "commit"))
        }
    };
    let commit = match (green.commit, green.not_known) {
        (Some(commit), _) => view! { <p><CommitLine commit /></p> }.into_any(),
        (None, Some(reason)) => view! { <p class="empty">{format!("Not known yet: {reason}.")}</p> }.into_any(),
        (None, None) => view! { <p class="empty">"No commit of the last three weeks is known to be good on all of these builders."</p> }.into_any(),
    };
    let is_short = green.newer.len() <= MOST_UNFOLDED;
    let rows = each(green.newer, |stretch| {
        let more = (stretch.commits > 1).then(|| format!(" and {} more", stretch.commits - 1));
        let Blocker { builder, link, reason, .. } = stretch.blocker;
        view! {
            <tr>
                <td><code>{short_revision(&stretch.first).to_owned()}</code>{more}</td>
                <td><a href=link>{builder}</a></td><td class="wide">{reason}</td>
            </tr>
        }
    });
    let newer = (!rows.is_empty()).then(|| {
        view! { <details open=is_short><summary>"Why newer commits are not green"</summary><Table head=&["Commits", "Builder", "Why"] rows /></details> }
    });
    let blockers = blocker_list("Waiting for", green.blocked_by);
    view! { <Panel title="The newest green commit" note id="green">{commit}{newer}{blockers}</Panel> }
}

pub fn blocker_list(heading: &str, blockers: Vec<Blocker>) -> impl IntoView + use<> {
    let summary = format!("{heading} {}", count(blockers.len(), "builder"));
    let rows = each(blockers, |blocker| {
        view! { <tr><td><a href=blocker.link>{blocker.builder}</a></td><td class="wide">{blocker.reason}</td></tr> }
    });
    (!rows.is_empty())
        .then(|| view! { <details><summary>{summary}</summary><Table head=&["Builder", "Why"] rows /></details> })
}
