//! The newest green commit, and what blocks a newer one.

use leptos::prelude::*;

use super::{CommitLine, Panel, Table, each};
use crate::{model::Green, text::count};

pub fn newest_green(green: Green) -> impl IntoView {
    let builders = count(green.builders, "builder");
    let note = match green.behind_commits {
        None => String::new(),
        Some(0) => format!("Good on {builders}, and the newest there is"),
        Some(behind) => format!("Good on {builders}, and {} behind the newest", count(behind, "commit")),
    };
    let waiting = if green.commit.is_some() { "A newer one waits for" } else { "Held up by" };
    let commit = match green.commit {
        Some(commit) => view! { <p><CommitLine commit /></p> }.into_any(),
        None => view! { <p class="empty">"No commit of the last three weeks is known to be good on all of these builders."</p> }.into_any(),
    };
    let summary = format!("{waiting} {}", count(green.blocked_by.len(), "builder"));
    let is_short = green.blocked_by.len() <= 4;
    let rows = each(green.blocked_by, |blocker| {
        view! { <tr><td><a href=blocker.link>{blocker.builder}</a></td><td class="wide">{blocker.reason}</td></tr> }
    });
    let blockers = (!rows.is_empty())
        .then(|| view! { <details open=is_short><summary>{summary}</summary><Table head=&["Builder", "Why"] rows /></details> });
    view! { <Panel title="The newest green commit" note id="green">{commit}{blockers}</Panel> }
}
