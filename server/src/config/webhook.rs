//! Where alerts go, and which ones.

use std::num::NonZeroUsize;

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use fleetwatch_triage::{Cause, Patterns, Span, Window, Word};
use itertools::Itertools;
use serde::Deserialize;
use strum::{Display, EnumString, VariantArray};
use url::Url;

use super::{Groups, Period, Secret, Source, Team, sign};

/// It has no `Debug`, so that its URL and key cannot be logged by accident.
#[derive(Clone)]
pub struct Webhook {
    pub name: String,
    pub service: ChatService,
    pub url: Url,
    /// The decoded Standard Webhooks secret.
    pub signing_key: Option<Vec<u8>>,
    sources: Vec<String>,
    families: Vec<String>,
    pub builders: Patterns,
    pub teams: Vec<Team>,
    pub workers: Patterns,
    /// `None` for the default: infra, commit, and unknown once it repeats.
    pub causes: Option<Vec<Cause>>,
    pub wait: Span,
    pub grace: Span,
    /// How many messages of one type go out singly in five minutes.
    pub burst: usize,
    pub remind_every: Option<Span>,
    pub digest: Option<Digest>,
    pub slowdowns: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantArray)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum ChatService {
    Slack,
    Discord,
    Teams,
    GoogleChat,
    Mattermost,
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantArray)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Digest {
    Daily,
    Weekly,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebhookSpec {
    pub name: String,
    kind: Word<ChatService>,
    url: Option<Secret>,
    url_env: Option<String>,
    secret: Option<Secret>,
    secret_env: Option<String>,
    #[serde(default)]
    sources: Vec<String>,
    #[serde(default)]
    teams: Vec<String>,
    #[serde(default)]
    families: Vec<String>,
    #[serde(default)]
    builders: Patterns,
    #[serde(default)]
    workers: Patterns,
    causes: Option<Vec<Word<Cause>>>,
    wait: Option<Period>,
    grace: Option<Period>,
    burst: Option<NonZeroUsize>,
    remind_every: Option<Period>,
    digest: Option<Word<Digest>>,
    #[serde(default)]
    slowdowns: bool,
}

impl Digest {
    pub fn window(self) -> Window {
        match self {
            Self::Daily => Window::DAY,
            Self::Weekly => Window::WEEK,
        }
    }
}

impl Webhook {
    /// Tells one URL from another without giving it away.
    pub fn fingerprint(&self) -> String {
        BASE64_STANDARD.encode(&sign(self.url.as_str().as_bytes(), "webhook")[..9])
    }

    pub fn covers_source(&self, source: &str) -> bool {
        self.sources.is_empty() || self.sources.iter().any(|name| name == source)
    }

    /// By its name. It is also covered in the incidents that show on one of the `workers`.
    pub fn covers(&self, source: &str, builder: &str, family: &str) -> bool {
        let everything =
            self.builders.is_empty() && self.teams.is_empty() && self.families.is_empty() && self.workers.is_empty();
        let chosen = || {
            self.builders.matches(builder)
                || self.teams.iter().any(|team| team.has(source, builder))
                || self.families.iter().any(|name| name == family)
        };
        self.covers_source(source) && (everything || chosen())
    }
}

impl WebhookSpec {
    pub fn resolve(self, groups: &Groups, sources: &[Source]) -> Result<Webhook> {
        let url = given("url", self.url, self.url_env)?.context("it needs a `url` or a `url_env`")?;
        let url = Url::parse(url.reveal()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context("its URL must begin with http:// or https://")?;
        ensure!(
            !url.host_str().is_some_and(|host| host.ends_with(".webhook.office.com")),
            "Microsoft has switched connector URLs off; make a webhook in Teams' Workflows instead"
        );
        let secret = given("secret", self.secret, self.secret_env)?;
        ensure!(secret.is_none() || self.kind.0 == ChatService::Json, "only a `json` webhook takes a secret");
        let known_sources = || sources.iter().map(|source| &source.name);
        if let Some(name) = self.sources.iter().find(|name| !known_sources().contains(name)) {
            bail!("there is no source `{name}`; the sources are {}", known_sources().join(", "));
        }
        let mut teams = Vec::new();
        for name in &self.teams {
            let known = || groups.teams.iter().map(|team| &team.name).join(", ");
            let team =
                groups.team(name).with_context(|| format!("there is no team `{name}`; the teams are [{}]", known()))?;
            teams.push(team.clone());
        }
        let remind_every = self.remind_every.map(Period::span);
        ensure!(remind_every != Some(Span(0)), "remind_every must be at least 1s; leave it out for no reminders");
        Ok(Webhook {
            name: self.name,
            service: self.kind.0,
            url,
            signing_key: secret.as_ref().map(signing_key).transpose()?,
            sources: self.sources,
            families: self.families,
            builders: self.builders,
            teams,
            workers: self.workers,
            causes: self.causes.map(|causes| causes.into_iter().map(|cause| cause.0).collect()),
            wait: self.wait.map_or(Span::minutes(2), Period::span),
            grace: self.grace.map_or(Span::minutes(15), Period::span),
            burst: self.burst.map_or(5, NonZeroUsize::get),
            remind_every,
            digest: self.digest.map(|digest| digest.0),
            slowdowns: self.slowdowns,
        })
    }
}

/// A secret that is written in the file or named by a variable.
fn given(key: &str, value: Option<Secret>, variable: Option<String>) -> Result<Option<Secret>> {
    let Some(variable) = variable else { return Ok(value) };
    ensure!(value.is_none(), "give `{key}` or `{key}_env`, not both");
    let is_name = variable.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    ensure!(
        is_name && !variable.starts_with("whsec_"),
        "`{key}_env` takes a variable's name; for the value itself use `{key}`"
    );
    let value = std::env::var(&variable).ok().with_context(|| format!("the variable {variable} is not set"))?;
    Ok(Some(value.into()))
}

fn signing_key(secret: &Secret) -> Result<Vec<u8>> {
    let encoded = secret.reveal().strip_prefix("whsec_").unwrap_or(secret.reveal());
    let key = BASE64_STANDARD.decode(encoded).ok().filter(|key| key.len() >= 16);
    key.context(
        "its secret must be `whsec_` and then 24 or more random bytes in base64: `openssl rand -base64 32` makes them",
    )
}
