//! Finds the few rules that could match a line, by the keywords that it has.

use super::{
    keywords::{Words, shortest},
    word_search::{SHORTEST_WORD, WordSearch},
};

pub struct RuleIndex {
    keywords: WordSearch,
    rule_of_keyword: Vec<usize>,
    /// Rules with no certain keyword that is long enough, which every line must meet.
    unfiltered: Vec<usize>,
}

impl RuleIndex {
    /// Takes each rule's place, and its keywords if it has any.
    pub fn new(rules: Vec<(usize, Option<Words>)>) -> Self {
        let mut all_words = Vec::new();
        let mut rule_of_keyword = Vec::new();
        let mut unfiltered = Vec::new();
        for (place, words) in rules {
            match words {
                Some(words) if shortest(&words) >= SHORTEST_WORD => all_words.extend(words),
                _ => unfiltered.push(place),
            }
            rule_of_keyword.resize(all_words.len(), place);
        }
        Self { keywords: WordSearch::new(all_words), rule_of_keyword, unfiltered }
    }

    /// Their places, in order.
    pub fn candidates(&self, line: &[u8]) -> Vec<usize> {
        let mut candidates = self.keywords.all_in(line);
        for word in &mut candidates {
            *word = self.rule_of_keyword[*word];
        }
        candidates.extend(&self.unfiltered);
        candidates.sort_unstable();
        candidates.dedup();
        candidates
    }
}
