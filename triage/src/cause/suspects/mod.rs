//! Gives each commit in the range where a failure began its odds of being the culprit.

mod change;
mod earlier_culprits;
mod features;
mod files;
mod layout;
mod location;
mod model;
mod named;
mod repair;
mod subject;
mod words;

use std::ops::Range;

use itertools::Itertools;

pub use features::{Feature, Sign};
pub use files::changes_only_documents;
pub use layout::{Layout, TeamPaths};
pub use location::{Closeness, Location, is_system_file};
pub use model::{FailureSort, Model, signs_at_start};
pub use named::Named;
pub use subject::BuilderSubject;

use super::{
    Candidate, CommitRange, End, PARAMETERS, Proof, Reason, Tie, Verdict,
    new_flakes::NewFlake,
    parameters::{
        CLEARED_UP_TO, FEW_COMMITS, LISTED_FROM, LONGEST_RANGE, MOST_CANDIDATES, STANDS_OUT_FROM, STRONGEST_FIT,
    },
};
use crate::{
    Cause, Confidence, Finding,
    facts::{Commit, Commits, Position, Revision},
    statistics::thousandths,
    streaks::{Streak, Timeline, occurrences, overlap, workers},
};
use earlier_culprits::earlier_culprits;
use model::MODEL;
use repair::{Fate, Repair};

/// So many of a breakage's findings are compared with the commits, and so many ties are kept for each commit.
const MOST_FINDINGS: usize = 8;
const MOST_TIES: usize = 3;

/// The commits that could have caused a failure, likeliest first.
#[derive(Default)]
pub struct Suspects<'h> {
    pub range: Option<CommitRange>,
    pub fit: f64,
    pub end: End,
    pub other_repository_moved: bool,
    /// Whether the failure names a file, a test or a symbol.
    is_named: bool,
    sort: FailureSort,
    commits: Vec<Weighed<'h>>,
    /// The odds that it is none of these commits.
    other_odds: f64,
    /// A commit that touches the failing file, where the failure ended.
    mender: Option<&'h Commit>,
}

struct Weighed<'h> {
    commit: &'h Commit,
    position: Position,
    /// Beside those of a commit with no feature, which are 1.
    odds: f64,
    /// The same, before anything was known of how the failure went on.
    odds_at_start: f64,
    signs: Vec<Sign>,
    fate: Fate<'h>,
}

impl<'h> Suspects<'h> {
    /// For streaks that began within the same commits.
    pub fn new(streaks: &[Streak], commits: &'h Commits, layout: &Layout) -> Self {
        let bounded = streaks.iter().filter(|streak| streak.last_good().is_some() && streak.first().entry().exact);
        let findings = findings_of(streaks);
        let named = Named::new(&findings.iter().collect_vec(), layout);
        let mut suspects = Self::at_start(streaks, overlap(bounded.map(Streak::onset)), &named, commits, layout);
        suspects.end = if streaks.iter().all(|streak| streak.after.is_some()) { End::Unexplained } else { End::NotYet };
        if !suspects.commits.is_empty() {
            suspects.follow_to_the_end(streaks, &named, commits);
        }
        suspects
    }

    /// For a test that has begun to flake. `streaks` are its first episode.
    pub fn of_a_new_flake(streaks: &[Streak], flake: &NewFlake, commits: &'h Commits, layout: &Layout) -> Self {
        let findings = findings_of(streaks);
        let named = Named::new(&findings.iter().collect_vec(), layout);
        let mut suspects = Self::at_start(streaks, Some(flake.range.clone()), &named, commits, layout);
        for one in &mut suspects.commits {
            let (passes, value) = flake.passes_after(one.position);
            one.add(Sign { feature: Feature::PassedAfterIt, value, subject: passes.to_string() }, suspects.sort);
            if let Some((_, revert)) = commits.revert_of(one.position).filter(|(at, _)| *at <= flake.range.end) {
                one.add(Sign::new(Feature::RevertedInVain, &revert.revision.to_string()), suspects.sort);
            }
        }
        suspects.commits.sort_by(|a, b| b.odds.total_cmp(&a.odds));
        suspects
    }

