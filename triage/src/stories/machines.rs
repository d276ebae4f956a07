//! Sick workers and outages, beside the commits that look like them.

use super::*;
use crate::Span;

#[test]
fn builders_that_share_a_worker_share_a_platform_too() {
    expect(Lab::of("a@x b@x c").commit("A", &[LEXER]).fail("a@x b@x", LEXER_ERROR).pass("c"), &["commit A on a b"]);
    expect(Lab::of("a@x b@x c").commit("A", &[LEXER]).fail("a@x b@x", FULL_DISK).pass("c"), &["infra on a b"]);
}

#[test]
fn an_outage_is_one_incident_however_long_and_two_outages_are_two() {
    let refusal = "fatal: unable to access 'https://git.example.org/p.git/': The requested URL returned error: 403";
    let mut lab = Lab::of("a b c d");
    lab.step = "checkout";
    for _ in 0..20 {
        lab.idle_commit().fail("a b c d", refusal).wait(Span::hours(1));
    }
    expect(&lab, &["infra on a b c d"]);
    lab.idle_commit().pass("a b c d").wait(Span::DAY).idle_commit().fail("a b c", refusal);
    expect(&lab, &["infra on a b c d, over", "infra on a b c"]);
}

#[test]
fn different_trouble_at_one_commit_is_two_machines_and_the_same_may_be_the_commit() {
    let mut lab = Lab::of("a b");
    lab.commit("A", &["llvm/docs/Guide.md"]).fail("a", "sh: 1: sccache: not found");
    expect(lab.fail("b", "OSError: [Errno 24] Too many open files"), &["infra on a", "infra on b"]);

    let mut lab = Lab::of("a b c");
    lab.commit("A", &["llvm/cmake/modules/Tools.cmake"]).fail("a b c", "sh: 1: swig: not found");
    expect(&lab, &["commit A on a b c"]);
}

#[test]
fn a_hanging_gpu_is_one_sick_device_unless_every_gpu_hangs_from_one_commit() {
    let hang = |test: &str| lit(&[format!("libomptarget :: {test}.c")], "HW Exception by GPU node-1 reason :GPU Hang");
    let mut lab = Lab::of("a");
    for test in ["map", "launch", "reduce"] {
        lab.idle_commit().fail("a", &hang(test));
    }
    expect(&lab, &["infra on a"]);
    expect(
        Lab::of("a b c").commit("A", &["offload/src/Queue.cpp"]).fail("a b c", &hang("map")),
        &["commit A on a b c"],
    );
}

#[test]
fn a_sick_worker_is_well_once_any_builder_that_it_broke_passes_on_it() {
    let sick = || {
        let mut lab = Lab::of("often@x rarely@x");
        lab.idle_commit().fail("rarely@x often@x", FULL_DISK).idle_commit();
        lab
    };
    expect(sick().pass("often@x"), &["infra on often rarely, over"]);
    expect(sick().pass("often@y"), &["infra on often rarely"]);
}

#[test]
fn a_test_that_fails_only_on_one_of_a_builders_workers_is_that_workers() {
    let mut lab = Lab::of("a@x a@y");
    for _ in 0..3 {
        lab.idle_commit().fail("a@x", &failing(&[FOLD])).idle_commit().pass("a@y");
    }
    expect(&lab, &["infra on a"]);
}

#[test]
fn a_failure_that_stays_on_one_machine_is_its_own_unless_a_commit_is_near() {
    for (file, expected) in
        [("lld/ELF/Arch.cpp", "infra on a"), ("llvm/lib/Transforms/InstCombine/Fold.cpp", "commit A on a")]
    {
        let mut lab = Lab::of("a b");
        lab.commit("A", &[file]);
        for _ in 0..8 {
            lab.fail("a", &failing(&[FOLD])).pass("b").idle_commit();
        }
        expect(&lab, &[expected]);
    }
}

#[test]
fn an_error_in_a_system_header_names_nobody_unless_a_note_leads_to_the_commit() {
    let error = "/usr/include/c++/14/bits/vector.tcc:9:3: error: invalid use of an incomplete type";
    let mut lab = Lab::of("a b");
    lab.commit("A", &[LEXER]);
    expect(lab.fail("a", error).fail("a", error).fail("a", error), &["infra on a"]);
    let with_a_note = format!("{error}\n/w/llvm-project/{LEXER}:8:1: note: required from here");
    expect(Lab::of("a b").commit("A", &[LEXER]).fail("a", &with_a_note), &["commit A on a"]);
}

#[test]
fn a_builder_that_stays_red_after_the_revert_has_trouble_of_its_own() {
    let mut lab = Lab::of("a b c");
    lab.commit("A", &[LEXER]).fail("a b c", LEXER_ERROR).revert("A").pass("a b").fail("c", LEXER_ERROR);
    expect(&lab, &["commit A on a b c"]);
    expect(lab.idle_commit().fail("c", LEXER_ERROR), &["commit A on a b c, over", "infra on c"]);
    expect(lab.judge_afresh(), &["commit A on a b c, over", "infra on c"]);
}

#[test]
fn a_dead_gpu_is_not_blamed_on_a_commit_that_is_reverted_as_it_recovers() {
    let mut lab = Lab::of("a b");
    lab.commit("A", &["llvm/test/MC/a.s"]);
    for _ in 0..6 {
        lab.fail("a", &lit(&["libomptarget :: map.c"], "hsa_init failed")).idle_commit();
    }
    expect(lab.revert("A").pass("a"), &["infra on a, over"]);
}

#[test]
fn a_revision_that_begins_to_fail_everywhere_is_no_flake() {
    expect(Lab::of("a b").fail("a b", &failing(&[FOLD])), &["infra on a b"]);
    expect(Lab::of("a b").fail("a", &failing(&[FOLD])), &["flaky on a"]);
}

#[test]
fn full_disks_hours_apart_are_no_outage_and_a_dead_server_is() {
    for (log, expected) in
        [(FULL_DISK, &["infra on a", "infra on b", "infra on c"][..]), (NO_HOST, &["infra on a b c"])]
    {
        let mut lab = Lab::of("a b c");
        for builder in ["a", "b", "c"] {
            lab.wait(Span::hours(2)).idle_commit().fail(builder, log);
        }
        expect(&lab, expected);
    }
}

#[test]
fn an_error_that_is_only_worded_like_a_machines_yields_to_the_fleet() {
    let log = "error: failed to obtain the package from the remote server at https://example.org/a";
    let mut lab = Lab::of("a b c");
    expect(lab.commit("A", &[LEXER]).fail("a", log), &["infra on a"]);
    assert!(lab.newest_incident().verdict.confidence < crate::Confidence::High);
    expect(lab.fail("b c", log), &["commit A on a b c"]);
}
