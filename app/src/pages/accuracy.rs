//! How often first verdicts were borne out.

use leptos::prelude::*;

use super::document;
use crate::{
    Window,
    components::*,
    model::{AccuracyPage, Frame, Miss, Tally},
    text::{count, percent},
};

const WINDOWS: &[Window] = &[Window::WEEK, Window::MONTH, Window::QUARTER, Window::LONGEST];
const HEAD: &[&str] =
    &["First said", "Times#", "Borne out#", "Contradicted#", "Unconfirmed#", "Right, of those known#"];

pub fn accuracy(frame: Frame, page: AccuracyPage) -> String {
    document(|| {
        let causes = each([("Infrastructure", page.infra), ("A commit", page.commit), ("A flake", page.flaky)], row);
        let suspects =
            each([("A suspect, sure", page.sure_suspects), ("A suspect, unsure", page.unsure_suspects)], row);
        let left_out = format!(
            "Not counted: {} that began with no cause given, and {} that fleetwatch first saw in history, or when the ending was known.",
            count(page.undecided, "incident"),
            page.seen_late
        );
        let note = format!("Incidents opened in the last {}", page.window.label());
        view! {
            <Page frame title="Accuracy">
                <div class="heading"><h1>"How often was fleetwatch right?"</h1><WindowPicker current=page.window choices=WINDOWS /></div>
                <Panel title="First verdicts" note>
                    <Table head=HEAD rows=causes />
                    <p class="empty">{left_out}</p>
                </Panel>
                <Panel title="First suspects" note="Named before any revert or fix"><Table head=HEAD rows=suspects /></Panel>
                <Panel title="Where it was wrong" note="Newest first">
                    <Table head=&["Incident", "First said", "Now", "Opened"] rows=each(page.misses, miss) empty="Nothing has been contradicted." />
                </Panel>
                <Panel title="What this cannot know">
                    <ul class="evidence">
                        <li>"A verdict counts as confirmed only by a person's correction, by a failure that ends at a commit's revert or at a fix that mentions it, or by a rebuild of the same revision that passes."</li>
                        <li>"Nothing in Buildbot proves that a machine was at fault, so most infrastructure verdicts stay unconfirmed. Correcting an incident to the cause that it already has confirms it."</li>
                        <li>"The known cases are no fair sample. People correct wrong verdicts more readily than they confirm right ones, and a named commit is the likelier to be reverted."</li>
                    </ul>
                </Panel>
            </Page>
        }
    })
}

fn row((said, tally): (&'static str, Tally)) -> impl IntoView {
    let known = tally.borne_out + tally.contradicted;
    let right = (known > 0).then(|| format!("{} of {known}", percent(Some(tally.borne_out as f64 / known as f64))));
    view! {
        <tr>
            <td class="grow">{said}</td>
            <td class="n">{known + tally.unconfirmed}</td>
            <td class="n">{tally.borne_out}</td>
            <td class="n">{tally.contradicted}</td>
            <td class="n">{tally.unconfirmed}</td>
            <td class="n">{or_dash(right)}</td>
        </tr>
    }
}

fn miss(Miss { said, incident }: Miss) -> impl IntoView {
    view! {
        <tr>
            <td class="grow"><a class="line" href=incident.link>{incident.title}</a></td>
            <td>{said}</td>
            <td><CausePill cause=incident.verdict.cause /></td>
            <td><When at=incident.opened_at /></td>
        </tr>
    }
}
