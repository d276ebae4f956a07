//! Gives each line its meaning, knowing whether it is the build's own or a test's output.

use std::sync::LazyLock;

use fleetwatch_app::{Finding, Kind, text::shorten};
use regex::Regex;

use super::{
    Reading,
    excerpt::Keep,
    line,
    rules::{Match, Role, RuleSet},
    tally::{Tally, Weight},
};
use crate::facts::scrub;

const LONGEST_FINDING: usize = 400;
/// How many lines may lie between an error and the line that gives its file.
const LOCATION_REACH: u64 = 12;

static SHARD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)/\d+/\d+$").expect("a fixed pattern"));

/// Frames of the runtime that reports a crash, rather than of the code that crashed.
const RUNTIME_FRAMES: [&str; 8] =
    ["compiler-rt/lib/", "Signals.", "sysdeps/", "nptl/", "/stdlib/", "/assert/", "CrashRecovery", "san_"];

/// Whose words the current line is.
#[derive(Debug, Default)]
enum Speaker {
    #[default]
    Build,
    /// Just after `FAIL:`, which output may or may not follow.
    MaybeTest(String),
    /// Between lit's rows of stars. The name is missing if the log starts in the middle.
    LitTest(Option<String>),
    PassingTest,
    /// A gtest or unittest case that runs outside lit.
    Case(String),
    FailedList,
}

pub struct Interpreter<'r> {
    rules: &'r RuleSet,
    number: u64,
    speaker: Speaker,
    /// A gtest case that has started and not ended: the one to blame if the process dies.
    running_case: Option<Finding>,
    /// A file named on its own line, for the error that comes next.
    location: Option<(u64, String)>,
    command_line: Option<u64>,
    last_routine_line: u64,
    first_failed_test: Option<String>,
    killed: bool,
    section_failed: bool,
    tally: Tally,
    reading: Reading,
}

impl<'r> Interpreter<'r> {
    pub fn new(rules: &'r RuleSet) -> Self {
        Self {
            rules,
            number: 0,
            speaker: Speaker::Build,
            running_case: None,
            location: None,
            command_line: None,
            last_routine_line: 0,
            first_failed_test: None,
            killed: false,
            section_failed: false,
            tally: Tally::default(),
            reading: Reading::default(),
        }
    }

    /// What the log came to, but for its excerpt.
    pub fn finish(mut self) -> Reading {
        self.end_output();
        Reading { findings: self.tally.ranked(), ..self.reading }
    }

    #[inline]
    pub fn read(&mut self, number: u64, raw: &[u8]) -> Keep {
        self.number = number;
        if line::is_routine(raw) {
            return self.routine();
        }
        let plain = line::uncoloured(raw);
        let awaited = matches!(self.speaker, Speaker::FailedList | Speaker::MaybeTest(_))
            || self.command_line == Some(self.number);
        // An error's file is named just after it, or just before it on a line that ends in a colon.
        let awaited = awaited || self.tally.wants_file(self.reach()) || plain.trim_ascii_end().ends_with(b":");
        if !awaited && !self.rules.may_match(&plain) {
            return Keep::Nothing;
        }
        self.interpret(line::without_prefix(&plain))
    }

    fn interpret(&mut self, text: &[u8]) -> Keep {
        if line::is_routine(text) {
            return self.routine();
        }
        if matches!(self.speaker, Speaker::FailedList) {
            if let Some(name) = Some(line::presentable(text)).filter(|name| name.contains(" :: ")) {
                return self.listed_test(name);
            }
            self.speaker = Speaker::Build;
        }
        let rules = self.rules;
        let found = rules.first_match(text);
        if found.is_none() && self.command_line == Some(self.number) {
            self.reading.reproduction.command.get_or_insert_with(|| line::presentable(text));
        }
        found.map_or(Keep::Nothing, |found| self.apply(&found, text))
    }

    fn routine(&mut self) -> Keep {
        self.last_routine_line = self.number;
        match self.speaker {
            Speaker::MaybeTest(_) | Speaker::FailedList => self.end_output(),
            _ => Keep::Nothing,
        }
    }

