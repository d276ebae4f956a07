//! Each signal that a verdict rests on, as a small history.

use fleetwatch::simulator::{Trouble, World};
use fleetwatch_triage::Span;
use serde_json::json;

use crate::{rig::*, script::*};

const RACY: &str = "LLVM :: Analysis/racy.ll";

async fn judged<T>(history: impl FnOnce(&mut World) -> T) -> (Rig, Server, T) {
    let rig = Rig::new().await;
    let notes = history(&mut rig.world());
    let server = rig.serve().await;
    (rig, server, notes)
}

/// Lets `RACY` fail in one build of every ten.
fn flake(world: &mut World, times: usize) {
    for index in 0..times * 10 {
        world.commit(UNRELATED);
        world.build_on(0, 0, (index % 10 == 4).then(|| Trouble::tests(&[RACY])));
    }
}

#[tokio::test]
async fn one_breakage_under_two_compilers_is_one_incident_with_a_narrowed_range() {
    let (_rig, server, culprit) = judged(|world| {
        world.fleet(&["slow", "quick"]);
        world.commit(PARSER);
        world.pass(1);
        let (_, culprit) = world.commit("llvm/include/Other.h");
        world.fail(1, broken_parser());
        world.commit(PARSER);
        world
            .fail(0, Trouble::printing(r"C:\b\llvm\lib\Parse\Parser.cpp(9): error C3861: 'lex': identifier not found"));
        culprit
    })
    .await;
    let incident = server.incident().await;
    assert_eq!(
        json!([incident["cause"], incident["kind"], incident["builders"]]),
        json!(["commit", "compile", ["quick", "slow"]])
    );
    assert_eq!(server.failures("slow").await[0]["suspects"], json!([culprit]));
    assert!(evidence(&incident).contains("Also fails on 1 other worker since the same commit"));
}

#[tokio::test]
async fn the_commit_that_touches_the_failing_file_is_named() {
    let (_rig, server, culprit) = judged(|world| {
        world.fleet(&["a"]);
        let commits = [UNRELATED, PARSER, "llvm/lib/MC/Fixup.cpp"].map(|file| world.commit(file).1);
        world.fail(0, broken_parser());
        commits[1].clone()
    })
    .await;
    assert_eq!(server.incident().await["suspects"], json!([culprit]));
}

#[tokio::test]
async fn nobody_is_named_until_a_revert_singles_a_commit_out() {
    let (rig, server, (place, culprit)) = judged(|world| {
        world.fleet(&["a"]);
        let [_, culprit, _] =
            ["llvm/lib/IR/A.cpp", "llvm/lib/MC/B.cpp", "llvm/lib/LTO/C.cpp"].map(|file| world.commit(file));
        world.fail(0, broken_parser());
        culprit
    })
    .await;
    let before = server.incident().await;
    assert_eq!(json!([before["cause"], before["suspects"]]), json!(["commit", []]));
    rig.world().revert(place);
    rig.world().pass(0);
    server.settle().await;
    let after = server.incident().await;
    assert_eq!(
        json!([after["id"], after["suspects"], after["resolved_at"].is_string()]),
        json!([before["id"], [culprit], true])
    );
}

#[tokio::test]
async fn running_out_of_memory_is_infra_on_one_worker_and_a_commit_on_several() {
    let (rig, server, culprit) = judged(|world| {
        world.fleet(&["a", "b"]);
        let (_, culprit) = world.commit(PARSER);
        world.fail(0, Trouble::out_of_memory());
        culprit
    })
    .await;
    let before = server.incident().await;
    assert_eq!(json!([before["cause"], before["kind"]]), json!(["infra", "memory"]));
    rig.world().fail(1, Trouble::out_of_memory());
    server.settle().await;
    let after = server.incident().await;
    assert_eq!(json!([after["id"], after["cause"], after["suspects"]]), json!([before["id"], "commit", [culprit]]));
}

