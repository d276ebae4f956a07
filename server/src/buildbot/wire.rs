//! Buildbot's records, and how they become facts. Any field that we can do without may be null.

use std::{collections::HashMap, sync::LazyLock};

use fleetwatch_triage::{
    Outcome, Span, Time,
    facts::{BranchName, ChildBuild, Commit, CommitId, Ending, Step, pull_request_of, scrub, without_addresses},
    text::shorten,
};
use itertools::Itertools;
use regex::Regex;
use serde::{Deserialize, Deserializer, de::IgnoredAny};
use serde_json::Value;

const LONGEST_TEXT: usize = 300;
/// What a build's summary says while it runs. One that ends as a retry and still says so was cut off by a crash.
const RUNNING_SUMMARIES: [&str; 6] =
    ["created", "starting", "preparing worker", "pinging worker", "acquiring locks", "building"];

static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\b([0-9a-f]{7,40})\b|(?:#|/pull/)(\d{2,9})\b").expect("a fixed pattern"));

static REVIEW_URL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)/(?:pull|pulls|pull-requests|merge_requests)/(\d{1,9})\b").expect("a fixed pattern")
});
/// How a trigger step labels its link to each build that it has waited for.
static FAILED_CHILD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:failure|exception): (.+) #([0-9]{1,9})$").expect("a fixed pattern"));

