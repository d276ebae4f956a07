//! Gives each line its meaning, and notes it in the section and under the test that it belongs to.

use super::{
    Baseline, Setting,
    excerpt::Keep,
    line,
    locator::Locator,
    outline::{Mark, Outline},
    prefix::Prefix,
    rule::Role,
    rules::{Match, RuleSet},
    section::{Entry, Evidence, Source},
    set_aside::Why,
    test_output::{self, TestOutput},
};
use crate::{Finding, Kind, facts::Reproduction};

/// Every line is looked at for so long after an error, to see whether the job goes on.
const WATCHED_LINES: u64 = 60;
const RETRY_REACH: u64 = 8;
/// How GitHub Actions and Azure Pipelines mark what fails a step.
const RUNNER_ERROR: &[u8] = b"##[error]";

/// What the next line is, by what came before it.
#[derive(Default, PartialEq)]
enum Expected {
    #[default]
    Anything,
    /// The command line of a target that failed.
    Command,
    CaseName,
    /// Names in a list that this rule opened.
    FailedTests(String),
}

pub struct Interpreter<'r> {
    rules: &'r RuleSet,
    builder: Option<String>,
    baseline: Option<&'r Baseline>,
    /// When reading a pass: its lines that would be findings.
    pub usual: Option<Baseline>,
    pub prefix: Prefix,
    pub outline: Outline,
    pub reproduction: Reproduction,
    tests: TestOutput,
    number: u64,
    expected: Expected,
    /// How many more lines are looked at although they have no keyword.
    watched: u64,
    /// How many lines back the last one that reported progress was.
    since_progress: Option<u64>,
    locator: Locator,
    /// A case named in a heading, for the failure that may come below, and that heading's position.
    heading: Option<(u64, String)>,
    first_failed_test: Option<String>,
    is_echoing: bool,
    /// A notice is excerpts of several steps, so their marks do not say which failed first.
    is_notice: bool,
    pub was_interrupted: bool,
}

impl<'r> Interpreter<'r> {
    pub fn new(rules: &'r RuleSet, setting: Setting<'r>) -> Self {
        Self {
            rules,
            builder: setting.builder.map(str::to_owned),
            baseline: setting.baseline,
            usual: None,
            prefix: Prefix::default(),
            outline: Outline::default(),
            reproduction: Reproduction::default(),
            tests: TestOutput::default(),
            number: 0,
            expected: Expected::Anything,
            watched: 0,
            since_progress: None,
            locator: Locator::default(),
            heading: None,
            first_failed_test: None,
            is_echoing: false,
            is_notice: false,
            was_interrupted: false,
        }
    }

    pub fn finish(&mut self) {
        self.tests.end(&mut self.outline.current);
    }

    /// Passes over lines that are not at hand. After progress, they are taken to be more of it.
    pub fn skip(&mut self, lines: u64) {
        self.outline.current.advance(self.number, lines);
        if self.since_progress == Some(0) {
            self.outline.current.note_progress(lines);
        }
    }

    #[inline]
    pub fn read(&mut self, number: u64, raw: &[u8]) -> Keep {
        self.number = number;
        self.outline.leave_if_ended();
        self.outline.current.advance(number, 1);
        if line::is_routine(raw) || self.prefix.strip_like_the_last(raw).is_some_and(line::is_routine) {
            return self.progress();
        }
        self.since_progress = self.since_progress.map(|lines| lines + 1);
        let plain = line::uncoloured(raw);
        let is_awaited = self.watched > 0 || self.expected != Expected::Anything;
        // An error's file may be named just before it, on a line that ends in a colon.
        let needs_a_rule = !is_awaited && !plain.trim_ascii_end().ends_with(b":");
        let candidates = self.rules.candidates(&plain);
        if needs_a_rule && candidates.is_empty() {
            return Keep::Nothing;
        }
        self.prefix.check(&plain);
        let indented = self.prefix.strip(&plain);
        let text = indented.trim_ascii();
        if line::is_routine(text) {
            self.prefix.remember(&plain[..plain.len() - indented.len()]);
            return self.progress();
        }
        if needs_a_rule && !text.starts_with(RUNNER_ERROR) && !self.rules.any_matches(&candidates, text) {
            return Keep::Nothing;
        }
        self.interpret(text, &candidates, indented.first().is_none_or(u8::is_ascii_whitespace))
    }

