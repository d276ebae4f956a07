//! Finds the words without which a pattern cannot match, so that most lines never meet a regex.

use itertools::Itertools;
use regex_syntax::hir::{Hir, HirKind};

use super::word_search::SHORTEST_WORD;

/// A word of this length is rare enough.
const LONG_WORD: usize = 10;
const MOST_SPELLINGS: usize = 64;

pub type Words = Vec<Vec<u8>>;

/// The ways that a match can begin.
struct Spellings {
    words: Words,
    /// Whether each word is all of a match, so that what follows in the pattern can be added to it.
    are_whole: bool,
}

/// Every match of `pattern` contains one of the returned strings. `None` if nothing is certain.
pub fn required(pattern: &Hir) -> Option<Words> {
    match pattern.kind() {
        HirKind::Literal(literal) => Some(vec![literal.0.to_vec()]),
        HirKind::Capture(group) => required(&group.sub),
        HirKind::Repetition(repeat) if repeat.min > 0 => {
            let times = if matches!(repeat.sub.kind(), HirKind::Literal(_)) { repeat.min } else { 1 };
            Some(required(&repeat.sub)?.iter().map(|word| word.repeat(times as usize)).collect())
        }
        HirKind::Alternation(choices) => Some(choices.iter().map(required).collect::<Option<Vec<_>>>()?.concat()),
        HirKind::Concat(parts) => {
            let of_one_part = parts.iter().filter_map(required);
            let of_several = (0..parts.len()).filter_map(|start| Some(spellings(&parts[start..])?.words));
            let options = of_one_part.chain(of_several).filter(|words| shortest(words) > 0);
            options.min_by_key(|words| (shortest(words) < SHORTEST_WORD, commonness(words)))
        }
        _ => None,
    }
}

/// A guess at how many lines have one of `words`. Paths and flags are mostly lower case, so other bytes are rarer.
fn commonness(words: &Words) -> u64 {
    let rarity = |word: &Vec<u8>| word.iter().map(|byte| if byte.is_ascii_lowercase() { 2 } else { 3 }).sum::<u32>();
    words.iter().map(|word| 1 << 40_u32.saturating_sub(rarity(word))).sum()
}

/// Of `parts` in a row.
fn spellings(parts: &[Hir]) -> Option<Spellings> {
    let mut words = vec![Vec::new()];
    for part in parts.iter().filter(|part| !matches!(part.kind(), HirKind::Empty | HirKind::Look(_))) {
        let endings = if shortest(&words) < LONG_WORD { spellings_of_one(part) } else { None };
        let Some(endings) = endings else {
            return (shortest(&words) > 0).then_some(Spellings { words, are_whole: false });
        };
        if words.len() * endings.words.len() > MOST_SPELLINGS {
            return None;
        }
        words = words.iter().cartesian_product(&endings.words).map(|(word, end)| [&word[..], end].concat()).collect();
        if !endings.are_whole {
            return Some(Spellings { words, are_whole: false });
        }
    }
    Some(Spellings { words, are_whole: true })
}

fn spellings_of_one(part: &Hir) -> Option<Spellings> {
    let of = |inner: &Hir| spellings(std::slice::from_ref(inner));
    match part.kind() {
        HirKind::Literal(literal) => Some(Spellings { words: vec![literal.0.to_vec()], are_whole: true }),
        HirKind::Concat(inner) => spellings(inner),
        HirKind::Alternation(choices) => {
            let each: Vec<Spellings> = choices.iter().map(of).collect::<Option<_>>()?;
            let are_whole = each.iter().all(|choice| choice.are_whole);
            Some(Spellings { words: each.into_iter().flat_map(|choice| choice.words).collect(), are_whole })
        }
        HirKind::Repetition(repeat) if repeat.min > 0 => Some(Spellings { are_whole: false, ..of(&repeat.sub)? }),
        HirKind::Repetition(repeat) if repeat.max == Some(1) => {
            let mut optional = of(&repeat.sub)?;
            optional.words.push(Vec::new());
            Some(optional)
        }
        _ => None,
    }
}

pub fn shortest(words: &[Vec<u8>]) -> usize {
    words.iter().map(Vec::len).min().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    #[test]
    fn picks_the_rarest_certain_words() {
        let words = |pattern| {
            super::required(&regex_syntax::parse(pattern).unwrap())
                .map(|words| words.into_iter().map(|word| String::from_utf8(word).unwrap()).collect::<Vec<_>>())
        };
        assert_eq!(words(r"a\d+(?:disk full|no space)").unwrap(), ["disk full", "no space"]);
        assert_eq!(words(r"\w(?:error|fatal) ?: ").unwrap(), ["error : ", "error: ", "fatal : ", "fatal: "]);
        assert_eq!(words(r"\*{3}").unwrap(), ["***"]);
        assert_eq!(words(r"^_+ test\w* ___+$").unwrap(), [" ___"]);
        assert_eq!(words(r"(?:maybe)?\d|certain"), None);
    }
}
