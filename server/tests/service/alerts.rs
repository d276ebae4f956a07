//! Who is told what, and when.

use std::time::{Duration, Instant};

use fleetwatch::simulator::Trouble;
use fleetwatch_triage::Span;

use crate::{receiver::*, rig::*, script::*};

pub const DISK_OPENED: &str = "incident.opened Disk trouble on a-worker";
pub const DISK_CLAIMED: &str = "incident.claimed Disk trouble on a-worker";
pub const DISK_RESOLVED: &str = "incident.resolved Disk trouble on a-worker";
pub const NOTHING: [&str; 0] = [];

/// Builders `a`, `b` and `c`, all green, and a `json` webhook with the settings `more`.
pub async fn watched(more: &str) -> (Rig, Server, Receiver) {
    let mut rig = Rig::new().await;
    let receiver = Receiver::start(ChatService::Json).await;
    rig.config = format!("write_token = 'the-write-token'\n{}", receiver.config("hook", more));
    rig.world().fleet(&["a", "b", "c"]);
    let server = rig.serve().await;
    assert_eq!(receiver.heard(&server).await, NOTHING);
    (rig, server, receiver)
}

#[tokio::test]
async fn an_incident_speaks_when_it_opens_changes_its_cause_and_resolves() {
    let (rig, server, receiver) = watched("").await;
    let (culprit, _) = rig.world().commit(PARSER);
    for builder in 0..3 {
        rig.world().fail(builder, Trouble::out_of_memory());
        receiver.heard(&server).await;
    }
    rig.world().revert(culprit);
    (0..3).for_each(|builder| _ = rig.world().pass(builder));
    let expected = [
        "incident.opened Out of memory on a-worker",
        "incident.updated Out of memory in step build",
        "incident.resolved Out of memory in step build",
    ];
    assert_eq!(receiver.heard(&server).await, expected);
}

#[tokio::test]
async fn the_wait_gathers_related_failures_and_swallows_what_mends_itself() {
    let (rig, server, receiver) = watched("wait = '4s'").await;
    rig.world().commit(PARSER);
    rig.world().fail(0, broken_parser());
    rig.world().fail(2, Trouble::disk_full());
    let broke = Instant::now();
    server.settle().await;
    rig.world().fail(1, broken_parser());
    rig.world().pass(2);
    let first = receiver.wait_for(1).await.remove(0);
    assert!(first.at - broke >= Duration::from_secs(3));
    assert_eq!(first.body["data"]["builders"], serde_json::json!(["a", "b"]));
    assert_eq!(receiver.heard(&server).await.len(), 1);
}

#[tokio::test]
async fn each_webhook_hears_only_of_its_own_builders_and_causes() {
    let mut rig = Rig::new().await;
    rig.config = "[[team]]\nname = 'gpu'\nbuilders = ['amdgpu-*']\n".to_owned();
    let routes = [
        ("teams = ['gpu']", vec!["Disk trouble on amdgpu-a-worker"]),
        ("families = ['clang']\ncauses = ['infra']", vec![]),
        ("builders = ['cl*']\nsources = ['lab']", vec!["Compile error in Parser.cpp"]),
        ("causes = ['Commit']", vec!["Compile error in Parser.cpp"]),
    ];
    let mut receivers = Vec::new();
    for (index, (route, _)) in routes.iter().enumerate() {
        receivers.push(Receiver::start(ChatService::Json).await);
        rig.config += &receivers[index].config(&format!("hook-{index}"), route);
    }
    rig.world().fleet(&["amdgpu-a", "clang-a"]);
    let server = rig.serve().await;
    server.settle().await;
    rig.world().commit(PARSER);
    rig.world().fail(0, Trouble::disk_full());
    rig.world().fail(1, broken_parser());
    for (receiver, (route, titles)) in receivers.iter().zip(routes) {
        assert_eq!(
            receiver.heard(&server).await,
            titles.iter().map(|title| format!("incident.opened {title}")).collect::<Vec<_>>(),
            "{route}"
        );
    }
}

#[tokio::test]
async fn flakes_and_a_single_lost_connection_alert_nobody_and_the_unknown_only_once_it_repeats() {
    let (rig, server, receiver) = watched("").await;
    let racy = || Some(Trouble::tests(&["LLVM :: racy.ll"]));
    for trouble in [
        racy(),
        None,
        None,
        racy(),
        None,
        Some(Trouble::lost_worker()),
        None,
        Some(Trouble::printing("it did not work")),
    ] {
        rig.world().commit(UNRELATED);
        rig.world().build_on(0, 0, trouble);
        assert_eq!(receiver.heard(&server).await, NOTHING);
    }
    rig.world().fail(0, Trouble::printing("it did not work"));
    assert_eq!(receiver.heard(&server).await, ["incident.opened Failure in step build"]);
}

