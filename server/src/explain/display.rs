//! An explanation as people read it in a terminal.

use std::fmt;

use fleetwatch_triage::{
    logs::LAST_LINES,
    text::{count, shorten},
};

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
        match self.findings.first() {
            Some(first) if first.rule == LAST_LINES => writeln!(f, "\nThe last lines that say something:")?,
            Some(_) => writeln!(f, "\nThe lines that matter:")?,
            None => {}
        }
        for finding in self.findings.iter().take(MOST_FINDINGS) {
            writeln!(f, "{:>7}  {}", finding.line, plain(&shorten(&finding.text, 300)))?;
        }
        if self.findings.len() > MOST_FINDINGS {
            let more = count(self.findings.len() - MOST_FINDINGS, "more line");
            writeln!(f, "         and {more}; --json lists them all")?;
        }
        if !self.set_aside.is_empty() {
            writeln!(f, "\nSet aside:")?;
        }
        for aside in &self.set_aside {
            writeln!(f, "{:>7}  {}", aside.line, plain(&shorten(&aside.text, 160)))?;
            writeln!(f, "         Rule {} matches, but {}.", aside.rule, aside.why)?;
        }
        Ok(())
    }
}
