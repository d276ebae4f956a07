//! The failures of side builds. They say nothing about any watched branch, but they can show a broken machine.

use itertools::Itertools;

use super::{PARAMETERS, Reason, Verdict, decide, signals_of_a_log};
use crate::{
    Cause, Confidence, Kind,
    streaks::{Occurrence, Streak},
    symptoms::Signature,
};

/// Whether a streak of side builds shows trouble that the code which they tried cannot have caused.
pub fn shows_a_broken_machine(streak: &Streak) -> bool {
    match streak.first().symptom.signature {
        // The branch or the revision may not exist.
        Signature::Machine(Kind::Checkout) => false,
        Signature::Machine(kind) if kind.is_beyond_a_commit() => true,
        // One change can run out of memory or ask for a missing tool, but hardly two unrelated ones on the same machine.
        Signature::Machine(_) => {
            let by_worker = streak.occurrences.iter().into_group_map_by(|seen| seen.worker());
            by_worker.values().any(|seen| !seen.iter().map(|one| &one.build().head.branch).all_equal())
        }
        _ => false,
    }
}

/// On any other failure of a side build, from its log alone.
pub fn verdict(seen: Occurrence) -> Verdict {
    let signals = signals_of_a_log(seen.symptom, false);
    let decision = decide(&signals, &PARAMETERS);
    if decision.cause == Cause::Commit {
        let reasons = vec![Reason::SideBuild];
        return Verdict::new(Cause::Commit, seen.symptom.kind, decision.confidence.min(Confidence::Medium), reasons);
    }
    Verdict::new(Cause::Unknown, seen.symptom.kind, Confidence::Low, vec![Reason::SideBuild])
}
