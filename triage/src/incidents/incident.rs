//! One root cause, with every builder that it broke.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{FirstVerdict, Judgements};
use crate::{
    Cause, IncidentId, Kind, Time,
    cause::{Start, Verdict},
    facts::{BranchName, BuildId, BuilderId, Commit, History, SourceId, Worker, WorkerId},
    logs::LAST_LINES,
    symptoms::{Signature, without_particulars},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    pub id: IncidentId,
    pub title: String,
    #[serde(flatten)]
    pub verdict: Verdict,
    /// The watched branch that it showed on first. Trouble with a machine may have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<BranchName>,
    /// In the order that they broke.
    pub builders: Vec<Affected>,
    pub workers: Vec<WorkerId>,
    pub opened: Time,
    pub resolved: Option<Time>,
    /// Set once it turns out to be part of another incident, to which its id then redirects.
    pub merged_into: Option<IncidentId>,
    /// The incidents that were merged into this one. Their claims and silences carry over.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub absorbed: Vec<IncidentId>,
    /// Set if it ended without being seen to recover.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closure: Option<Closure>,
    /// The signature of its best understood breakage, as text.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub signature: String,
    /// `None` if it was over before fleetwatch saw it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first: Option<FirstVerdict>,
}

/// Why an incident ended without a recovery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Closure {
    /// New rules, code or facts show that there was no such incident.
    Withdrawn,
    /// For a day, its builders ran no build that could have shown it.
    Unseen,
    /// Its builders have been retired, or have not built its branch for two weeks.
    Abandoned,
    /// The worker is still away, and others do its work.
    Replaced,
}

