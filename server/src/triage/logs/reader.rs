//! Cuts a log into lines, however it arrives, and hands each to the interpreter and the excerpter.

use fleetwatch_app::Finding;

use super::{excerpt::Excerpter, interpreter::Interpreter, line::LONGEST_LINE, rules::RuleSet};
use crate::facts::{Excerpt, Reproduction};

/// What a whole log came to.
#[derive(Debug, Default)]
pub struct Reading {
    pub findings: Vec<Finding>,
    pub excerpt: Excerpt,
    /// The `@@@BUILD_STEP` section that failed, in an annotated log.
    pub section: Option<String>,
    pub reproduction: Reproduction,
}

/// Takes a log as bytes, in pieces of any size.
pub struct LogReader<'r> {
    /// The number of the last line read.
    number: u64,
    unfinished_line: Vec<u8>,
    interpreter: Interpreter<'r>,
    excerpter: Excerpter,
}

impl<'r> LogReader<'r> {
    pub fn new(rules: &'r RuleSet) -> Self {
        Self {
            number: 0,
            unfinished_line: Vec::new(),
            interpreter: Interpreter::new(rules),
            excerpter: Excerpter::default(),
        }
    }

    /// Reads a stored excerpt as if it were the log.
    pub fn reread(rules: &'r RuleSet, excerpt: &Excerpt) -> Reading {
        let mut reader = Self::new(rules);
        for (number, text) in &excerpt.0 {
            reader.skip_to(*number);
            reader.feed(format!("{text}\n").as_bytes());
        }
        reader.finish()
    }

    /// Says that the next line fed is line `number`.
    pub fn skip_to(&mut self, number: u64) {
        self.number = number.saturating_sub(1);
    }

    pub fn feed(&mut self, mut bytes: &[u8]) {
        if !self.unfinished_line.is_empty() {
            let end = memchr::memchr(b'\n', bytes);
            self.hold(&bytes[..end.unwrap_or(bytes.len())]);
            let Some(end) = end else { return };
            self.end_unfinished_line();
            bytes = &bytes[end + 1..];
        }
        let (lines, rest) = bytes.split_at(memchr::memrchr(b'\n', bytes).map_or(0, |end| end + 1));
        self.read_lines(lines);
        self.hold(rest);
    }

    pub fn finish(mut self) -> Reading {
        if !self.unfinished_line.is_empty() {
            self.end_unfinished_line();
        }
        Reading { excerpt: self.excerpter.finish(), ..self.interpreter.finish() }
    }

    fn hold(&mut self, part: &[u8]) {
        let room = LONGEST_LINE - self.unfinished_line.len();
        self.unfinished_line.extend(&part[..part.len().min(room)]);
    }

    fn end_unfinished_line(&mut self) {
        let mut line = std::mem::take(&mut self.unfinished_line);
        line.push(b'\n');
        self.read_lines(&line);
    }

    fn read_lines(&mut self, lines: &[u8]) {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', lines) {
            let raw = &lines[start..end];
            self.number += 1;
            let keep = self.interpreter.read(self.number, raw);
            self.excerpter.take(keep, self.number, raw, &lines[..start]);
            start = end + 1;
        }
        self.excerpter.passed(lines, self.number);
    }
}