    #[inline]
    fn progress(&mut self) -> Keep {
        self.since_progress = Some(0);
        self.expected = Expected::Anything;
        self.outline.current.note_progress(1);
        if self.tests.is_open_ended() { self.end_output() } else { Keep::Nothing }
    }

    fn interpret(&mut self, text: &[u8], candidates: &[usize], is_indented: bool) -> Keep {
        self.watched = self.watched.saturating_sub(1);
        let expected = match std::mem::take(&mut self.expected) {
            Expected::FailedTests(rule) if test_output::is_list_line(text, is_indented) => {
                self.outline.current.excuse_line();
                return self.list_tests(rule, text);
            }
            other => other,
        };
        let found = self.first_match(text, candidates);
        let role = found.as_ref().map(|found| found.rule.spec.role);
        if is_indented || expected == Expected::Command || role.is_some_and(|role| role != Role::Harmless) {
            self.outline.current.excuse_line();
        }
        if line::is_command(text) && self.tests.source() == Source::Build {
            self.outline.current.begin_command();
        }
        match expected {
            Expected::CaseName => {
                self.heading = Some((self.position(), line::quoted(text)));
                return Keep::Line;
            }
            Expected::Command if role.is_none_or(|role| role == Role::Harmless) => {
                self.reproduction.command.get_or_insert_with(|| line::presentable(text));
            }
            _ => {}
        }
        let Some(found) = found else { return Keep::Nothing };
        let keep = self.apply(&found, text);
        if text.starts_with(RUNNER_ERROR) && !self.is_notice {
            self.outline.blame();
            return keep.max(Keep::Line);
        }
        keep
    }

