//! Which commit is named, and when none is.

use super::*;
use crate::{
    State,
    cause::{Layout, TeamPaths},
    facts::Commit,
    status::statuses,
};

#[test]
fn a_revert_that_ends_it_convicts_and_one_that_does_not_acquits() {
    let broken = || {
        let mut lab = Lab::of("a b");
        lab.commit("A", &[LEXER]).idle_commit().fail("a b", LEXER_ERROR).revert("A");
        lab
    };
    expect(broken().pass("a b"), &["commit A on a b, over"]);
    expect(broken().fail("a b", LEXER_ERROR), &["commit on a b"]);
}

#[test]
fn a_commit_is_named_only_if_it_stands_out() {
    let after = |other: &str| {
        let mut lab = Lab::of("a b");
        lab.commit("A", &[LEXER]).commit("B", &[other]).fail("a b", LEXER_ERROR);
        lab
    };
    expect(&after("clang/lib/Sema/Scope.cpp"), &["commit A on a b"]);
    expect(&after(LEXER), &["commit on a b"]);
    assert_eq!(after(LEXER).newest_incident().verdict.candidates.len(), 2);
}

#[test]
fn a_missing_member_is_one_incident_wherever_it_stops_each_builder() {
    let error =
        |file: &str| format!("/w/llvm-project/llvm/lib/{file}:8:3: error: no member named 'isHot' in 'llvm::Loop'");
    let mut lab = Lab::of("a b");
    lab.commit("A Drop Loop::isHot", &["llvm/include/llvm/Analysis/LoopInfo.h"]).commit("B", &["llvm/lib/MC/Asm.cpp"]);
    lab.fail("a", &error("Passes/Builder.cpp")).fail("b", &error("CodeGen/Sink.cpp"));
    expect(&lab, &["commit A on a b"]);

    let mut lab = Lab::of("a b");
    lab.commit("A", &[LEXER]).commit("B", &["llvm/lib/CodeGen/Sink.cpp"]);
    lab.fail("a", LEXER_ERROR).fail("b", &error("CodeGen/Sink.cpp"));
    expect(&lab, &["commit A on a", "commit B on b"]);
}

#[test]
fn a_revert_is_less_suspect_than_its_neighbour_and_a_reland_is_not() {
    for (title, first) in [("Revert \"Speed up\"", "B"), ("Reland \"Speed up\"", "A")] {
        let mut lab = Lab::of("a b");
        let files = vec![LEXER.to_owned()];
        let reverts = vec!["0123abc".to_owned()];
        lab.land(Commit { revision: "A".into(), title: title.to_owned(), files, reverts, ..Commit::default() });
        lab.commit("B", &[LEXER]).fail("a b", LEXER_ERROR);
        assert_eq!(lab.newest_incident().verdict.candidates[0].revision.as_str(), first, "{title}");
    }
}

#[test]
fn a_commit_that_starts_no_builder_can_be_guilty_if_builds_use_it() {
    for (unwatched, expected) in
        [("cmake/Modules/Flags.cmake", "commit A on a b"), ("polly/lib/Scop.cpp", "commit B on a b")]
    {
        let mut lab = Lab::of("a b");
        lab.commit("A", &[unwatched]).commit("B", &["llvm/lib/MC/Asm.cpp"]).fail("a b", LEXER_ERROR);
        expect(&lab, &[expected]);
    }
}

#[test]
fn the_last_of_thousands_of_files_counts() {
    let files: Vec<_> = (0..4000).map(|number| format!("bolt/test/{number}.s")).chain([LEXER.to_owned()]).collect();
    let mut lab = Lab::of("a");
    lab.commit("A", &files.iter().map(String::as_str).collect::<Vec<_>>()).commit("B", &["clang/lib/Lex/Pragma.cpp"]);
    expect(lab.fail("a", LEXER_ERROR), &["commit A on a"]);
}

#[test]
fn when_another_repository_moved_nobody_is_named_for_a_failure_in_it() {
    let suite = failing(&["test-suite :: MultiSource/zip.test"]);
    for (now, log, expected) in [
        ("new", suite.as_str(), "commit on a b"),
        ("old", suite.as_str(), "commit A on a b"),
        ("new", LEXER_ERROR, "commit A on a b"),
    ] {
        let mut lab = Lab::of("a b");
        lab.other_revision = Some("old".into());
        lab.idle_commit().pass("a b").other_revision = Some(now.into());
        expect(lab.commit("A", &[LEXER]).fail("a b", log), &[expected]);
    }
}

#[test]
fn a_failure_with_no_name_on_one_builder_names_nobody() {
    let mut lab = Lab::of("a@x");
    lab.commit("A", &[LEXER]).fail("a@x a@y a@z", "The job did not finish");
    assert!(lab.newest_incident().verdict.suspects.is_empty());
    expect(Lab::of("a b c").commit("A", &[LEXER]).fail("a b c", "The job did not finish"), &["commit A on a b c"]);
}

