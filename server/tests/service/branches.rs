//! Which branch a build counts for: forced builds, release branches, pull requests and patches.

use fleetwatch::simulator::{Reason, Trouble, World};
use serde_json::{Value, json};

use crate::{alerts::*, rig::*, script::*};

const RELEASE: &str = "release/22.x";

fn land_on(world: &mut World, branch: &'static str, file: &str) -> (usize, String) {
    let (place, revision) = world.commit(file);
    world.commits[place].branch = branch;
    (place, revision)
}

/// A build of the first builder that fetched `commit`, or else a commit that the master has not seen.
fn build(world: &mut World, reason: Reason, commit: Option<usize>, trouble: Option<Trouble>) {
    let build = world.build_on(0, 0, trouble);
    world.builds[build].reason = reason;
    world.builds[build].commit = commit;
}

async fn answer(server: &Server, commit: &str) -> Value {
    server.json(&format!("/api/v1/commits/{commit}")).await
}

#[tokio::test]
async fn a_forced_pass_of_anything_unmerged_ends_no_incident() {
    let (rig, server, receiver) = watched("").await;
    let (_, culprit) = rig.world().commit(PARSER);
    rig.world().fail(0, broken_parser());
    assert_eq!(receiver.heard(&server).await.len(), 1);
    let unmerged = "ffffffffffffffffffffffffffffffffffffffff";
    for (branch, revision) in [("users/a/fix", ""), ("main", unmerged), ("main", "llvmorg-21.1.0")] {
        build(&mut rig.world(), Reason::Forced(branch, revision), None, None);
        assert_eq!(receiver.heard(&server).await.len(), 1, "{branch} {revision}");
        assert_eq!(server.builder("a").await["state"], "failing");
    }
    rig.world().commit(UNRELATED);
    rig.world().fail(0, broken_parser());
    server.settle().await;
    let incident = server.incident().await;
    assert_eq!((&incident["suspects"], &incident["failures"]), (&json!([culprit]), &json!(2)));
    assert_eq!(server.json("/api/v1/builders/lab/a/3").await["side_build"], true);
}

#[tokio::test]
async fn a_forced_build_of_a_commit_on_main_counts_in_full() {
    let (rig, server, _) = watched("").await;
    let (culprit, _) = rig.world().commit(PARSER);
    rig.world().fail(0, broken_parser());
    let revert = rig.world().revert(culprit);
    build(&mut rig.world(), Reason::Forced("main", ""), Some(revert), None);
    server.settle().await;
    assert_eq!(server.builder("a").await["state"], "passing");
    assert!(server.incident().await["resolved_at"].is_string());
}

#[tokio::test]
async fn a_failed_side_build_is_no_incident_unless_its_machine_failed_it() {
    let (rig, server, receiver) = watched("").await;
    build(&mut rig.world(), Reason::Forced("users/a/work", ""), None, Some(broken_parser()));
    build(&mut rig.world(), Reason::Try, Some(0), Some(broken_parser()));
    assert_eq!(receiver.heard(&server).await, NOTHING);
    assert_eq!(server.builder("a").await["state"], "passing");
    assert!(server.list("incidents").await.is_empty());
    assert!(server.page("/builders/lab/a/3").await.contains("not of a commit on a watched branch"));

    build(&mut rig.world(), Reason::Try, Some(0), Some(Trouble::disk_full()));
    server.settle().await;
    assert_eq!(server.incident().await["kind"], "disk");
}

