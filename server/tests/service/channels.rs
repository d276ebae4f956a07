//! What a channel hears on a bad day: after an outage of its own, in a flood, and when nothing was fixed.

use fleetwatch::simulator::Trouble;
use fleetwatch_triage::Span;
use serde_json::json;

use crate::{actions::*, alerts::*, pages::text, receiver::*, rig::*, script::*};

async fn until_shown(server: &Server, path: &str, expected: &str) -> String {
    eventually(expected, async || Some(server.page(path).await).filter(|page| page.contains(expected))).await
}

#[tokio::test]
async fn a_webhook_that_answers_again_is_told_only_what_is_still_true() {
    let (rig, mut server, receiver) = watched("").await;
    receiver.refuse(Some((404, None)));
    rig.world().fail(0, Trouble::disk_full());
    until_shown(&server, "/wall", "Alerts are not reaching the webhook hook").await;
    rig.world().fail(1, Trouble::no_gpu());
    rig.world().pass(0);
    let page = until_shown(&server, "/alerts", ">Held<").await;
    assert!(page.contains("Failing") && page.contains(r#"href="/incidents/1""#));
    until_shown(&server, "/alerts", r#"href="/incidents/2""#).await;
    server.terminate().await;
    rig.select("UPDATE outbox SET due_at = due_at + 9999 RETURNING state").await;
    receiver.refuse(None);
    let server = rig.serve().await;
    until_shown(&server, "/alerts", ">Delivered<").await;
    assert_eq!(receiver.heard(&server).await, ["incident.opened Device trouble on b-worker"]);
}

#[tokio::test]
async fn nothing_follows_a_refused_opening_until_a_retry_delivers_it() {
    let (rig, server, receiver) = watched("remind_every = '1s'").await;
    receiver.refuse(Some((400, None)));
    rig.world().fail(0, Trouble::disk_full());
    receiver.wait_for(1).await;
    receiver.refuse(None);
    tokio::time::sleep(std::time::Duration::from_secs(3)).await;
    assert_eq!(receiver.heard(&server).await, NOTHING);
    assert_eq!(post(&server, "/alerts/retry", "webhook=hook", &[BEARER]).await.status(), 303);
    let types: Vec<_> = receiver.wait_for(3).await.iter().map(|post| post.body["type"].clone()).collect();
    assert_eq!(types[1..3], ["incident.opened", "incident.reminder"]);
    assert!(server.page("/alerts?before=1").await.contains("Nothing has been sent"));
}

#[tokio::test]
async fn a_renamed_webhook_hears_the_end_of_what_it_was_told() {
    let (mut rig, mut server, receiver) = watched("").await;
    rig.world().fail(0, Trouble::disk_full());
    receiver.heard(&server).await;
    server.terminate().await;
    rig.config = receiver.config("renamed", "");
    rig.world().pass(0);
    assert_eq!(receiver.heard(&rig.serve().await).await, [DISK_OPENED, DISK_RESOLVED]);
}

#[tokio::test]
async fn what_breaks_while_the_rules_are_being_edited_is_announced() {
    let (mut rig, mut server, receiver) = watched("").await;
    server.terminate().await;
    rig.world().fail(0, Trouble::disk_full());
    rig.config += "[[rule]]\nname = 'mine'\nkind = 'device'\nphrases = ['no board']";
    assert_eq!(receiver.heard(&rig.serve().await).await, [DISK_OPENED]);
}

#[tokio::test]
async fn a_teams_messages_begin_count_and_end_with_its_own_builders() {
    let (rig, server, receiver) = watched("builders = ['c']").await;
    let (culprit, _) = rig.world().commit(PARSER);
    (0..3).for_each(|builder| _ = rig.world().fail(builder, broken_parser()));
    receiver.heard(&server).await;
    let data = &receiver.posts()[0].body["data"];
    assert_eq!(json!([data["builders"], data["workers"], data["failures"]]), json!([["c"], ["c-worker"], 1]));
    let message = rig.select("SELECT message FROM outbox").await.remove(0);
    assert!(message.contains(r#"["Builders","c"]"#) && message.contains("/builders/lab/c/2#log"), "{message}");
    rig.world().revert(culprit);
    rig.world().pass(2);
    assert_eq!(receiver.heard(&server).await[1], "incident.resolved Compile error in Parser.cpp");
    assert!(server.incident().await["resolved_at"].is_null());
}

#[tokio::test]
async fn past_a_handful_the_rest_come_as_one_summary() {
    let mut rig = Rig::new().await;
    let receiver = Receiver::start(ChatService::Json).await;
    rig.config = receiver.config("hook", "");
    let names: Vec<_> = (0..30).map(|number| format!("b{number}")).collect();
    rig.world().fleet(&names.iter().map(String::as_str).collect::<Vec<_>>());
    let mut server = rig.serve().await;
    receiver.heard(&server).await;
    server.terminate().await;
    for builder in 0..30 {
        let file = format!("llvm/lib/IR/{}.cpp", "X".repeat(builder + 1));
        rig.world().commit(&file);
        rig.world().fail(builder, Trouble::compile(&file, &"y".repeat(builder + 1)));
    }
    let server = rig.serve().await;
    let summary = receiver.wait_for(6).await.remove(5).body;
    assert_eq!(json!([summary["type"], summary["data"]["count"]]), json!(["incident.summary", 25]));
    assert_eq!(receiver.heard(&server).await.len(), 6);
}

#[tokio::test]
async fn a_worker_that_never_comes_back_is_given_up_and_not_resolved() {
    let mut rig = Rig::new().await;
    let receiver = Receiver::start(ChatService::Json).await;
    rig.config = receiver.config("hook", "grace = '0s'");
    rig.world().wait(Span::days(-20));
    rig.world().fleet(&["a", "b"]);
    let server = rig.serve().await;
    receiver.heard(&server).await;
    rig.world().workers[0].connected = false;
    receiver.wait_for(1).await;
    rig.world().wait(Span::days(15));
    rig.world().pass(1);
    assert_eq!(receiver.heard(&server).await[1..], ["incident.closed a-worker is offline"]);
    assert_eq!(server.incident().await["closed_as"], "abandoned");
}

#[tokio::test]
async fn an_error_that_failed_checkouts_hide_is_resolved_only_by_a_build_that_gets_past_it() {
    let (rig, server, receiver) = watched("causes = ['commit']").await;
    rig.world().commit(PARSER);
    rig.world().fail(0, broken_parser());
    for _ in 0..3 {
        receiver.heard(&server).await;
        rig.world().wait(Span::hours(11));
        rig.world().fail(0, Trouble::no_network());
    }
    assert_eq!(receiver.heard(&server).await[1..], ["incident.closed Compile error in Parser.cpp"]);
    let page = text(&server.page("/incidents/1").await);
    assert!(page.contains("It may not be fixed") && !page.contains("Resolved"));
    rig.world().commit(PARSER);
    rig.world().pass(0);
    server.settle().await;
    assert!(server.json("/api/v1/incidents/1").await["closed_as"].is_null());
}

#[tokio::test]
async fn links_that_nobody_could_open_are_refused_and_discord_gets_none_that_it_rejects() {
    let mut rig = Rig::on_sqlite().await;
    rig.config = Receiver::start(ChatService::Discord).await.config("hook", "");
    assert!(stderr(&run(rig.command(&["check", "--listen", "0.0.0.0:0"])).await).contains("set public_url"));
    for (public_url, has_url) in [("http://fleetwatch:3000", false), ("https://fleet.example.org", true)] {
        let output = run(rig.command(&["alerts", "test", "hook", "--dry-run", "--public-url", public_url])).await;
        let payload: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(payload["embeds"][0].get("url").is_some(), has_url);
    }
}
