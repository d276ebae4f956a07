//! Lines that a rule matched, and that were not taken for the cause.

use std::fmt;

use serde::Serialize;

use super::section::{Evidence, Section};
use crate::{Finding, Kind};

const MOST: usize = 24;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SetAside {
    pub rule: String,
    pub kind: Kind,
    pub line: u64,
    pub text: String,
    pub why: Why,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Why {
    WentOn,
    Retried,
    AfterTheFailure,
    AnotherError,
    PrintedByTest,
    FewTests,
    TestPassed,
    Echoed,
    InEveryPass,
    OtherBuilder,
}

/// The first line for each rule and reason.
#[derive(Clone, Debug, Default)]
pub struct SetAsideList(Vec<SetAside>);

impl SetAsideList {
    pub fn add(&mut self, finding: &Finding, why: Why) {
        let is_new = self.0.iter().all(|known| known.rule != finding.rule || known.why != why);
        if is_new && self.0.len() < MOST {
            let Finding { rule, kind, line, text, .. } = finding.clone();
            self.0.push(SetAside { rule, kind, line, text, why });
        }
    }

    pub fn add_errors_of(&mut self, section: &Section, why: Why) {
        for entry in section.entries.iter().filter(|entry| entry.evidence == Evidence::Trouble || entry.is_own_code()) {
            self.add(&entry.finding, why);
        }
    }

    pub fn lines(&self) -> impl Iterator<Item = u64> {
        self.0.iter().map(|aside| aside.line)
    }

    pub fn in_order(mut self) -> Vec<SetAside> {
        self.0.sort_by_key(|aside| aside.line);
        self.0
    }
}

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::WentOn => "the job went on past it",
            Self::Retried => "it was tried again",
            Self::AfterTheFailure => "it came after the build had already failed",
            Self::AnotherError => "it did not cause the error that failed the build",
            Self::PrintedByTest => "a test printed it, and the rule does not say `in_tests = true`",
            Self::FewTests => "most of the failed tests do not print it",
            Self::TestPassed => "a test that passed printed it",
            Self::Echoed => "it is part of a script that was only echoed",
            Self::InEveryPass => "a pass prints it too",
            Self::OtherBuilder => "the rule holds only on its `builders`, and this log is not known to be from one",
        })
    }
}
