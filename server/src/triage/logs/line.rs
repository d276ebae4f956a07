//! Takes off what a terminal, a CI system or lit wrapped around a tool's own words.

use std::{borrow::Cow, sync::LazyLock};

use regex::bytes::Regex;

use crate::facts::scrub;

/// Rules see this much of a line. Buildbot itself splits lines at 4096 characters.
pub const LONGEST_LINE: usize = 8192;
/// An excerpt keeps this many characters of a line.
const LONGEST_KEPT: usize = 2000;

static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    let timestamp = r"\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?\]? {0,2}";
    let job = r"\d+>|[a-z][\w.-]*> |##\[error\]";
    Regex::new(&format!(r"(?-u)^(?:> )*(?:{timestamp})?(?:{job})?(?:# \|(?: |$))?")).expect("a fixed pattern")
});

/// Whether a line only reports progress or a test that did not fail: nearly all of a log.
pub fn is_routine(line: &[u8]) -> bool {
    match line {
        [b'0'..=b'9', ..] => line.iter().take(40).position(|byte| *byte == b' ').is_some_and(|end| {
            // A quick look past a timestamp. Any other prefix is left to `without_prefix`.
            let is_timestamp = line.get(2) == Some(&b':') || line.get(10) == Some(&b'T') && line.get(13) == Some(&b':');
            is_timestamp && !line[end + 1..].first().is_some_and(u8::is_ascii_digit) && is_routine(&line[end + 1..])
        }),
        [b'[', b' ' | b'0'..=b'9', rest @ ..] => {
            let counter = rest.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'/' | b' ' | b'%')).count();
            let action = &rest[counter..];
            ["] Building", "] Linking", "] Generating", "] Creating", "] Built", "] Copying"]
                .iter()
                .any(|verb| action.starts_with(verb.as_bytes()))
        }
        [b'P', b'A', b'S', b'S', b':', b' ', ..] | [b'-', b'-', b' ', ..] => true,
        [b'X' | b'U' | b'S' | b'F', ..] => ["XFAIL: ", "UNSUPPORTED: ", "SKIPPED: ", "FLAKYPASS: "]
            .iter()
            .any(|start| line.starts_with(start.as_bytes())),
        _ => false,
    }
}

/// The line without colour codes or no-break spaces, and no longer than rules look.
pub fn uncoloured(line: &[u8]) -> Cow<'_, [u8]> {
    let line = &line[..line.len().min(LONGEST_LINE)];
    // 0xC2 begins a no-break space, which text copied from a web page has.
    match memchr::memchr2(0x1b, 0xc2, line) {
        Some(_) => String::from_utf8_lossy(&anstream::adapter::strip_bytes(line).into_vec())
            .replace('\u{a0}', " ")
            .into_bytes()
            .into(),
        None => line.into(),
    }
}

pub fn without_prefix(line: &[u8]) -> &[u8] {
    line[PREFIX.find(line).map_or(0, |prefix| prefix.end())..].trim_ascii()
}

/// The line as it may be stored and shown.
pub fn presentable(line: &[u8]) -> String {
    fleetwatch_app::text::shorten(&scrub(String::from_utf8_lossy(&uncoloured(line)).trim_end()), LONGEST_KEPT)
}
