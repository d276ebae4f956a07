//! Was it me?

use leptos::prelude::*;

use super::document;
use crate::{
    components::*,
    model::{AboutBuild, Answer, CommitPage, CoverageRow, Frame, Reach},
    text::{count, short_revision},
};

pub fn commit(frame: Frame, page: CommitPage) -> String {
    let CommitPage { commit, answer, explanation, about, reply, incidents, builders, side_builds } = page;
    document(|| {
        let title = format!("Commit {}", short_revision(&commit.revision));
        let seen = commit.seen;
        let question = about.as_ref().map(|_| "Did the commit break any builder? ");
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
                {about.map(about_the_build)}
                <p class=class_of(Some(answer)) id="answer">{question}<b>{answer.word()}</b>{format!(": {explanation}")}</p>
                <p class="facts"><CommitLine commit /><span>"Reached the master "<When at=seen /></span></p>
                <Panel title="A reply for the pull request"><Copyable text=reply /></Panel>
                {incidents}
                <Panel title="Builders" note="Each one's first result with this commit or a later one">{groups}</Panel>
                {side_builds}
            </Page>
        }
    })
}

fn class_of(answer: Option<Answer>) -> &'static str {
    match answer {
        Some(Answer::Yes | Answer::Probably) => "panel verdict answer commit",
        Some(Answer::No) => "panel verdict answer passing",
        Some(Answer::TooEarly | Answer::CannotTell) | None => "panel verdict answer idle",
    }
}

fn about_the_build(AboutBuild { answer, lead, reason, build, culprit }: AboutBuild) -> impl IntoView {
    view! {
        <p class=class_of(answer) id="build"><b>{lead}</b>{format!(": {reason}. ")}{to(build)}</p>
        {culprit.map(|commit| view! { <p class="facts"><span>"The suspect: "<CommitLine commit /></span></p> })}
    }
}

fn group(members: &[CoverageRow]) -> impl IntoView + use<> {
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
