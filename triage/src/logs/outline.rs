//! A log's sections, of which only those that may hold the cause are kept.

use super::{
    section::{Entry, Evidence, Section},
    set_aside::{SetAsideList, Why},
};

/// Sections that fail after the first still say which tests failed.
const MOST_FAILED: usize = 6;
/// Buildbot can put a command's last words just after the marker of its failure.
const LATE_LINES: u64 = 10;

/// How the log says that a section ended.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mark {
    #[default]
    None,
    Passed,
    Warned,
    Failed,
}

#[derive(Default)]
pub struct Outline {
    pub current: Section,
    mark: Mark,
    /// The last position that still belongs to a section whose end has been marked.
    ends_at: Option<u64>,
    failed: Vec<Section>,
    /// The earlier section to turn to if none is marked as failed, and the last says nothing.
    reserve: Option<Section>,
    pub set_aside: SetAsideList,
}

impl Outline {
    pub fn has_failed(&self) -> bool {
        !self.failed.is_empty() || self.mark == Mark::Failed
    }

    pub fn begin(&mut self, name: Option<String>, first_line: u64) {
        let mut section = std::mem::replace(&mut self.current, Section::new(name, first_line));
        let has_specific_error = section.entries.iter().any(is_specific);
        if self.ends_at.take().is_none() && self.mark != Mark::None {
            section.stop();
        }
        match std::mem::take(&mut self.mark) {
            Mark::Failed if self.failed.len() < MOST_FAILED => self.failed.push(section),
            _ if !self.failed.is_empty() => self.set_aside.add_errors_of(&section, Why::AfterTheFailure),
            Mark::Warned if !section.entries.is_empty() => self.hold_in_reserve(section),
            Mark::None if has_specific_error => self.hold_in_reserve(section),
            _ => self.set_aside.add_errors_of(&section, Why::WentOn),
        }
    }

    /// The section has failed, though it may have more to say.
    pub fn blame(&mut self) {
        self.leave_if_ended();
        self.mark = Mark::Failed;
    }

    pub fn end(&mut self, mark: Mark) {
        if self.mark != Mark::Failed {
            self.mark = mark;
        }
        self.current.stop();
        // A script's warning is no end to its section.
        if mark != Mark::Warned {
            let late = if mark == Mark::Failed && self.current.entries.is_empty() { LATE_LINES } else { 0 };
            self.ends_at.get_or_insert(self.current.now().position + late);
        }
    }

    /// What follows the end of a section belongs to a nameless one.
    #[inline]
    pub fn leave_if_ended(&mut self) {
        if self.ends_at.is_some_and(|end| self.current.now().position >= end) {
            self.begin(None, self.current.last_line + 1);
        }
    }

    pub fn sections(&self) -> impl Iterator<Item = &Section> {
        self.failed.iter().chain(&self.reserve).chain([&self.current])
    }

    /// The section that failed the build, then any that failed after it.
    pub fn finish(mut self) -> (Vec<Section>, SetAsideList) {
        self.current.stop();
        let says_more = self.current.entries.iter().any(|entry| entry.evidence < Evidence::Vague);
        if !self.has_failed() && (says_more || self.reserve.is_none()) {
            self.mark = Mark::Failed;
        }
        let reserve = self.reserve.take();
        self.begin(None, 0);
        match reserve {
            Some(section) if self.failed.is_empty() => self.failed.push(section),
            Some(section) => self.set_aside.add_errors_of(&section, Why::WentOn),
            None => {}
        }
        (self.failed, self.set_aside)
    }

    fn hold_in_reserve(&mut self, section: Section) {
        if let Some(earlier) = self.reserve.replace(section) {
            self.set_aside.add_errors_of(&earlier, Why::WentOn);
        }
    }
}

fn is_specific(entry: &Entry) -> bool {
    entry.evidence == Evidence::FailedTest || entry.is_own_code()
}
