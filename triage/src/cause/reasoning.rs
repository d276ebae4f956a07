//! Decides the cause of each shape of breakage, and words the evidence.

use itertools::Itertools;

use super::{
    Verdict,
    flakiness::{MEMORY, Reputation},
    suspects::Lineup,
};
use crate::{
    Cause, Confidence, Kind,
    facts::History,
    streaks::{Entry, Occurrence, Streak, builder_count, occurrences, workers},
    symptoms::{Nature, Signature, Symptom},
    text::{count, list},
};

/// A commit's weight (see `suspects`) from which it is tied to the failure by more than chance.
const TIED: f64 = 20.0;
/// The weight from which a commit is at least near the failure.
const NEAR: f64 = 4.0;
/// Below this chance, a burst of a known flake is taken for a real breakage.
const NO_COINCIDENCE: f64 = 0.006;

pub struct Reasoner<'t> {
    pub history: &'t History,
    pub symptom: &'t Symptom,
}

/// How a worker and its siblings did while a stint lasted.
struct Company<'t> {
    /// Builds on the same worker that did not show the failure.
    own_passes: usize,
    /// Builds on other workers that did not show it, between two that did.
    sibling_passes: Vec<&'t Entry<'t>>,
    builders: usize,
}

impl<'t> Reasoner<'t> {
    /// Machine trouble that began on several workers at one commit is that commit's doing.
    pub fn shared_machine_trouble(&self, onset: &[Streak<'t>]) -> Option<Verdict> {
        let lineup = Lineup::new(onset, &self.history.commits);
        // GPU workers often share a host.
        let enough = if self.symptom.kind == Kind::Device { 3 } else { 2 };
        let spread = workers(onset).len();
        let reverted = self.symptom.nature == Nature::Exhaustion
            && occurrences(onset).count() > 1
            && lineup.strongest() >= 2.0 * TIED;
        let reproducible = onset.iter().all(|streak| streak.contradiction().is_none());
        (reproducible && lineup.range.is_some() && (spread >= enough || reverted)).then(|| {
            let confidence = if spread > enough { Confidence::High } else { Confidence::Medium };
            self.commit(confidence, onset, &lineup, Vec::new())
        })
    }

    pub fn unread(&self, streaks: &[Streak]) -> Verdict {
        let reason = occurrences(streaks).find_map(|seen| seen.build().symptoms.as_ref()?.unreadable.as_ref());
        let evidence =
            reason.map(|reason| format!("Buildbot will not give the logs ({reason}), so the cause is not known."));
        Verdict::new(Cause::Unknown, Kind::Other, Confidence::Low, evidence.into_iter().collect())
    }

    pub fn outage(&self, occurrences: &[Occurrence]) -> Verdict {
        let workers = count(occurrences.iter().map(Occurrence::worker).unique().count(), "worker");
        self.infra(Confidence::High, vec![format!("{workers} failed this way at the same time, so it is one outage.")])
    }

    pub fn sick_machine(&self, stint: &[Occurrence<'t>]) -> Verdict {
        let company = Company::of(stint);
        let mut evidence = self.worker_evidence(stint, &company);
        let confirmed = stint.len() > 1 || !company.sibling_passes.is_empty();
        let confidence = match self.symptom.nature {
            Nature::Exhaustion => {
                evidence.push("No other worker began to fail this way at the same commit.".to_owned());
                if confirmed { Confidence::Medium } else { Confidence::Low }
            }
            _ if stint.iter().all(|seen| seen.symptom.finding.as_ref().is_some_and(|found| found.doubt.is_some())) => {
                Confidence::Medium
            }
            _ => Confidence::High,
        };
        self.infra(confidence, evidence)
    }

    /// An error that looks like code's, but that only one machine has. `all` is every occurrence of it.
    pub fn bound_to_worker(
        &self,
        stint: &[Occurrence<'t>],
        onsets: &[&[Streak<'t>]],
        all: &[Occurrence],
    ) -> Option<Verdict> {
        if stint.len() < 2 {
            return None;
        }
        let company = Company::of(stint);
        let near = |seen: &&Occurrence| (seen.time() - stint[0].time()).0.abs() < MEMORY.0;
        let (here, elsewhere): (Vec<&Occurrence>, Vec<_>) =
            all.iter().filter(near).partition(|seen| seen.worker() == stint[0].worker());
        let steady = company.own_passes * 4 <= stint.len();
        let frequent = company.own_passes <= stint.len() * 2;
        // Two failures in a row prove little about a test that also fails at other times.
        let enough = stint.len() >= if here.len() + elsewhere.len() > stint.len() { 4 } else { 2 };
        let tied = || onsets.iter().any(|onset| Lineup::new(onset, &self.history.commits).strongest() >= TIED);
        let bound = match self.symptom.nature {
            _ if !enough => false,
            _ if steady && !company.sibling_passes.is_empty() => true,
            Nature::Test => company.builders > 1 && steady && !tied(),
            _ => (company.builders > 1 || onsets.len() > 1 && stint.len() > 2) && frequent && !tied(),
        };
        let sure = company.sibling_passes.len() > 1 && stint.len() > 2;
        bound.then(|| {
            let mut evidence = self.worker_evidence(stint, &company);
            evidence.push("No other worker fails this way at these commits.".to_owned());
            self.infra(if sure { Confidence::High } else { Confidence::Medium }, evidence)
        })
    }

    pub fn commit_or_flake(&self, onset: &[Streak<'t>], reputation: &Reputation) -> Verdict {
        let lineup = Lineup::new(onset, &self.history.commits);
        let (spread, failures) = (workers(onset).len(), occurrences(onset).count());
        let over = onset.iter().all(|streak| streak.after.is_some());
        let nameless = matches!(self.symptom.signature, Signature::Step(_));
        let episodes = if nameless { 0 } else { reputation.episodes() };
        let by_chance = episodes > 0 && reputation.chance >= NO_COINCIDENCE;
        let tie = lineup.strongest();
        let commit = |confidence, evidence: &[String]| self.commit(confidence, onset, &lineup, evidence.to_vec());

        if let Some(other) = onset.iter().find_map(Streak::contradiction).filter(|_| spread == 1 || by_chance) {
            let evidence = format!("Build {} of the same revision did not fail this way.", other.build.number);
            return self
                .flaky(Confidence::High, [evidence].into_iter().chain(reputation_evidence(reputation)).collect());
        }
        // The worse its reputation, the more it takes to blame a commit.
        if by_chance && tie < if episodes > 1 { 3.0 * TIED } else { TIED } {
            let confidence = if episodes > 2 && over { Confidence::High } else { Confidence::Medium };
            return self.flaky(confidence, reputation_evidence(reputation).into_iter().collect());
        }
        let despite = (reputation.earlier > 1 && !by_chance && !nameless)
            .then(|| "It has flaked before, but now it fails too often for that to be chance.".to_owned());
        let despite = despite.as_slice();
        if spread > 1 && lineup.range.is_some() {
            return commit(if nameless { Confidence::Medium } else { Confidence::High }, despite);
        }
        if tie >= TIED {
            return commit(
                if failures > 1 || self.symptom.nature == Nature::Code { Confidence::High } else { Confidence::Medium },
                despite,
            );
        }
        let unrelated = "No commit near its start or its end has anything to do with it.".to_owned();
        let vague = self.symptom.nature == Nature::Opaque;
        match (over, failures) {
            _ if spread > 1 => commit(Confidence::Medium, despite),
            _ if onset[0].before.is_none() => {
                self.unknown(&lineup, "It was already failing in the oldest build held, so its start is not known.")
            }
            _ if nameless && failures == 1 => self.unknown(&lineup, "Only this builder has shown it."),
            (true, 1) if tie < NEAR && self.symptom.nature == Nature::Test => self.flaky(
                Confidence::Low,
                vec!["It failed once and passed in the next build, with no related change.".to_owned()],
            ),
            (true, 3..) if lineup.strength() < 1.0 && tie < 0.3 => {
                let worker = self.history.worker_name(onset[0].first().worker());
                self.infra(Confidence::Low, vec![format!("Only {worker} has failed this way."), unrelated])
            }
            _ if tie >= NEAR => commit(Confidence::Medium, despite),
            _ if self.symptom.nature == Nature::Code && lineup.range.is_some() => commit(Confidence::Low, despite),
            (_, 2..) if !vague && lineup.range.is_some() => commit(Confidence::Low, despite),
            _ => self.unknown(&lineup, "Only this builder has shown it, and no commit in range is close to it."),
        }
    }

    fn commit(&self, confidence: Confidence, onset: &[Streak], lineup: &Lineup, more: Vec<String>) -> Verdict {
        let doubt = match confidence {
            Confidence::High => 0.01,
            Confidence::Medium => 0.1,
            Confidence::Low => 0.25,
        };
        let (suspects, sure) = lineup.named(doubt);
        let spread = match (workers(onset).len(), occurrences(onset).count()) {
            (0 | 1, 1) => None,
            (0 | 1, _) => Some("It fails the same way build after build.".to_owned()),
            (spread, _) if builder_count(onset) == 1 => Some(format!("Fails on {spread} of this builder's workers.")),
            (spread, _) => Some(format!("Also fails on {} since the same commit.", count(spread - 1, "other worker"))),
        };
        let evidence = spread.into_iter().chain(more).chain(lineup.reasons(suspects.first().copied())).collect();
        Verdict {
            suspects: suspects.iter().map(|suspect| suspect.commit.revision.clone()).collect(),
            suspect_is_sure: sure && confidence == Confidence::High,
            range: lineup.range.clone(),
            fixed_by: lineup.fix(suspects.first().copied()).map(|fix| fix.revision.clone()),
            ..Verdict::new(Cause::Commit, self.symptom.kind, confidence, evidence)
        }
    }

    fn infra(&self, confidence: Confidence, evidence: Vec<String>) -> Verdict {
        let kind = if self.symptom.kind.is_machine() { self.symptom.kind } else { Kind::Environment };
        Verdict::new(Cause::Infra, kind, confidence, evidence)
    }

    fn flaky(&self, confidence: Confidence, evidence: Vec<String>) -> Verdict {
        Verdict::new(Cause::Flaky, self.symptom.kind, confidence, evidence)
    }

    fn unknown(&self, lineup: &Lineup, why: &str) -> Verdict {
        let verdict = Verdict::new(Cause::Unknown, self.symptom.kind, Confidence::Low, vec![why.to_owned()]);
        Verdict { range: lineup.range.clone(), ..verdict }
    }

    fn worker_evidence(&self, stint: &[Occurrence], company: &Company) -> Vec<String> {
        let worker = self.history.worker_name(stint[0].worker());
        let siblings = company.sibling_passes.iter().map(|entry| self.history.worker_name(entry.build.worker));
        let siblings = siblings.unique().sorted().collect_vec();
        let spread = match (company.builders, stint.len()) {
            (_, 1) => format!("It has happened once on {worker}."),
            (1, _) => format!("It keeps happening on {worker}."),
            (builders, _) => format!("{builders} builders fail this way on {worker}."),
        };
        let passes =
            (!siblings.is_empty()).then(|| format!("Passes on {} at the same or later commits.", list(&siblings, 3)));
        [spread].into_iter().chain(passes).collect()
    }
}

impl<'t> Company<'t> {
    fn of(stint: &[Occurrence<'t>]) -> Self {
        let mut company = Self { own_passes: 0, sibling_passes: Vec::new(), builders: 0 };
        let by_builder = stint.iter().sorted_by_key(|seen| (seen.build().builder, seen.index)).collect_vec();
        for on_builder in by_builder.chunk_by(|a, b| a.timeline.id == b.timeline.id) {
            let (first, last) = (on_builder[0], on_builder[on_builder.len() - 1]);
            let meanwhile = first.later().take_while(|entry| entry.position <= last.entry().position);
            for entry in meanwhile.filter(|entry| first.is_gone_in(entry)) {
                match entry.build.worker == first.worker() {
                    true => company.own_passes += 1,
                    false => company.sibling_passes.push(entry),
                }
            }
            company.builders += 1;
        }
        company
    }
}

/// Counts only what came before, so that the sentence does not change with each later flake.
fn reputation_evidence(reputation: &Reputation) -> Option<String> {
    match (reputation.earlier, reputation.later) {
        (0, 0) => None,
        (0, _) => Some("It came and went again later, with no related change.".to_owned()),
        (earlier, _) => Some(format!(
            "It came and went {} in the week before, on {}.",
            count(earlier, "time"),
            count(reputation.builders, "builder")
        )),
    }
}
