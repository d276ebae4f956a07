//! Cuts a log into lines, however it arrives, and hands each to the interpreter and the excerpter.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{
    Baseline, SetAside, conclusion,
    excerpt::{Anchors, Excerpter},
    interpreter::Interpreter,
    is_vague,
    last_lines::Ending,
    line::LONGEST_LINE,
    prefix::Prefix,
    rules::RuleSet,
    section::{Evidence, Section},
    trace, wording,
};
use crate::{
    Finding,
    facts::{Excerpt, Log, Reproduction},
};

/// The log's prefix is learnt from so much of its start.
const OPENING_BYTES: usize = 16 << 10;

/// What a log came to.
#[derive(Debug, Default)]
pub struct Reading {
    /// Most telling first.
    pub findings: Vec<Finding>,
    /// The words that ended the build, as [`wording`] weighs them.
    pub terms: BTreeSet<String>,
    /// The failed tests that were too many to be findings.
    pub more_tests: Vec<String>,
    pub set_aside: Vec<SetAside>,
    pub excerpt: Excerpt,
    /// The name of the section that failed, and the lines where it begins and ends.
    pub section: Option<String>,
    pub section_lines: [u64; 2],
    pub reproduction: Reproduction,
}

/// What is known of a log beside its text.
#[derive(Clone, Copy, Default)]
pub struct Setting<'a> {
    pub builder: Option<&'a str>,
    pub baseline: Option<&'a Baseline>,
}

/// Takes a log as bytes, in pieces of any size.
pub struct LogReader<'r> {
    rules: &'r RuleSet,
    baseline: Option<&'r Baseline>,
    /// The start of the log, until there is enough of it to learn its prefix.
    opening: Option<Vec<u8>>,
    /// The number of the line being read. As in Buildbot's view of a log, only a line feed moves it on.
    number: u64,
    /// Whether a carriage return has already ended a piece of this line.
    is_mid_line: bool,
    unfinished: Vec<u8>,
    interpreter: Interpreter<'r>,
    excerpter: Excerpter,
}

impl<'r> LogReader<'r> {
    pub fn new(rules: &'r RuleSet, setting: Setting<'r>) -> Self {
        Self {
            rules,
            baseline: setting.baseline,
            opening: Some(Vec::new()),
            number: 1,
            is_mid_line: false,
            unfinished: Vec::new(),
            interpreter: Interpreter::new(rules, setting),
            excerpter: Excerpter::default(),
        }
    }

    /// A reader for the log of a pass, to end with [`Self::into_baseline`].
    pub fn of_pass(rules: &'r RuleSet, builder: Option<&'r str>) -> Self {
        let mut reader = Self::new(rules, Setting { builder, baseline: None });
        reader.interpreter.usual = Some(Baseline::default());
        reader
    }

    /// Reads a log's excerpt with all that was known when the log was fetched.
    pub fn reread_stored(rules: &RuleSet, builder: &str, log: &Log, excerpt: &Excerpt) -> Reading {
        let baseline = log.usual.iter().collect();
        LogReader::reread(rules, Setting { builder: Some(builder), baseline: Some(&baseline) }, excerpt)
    }

    /// Reads an excerpt as if it were the log.
    pub fn reread(rules: &'r RuleSet, setting: Setting<'r>, excerpt: &Excerpt) -> Reading {
        let mut reader = Self::new(rules, setting);
        reader.opening = None;
        reader.interpreter.prefix = Prefix::learn(excerpt.0.iter().map(|(_, text)| text.as_bytes()), rules);
        for (number, text) in &excerpt.0 {
            reader.skip_to(*number);
            reader.feed(format!("{text}\n").as_bytes());
        }
        reader.finish()
    }

    /// Says that the next line fed is line `number`.
    pub fn skip_to(&mut self, number: u64) {
        if self.opening.as_ref().is_some_and(|opening| !opening.is_empty()) {
            self.read_opening();
        }
        self.interpreter.skip(number.saturating_sub(self.number));
        self.number = number;
    }

    pub fn feed(&mut self, mut bytes: &[u8]) {
        if let Some(opening) = &mut self.opening {
            let (start, rest) = bytes.split_at(bytes.len().min(OPENING_BYTES - opening.len()));
            opening.extend(start);
            if rest.is_empty() {
                return;
            }
            self.read_opening();
            bytes = rest;
        }
        if !self.unfinished.is_empty() {
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            self.hold(&bytes[..end.unwrap_or(bytes.len())]);
            let Some(end) = end else { return };
            self.end_unfinished(bytes[end]);
            bytes = &bytes[end + 1..];
        }
        let (lines, rest) = bytes.split_at(memchr::memrchr2(b'\n', b'\r', bytes).map_or(0, |end| end + 1));
        self.read_lines(lines);
        self.hold(rest);
    }

