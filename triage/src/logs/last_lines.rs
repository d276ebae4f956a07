//! What to show when no rule fits: the last lines of the failed section that say something.

use itertools::Itertools;

use super::{
    Baseline,
    line::{is_command, is_complaint, is_routine, quoted},
    prefix::Prefix,
    rules::RuleSet,
};
use crate::{Finding, Kind, facts::Excerpt};

/// Stands in a finding for the name of the rule that there is not.
pub const RULE: &str = "last-lines";
const MOST: usize = 3;
/// A complaint is preferred to so many later lines.
const COMPLAINT_REACH: usize = 30;

pub struct Ending<'a> {
    pub excerpt: &'a Excerpt,
    pub lines: std::ops::RangeInclusive<u64>,
    pub prefix: &'a Prefix,
    pub rules: &'a RuleSet,
}

impl Ending<'_> {
    /// Complaints first, and otherwise the latest first.
    pub fn findings(&self, baseline: Option<&Baseline>) -> Vec<Finding> {
        let is_usual = |text: &str| baseline.is_some_and(|baseline| baseline.has(text));
        let (telling, known): (Vec<_>, Vec<_>) =
            self.texts().filter(|(_, text)| !is_usual(text)).partition(|(_, text)| is_telling(text, self.rules));
        let telling = telling.into_iter().take(COMPLAINT_REACH).sorted_by_key(|(_, text)| !is_complaint(text));
        let lines = if telling.len() == 0 { known } else { telling.collect() };
        let lines = lines.into_iter().unique_by(|(_, text)| text.clone());
        lines.take(MOST).map(|(number, text)| Finding::new(RULE, Kind::Other, number, &text)).collect()
    }

    /// The lines that have words in them, from the last backwards.
    pub fn texts(&self) -> impl Iterator<Item = (u64, String)> {
        let lines = self.excerpt.0.iter().rev().filter(|(number, _)| self.lines.contains(number));
        let pieces = lines.flat_map(|(number, line)| line.rsplit('\r').map(|piece| (*number, piece)));
        let texts = pieces.map(|(number, piece)| (number, quoted(self.prefix.strip(piece.as_bytes()))));
        texts.filter(|(_, text)| text.contains(char::is_alphanumeric))
    }
}

/// A line that a rule knows is by now a marker, a warning, or something that was set aside.
pub fn is_telling(text: &str, rules: &RuleSet) -> bool {
    let text = text.as_bytes();
    !is_routine(text) && !is_command(text) && rules.first_match(text).is_none()
}
