//! The newest commit that is good on every builder.

use super::*;
use crate::status::Branch;

fn green(lab: &Lab) -> String {
    let mut branch = Branch::of(lab.history.commits.at(1).unwrap(), &lab.history.commits);
    let records: Vec<_> = lab.history.tracks.iter().filter_map(|track| branch.record(track, &lab.judgements)).collect();
    branch.commits[branch.newest_green(records.iter()).unwrap()].1.revision.to_string()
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
