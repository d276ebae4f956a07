//! What triage concludes about a failure. It is stored as JSON, so a new field needs a default.

use serde::{Deserialize, Serialize};

use super::{Correction, Factor, Feature, Signals, parameters::MANY_BUILDERS};
use crate::{
    Cause, Confidence, Kind,
    facts::{BranchName, Commit, Revision},
    logs::RuleSet,
};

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
    #[serde(alias = "evidence")]
    pub reasons: Vec<Reason>,
    /// What the decision was made from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signals: Option<Box<Signals>>,
    /// The likeliest commits in range, whether or not one is named.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<Candidate>,
    /// Those that are named, likeliest first.
    pub suspects: Vec<Revision>,
    /// Whether the first suspect is all but certain.
    pub suspect_is_sure: bool,
    pub range: Option<CommitRange>,
    /// For an incident, each commit's share of the odds in its range, oldest first. `WHOLE_SHARE` is all of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub shares: Vec<u16>,
    pub fixed_by: Option<Revision>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    /// fleetwatch's own verdict, if this one is a person's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overruled: Option<Box<Verdict>>,
}

/// The commits among which a failure began.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommitRange {
    pub first: Revision,
    pub last: Revision,
    pub count: usize,
    #[serde(default)]
    pub branch: BranchName,
    /// Those among them that change nothing which the failing builders use. Empty for a very long range.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unrelated: Vec<Revision>,
    /// For a long range, the commits that hold nearly all of the probability. The others can be cleared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub likeliest: Option<Vec<Revision>>,
}

impl CommitRange {
    pub const MOST_LISTED: usize = 200;

    /// `None` without commits.
    pub fn of(commits: &[&Commit], is_related: impl Fn(&Commit) -> bool) -> Option<Self> {
        let (first, last) = commits.first().zip(commits.last())?;
        let unrelated = commits.iter().filter(|commit| commits.len() <= Self::MOST_LISTED && !is_related(commit));
        Some(Self {
            first: first.revision.clone(),
            last: last.revision.clone(),
            count: commits.len(),
            branch: last.branch.clone(),
            unrelated: unrelated.map(|commit| commit.revision.clone()).collect(),
            likeliest: None,
        })
    }

    /// Whether a commit that lies in it may be the culprit.
    pub fn suspects(&self, revision: &Revision) -> bool {
        !self.unrelated.contains(revision) && self.likeliest.as_ref().is_none_or(|kept| kept.contains(revision))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub revision: Revision,
    /// That a commit is the cause, and that it is this one.
    pub probability: f64,
    /// Weightiest first.
    pub ties: Vec<Tie>,
}

/// A feature that a commit has, and the file, word or commit that it is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tie(pub Feature, pub String);

/// What happened later that settles the cause, whatever was made of it before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Proof {
    /// The failure ended at this commit's revert, or at a fix that mentions it.
    Culprit(Revision),
    /// The same revision passed, so no commit did it.
    NoCommit,
}

/// One piece of evidence. The views put it into words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// What the build's own log showed.
    Finding {
        kind: Kind,
        step: String,
        rule: String,
    },
    NoRuleFits {
        step: String,
    },
    LogIsGone {
        step: String,
    },
    NotReadYet,
    Unreadable {
        why: String,
    },
    WorkerLost {
        worker: String,
    },
    Untested {
        step: String,
    },

    /// It is a side build, so only its own log is weighed.
    SideBuild,
    /// It failed because this build, which it triggered, did. The other reasons are that build's.
    FailedChild {
        builder: String,
        number: u32,
    },

    /// A factor that carried the decision. Its figures are in the signals.
    Factor(Factor),
    Undecided,
    /// Triage failed on it.
    SetAside,
    /// Where it began, and why the first suspect is named or none is.
    Range,
    /// The test first failed at this commit, after more passes than its rate since then allows.
    FlakySince {
        commit: Revision,
        one_in: usize,
    },
    RevertedInVain {
        commit: Revision,
        revert: Revision,
    },

    AlreadyRed,
    StillRedAfter {
        fix: Revision,
    },
    WaitingFor {
        fix: Revision,
    },
    Corrected {
        note: String,
        culprit: Option<Revision>,
    },
    /// A whole sentence, as about an absent worker.
    #[serde(untagged)]
    Said(String),
}

impl Verdict {
    pub const WHOLE_SHARE: f64 = 10_000.0;

