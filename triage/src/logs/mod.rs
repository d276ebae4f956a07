//! Log in, findings out: one streaming pass with bounded memory, which looks for what ended the build.
//!
//! `reader` cuts lines, and `interpreter` gives each its meaning by the `rules`. What they say is noted in the
//! `section` that they are in, under the test that printed them (`test_output`). `outline` keeps the sections that
//! failed, and `conclusion` works back from how the first of those ended. `trace` adds what the output names, and
//! `wording` whether an error that no rule puts down to the machine sounds like it.

mod baseline;
mod conclusion;
mod excerpt;
mod interpreter;
mod keywords;
mod last_lines;
mod line;
mod locator;
mod outline;
mod prefix;
mod reader;
mod rerun;
mod rule;
mod rule_index;
mod rules;
mod section;
mod set_aside;
mod test_output;
#[cfg(test)]
mod tests;
mod trace;
mod word_search;
pub mod wording;

use crate::{Finding, Kind};

pub use baseline::Baseline;
pub use last_lines::RULE as LAST_LINES;
pub use line::is_progress;
pub use reader::{LogReader, Reading, Setting};
pub use rerun::commands_to_reproduce;
pub use rule::RuleSpec;
pub use rules::RuleSet;
pub use section::MOST_PER_RULE;
pub use set_aside::{SetAside, Why};

/// Whether a finding shows that something failed without naming an error in code or machine.
pub fn is_vague(finding: &Finding) -> bool {
    finding.kind == Kind::Other || finding.rule == "configure-target"
}
