//! The commands that make a failure happen again.

use super::RuleSet;
use crate::{Finding, facts::Report};

/// What runs the tests if the log does not say, or gives only a script that wraps the build.
const USUAL_COMMAND: &str = "ninja check-all";
const BUILD_TOOLS: [&str; 4] = ["ninja ", "make ", "gmake ", "cmake --build "];

/// In the order to run them. For a failed test, one of them runs that test alone.
pub fn commands_to_reproduce(report: &Report, rules: &RuleSet) -> Vec<String> {
    let logged = report.reproduction.command.as_deref();
    let by_a_build_tool = logged.filter(|command| BUILD_TOOLS.iter().any(|tool| command.starts_with(tool)));
    let test = report.findings().next().filter(|first| !first.kind.is_machine());
    let rerun = test.and_then(|test| rerun(test, by_a_build_tool.unwrap_or(USUAL_COMMAND), rules));
    let logged = logged.filter(|_| rerun.is_none() || by_a_build_tool.is_none());
    report.reproduction.configure.iter().cloned().chain(rerun).chain(logged.map(str::to_owned)).collect()
}

fn rerun(finding: &Finding, command: &str, rules: &RuleSet) -> Option<String> {
    let test = finding.test.as_deref()?;
    let template = rules.specs().find(|spec| spec.name == finding.rule)?.rerun.as_deref()?;
    // lit knows a gtest binary only by its numbered shards, so the case is picked by gtest itself.
    let case = test.rsplit_once('/').filter(|(binary, _)| binary.contains("/./"));
    let (setting, pattern) = match case {
        Some((binary, case)) => (format!("GTEST_FILTER={} ", quoted(case)?), format!("^{}/", regex::escape(binary))),
        None => (String::new(), format!("^{}$", regex::escape(test))),
    };
    let values = [("{test}", quoted(test)?), ("{pattern}", quoted(&pattern)?), ("{command}", command.to_owned())];
    // Word by word, so that a test whose name holds a placeholder is not filled in again.
    let words = template.split(' ').map(|word| match values.iter().find(|(name, _)| word.contains(name)) {
        Some((name, value)) => word.replace(name, value),
        None => word.to_owned(),
    });
    Some(setting + &words.collect::<Vec<_>>().join(" "))
}

fn quoted(text: &str) -> Option<String> {
    Some(shlex::try_quote(text).ok()?.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        facts::{Log, LogState, Reproduction},
        logs::LogReader,
    };

    /// Each command as the words that a shell would make of it.
    fn commands(log: &str, logged: Option<&str>) -> Vec<Vec<String>> {
        let rules = RuleSet::default();
        let mut reader = LogReader::new(&rules, Default::default());
        reader.feed(log.as_bytes());
        let log = Log {
            step: 0,
            name: String::new(),
            slug: String::new(),
            lines: 1,
            state: LogState::Whole,
            section: None,
            section_lines: [0; 2],
            findings: reader.finish().findings,
            failed_tests: Vec::new(),
            usual: Vec::new(),
        };
        let reproduction = Reproduction { configure: None, command: logged.map(str::to_owned) };
        let report = Report { logs: vec![log], reproduction, ..Report::default() };
        commands_to_reproduce(&report, &rules).iter().map(|command| shlex::split(command).unwrap()).collect()
    }

    #[test]
    fn a_failed_test_is_run_alone() {
        let allow = "LIT_OPTS=--allow-empty-runs";
        assert_eq!(
            commands("FAIL: libc++ :: a.cpp (1 of 9)", Some("ninja check-cxx")),
            [[r"LIT_FILTER=^libc\+\+ :: a\.cpp$", allow, "ninja", "check-cxx"]]
        );
        assert_eq!(
            commands("FAIL: Unit :: IR/./IRTests/Use.Sort (1 of 9)", None),
            [["GTEST_FILTER=Use.Sort", r"LIT_FILTER=^Unit :: IR/\./IRTests/", allow, "ninja", "check-all"]]
        );
        assert_eq!(commands("FAILED a.py::test_b[$(c) {command}]", None), [["pytest", "a.py::test_b[$(c) {command}]"]]);
        assert_eq!(commands("a.c:1:2: error: expected ';'", Some("cc a.c")), [["cc", "a.c"]]);
    }
}
