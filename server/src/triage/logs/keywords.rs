//! Finds the words without which a pattern cannot match, so that most lines never meet a regex.

use regex_syntax::hir::{Hir, HirKind};

/// Every match of `pattern` contains one of the returned strings. `None` if nothing is certain.
pub fn required(pattern: &Hir) -> Option<Vec<Vec<u8>>> {
    match pattern.kind() {
        HirKind::Literal(literal) => Some(vec![literal.0.to_vec()]),
        HirKind::Capture(group) => required(&group.sub),
        HirKind::Repetition(repeat) if repeat.min > 0 => {
            let times = if matches!(repeat.sub.kind(), HirKind::Literal(_)) { repeat.min } else { 1 };
            Some(required(&repeat.sub)?.iter().map(|word| word.repeat(times as usize)).collect())
        }
        HirKind::Alternation(choices) => Some(choices.iter().map(required).collect::<Option<Vec<_>>>()?.concat()),
        HirKind::Concat(parts) => {
            parts.iter().filter_map(required).max_by_key(|words| words.iter().map(Vec::len).min())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn picks_the_longest_certain_words() {
        let words = |pattern| {
            super::required(&regex_syntax::parse(pattern).unwrap())
                .map(|words| words.into_iter().map(|word| String::from_utf8(word).unwrap()).collect::<Vec<_>>())
        };
        assert_eq!(words(r"a\d+(?:disk full|no space)").unwrap(), ["disk full", "no space"]);
        assert_eq!(words(r"\*{3}").unwrap(), ["***"]);
        assert_eq!(words(r"(?:maybe)?\d|certain"), None);
    }
}