#[test]
fn a_forced_build_stands_at_the_commit_that_it_built() {
    for (forced, expected) in [("0000000", State::Failing), ("2222222", State::Passing)] {
        let mut lab = Lab::of("a");
        lab.commit(&"0".repeat(40), &["lld/ELF/Arch.cpp"]).pass("a");
        lab.commit("A", &[LEXER]).fail("a", LEXER_ERROR).commit(&"2".repeat(40), &[LEXER]);
        lab.build("a", None, Some(forced));
        let mut worker = lab.history.workers[0].clone();
        worker.builders = vec![lab.history.tracks[0].builder.id];
        lab.history.put_worker(worker);
        assert_eq!(statuses(&lab.history, &lab.judgements, &lab.incidents, None)[0].state, expected);
    }
}

#[test]
fn pushing_the_culprit_to_another_branch_reopens_nothing() {
    let mut lab = Lab::of("a");
    lab.commit("A", &[LEXER]).fail("a", LEXER_ERROR).commit("B", &[LEXER]).pass("a");
    lab.land(Commit { revision: "A".into(), branch: "release".into(), ..Commit::default() });
    expect(lab.judge_afresh(), &["commit A on a, over"]);
}

#[test]
fn a_breakage_from_before_the_oldest_build_is_no_outage_once_it_is_fixed() {
    for log in [LEXER_ERROR, &failing(&[FOLD])] {
        let mut lab = Lab::of("other");
        lab.commit("A", &[LEXER]).fail("a b c", log).idle_commit().fail("a b c", log);
        expect(&lab, &["commit on a b c"]);
        expect(lab.revert("A").pass("a b c"), &["commit on a b c, over"]);
    }
}

#[test]
fn a_compiler_crash_is_blamed_on_the_pass_and_not_on_the_file_being_compiled() {
    let crash = "FAILED: lib/Lexer.cpp.o\nPLEASE submit a bug report.\n3.\tRunning pass \"loop-unroll\" on function \"f\"\n\
                 #0 0x00005501 llvm::sys::PrintStackTrace(int)\nninja: build stopped: subcommand failed.";
    let mut lab = Lab::of("a b");
    lab.commit("A", &[LEXER]).commit("B", &["llvm/lib/Transforms/Scalar/LoopUnrollPass.cpp"]);
    expect(lab.commit("C", &["llvm/lib/Support/Signals.cpp"]).fail("a b", crash), &["commit B on a b"]);
}

#[test]
fn a_failure_that_names_nothing_lists_only_the_commits_that_concern_its_builder() {
    let listed = |builder: &str, teams: Vec<TeamPaths>| {
        let mut lab = Lab::of(builder);
        lab.layout = Layout::default().with_teams(teams);
        for (number, area) in
            ["MC", "Target/PowerPC", "IR", "Object", "Linker", "Analysis", "Passes"].iter().enumerate()
        {
            lab.commit(&format!("c{number}"), &[&format!("llvm/lib/{area}/Part.cpp")]);
        }
        lab.fail(builder, &failing(&["test-suite :: zip.test"]));
        lab.newest_incident().verdict.candidates.iter().map(|one| one.revision.to_string()).collect::<Vec<_>>()
    };
    let patterns = |text: &str| vec![text.to_owned()].try_into().unwrap();
    assert_eq!(listed("ppc64le-suite", Vec::new()), ["c1"]);
    assert_eq!(listed("suite", vec![TeamPaths { builders: patterns("su*"), paths: patterns("*/Linker/*") }]), ["c4"]);
    assert_eq!(listed("suite", Vec::new()), [""; 0]);
}

#[test]
fn a_reland_of_a_tests_culprit_is_named_and_the_test_is_no_flake() {
    let file = "llvm/lib/IR/Value.cpp";
    let mut lab = Lab::of("a");
    lab.commit("A", &[file]).fail("a", &failing(&[FOLD])).revert("A").pass("a");
    lab.commit("B Reland a change", &[file]).commit("C", &["llvm/lib/IR/Type.cpp"]).fail("a", &failing(&[FOLD]));
    expect(&lab, &["commit A on a, over", "commit B on a"]);
}

#[test]
fn a_missing_module_is_the_commits_doing_if_the_traceback_names_its_file() {
    let log = "Traceback (most recent call last):\n  File \"/w/llvm-project/lld/utils/make.py\", line 2, in <module>\n\
               ModuleNotFoundError: No module named 'yaml'";
    expect(Lab::of("a b c").commit("A", &["lld/utils/make.py"]).fail("a b c", log), &["commit A on a b c"]);
    expect(Lab::of("a b c").commit("A", &[LEXER]).fail("a b c", log), &["infra on a b c"]);
}
