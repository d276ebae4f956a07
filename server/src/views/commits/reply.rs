//! A reply for a pull request, in Markdown that stands on its own.

use anyhow::Result;
use fleetwatch_app::model::{AboutBuild, Answer, Link};
use fleetwatch_triage::{
    Cause, Kind,
    cause::Verdict,
    facts::{Build, Commit},
    logs::commands_to_reproduce,
    status::Bearing,
    text::shorten,
};
use itertools::Itertools;

use crate::{
    store::Store,
    views::{
        base::{
            BuilderRef, Lens,
            markdown::{fenced, markdown_text},
        },
        builds::{commit, reasons::evidence},
    },
};

const MOST_REASONS: usize = 5;

/// The failed build that a reply is about.
pub struct Subject<'a> {
    pub builder: BuilderRef<'a>,
    pub build: Build,
    pub verdict: Verdict,
    pub bearing: Bearing,
    pub was_asked_about: bool,
}

impl Subject<'_> {
    /// Whether this failure is the commit's doing, in a sentence.
    fn sentence(&self) -> String {
        // GitHub would link `#45` to a pull request.
        let failure = format!("The failure of build {} on {}", self.build.number, self.builder.name());
        let doubt = if self.verdict.suspect_is_sure { "" } else { ", though that is unsure" };
        match (self.bearing, self.verdict.cause, self.verdict.suspects.first()) {
            (Bearing::Suspect, ..) => format!("{failure} points at this commit{doubt}."),
            (Bearing::InDoubt(_), ..) => format!("{failure} may or may not come from this commit."),
            (_, Cause::Commit, Some(other)) => format!("{failure} points at another commit, {other}{doubt}."),
            (_, Cause::Commit | Cause::Unknown, _) => format!("{failure} is not tied to this commit."),
            (_, cause, _) => format!("{failure} is not this commit's doing: the build was {}.", cause.phrase()),
        }
    }
}

/// The answer for the one build that an author was told of.
pub fn lead(lens: Lens, subject: &Subject) -> AboutBuild {
    let Subject { builder, build, verdict, bearing, .. } = subject;
    let commits = &builder.state.held.history.commits;
    let other = verdict.suspects.first().filter(|_| *bearing != Bearing::Suspect).and_then(|hash| commits.get(hash));
    let (answer, lead, reason) = match (bearing, verdict.cause, other) {
        (Bearing::Suspect, ..) if verdict.suspect_is_sure => {
            (Answer::Yes, "is yours", format!("it began with this commit, {}", repair(subject)))
        }
        (Bearing::Suspect, ..) => {
            (Answer::Probably, "is probably yours", format!("this commit is the likeliest cause, {}", repair(subject)))
        }
        (Bearing::InDoubt(_), Cause::Infra | Cause::Flaky, _) => (
            Answer::TooEarly,
            "is probably not yours",
            format!("{}, though no build has proved that yet", what_happened(verdict)),
        ),
        (Bearing::InDoubt(_), _, Some(other)) => {
            (Answer::TooEarly, "may be yours", format!("{} is likelier, but that is unsure", name(other)))
        }
        (Bearing::InDoubt(_), _, None) => (
            Answer::TooEarly,
            "may be yours",
            "it began among commits that include this one, and none stands out".to_owned(),
        ),
        (Bearing::Cleared, Cause::Infra | Cause::Flaky, _) => (Answer::No, "is not yours", what_happened(verdict)),
        (Bearing::Cleared, _, Some(other)) => {
            let doubt = if verdict.culprit_is_known() { "" } else { "probably " };
            (Answer::No, "is not yours", format!("it {doubt}comes from {}, {}", name(other), repair(subject)))
        }
        (Bearing::Cleared, _, None) => (Answer::No, "is not yours", "it began at other commits".to_owned()),
    };
    let link = lens.build_label(builder.state, build);
    AboutBuild {
        answer: Some(answer),
        lead: format!("This failure {lead}"),
        reason,
        build: Some(Link { text: format!("Build {} of {}", build.number, builder.name()), ..link }),
        culprit: other.map(|other| commit::view(lens, other)),
    }
}

