//! Flakes, mass failures, and several breakages in one build.

use super::*;
use crate::{Span, cause::Reason};

const FOLD_FILE: &str = "llvm/test/Transforms/InstCombine/fold.ll";
const MACRO: &str = "Clang :: Lexer/macro.c";
const MACRO_FILE: &str = "clang/test/Lexer/macro.c";

fn hundreds(seed: u64) -> Vec<String> {
    let mut tests: Vec<_> = (0..250).map(|number| format!("LLVM :: CodeGen/ARM/{number}.ll")).collect();
    fastrand::Rng::with_seed(seed).shuffle(&mut tests);
    tests
}

#[test]
fn two_tests_that_begin_to_fail_together_have_one_culprit_or_two() {
    let both = failing(&[FOLD, MACRO]);
    let two = Lab::of("a").commit("A", &[FOLD_FILE]).commit("B", &[MACRO_FILE]).fail("a", &both).outcome();
    assert_eq!(two, ["commit A on a", "commit B on a"]);
    expect(Lab::of("a").commit("A", &[FOLD_FILE, MACRO_FILE]).idle_commit().fail("a", &both), &["commit A on a"]);
}

#[test]
fn hundreds_of_tests_in_any_order_are_one_breakage_and_one_more_among_them_is_another() {
    let mut lab = Lab::of("a b");
    lab.commit("A", &["llvm/lib/Target/ARM/Lowering.cpp"]);
    for round in 0..3 {
        lab.fail("a", &lit(&hundreds(round), "")).fail("b", &lit(&hundreds(round + 9), "")).idle_commit();
    }
    expect(&lab, &["commit A on a b"]);
    let mut more = hundreds(5);
    more.insert(180, MACRO.to_owned());
    expect(lab.commit("B", &[MACRO_FILE]).fail("a b", &lit(&more, "")), &["commit A on a b", "commit B on a b"]);
}

#[test]
fn a_known_flake_stays_one_in_someones_breakage_and_a_new_test_joins_it() {
    for (flakes, expected) in [(3, &["commit A on a b", "flaky on a"][..]), (0, &["commit A on a b"])] {
        let mut lab = Lab::of("a b");
        for _ in 0..flakes {
            lab.idle_commit().fail("a", &failing(&[FOLD])).idle_commit().pass("a").idle_commit().pass("a b");
        }
        lab.wait(Span::days(2)).commit("A", &[MACRO_FILE, "llvm/lib/Support/Path.cpp"]);
        lab.fail("a", &failing(&[FOLD, MACRO])).fail("b", &failing(&[MACRO]));
        let open: Vec<_> = lab.outcome().into_iter().filter(|line| !line.ends_with("over")).collect();
        assert_eq!(open, expected);
    }
}

#[test]
fn one_failure_is_a_commits_if_one_is_near_and_a_flake_once_it_passes_with_none() {
    let once = |file: &str| {
        let mut lab = Lab::of("a");
        lab.commit("A", &[file]).fail("a", &failing(&[FOLD]));
        lab
    };
    expect(&once("llvm/lib/Transforms/InstCombine/Casts.cpp"), &["commit A on a"]);
    expect(&once("lld/docs/index.rst"), &["unknown on a"]);
    expect(once("lld/docs/index.rst").idle_commit().pass("a"), &["flaky on a, over"]);
}

#[test]
fn one_revert_among_a_slow_builders_many_commits_proves_nothing_about_a_single_failure() {
    for (others, is_proved) in [(0, true), (20, false)] {
        let mut lab = Lab::of("a");
        lab.commit("A", &["llvm/lib/MC/Layout.cpp"]);
        for number in 0..others {
            lab.commit(&format!("B{number}."), &[&format!("llvm/lib/MC/Other{number}.cpp")]);
        }
        lab.fail("a", &lit(&["LLVM :: Analysis/racy.ll"], "Exit Code: 1")).revert("A").pass("a");
        assert_eq!(lab.newest_incident().verdict.proof.is_some(), is_proved, "{others}");
    }
}

#[test]
fn a_test_that_begins_to_flake_is_the_doing_of_the_commit_that_changed_it() {
    let story = |passes_before: usize, file: &str| {
        let mut lab = Lab::of("a");
        for _ in 0..passes_before {
            lab.idle_commit().pass("a");
        }
        lab.commit("A", &[file]).pass("a");
        for _ in 0..4 {
            lab.idle_commit().fail("a", &failing(&[FOLD])).idle_commit().pass("a").idle_commit().pass("a");
        }
        lab
    };
    expect(&story(30, FOLD_FILE), &["commit A on a, over"]);
    expect(&story(0, FOLD_FILE), &["flaky on a, over"]);

    let untouched = story(30, "llvm/lib/Transforms/InstCombine/Casts.cpp");
    expect(&untouched, &["flaky on a, over"]);
    let verdict = &untouched.newest_incident().verdict;
    assert_eq!(verdict.candidates[0].revision.as_str(), "A");
    assert!(verdict.reasons.iter().any(|reason| matches!(reason, Reason::FlakySince { one_in: 3, .. })));
}

#[test]
fn a_test_that_another_suites_failure_hid_has_the_wider_range() {
    let mut lab = Lab::of("a");
    lab.commit("A", &[MACRO_FILE])
        .fail("a", &failing(&[MACRO]))
        .commit("B", &[FOLD_FILE])
        .fail("a", &failing(&[MACRO]));
    expect(lab.revert("A").fail("a", &failing(&[FOLD])), &["commit A on a, over", "commit B on a"]);
}
