//! Addresses in Buildbot's own web UI.

use std::sync::LazyLock;

use fleetwatch_triage::facts::Log;
use regex::Regex;
use url::form_urlencoded::byte_serialize;

use crate::config::Source;

static BUILD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)(https?://[!-~]*?)/?(?:#|api/v2)?/builders/([\w.%+-]+)(?:/builds/(\d+))?")
        .expect("a fixed pattern")
});

/// Makes links into one master's UI.
pub struct Site(String);

/// A link to a build or a builder, found in some text.
#[derive(Debug, PartialEq)]
pub struct BuildLink {
    pub source: Source,
    pub builder: LinkedBuilder,
    pub number: Option<u32>,
}

#[derive(Debug, PartialEq)]
pub enum LinkedBuilder {
    Id(u32),
    Name(String),
}

impl Site {
    pub fn of(source: &Source) -> Self {
        Self(source.home())
    }

    pub fn builder(&self, builder: u32) -> String {
        format!("{}#/builders/{builder}", self.0)
    }

    pub fn worker(&self, worker: u32) -> String {
        format!("{}#/workers/{worker}", self.0)
    }

    pub fn build(&self, builder: u32, number: u32) -> String {
        format!("{}/builds/{number}", self.builder(builder))
    }

    pub fn log(&self, builder: u32, number: u32, log: &Log) -> String {
        let slug: String = byte_serialize(log.slug.as_bytes()).collect();
        format!("{}/steps/{}/logs/{slug}", self.build(builder, number), log.step)
    }
}

impl BuildLink {
    pub fn find(text: &str) -> Option<Self> {
        let found = BUILD.captures(text)?;
        let name =
            || LinkedBuilder::Name(percent_encoding::percent_decode_str(&found[2]).decode_utf8_lossy().into_owned());
        Some(Self {
            source: Source::new("buildbot", &found[1]).ok()?,
            builder: found[2].parse().map_or_else(|_| name(), LinkedBuilder::Id),
            number: found.get(3).and_then(|number| number.as_str().parse().ok()),
        })
    }
}

impl LinkedBuilder {
    pub fn is(&self, id: Option<u32>, name: &str) -> bool {
        match self {
            Self::Id(own) => Some(*own) == id,
            Self::Name(own) => own == name,
        }
    }
}
