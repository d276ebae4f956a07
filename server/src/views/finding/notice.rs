//! A pasted llvm-ci comment, which leads to the answer for its commit and its build.

use std::sync::LazyLock;

use regex::Regex;

static BUILDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"failure\s+on\s+builder\s+`?([^\s`]+)").expect("a fixed pattern"));
static QUOTED_LOG: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"```|<details|Here is the relevant piece|\nStep \d+ \(").expect("a fixed pattern"));
/// The subject of GitHub's e-mail, as in `Re: [llvm/llvm-project] A title (PR #123)`.
static SUBJECT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)\[[\w.-]+/([\w.-]+)\].*?\(PR\s+#(\d{1,9})\)").expect("a fixed pattern"));
/// The header of a comment, as in `llvm-ci left a comment (llvm/llvm-project#123)`, or the address of the page.
static HEADER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)[\w.-]+/([\w.-]+)(?:#|/pull/|/commit/)([0-9a-fA-F]+)\b").expect("a fixed pattern")
});

pub struct Notice<'t> {
    pub builder: &'t str,
    /// All that comes before the log that it quotes.
    pub own_words: &'t str,
    /// All that comes before the comment itself.
    header: &'t str,
}

impl<'t> Notice<'t> {
    pub fn find(text: &'t str) -> Option<Self> {
        let found = BUILDER.captures(text)?;
        let whole = found.get(0)?;
        let end = QUOTED_LOG.find_at(text, whole.end()).map_or(text.len(), |log| log.start());
        Some(Self { builder: found.get(1)?.as_str(), own_words: &text[..end], header: &text[..whole.start()] })
    }

    /// The repository's name, and the pull request's number or the commit's hash, that it was posted on.
    pub fn posted_on(&self) -> Option<(&'t str, &'t str)> {
        let found = SUBJECT
            .captures(self.header)
            .or_else(|| HEADER.captures(self.header))
            .or_else(|| HEADER.captures(self.own_words))?;
        Some((found.get(1)?.as_str(), found.get(2)?.as_str()))
    }
}