pub fn lead_paragraph(about: &AboutBuild) -> String {
    let url = about.culprit.as_ref().and_then(|culprit| culprit.pull_request_url.as_ref().or(culprit.url.as_ref()));
    let url = url.map(|url| format!(" See <{url}>.")).unwrap_or_default();
    format!("**{}**: {}.{url}", markdown_text(&about.lead), markdown_text(&about.reason))
}

fn name(commit: &Commit) -> String {
    match commit.pull_request() {
        Some(number) => format!("pull request {number} ({})", commit.revision),
        None => commit.revision.to_string(),
    }
}

fn repair(subject: &Subject) -> String {
    let held = &subject.builder.state.held;
    let incident =
        held.judgements.of(&subject.build).and_then(|judged| held.incidents.after_merges(*judged.incidents.first()?));
    match &subject.verdict.fixed_by {
        Some(fix) if held.history.commits.get(fix).is_some_and(Commit::is_revert) => {
            format!("which has been reverted by {fix}")
        }
        Some(fix) => format!("which has been fixed by {fix}"),
        None if incident.is_some_and(|incident| incident.resolved.is_some() && incident.closure.is_none()) => {
            "and has since cleared".to_owned()
        }
        None => "and is not fixed yet".to_owned(),
    }
}

fn what_happened(verdict: &Verdict) -> String {
    match (verdict.cause, verdict.kind, verdict.rule.as_deref()) {
        (Cause::Flaky, Kind::Test, _) => "the test is flaky".to_owned(),
        (Cause::Flaky, ..) => "it is a flake".to_owned(),
        (_, Kind::Disk, Some("disk-full")) => "the machine's disk is full".to_owned(),
        (_, Kind::Network, _) => "the machine could not reach the network".to_owned(),
        (_, Kind::Checkout, _) => "the machine could not check the code out".to_owned(),
        (_, Kind::WorkerLost, _) => "the machine lost its connection".to_owned(),
        (_, Kind::Memory, _) => "the machine ran out of memory".to_owned(),
        (_, Kind::Timeout, _) => "the machine timed out".to_owned(),
        (_, kind, _) => format!("the machine has a fault ({})", kind.label()),
    }
}

/// The paragraphs about one failed build: its bearing, its error, why, and how to reproduce it.
pub async fn about_build(lens: Lens<'_>, store: &Store, subject: &Subject<'_>) -> Result<String> {
    let Subject { builder, build, verdict, bearing, .. } = subject;
    let link = lens.in_buildbot(*builder, build).map(|(site, builder)| site.build(builder, build.number));
    let link = link.map(|url| format!(" [The build](<{url}>)")).unwrap_or_default();
    let mut paragraphs = vec![markdown_text(&subject.sentence()) + &link];
    paragraphs.extend(verdict.error.as_deref().map(|error| fenced(&shorten(error, 500))));
    let reasons = evidence(verdict).into_iter().take(MOST_REASONS);
    paragraphs.push(reasons.map(|reason| format!("- {}", markdown_text(&reason))).join("\n"));
    let tests = build.symptoms.iter().flat_map(|symptoms| &symptoms.all).filter_map(|symptom| symptom.signature.test());
    let held = &builder.state.held;
    let issues = &lens.snapshot.notes.issues;
    let incidents = held.judgements.of(build).into_iter().flat_map(|judged| &judged.incidents);
    let of_incidents = incidents.filter_map(|id| issues.of_incident(held.source, held.incidents.get(*id)?));
    // A flaky test's issue does not excuse a commit that breaks it.
    let known = tests
        .filter(|_| verdict.cause != Cause::Commit)
        .filter_map(|test| issues.of_test(test))
        .chain(of_incidents)
        .unique();
    paragraphs.extend(known.map(|url| format!("This is a known issue: <{url}>")));
    if *bearing != Bearing::Cleared {
        let report = store.inspection(build.id).await?.unwrap_or_default().report;
        let commands = commands_to_reproduce(&report, &lens.config.rules).join("\n");
        if !commands.is_empty() {
            paragraphs.push(format!("To reproduce it:\n\n{}", fenced(&commands)));
        }
    }
    Ok(paragraphs.join("\n\n"))
}
