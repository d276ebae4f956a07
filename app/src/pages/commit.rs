//! Was it me?

use leptos::prelude::*;

use super::document;
use crate::{
    components::*,
    model::{Answer, CommitPage, Coverage, Frame, Reach},
    text::{count, short_revision},
};

pub fn commit(frame: Frame, page: CommitPage) -> String {
    let CommitPage { commit, answer, explanation, about, reply, incidents, builders, side_builds } = page;
    let class = match answer {
        Answer::Yes | Answer::Probably => "panel verdict answer commit",
        Answer::No => "panel verdict answer passing",
        Answer::TooEarly | Answer::CannotTell => "panel verdict answer idle",
    };
    document(|| {
        let title = format!("Commit {}", short_revision(&commit.revision));
        let seen = commit.seen;
        let groups = each(builders.chunk_by(|a, b| a.reach == b.reach), group);
        let incidents = (!incidents.is_empty()).then(
            || view! { <Panel title="Incidents that it may have caused"><IncidentTable incidents empty="" /></Panel> },
        );
        let side_builds = (!side_builds.is_empty()).then(|| {
            view! { <Panel title="Builds before merging" note="Of its pull request or its own branch, newest first"><BuildTable builds=side_builds with_builder=true /></Panel> }
        });
        view! {
            <Page frame title live=true>
                <h1>"Was it me?"</h1>
                <p class=class id="answer"><b>{answer.word()}</b>{format!(": {explanation}")}</p>
                <p class="facts"><CommitLine commit /><span>"Reached the master "<When at=seen /></span></p>
                {about.map(|link| view! { <p class="panel"><To link /></p> })}
                <Panel title="A reply for the pull request"><Copyable text=reply /></Panel>
                {incidents}
                <Panel title="Builders" note="Each one's first result with this commit or a later one">{groups}</Panel>
                {side_builds}
            </Page>
        }
    })
}

fn group(members: &[Coverage]) -> impl IntoView + use<> {
    let reach = members[0].reach;
    let rows = each(members, |row| {
        view! {
            <tr>
                <td><Mark standing=row.standing />" "<To link=row.builder.clone() /></td>
                <td>{to(row.build.clone())}</td>
                <td class="grow"><span class="line">{row.note.clone()}</span></td>
            </tr>
        }
    });
    view! {
        <details open=reach < Reach::Queued>
            <summary>{format!("{}: {}", reach.heading(), count(members.len(), "builder"))}</summary>
            <Table head=&["Builder", "Build", "Detail"] rows />
        </details>
    }
}
