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
            let joined = (0..parts.len()).filter_map(|start| spellings(&parts[start..]).map(|(words, _)| words));
            parts
                .iter()
                .filter_map(required)
                .chain(joined)
                .filter(|words| shortest(words) > 0)
                .max_by_key(|words| shortest(words))
        }
        _ => None,
    }
}

/// Each way that a match of `parts` can begin, and whether those are whole matches.
fn spellings(parts: &[Hir]) -> Option<(Vec<Vec<u8>>, bool)> {
    let mut words = vec![Vec::new()];
    for part in parts {
        let next = match part.kind() {
            HirKind::Literal(literal) => Some((vec![literal.0.to_vec()], true)),
            HirKind::Empty | HirKind::Look(_) => continue,
            HirKind::Concat(inner) => spellings(inner),
            HirKind::Alternation(choices) => {
                let each =
                    choices.iter().map(|choice| spellings(std::slice::from_ref(choice))).collect::<Option<Vec<_>>>();
                each.map(|each| {
                    (each.iter().flat_map(|(words, _)| words.clone()).collect(), each.iter().all(|(_, whole)| *whole))
                })
            }
            HirKind::Repetition(repeat) if (repeat.min, repeat.max) == (0, Some(1)) => {
                spellings(std::slice::from_ref(&repeat.sub))
                    .map(|(words, whole)| ([words, vec![Vec::new()]].concat(), whole))
            }
            _ => None,
        };
        // Words that are already long are rare enough.
        let Some((endings, whole)) = next.filter(|_| shortest(&words) < 10) else {
            return Some((words, false)).filter(|(words, _)| shortest(words) > 0);
        };
        words = words
            .iter()
            .flat_map(|word| endings.iter().map(move |ending| [&word[..], ending].concat()))
            .take(64 + 1)
            .collect();
        if words.len() > 64 {
            return None;
        }
        if !whole {
            return Some((words, false));
        }
    }
    Some((words, true))
}

pub fn shortest(words: &[Vec<u8>]) -> usize {
    words.iter().map(Vec::len).min().unwrap_or(0)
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
        assert_eq!(words(r"\w(?:error|fatal) ?: ").unwrap(), ["error : ", "error: ", "fatal : ", "fatal: "]);
        assert_eq!(words(r"\*{3}").unwrap(), ["***"]);
        assert_eq!(words(r"(?:maybe)?\d|certain"), None);
    }
}
