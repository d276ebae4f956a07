//! What people were first told, and whether what happened later bore it out.

use serde::{Deserialize, Serialize};

use super::{Closure, Incident};
use crate::{
    Cause,
    cause::{Proof, Reason, Verdict},
    facts::Revision,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hindsight {
    BorneOut,
    Contradicted,
    Unconfirmed,
}

/// What people were told before anyone knew how it would end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FirstVerdict {
    pub cause: Cause,
    pub suspect: Option<Revision>,
    pub suspect_is_sure: bool,
}

impl FirstVerdict {
    /// The first cause stays. The first suspect may come later, but not once the repair has given it away.
    pub fn kept(first: Option<Self>, verdict: &Verdict) -> Option<Self> {
        if verdict.fixed_by.is_some()
            || verdict.proof.is_some()
            || first.as_ref().is_some_and(|first| first.suspect.is_some())
        {
            return first;
        }
        let cause = first.map_or(verdict.cause, |first| first.cause);
        Some(Self { cause, suspect: verdict.suspects.first().cloned(), suspect_is_sure: verdict.suspect_is_sure })
    }

    /// `later` is the incident now, or the one that it has been merged into. Its being unchanged confirms nothing.
    pub fn cause_in_hindsight(&self, later: &Incident) -> Hindsight {
        match (self.cause, &later.verdict.proof) {
            (Cause::Unknown, _) => Hindsight::Unconfirmed,
            _ if later.closure == Some(Closure::Withdrawn) => Hindsight::Contradicted,
            (cause, _) if is_corrected(later) => Hindsight::from(cause == later.verdict.cause),
            (cause, Some(Proof::Culprit(_))) => Hindsight::from(cause == Cause::Commit),
            // A machine that mends itself also passes the same revision.
            (Cause::Infra, Some(Proof::NoCommit)) | (_, None) => Hindsight::Unconfirmed,
            (cause, Some(Proof::NoCommit)) => Hindsight::from(cause == Cause::Flaky),
        }
    }

    /// `None` if nobody was named.
    pub fn suspect_in_hindsight(&self, later: &Incident) -> Option<Hindsight> {
        let suspect = self.suspect.as_ref()?;
        let was_reverted_in_vain =
            |reason: &Reason| matches!(reason, Reason::RevertedInVain { commit, .. } if commit == suspect);
        let as_a_commit = Self { cause: Cause::Commit, ..self.clone() }.cause_in_hindsight(later);
        Some(match proved_culprit(later) {
            _ if as_a_commit == Hindsight::Contradicted => Hindsight::Contradicted,
            Some(culprit) => Hindsight::from(culprit == suspect),
            None if later.verdict.reasons.iter().any(was_reverted_in_vain) => Hindsight::Contradicted,
            None => Hindsight::Unconfirmed,
        })
    }
}

impl From<bool> for Hindsight {
    fn from(was_right: bool) -> Self {
        if was_right { Self::BorneOut } else { Self::Contradicted }
    }
}

fn is_corrected(incident: &Incident) -> bool {
    incident.verdict.overruled.is_some() && incident.verdict.cause != Cause::Unknown
}

fn proved_culprit(incident: &Incident) -> Option<&Revision> {
    match (incident.verdict.corrected_culprit(), &incident.verdict.own().proof) {
        (Some(culprit), _) | (None, Some(Proof::Culprit(culprit))) => Some(culprit),
        _ => None,
    }
}
