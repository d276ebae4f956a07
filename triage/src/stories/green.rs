//! The newest commit that is good on every builder.

use super::*;

fn green(lab: &Lab) -> &str {
    Present::of(lab).greens(&[vec![0, 1]], false)[0].unwrap()
}

fn green_despite_infra(lab: &Lab) -> &str {
    Present::of(lab).greens(&[vec![0, 1]], true)[0].unwrap()
}

fn after_a() -> Lab {
    let mut lab = Lab::of("a b");
    lab.commit("A", &[LEXER]).pass("a b").commit("B", &[LEXER]);
    lab
}

#[test]
fn a_commit_between_two_passes_is_green_unless_a_breakage_lies_between() {
    assert_eq!(green(after_a().pass("a").commit("C", &[LEXER]).pass("b")), "B");
    let mut lab = after_a();
    lab.pass("a").commit("C", &[LEXER]).fail("b", LEXER_ERROR).commit("D", &[LEXER]).pass("b");
    assert_eq!(green(&lab), "A");
}

#[test]
fn a_flake_is_a_pass_and_a_broken_machine_proves_nothing() {
    assert_eq!(green(after_a().pass("a").fail("b", FULL_DISK)), "A");
    assert_eq!(green(after_a().pass("a").fail("b", FULL_DISK).commit("C", &[LEXER]).pass("b")), "B");
    assert_eq!(green(after_a().pass("a b").fail("b", &failing(&[FOLD]))), "B");
}

#[test]
fn a_commit_that_starts_no_builder_stands_as_the_one_before_it() {
    assert_eq!(green(after_a().pass("a b").commit("C", &["polly/lib/Scop.cpp"])), "C");
    assert_eq!(green(after_a().pass("a").commit("C", &["polly/lib/Scop.cpp"])), "A");
}

#[test]
fn a_commit_to_a_folder_that_every_build_uses_is_not_green_unbuilt() {
    assert_eq!(green(after_a().pass("a b").commit("C", &["cmake/Modules/Policy.cmake"])), "B");
}

#[test]
fn a_culprit_that_started_no_build_is_not_green() {
    let mut lab = after_a();
    lab.pass("a b").commit("C", &["polly/lib/Scop.cpp"]).idle_commit();
    assert_eq!(green(lab.fail("a b", "/w/llvm-project/polly/lib/Scop.cpp:3:1: error: unknown type name 'X'")), "B");
}

#[test]
fn two_passes_do_not_vouch_for_a_commit_that_was_reverted_between_them() {
    assert_eq!(green(after_a().pass("a").revert("B").pass("b")), "A");
}

#[test]
fn a_first_timeout_between_two_passes_is_not_green_if_a_commit_was_changed_again() {
    assert_eq!(green(after_a().pass("a").fail("b", TIMED_OUT).idle_commit().pass("b")), "B");
    assert_eq!(green(after_a().pass("a").fail("b", TIMED_OUT).commit("C", &[LEXER]).pass("b")), "A");
}

#[test]
fn a_sick_machine_can_be_left_out_but_not_a_breakage_that_it_has_shown() {
    assert_eq!(green_despite_infra(after_a().pass("a").fail("b", FULL_DISK)), "B");
    let mut lab = after_a();
    lab.pass("a").fail("b", LEXER_ERROR).commit("C", &["lld/ELF/Driver.cpp"]).pass("a").fail("b", FULL_DISK);
    assert_eq!(green_despite_infra(&lab), "A");
    assert_eq!(green_despite_infra(lab.revert("B").pass("a")), "revert-B");
}