#[tokio::test]
async fn a_flapping_builder_does_not_make_a_stream() {
    let (rig, server, receiver) = watched("").await;
    for index in 0..10 {
        rig.world().build_on(0, 0, (index % 2 == 0).then(Trouble::disk_full));
        receiver.heard(&server).await;
    }
    assert_eq!(
        receiver.heard(&server).await,
        [DISK_OPENED, DISK_RESOLVED, "incident.updated Disk trouble on a-worker"]
    );
    rig.world().wait(Span::DAY);
    rig.world().pass(0);
    assert_eq!(receiver.heard(&server).await[3..], [DISK_RESOLVED]);
}

#[tokio::test]
async fn an_offline_worker_alerts_once_for_all_its_builders_after_the_grace_period() {
    let (rig, server, receiver) = watched("grace = '3s'").await;
    let second = rig.world().add_builder("a2", &["a-worker"]);
    rig.world().pass(second);
    server.settle().await;
    rig.world().workers[0].connected = false;
    let left = Instant::now();
    let post = receiver.wait_for(1).await.remove(0);
    assert!(post.at - left >= Duration::from_secs(2));
    assert_eq!(post.body["data"]["builders"], serde_json::json!(["a", "a2"]));
    rig.world().workers[0].connected = true;
    assert_eq!(
        receiver.heard(&server).await,
        ["incident.opened a-worker is offline", "incident.resolved a-worker is offline"]
    );
}

#[tokio::test]
async fn an_unreachable_source_alerts_once_as_itself() {
    let (mut rig, server, receiver) = watched("grace = '0s'").await;
    rig.master.stop();
    receiver.wait_for(1).await;
    // A kill before the delivery is recorded would repeat it.
    server.outbox_emptied().await;
    drop(server);
    let server = rig.start(&[]).await;
    server.trouble().await;
    rig.master.resume().await.unwrap();
    assert_eq!(receiver.heard(&server).await, ["source.unreachable lab", "source.recovered lab"]);
}

#[tokio::test]
async fn backfill_sends_one_list_and_restarts_and_new_rules_send_nothing() {
    let mut rig = Rig::new().await;
    let receiver = Receiver::start(ChatService::Json).await;
    rig.config = receiver.config("hook", "grace = '0s'");
    rig.world().fleet(&["a", "b", "c", "gone"]);
    rig.world().workers[3].connected = false;
    rig.world().fail(1, Trouble::disk_full());
    (0..80).for_each(|_| _ = rig.world().pass(0));
    let newest = rig.world().add_builder("newest", &["newest-worker"]);
    rig.world().fail(newest, Trouble::no_gpu());
    let server = rig.serve().await;
    rig.world().fail(2, Trouble::printing("the licence daemon is sulking"));
    rig.world().fail(0, Trouble::disk_full());
    let expected = ["webhook.started 3 incidents open now", DISK_OPENED];
    assert_eq!(receiver.heard(&server).await, expected);
    drop(server);
    assert_eq!(receiver.heard(&rig.serve().await).await, expected);

    rig.config = format!(
        "disabled_rules = ['disk-full']\n{}[[rule]]\nname = 'sulk'\nkind = 'environment'\nphrases = ['sulking']",
        rig.config
    );
    let server = rig.serve().await;
    assert_eq!(server.builder("c").await["cause"], "infra");
    assert_ne!(server.failures("a").await[0]["kind"], "disk");
    assert_eq!(receiver.heard(&server).await, expected);
    // An all-clear is due only where the opening was sent, and c's was not.
    rig.world().pass(2);
    assert_eq!(receiver.heard(&server).await, expected);
}

#[tokio::test]
async fn reminders_repeat_while_an_incident_stays_open() {
    let (rig, _server, receiver) = watched("remind_every = '1s'").await;
    rig.world().fail(0, Trouble::disk_full());
    let types: Vec<_> = receiver.wait_for(3).await.iter().map(|post| post.body["type"].clone()).collect();
    assert_eq!(types[..3], ["incident.opened", "incident.reminder", "incident.reminder"]);
}

#[tokio::test]
async fn a_digest_comes_once_a_period_with_the_worst_flakes() {
    let (rig, server, receiver) = watched("digest = 'weekly'\ncauses = []").await;
    rig.world().fail(0, Trouble::tests(&["LLVM :: racy.ll"]));
    rig.world().pass(0);
    server.settle().await;
    drop(server);
    rig.select(r#"UPDATE alert_records SET detail = '{"sent":"2020-01-01T00:00:00Z"}' WHERE topic = '"digest"' RETURNING topic"#).await;
    assert_eq!(receiver.heard(&rig.serve().await).await, ["digest "]);
    let data = &receiver.posts()[0].body["data"];
    assert_eq!(
        serde_json::json!([data["health"]["builds"], data["flakes"][0]["name"]]),
        serde_json::json!([5, "LLVM :: racy.ll"])
    );
}
