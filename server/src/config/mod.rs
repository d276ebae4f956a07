//! Settings, from flags, `FLEETWATCH_*` variables and the TOML file, in that order of priority.

mod database;
mod file;
mod groups;
mod mention;
mod secret;
mod source;
mod staging;
mod values;
mod webhook;

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use file::File;
use fleetwatch_triage::{Span, cause::Layout, logs::RuleSet};
use itertools::Itertools;
use reqwest::header::HeaderName;
use url::Url;

pub use database::Database;
pub use groups::{Groups, Team};
pub use mention::Mention;
pub use secret::{Secret, sign};
pub use source::Source;
pub use staging::Staging;
pub use values::{Address, Period, Rate};
pub use webhook::{ChatService, Digest, Webhook};

const SHORTEST_TOKEN: usize = 12;

/// The settings that can be given as flags or variables.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Options {
    /// A Buildbot to watch; repeat it for several [default: llvm=https://lab.llvm.org/buildbot]
    #[arg(
        long,
        global = true,
        value_name = "NAME=URL",
        env = "FLEETWATCH_SOURCE",
        value_delimiter = ',',
        hide_env_values = true
    )]
    pub source: Vec<Source>,
    /// An SQLite file or a postgres:// URL [default: fleetwatch.db]
    #[arg(long, global = true, value_name = "PATH|URL", env = "FLEETWATCH_DATABASE", hide_env_values = true)]
    pub database: Option<String>,
    /// Where to serve the dashboard [default: 127.0.0.1:3000]
    #[arg(long, global = true, value_name = "ADDR", env = "FLEETWATCH_LISTEN")]
    pub listen: Option<values::Address>,
    /// A TOML file with these settings, and with families, teams, webhooks and rules
    #[arg(long, global = true, value_name = "FILE", env = "FLEETWATCH_CONFIG")]
    pub config: Option<PathBuf>,
    /// The pause between two polls [default: 60s]
    #[arg(long, global = true, value_name = "TIME", env = "FLEETWATCH_POLL_EVERY")]
    pub poll_every: Option<Period>,
    /// How much history to fetch [default: 14d]
    #[arg(long, global = true, value_name = "TIME", env = "FLEETWATCH_BACKFILL")]
    pub backfill: Option<Period>,
    /// The most requests a second to each source [default: 5]
    #[arg(long, global = true, value_name = "N", env = "FLEETWATCH_REQUEST_RATE", allow_negative_numbers = true)]
    pub request_rate: Option<Rate>,
    /// How long to keep log excerpts [default: 90d]
    #[arg(long, global = true, value_name = "TIME", env = "FLEETWATCH_KEEP_EXCERPTS")]
    pub keep_excerpts: Option<Period>,
    /// The address that people use, with any path prefix: for links in pages and alerts
    #[arg(long, global = true, value_name = "URL", env = "FLEETWATCH_PUBLIC_URL")]
    pub public_url: Option<Url>,
    /// The header in which a trusted proxy names the person behind a request, such as X-Forwarded-User
    #[arg(long, global = true, value_name = "HEADER", env = "FLEETWATCH_NAME_HEADER")]
    pub name_header: Option<String>,
    /// Let whoever that header names read and write without the token
    #[arg(long, global = true, value_name = "BOOL", env = "FLEETWATCH_NAME_HEADER_SIGNS_IN", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub name_header_signs_in: Option<bool>,
    /// Serve a source that needs a password to visitors who have not signed in
    #[arg(long, global = true, value_name = "BOOL", env = "FLEETWATCH_PUBLIC", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub public: Option<bool>,
    /// A variable only, because other users can read a process's flags.
    #[arg(skip = std::env::var("FLEETWATCH_WRITE_TOKEN").ok().map(Secret::from))]
    pub write_token: Option<Secret>,
}

pub struct Config {
    pub sources: Vec<Source>,
    pub database: Database,
    pub listen: SocketAddr,
    pub poll_every: Duration,
    pub backfill: Span,
    pub request_rate: Rate,
    pub keep_excerpts: Span,
    pub public_url: Option<Url>,
    pub write_token: Option<Secret>,
    pub name_header: Option<HeaderName>,
    /// Whether whoever that header names may read and write without the token.
    pub name_header_signs_in: bool,
    /// Whether a source that needs a password is served to visitors who have not signed in.
    pub public: bool,
    pub groups: Groups,
    pub webhooks: Vec<Webhook>,
    pub rules: Arc<RuleSet>,
    pub layout: Layout,
    pub staging: Staging,
    /// Whether the sources are the built-in simulator.
    pub simulated: bool,
}