#[tokio::test]
async fn a_test_that_fails_on_one_worker_while_its_sibling_passes_is_infra() {
    let (_rig, server, ()) = judged(|world| {
        world.add_builder("a", &["sick", "well"]);
        for index in 0..7 {
            world.commit(UNRELATED);
            world.build_on(0, (index + 1) % 2, (index % 2 == 1).then(|| Trouble::tests(&[RACY])));
        }
    })
    .await;
    let incident = server.incident().await;
    assert_eq!(
        json!([incident["cause"], incident["workers"], incident["resolved_at"]]),
        json!(["infra", ["sick"], null])
    );
    assert!(evidence(&incident).contains("Passes on well"));
}

#[tokio::test]
async fn checkouts_that_fail_on_many_workers_at_once_are_one_outage() {
    let (_rig, server, ()) = judged(|world| {
        world.fleet(&["a", "b", "c", "d"]);
        world.commit(PARSER);
        (0..4).for_each(|builder| _ = world.fail(builder, Trouble::no_network()));
    })
    .await;
    let incident = server.incident().await;
    assert_eq!(json!([incident["cause"], incident["title"]]), json!(["infra", "Network failure on 4 workers"]));
}

#[tokio::test]
async fn a_full_disk_and_a_missing_gpu_on_one_worker_are_two_incidents() {
    let (_rig, server, ()) = judged(|world| {
        let builders = ["a", "b"].map(|name| world.add_builder(name, &["shared"]));
        for _ in 0..2 {
            world.fail(builders[0], Trouble::disk_full());
            world.fail(builders[1], Trouble::no_gpu());
        }
    })
    .await;
    let kinds: Vec<_> = server.list("incidents").await.iter().map(|incident| incident["kind"].clone()).collect();
    assert_eq!(kinds, ["device", "disk"]);
}

#[tokio::test]
async fn a_pass_on_a_rebuild_of_the_same_revision_makes_a_flake() {
    let (_rig, server, ()) = judged(|world| {
        world.fleet(&["a"]);
        world.commit("llvm/test/Analysis/racy.ll");
        world.fail(0, Trouble::tests(&[RACY]));
        world.pass(0);
    })
    .await;
    let failure = &server.failures("a").await[0];
    assert_eq!(json!([failure["cause"], failure["confidence"], failure["suspects"]]), json!(["flaky", "high", []]));
}

#[tokio::test]
async fn a_known_flake_is_a_flake_until_it_fails_every_time() {
    let (rig, server, culprit) = judged(|world| {
        world.fleet(&["a"]);
        flake(world, 4);
        let (_, culprit) = world.commit("llvm/lib/IR/Value.cpp");
        world.fail(0, Trouble::tests(&[RACY]));
        culprit
    })
    .await;
    assert_eq!(server.builder("a").await["cause"], "flaky");
    assert!(server.page("/flakes").await.contains(RACY));
    for _ in 0..4 {
        rig.world().commit(UNRELATED);
        rig.world().fail(0, Trouble::tests(&[RACY]));
    }
    server.settle().await;
    let failures = server.failures("a").await;
    assert_eq!(
        failures.iter().map(|row| row["cause"].as_str().unwrap()).collect::<Vec<_>>(),
        [&["flaky"; 4][..], &["commit"; 5]].concat()
    );
    assert_eq!(failures[8]["suspects"], json!([culprit]));
}

#[tokio::test]
async fn a_new_failure_behind_an_old_one_has_its_own_incident_and_suspect() {
    let (_rig, server, second) = judged(|world| {
        world.fleet(&["a"]);
        world.commit("llvm/test/MC/old.s");
        world.fail(0, Trouble::tests(&["LLVM :: MC/old.s"]));
        let (_, second) = world.commit("clang/test/Sema/new.c");
        world.fail(0, Trouble::tests(&["LLVM :: MC/old.s", "Clang :: Sema/new.c"]));
        second
    })
    .await;
    let failures = server.failures("a").await;
    assert_eq!(failures[1]["incidents"], json!([failures[1]["incident"], failures[0]["incident"]]));
    assert_eq!(failures[1]["suspects"], json!([second]));
    assert!(evidence(&failures[1]).contains("already red for another reason"));
}