    /// Weighs the commits in `onset` by what was known when the failure began.
    fn at_start(
        streaks: &[Streak],
        onset: Option<Range<Position>>,
        named: &Named,
        commits: &'h Commits,
        layout: &Layout,
    ) -> Self {
        let mut suspects = Self {
            other_repository_moved: streaks.iter().all(Streak::other_repository_moved),
            is_named: !named.is_empty(),
            sort: named.sort(),
            ..Self::default()
        };
        let Some(onset) = onset else { return suspects };
        let builders = || streaks.iter().map(|streak| streak.first().timeline).map(Timeline::builder);
        let is_built = |commit: &Commit| builders().all(|builder| builder.checks_out(commit));
        let (positions, range): (Vec<_>, Vec<_>) =
            commits.between(onset.start, onset.end).filter(|(_, commit)| is_built(commit)).unzip();
        suspects.range = CommitRange::of(&range, |commit| could_reach(commit, streaks, named, layout));
        if range.is_empty() || range.len() > LONGEST_RANGE || onset.start == 0 {
            return suspects;
        }

        let culprits = earlier_culprits(streaks[0].first(), commits);
        let signs = signs_at_start(named, &BuilderSubject::of(builders(), layout), &range, layout);
        for ((commit, position), mut signs) in range.into_iter().zip(positions).zip(signs) {
            if !could_reach(commit, streaks, named, layout) {
                signs.push(Sign::new(Feature::Unwatched, ""));
            }
            signs.extend(earlier_culprits::sign(commit, &culprits));
            let odds = MODEL.score(&signs, suspects.sort).exp();
            suspects.commits.push(Weighed { commit, position, odds, odds_at_start: odds, signs, fate: Fate::Unknown });
        }
        let spread = workers(streaks).len().max(1).pow(2) as f64;
        suspects.other_odds = MODEL.odds_of(PARAMETERS.none_of_these, suspects.sort) / spread;
        if suspects.other_repository_moved {
            suspects.other_odds += MODEL.odds_of(PARAMETERS.other_repository, suspects.sort);
        }
        suspects
    }

    /// Weighs them again by what became of each, and of the failure.
    fn follow_to_the_end(&mut self, streaks: &[Streak], named: &Named, commits: &'h Commits) {
        let repair = Repair::new(streaks, commits, named);
        for one in &mut self.commits {
            one.fate = repair.fate(one.position, one.commit, commits);
            if let Fate::RevertedInVain(_) = one.fate {
                self.other_odds += PARAMETERS.left_behind * one.odds_at_start;
            }
            if let Some(sign) = repair.sign(one.fate) {
                one.add(sign, self.sort);
            }
        }
        self.commits.sort_by(|a, b| b.odds.total_cmp(&a.odds));
        self.fit = (self.log_fit().clamp(-STRONGEST_FIT, STRONGEST_FIT) * 10.0).round() / 10.0;
        self.mender = repair.mender;
        // Of the many commits in a slow builder's range, one is often reverted before its next build for other reasons.
        let was_likely = self.commits[0].odds_at_start >= PARAMETERS.revert_proves_from * self.odds_at_start();
        let may_be_chance = !was_likely && occurrences(streaks).nth(1).is_none();
        match self.commits[0].fate {
            Fate::Reverted(_) if may_be_chance => {}
            Fate::Reverted(_) | Fate::Fixed(_) => self.end = End::AtRevert,
            Fate::Amended(_) if repair.is_narrow() => self.end = End::AtChange,
            _ if repair.mender.is_some() => self.end = End::AtChange,
            _ => {}
        }
    }

    /// Whether the likeliest commit changes the very file or test that fails.
    pub fn first_changes_the_failing_file(&self) -> bool {
        self.commits.first().is_some_and(|first| first.signs.iter().any(|sign| sign.feature == Feature::SameFile))
    }