impl Closure {
    pub fn label(self) -> &'static str {
        match self {
            Self::Withdrawn => "Withdrawn",
            Self::Unseen => "Out of sight",
            Self::Abandoned => "Given up",
            Self::Replaced => "Taken over",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Withdrawn => "Judged again with newer rules or facts, this was no incident.",
            Self::Unseen => "It may not be fixed: other trouble, or other workers, have kept it from showing.",
            Self::Abandoned => {
                "It was not fixed: its builders have been retired, or have not built its branch for two weeks."
            }
            Self::Replaced => "The worker has not come back, but other workers now serve its builders.",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Affected {
    pub builder: BuilderId,
    /// Its first and last failed build with their numbers. An offline builder has none.
    pub first: Option<(BuildId, u32)>,
    pub last: Option<(BuildId, u32)>,
    pub failures: usize,
    pub recovered: Option<Time>,
    /// Set if that is only when it stopped counting, with no recovery seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closure: Option<Closure>,
    /// The watched branches that it failed on. Empty if it was offline, or if only its side builds failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub branches: Vec<BranchName>,
    /// Whether it failed only because builds that it triggered did.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_parent: bool,
}

impl Affected {
    pub fn concerns(&self, branch: &BranchName) -> bool {
        self.branches.is_empty() || self.branches.contains(branch)
    }
}

impl Incident {
    pub fn is_open(&self) -> bool {
        self.resolved.is_none() && self.merged_into.is_none()
    }

    /// Whether it is still an incident of its own: neither merged nor withdrawn.
    pub fn stands(&self) -> bool {
        self.merged_into.is_none() && self.closure != Some(Closure::Withdrawn)
    }

    /// Whether it is many machines' trouble, and so no one machine's.
    pub fn is_outage(&self) -> bool {
        let signals = self.verdict.own().signals.as_ref();
        self.verdict.cause == Cause::Infra
            && signals.is_some_and(|signals| signals.start == Start::AtOnce || signals.workers > 2)
    }

    /// The one machine whose trouble it is.
    pub fn sick_worker(&self) -> Option<WorkerId> {
        match self.workers[..] {
            [only] if self.verdict.cause == Cause::Infra && !self.is_outage() => Some(only),
            _ => None,
        }
    }

    /// What is the same if this trouble comes again. `None` if too little is known of it to tell.
    pub fn likeness(&self, source: SourceId) -> Option<String> {
        let is_vague = self.verdict.rule.as_deref().is_none_or(|rule| rule == LAST_LINES);
        match self.sick_worker() {
            Some(worker) => Some(format!("{} on worker {}/{}", self.fault()?, source.0, worker.0)),
            None if is_vague || self.signature == Signature::ManyTests(0).to_string() => None,
            // One file can have many errors, and a commit that breaks a flaky test is not that flake.
            None if self.verdict.cause == Cause::Commit || self.verdict.kind == Kind::Compile => {
                Some(format!("{}: {}", self.signature, without_particulars(self.verdict.error.as_deref()?)))
            }
            None => Some(self.signature.clone()),
        }
    }

    /// What is wrong with a sick machine, in a word that stays the same from one time to the next.
    pub fn fault(&self) -> Option<&str> {
        let Verdict { kind, rule, .. } = &self.verdict;
        match kind {
            // This kind covers many faults, which only their rules or their tests tell apart.
            Kind::Environment if self.signature == kind.label() => rule.as_deref().filter(|rule| *rule != LAST_LINES),
            Kind::Environment => Some(&self.signature),
            _ => Some(kind.as_str()),
        }
    }

    /// False if the commit came after the first failure's, or is on another branch.
    pub fn first_failure_may_have(&self, commit: &Commit, history: &History) -> bool {
        let first = self.builders.first().and_then(|hit| history.build(hit.builder, hit.first?.0));
        let Some(built) = first.and_then(|build| history.commits.at(history.commits.position_of(build)?)) else {
            return commit.seen <= self.opened;
        };
        let copy = history
            .commits
            .position_on(&commit.revision, &built.branch)
            .and_then(|position| history.commits.at(position));
        let copy = copy.unwrap_or(commit);
        copy.id <= built.id && copy.follows_line_of(built)
    }

    pub fn closed(&self, closure: Closure, now: Time) -> Self {
        Self { closure: Some(closure), resolved: self.resolved.or(Some(now)), ..self.clone() }
    }

    /// Whether it counts as an incident in figures. Flakes have their own.
    pub fn is_breakage(&self) -> bool {
        self.stands() && self.verdict.cause != Cause::Flaky
    }

    /// Its own id, then those that it has absorbed.
    pub fn ids(&self) -> impl Iterator<Item = IncidentId> {
        [self.id].into_iter().chain(self.absorbed.iter().copied())
    }

    pub fn failures(&self) -> usize {
        self.builders.iter().map(|affected| affected.failures).sum()
    }

    pub fn affects(&self, builder: BuilderId) -> bool {
        self.builders.iter().any(|affected| affected.builder == builder)
    }

    /// As some of its builders see it: it begins, counts and ends with those in view. `None` if it has none of them.
    pub fn seen_from(
        &self,
        is_in_view: impl Fn(BuilderId) -> bool,
        history: &History,
        judgements: &Judgements,
    ) -> Option<Self> {
        let builders = self.builders.iter().filter(|hit| is_in_view(hit.builder)).cloned().collect_vec();
        let earliest = builders.first()?;
        if builders.len() == self.builders.len() {
            return Some(self.clone());
        }
        let mut seen = self.clone();
        let first_build = earliest.first.and_then(|(id, _)| history.build(earliest.builder, id));
        if let Some(build) = first_build {
            seen.opened = build.latest_event();
            let own = judgements.of(build).filter(|judgement| judgement.incidents.first() == Some(&self.id));
            seen.verdict.error = own.and_then(|own| own.verdict.error.clone()).or(seen.verdict.error);
        }
        let serves_them = |worker: &Worker| builders.iter().any(|hit| worker.builders.contains(&hit.builder));
        seen.workers.retain(|id| history.worker(*id).is_some_and(serves_them));
        seen.builders = builders;
        if self.closure != Some(Closure::Withdrawn) && !self.verdict.kind.is_absence() {
            seen.end_with_its_builders();
        }
        Some(seen)
    }

    /// As it concerns one branch. `None` if it broke only others.
    pub fn on_branch(&self, branch: &BranchName) -> Option<Self> {
        let mut seen = self.clone();
        seen.builders.retain(|hit| hit.concerns(branch));
        if seen.builders.len() < self.builders.len() && self.closure != Some(Closure::Withdrawn) {
            seen.end_with_its_builders();
        }
        (!seen.builders.is_empty()).then_some(seen)
    }

    /// It is over once it is for each builder, and resolved if any of them was seen to recover.
    pub(super) fn end_with_its_builders(&mut self) {
        let ends: Option<Vec<Time>> = self.builders.iter().map(|hit| hit.recovered).collect();
        self.resolved = ends.and_then(|ends| ends.into_iter().max());
        let closures: Option<Vec<_>> = self.builders.iter().map(|hit| hit.closure).collect();
        self.closure = closures.and_then(|closures| closures.first().copied());
    }

    /// Its workers that serve a builder which is still broken.
    pub fn workers_still_affected(&self, history: &History) -> Vec<WorkerId> {
        let ran_it = |hit: &Affected, id: &WorkerId| {
            hit.last.and_then(|(build, _)| history.build(hit.builder, build)?.worker) == Some(*id)
        };
        let serves = |hit: &Affected, id: &WorkerId| {
            history.worker(*id).is_some_and(|worker| worker.builders.contains(&hit.builder))
        };
        self.workers
            .iter()
            .filter(|id| self.still_broken().any(|hit| serves(hit, id) || ran_it(hit, id)))
            .copied()
            .collect()
    }

    pub fn still_broken(&self) -> impl Iterator<Item = &Affected> {
        self.builders.iter().filter(|hit| hit.recovered.is_none())
    }
}
