//! What the same step prints when it passes. Such a line explains no failure.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;

use crate::facts::Excerpt;

/// A pass that prints more kinds of alarming line than this is remembered in part.
const MOST_LINES: usize = 2000;

/// Times, ports, process ids and temporary names differ from build to build.
static VARYING: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)\w*\d\w*").expect("a fixed pattern"));

#[derive(Clone, Debug, Default)]
pub struct Baseline(BTreeSet<String>);

impl Baseline {
    pub(super) fn add(&mut self, line: &str) {
        if self.0.len() < MOST_LINES {
            self.0.insert(masked(line));
        }
    }

    /// Those of its lines that an excerpt has, which are enough to read that excerpt the same way again.
    pub fn lines_in(&self, excerpt: &Excerpt) -> Vec<String> {
        let lines: Vec<String> = excerpt.0.iter().map(|(_, line)| masked(line)).collect();
        let is_there = |usual: &&String| lines.iter().any(|line| line.contains(usual.trim_end_matches('…')));
        self.0.iter().filter(is_there).cloned().collect()
    }

    pub fn has(&self, line: &str) -> bool {
        !self.0.is_empty() && self.0.contains(&masked(line))
    }
}

impl<S: AsRef<str>> FromIterator<S> for Baseline {
    fn from_iter<I: IntoIterator<Item = S>>(lines: I) -> Self {
        Self(lines.into_iter().map(|line| masked(line.as_ref())).collect())
    }
}

fn masked(line: &str) -> String {
    VARYING.replace_all(line, "0").into_owned()
}
