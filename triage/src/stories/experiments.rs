//! Which build is proposed next, and what its result settles.

use super::*;
use crate::{
    Cause, Span,
    experiments::{Attempt, Experiment, Hindrance, Mode, Progress, Question, Situation, hindrance, propose},
    facts::{Builder, Queue},
    status::Answer,
};

const VAGUE: &str = "The job did not finish";

fn proposal(lab: &Lab) -> Option<Experiment> {
    let present = Present::of(lab);
    lab.incidents.all().find_map(|incident| propose(incident, present.fleet()))
}

/// Lands the commits `c0` and on.
fn with_a_range(builders: &str, commits: usize) -> Lab {
    let mut lab = Lab::of(builders);
    lab.step = "test";
    for number in 0..commits {
        lab.commit(&format!("c{number}"), &[&format!("lld/ELF/Part{number}.cpp")]);
    }
    lab
}

fn number(experiment: &Experiment) -> Option<usize> {
    experiment.revision.as_str().strip_prefix('c')?.parse().ok()
}

/// Runs what is proposed until a suspect is named, and returns what was built. `result` gives a commit's step and log.
fn settle(lab: &mut Lab, result: impl Fn(Option<usize>) -> Option<(&'static str, &'static str)>) -> Vec<Experiment> {
    let mut built = Vec::new();
    let is_named = |lab: &Lab| lab.incidents.open().any(|incident| !incident.verdict.suspects.is_empty());
    while let Some(next) = proposal(lab).filter(|_| !is_named(lab) && built.len() < 20) {
        let (step, log) = result(number(&next)).unzip();
        lab.step = step.unwrap_or("test");
        let builder = lab.history.builder_name(next.builder).to_owned();
        lab.force(&builder, next.revision.as_str(), log);
        built.push(next);
    }
    built
}

#[test]
fn any_culprit_among_32_commits_is_named_within_six_builds() {
    for culprit in 0..32 {
        let mut lab = with_a_range("a b", 32);
        lab.fail("a", VAGUE);
        let built = settle(&mut lab, |commit| (commit >= Some(culprit)).then_some(("test", VAGUE)));
        assert!(built.len() <= 6, "{culprit}: {built:?}");
        expect(&lab, &[&format!("commit c{culprit} on a")]);
    }
}

#[test]
fn one_build_of_the_last_good_commit_shows_a_broken_machine_and_clears_the_range() {
    for log in [VAGUE, TIMED_OUT] {
        let mut lab = with_a_range("a b", 8);
        lab.pass("b").fail("a", log);
        assert_eq!(Present::of(&lab).answer("c7"), Answer::TooEarly);
        let built = settle(&mut lab, |_| Some(("test", log)));
        assert_eq!(built.iter().map(|one| one.question).collect::<Vec<_>>(), [Question::LastGoodAgain]);
        expect(&lab, &["infra on a"]);
        assert_eq!(Present::of(&lab).answer("c7"), Answer::No);
    }
}

#[test]
fn a_test_that_no_commit_is_near_is_built_again_and_found_to_be_flaky() {
    let mut lab = with_a_range("a b", 4);
    lab.fail("a", &failing(&[FOLD]));
    let built = settle(&mut lab, |_| None);
    assert_eq!(
        built.iter().map(|one| (one.question, number(one))).collect::<Vec<_>>(),
        [(Question::SameCommitAgain, Some(3))]
    );
    expect(&lab, &["flaky on a, over"]);
}

#[test]
fn a_second_breakage_in_the_range_misleads_nothing_and_opens_no_incident() {
    let mut lab = with_a_range("a b", 32);
    lab.fail("a", VAGUE);
    settle(&mut lab, |commit| match commit? {
        12..=18 => Some(("build", LEXER_ERROR)),
        21.. => Some(("test", VAGUE)),
        _ => None,
    });
    expect(&lab, &["commit c21 on a"]);
}

#[test]
fn commits_that_other_builders_could_not_compile_are_skipped_on_the_fastest_builder() {
    let mut lab = with_a_range("a b c", 3);
    lab.step = "build";
    lab.commit("bad", &[LEXER]).fail("b c", LEXER_ERROR).commit("c4", &["lld/ELF/A.cpp"]).revert("bad").pass("b c");
    lab.step = "test";
    lab.commit("c6", &["lld/ELF/B.cpp"]).fail("a", VAGUE).force("a", "idle1.", None);
    let next = proposal(&lab).unwrap();
    assert_eq!((next.question, &next.skipped[..]), (Question::Bisect, &["bad".into(), "c4".into()][..]));
    assert!(!next.skipped.contains(&next.revision));
}

#[test]
fn a_new_flake_takes_several_passes_before_a_commit_is_good() {
    let mut lab = Lab::of("a");
    for number in 0..20 {
        lab.commit(&format!("c{number}"), &[&format!("llvm/lib/IR/Part{number}.cpp")]).pass("a");
    }
    for _ in 0..4 {
        lab.idle_commit().fail("a", &failing(&[FOLD])).idle_commit().pass("a").idle_commit().pass("a");
    }
    let next = proposal(&lab).unwrap();
    assert_eq!((next.question, next.passes_needed), (Question::Bisect, 8));
    let candidates = |lab: &Lab| lab.newest_incident().verdict.range.as_ref().unwrap().count;
    lab.force("a", next.revision.as_str(), None);
    assert!(candidates(&lab) > next.left_if_it_passes);
}