#[tokio::test]
async fn slow_builders_wait_for_the_fix_and_one_that_stays_red_is_pointed_out() {
    let (_rig, server, fix) = judged(|world| {
        world.fleet(&["quick", "slow", "stale"]);
        let (culprit, _) = world.commit(PARSER);
        (0..3).for_each(|builder| _ = world.fail(builder, broken_parser()));
        let fix = world.revert(culprit);
        world.pass(0);
        world.fail(2, broken_parser());
        world.commits[fix].revision[..10].to_owned()
    })
    .await;
    assert!(
        evidence(&server.failures("slow").await[0]).contains(&format!("Fixed by {fix}; waiting for the next build"))
    );
    assert!(evidence(&server.failures("stale").await[1]).contains(&format!("Still red after {fix}")));
}

#[tokio::test]
async fn a_commit_is_cleared_when_the_failure_outlives_its_revert() {
    let (_rig, server, ()) = judged(|world| {
        world.fleet(&["a"]);
        let (innocent, _) = world.commit(PARSER);
        world.fail(0, broken_parser());
        world.revert(innocent);
        world.fail(0, broken_parser());
    })
    .await;
    let incident = server.incident().await;
    assert_eq!(incident["suspects"], json!([]));
    assert!(evidence(&incident).contains("Still red after"));
}

#[tokio::test]
async fn red_retry_red_is_one_incident_even_with_a_pruned_log() {
    let (_rig, server, ()) = judged(|world| {
        world.fleet(&["a"]);
        world.commit(PARSER);
        for trouble in
            [broken_parser(), Trouble::lost_worker(), Trouble { pruned: true, ..broken_parser() }, broken_parser()]
        {
            world.fail(0, trouble);
        }
    })
    .await;
    assert_eq!(server.incident().await["failures"], 3);
    let retry = &server.failures("a").await[1];
    assert_eq!(json!([retry["cause"], retry["kind"]]), json!(["infra", "worker-lost"]));
}

#[tokio::test]
async fn a_pass_that_tested_nothing_is_a_failure_and_a_quick_real_one_is_not() {
    let (_rig, server, ()) = judged(|world| {
        world.fleet(&["a"]);
        for trouble in [None, Trouble::untested().shared()] {
            let build = world.start(0, 0);
            world.wait(Span(20));
            world.finish(build, trouble);
        }
    })
    .await;
    let failures = server.failures("a").await;
    assert_eq!(
        json!([failures.len(), failures[0]["number"], server.builder("a").await["cause"]]),
        json!([1, 3, "infra"])
    );
    assert!(evidence(&failures[0]).contains("tested nothing"));
}

#[tokio::test]
async fn a_merged_incident_redirects_to_the_one_that_it_joined() {
    let (rig, server, ()) = judged(|world| {
        world.fleet(&["a", "b", "c"]);
        (0..2).for_each(|builder| _ = world.fail(builder, Trouble::no_network()));
    })
    .await;
    assert_eq!(server.list("incidents").await.len(), 2);
    rig.world().fail(2, Trouble::no_network());
    server.settle().await;
    assert_eq!(server.incident().await["id"], 1);
    assert_eq!(server.get("/incidents/2").await.headers()["location"], "/incidents/1");
}

#[tokio::test]
async fn an_incident_keeps_its_id_and_culprit_after_its_start_has_left_memory() {
    let (rig, server, culprit) = judged(|world| {
        world.wait(Span::days(-40));
        world.fleet(&["a"]);
        let (_, culprit) = world.commit(PARSER);
        world.fail(0, broken_parser());
        culprit
    })
    .await;
    let before = server.incident().await;
    for _ in 0..8 {
        for _ in 0..20 {
            let mut world = rig.world();
            world.wait(Span::hours(6));
            world.commit(UNRELATED);
            world.fail(0, broken_parser());
        }
        server.settle().await;
    }
    let after = server.incident().await;
    assert_eq!(
        json!([after["id"], after["opened_at"], after["suspects"]]),
        json!([before["id"], before["opened_at"], [culprit]])
    );
    assert_eq!(after["failures"], 161);
}
