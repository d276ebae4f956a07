//! Breakages that have one root cause: an incident that has no id yet.

use std::cmp::Reverse;

use foldhash::HashSet;
use itertools::Itertools;

use super::{Affected, Closure, Incident, Onset, grouping::chance_of_two_culprits, onset::JudgedStreak};
use crate::{
    Cause, IncidentId, Kind, Time,
    cause::{Breakage, Candidate, Context, Correction, Proof, Scope, Start, Verdict, parameters::MOST_CANDIDATES},
    facts::{Build, BuildId, History, Revision},
    statistics::thousandths,
    streaks::{Occurrence, Recovery, Streak, Timelines, overlap},
    symptoms::Signature,
    text::count,
};

pub struct Draft<'t> {
    /// The best understood first.
    pub breakages: Vec<&'t Breakage>,
    timelines: &'t Timelines,
}

impl<'t> Draft<'t> {
    /// `None` without breakages.
    pub fn new(mut breakages: Vec<&'t Breakage>, timelines: &'t Timelines) -> Option<Self> {
        breakages.sort_by_key(|one| {
            let Verdict { cause, suspects, suspect_is_sure, confidence, .. } = &one.verdict;
            (
                *cause == Cause::Unknown,
                one.scope != Scope::Outage,
                Reverse((*suspect_is_sure, *confidence, !suspects.is_empty())),
                one.began,
            )
        });
        (!breakages.is_empty()).then_some(Self { breakages, timelines })
    }

