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
