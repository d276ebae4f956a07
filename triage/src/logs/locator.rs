//! Joins an error and the file that a neighbouring line names for it.

use super::{excerpt::Keep, section::Section};
use crate::{Finding, Kind};

/// How many lines after an error its file may be named, and how many before.
const REACH_AFTER: u64 = 12;
const REACH_BEFORE: u64 = 5;

/// Frames of the runtime that reports a crash, rather than of the code that crashed.
const RUNTIME_FRAMES: [&str; 8] =
    ["compiler-rt/lib/", "Signals.", "sysdeps/", "nptl/", "/stdlib/", "/assert/", "CrashRecovery", "san_"];

#[derive(Default)]
pub struct Locator {
    /// A file named on its own line, for the error that comes next, and that line's position.
    named: Option<(u64, String)>,
}

impl Locator {
    /// The current line names `file`: for the error before it if that lacks one, and otherwise for the next.
    pub fn note(&mut self, file: &str, section: &mut Section) -> Keep {
        if RUNTIME_FRAMES.iter().any(|part| file.contains(part)) {
            return Keep::Nothing;
        }
        let file = file.replace('\\', "/");
        if section.wants_file(REACH_AFTER) {
            section.locate(file);
            return Keep::Line;
        }
        self.named = Some((section.now().position, file));
        Keep::Nothing
    }

    /// Gives the error at `position` the file that a line just before it named.
    pub fn fill_in(&mut self, finding: &mut Finding, position: u64) {
        let is_near = |(named_at, _): &(u64, String)| (*named_at..=named_at + REACH_BEFORE).contains(&position);
        let just_named = self.named.take().filter(is_near);
        if finding.file.is_some() || finding.kind.is_machine() {
            return;
        }
        finding.file = just_named.map(|(_, file)| file);
        let is_bare_error = ["error: ", "Error: ", "Fatal Error: "].iter().any(|start| finding.text.starts_with(start));
        if finding.kind == Kind::Other && finding.file.is_some() && is_bare_error {
            finding.kind = Kind::Compile;
        }
    }
}