    /// The first rule that matches and that holds on this builder.
    fn first_match(&mut self, text: &[u8], candidates: &[usize]) -> Option<Match<'r>> {
        let rules = self.rules;
        let unmarked = text.strip_prefix(RUNNER_ERROR).map(|rest| rules.matches(candidates, rest));
        for found in unmarked.into_iter().flatten().chain(rules.matches(candidates, text)) {
            if found.rule.holds_on(self.builder.as_deref()) {
                return Some(found);
            }
            let finding = self.finding(&found, text);
            self.outline.set_aside.add(&finding, Why::OtherBuilder);
        }
        None
    }

    fn apply(&mut self, found: &Match, text: &[u8]) -> Keep {
        let group = |name| found.groups.get(name).map(line::presentable);
        match found.rule.spec.role {
            Role::Harmless | Role::Aftermath => Keep::Nothing,
            Role::EchoEnd => Keep::line_if(std::mem::take(&mut self.is_echoing)),
            role @ (Role::Section | Role::EchoedSection) => {
                self.is_echoing = role == Role::EchoedSection;
                self.begin_section(group("section"))
            }
            Role::SectionFailed => self.end_section(Mark::Failed),
            Role::Error if self.is_echoing => self.set_aside(&self.finding(found, text), Why::Echoed),
            _ if self.is_echoing => Keep::Nothing,
            Role::SectionWarned => self.end_section(Mark::Warned),
            Role::SectionPassed => self.end_section(Mark::Passed),
            Role::Notice => {
                self.is_notice = true;
                self.builder = self.builder.take().or(group("builder"));
                self.begin_section(group("section"))
            }
            Role::Vague if self.was_interrupted => Keep::Nothing,
            Role::Error | Role::Vague => self.error(found, text),
            Role::Ending => {
                self.end_output();
                let keep = self.error(found, text);
                self.was_interrupted = true;
                keep.max(self.end_section(Mark::Failed))
            }
            Role::Interrupt => {
                self.was_interrupted = true;
                Keep::Line
            }
            Role::Location => self.locator.note(&group("file").unwrap_or_default(), &mut self.outline.current),
            Role::FailedTarget | Role::Stop | Role::TestsFailed | Role::Retry => self.command_ended(found, text),
            // lit stops at the command that fails, so the first failed test's last one is wanted.
            Role::Command if self.tests.name().is_some() && self.tests.name() == self.first_failed_test.as_deref() => {
                self.reproduction.command = group("command");
                Keep::Line
            }
            Role::ConfigureCommand if !self.outline.has_failed() && !self.tests.is_in_lit() => {
                self.reproduction.configure = group("command");
                Keep::Line
            }
            Role::Command | Role::ConfigureCommand => Keep::Nothing,
            Role::Test
            | Role::TestOutput
            | Role::PassingOutput
            | Role::OutputEnd
            | Role::FailedList
            | Role::CaseBegin
            | Role::CaseEnd
            | Role::CaseFailed
            | Role::CaseOutput
            | Role::CaseHeading => self.test_line(found, text),
        }
    }

    fn begin_section(&mut self, name: Option<String>) -> Keep {
        self.end_output();
        self.was_interrupted = false;
        if self.is_notice {
            self.outline.current.stop();
            if self.outline.current.entries.is_empty() {
                self.outline.current.name = name;
            }
        } else {
            self.outline.begin(name, self.number);
        }
        Keep::Line
    }

    fn end_section(&mut self, mark: Mark) -> Keep {
        self.end_output();
        self.is_echoing = false;
        if self.is_notice {
            self.outline.current.stop();
        } else {
            self.outline.end(mark);
        }
        if mark == Mark::Passed { Keep::Line } else { Keep::Ending }
    }

    /// A line that says that a command has failed, or is being tried again.
    fn command_ended(&mut self, found: &Match, text: &[u8]) -> Keep {
        if self.tests.is_open_ended() {
            self.end_output();
        }
        if self.tests.source() == Source::Test {
            return Keep::Nothing;
        }
        let role = found.rule.spec.role;
        let finding = self.finding(found, text);
        let section = &mut self.outline.current;
        if role == Role::Retry {
            section.retry(RETRY_REACH);
            return Keep::Line;
        }
        if role == Role::FailedTarget {
            section.begin_failed_command();
            self.expected = Expected::Command;
            self.watched = WATCHED_LINES;
        }
        let is_added = finding.file.is_some() && section.add(Entry::new(finding, Evidence::Target, Source::Build));
        if role == Role::TestsFailed {
            section.tests_failed_at = Some(section.now().position);
        }
        if role != Role::FailedTarget {
            section.stop();
            return if is_added { Keep::Ending } else { Keep::Line };
        }
        Keep::finding_if(is_added)
    }

    /// A line of a test runner's own.
    fn test_line(&mut self, found: &Match, text: &[u8]) -> Keep {
        let mut finding = self.finding(found, text);
        let position = self.position();
        let in_lit = self.tests.is_in_lit();
        let section = &mut self.outline.current;
        let role = found.rule.spec.role;
        if matches!(role, Role::CaseFailed | Role::CaseOutput) && finding.test.is_none() {
            let Some((_, name)) = &self.heading else { return self.error(found, text) };
            finding.test = Some(name.clone());
        }
        let is_added = match role {
            Role::Test | Role::TestOutput if finding.test.is_some() => {
                self.first_failed_test = self.first_failed_test.take().or(finding.test.clone());
                if role == Role::Test {
                    self.tests.announce(finding, section)
                } else {
                    self.tests.begin_lit(finding, section)
                }
            }
            Role::TestOutput if !in_lit => {
                self.tests.begin_unnamed_lit();
                false
            }
            // Only lit's own comes straight after a `PASS:` line, and only that is sure to be closed.
            Role::PassingOutput if !in_lit && self.since_progress.is_some_and(|lines| lines <= 2) => {
                self.tests.begin_passing_lit();
                false
            }
            Role::OutputEnd => return self.end_output(),
            Role::FailedList if !in_lit || finding.rule == "lit-summary" => {
                self.tests.end(section);
                section.tests_failed_at = Some(position);
                self.expected = Expected::FailedTests(finding.rule);
                false
            }
            Role::CaseBegin => {
                self.tests.begin_case(finding, section);
                false
            }
            Role::CaseEnd => {
                for entry in self.tests.pass_case(section).iter().filter(|entry| entry.evidence == Evidence::Trouble) {
                    self.outline.set_aside.add(&entry.finding, Why::TestPassed);
                }
                false
            }
            Role::CaseFailed | Role::CaseOutput if in_lit => {
                if !self.tests.name_shard(&finding, section) {
                    return self.error(found, text);
                }
                false
            }
            Role::CaseFailed => self.tests.fail_case(finding, section),
            Role::CaseOutput => self.tests.begin_failed_case(finding, section),
            // The row that closes a heading looks like the one that opens it.
            Role::CaseHeading if self.heading.as_ref().is_none_or(|(opened, _)| opened + 5 < position) => {
                self.expected = Expected::CaseName;
                false
            }
            _ => return Keep::Nothing,
        };
        if self.tests.is_open_ended() {
            self.watched = WATCHED_LINES;
        }
        Keep::finding_if(is_added).max(Keep::Line)
    }

    fn list_tests(&mut self, rule: String, text: &[u8]) -> Keep {
        let text = line::quoted(text);
        let mut is_added = false;
        for name in test_output::listed_names(&text) {
            // A shard's real test was named in its output.
            if test_output::is_shard(name) && self.first_failed_test.is_some() {
                continue;
            }
            let finding =
                Finding { test: Some(name.to_owned()), ..Finding::new(&rule, Kind::Test, self.number, &text) };
            is_added |= test_output::add_failed(finding, &mut self.outline.current);
        }
        self.expected = Expected::FailedTests(rule);
        Keep::finding_if(is_added)
    }

    fn finding(&self, found: &Match, text: &[u8]) -> Finding {
        let spec = &found.rule.spec;
        let group = |name| found.groups.get(name).map(line::quoted);
        Finding {
            file: group("file").map(|file| file.replace('\\', "/")),
            symbol: group("symbol"),
            test: group("test").map(|test| test.replace('\\', "/")),
            ..Finding::new(&spec.name, spec.kind.unwrap_or(Kind::Other), self.number, &line::quoted(text))
        }
    }

    fn error(&mut self, found: &Match, text: &[u8]) -> Keep {
        let spec = &found.rule.spec;
        let mut finding = self.finding(found, text);
        if let Some(usual) = &mut self.usual {
            usual.add(&finding.text);
            return Keep::Nothing;
        }
        if self.baseline.is_some_and(|baseline| baseline.has(&finding.text)) {
            return self.set_aside(&finding, Why::InEveryPass);
        }
        if self.tests.is_passing() {
            return if finding.kind.is_machine() { self.set_aside(&finding, Why::TestPassed) } else { Keep::Nothing };
        }
        self.locator.fill_in(&mut finding, self.outline.current.now().position);
        let source = if spec.role == Role::Ending { Source::CiSystem } else { self.tests.source() };
        let evidence = match finding.kind {
            kind if kind.is_machine() => Evidence::Trouble,
            _ if finding.test.is_some() && source == Source::Build => Evidence::FailedTest,
            Kind::Other => Evidence::Vague,
            // A bare `error:` is located once a file has been named for it.
            _ if spec.role == Role::Vague && spec.kind.is_some() => Evidence::Vague,
            _ => Evidence::Code,
        };
        if source == Source::Test {
            finding.test = self.tests.name().map(str::to_owned);
        }
        self.watched = WATCHED_LINES;
        let entry = Entry { holds_in_tests: spec.in_tests, ..Entry::new(finding, evidence, source) };
        Keep::finding_if(self.outline.current.add(entry))
    }

    fn set_aside(&mut self, finding: &Finding, why: Why) -> Keep {
        self.outline.set_aside.add(finding, why);
        Keep::Line
    }

    /// The line is kept so that an excerpt reads as the log did.
    fn end_output(&mut self) -> Keep {
        Keep::line_if(self.tests.end(&mut self.outline.current))
    }

    fn position(&self) -> u64 {
        self.outline.current.now().position
    }
}
