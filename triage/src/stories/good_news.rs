//! "No", "quiet" and "well" need evidence.

use super::*;
use crate::status::{Answer, TestState, WorkerHealth};

fn answer(lab: &Lab, commit: &str) -> Answer {
    Present::of(lab).answer(commit)
}

#[test]
fn a_commit_that_lands_while_nothing_compiles_is_cleared_only_once_its_tests_have_run() {
    let mut lab = Lab::of("a b");
    lab.commit("A", &[LEXER]).fail("a b", LEXER_ERROR).commit("B", &["lld/ELF/Driver.cpp"]).fail("a b", LEXER_ERROR);
    assert_eq!(answer(&lab, "B"), Answer::TooEarly);
    assert_eq!(answer(lab.revert("A").pass("a b"), "B"), Answer::No);
}

#[test]
fn a_first_timeout_clears_nobody_until_the_builder_passes_again() {
    let mut lab = Lab::of("a b c d e");
    lab.commit("A", &[LEXER]).pass("b c d e").fail("a", TIMED_OUT);
    assert_eq!(answer(&lab, "A"), Answer::TooEarly);
    assert_eq!(answer(lab.idle_commit().pass("a"), "A"), Answer::No);
}

#[test]
fn one_full_disk_keeps_no_author_waiting_and_an_outage_does() {
    assert_eq!(answer(Lab::of("a b c").commit("A", &[LEXER]).pass("b c").fail("a", FULL_DISK), "A"), Answer::No);
    assert_eq!(answer(Lab::of("a b c").commit("A", &[LEXER]).pass("c").fail("a b", NO_HOST), "A"), Answer::TooEarly);
}

#[test]
fn a_second_error_in_a_broken_file_is_a_breakage_unless_a_partial_fix_brought_it_out() {
    let other = "/w/llvm-project/clang/lib/Lex/Lexer.cpp:900:3: error: no member named 'peek' in 'Lexer'";
    let broken = || {
        let mut lab = Lab::of("a b");
        lab.commit("A", &[LEXER]).fail("a b", LEXER_ERROR).commit("B", &[LEXER]);
        lab
    };
    expect(broken().fail("a b", &format!("{LEXER_ERROR}\n{other}")), &["commit A on a b", "commit B on a b"]);
    expect(broken().fail("a b", other), &["commit A on a b"]);
}

#[test]
fn a_revert_is_the_fix_as_soon_as_it_lands() {
    let mut lab = Lab::of("a b");
    lab.commit("A", &[LEXER]).fail("a b", LEXER_ERROR).revert("A").judge();
    assert_eq!(lab.newest_incident().verdict.fixed_by, Some("revert-A".into()));
    assert_eq!(lab.fail("a", LEXER_ERROR).newest_incident().verdict.fixed_by, None);
}

#[test]
fn a_test_is_quiet_only_once_it_has_run_again() {
    let mut lab = Lab::of("a b");
    lab.step = "test";
    lab.commit("A", &["llvm/test/Transforms/InstCombine/fold.ll"]).fail("a b", &failing(&[FOLD])).idle_commit();
    lab.step = "checkout";
    assert_eq!(Present::of(lab.fail("a b", NO_HOST)).test_state(FOLD), TestState::Broken);
    assert_eq!(Present::of(lab.revert("A").pass("a")).test_state(FOLD), TestState::Broken);
    assert_eq!(Present::of(lab.pass("b")).test_state(FOLD), TestState::Quiet);
}

#[test]
fn a_test_that_flaked_this_week_is_not_quiet_after_a_breakage_of_it_is_fixed() {
    let mut lab = Lab::of("a b");
    lab.fail("a", &failing(&[FOLD])).pass("a").idle_commit().pass("a b");
    lab.commit("A", &["llvm/test/Transforms/InstCombine/fold.ll"])
        .fail("a b", &failing(&[FOLD]))
        .revert("A")
        .pass("a b");
    assert_eq!(Present::of(&lab).test_state(FOLD), TestState::Flaky);
}

#[test]
fn a_fault_that_keeps_coming_back_makes_a_machine_sick_until_it_stays_away() {
    let mut lab = Lab::of("a b");
    for _ in 0..4 {
        lab.idle_commit().fail("a", FULL_DISK).idle_commit().pass("a b").idle_commit().pass("a");
    }
    assert_eq!(["a", "b"].map(|worker| Present::of(&lab).health(worker)), [WorkerHealth::Sick, WorkerHealth::Well]);
    (0..8).for_each(|_| _ = lab.idle_commit().pass("a"));
    assert_eq!(Present::of(&lab).health("a"), WorkerHealth::Well);
}

#[test]
fn a_machine_that_fails_while_its_sibling_passes_is_not_well() {
    let mut lab = Lab::of("a@x a@y");
    for test in ["LLVM :: a.ll", "LLVM :: b.ll", "LLVM :: c.ll", "LLVM :: d.ll"] {
        lab.idle_commit().fail("a@x", &failing(&[test])).idle_commit().pass("a@y");
    }
    assert_eq!(["x", "y"].map(|worker| Present::of(&lab).health(worker)), [WorkerHealth::Doubtful, WorkerHealth::Well]);
}

#[test]
fn of_a_long_range_only_the_commits_with_nearly_no_chance_are_cleared() {
    let mut lab = Lab::of("a b");
    lab.commit("A", &[LEXER]).commit("B", &[LEXER]).commit("C", &["lld/ELF/Arch.cpp"]);
    (0..12).for_each(|_| _ = lab.idle_commit());
    lab.fail("a", LEXER_ERROR).pass("b").commit("D", &[LEXER]).pass("a");
    assert_eq!(["A", "B", "C"].map(|name| answer(&lab, name)), [Answer::CannotTell, Answer::CannotTell, Answer::No]);
}
