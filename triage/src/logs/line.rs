//! What can be told of a line on its own, without a rule.

use std::{borrow::Cow, sync::LazyLock};

use regex::bytes::Regex;

use super::prefix::Prefix;
use crate::{facts::scrub, text::shorten};

/// Rules see this much of a line. Buildbot itself splits lines at 4096 characters.
pub const LONGEST_LINE: usize = 8192;
/// An excerpt keeps this many characters of a line, and a finding so many.
const LONGEST_KEPT: usize = 2000;
const LONGEST_FINDING: usize = 400;

/// Buildkite's time stamps, which end unlike a terminal's escapes, and colour codes that were spelled out.
static ODD_ESCAPE: LazyLock<Regex> = LazyLock::new(|| fixed(r"\x1b_bk;[^\x07]*\x07|\^\[\[[0-9;]*m"));
static ERROR_LABEL: LazyLock<Regex> =
    LazyLock::new(|| fixed(r"(?i:\b(?:error|fatal)\b)|\w(?:Error|Exception)\b|^E: |ERR!|_ERROR_"));
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    let words = "fail(?:s|ed|ure|ing)?|cannot|can't|couldn't|could not|unable|abort(?:ed|ing)?|not found|no such|\
                 denied|killed|missing|illegal|invalid|unexpected|unknown|disabled|timed out|mismatch|not supported|unmet";
    fixed(&format!(r"(?i)\b(?:{words})\b"))
});

pub fn fixed(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("a fixed pattern")
}

/// Whether a line only reports progress or a test that did not fail: nearly all of a log.
pub fn is_routine(line: &[u8]) -> bool {
    let starts_with = |starts: &[&str]| starts.iter().any(|start| line.starts_with(start.as_bytes()));
    match line {
        [b'0'..=b'9', ..] => line.iter().take(40).position(|byte| *byte == b' ').is_some_and(|end| {
            // A quick look past a timestamp. Any other prefix is left to `Prefix`.
            let is_timestamp = line.get(2) == Some(&b':') || line.get(10) == Some(&b'T') && line.get(13) == Some(&b':');
            is_timestamp && !line[end + 1..].first().is_some_and(u8::is_ascii_digit) && is_routine(&line[end + 1..])
        }),
        [b'[', b' ' | b'0'..=b'9', rest @ ..] => {
            let counter = rest.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'/' | b' ' | b'%')).count();
            let action = &rest[counter..];
            [
                "] Building",
                "] Linking",
                "] Generating",
                "] Creating",
                "] Built",
                "] Copying",
                "] Scanning",
                "] Compiling",
            ]
            .iter()
            .any(|verb| action.starts_with(verb.as_bytes()))
        }
        [b'P', b'A', b'S', b'S', b':', b' ', ..] | [b'o', b'k', b' ', b'0'..=b'9', ..] => true,
        [b'-', b'-', b' ', ..] => !line.starts_with(b"-- Configuring incomplete"),
        [b'X' | b'U' | b'S' | b'F', ..] => starts_with(&["XFAIL: ", "UNSUPPORTED: ", "SKIPPED: ", "FLAKYPASS: "]),
        [b'T', ..] => starts_with(&["TEST-PASS ", "TEST-OK ", "TEST-KNOWN-FAIL ", "TEST-START "]),
        [b'c', ..] => line.starts_with(b"checking ") && !line.windows(7).any(|word| word == b"error: "),
        _ => false,
    }
}

/// Whether a line of an excerpt only reports progress.
pub fn is_progress(line: &str) -> bool {
    is_routine(Prefix::default().strip(line.as_bytes()).trim_ascii())
}

/// Whether it is a shell's echo of the command that it is about to run.
pub fn is_command(text: &[u8]) -> bool {
    text.starts_with(b"+ ") || text.starts_with(b"++ ") || text.starts_with(b"$ ")
}

/// Whether it calls itself an error.
pub fn has_error_label(text: &str) -> bool {
    ERROR_LABEL.is_match(text.as_bytes())
}

/// Whether it says in any words that something went wrong.
pub fn is_complaint(text: &str) -> bool {
    has_error_label(text) || COMPLAINT.is_match(text.as_bytes())
}

/// The line without colour codes or no-break spaces, and no longer than rules look.
pub fn uncoloured(line: &[u8]) -> Cow<'_, [u8]> {
    let line = &line[..line.len().min(LONGEST_LINE)];
    // 0xC2 begins a no-break space, which text copied from a web page has.
    if memchr::memchr3(0x1b, 0xc2, b'^', line).is_none() {
        return line.into();
    }
    let plain = anstream::adapter::strip_bytes(&ODD_ESCAPE.replace_all(line, &b""[..])).into_vec();
    String::from_utf8_lossy(&plain).replace('\u{a0}', " ").into_bytes().into()
}

/// The line as an excerpt stores and shows it.
pub fn presentable(line: &[u8]) -> String {
    shorten(&scrub(String::from_utf8_lossy(&uncoloured(line)).trim_end()), LONGEST_KEPT)
}

/// Text from an uncoloured line, as a finding quotes it.
pub fn quoted(text: &[u8]) -> String {
    shorten(scrub(&String::from_utf8_lossy(text)).trim(), LONGEST_FINDING)
}