#[tokio::test]
async fn a_pass_on_one_branch_ends_no_failure_on_another() {
    let (rig, server, _) = watched("").await;
    land_on(&mut rig.world(), RELEASE, UNRELATED);
    rig.world().pass(0);
    let (_, culprit) = land_on(&mut rig.world(), RELEASE, PARSER);
    rig.world().fail(0, broken_parser());
    let (_, on_main) = rig.world().commit(UNRELATED);
    (0..3).for_each(|builder| _ = rig.world().pass(builder));
    server.settle().await;

    let builder = server.builder("a").await;
    assert_eq!((&builder["state"], &builder["branch"]), (&json!("failing"), &json!(RELEASE)));
    let incident = server.incident().await;
    assert_eq!((&incident["branch"], &incident["suspects"]), (&json!(RELEASE), &json!([culprit])));
    assert!(incident["resolved_at"].is_null() && server.page("/wall").await.contains(RELEASE));
    assert_eq!(server.json("/api/v1/green").await["revision"], on_main);
    assert_eq!(answer(&server, &on_main).await["answer"], "no");

    assert_eq!(server.list("builders?branch=main").await[0]["state"], "passing");
    assert!(server.list("incidents?branch=main").await.is_empty());
    for window in ["24h", "30d"] {
        for (branch, builds) in [("main", 2), (RELEASE, 2), ("", 4)] {
            let families = server.list(&format!("families?builders=a&window={window}&branch={branch}")).await;
            assert_eq!(families[0]["builds"], builds, "{window} on {branch}");
        }
    }
}

#[tokio::test]
async fn the_number_of_a_pull_request_finds_its_builds() {
    let (rig, server, receiver) = watched("").await;
    let green = server.json("/api/v1/green").await["revision"].take();
    let (_, head) = land_on(&mut rig.world(), "refs/pull/77/merge", PARSER);
    rig.world().fail(0, broken_parser());
    land_on(&mut rig.world(), "refs/pull/78/merge", UNRELATED);
    (0..3).for_each(|builder| _ = rig.world().pass(builder));
    assert_eq!(receiver.heard(&server).await, NOTHING);
    let failed = answer(&server, "77").await;
    assert_eq!((&failed["revision"], &failed["side_builds"][0]["builder"]), (&json!(head), &json!("a")));
    assert_ne!(failed["answer"], "no");
    assert_eq!(server.json("/api/v1/green").await["revision"], green);
}

#[tokio::test]
async fn other_branches_count_once_the_settings_name_them_and_check_says_which() {
    let mut rig = Rig::new().await;
    rig.world().fleet(&["a"]);
    for branch in [RELEASE, "staging"] {
        land_on(&mut rig.world(), branch, UNRELATED);
        rig.world().pass(0);
    }
    land_on(&mut rig.world(), "staging", PARSER);
    rig.world().fail(0, broken_parser());
    let said = String::from_utf8(run(rig.command(&["check"])).await.stdout).unwrap();
    assert!(said.contains("watches the main branch main, and release/22.x"), "{said}");
    assert!(said.contains("leaves out staging"), "{said}");
    assert_eq!(rig.serve().await.builder("a").await["state"], "passing");

    rig.config = format!("[[source]]\nname = 'lab'\nurl = '{}'\nbranches = ['staging']", rig.master.url());
    let server = rig.serve().await;
    assert_eq!(server.builder("a").await["state"], "failing");
    assert_eq!(server.incident().await["branch"], "staging");
}

#[tokio::test]
async fn builds_that_schema_7_stored_get_their_branch() {
    let mut rig = Rig::new().await;
    let mut connection = rig.load_rows_of_schema(7).await;
    let forced = "INSERT INTO builds VALUES \
        (4, 0, 0, 0, 4, 0, 1790002000, 1790002600, 0, NULL, '', 2, NULL), \
        (5, 0, 0, 0, 5, 0, 1790002600, 1790003200, 0, 'ffffffffffffffffffffffffffffffffffffffff', 'main', 2, NULL)";
    sqlx::raw_sql(forced).execute(&mut connection).await.unwrap();
    rig.master.stop();
    let server = rig.start(&[]).await;
    server.trouble().await;
    for (number, is_side) in [(2, false), (4, true), (5, true)] {
        assert_eq!(server.json(&format!("/api/v1/builders/lab/a/{number}")).await["side_build"], is_side, "{number}");
    }
    assert_eq!(server.builder("a").await["state"], "failing");
    assert!(server.page("/incidents/1").await.contains("Claimed by on-call"));
}
