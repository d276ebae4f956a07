//! Gives each commit in the range where a failure began its odds of being the culprit.

mod features;
mod files;
mod layout;
mod location;
mod named;
mod repair;
mod words;

use itertools::Itertools;

pub use features::Feature;
pub use files::changes_only_documents;
pub use layout::Layout;
pub use location::{Closeness, Location};
pub use named::Named;

use super::{
    Candidate, CommitRange, End, PARAMETERS, Proof, Reason, Tie, Verdict,
    parameters::{ByPlace, LISTED_FROM, LONGEST_RANGE, MOST_CANDIDATES, STRONGEST_FIT, feature_weight},
};
use crate::{
    Cause, Confidence, Finding,
    facts::{Commit, Commits},
    statistics::thousandths,
    streaks::{Streak, builder_count, occurrences, overlap},
};
use features::Sign;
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
    commits: Vec<Weighed<'h>>,
    /// The odds that it is none of these commits.
    other_odds: f64,
    /// A commit that touches the failing file, where the failure ended.
    mender: Option<&'h Commit>,
}

struct Weighed<'h> {
    commit: &'h Commit,
    /// Beside those of a commit with no feature, which are 1.
    odds: f64,
    /// The same, before anything was known of how the failure went on.
    odds_at_start: f64,
    signs: Vec<Sign>,
    fate: Fate<'h>,
}

impl<'h> Suspects<'h> {
    pub fn new(streaks: &[Streak], commits: &'h Commits, layout: &Layout) -> Self {
        let has_ended = streaks.iter().all(|streak| streak.after.is_some());
        let mut suspects = Self { end: if has_ended { End::Unexplained } else { End::NotYet }, ..Self::default() };
        let bounded = streaks.iter().filter(|streak| streak.last_good().is_some() && streak.first().entry().exact);
        suspects.other_repository_moved = streaks.iter().all(Streak::other_repository_moved);
        let Some(onset) = overlap(bounded.map(Streak::onset)) else { return suspects };
        let is_built =
            |commit: &Commit| streaks.iter().all(|streak| streak.first().timeline.builder().checks_out(commit));
        let (positions, range): (Vec<_>, Vec<_>) =
            commits.between(onset.start, onset.end).filter(|(_, commit)| is_built(commit)).unzip();
        let findings = findings_of(streaks);
        let named = Named::new(&findings.iter().collect_vec(), layout);
        suspects.range = CommitRange::of(&range, |commit| could_reach(commit, streaks, &named, layout));
        if range.is_empty() || range.len() > LONGEST_RANGE || onset.start == 0 {
            return suspects;
        }

        let repair = Repair::new(streaks, commits, &named);
        let bystander = if named.is_in_repository() { PARAMETERS.bystander } else { 0.0 };
        for ((commit, position), mut signs) in range.iter().zip(positions).zip(named.signs(&range)) {
            if !could_reach(commit, streaks, &named, layout) {
                signs.push(Sign::new(Feature::Unwatched, ""));
            }
            let odds_at_start = score(&signs).exp();
            let fate = repair.fate(position, commit, commits);
            if let Fate::RevertedInVain(_) = fate {
                suspects.other_odds += PARAMETERS.left_behind * odds_at_start;
            }
            signs.extend(repair.sign(fate));
            suspects.commits.push(Weighed { commit, odds: score(&signs).exp(), odds_at_start, signs, fate });
        }
        suspects.commits.sort_by(|a, b| b.odds.total_cmp(&a.odds));
        let odds_at_start = suspects.odds_at_start() / bystander.exp();
        // More commits are more chances to break something, but only what is named can be tied to them.
        let fit = if named.is_in_repository() { odds_at_start } else { odds_at_start / range.len() as f64 };
        suspects.fit = (fit.ln().clamp(-STRONGEST_FIT, STRONGEST_FIT) * 10.0).round() / 10.0;
        suspects.is_named = !named.is_empty();
        suspects.mender = repair.mender;
        let by_place = |odds: ByPlace| if named.is_in_repository() { odds.inside } else { odds.outside };
        suspects.other_odds += by_place(PARAMETERS.none_of_these) / builder_count(streaks) as f64;
        if suspects.other_repository_moved {
            suspects.other_odds += by_place(PARAMETERS.other_repository);
        }
        // Of the many commits in a slow builder's range, one is often reverted before its next build for other reasons.
        let was_likely = suspects.commits[0].odds_at_start >= PARAMETERS.revert_proves_from * suspects.odds_at_start();
        let may_be_chance = !was_likely && occurrences(streaks).nth(1).is_none();
        match suspects.commits[0].fate {
            Fate::Reverted(_) if may_be_chance => suspects.end = End::AtChange,
            Fate::Reverted(_) | Fate::Fixed(_) => suspects.end = End::AtRevert,
            Fate::Amended(_) => suspects.end = End::AtChange,
            _ if repair.mender.is_some() => suspects.end = End::AtChange,
            _ => {}
        }
        suspects
    }

    fn odds_at_start(&self) -> f64 {
        self.commits.iter().map(|one| one.odds_at_start).sum()
    }

    /// Adds the candidates to a verdict, and names one if it stands out. `chance` is that the cause is a commit at all.
    pub fn add_to(&self, verdict: &mut Verdict, chance: f64, builders: usize) {
        let total = self.commits.iter().map(|one| one.odds).sum::<f64>() + self.other_odds;
        let candidates = self.commits.iter().take(MOST_CANDIDATES).map(|one| Candidate {
            revision: one.commit.revision.clone(),
            probability: thousandths(chance * one.odds / total),
            ties: one.ties(),
        });
        let is_open_question = matches!(verdict.cause, Cause::Commit | Cause::Unknown);
        verdict.candidates = candidates.filter(|one| is_open_question || one.probability >= 0.01).collect();
        if is_open_question || !verdict.candidates.is_empty() {
            verdict.range = self.range.clone();
        }
        if verdict.cause != Cause::Commit {
            return;
        }
        let first = self.commits.first();
        let is_proved = self.end == End::AtRevert;
        verdict.proof = first.filter(|_| is_proved).map(|first| Proof::Culprit(first.commit.revision.clone()));
        // Whatever fails without a name on one builder may as well be that builder's own.
        let may_name = self.is_named || builders > 1 || is_proved;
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
    /// The signs about one file count together, under the most exact of them.
    fn ties(&self) -> Vec<Tie> {
        let has_the_file = self.signs.iter().any(|sign| matches!(sign.feature, Feature::SameFile | Feature::TwinFile));
        let adds_nothing = |sign: &Sign| match sign.feature {
            Feature::NameInPaths | Feature::FolderWords => has_the_file,
            feature => feature == Feature::Size,
        };
        let mut ties: Vec<(f64, &Sign)> = Vec::new();
        for sign in self.signs.iter().filter(|sign| !adds_nothing(sign)) {
            let weight = sign.value * feature_weight(sign.feature);
            match ties.iter_mut().find(|(_, first)| !sign.subject.is_empty() && first.subject == sign.subject) {
                Some((total, _)) => *total += weight,
                None => ties.push((weight, sign)),
            }
        }
        ties.retain(|(weight, _)| weight.abs() >= 0.5);
        ties.sort_by(|a, b| b.0.abs().total_cmp(&a.0.abs()));
        ties.iter().take(MOST_TIES).map(|(_, sign)| Tie(sign.feature, sign.subject.clone())).collect()
    }
}

fn score(signs: &[Sign]) -> f64 {
    signs.iter().map(|sign| sign.value * feature_weight(sign.feature)).sum()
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
