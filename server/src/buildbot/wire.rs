//! Buildbot's records, and how they become facts. Any field that we can do without may be null.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock},
};

use fleetwatch_triage::{
    Outcome, Span, Time,
    facts::{Commit, CommitId, Commits, Ending, Head, Step, scrub},
    text::shorten,
};
use itertools::Itertools;
use regex::Regex;
use serde::{Deserialize, Deserializer, de::IgnoredAny};
use serde_json::Value;

const LONGEST_TEXT: usize = 300;

static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\b([0-9a-f]{7,40})\b|(?:#|/pull/)(\d{2,9})\b").expect("a fixed pattern"));

#[derive(Debug, Deserialize)]
pub struct RemoteBuild {
    #[serde(rename = "buildid")]
    pub id: u32,
    #[serde(rename = "builderid")]
    pub builder: u32,
    pub number: u32,
    #[serde(rename = "workerid")]
    pub worker: Option<u32>,
    started_at: u32,
    complete_at: Option<u32>,
    results: Option<i64>,
    state_string: Option<String>,
    #[serde(default, deserialize_with = "nullable")]
    properties: HashMap<String, Value>,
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
    #[serde(rename = "builderid")]
    pub builder: u32,
    claimed: Option<bool>,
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
    author: Option<String>,
    comments: Option<String>,
    revlink: Option<String>,
    files: Option<Vec<String>>,
    when_timestamp: Option<u32>,
    sourcestamp: Option<Sourcestamp>,
}

#[derive(Debug, Deserialize)]
struct Sourcestamp {
    created_at: Option<u32>,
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
        Some(Ending { at, outcome: self.results.and_then(Outcome::from_code).unwrap_or(Outcome::Cancelled) })
    }

    pub fn revision(&self) -> Option<&str> {
        self.property("revision")
    }

    /// `got_revision` is whatever the last Git step fetched, so it is believed only if it is a known commit.
    pub fn head(&self, commits: &Commits) -> Option<Arc<Head>> {
        let fetched = self.property("got_revision");
        let is_known = |hash: &&str| commits.position(&(*hash).into()).is_some();
        let asked = self.revision();
        // A forced build can be asked for by a short hash, a tag or a branch's name.
        let completed = fetched.filter(|full| asked.is_some_and(|short| full.starts_with(short)));
        let expanded = || Some(commits.expand(asked?)?.as_str());
        let known = asked.filter(is_known).or(completed).or_else(expanded);
        let is_hash = |text: &&str| text.len() >= 40;
        let revision = known.or(asked.filter(is_hash)).or(fetched.filter(is_known)).or(asked)?;
        let other_revision = fetched.filter(|hash| *hash != revision && !is_known(hash));
        Some(Arc::new(Head {
            revision: text(revision).as_str().into(),
            branch: text(self.property("branch").unwrap_or("")),
            other_revision: other_revision.map(|hash| text(hash).as_str().into()),
        }))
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

impl RemoteBuilder {
    pub fn tags(&self) -> Vec<String> {
        self.tags.iter().map(|tag| text(tag)).filter(|tag| !tag.is_empty()).collect()
    }

    pub fn is_retired(&self) -> bool {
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
            branch: field(&self.branch),
            // Only the path: the rest may hold a password.
            repository: field(&self.repository).rsplit(['/', ':']).next().unwrap_or_default().to_owned(),
            seen: self.seen(),
            author: field(&self.author),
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
            outcome: self.results.and_then(Outcome::from_code),
            duration: self.complete_at.zip(self.started_at).map(|(end, start)| Span(end.saturating_sub(start))),
            tolerated: false,
        }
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

    /// LLVM's lit steps add a log for each of the first tests that fail, named as in `FAIL: LLVM::add.ll`.
    pub fn is_of_one_test(&self) -> bool {
        self.name.split_once(": ").is_some_and(|(code, _)| code.bytes().all(|letter| letter.is_ascii_uppercase()))
    }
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
