//! The TOML file.

use std::{io::Read, path::Path};

use anyhow::{Context, Result, anyhow};
use encoding_rs_io::DecodeReaderBytes;
use fleetwatch_triage::{cause::Layout, logs::RuleSpec};
use serde::Deserialize;
use url::Url;

use super::{Period, Rate, Secret, Source, Staging, Team, groups::Family, values::Address, webhook::WebhookSpec};

/// In TOML, a key that is added at the end of a file belongs to the last table.
const KEYS_OUTSIDE_TABLES: &[&str] = &[
    "database",
    "listen",
    "poll_every",
    "backfill",
    "request_rate",
    "keep_excerpts",
    "public_url",
    "write_token",
    "name_header",
    "name_header_signs_in",
    "public",
    "disabled_rules",
];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct File {
    pub database: Option<String>,
    pub listen: Option<Address>,
    pub poll_every: Option<Period>,
    pub backfill: Option<Period>,
    pub request_rate: Option<Rate>,
    pub keep_excerpts: Option<Period>,
    pub public_url: Option<Url>,
    pub write_token: Option<Secret>,
    pub name_header: Option<String>,
    pub name_header_signs_in: Option<bool>,
    pub public: Option<bool>,
    pub disabled_rules: Vec<String>,
    pub layout: Layout,
    pub staging: Staging,
    pub source: Vec<Source>,
    pub family: Vec<Family>,
    pub team: Vec<Team>,
    pub webhook: Vec<WebhookSpec>,
    pub rule: Vec<RuleSpec>,
}

impl File {
    pub fn read(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::default()) };
        let mut text = String::new();
        std::fs::File::open(path)
            .and_then(|file| DecodeReaderBytes::new(file).read_to_string(&mut text))
            .with_context(|| format!("cannot read the config file {}", path.display()))?;
        // The parser's own report quotes the line, which may hold a webhook's URL.
        let report = |key: String, error: &toml::de::Error| {
            let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
            anyhow!("{}, line {line}: {key}{}", path.display(), reworded(error.message()))
        };
        let document = toml::Deserializer::parse(&text).map_err(|error| report(String::new(), &error))?;
        serde_path_to_error::deserialize(document).map_err(|error| report(format!("{}: ", error.path()), error.inner()))
    }
}

fn reworded(message: &str) -> String {
    match KEYS_OUTSIDE_TABLES.iter().find(|key| message.starts_with(&format!("unknown field `{key}`"))) {
        Some(key) => format!("`{key}` belongs to no table, so move it above the file's first line in [brackets]"),
        None => without_the_value(message),
    }
}

/// serde quotes a value of the wrong type, which may be a secret.
fn without_the_value(message: &str) -> String {
    match message.strip_prefix("invalid type: ").and_then(|rest| rest.rsplit_once(", expected ")) {
        Some((found, "a sequence")) => {
            format!("invalid type: {}, expected a list or [[tables]]", found.split(' ').next().unwrap_or_default())
        }
        Some((found, wanted)) => {
            format!("invalid type: {}, expected {wanted}", found.split(' ').next().unwrap_or_default())
        }
        None => message.to_owned(),
    }
}