    pub fn lead(&self) -> &'t Breakage {
        self.breakages[0]
    }

    /// The best understood breakage's, which also lists a second culprit that another breakage may have.
    pub fn verdict(&self) -> Verdict {
        let mut verdict = self.lead().verdict.clone();
        for other in self.breakages[1..].iter().map(|breakage| &breakage.verdict) {
            let chance = chance_of_two_culprits(&self.lead().verdict, other);
            let Some(second) = other.candidates.first() else { continue };
            let probability = thousandths(chance * second.probability);
            if probability > verdict.probability_of(&second.revision) {
                verdict.candidates.retain(|known| known.revision != second.revision);
                verdict.candidates.push(Candidate { probability, ..second.clone() });
            }
        }
        if let Some((_, runners_up)) = verdict.candidates.split_first_mut() {
            runners_up.sort_by(|a, b| b.probability.total_cmp(&a.probability));
        }
        verdict.candidates.truncate(MOST_CANDIDATES);
        verdict
    }

    pub fn occurrences(&self) -> impl Iterator<Item = Occurrence<'t>> {
        self.breakages.iter().flat_map(|breakage| self.occurrences_of(breakage))
    }

    pub fn occurrences_of(&self, breakage: &'t Breakage) -> impl Iterator<Item = Occurrence<'t>> {
        breakage.spots.iter().map(|spot| self.timelines.occurrence(*spot))
    }

    /// Its failed builds, each once, oldest first.
    pub fn builds(&self) -> Vec<&'t Build> {
        self.occurrences()
            .map(|seen| seen.build())
            .sorted_by_key(|build| build.id)
            .dedup_by(|a, b| a.id == b.id)
            .collect()
    }

    /// Where its breakages begin, with the build that first shows each on each builder.
    pub fn onsets(&self, shared: &Verdict, incident: Option<IncidentId>, context: Context) -> Vec<(BuildId, Onset)> {
        let mut onsets = Vec::new();
        for breakage in &self.breakages {
            let streaks = self.streaks_of(breakage);
            let by_branch = streaks.iter().into_group_map_by(|streak| streak.first().timeline.branch);
            for (_, alike) in by_branch.into_iter().sorted_by_key(|(branch, _)| *branch) {
                let common = overlap(alike.iter().map(|streak| streak.onset()));
                for streak in alike {
                    let judged = JudgedStreak {
                        streak,
                        common: common.clone(),
                        own: &breakage.verdict,
                        shared,
                        incident,
                        context,
                    };
                    onsets.extend(judged.onsets());
                }
            }
        }
        onsets
    }

    /// A builder's streak that outlives a revert is shared between two breakages, and each has only its own part.
    fn streaks_of(&self, breakage: &'t Breakage) -> Vec<Streak<'t>> {
        let seen = self.occurrences_of(breakage).filter(|seen| !seen.build().is_side());
        if breakage.verdict.signals.as_ref().is_some_and(|signals| signals.start == Start::AfterTheRevert) {
            return vec![Streak::end_of_a_longer_one(seen.sorted_by_key(|one| one.index).collect())];
        }
        let mut streaks = seen.filter_map(Occurrence::streak_from_here).collect_vec();
        if matches!(breakage.verdict.proof, Some(Proof::Culprit(_))) {
            let own: HashSet<_> = breakage.spots.iter().collect();
            for streak in &mut streaks {
                streak.occurrences.retain(|seen| own.contains(&seen.spot()));
            }
        }
        streaks
    }

    /// The revert of its first suspect, if that has landed and builders have still to show what it does.
    pub fn unbuilt_revert(&self, verdict: &Verdict, history: &History) -> Option<Revision> {
        let commits = &history.commits;
        let suspect = commits.position_on(verdict.suspects.first()?, self.lead().branch.as_ref()?)?;
        let (position, revert) = commits.revert_of(suspect)?;
        let has_failed_since = self.occurrences().any(|seen| seen.entry().position >= position);
        let is_relanded = commits.revert_of(position).is_some();
        let is_open = || self.incident(IncidentId(0), verdict.clone(), None, history).is_open();
        (!has_failed_since && !is_relanded && is_open()).then(|| revert.revision.clone())
    }

    /// One lost connection is no incident, and nor are a side build's own failure, an error that only forced builds of
    /// older commits have shown, and failures whose logs are still to come.
    pub fn is_incident(&self) -> bool {
        let is_past = self.occurrences().all(|seen| seen.build().is_of_an_older_commit);
        match self.lead().verdict.kind {
            _ if self.lead().scope == Scope::SideBuild => false,
            kind if is_past && !kind.is_beyond_a_commit() => false,
            Kind::WorkerLost => self.occurrences().nth(1).is_some(),
            _ => self.occurrences().any(|seen| seen.build().symptoms.is_some()),
        }
    }

    pub fn incident(
        &self,
        id: IncidentId,
        mut verdict: Verdict,
        correction: Option<&Correction>,
        history: &History,
    ) -> Incident {
        let telling = self.occurrences_of(self.lead()).find_or_first(|seen| seen.symptom.finding.is_some());
        let telling = telling.expect("a breakage has occurrences");
        if let Some(finding) = &telling.symptom.finding {
            verdict.error = Some(finding.text.clone());
            verdict.rule = Some(finding.rule.clone());
        }
        if let Some(correction) = correction {
            verdict = verdict.corrected(correction, telling.symptom.kind);
        }
        let seen = self.occurrences().sorted_by_key(Occurrence::order).collect_vec();
        let by_builder = seen.iter().copied().sorted_by_key(|seen| seen.build().builder).collect_vec();
        let mut builders = by_builder
            .chunk_by(|a, b| a.build().builder == b.build().builder)
            .sorted_by_key(|seen| seen[0].order())
            .map(|seen| self.affected(seen, history.now))
            .collect_vec();
        self.recover_with_the_worker(&mut builders, &seen);
        let mut incident = Incident {
            id,
            title: self.title(&verdict, telling, history) + &self.branch_suffix(&verdict, history),
            verdict,
            branch: self.breakages.iter().find_map(|one| one.branch.clone()),
            workers: seen.iter().filter_map(Occurrence::worker).dedup().unique().collect(),
            opened: seen[0].time(),
            resolved: None,
            builders,
            merged_into: None,
            absorbed: Vec::new(),
            closure: None,
            signature: self.lead().signature().to_string(),
            first: None,
        };
        incident.end_with_its_builders();
        incident
    }

    /// A sick worker is well once a builder that it broke passes on it, in a build begun after its last failure.
    fn recover_with_the_worker(&self, builders: &mut [Affected], seen: &[Occurrence]) {
        let Scope::Worker(sick) = self.lead().scope else { return };
        // Each builder has a checkout and a build folder of its own.
        if self.breakages.iter().any(|one| matches!(one.symptom.kind, Kind::StaleBuild | Kind::Checkout | Kind::Config))
        {
            return;
        }
        let last_failure = seen[seen.len() - 1].time();
        let latest = seen.iter().rev().unique_by(|one| one.timeline.id);
        let later = latest.flat_map(|one| one.later()).map(|entry| entry.build);
        let proofs = later.filter(|build| build.passed() && build.worker == sick && build.started >= last_failure);
        let Some(well) = proofs.map(Build::latest_event).min() else { return };
        for affected in builders.iter_mut().filter(|affected| affected.recovered.is_none_or(|own| well <= own)) {
            affected.recovered = Some(well);
            affected.closure = None;
        }
    }

    /// `seen` is one builder's occurrences, in order.
    fn affected(&self, seen: &[Occurrence], now: Time) -> Affected {
        let first = seen[0].build();
        let last = seen[seen.len() - 1].build();
        // Each signature must have gone from each branch, and another worker's pass says nothing about a sick one.
        let latest = seen
            .iter()
            .sorted_by_key(|seen| {
                (&seen.symptom.signature, seen.timeline.branch, Reverse((seen.build().id.epoch(), seen.index)))
            })
            .dedup_by(|a, b| a.symptom.signature == b.symptom.signature && a.timeline.branch == b.timeline.branch);
        let can_tell = |build: &Build| !matches!(self.lead().scope, Scope::Worker(sick) if build.worker != sick);
        let recovery = |seen: &Occurrence| self.taken_over(*seen).or_else(|| seen.recovery(now, can_tell));
        let recoveries: Option<Vec<_>> = latest.map(recovery).collect();
        let recoveries = recoveries.unwrap_or_default();
        let least_sure = recoveries.iter().map(|(_, how)| *how).max();
        Affected {
            builder: first.builder,
            first: Some((first.id, first.number)),
            last: Some((last.id, last.number)),
            failures: seen.iter().map(|seen| seen.build().id).dedup().count(),
            recovered: recoveries.iter().map(|(at, _)| *at).max(),
            closure: least_sure.and_then(|how| match how {
                Recovery::Seen => None,
                Recovery::Abandoned => Some(Closure::Abandoned),
                Recovery::Hidden => Some(Closure::Unseen),
            }),
            branches: seen.iter().filter_map(|seen| seen.timeline.branch).unique().cloned().collect(),
            is_parent: false,
        }
    }

    /// When a builder's failure became its own machine's, because it outlived the revert of a proved culprit.
    fn taken_over(&self, last: Occurrence) -> Option<(Time, Recovery)> {
        let signature = &last.symptom.signature;
        let next = last.later().find(|entry| entry.shows(signature) || last.is_gone_in(entry))?;
        let is_proved = matches!(self.lead().verdict.proof, Some(Proof::Culprit(_)));
        (is_proved && next.shows(signature)).then(|| (next.build.latest_event(), Recovery::Hidden))
    }

    /// Names the branch of trouble in the code, unless that is the main one.
    fn branch_suffix(&self, verdict: &Verdict, history: &History) -> String {
        match self.occurrences().map(|seen| seen.timeline.branch).all_equal_value() {
            Ok(Some(branch)) if verdict.cause != Cause::Infra && *branch != history.branches().main => {
                format!(" on {branch}")
            }
            _ => String::new(),
        }
    }

    fn title(&self, verdict: &Verdict, telling: Occurrence, history: &History) -> String {
        // A correction changes the cause, and not what was seen.
        let kind = if verdict.overruled.is_some() { telling.symptom.kind } else { verdict.kind };
        let what = what_is_wrong(kind, telling);
        let signature = &telling.symptom.signature;
        let subjects = self.breakages.iter().map(|one| one.signature()).unique().count();
        let more = if subjects > 1 { format!(" and {} more", subjects - 1) } else { String::new() };
        // A person may have said that it is no machine's doing.
        let scope = if verdict.cause == Cause::Infra { self.lead().scope } else { Scope::Code };
        match (scope, signature, signature.subject()) {
            (_, Signature::Unreadable, _) => {
                let builders = self.occurrences().map(|seen| seen.build().builder).unique().count();
                format!("Failures with unreadable logs on {}", count(builders, "builder"))
            }
            (Scope::Outage, ..) => {
                format!("{what} on {}", count(self.occurrences().map(|seen| seen.worker()).unique().count(), "worker"))
            }
            (Scope::Worker(worker), ..) => format!("{what} on {}", history.worker_name(worker)),
            (_, Signature::ManyTests(_), _) => {
                let most = self.occurrences().filter_map(|seen| Some(seen.symptom.tests.as_ref()?.len())).max();
                format!("{} fail", count(most.unwrap_or_default(), "test"))
            }
            (_, Signature::Test(_), Some(test)) if subjects == 1 => format!("{test} fails"),
            (_, Signature::Test(_), Some(test)) => format!("{test}{more} fail"),
            (_, Signature::Symbol(_), Some(symbol)) => format!("{what} at {symbol}{more}"),
            (.., Some(file)) => format!("{what} in {file}{more}"),
            (.., None) => match &telling.build().symptoms {
                Some(symptoms) => format!("{what} in step {}", symptoms.step),
                None => format!("{what} on {}", telling.timeline.builder().name),
            },
        }
    }
}

/// "Host trouble" covers too much to act on, so the rule or the test that showed it is named instead.
fn what_is_wrong(kind: Kind, telling: Occurrence) -> String {
    match &telling.symptom.finding {
        Some(found) if kind == Kind::Environment && found.kind == kind => {
            let mut letters = found.rule.chars().map(|letter| if letter == '-' { ' ' } else { letter });
            letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
        }
        Some(found) if kind == Kind::Environment => match &found.test {
            Some(test) => format!("{test} fails"),
            None => found.kind.label().to_owned(),
        },
        _ => kind.label().to_owned(),
    }
}
