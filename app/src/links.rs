//! Every address on the site, under whatever path prefix it is served.

use std::{
    fmt::Display,
    hash::{DefaultHasher, Hash, Hasher},
    sync::LazyLock,
};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{IncidentId, Window};

pub const STYLESHEET: &str = concat!(
    include_str!("../../style/theme.css"),
    include_str!("../../style/pages.css"),
    include_str!("../../style/wall.css"),
);
pub const SCRIPT: &str = include_str!("../../style/live.js");
pub const ICON: &str = include_str!("../../style/icon.svg");

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Changes with the assets, so that browsers may cache them for ever.
static ASSET_VERSION: LazyLock<u32> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    (STYLESHEET, SCRIPT, ICON).hash(&mut hasher);
    hasher.finish() as u32
});

#[derive(Clone, Copy, Debug)]
pub struct Links<'a> {
    /// Empty, or like `/fleet`.
    pub prefix: &'a str,
}

/// The URL if it is http(s), and so safe to link to.
pub fn web_url(text: &str) -> Option<String> {
    url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")).map(String::from)
}

/// The first web address in a person's words.
pub fn first_link(text: &str) -> Option<String> {
    linkify::LinkFinder::new().links(text).find_map(|link| web_url(link.as_str()))
}

fn encoded(text: &str) -> impl Display {
    utf8_percent_encode(text, RESERVED)
}

impl Links<'_> {
    /// A path that has no outside text in it.
    pub fn to(self, path: impl Display) -> String {
        format!("{}{path}", self.prefix)
    }

    pub fn asset(self, name: &str) -> String {
        self.to(format_args!("/assets/{name}?v={:x}", *ASSET_VERSION))
    }

    pub fn overview(self) -> String {
        self.to("/")
    }

    pub fn overview_of_branch(self, branch: &str) -> String {
        self.to(format_args!("/?branch={}", encoded(branch)))
    }

    pub fn flakes(self) -> String {
        self.to("/flakes")
    }

    pub fn wall(self, parameter: &str, value: &str) -> String {
        self.to(format_args!("/wall?{parameter}={}", encoded(value)))
    }

    pub fn grid(self, parameter: &str, value: &str) -> String {
        self.to(format_args!("/commits?{parameter}={}", encoded(value)))
    }

    pub fn workers(self, parameter: &str, value: &str) -> String {
        self.to(format_args!("/workers?{parameter}={}", encoded(value)))
    }

    pub fn digest(self, webhook: &str, window: Window) -> String {
        self.to(format_args!("/report?window={window}&webhook={}#digest", encoded(webhook)))
    }

    /// The form for a builder's or a worker's silence.
    pub fn silence(self, sort: &str, source: &str, name: &str) -> String {
        self.to(format_args!("/silences?target={sort}:{source}/{}", encoded(name)))
    }

    pub fn test_silence(self, name: &str) -> String {
        self.to(format_args!("/silences?target=test:{}", encoded(name)))
    }

    pub fn test(self, name: &str) -> String {
        self.to(format_args!("/tests/{}", encoded(name)))
    }

    pub fn team(self, name: &str) -> String {
        self.to(format_args!("/teams/{}", encoded(name)))
    }

    pub fn family(self, name: &str) -> String {
        self.to(format_args!("/families/{}", encoded(name)))
    }

    pub fn builder(self, source: &str, name: &str) -> String {
        self.to(format_args!("/builders/{source}/{}", encoded(name)))
    }

    pub fn worker(self, source: &str, name: &str) -> String {
        self.to(format_args!("/workers/{source}/{}", encoded(name)))
    }

    pub fn incident(self, id: IncidentId) -> String {
        self.to(format_args!("/incidents/{id}"))
    }

    pub fn commit(self, revision: &str) -> String {
        self.to(format_args!("/commits/{}", encoded(revision)))
    }

    pub fn search(self, text: &str) -> String {
        self.to(format_args!("/search?q={}", encoded(text)))
    }
}
