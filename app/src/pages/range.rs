//! The breakages between two commits.

use itertools::Itertools;
use leptos::prelude::*;

use super::document;
use crate::{
    components::*,
    model::{Frame, RangeBreakage, RangePage},
    text::{count, list, short_revision},
};

/// `typed` are the two commits as they were asked for. Without them there is only the form.
pub fn range(frame: Frame, typed: [String; 2], page: Option<Result<RangePage, String>>) -> String {
    let [from, to] = typed;
    let query = frame.scope.iter().flat_map(|scope| url::form_urlencoded::parse(scope.query.as_bytes()));
    let scope = query.map(|(name, value)| (name.into_owned(), value.into_owned())).collect_vec();
    document(|| {
        let result = page.map(|page| match page {
            Ok(page) => result(page).into_any(),
            Err(reason) => view! { <p class="notice stale" role="alert">{reason}</p> }.into_any(),
        });
        let scope = each(scope, |(name, value)| view! { <input type="hidden" name=name value=value /> });
        view! {
            <Page frame title="Between two commits">
                <h1>"What broke between two commits"</h1>
                <form class="panel inline">
                    <label>"From "<input name="from" value=from placeholder="A hash or a PR number" required /></label>
                    <label>"to "<input name="to" value=to placeholder="A later one" required /></label>
                    {scope}
                    <button>"Show"</button>
                </form>
                {result}
            </Page>
        }
    })
}

fn result(page: RangePage) -> impl IntoView {
    let class = match page.is_broken_at_end {
        Some(true) => "panel verdict answer commit",
        Some(false) => "panel verdict answer passing",
        None => "panel verdict answer idle",
    };
    let note = format!("In {} on {}", count(page.commits, "commit"), page.branch);
    let hashes =
        page.cherry_pick.iter().filter(|hash| hash.chars().all(|letter| letter.is_ascii_alphanumeric())).join(" ");
    let cherry_pick = (!hashes.is_empty()).then(|| {
        view! { <Panel title="If you stop there" note="These later commits fix what is broken"><Copyable text=format!("git cherry-pick {hashes}") /></Panel> }
    });
    let rows = each(page.breakages, breakage);
    view! {
        <p class=class id="answer">{page.summary}</p>
        {cherry_pick}
        <Panel title="Breakages" note>
            <Table head=&["At the end", "Breakage", "Culprit", "Fix"] rows empty="No breakage has shown between these commits." />
            {blocker_list("The last commit is not known to be good on", page.blocked_by)}
        </Panel>
    }
}

fn breakage(breakage: RangeBreakage) -> impl IntoView {
    let began = match &breakage.last_good {
        Some(good) => format!("After {}, up to {}", short_revision(good), short_revision(&breakage.first_bad)),
        None => format!("At or before {}", short_revision(&breakage.first_bad)),
    };
    let doubt = (!breakage.culprit_is_sure).then_some(" (unsure)");
    let culprit =
        breakage.culprit_commit.map_or(began.into_any(), |commit| view! { <CommitLine commit />{doubt} }.into_any());
    let fix =
        breakage.fix_commit.map_or("None is known".into_any(), |commit| view! { <CommitLine commit /> }.into_any());
    view! {
        <tr>
            <td>{if breakage.present_at_end { view! { <b>"Present"</b> }.into_any() } else { "Gone".into_any() }}</td>
            <td class="wide"><a href=breakage.link>{breakage.title}</a><small class="line">{list(&breakage.builders, 3)}</small></td>
            <td class="wide">{culprit}</td>
            <td class="wide">{fix}</td>
        </tr>
    }
}
