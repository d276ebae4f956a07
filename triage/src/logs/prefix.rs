//! Takes off what a CI system, a logger or lit put before a tool's own words.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::bytes::Regex;

use super::{
    line::{fixed, has_error_label, is_routine, uncoloured},
    rules::RuleSet,
};

/// A prefix of no known form is learnt from so many of the log's first lines.
const SAMPLE: std::ops::RangeInclusive<usize> = 2..=64;
const CONVINCING: usize = 8;
const MOST_LAYERS: usize = 8;

const CLOCK: &str = r"\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d| UTC)?";
const DATE: &str = r"(?:\xEF\xBB\xBF)?(?:\d{4}[-/]\d\d[-/]\d\d[T ]|\d\d/\d\d/\d{4} )";

/// GitHub's command line puts the job and the step before each time. Among the other forms, it would make each search
/// go to the end of the line.
static JOB_AND_STEP: LazyLock<Regex> = LazyLock::new(|| fixed(&format!(r"^[^\t]*\t[^\t]*\t{DATE}{CLOCK}:?(?: |$)")));
static KNOWN: LazyLock<Regex> = LazyLock::new(|| {
    let month = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)";
    let forms = [
        &format!(r"{DATE}{CLOCK}:?(?: |$)"),
        &format!(r"(?:\w{{3}} )?{month} +\d\d? {CLOCK}(?: \d{{4}})?(?: [\w.-]+ [\w./-]+(?:\[\d+\])?:)?(?: |$)"),
        &format!(r"{CLOCK}:?(?: {{1,2}}|$)"),
        r"\[[^\]]{1,100}\]:?(?: |$)",
        r" *(?:DEBUG|INFO|WARNING|ERROR|CRITICAL|FATAL) -(?: {1,2}|$)|\d+ INFO |(?:DEBUG|INFO) \w+\.py:\d+: {1,2}",
        // Quoted mail, MSBuild, Nix, ctest -V, BuildKit, Compose, a harness's child process, and lit.
        r">(?: |$)|\d+>|[a-z][\w.-]*> |\d+:(?: |$)|#\d+ \d+\.\d+ |[a-z][\w.-]*[_-]\d+ +\| ",
        r"[A-Z]+\(\d+\) \| |\([\w ]+ pid=\d+\) |# \|(?: |$)",
    ];
    fixed(&format!("^(?:{})", forms.join("|")))
});
/// Brackets that are the tool's own: counters, gtest's results and levels that matter.
static OWN_TAG: LazyLock<Regex> =
    LazyLock::new(|| fixed(r"^\[(?:[ \d/%]+|[ A-Z=-]{10}|(?i:error|fatal|warn|warning)|(?:Errno|WinError) \d+)\]$"));

/// The known forms, and any other that this log has on every line.
#[derive(Default)]
pub struct Prefix {
    /// Its digits stand for any number.
    learnt: Vec<u8>,
    /// What stood before the last line of progress.
    last: Vec<u8>,
}

impl Prefix {
    pub fn learn<'l>(lines: impl Iterator<Item = &'l [u8]>, rules: &RuleSet) -> Self {
        let plain = lines.take(4 * SAMPLE.end()).map(uncoloured).collect_vec();
        let texts = plain.iter().map(|line| without_known(line)).filter(|text| !text.trim_ascii().is_empty());
        let texts = texts.take(*SAMPLE.end()).collect_vec();
        if !SAMPLE.contains(&texts.len()) || texts.iter().any(|text| is_routine(text)) {
            return Self::default();
        }
        let first = texts[0];
        let ends = first.iter().take(120).positions(u8::is_ascii_whitespace).collect_vec();
        let candidates = ends.into_iter().rev().map(|end| Self { learnt: first[..=end].to_vec(), last: Vec::new() });
        let mut shared = candidates.filter(|prefix| texts.iter().all(|text| prefix.after_learnt(text).is_some()));
        shared.find(|prefix| prefix.is_no_tools_own(&texts, rules)).unwrap_or_default()
    }

    /// What a few lines share may be a tool's own words, such as `ld: error: `. Taking those off loses a rule.
    fn is_no_tools_own(&self, texts: &[&[u8]], rules: &RuleSet) -> bool {
        let priority = |text: &[u8]| rules.first_match(text.trim_ascii()).map_or(usize::MAX, |found| found.priority);
        let mut helps = texts.len() >= CONVINCING;
        for text in texts {
            let whole = priority(text);
            let stripped = priority(self.after_learnt(text).unwrap_or(text));
            if stripped > whole {
                return false;
            }
            helps |= stripped < whole;
        }
        helps && !has_error_label(&String::from_utf8_lossy(&self.learnt))
    }

    /// The tool's own words, with their indentation.
    pub fn strip<'l>(&self, line: &'l [u8]) -> &'l [u8] {
        let text = without_known(line);
        match self.after_learnt(text) {
            Some(rest) if rest.len() < text.len() => without_known(rest),
            _ => text,
        }
    }

    pub fn remember(&mut self, prefix: &[u8]) {
        prefix.clone_into(&mut self.last);
    }

    /// A quick way past a prefix that differs from the remembered one only in its digits.
    #[inline]
    pub fn strip_like_the_last<'l>(&self, line: &'l [u8]) -> Option<&'l [u8]> {
        let (start, rest) = line.split_at_checked(self.last.len())?;
        let is_alike = |(ours, theirs): (&u8, &u8)| ours == theirs || ours.is_ascii_digit() && theirs.is_ascii_digit();
        (!start.is_empty() && self.last.iter().zip(start).all(is_alike)).then_some(rest)
    }

    /// Forgets what was learnt once a line lacks it, since it was then only how the log began.
    pub fn check(&mut self, line: &[u8]) {
        if self.learnt.is_empty() {
            return;
        }
        let text = without_known(line);
        if !text.trim_ascii().is_empty() && self.after_learnt(text).is_none() {
            self.learnt.clear();
        }
    }

    fn after_learnt<'l>(&self, mut text: &'l [u8]) -> Option<&'l [u8]> {
        for part in self.learnt.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
            if part[0].is_ascii_digit() {
                let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
                text = text.get(digits..).filter(|_| digits > 0)?;
            } else if text == part.trim_ascii_end() {
                // An empty line, whose prefix has lost its last space.
                text = &[];
            } else {
                text = text.strip_prefix(part)?;
            }
        }
        Some(text)
    }
}

fn without_known(mut line: &[u8]) -> &[u8] {
    for _ in 0..MOST_LAYERS {
        let with_job = memchr::memchr(b'\t', line).and_then(|_| JOB_AND_STEP.find(line));
        let Some(prefix) = with_job.or_else(|| KNOWN.find(line)) else { break };
        if line[0] == b'[' && OWN_TAG.is_match(prefix.as_bytes().trim_ascii_end()) {
            break;
        }
        line = &line[prefix.end()..];
    }
    line
}