    fn odds_at_start(&self) -> f64 {
        self.commits.iter().map(|one| one.odds_at_start).sum()
    }

    /// How well the commits that are still in place fit the failure.
    fn log_fit(&self) -> f64 {
        let in_place = self.commits.iter().filter(|one| !matches!(one.fate, Fate::RevertedInVain(_)));
        if self.sort != FailureSort::Elsewhere {
            // More commits are more chances to break something.
            return in_place.map(|one| one.odds_at_start).sum::<f64>().ln() - MODEL.bystander[self.sort as usize];
        }
        // With no place to compare with, a commit's risk and its builder's subject only rank it among the others.
        let odds = |one: &Weighed| {
            let signs = one.signs.iter().filter(|sign| sign.feature.bears_on_the_cause());
            MODEL.score(signs, self.sort).exp()
        };
        (in_place.map(odds).sum::<f64>() / self.commits.len() as f64).ln()
    }

    /// The likeliest commits. Those that are only as likely as many others are left out, since their order means nothing.
    fn ranked(&self) -> impl Iterator<Item = &Weighed<'h>> {
        let middle = self.commits.get(self.commits.len() / 2).filter(|_| self.commits.len() > MOST_CANDIDATES);
        let least = middle.map_or(0.0, |middle| STANDS_OUT_FROM * middle.odds);
        self.commits.iter().take(MOST_CANDIDATES).filter(move |one| one.odds >= least)
    }

    fn odds_in_range(&self) -> f64 {
        self.commits.iter().map(|one| one.odds).sum()
    }

    fn shares(&self) -> Vec<u16> {
        let total = self.odds_in_range();
        let in_order = self.commits.iter().sorted_by_key(|one| one.position);
        in_order.map(|one| (one.odds / total * Verdict::WHOLE_SHARE).ceil() as u16).collect()
    }

    /// All but the least likely commits of a long range, if that leaves any out. `chance` is that a commit did it.
    fn likeliest(&self, chance: f64) -> Option<Vec<Revision>> {
        let mut spare_odds = CLEARED_UP_TO * self.odds_in_range() / chance;
        let cleared = self.commits.iter().rev().take_while(|one| {
            spare_odds -= one.odds;
            spare_odds >= 0.0
        });
        let kept = self.commits.len() - cleared.count();
        let is_useful = self.commits.len() > FEW_COMMITS && kept < self.commits.len().min(CommitRange::MOST_LISTED);
        is_useful.then(|| self.commits[..kept].iter().map(|one| one.commit.revision.clone()).collect())
    }

    /// Adds the candidates to a verdict, and names one if it stands out. `chance` is that the cause is a commit at all.
    pub fn add_to(&self, verdict: &mut Verdict, chance: f64, is_not_the_builders: bool) {
        let total = self.odds_in_range() + self.other_odds;
        let candidates = self.ranked().map(|one| Candidate {
            revision: one.commit.revision.clone(),
            probability: thousandths(chance * one.odds / total),
            ties: one.ties(self.sort),
        });
        let is_open_question = matches!(verdict.cause, Cause::Commit | Cause::Unknown);
        verdict.candidates = candidates.filter(|one| is_open_question || one.probability >= 0.01).collect();
        if is_open_question || !verdict.candidates.is_empty() {
            verdict.range = self.range.clone().map(|range| CommitRange { likeliest: self.likeliest(chance), ..range });
        }
        verdict.shares = self.shares();
        if verdict.cause != Cause::Commit {
            return;
        }
        let first = self.commits.first();
        let is_proved = self.end == End::AtRevert;
        verdict.proof = first.filter(|_| is_proved).map(|first| Proof::Culprit(first.commit.revision.clone()));
        let may_name = self.is_named || is_not_the_builders || is_proved;
        let named = first.filter(|first| may_name && first.odds >= PARAMETERS.named_from * total);
        if named.is_some() {
            let listed = self.commits.iter().take_while(|one| one.odds >= LISTED_FROM * total);
            verdict.suspects = listed.map(|one| one.commit.revision.clone()).collect();
            verdict.suspect_is_sure =
                verdict.candidates[0].probability >= PARAMETERS.sure_from && verdict.confidence == Confidence::High;
        }
        let fix = match named.map(|named| named.fate) {
            Some(Fate::Reverted(fix) | Fate::Fixed(fix)) => Some(fix),
            Some(Fate::Amended(fix)) => self.mender.or(Some(fix)),
            _ => self.mender,
        };
        verdict.fixed_by = fix.map(|fix| fix.revision.clone());
        if self.range.is_some() {
            verdict.reasons.push(Reason::Range);
        }
        let was_suspect = LISTED_FROM * self.odds_at_start();
        for one in self.commits.iter().filter(|one| one.odds_at_start >= was_suspect) {
            if let Fate::RevertedInVain(revert) = one.fate {
                verdict.reasons.push(Reason::RevertedInVain {
                    commit: one.commit.revision.clone(),
                    revert: revert.revision.clone(),
                });
            }
        }
    }
}

