//! Small pieces of English.

use std::fmt::{self, Display};

/// "1 worker", "1,204 workers".
pub struct Count<'a>(pub usize, pub &'a str);

/// "1,204".
struct Thousands(usize);

/// A share as a percentage, or a dash where there is nothing to divide by.
pub struct Percent(pub Option<f64>);

impl Display for Count<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Thousands(self.0).fmt(f)?;
        write!(f, " {}{}", self.1, if self.0 == 1 { "" } else { "s" })
    }
}

impl Display for Thousands {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            number @ 0..1000 => number.fmt(f),
            number => write!(f, "{},{:03}", Self(number / 1000), number % 1000),
        }
    }
}

impl Display for Percent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(share) = self.0 else { return f.write_str("–") };
        match (share * 1000.0).round() as u32 {
            _ if share > 0.0 && share < 0.001 => f.write_str("<0.1%"),
            tenths @ 1..100 => write!(f, "{}.{}%", tenths / 10, tenths % 10),
            _ => write!(f, "{}%", (share * 100.0).round() as u32),
        }
    }
}

pub fn count(number: usize, noun: &str) -> String {
    Count(number, noun).to_string()
}

pub fn thousands(number: usize) -> String {
    Thousands(number).to_string()
}

pub fn percent(share: Option<f64>) -> String {
    Percent(share).to_string()
}

/// "third", "21st".
pub fn ordinal(number: usize) -> String {
    let words = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"];
    let ending = match (number % 100, number % 10) {
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    };
    words.get(number.wrapping_sub(1)).map_or_else(|| format!("{number}{ending}"), |word| (*word).to_owned())
}

/// "a, b and 3 more", naming at most `most`.
pub fn list<S: AsRef<str>>(names: &[S], most: usize) -> String {
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    match names.as_slice() {
        [] => String::new(),
        [only] => (*only).to_owned(),
        _ if names.len() > most => format!("{} and {} more", names[..most].join(", "), names.len() - most),
        [rest @ .., last] => format!("{} and {last}", rest.join(", ")),
    }
}

/// At most `most` characters, ending in an ellipsis where it was cut.
pub fn shorten(text: &str, most: usize) -> String {
    if text.chars().nth(most).is_none() {
        return text.to_owned();
    }
    text.chars().take(most.saturating_sub(1)).chain(['…']).collect()
}

/// The start of a revision, long enough to be unique in LLVM's repository.
pub fn short_revision(revision: &str) -> &str {
    revision.get(..10).unwrap_or(revision)
}

/// The last part of a path, with either kind of slash.
pub fn base_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

pub fn with_note(name: &str, note: &str) -> String {
    if name.is_empty() || note.is_empty() { [name, note].concat() } else { format!("{name}: {note}") }
}

/// The line with its long paths cut to their last part, which leaves room for the error itself.
pub fn telling_part(error: &str) -> String {
    let shortened = |word: &str| {
        let path = word.trim_start_matches(['\'', '"', '`', '‘', '(', '[', '<']);
        let is_long = path.len() > 40 && !path.contains("://");
        [&word[..word.len() - path.len()], if is_long { base_name(path) } else { path }].concat()
    };
    error.trim_matches(['*', ' ']).split(' ').map(shortened).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_and_counts_read_as_english() {
        assert_eq!(list(&["a", "b", "c"], 3), "a, b and c");
        assert_eq!(list(&["a", "b", "c"], 1), "a and 2 more");
        assert_eq!([3, 12, 22].map(ordinal), ["third", "12th", "22nd"]);
        assert_eq!(count(1, "build"), "1 build");
        assert_eq!(count(1_002_030, "build"), "1,002,030 builds");
    }

    #[test]
    fn a_small_share_keeps_a_decimal_and_never_reads_as_none() {
        let shown = [0.0, 0.0004, 0.001, 0.0994, 0.0996, 0.504, 1.0].map(|share| percent(Some(share)));
        assert_eq!(shown, ["0%", "<0.1%", "0.1%", "9.9%", "10%", "50%", "100%"]);
    }

    #[test]
    fn shortening_counts_characters() {
        assert_eq!(shorten("ééé", 3), "ééé");
        assert_eq!(shorten("éééé", 3), "éé…");
    }

    #[test]
    fn a_long_path_loses_its_folders_and_keeps_its_quotes() {
        let folder = "/home/buildbot/worker/clang-aarch64/llvm/.git";
        assert_eq!(telling_part(&format!("Unable to create '{folder}/index.lock'")), "Unable to create 'index.lock'");
        assert_eq!(telling_part(&format!("{folder}/a.c:3: error: x/y")), "a.c:3: error: x/y");
    }
}
