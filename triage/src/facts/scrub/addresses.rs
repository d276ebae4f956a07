//! E-mail addresses, which look much like logins, symbol versions and file names.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::pattern;

const ADDRESS: &str = r"([a-z0-9_.%+\[\]-]+)(?:@|%40)(?:[a-z0-9-]+\.)+([a-z]{2,})\b";
/// Besides the two-letter ones of countries.
const MAIL_DOMAINS: [&str; 10] = ["com", "org", "net", "edu", "gov", "mil", "info", "dev", "name", "email"];
const FILE_TYPES: [&str; 7] = ["so", "py", "sh", "js", "ll", "cc", "rs"];

static IN_A_LOG: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"(://|[/\\])?{ADDRESS}([:/])?")));
static OF_A_PERSON: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r" ?[<(]?{ADDRESS}[>)]?")));
static LOGIN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:ssh|sftp|scp|rsync)\b"));

/// For a person's name.
pub fn without_addresses(text: &str) -> String {
    OF_A_PERSON.replace_all(text, "").into_owned()
}

/// The part before the `@` of each address in a log. The domain stays, since it may be a host that matters.
pub fn mailboxes_in(text: &str) -> Vec<Range<usize>> {
    if !text.contains('@') && !text.contains("%40") {
        return Vec::new();
    }
    let mailboxes = IN_A_LOG.captures_iter(text).filter_map(|found| {
        let domain = found[3].to_lowercase();
        let takes_mail =
            MAIL_DOMAINS.contains(&domain.as_str()) || domain.len() == 2 && !FILE_TYPES.contains(&domain.as_str());
        let is_in_a_path = found.get(1).is_some() || found.get(4).is_some();
        let mailbox = found.get(2)?;
        let is_a_login = ["git", "root"].contains(&mailbox.as_str()) || LOGIN.is_match(&text[..mailbox.start()]);
        // A bracket that is not closed before the `@` is a test's, and not part of a name such as `ci[bot]`.
        let start = mailbox
            .as_str()
            .rfind('[')
            .filter(|open| !mailbox.as_str()[*open..].contains(']'))
            .map_or(0, |open| open + 1);
        let is_masked = text[..mailbox.start()].ends_with('*');
        (takes_mail && !is_in_a_path && !is_a_login && !is_masked).then(|| mailbox.start() + start..mailbox.end())
    });
    mailboxes.collect()
}
