//! Guesses from the words that ended a build whether its machine is at fault, for errors that no rule knows as such.

use std::{collections::BTreeSet, sync::LazyLock};

use foldhash::HashMap;
use itertools::Itertools;

use super::{LAST_LINES, RuleSet, last_lines::is_telling, line::is_routine, prefix::Prefix};
use crate::{Finding, facts::Excerpt};

/// Written by `examples/fit_wording.rs`: a weight, a tab and a term on each line.
static WEIGHTS: LazyLock<HashMap<&str, f64>> = LazyLock::new(|| {
    let lines = include_str!("../../data/wording.tsv").lines().filter_map(|line| line.split_once('\t'));
    lines.filter_map(|(weight, term)| Some((term, weight.parse().ok()?))).collect()
});

/// The probability from which the wording counts as a sign of trouble with the machine.
pub const MACHINE_FROM: f64 = 0.6;
/// Most failures that no rule puts down to the machine are not its fault.
const PRIOR: f64 = -0.7;
const FEWEST_TERMS: usize = 9;
const FINDINGS_READ: usize = 4;
/// A line that ends in a colon, as CMake's errors do, has its message in so many lines below.
const MESSAGE_LINES: u64 = 4;
/// These tell only how much a tool writes in sentences.
const FILLERS: [&str; 24] = [
    "the", "an", "is", "are", "was", "were", "be", "been", "has", "have", "it", "its", "this", "that", "to", "of",
    "in", "on", "for", "by", "with", "and", "or", "did",
];
const SYSTEM_FOLDERS: [&str; 9] =
    ["/usr/", "/opt/", "/dev/", "/proc/", "/var/", "/etc/", "/lib/", "/bin/", "/library/"];

/// The words, and pairs of words, of the first findings.
pub fn terms(findings: &[Finding], excerpt: &Excerpt, prefix: &Prefix, rules: &RuleSet) -> BTreeSet<String> {
    let mut terms = BTreeSet::new();
    let says_something = |finding: &&Finding| finding.rule != LAST_LINES || is_telling(&finding.text, rules);
    for finding in findings.iter().take(FINDINGS_READ).filter(says_something) {
        add_terms(&finding.text, &mut terms);
    }
    if let Some(first) = findings.first().filter(|first| first.text.ends_with(':')) {
        let below =
            excerpt.0.iter().filter(|(number, _)| (first.line + 1..=first.line + MESSAGE_LINES).contains(number));
        for line in below.map(|(_, line)| prefix.strip(line.as_bytes())).filter(|line| !is_routine(line)) {
            add_terms(&String::from_utf8_lossy(line), &mut terms);
        }
    }
    terms
}

fn add_terms(text: &str, terms: &mut BTreeSet<String>) {
    let text = text.to_lowercase();
    let words = text.split_whitespace().flat_map(words_in).filter(|word| !FILLERS.contains(word)).collect_vec();
    terms.extend(words.iter().tuple_windows().map(|(first, second)| format!("{first} {second}")));
    terms.extend(words.into_iter().map(str::to_owned));
}

/// Of a path or an address, only its sort counts.
fn words_in(token: &str) -> Vec<&str> {
    let bare = token.trim_start_matches(['\'', '"', '`', '(']);
    if bare.contains("://") {
        vec!["<url>"]
    } else if SYSTEM_FOLDERS.iter().any(|folder| bare.starts_with(folder)) {
        vec!["<system-path>"]
    } else if bare.contains(['/', '\\']) {
        vec!["<path>"]
    } else {
        let parts = bare.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        parts.filter(|word| word.len() > 1 && word.bytes().all(|letter| letter.is_ascii_lowercase())).collect()
    }
}

/// What each of so many terms counts for, so that neither a long message nor one word alone is sure.
pub fn term_value(terms: usize) -> f64 {
    (terms.max(FEWEST_TERMS) as f64).sqrt().recip()
}

/// That the machine is at fault, by a logistic regression with these weights.
pub fn probability(terms: &BTreeSet<String>, weight: impl Fn(&str) -> f64) -> f64 {
    let score = PRIOR + term_value(terms.len()) * terms.iter().map(|term| weight(term)).sum::<f64>();
    (1.0 + (-score).exp()).recip()
}

pub fn sounds_like_the_machine(terms: &BTreeSet<String>) -> bool {
    probability(terms, |term| WEIGHTS.get(term).copied().unwrap_or_default()) >= MACHINE_FROM
}
