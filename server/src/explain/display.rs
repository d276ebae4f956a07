//! An explanation as people read it in a terminal.

use std::fmt;

use fleetwatch_app::text::{count, shorten};

use super::Explanation;

const MOST_FINDINGS: usize = 8;

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A log must not drive the terminal.
        let plain = |text: &str| text.replace(char::is_control, " ");
        writeln!(f, "{}: {} ({} confidence)\n", self.cause.label(), self.kind.label().to_lowercase(), self.confidence)?;
        for sentence in &self.evidence {
            writeln!(f, "  - {}", plain(sentence))?;
        }
        if let Some(hint) = &self.hint {
            writeln!(f, "\nWhat to try: {hint}")?;
        }
        if !self.findings.is_empty() {
            writeln!(f, "\nThe lines that matter:")?;
        }
        for finding in self.findings.iter().take(MOST_FINDINGS) {
            writeln!(f, "{:>7}  {}", finding.line, plain(&shorten(&finding.text, 300)))?;
        }
        match self.findings.len().saturating_sub(MOST_FINDINGS) {
            0 => Ok(()),
            more => writeln!(f, "         and {}; --json lists them all", count(more, "more line")),
        }
    }
}