    /// A line of lit's closing list of failed tests.
    fn listed_test(&mut self, name: String) -> Keep {
        // A shard's real test was named in its output.
        if SHARD.is_match(&name) && self.first_failed_test.is_some() {
            return Keep::Nothing;
        }
        let (rule, test) = ("lit-summary".to_owned(), Some(shorten(&name, LONGEST_FINDING)));
        let finding = Finding { rule, kind: Kind::Test, line: self.number, text: name, file: None, symbol: None, test };
        self.tally.add(finding, Weight::Test).into()
    }

    fn apply(&mut self, found: &Match, text: &[u8]) -> Keep {
        let group = |name| found.group(name).map(|text| line::presentable(text.as_bytes()));
        let in_lit = matches!(self.speaker, Speaker::LitTest(_) | Speaker::MaybeTest(_) | Speaker::PassingTest);
        match found.rule.spec.role {
            Role::Error => self.error(self.finding(found, text), Weight::Error),
            Role::Vague if self.killed => Keep::Nothing,
            Role::Vague => self.error(self.finding(found, text), Weight::Vague),
            Role::Harmless => Keep::Nothing,
            Role::Ending => {
                self.end_output();
                self.killed = true;
                self.error(self.finding(found, text), Weight::Error)
            }
            Role::Interrupt => (!std::mem::replace(&mut self.killed, true)).into(),
            Role::Location => self.locate(group("file").unwrap_or_default()),
            Role::FailedTarget => {
                if matches!(self.speaker, Speaker::MaybeTest(_)) {
                    self.end_output();
                }
                self.command_line = Some(self.number + 1);
                self.error(self.finding(found, text), Weight::Target)
            }
            Role::Test => self.begin_lit_test(self.finding(found, text), Speaker::MaybeTest),
            Role::TestOutput if found.group("test").is_some() => {
                self.begin_lit_test(self.finding(found, text), |name| Speaker::LitTest(Some(name)))
            }
            Role::TestOutput | Role::PassingOutput if in_lit => Keep::Nothing,
            Role::TestOutput => self.turn_to(Speaker::LitTest(None)),
            // Only lit's own comes straight after a `PASS:` line, and only that is sure to be closed.
            Role::PassingOutput if self.last_routine_line == 0 || self.number > self.last_routine_line + 2 => {
                Keep::Nothing
            }
            Role::PassingOutput => self.turn_to(Speaker::PassingTest),
            Role::OutputEnd => self.end_output(),
            Role::FailedList => {
                self.end_output();
                self.turn_to(Speaker::FailedList)
            }
            Role::CaseBegin | Role::CaseEnd | Role::CaseFailed | Role::CaseOutput if in_lit => {
                self.case_in_lit(found.rule.spec.role, self.finding(found, text))
            }
            Role::CaseBegin | Role::CaseEnd | Role::CaseFailed | Role::CaseOutput => {
                self.case(found.rule.spec.role, self.finding(found, text))
            }
            Role::Section => {
                self.end_output();
                if self.section_failed {
                    return Keep::Nothing;
                }
                self.reading.section = group("section");
                Keep::Line
            }
            Role::SectionFailed => {
                self.end_output();
                (!std::mem::replace(&mut self.section_failed, true)).into()
            }
            // lit stops at the command that fails, so the first failed test's last one is wanted.
            Role::Command if self.test().is_some() && self.test() == self.first_failed_test.as_deref() => {
                self.reading.reproduction.command = group("command");
                Keep::Line
            }
            Role::ConfigureCommand if !self.section_failed && !in_lit => {
                self.reading.reproduction.configure = group("command");
                Keep::Line
            }
            Role::Command | Role::ConfigureCommand => Keep::Nothing,
        }
    }

    fn finding(&self, found: &Match, text: &[u8]) -> Finding {
        let group = |name| found.group(name).map(|text| shorten(&scrub(text), LONGEST_FINDING));
        Finding {
            rule: found.rule.spec.name.clone(),
            kind: found.rule.spec.kind.unwrap_or(Kind::Other),
            line: self.number,
            text: shorten(line::presentable(text).trim(), LONGEST_FINDING),
            file: group("file").map(|file| file.replace('\\', "/")),
            symbol: group("symbol"),
            test: group("test").map(|test| test.replace('\\', "/")),
        }
    }

    /// The test whose output is being read.
    fn test(&self) -> Option<&str> {
        match &self.speaker {
            Speaker::MaybeTest(name) | Speaker::LitTest(Some(name)) | Speaker::Case(name) => Some(name),
            _ => None,
        }
    }