#[derive(Debug, Deserialize)]
pub struct RemoteBuild {
    #[serde(rename = "buildid")]
    pub id: u32,
    #[serde(rename = "builderid")]
    pub builder: u32,
    pub number: u32,
    #[serde(rename = "workerid")]
    pub worker: Option<u32>,
    #[serde(rename = "masterid")]
    pub master: Option<u32>,
    #[serde(rename = "buildrequestid")]
    pub request: Option<u32>,
    started_at: u32,
    complete_at: Option<u32>,
    results: Option<i64>,
    state_string: Option<String>,
    #[serde(default, deserialize_with = "nullable")]
    properties: HashMap<String, Value>,
    /// Fetched only where the properties do not say what was built.
    #[serde(skip)]
    pub buildset: Option<RemoteBuildset>,
    /// Whether the build that triggered it, or one further up, was forced.
    #[serde(skip)]
    pub has_a_forced_parent: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct RemoteBuildset {
    #[serde(rename = "bsid")]
    pub id: u32,
    reason: Option<String>,
    #[serde(rename = "parent_buildid")]
    pub parent: Option<u32>,
    #[serde(default, deserialize_with = "nullable")]
    pub sourcestamps: Vec<RemoteSourcestamp>,
}

#[derive(Debug, Deserialize)]
pub struct RemoteMaster {
    #[serde(rename = "masterid")]
    pub id: u32,
    pub active: bool,
}

#[derive(Debug, Deserialize)]
pub struct RemoteBuilder {
    #[serde(rename = "builderid")]
    pub id: u32,
    #[serde(deserialize_with = "name")]
    pub name: String,
    #[serde(default, deserialize_with = "nullable")]
    tags: Vec<String>,
    masterids: Option<Vec<IgnoredAny>>,
}

#[derive(Debug, Deserialize)]
pub struct RemoteWorker {
    #[serde(rename = "workerid")]
    pub id: u32,
    #[serde(deserialize_with = "name")]
    pub name: String,
    connected_to: Option<Vec<IgnoredAny>>,
    #[serde(default, deserialize_with = "nullable")]
    configured_on: Vec<Assignment>,
    paused: Option<bool>,
    pause_reason: Option<String>,
    #[serde(default)]
    workerinfo: Value,
}

#[derive(Debug, Deserialize)]
struct Assignment {
    builderid: u32,
}

#[derive(Debug, Deserialize)]
pub struct RemoteRequest {
    #[serde(default, rename = "buildrequestid")]
    pub id: u32,
    #[serde(rename = "buildsetid")]
    pub buildset: Option<u32>,
    #[serde(rename = "builderid")]
    pub builder: u32,
    claimed: Option<bool>,
    pub complete: Option<bool>,
    /// One of Buildbot's result codes, once it is complete.
    pub results: Option<i64>,
    submitted_at: u32,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct RemoteChange {
    #[serde(rename = "changeid")]
    pub id: u32,
    revision: Option<String>,
    branch: Option<String>,
    repository: Option<String>,
    codebase: Option<String>,
    category: Option<String>,
    #[serde(deserialize_with = "nullable")]
    properties: HashMap<String, Value>,
    author: Option<String>,
    comments: Option<String>,
    revlink: Option<String>,
    files: Option<Vec<String>>,
    when_timestamp: Option<u32>,
    sourcestamp: Option<RemoteSourcestamp>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct RemoteSourcestamp {
    created_at: Option<u32>,
    codebase: Option<String>,
    branch: Option<String>,
    revision: Option<String>,
    patch: Option<IgnoredAny>,
}

#[derive(Debug, Deserialize)]
pub struct RemoteStep {
    pub stepid: u64,
    pub number: u32,
    name: Option<String>,
    state_string: Option<String>,
    results: Option<i64>,
    started_at: Option<i64>,
    complete_at: Option<i64>,
    #[serde(default, deserialize_with = "nullable")]
    urls: Vec<StepLink>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct StepLink {
    name: String,
    url: String,
}

#[derive(Debug, Deserialize)]
pub struct RemoteLog {
    pub logid: u64,
    #[serde(default, deserialize_with = "nullable")]
    pub name: String,
    #[serde(default, deserialize_with = "nullable")]
    pub slug: String,
    #[serde(default, deserialize_with = "nullable")]
    pub num_lines: u64,
    #[serde(default, rename = "type", deserialize_with = "nullable")]
    pub format: LogFormat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub enum LogFormat {
    /// Each line starts with `o` for stdout, `e` for stderr or `h` for Buildbot's own.
    #[serde(rename = "s")]
    Stream,
    #[serde(rename = "h")]
    Html,
    #[serde(rename = "d")]
    Deleted,
    #[default]
    #[serde(other)]
    Text,
}

#[derive(Debug, Deserialize)]
pub struct RemoteChunk {
    pub content: Option<String>,
}

impl RemoteBuild {
    pub fn started(&self) -> Time {
        Time(self.started_at.into())
    }

    /// A result that we do not know counts as cancelled: neither a pass nor a failure.
    pub fn ending(&self) -> Option<Ending> {
        let at = Time(self.complete_at.or(self.results.and(Some(self.started_at)))?.into());
        let outcome = match self.results.and_then(outcome_of).unwrap_or(Outcome::Cancelled) {
            Outcome::Retry | Outcome::Cancelled | Outcome::Exception if self.was_ended_by_a_shutdown() => {
                Outcome::Interrupted
            }
            Outcome::Retry
                if self.state_string.as_deref().is_some_and(|summary| RUNNING_SUMMARIES.contains(&summary)) =>
            {
                Outcome::Interrupted
            }
            outcome => outcome,
        };
        Some(Ending { at, outcome })
    }

    fn was_ended_by_a_shutdown(&self) -> bool {
        self.state_string.as_ref().is_some_and(|summary| summary.contains("(Master Shutdown)"))
    }

    pub fn revision(&self) -> Option<&str> {
        self.property("revision")
    }

    pub fn branch(&self) -> Option<&str> {
        self.property("branch")
    }

    pub fn scheduler(&self) -> &str {
        self.property("scheduler").unwrap_or_default()
    }

    /// What its Git steps fetched. Where codebases have names, `got_revision` has a revision for each.
    pub fn fetched_revisions(&self) -> impl Iterator<Item = &str> {
        let by_codebase = self.properties.get("got_revision").and_then(|property| property.get(0)?.as_object());
        self.property("got_revision")
            .into_iter()
            .chain(by_codebase.into_iter().flatten().filter_map(|(_, hash)| hash.as_str()))
    }

    pub fn sourcestamps(&self) -> &[RemoteSourcestamp] {
        self.buildset.as_ref().map_or(&[], |buildset| &buildset.sourcestamps)
    }

    /// The names of the codebases that it checks out, in order. Empty if they have none.
    pub fn codebases(&self) -> Vec<String> {
        let stamped = self.sourcestamps().iter().filter_map(|stamp| stamp.codebase.as_deref());
        let fetched = self.properties.get("got_revision").and_then(|property| property.get(0)?.as_object());
        let names = stamped
            .chain(self.property("codebase"))
            .chain(fetched.into_iter().flat_map(|fetched| fetched.keys()).map(String::as_str));
        names.filter(|name| !name.is_empty()).map(text).sorted().dedup().collect()
    }

    /// Whether a person started it, or started the build that triggered it. A rebuild keeps these properties.
    pub fn is_forced(&self) -> bool {
        let has_a_form = self.properties.get("reason").is_some_and(|reason| reason[1] == "Force Build Form");
        let mut words = self.scheduler().split(|letter: char| !letter.is_alphabetic());
        has_a_form || self.has_a_forced_parent || words.any(|word| word.eq_ignore_ascii_case("force"))
    }

    pub fn is_of_a_pull_request(&self) -> bool {
        is_a_review(&self.properties)
    }

    pub fn has_a_patch(&self) -> bool {
        self.buildset.as_ref().is_some_and(RemoteBuildset::has_a_patch)
    }

    /// When it ended, or else when it started.
    pub fn latest_event(&self) -> Time {
        self.ending().map_or(self.started(), |ending| ending.at)
    }

    /// LLVM names a scheduler for the directories that it watches, as in `main:clang,llvm`.
    pub fn projects(&self) -> Option<Vec<String>> {
        let (line, projects) = self.property("scheduler")?.split_once(':')?;
        matches!(line, "main" | "release").then(|| projects.split(',').map(text).collect())
    }

    /// Whether its summary has that of the step.
    pub fn quotes(&self, step: &RemoteStep) -> bool {
        let summaries = self.state_string.as_ref().zip(step.state_string.as_ref());
        summaries.is_some_and(|(ours, theirs)| ours.contains(theirs))
    }

    fn property(&self, name: &str) -> Option<&str> {
        self.properties.get(name)?.get(0)?.as_str().filter(|value| !value.is_empty())
    }
}

impl RemoteBuildset {
    /// A try job is someone's own work, even if its patch is empty.
    fn has_a_patch(&self) -> bool {
        let is_a_try_job = self.reason.as_ref().is_some_and(|reason| reason.starts_with("'try' job"));
        is_a_try_job || self.sourcestamps.iter().any(|stamp| stamp.patch.is_some())
    }

    /// Whether it says nothing that its builds' properties do not.
    pub fn is_plain(&self) -> bool {
        self.parent.is_none() && self.sourcestamps.len() <= 1 && !self.has_a_patch()
    }
}

impl RemoteSourcestamp {
    pub fn branch(&self) -> Option<&str> {
        self.branch.as_deref().filter(|branch| !branch.is_empty())
    }

    pub fn revision(&self) -> Option<&str> {
        self.revision.as_deref().filter(|revision| !revision.is_empty())
    }
}

impl RemoteBuilder {
    pub fn tags(&self) -> Vec<String> {
        self.tags.iter().map(|tag| text(tag)).filter(|tag| !tag.is_empty()).collect()
    }

    /// It is then retired or virtual, or its master has stopped.
    pub fn has_no_master(&self) -> bool {
        self.masterids.as_ref().is_some_and(Vec::is_empty)
    }
}

impl RemoteWorker {
    pub fn is_connected(&self) -> bool {
        !self.connected_to.as_ref().is_some_and(Vec::is_empty)
    }

    pub fn builders(&self) -> impl Iterator<Item = u32> {
        self.configured_on.iter().map(|assignment| assignment.builderid)
    }

    pub fn paused(&self) -> Option<String> {
        self.paused?.then(|| text(self.pause_reason.as_deref().unwrap_or_default()))
    }

    /// People hide an address in brackets in many ways, so all that is in them goes.
    pub fn owner(&self) -> Option<String> {
        let lines = self.workerinfo["admin"].as_str()?.lines().flat_map(|line| line.split([',', ';']));
        let names = lines.map(|entry| without_addresses(entry.split(['<', '(']).next().unwrap_or_default()));
        // This is what `buildbot-worker create-worker` writes.
        let names = names
            .map(|name| text(&name))
            .filter(|name| !name.is_empty() && !name.contains('@') && name != "Your Name Here");
        Some(names.collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty())
    }

    pub fn host(&self) -> String {
        text(self.workerinfo["host"].as_str().unwrap_or_default())
    }
}

impl RemoteRequest {
    pub fn waiting_since(&self) -> Option<Time> {
        (self.claimed != Some(true)).then_some(Time(self.submitted_at.into()))
    }
}

impl RemoteChange {
    pub fn seen(&self) -> Time {
        let created = self.sourcestamp.as_ref().and_then(|stamp| stamp.created_at);
        Time(created.or(self.when_timestamp).unwrap_or_default().into())
    }

    /// Some hooks give a pull request the name of an ordinary branch, even `main`, which it must not be taken for.
    fn branch(&self) -> BranchName {
        let name = text(self.branch.as_deref().unwrap_or_default());
        let category = self.category.as_deref().unwrap_or_default();
        let is_unmerged =
            is_a_review(&self.properties) || ["pull", "merge_request", "patchset-created"].contains(&category);
        if !is_unmerged || pull_request_of(&name).is_some() {
            return name.as_str().into();
        }
        let page = self.properties.get("pullrequesturl").and_then(|property| property[0].as_str());
        let number = page.or(self.revlink.as_deref()).and_then(|url| REVIEW_URL.captures(url)?[1].parse().ok());
        number.map_or_else(|| format!("refs/for/{name}").as_str().into(), BranchName::of_pull_request)
    }

    /// Of the message only the title and the references are kept, since trailers hold addresses.
    pub fn commit(&self, id: CommitId) -> Option<Commit> {
        let field = |value: &Option<String>| text(value.as_deref().unwrap_or_default());
        let revision = field(&self.revision);
        if revision.is_empty() {
            return None;
        }
        let message = self.comments.as_deref().unwrap_or_default();
        let is_revert = |line: &&str| line.starts_with("Reverts ") || line.to_lowercase().contains("reverts commit");
        let references = |line: &str| {
            let reference = |found: regex::Captures| {
                found.get(1).map_or_else(|| format!("#{}", &found[2]), |hash| hash.as_str().into())
            };
            REFERENCE.captures_iter(line).map(reference).collect_vec()
        };
        let (reverts, others): (Vec<_>, Vec<_>) = message.lines().partition(is_revert);
        Some(Commit {
            id,
            revision: revision.as_str().into(),
            branch: self.branch(),
            codebase: field(&self.codebase),
            // Only the path: the rest may hold a password.
            repository: field(&self.repository).rsplit(['/', ':']).next().unwrap_or_default().to_owned(),
            seen: self.seen(),
            author: text(&without_addresses(self.author.as_deref().unwrap_or_default())),
            title: text(message.lines().next().unwrap_or_default()),
            link: field(&self.revlink),
            files: self.files.iter().flatten().map(|file| file.replace('\0', "")).sorted().collect(),
            reverts: reverts.into_iter().flat_map(references).take(20).collect(),
            mentions: others.into_iter().flat_map(references).take(20).collect(),
        })
    }
}

impl RemoteStep {
    pub fn step(&self) -> Step {
        Step {
            number: self.number,
            name: text(self.name.as_deref().unwrap_or_default()),
            outcome: self.results.and_then(outcome_of),
            duration: self.complete_at.zip(self.started_at).map(|(end, start)| Span(end.saturating_sub(start))),
            tolerated: false,
        }
    }

    /// The builds that it triggered and waited for, and that failed.
    pub fn failed_children(&self) -> Vec<ChildBuild> {
        let child = |link: &StepLink| {
            let found = FAILED_CHILD
                .captures(&link.name)
                .filter(|found| link.url.ends_with(&format!("/builds/{}", &found[2])))?;
            Some(ChildBuild { builder: found[1].replace('\0', ""), number: found[2].parse().ok()? })
        };
        self.urls.iter().filter_map(child).collect()
    }

    /// False for a sub-step of an annotated step, which runs inside it.
    pub fn began_after(&self, earlier: &Self) -> bool {
        self.started_at >= earlier.complete_at
    }
}

impl RemoteLog {
    pub fn is_stdio(&self) -> bool {
        self.name == "stdio"
    }
}

/// Buildbot's own codes end before the one that we have added.
fn outcome_of(code: i64) -> Option<Outcome> {
    Outcome::from_code(code).filter(|outcome| *outcome != Outcome::Interrupted)
}

/// Whether a change, or a build of it, has the properties that Buildbot's GitHub, Bitbucket, GitLab or Gerrit support adds.
fn is_a_review(properties: &HashMap<String, Value>) -> bool {
    let value = |name: &str| properties.get(name).and_then(|property| property[0].as_str());
    let is_a_patch_set = value("event.type").is_some_and(|event| !["ref-updated", "change-merged"].contains(&event));
    value("pullrequesturl").is_some() || value("source_branch").is_some() || is_a_patch_set
}

pub fn text(outside: &str) -> String {
    shorten(scrub(outside).trim(), LONGEST_TEXT)
}

fn name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(String::deserialize(deserializer)?.replace('\0', ""))
}

fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