impl Config {
    pub fn load(options: Options) -> Result<Self> {
        let file = File::read(options.config.as_deref())?;
        let given = options.source.into_iter().map(|source| with_the_settings_in(&file.source, source)).collect();
        let sources = [given, file.source].into_iter().find(|sources| !sources.is_empty());
        let sources = sources.unwrap_or_else(|| vec![Source::llvm()]);
        unique("source", sources.iter().map(|source| source.name.as_str()))?;
        let layout = file.layout.with_teams(groups::team_paths(&file.team));
        let groups = Groups::new(file.family, file.team)?;
        groups.check(&sources)?;
        unique("webhook", file.webhook.iter().map(|webhook| webhook.name.as_str()))?;
        let webhooks = file.webhook.into_iter().map(|spec| {
            let name = spec.name.clone();
            spec.resolve(&groups, &sources).with_context(|| format!("webhook `{name}`"))
        });
        let name_header = options.name_header.or(file.name_header).map(|name| name.trim().parse()).transpose();
        let config = Self {
            name_header: name_header.ok().context("name_header must be a header's name, such as X-Forwarded-User")?,
            name_header_signs_in: options.name_header_signs_in.or(file.name_header_signs_in).unwrap_or_default(),
            public: options.public.or(file.public).unwrap_or_default(),
            webhooks: webhooks.collect::<Result<_>>()?,
            layout,
            sources,
            groups,
            database: Database::parse(options.database.or(file.database))?,
            listen: options.listen.or(file.listen).map_or(([127, 0, 0, 1], 3000).into(), |address| address.0),
            poll_every: options.poll_every.or(file.poll_every).map_or(Duration::from_secs(60), |period| period.0),
            backfill: options.backfill.or(file.backfill).map_or(Span::days(14), Period::span),
            request_rate: options.request_rate.or(file.request_rate).unwrap_or_default(),
            keep_excerpts: options.keep_excerpts.or(file.keep_excerpts).map_or(Span::days(90), Period::span),
            public_url: options.public_url.or(file.public_url),
            write_token: options.write_token.or(file.write_token),
            rules: Arc::new(RuleSet::new(file.rule, &file.disabled_rules)?),
            staging: file.staging,
            simulated: false,
        };
        config.check()?;
        Ok(config)
    }

    /// Only the rules and the layout, for `explain` and `backtest`, which must work where a webhook's variable is not set.
    pub fn rules(options: &Options) -> Result<(RuleSet, Layout)> {
        let file = File::read(options.config.as_deref())?;
        Ok((RuleSet::new(file.rule, &file.disabled_rules)?, file.layout.with_teams(groups::team_paths(&file.team))))
    }

    /// Only the database, for `backup`, likewise.
    pub fn database(options: &Options) -> Result<Database> {
        Database::parse(options.database.clone().or(File::read(options.config.as_deref())?.database))
    }

    fn check(&self) -> Result<()> {
        self.staging.check(&self.sources)?;
        let allowed = Duration::from_millis(10)..=Duration::from_secs(86_400);
        ensure!(allowed.contains(&self.poll_every), "poll_every (--poll-every) must be from 10ms to 24h");
        let token_length = self.write_token.as_ref().map_or(SHORTEST_TOKEN, |token| token.reveal().len());
        ensure!(token_length >= SHORTEST_TOKEN, "write_token must have at least {SHORTEST_TOKEN} characters");
        ensure!(
            !self.name_header_signs_in || self.name_header.is_some(),
            "name_header_signs_in needs name_header, the header in which the proxy names a person"
        );
        let is_plain = |url: &Url| {
            let path_is_plain = url.path().bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-_.~".contains(&byte));
            matches!(url.scheme(), "http" | "https") && path_is_plain && url.query().is_none()
        };
        ensure!(
            self.public_url.as_ref().is_none_or(is_plain),
            "public_url must be an http(s) URL with a plain path, such as https://example.org/fleet"
        );
        Ok(())
    }

    /// Whether every page needs a sign-in, because other machines could otherwise read a private master's logs.
    pub fn is_private(&self) -> bool {
        !self.public && !self.listen.ip().to_canonical().is_loopback() && self.sources.iter().any(Source::has_a_login)
    }

    /// What only a server needs.
    pub fn check_for_serving(&self) -> Result<()> {
        ensure!(
            !self.is_private() || self.write_token.is_some() || self.name_header_signs_in,
            "a source has a password, so its pages need a sign-in; set write_token or name_header_signs_in, or public = true to show them to everyone"
        );
        // Links in chat are made from `listen` where there is no `public_url`.
        ensure!(
            self.webhooks.is_empty() || self.public_url.is_some() || !self.listen.ip().is_unspecified(),
            "links in alerts would lead to http://{}, which nobody can open; set public_url to the address that people use",
            self.listen
        );
        Ok(())
    }

    /// The path under which the dashboard is reached: empty, or like `/fleet`.
    pub fn prefix(&self) -> &str {
        self.public_url.as_ref().map_or("", |url| url.path().trim_end_matches('/'))
    }

    /// What goes before a path in a link that is read elsewhere, such as in chat.
    pub fn origin(&self) -> String {
        self.public_url.as_ref().map_or(format!("http://{}", self.listen), |url| url.origin().ascii_serialization())
    }
}

/// A flag gives only a name and a URL, often to keep a password out of the file, so the file's other keys still apply.
fn with_the_settings_in(file: &[Source], given: Source) -> Source {
    match file.iter().find(|source| source.name == given.name) {
        Some(source) => Source { base: given.base, ..source.clone() },
        None => given,
    }
}

fn unique<'a>(what: &str, names: impl Iterator<Item = &'a str>) -> Result<()> {
    match names.duplicates().next() {
        Some(name) => bail!("{what} `{name}` is defined twice; each needs its own name"),
        None => Ok(()),
    }
}