    fn error(&mut self, mut finding: Finding, weight: Weight) -> Keep {
        let just_named = self.location.take().filter(|(line, _)| line + 3 >= self.number);
        if finding.file.is_none() && !finding.kind.is_machine() {
            finding.file = just_named.map(|(_, file)| file);
            if finding.kind == Kind::Other && finding.file.is_some() && finding.text.starts_with("error: ") {
                finding.kind = Kind::Compile;
            }
        }
        match self.speaker {
            Speaker::PassingTest => false,
            Speaker::Build | Speaker::FailedList => {
                let weight = if finding.test.is_some() { Weight::Test } else { weight };
                self.tally.add(finding, weight)
            }
            _ => {
                if let (Speaker::Case(_), Some(case)) = (&self.speaker, &self.running_case) {
                    self.tally.add(case.clone(), Weight::Test);
                }
                finding.test = self.test().map(str::to_owned);
                self.tally.add_printed(finding, weight)
            }
        }
        .into()
    }

    /// The earliest line whose error the current line can give a file to.
    fn reach(&self) -> u64 {
        self.number.saturating_sub(LOCATION_REACH)
    }

    fn locate(&mut self, file: String) -> Keep {
        if RUNTIME_FRAMES.iter().any(|part| file.contains(part)) {
            return Keep::Nothing;
        }
        let file = file.replace('\\', "/");
        if self.tally.wants_file(self.reach()) {
            self.tally.locate(file);
            return Keep::Line;
        }
        self.location = Some((self.number, file));
        Keep::Nothing
    }

    fn begin_lit_test(&mut self, finding: Finding, speaker: impl Fn(String) -> Speaker) -> Keep {
        let name = finding.test.clone().unwrap_or_default();
        if self.test() != Some(&name) {
            self.end_output();
        }
        self.first_failed_test.get_or_insert_with(|| name.clone());
        self.speaker = speaker(name);
        match self.tally.add(finding, Weight::Test) {
            true => Keep::Surroundings,
            false => Keep::Line,
        }
    }

    /// A gtest or unittest case inside a lit test: it names a shard's real test, or adds detail.
    fn case_in_lit(&mut self, role: Role, finding: Finding) -> Keep {
        self.running_case = None;
        match role {
            Role::CaseBegin => self.running_case = Some(finding),
            Role::CaseFailed if self.test().is_some_and(|test| SHARD.is_match(test)) => self.name_shard(&finding),
            Role::CaseFailed | Role::CaseOutput => return self.error(finding, Weight::Error),
            _ => {}
        }
        Keep::Line
    }

    /// A case that runs outside lit, and so is a test in its own right.
    fn case(&mut self, role: Role, finding: Finding) -> Keep {
        let name = finding.test.clone().unwrap_or_default();
        let ended = self.running_case.take().and_then(|case| case.test);
        self.speaker = Speaker::Build;
        match role {
            Role::CaseBegin => (self.speaker, self.running_case) = (Speaker::Case(name), Some(finding)),
            Role::CaseEnd => self.tally.forget(&ended.unwrap_or_default()),
            Role::CaseOutput => {
                self.speaker = Speaker::Case(name);
                return self.tally.add(finding, Weight::Test).into();
            }
            _ => return self.tally.add(finding, Weight::Test).into(),
        }
        Keep::Nothing
    }

    fn name_shard(&mut self, case: &Finding) {
        let Some((shard, case)) = self.test().map(str::to_owned).zip(case.test.as_deref()) else { return };
        let name = SHARD.replace(&shard, format!("/{case}")).into_owned();
        self.tally.rename(&shard, &name);
        self.speaker = Speaker::LitTest(Some(name));
    }

    fn turn_to(&mut self, speaker: Speaker) -> Keep {
        self.speaker = speaker;
        Keep::Line
    }

    /// Returns to the build's own words. The line is kept so that an excerpt reads as the log did.
    fn end_output(&mut self) -> Keep {
        match (self.running_case.take(), &self.speaker) {
            (Some(case), Speaker::Case(_)) => _ = self.tally.add(case, Weight::Test),
            (Some(case), _) => self.name_shard(&case),
            (None, Speaker::Build) => return Keep::Nothing,
            (None, _) => {}
        }
        self.speaker = Speaker::Build;
        Keep::Line
    }
}