impl Weighed<'_> {
    fn add(&mut self, sign: Sign, sort: FailureSort) {
        self.odds *= MODEL.score([&sign], sort).exp();
        self.signs.push(sign);
    }

    /// The signs about one file count together, under the most exact of them.
    fn ties(&self, sort: FailureSort) -> Vec<Tie> {
        let has_the_file = self.signs.iter().any(|sign| matches!(sign.feature, Feature::SameFile | Feature::TwinFile));
        let adds_nothing = |sign: &Sign| match sign.feature {
            Feature::NameInPaths | Feature::FolderWords | Feature::TraceWords => has_the_file,
            feature => feature == Feature::SizeInProject,
        };
        let mut ties: Vec<(f64, &Sign)> = Vec::new();
        for sign in self.signs.iter().filter(|sign| !adds_nothing(sign)) {
            let weight = MODEL.score([sign], sort);
            match ties.iter_mut().find(|(_, first)| !sign.subject.is_empty() && first.subject == sign.subject) {
                Some((total, _)) => *total += weight,
                None => ties.push((weight, sign)),
            }
        }
        // Fitting can turn a weight round where it only corrects for a related feature, and that is no reason to give.
        ties.retain(|(weight, sign)| weight.abs() >= 0.5 && (*weight > 0.0) == sign.feature.counts_against());
        ties.sort_by(|a, b| b.0.abs().total_cmp(&a.0.abs()));
        ties.iter().take(MOST_TIES).map(|(_, sign)| Tie(sign.feature, sign.subject.clone())).collect()
    }
}

/// What the first failures named. Of very many tests it takes a sample, so that their order does not matter.
fn findings_of(streaks: &[Streak]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for symptom in
        streaks.iter().map(|streak| streak.first().symptom).chain(occurrences(streaks).map(|seen| seen.symptom))
    {
        match (&symptom.finding, &symptom.tests) {
            (Some(finding), Some(tests)) if findings.is_empty() => {
                let sample = tests.iter().step_by(tests.len().div_ceil(MOST_FINDINGS));
                return sample.map(|test| Finding { test: Some(test.to_string()), ..finding.clone() }).collect();
            }
            (finding, _) => findings.extend(finding.iter().chain(&symptom.detail).cloned()),
        }
        if findings.len() >= MOST_FINDINGS / 2 {
            break;
        }
    }
    // What a test printed about its machine says nothing of where in the code to look.
    for finding in findings.iter_mut().filter(|finding| finding.kind.is_machine()) {
        finding.test = None;
    }
    findings
}

/// A commit that starts no build can still be in it: builders use folders that their schedulers do not watch.
fn could_reach(commit: &Commit, streaks: &[Streak], named: &Named, layout: &Layout) -> bool {
    streaks.iter().all(|streak| streak.first().timeline.builder().is_triggered_by(commit))
        || commit.projects().any(|folder| layout.is_shared(folder))
        || commit.files.iter().any(|file| named.closeness(file) >= Closeness::Underlying)
}
