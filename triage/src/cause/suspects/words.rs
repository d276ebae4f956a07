//! The words that a failure or a builder shares with a commit.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Feature, features::Sign, location::is_common};

/// Adds to each commit's signs how rare in the range the `wanted` words are that it has `found`.
pub fn add_shared_words<'w>(
    signs: &mut [Vec<Sign>],
    feature: Feature,
    wanted: &BTreeSet<String>,
    found: impl Iterator<Item = &'w BTreeSet<String>>,
) {
    let found = found.collect_vec();
    let has = |theirs: &BTreeSet<String>, word: &String| theirs.iter().any(|other| are_alike(word, other));
    let rarities =
        wanted.iter().map(|word| (word, 1.0 / found.iter().filter(|theirs| has(theirs, word)).count() as f64));
    let rarities =
        rarities.filter(|(_, rarity)| rarity.is_finite()).sorted_by(|a, b| b.1.total_cmp(&a.1)).collect_vec();
    let sign = |theirs: &BTreeSet<String>| {
        let shared = rarities.iter().filter(|(word, _)| has(theirs, word)).collect_vec();
        let value = shared.iter().map(|(_, rarity)| rarity).sum::<f64>().min(3.0).sqrt();
        let rarest = shared.first()?.0;
        let subject = theirs.iter().find(|other| are_alike(rarest, other))?.clone();
        Some(Sign { feature, value, subject })
    };
    for (signs, theirs) in signs.iter_mut().zip(&found) {
        signs.extend(sign(theirs));
    }
}

/// `inline` and `inlining`, or `attr` and `attribute`.
fn are_alike(a: &str, b: &str) -> bool {
    let shared = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    a == b || shared >= 4 && shared + 1 >= a.len().min(b.len())
}

/// Lower-case words, split at punctuation and where the case changes.
pub fn words(text: &str) -> impl Iterator<Item = String> {
    let mut spaced = String::with_capacity(text.len() + 8);
    let letters = text.as_bytes();
    for (place, letter) in letters.iter().enumerate() {
        let follows_lower = place > 0 && !letters[place - 1].is_ascii_uppercase();
        let leads_lower = letters.get(place + 1).is_some_and(u8::is_ascii_lowercase);
        if letter.is_ascii_uppercase() && (follows_lower || leads_lower) {
            spaced.push(' ');
        }
        spaced.push(if letter.is_ascii_alphanumeric() { letter.to_ascii_lowercase().into() } else { ' ' });
    }
    let is_telling = |word: &&str| {
        word.len() > 2 && !is_common(word) && !["the", "and", "for", "with", "not", "add", "fix", "use"].contains(word)
    };
    spaced.split(' ').filter(is_telling).map(str::to_owned).collect_vec().into_iter()
}

pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').filter(|word| word.len() > 3)
}