#[test]
fn nothing_is_proposed_for_what_is_sure_or_already_reverted() {
    assert_eq!(proposal(Lab::of("a b").commit("A", &[LEXER]).idle_commit().fail("a b", LEXER_ERROR)), None);
    assert_eq!(proposal(Lab::of("a b").idle_commit().fail("a", FULL_DISK)), None);
    let mut lab = Lab::of("a b");
    lab.commit("A", &["llvm/lib/IR/Value.cpp", "llvm/test/a.ll"]).fail("a", &failing(&[FOLD]));
    assert!(proposal(&lab).is_some());
    lab.revert("A").judge();
    assert_eq!(proposal(&lab), None);
}

#[test]
fn a_forced_pass_of_an_older_commit_does_not_shorten_the_time_broken() {
    let mut lab = with_a_range("a", 4);
    let failed = lab.fail("a", VAGUE).history.now;
    lab.force("a", "c1", None).wait(Span::HOUR);
    let period = failed..lab.history.now;
    let totals = lab.history.tracks[0].totals([period].into_iter(), |build| lab.judgements.cause_of(build)).next();
    assert_eq!(totals.unwrap().broken.total(), lab.history.now - failed);
}

#[test]
fn an_automatic_build_is_held_back_where_a_requested_one_is_not() {
    let mut lab = with_a_range("a b", 4);
    lab.fail("a", VAGUE);
    let next = proposal(&lab).unwrap();
    let hindrances = |lab: &Lab, earlier: &[Progress]| {
        let attempt = |progress: &Progress| Attempt {
            incident: lab.newest_incident().id,
            question: next.question,
            builder: next.builder,
            revision: next.revision.clone(),
            by: None,
            made: lab.history.now,
            progress: progress.clone(),
        };
        let attempts: Vec<_> = earlier.iter().map(attempt).collect();
        [false, true].map(|is_asked_for| {
            let (mode, now) = (Mode::Automatic, lab.history.now);
            let attempts = attempts.iter().collect();
            let situation =
                Situation { mode, builds_a_day: 3, attempts, is_current: true, is_silenced: false, is_asked_for, now };
            hindrance(&next, lab.newest_incident(), Present::of(lab).fleet(), &situation)
        })
    };
    use {Hindrance::*, Progress::*};
    assert_eq!(hindrances(&lab, &[Collapsed]), [None, None]);
    assert_eq!(hindrances(&lab, &[Collapsed, Cancelled]), [Some(TriedEnough), None]);
    assert_eq!(hindrances(&lab, &[Built]), [Some(TriedEnough), None]);
    assert_eq!(hindrances(&lab, &[Refused { why: String::new() }]), [Some(RefusedBefore), None]);
    assert_eq!(hindrances(&lab, &[Asked]), [Some(OneIsUnderWay); 2]);
    assert_eq!(hindrances(&lab, &[Built, Built, Built]), [Some(BudgetIsSpent); 2]);

    let queue = Some(Queue { length: 1, since: lab.history.now - Span::minutes(30) });
    lab.history.put_builder(Builder { queue, ..Builder::clone(&lab.history.tracks[0].builder) });
    assert_eq!(hindrances(&lab, &[]), [Some(LongQueue), None]);
}

#[test]
fn an_unrecognised_failure_is_not_put_down_to_the_machine_for_an_earlier_one_in_other_words() {
    let mut lab = with_a_range("a", 4);
    lab.fail("a", VAGUE);
    settle(&mut lab, |_| Some(("test", VAGUE)));
    lab.idle_commit().pass("a");
    lab.commit("A", &["lld/ELF/A.cpp"]).commit("B", &["lld/ELF/B.cpp"]).fail("a", "Verification was unsuccessful");
    assert_ne!(lab.newest_incident().verdict.cause, Cause::Infra);
    assert!(proposal(&lab).is_some());
}

#[test]
fn an_unrecognised_failure_is_not_called_a_flake_for_earlier_ones_in_other_words() {
    let mut lab = with_a_range("a", 1);
    for _ in 0..3 {
        lab.idle_commit().fail("a", VAGUE).pass("a");
    }
    lab.commit("A", &["lld/ELF/A.cpp"]).commit("B", &["lld/ELF/B.cpp"]).fail("a", "Verification was unsuccessful");
    assert_ne!(lab.newest_incident().verdict.cause, Cause::Flaky);
}

#[test]
fn a_compile_error_that_this_builder_has_got_past_does_not_stop_the_bisection() {
    let mut lab = Lab::of("a b c");
    lab.commit("A", &[LEXER]).fail("b c", LEXER_ERROR);
    lab.step = "test";
    for number in 0..8 {
        lab.commit(&format!("c{number}"), &[&format!("lld/ELF/Part{number}.cpp")]);
    }
    lab.fail("a", VAGUE);
    for _ in 0..6 {
        let Some(next) = proposal(&lab) else { break };
        lab.force("a", next.revision.as_str(), Some(VAGUE).filter(|_| number(&next) >= Some(3)));
    }
    expect(&lab, &["commit A on b c", "commit c3 on a"]);
}
