//! Makes outside text fit to store: no credentials, no e-mail addresses and no NUL.

mod addresses;
mod credentials;
#[cfg(test)]
mod tests;
mod values;

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use regex::Regex;
use sha2::{Digest, Sha256};

pub use addresses::without_addresses;

const MASK: &str = "***";

/// The parameters of a pytest case, which are part of its name.
static TEST_PARAMETERS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:::|\btest_)[A-Za-z0-9_]*\[[^\]]*\]"));

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i){}", text.replace(r"\b", r"(?-u:\b)"))).expect("a fixed pattern")
}

/// For logs. NUL goes too, because PostgreSQL refuses it.
pub fn scrub(text: &str) -> String {
    let text = text.replace('\0', "");
    let text = mask(&text);
    hidden(&text, addresses::mailboxes_in(&text)).into_owned()
}

/// The text with `***` in place of each credential.
pub fn mask(text: &str) -> Cow<'_, str> {
    hidden(text, credentials::find(text))
}

fn hidden(text: &str, mut secrets: Vec<Range<usize>>) -> Cow<'_, str> {
    if secrets.is_empty() {
        return text.into();
    }
    secrets.sort_by_key(|secret| secret.start);
    let mut shown = String::new();
    let mut done = 0;
    for mut secret in secrets {
        let name = TEST_PARAMETERS.find_iter(text).find(|name| name.range().contains(&secret.start));
        if let Some(name) = name {
            secret.end = secret.end.min(name.end() - 1);
        }
        if secret.start >= done {
            shown += &text[done..secret.start];
            shown += MASK;
            // Two cases must stay two tests. Two bytes of a hash are too few to give a secret away.
            if name.is_some() {
                shown.extend(Sha256::digest(&text[secret.clone()])[..2].iter().map(|byte| format!("{byte:02x}")));
            }
        }
        done = done.max(secret.end);
    }
    (shown + &text[done..]).into()
}
