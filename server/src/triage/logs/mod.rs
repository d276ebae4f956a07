//! Log in, findings out: one streaming pass with bounded memory.

mod excerpt;
mod interpreter;
mod keywords;
mod line;
mod reader;
mod rules;
mod tally;
mod word_search;

pub use reader::{LogReader, Reading};
pub use rules::{RuleSet, RuleSpec};
pub use tally::is_vague;
