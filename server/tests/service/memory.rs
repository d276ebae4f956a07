//! What is remembered of an incident: its timeline, who did what, its silences and its issue.

use fleetwatch::simulator::Trouble;
use fleetwatch_triage::Span;

use crate::{actions::*, alerts::*, rig::*, script::*};

/// Each entry as "who: what (note)".
async fn timeline(server: &Server, id: u32) -> Vec<String> {
    let incident = server.json(&format!("/api/v1/incidents/{id}")).await;
    let line = |entry: &serde_json::Value| {
        let text = |field: &str| entry[field].as_str().unwrap_or("fleetwatch");
        format!("{}: {} ({})", text("by"), text("what"), text("note")).replace(" ()", "")
    };
    incident["timeline"].as_array().unwrap().iter().map(line).collect()
}

#[tokio::test]
async fn a_timeline_keeps_every_verdict_message_and_word_in_order_across_a_restart() {
    let (rig, server, receiver) = watched("").await;
    rig.world().fail(0, Trouble::disk_full());
    receiver.heard(&server).await;
    for (action, form, status) in [
        ("silence", "by=early&length=4h&reason=known", 303),
        ("claim", "name=early&note=on+it", 303),
        ("release", "name=late", 409),
        ("release", "", 409),
        ("note", "name=late&note=see+https://example.org/a?b=1.", 303),
        ("note", "name=late&note=+", 400),
        ("release", "name=early", 303),
        ("silence", "length=0s", 303),
    ] {
        assert_eq!(post(&server, &format!("/incidents/1/{action}"), form, &[BEARER]).await.status(), status, "{form}");
        receiver.heard(&server).await;
    }
    rig.world().pass(0);
    receiver.heard(&server).await;
    post(&server, "/incidents/1/correct", "name=late&cause=flaky&note=a+race", &[BEARER]).await;
    receiver.heard(&server).await;
    drop(server);
    let server = rig.serve().await;
    let expected = [
        "fleetwatch: Verdict: broken by infrastructure",
        "fleetwatch: Message to hook, delivered: Infra: Disk trouble on a-worker",
        "early: Set a silence of 4 h (known)",
        "early: Claimed it (on it)",
        "late: Note (see https://example.org/a?b=1.)",
        "early: Released the claim",
        "someone unnamed: Ended a silence",
        "fleetwatch: Message to hook, delivered: Still open, infra: Disk trouble on a-worker",
        "fleetwatch: Recovered",
        "fleetwatch: Message to hook, delivered: Resolved: Disk trouble on a-worker, after 10 min",
        "late: Corrected it: hit by a flake (a race)",
        "fleetwatch: Message to hook, delivered: Correction, flaky: Disk trouble in step build",
    ];
    assert_eq!(timeline(&server, 1).await, expected);
    assert!(server.page("/incidents/1").await.contains(r#"href="https://example.org/a?b=1""#));
}

#[tokio::test]
async fn a_name_comes_from_a_proxys_header_only_where_that_is_configured() {
    for (setting, name) in [("", "typed"), ("name_header = 'X-Forwarded-User'\n", "on-call")] {
        let mut rig = Rig::new().await;
        rig.config = format!("{setting}write_token = 'the-write-token'");
        rig.world().fleet(&["a"]);
        rig.world().fail(0, Trouble::disk_full());
        let server = rig.serve().await;
        let header = ("x-forwarded-user", "on-call@example.org");
        assert_eq!(post(&server, "/incidents/1/claim", "name=typed", &[header]).await.status(), 403);
        post(&server, "/incidents/1/claim", "name=typed", &[BEARER, header]).await;
        assert_eq!(server.incident().await["claim"]["name"], name);
    }
}

#[tokio::test]
async fn a_silenced_test_raises_no_alert_unless_another_fails_with_it_and_the_wall_says_why() {
    let (rig, server, receiver) = watched("").await;
    let racy = "LLVM :: IR/racy.ll";
    let other = "LLVM :: IR/other.ll";
    rig.world().fail(0, Trouble::tests(&[racy]));
    rig.world().pass(0);
    server.settle().await;
    let form = serde_urlencoded::to_string([
        ("target", &*format!("test:{racy}")),
        ("length", "1d"),
        ("reason", "being mended"),
    ]);
    assert_eq!(post(&server, "/silences", &form.unwrap(), &[BEARER]).await.status(), 303);
    assert_eq!(post(&server, "/silences", "target=test:none&length=1d", &[BEARER]).await.status(), 404);
    rig.world().commit("llvm/test/IR/racy.ll");
    (0..2).for_each(|builder| _ = rig.world().fail(builder, Trouble::tests(&[racy])));
    assert_eq!(receiver.heard(&server).await, NOTHING);
    for path in ["/wall", "/silences", "/tests/LLVM%20%3A%3A%20IR%2Fracy.ll"] {
        assert!(server.page(path).await.contains("being mended"), "{path}");
    }
    rig.world().fail(2, Trouble::tests(&[racy, other]));
    assert!(!receiver.heard(&server).await.is_empty());
}

#[tokio::test]
async fn a_channel_hears_of_a_claim_once_with_the_link_in_its_note() {
    let (rig, server, receiver) = watched("").await;
    rig.world().fail(0, Trouble::disk_full());
    receiver.heard(&server).await;
    post(&server, "/incidents/1/claim", "name=on-call&note=see+(https://example.org/t/7)", &[BEARER]).await;
    receiver.wait_for(2).await;
    assert_eq!(receiver.heard(&server).await, [DISK_OPENED, DISK_CLAIMED]);
    let message = rig.select("SELECT message FROM outbox ORDER BY id").await.remove(1);
    assert!(message.contains(r#"["Link in the note","https://example.org/t/7"]"#), "{message}");
}

#[tokio::test]
async fn an_incidents_issue_passes_to_the_same_fault_on_the_same_machine_and_to_no_other() {
    let (rig, server, receiver) = watched("").await;
    let issue = "https://git.example.org/llvm-project/issues/8";
    rig.world().fail(0, Trouble::disk_full());
    server.settle().await;
    assert!(server.page("/incidents/1").await.contains("/issues/new?title=Disk+trouble+on+a-worker"));
    assert_eq!(post(&server, "/incidents/1/issue", "url=javascript:void(0)", &[BEARER]).await.status(), 400);
    assert_eq!(post(&server, "/incidents/1/issue", &format!("url={issue}"), &[BEARER]).await.status(), 303);
    rig.world().pass(0);
    rig.world().wait(Span::days(3));
    let (_, innocent) = rig.world().commit(UNRELATED);
    rig.world().fail(0, Trouble::disk_full());
    rig.world().fail(1, Trouble::no_gpu());
    rig.world().wait(Span::days(1));
    rig.world().fail(2, Trouble::disk_full());
    receiver.heard(&server).await;
    let issues = async || server.list("incidents").await.iter().map(|one| one["issue"] == issue).collect::<Vec<_>>();
    assert_eq!(issues().await, [false, false, true, true], "newest first");
    assert!(receiver.posts().iter().any(|post| post.body["data"]["id"] == 2 && post.body["data"]["issue"] == issue));
    assert!(server.page(&format!("/commits/{innocent}?about=lab/a/4")).await.contains("known issue"));
    post(&server, "/incidents/2/issue", "url=", &[BEARER]).await;
    assert_eq!(issues().await, [false, false, false, true]);
}
