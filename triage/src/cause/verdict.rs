//! What triage concludes about a failure.

use serde::{Deserialize, Serialize};

use crate::{Cause, Confidence, Kind, facts::Revision, logs::RuleSet};

/// A cause with its reasons, for one failure or for a whole incident.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub cause: Cause,
    pub kind: Kind,
    pub confidence: Confidence,
    /// The most telling log line.
    pub error: Option<String>,
    /// The rule that matched that line.
    pub rule: Option<String>,
    pub evidence: Vec<String>,
    /// Likeliest first; empty when nothing favours one commit.
    pub suspects: Vec<Revision>,
    /// Whether the first suspect is all but certain.
    pub suspect_is_sure: bool,
    pub range: Option<CommitRange>,
    pub fixed_by: Option<Revision>,
}

/// The commits among which a failure began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommitRange {
    pub first: Revision,
    pub last: Revision,
    pub count: usize,
}

impl Verdict {
    /// What to try, for trouble with a machine.
    pub fn hint<'r>(&self, rules: &'r RuleSet) -> Option<&'r str> {
        rules.hint(self.rule.as_deref().filter(|_| self.cause == Cause::Infra && self.kind.is_machine())?)
    }

    pub fn new(cause: Cause, kind: Kind, confidence: Confidence, evidence: Vec<String>) -> Self {
        Self {
            cause,
            kind,
            confidence,
            error: None,
            rule: None,
            evidence,
            suspects: Vec::new(),
            suspect_is_sure: false,
            range: None,
            fixed_by: None,
        }
    }
}
