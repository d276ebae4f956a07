//! What real masters do besides building commits: triggers, shutdowns, several masters and latent workers.

use fleetwatch::simulator::{Reason, Trouble};
use fleetwatch_triage::{Outcome, Span};
use serde_json::json;

use crate::{alerts::*, rig::*, script::*};

#[tokio::test]
async fn a_parent_takes_the_verdict_of_its_child_and_joins_its_incident() {
    let (rig, server, _) = watched("").await;
    let (_, culprit) = rig.world().commit(PARSER);
    {
        let mut world = rig.world();
        let parent = world.start(0, 0);
        let child = world.fail(1, broken_parser());
        world.builds[child].reason = Reason::Triggered(parent);
        world.finish(parent, Trouble { lines: Vec::new(), ..broken_parser() }.shared());
    }
    server.settle().await;
    let incident = server.incident().await;
    assert_eq!((&incident["builders"], &incident["suspects"]), (&json!(["b", "a"]), &json!([culprit])));
    assert_eq!(server.builder("a").await["cause"], "commit");
}

#[tokio::test]
async fn the_child_of_a_side_build_is_a_side_build() {
    let (rig, server, receiver) = watched("").await;
    {
        let mut world = rig.world();
        let parent = world.start(0, 0);
        world.builds[parent].reason = Reason::Try;
        let child = world.fail(1, broken_parser());
        world.builds[child].reason = Reason::Triggered(parent);
        world.finish(parent, None);
    }
    assert_eq!(receiver.heard(&server).await, NOTHING);
    assert_eq!(server.builder("b").await["state"], "passing");
}

#[tokio::test]
async fn builds_that_a_shutdown_ended_count_against_no_worker() {
    let (rig, server, receiver) = watched("").await;
    for builder in [0, 1, 2, 0] {
        let mut world = rig.world();
        let build = world.start(builder, builder);
        world.wait(Span::MINUTE);
        world.builds[build].ending = Some((world.now, Outcome::Retry));
        world.builds[build].summary = "retry (Master Shutdown)";
    }
    assert_eq!(receiver.heard(&server).await, NOTHING);
    assert!(server.list("failures").await.is_empty());
    let wall = server.page("/wall").await;
    assert!(wall.contains("The master of lab restarted") && !wall.contains("Lost connection"));
}

#[tokio::test]
async fn the_builders_of_a_stopped_master_are_offline_and_not_retired() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a", "b"]);
    rig.world().builders[1].is_on_stopped_master = true;
    let server = rig.serve().await;
    assert_eq!(server.builder("b").await["state"], "offline");
    assert!(server.page("/wall").await.contains("A master has stopped"));
}

#[tokio::test]
async fn a_red_builder_that_is_retired_leaves_the_wall_with_a_word() {
    let (rig, server, _) = watched("").await;
    rig.world().fail(0, Trouble::disk_full());
    server.settle().await;
    rig.world().builders[0].retired = true;
    rig.world().builders[1].retired = true;
    eventually("the line", async || server.page("/wall").await.contains("Retired while failing: a<").then_some(()))
        .await;
}

#[tokio::test]
async fn a_fleet_whose_workers_all_sleep_between_builds_is_not_offline_at_a_first_start() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a", "b"]);
    rig.world().workers.iter_mut().for_each(|worker| worker.connected = false);
    let server = rig.serve().await;
    assert!(server.list("builders").await.iter().all(|builder| builder["state"] == "passing"));
}

#[tokio::test]
async fn a_build_that_is_older_than_the_backfill_keeps_its_worker_busy() {
    let rig = Rig::new().await;
    {
        let mut world = rig.world();
        world.fleet(&["busy"]);
        let slow = world.add_builder("slow", &["shared"]);
        let waiting = world.add_builder("waiting", &["shared"]);
        world.pass(waiting);
        let worker = world.builders[slow].workers[0];
        world.start(slow, worker);
        world.builders[waiting].waiting = Some(world.now);
        (0..30).for_each(|_| _ = world.pass(0));
    }
    let server = rig.start(&["--backfill", "1h"]).await;
    server.settle().await;
    assert!(server.list("builders").await.iter().all(|builder| builder["state"] != "stalled"));
}

#[tokio::test]
async fn a_source_that_is_limited_to_some_builders_reads_no_logs_of_the_others() {
    let mut rig = Rig::new().await;
    rig.world().fleet(&["gpu-a", "gpu-cuda", "other"]);
    rig.world().fail(0, Trouble::disk_full());
    for _ in 0..100 {
        rig.world().fail(1, Trouble::no_network());
        rig.world().fail(2, Trouble::no_network());
    }
    rig.config = format!("[[source]]\nname = 'lab'\nurl = '{}'\nbuilders = ['gpu-*', '!*cuda']", rig.master.url());
    rig.sync().await;
    assert!(rig.master.traffic().requests < 60, "{}", rig.master.traffic().requests);
    let server = rig.serve().await;
    assert_eq!(server.list("builders").await.len(), 1);
    assert_eq!(server.incident().await["kind"], "disk");
}

#[tokio::test]
async fn backfill_reads_the_logs_of_a_team_first() {
    let mut rig = Rig::new().await;
    rig.config = "[[team]]\nname = 'ours'\nbuilders = ['ours']".to_owned();
    rig.world().fleet(&["ours", "theirs"]);
    for (builder, failures) in [(0, 5), (1, 300)] {
        (0..failures).for_each(|_| _ = rig.world().fail(builder, Trouble::no_network()));
        rig.world().pass(builder);
    }
    let server = rig.start(&["--request-rate", "100"]).await;
    let ours_are_read = async || {
        let failures = server.failures("ours").await;
        (failures.len() == 5 && failures.iter().all(|failure| failure["kind"] == "network")).then_some(())
    };
    eventually("the team's logs", ours_are_read).await;
    assert!(server.status().await["unread_logs"].as_u64().unwrap() > 100);
}