    pub fn finish(mut self) -> Reading {
        self.read_the_rest();
        let Interpreter { outline, prefix, reproduction, was_interrupted, .. } = self.interpreter;
        let (sections, mut set_aside) = outline.finish();
        let Some((failed, later)) = sections.split_first() else { return Reading::default() };
        let mut findings = conclusion::conclude(failed, &mut set_aside);
        let tests_failed = findings.first().is_some_and(|first| first.test.is_some());
        for section in later {
            let tests = conclusion::later_tests(section, &mut set_aside);
            if tests_failed {
                findings.extend(tests);
            }
        }
        let last_line = last_words_line(failed);
        if findings.iter().all(|finding| is_target(finding, failed)) {
            let excerpt = self.excerpter.ending(last_line);
            let lines = failed.first_line..=last_line;
            let last = Ending { excerpt: &excerpt, lines, prefix: &prefix, rules: self.rules }.findings(self.baseline);
            let place = findings.iter().take_while(|target| target.rule != "make-failed").count();
            findings.splice(place..place, last);
        }
        let mut anchors = anchors(sections.iter(), set_aside.lines());
        anchors.errors.splice(0..0, findings.iter().map(|finding| finding.line));
        let excerpt = self.excerpter.finish(&anchors);
        trace::add_traces(&mut findings, &excerpt, &prefix);
        let terms = wording::terms(&findings, &excerpt, &prefix, self.rules);
        if let Some(lead) = findings.iter_mut().find_or_first(|finding| !is_vague(finding)) {
            // Tests make up errors all day, and a job that someone stops dies in the same words as one that is killed.
            let is_open = !lead.kind.is_machine() && lead.test.is_none() && !was_interrupted;
            lead.sounds_like_the_machine = is_open && wording::sounds_like_the_machine(&terms);
        }
        Reading {
            terms,
            findings,
            more_tests: sections.iter().flat_map(|section| &section.more_tests).cloned().collect(),
            set_aside: set_aside.in_order(),
            excerpt,
            section: failed.name.clone(),
            section_lines: [failed.first_line, failed.last_line],
            reproduction,
        }
    }

    pub fn into_baseline(mut self) -> Baseline {
        self.read_the_rest();
        let mut baseline = self.interpreter.usual.unwrap_or_default();
        let excerpt = self.excerpter.ending(self.number);
        let ending =
            Ending { excerpt: &excerpt, lines: 0..=u64::MAX, prefix: &self.interpreter.prefix, rules: self.rules };
        for (_, text) in ending.texts() {
            baseline.add(&text);
        }
        baseline
    }

    fn read_opening(&mut self) {
        let Some(opening) = self.opening.take() else { return };
        let mut lines: Vec<&[u8]> = opening.split(|byte| matches!(byte, b'\n' | b'\r')).collect();
        if opening.len() == OPENING_BYTES {
            lines.pop();
        }
        self.interpreter.prefix = Prefix::learn(lines.into_iter(), self.rules);
        self.feed(&opening);
    }

    fn read_the_rest(&mut self) {
        self.read_opening();
        if !self.unfinished.is_empty() {
            self.end_unfinished(b'\n');
        }
        self.interpreter.finish();
    }

    fn hold(&mut self, part: &[u8]) {
        let room = LONGEST_LINE - self.unfinished.len();
        self.unfinished.extend(&part[..part.len().min(room)]);
    }

    fn end_unfinished(&mut self, terminator: u8) {
        let mut line = std::mem::take(&mut self.unfinished);
        line.push(terminator);
        self.read_lines(&line);
    }

    fn read_lines(&mut self, text: &[u8]) {
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', text) {
            if start < end || !self.is_mid_line {
                let keep = self.interpreter.read(self.number, &text[start..end]);
                self.excerpter.take(keep, self.number, text, start..end);
                if self.excerpter.is_full() {
                    let outline = &self.interpreter.outline;
                    self.excerpter.prune(&anchors(outline.sections(), outline.set_aside.lines()));
                }
            }
            self.is_mid_line = text[end] == b'\r';
            self.number += u64::from(!self.is_mid_line);
            start = end + 1;
        }
        self.excerpter.leave(text);
    }
}

/// The lines without which an excerpt would not read as the log did.
fn anchors<'s>(sections: impl Iterator<Item = &'s Section>, set_aside: impl Iterator<Item = u64>) -> Anchors {
    let mut anchors = Anchors { single_lines: set_aside.collect(), ..Anchors::default() };
    for section in sections {
        anchors.single_lines.extend([section.first_line, section.last_line]);
        anchors.single_lines.extend(section.entries.iter().filter_map(|entry| Some(entry.stop?.line)));
        anchors.errors.extend(section.entries.iter().map(|entry| entry.finding.line));
        if anchors.endings.is_empty() {
            anchors.endings.push(last_words_line(section));
        }
    }
    anchors
}

/// Where the first target that failed stopped, or else where the section did.
fn last_words_line(section: &Section) -> u64 {
    let target = section.entries.iter().find(|entry| entry.evidence == Evidence::Target);
    target.and_then(|target| target.stop).map_or(section.last_line, |stop| stop.line)
}

fn is_target(finding: &Finding, section: &Section) -> bool {
    let mut targets = section.entries.iter().filter(|entry| entry.evidence == Evidence::Target);
    is_vague(finding) && targets.any(|target| target.finding == *finding)
}