    pub fn new(cause: Cause, kind: Kind, confidence: Confidence, reasons: Vec<Reason>) -> Self {
        Self {
            cause,
            kind,
            confidence,
            error: None,
            rule: None,
            reasons,
            signals: None,
            candidates: Vec::new(),
            suspects: Vec::new(),
            suspect_is_sure: false,
            range: None,
            shares: Vec::new(),
            fixed_by: None,
            proof: None,
            overruled: None,
        }
    }

    /// What to try, for trouble with a machine.
    pub fn hint<'r>(&self, rules: &'r RuleSet) -> Option<&'r str> {
        let by_rule = self.rule.as_deref().filter(|_| self.kind.is_machine()).and_then(|rule| rules.hint(rule));
        let by_kind = match self.kind {
            Kind::Offline => "Start the worker, and check its connection to the master.",
            Kind::Stalled => "See what the worker is stuck on, and restart it.",
            Kind::WorkerLost => "Check the worker's connection, and whether it ran out of memory or was restarted.",
            Kind::Checkout => "Run the checkout by hand on the worker, and delete the source folder if it is damaged.",
            _ => "Run the failing command by hand on the worker, and compare the machine with one that passes.",
        };
        (self.cause == Cause::Infra).then(|| by_rule.unwrap_or(by_kind))
    }

    /// What fleetwatch itself concludes, whatever a person has said.
    pub fn own(&self) -> &Self {
        self.overruled.as_deref().unwrap_or(self)
    }

    /// The commit that a person has named.
    pub fn corrected_culprit(&self) -> Option<&Revision> {
        match self.reasons.first() {
            Some(Reason::Corrected { culprit, .. }) => culprit.as_ref(),
            _ => None,
        }
    }

    /// Whether the other commits in range can be cleared.
    pub fn culprit_is_known(&self) -> bool {
        self.suspect_is_sure || matches!(self.proof, Some(Proof::Culprit(_)))
    }

    /// Whether so many builders agree on its range that no flake or second error can have misled them all.
    pub fn is_widespread(&self) -> bool {
        self.signals.as_ref().is_some_and(|signals| signals.builders >= MANY_BUILDERS)
    }

    /// Whether a commit may be the cause, and nothing says among which.
    pub fn start_is_open(&self) -> bool {
        matches!(self.cause, Cause::Commit | Cause::Unknown) && self.range.is_none() && self.suspects.is_empty()
    }

    pub fn probability_of(&self, revision: &Revision) -> f64 {
        self.candidates.iter().find(|candidate| candidate.revision == *revision).map_or(0.0, |found| found.probability)
    }

    /// The verdict as a person has set it, with nothing left that argues against them. `shown` is what the log shows.
    pub fn corrected(self, correction: &Correction, shown: Kind) -> Self {
        let Correction { cause, culprit, note, .. } = correction;
        let said = Reason::Corrected { note: note.clone(), culprit: culprit.clone() };
        let mut verdict = Self::new(*cause, shown.under(*cause), Confidence::High, vec![said]);
        verdict.reasons.extend(self.reasons.iter().filter(|reason| reason.is_what_the_log_showed()).cloned());
        verdict.error = self.error.clone();
        verdict.rule = self.rule.clone();
        if *cause == Cause::Commit {
            verdict.range = self.range.clone();
            if culprit.is_none() || culprit.as_ref() == self.suspects.first() {
                verdict.fixed_by = self.fixed_by.clone();
            }
            if let Some(culprit) = culprit {
                verdict.candidates = vec![Candidate { revision: culprit.clone(), probability: 1.0, ties: Vec::new() }];
                verdict.suspects = vec![culprit.clone()];
                verdict.suspect_is_sure = true;
            } else if self.cause == Cause::Commit {
                verdict.candidates = self.candidates.clone();
                verdict.suspects = self.suspects.clone();
                verdict.suspect_is_sure = self.suspect_is_sure;
                if self.range.is_some() {
                    verdict.reasons.push(Reason::Range);
                }
            }
        }
        Self { overruled: Some(Box::new(self)), ..verdict }
    }
}

impl Tie {
    pub fn is_against_the_commit(&self) -> bool {
        self.0.counts_against()
    }
}

impl Reason {
    pub fn is_what_the_log_showed(&self) -> bool {
        matches!(
            self,
            Self::Finding { .. }
                | Self::NoRuleFits { .. }
                | Self::LogIsGone { .. }
                | Self::NotReadYet
                | Self::WorkerLost { .. }
                | Self::Untested { .. }
        )
    }
}
