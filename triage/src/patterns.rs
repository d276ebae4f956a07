//! Lists of names with wildcards, as people write them in settings.

use globset::{Glob, GlobSet};
use serde::{Deserialize, Serialize};

/// Names with `*` and `?` wildcards. One that starts with `!` leaves out what it matches, wherever it stands in the list.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Patterns {
    texts: Vec<String>,
    included: GlobSet,
    excluded: GlobSet,
}

impl Patterns {
    /// A list that only leaves names out matches all the others.
    pub fn matches(&self, name: &str) -> bool {
        let only_excludes = self.included.is_empty() && !self.excluded.is_empty();
        (only_excludes || self.included.is_match(name)) && !self.excluded.is_match(name)
    }

    pub fn is_empty(&self) -> bool {
        self.texts.is_empty()
    }

    /// The patterns that match none of `names`, and so are probably mistyped.
    pub fn unmatched<'n>(&self, names: impl Iterator<Item = &'n str> + Clone) -> Vec<&str> {
        let matches_nothing = |text: &&str| {
            let matcher = Glob::new(text.trim_start_matches('!')).map(|glob| glob.compile_matcher());
            matcher.is_ok_and(|matcher| !names.clone().any(|name| matcher.is_match(name)))
        };
        self.texts.iter().map(String::as_str).filter(matches_nothing).collect()
    }
}

impl TryFrom<Vec<String>> for Patterns {
    type Error = globset::Error;

    fn try_from(texts: Vec<String>) -> Result<Self, Self::Error> {
        let texts: Vec<String> = texts.iter().map(|text| text.trim().to_owned()).collect();
        let mut included = Vec::new();
        let mut excluded = Vec::new();
        for text in &texts {
            match text.strip_prefix('!') {
                Some(rest) => excluded.push(Glob::new(rest)?),
                None => included.push(Glob::new(text)?),
            }
        }
        Ok(Self { texts, included: GlobSet::new(included)?, excluded: GlobSet::new(excluded)? })
    }
}

impl From<Patterns> for Vec<String> {
    fn from(patterns: Patterns) -> Self {
        patterns.texts
    }
}

impl PartialEq for Patterns {
    fn eq(&self, other: &Self) -> bool {
        self.texts == other.texts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patterns(texts: &[&str]) -> Patterns {
        texts.iter().map(|text| (*text).to_owned()).collect::<Vec<_>>().try_into().unwrap()
    }

    #[test]
    fn an_exclusion_wins_wherever_it_stands() {
        for list in [patterns(&["*offload*", "!*cuda*"]), patterns(&["!*cuda*", " *offload* "])] {
            assert_eq!(["a-offload", "offload-cuda", "clang"].map(|name| list.matches(name)), [true, false, false]);
        }
        assert!(patterns(&["!*cuda*"]).matches("clang") && !patterns(&[]).matches("clang"));
        assert_eq!(patterns(&["a*", "b*", "!c*", "!*z"]).unmatched(["az"].into_iter()), ["b*", "!c*"]);
    }
}
