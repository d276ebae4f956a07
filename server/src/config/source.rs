//! A Buildbot master to watch.

use std::str::FromStr;

use fleetwatch_triage::{Patterns, Word, experiments::Mode, facts::BranchSettings};
use serde::Deserialize;
use url::Url;

use super::secret::url_with_password;

const REBUILDS_A_DAY: usize = 20;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "SourceSpec")]
pub struct Source {
    pub name: String,
    /// The master's front page, ending in a slash.
    pub base: Url,
    pub branches: BranchSettings,
    /// `None` to watch every builder.
    pub builders: Option<Patterns>,
    /// Who may start builds on it.
    pub rebuilds: Mode,
    pub rebuilds_a_day: usize,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[source]] table with a name and a url")]
struct SourceSpec {
    name: String,
    url: String,
    branch: Option<String>,
    branches: Option<Patterns>,
    builders: Option<Patterns>,
    rebuilds: Option<Word<Mode>>,
    rebuilds_a_day: Option<usize>,
}

impl Source {
    pub fn llvm() -> Self {
        Self::new("llvm", "https://lab.llvm.org/buildbot").expect("a fixed URL")
    }

    /// Takes the URL as people paste it: with a `#/builders` route, an `/api/v2` path or neither.
    pub fn new(name: &str, url: &str) -> Result<Self, String> {
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
        if !name.starts_with(|letter: char| letter.is_ascii_alphanumeric()) || !name.chars().all(is_plain) {
            return Err("a source's name is letters, digits, `-`, `_` and `.`, as in staging=URL".to_owned());
        }
        if !["http://", "https://"].iter().any(|scheme| url.trim().to_lowercase().starts_with(scheme)) {
            return Err(format!("the URL of source `{name}` must begin with http:// or https://"));
        }
        let mut base = url_with_password(url).map_err(|why| format!("the URL of source `{name}` {why}"))?;
        let path = format!("{}/", base.path());
        let root = path.split("/api/v2/").next().unwrap_or_default().trim_end_matches('/');
        base.set_path(&format!("{root}/"));
        base.set_query(None);
        base.set_fragment(None);
        Ok(Self {
            name: name.to_owned(),
            base,
            branches: BranchSettings::default(),
            builders: None,
            rebuilds: Mode::Off,
            rebuilds_a_day: REBUILDS_A_DAY,
        })
    }

    pub fn has_a_login(&self) -> bool {
        !self.base.username().is_empty() || self.base.password().is_some()
    }

    pub fn watches_builder(&self, name: &str) -> bool {
        self.builders.as_ref().is_none_or(|patterns| patterns.matches(name))
    }

    /// The front page without any password, for people to open.
    pub fn home(&self) -> String {
        format!("{}{}", self.base.origin().ascii_serialization(), self.base.path())
    }
}

impl FromStr for Source {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, url) =
            text.split_once('=').ok_or("a source is NAME=URL, as in staging=https://lab.llvm.org/staging")?;
        Self::new(name.trim(), url)
    }
}

impl TryFrom<SourceSpec> for Source {
    type Error = String;

    fn try_from(spec: SourceSpec) -> Result<Self, String> {
        let main = spec.branch.as_deref().map(str::trim);
        if main.is_some_and(|name| name.is_empty() || name.contains(['*', '?', ' '])) {
            return Err("`branch` is the name of the one main branch; patterns for others go in `branches`".to_owned());
        }
        if spec.builders.as_ref().is_some_and(Patterns::is_empty) {
            return Err(
                "`builders` is empty, so nothing would be watched; leave it out to watch every builder".to_owned()
            );
        }
        let branches = BranchSettings { main: main.map(Into::into), others: spec.branches };
        Ok(Self {
            branches,
            builders: spec.builders,
            rebuilds: spec.rebuilds.map(|Word(mode)| mode).unwrap_or_default(),
            rebuilds_a_day: spec.rebuilds_a_day.unwrap_or(REBUILDS_A_DAY),
            ..Self::new(&spec.name, &spec.url)?
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_works_as_people_paste_it() {
        for tail in ["", "/", "/api/v2", "/api/v2/", "/api/v2/builders?limit=1", "/#/builders", "#/builders/3/builds/9"]
        {
            let source: Source = format!("a=https://user:word@example.org/bb{tail}").parse().unwrap();
            assert_eq!(source.home(), "https://example.org/bb/", "{tail}");
        }
    }
}
