//! A finding without its paths, numbers and compiler wording: equal for one breakage on two machines.

use std::sync::{Arc, LazyLock};

use regex::Regex;

use crate::{
    Finding, Kind,
    text::{base_name, shorten},
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Signature {
    Machine(Kind),
    Test(Arc<str>),
    /// Many tests that began to fail together. The number tells such sets apart on one builder.
    ManyTests(u8),
    /// A file's name without its directory. The number tells separate errors in it apart on one builder.
    File(Kind, Arc<str>, u8),
    Symbol(Arc<str>),
    Message(Arc<str>),
    /// Nothing is known but the name of the step that failed.
    Step(Arc<str>),
    /// The logs are still to be fetched, or the master will not give them.
    Unread,
    Unreadable,
    /// It only waited for a build that failed.
    FailedChild,
}

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\S*[/\\]\S*|0x[0-9a-fA-F]+|[0-9a-f]{7,}|[0-9]+").expect("a fixed pattern"));
static SHARD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\.exe|/[0-9]+/[0-9]+$").expect("a fixed pattern"));

impl Signature {
    /// A test's name as it is on every platform.
    pub fn test(&self) -> Option<&str> {
        if let Self::Test(name) = self { Some(name) } else { None }
    }

    pub fn of(finding: &Finding) -> Self {
        match (finding.kind, &finding.test, &finding.symbol, &finding.file) {
            (kind, ..) if kind.is_machine() => Self::Machine(kind),
            (_, Some(test), ..) => Self::Test(test_key(test).into()),
            (Kind::Link, _, Some(symbol), _) => Self::Symbol(unqualified(symbol).into()),
            (kind, .., Some(file)) if kind != Kind::Other => Self::File(kind, source_name(file).into(), 0),
            _ => Self::Message(without_particulars(&finding.text).into()),
        }
    }

    pub fn step(name: &str) -> Self {
        Self::Step(without_particulars(name).into())
    }

    pub fn is_in_the_file_of(&self, other: &Self) -> bool {
        matches!((self, other), (Self::File(kind, name, _), Self::File(theirs, file, _)) if (kind, name) == (theirs, file))
    }

    /// What to call it in a title.
    pub fn subject(&self) -> Option<&str> {
        match self {
            Self::Test(name) | Self::File(_, name, _) | Self::Symbol(name) => Some(name),
            Self::Machine(_)
            | Self::ManyTests(_)
            | Self::Message(_)
            | Self::Step(_)
            | Self::Unread
            | Self::Unreadable
            | Self::FailedChild => None,
        }
    }
}

impl std::fmt::Display for Signature {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Machine(kind) => f.write_str(kind.label()),
            Self::ManyTests(_) => f.write_str("Many tests at once"),
            Self::Test(text) | Self::Message(text) => f.write_str(text),
            Self::File(kind, file, _) => write!(f, "{} in {file}", kind.label()),
            Self::Symbol(symbol) => write!(f, "{} at {symbol}", Kind::Link.label()),
            Self::Step(step) => write!(f, "Failure in step {step}"),
            Self::Unread | Self::Unreadable => f.write_str("Failure whose log has not been read"),
            Self::FailedChild => f.write_str("Failure of a triggered build"),
        }
    }
}

/// Whether one compiler means the same error by both. An edit can move an error or reword it, but rarely does both.
pub fn is_the_same_error(ours: &Finding, theirs: &Finding) -> bool {
    let place = |finding: &Finding| base_name(finding.text.split(": ").next().unwrap_or_default()).to_owned();
    place(ours) == place(theirs) || without_particulars(&ours.text) == without_particulars(&theirs.text)
}

/// `Parser.cpp` for `lib/obj.dir/Parser.cpp.o` and the like.
pub fn source_name(path: &str) -> &str {
    let name = base_name(path);
    let stem = name.strip_suffix(".o").or_else(|| name.strip_suffix(".obj"));
    stem.filter(|stem| stem.contains('.')).unwrap_or(name)
}

/// Sanitizer, offload and libc++ suites put the target or configuration in their names, which must not count.
fn test_key(test: &str) -> String {
    let test = SHARD.replace_all(test, "");
    match (test.split_once(" :: "), test.rsplit_once(" :: ")) {
        (Some((suite, _)), Some((_, path))) => {
            let varies = suite.contains("Sanitizer") || suite.contains("libFuzzer") || suite.ends_with(".cfg.in");
            let family = suite.split('-').find(|part| *part != "llvm").filter(|_| varies);
            format!("{} :: {path}", family.unwrap_or(suite))
        }
        _ => test.into_owned(),
    }
}

/// `lex` for `llvm::lex()`, for MSVC's `"void __cdecl llvm::lex(void)"` and for ld64's `_lex`.
pub fn unqualified(symbol: &str) -> &str {
    let symbol = symbol.rsplit("(anonymous namespace)").next().unwrap_or(symbol);
    let name = symbol.split('(').next().unwrap_or(symbol);
    let name = name.rsplit_once("__cdecl ").map_or(name, |(_, name)| name);
    let name = name.split(['<', '[']).next().unwrap_or(name);
    name.rsplit([':', ' ']).next().unwrap_or(name).trim_matches(['"', '_'])
}

/// An error without its paths and numbers.
pub fn without_particulars(text: &str) -> String {
    shorten(VARIABLE.replace_all(text, "…").trim_start_matches(|letter: char| !letter.is_alphabetic()).trim_end(), 120)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::logs::{LogReader, RuleSet};

    #[test]
    fn one_breakage_has_one_signature_under_every_compiler() {
        let rules = RuleSet::default();
        let signature = |line: &str| {
            let mut reader = LogReader::new(&rules, Default::default());
            reader.feed(line.as_bytes());
            Signature::of(&reader.finish().findings[0])
        };
        let alike = |lines: &[&str], expected: Signature| {
            for line in lines {
                assert_eq!(signature(line), expected, "{line}");
            }
        };
        alike(
            &[
                "/a/lib/Parser.cpp:20:7: error: use of undeclared identifier 'lex'",
                "/b/lib/Parser.cpp:21:9: error: ‘lex’ was not declared in this scope",
                r"C:\c\lib\Parser.cpp(20): error C3861: 'lex': identifier not found",
            ],
            Signature::File(Kind::Compile, "Parser.cpp".into(), 0),
        );
        alike(
            &[
                "Parser.cpp:(.text+0x1a): undefined reference to `llvm::lex(int)'",
                "ld.lld: error: undefined symbol: llvm::lex(int)",
                r#"Parser.cpp.obj : error LNK2019: unresolved external symbol "class X<int> __cdecl llvm::lex(int)""#,
                r#"  "llvm::lex(int)", referenced from:"#,
            ],
            Signature::Symbol("lex".into()),
        );
        alike(
            &["FAIL: LeakSanitizer-x86_64 :: a.cpp (1 of 9)", "FAIL: LeakSanitizer-aarch64 :: a.cpp (7 of 12)"],
            Signature::Test("LeakSanitizer :: a.cpp".into()),
        );
    }
}
