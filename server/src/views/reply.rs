//! A reply for a pull request, in Markdown that stands on its own.

use anyhow::Result;
use fleetwatch_app::model::Reach;
use fleetwatch_triage::{Cause, cause::Verdict, facts::Build, text::shorten};
use itertools::Itertools;

use super::{
    BuilderRef, Lens, evidence,
    markdown::{fenced, markdown_text},
};
use crate::store::Store;

const MOST_REASONS: usize = 5;

/// The failed build that a reply is about.
pub struct Subject<'a> {
    pub builder: BuilderRef<'a>,
    pub build: Build,
    pub verdict: Verdict,
    pub reach: Reach,
}

impl Subject<'_> {
    /// Whether this failure is the commit's doing, in a sentence.
    pub fn bearing(&self) -> String {
        // GitHub would link `#45` to a pull request.
        let failure = format!("The failure of build {} on {}", self.build.number, self.builder.name());
        match (self.reach, self.verdict.cause, self.verdict.suspects.first()) {
            (Reach::PointsAtIt, ..) => format!("{failure} points at this commit."),
            (Reach::Undecided, ..) => format!("{failure} may or may not come from this commit."),
            (_, Cause::Commit, Some(other)) => format!("{failure} points at another commit, {other}."),
            (_, Cause::Commit | Cause::Unknown, _) => format!("{failure} is not tied to this commit."),
            (_, cause, _) => format!("{failure} is not this commit's doing: the build was {}.", cause.phrase()),
        }
    }
}

/// The paragraphs about one failed build: its bearing, its error, why, and how to reproduce it.
pub(super) async fn about_build(lens: Lens<'_>, store: &Store, subject: &Subject<'_>) -> Result<String> {
    let Subject { builder, build, verdict, reach } = subject;
    let link = lens.in_buildbot(*builder, build).map(|(site, builder)| site.build(builder, build.number));
    let link = link.map(|url| format!(" [The build](<{url}>)")).unwrap_or_default();
    let mut paragraphs = vec![markdown_text(&subject.bearing()) + &link];
    paragraphs.extend(verdict.error.as_deref().map(|error| fenced(&shorten(error, 500))));
    let reasons = evidence(verdict).into_iter().take(MOST_REASONS);
    paragraphs.push(reasons.map(|reason| format!("- {}", markdown_text(&reason))).join("\n"));
    let tests = build.symptoms.iter().flat_map(|symptoms| &symptoms.all).filter_map(|symptom| symptom.signature.test());
    let held = &builder.state.held;
    let issues = &lens.snapshot.notes.issues;
    let incidents = held.judgements.of(build).into_iter().flat_map(|judged| &judged.incidents);
    let of_incidents = incidents.filter_map(|id| issues.of_incident(held.source, held.incidents.get(*id)?));
    let known = tests.filter_map(|test| issues.of_test(test)).chain(of_incidents).unique();
    paragraphs.extend(known.map(|url| format!("This is a known issue: <{url}>")));
    if *reach != Reach::FailsOtherwise {
        let reproduction = store.inspection(build.id).await?.unwrap_or_default().report.reproduction;
        let commands = [reproduction.configure, reproduction.command].into_iter().flatten().join("\n");
        if !commands.is_empty() {
            paragraphs.push(format!("To reproduce it:\n\n{}", fenced(&commands)));
        }
    }
    Ok(paragraphs.join("\n\n"))
}
