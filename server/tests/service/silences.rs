//! What a silence covers, and what chat hears when people silence, correct and release.

use fleetwatch::simulator::Trouble;

use crate::{alerts::*, receiver::*, rig::*, script::*};

/// The types of the messages so far, without `incident.`.
async fn events(receiver: &Receiver, server: &Server) -> Vec<String> {
    let heard = receiver.heard(server).await;
    heard.iter().map(|gist| gist.split(' ').next().unwrap().replace("incident.", "")).collect()
}

#[tokio::test]
async fn a_silence_for_one_worker_does_not_cover_the_outage_that_it_grows_into() {
    let (rig, server, receiver) = watched("").await;
    rig.world().fail(0, Trouble::no_network());
    assert_eq!(events(&receiver, &server).await, ["opened"]);
    server.send("/incidents/1/silence", "length=7d").await;
    (0..3).for_each(|builder| _ = rig.world().fail(builder, Trouble::no_network()));
    assert_eq!(events(&receiver, &server).await, ["opened", "updated"]);
    assert_eq!(receiver.posts()[1].body["data"]["builders"].as_array().unwrap().len(), 3);
}

#[tokio::test]
async fn a_short_silence_leaves_a_long_one_and_the_end_of_the_last_is_told_once() {
    let (rig, server, receiver) = watched("").await;
    rig.world().fail(0, Trouble::disk_full());
    server.settle().await;
    for length in ["30d", "1h"] {
        server.send("/silences", &format!("target=builder:lab/a&length={length}")).await;
    }
    let (status, reason) = server.send("/incidents/1/silence", "length=0s").await;
    assert!(status == 409 && reason.contains("builder:lab/a"), "{reason}");
    let silences = server.list("silences").await;
    for (silence, expected) in silences.iter().zip([&["opened"][..], &["opened", "reminder"]]) {
        server.settle().await;
        assert_eq!(server.send(&format!("/silences/{}/end", silence["id"]), "").await.0, 303);
        assert_eq!(events(&receiver, &server).await, expected);
    }
    assert_eq!(server.send(&format!("/silences/{}/end", silences[1]["id"]), "").await.0, 409);
}

#[tokio::test]
async fn a_silenced_workers_failure_that_no_commit_surely_explains_stays_quiet() {
    let (rig, server, receiver) = watched("").await;
    server.send("/silences", "target=worker:lab/a-worker&length=1d").await;
    for _ in 0..3 {
        rig.world().commit(UNRELATED);
        rig.world().commit(UNRELATED);
        rig.world().fail(0, Trouble::tests(&["LLVM :: a.ll"]));
    }
    assert_eq!(receiver.heard(&server).await, NOTHING);
}

#[tokio::test]
async fn chat_follows_each_correction_and_release_even_after_the_all_clear() {
    let (rig, server, receiver) = watched("burst = 20").await;
    let (culprit, _) = rig.world().commit(PARSER);
    let (_, other) = rig.world().commit(UNRELATED);
    rig.world().fail(0, broken_parser());
    let (_, later) = rig.world().commit(UNRELATED);
    let mut expected = vec!["opened"];
    assert_eq!(events(&receiver, &server).await, expected);
    assert_eq!(server.send("/incidents/1/correct", &format!("cause=commit&culprit={later}")).await.0, 400);
    let correction = format!("cause=commit&culprit={other}");
    let corrections = [("correct", correction.as_str(), "updated"), ("take-back", "", "updated")].repeat(4);
    for (action, form, event) in
        corrections.into_iter().chain([("claim", "name=x", "claimed"), ("release", "name=x", "released")])
    {
        server.send(&format!("/incidents/1/{action}"), form).await;
        expected.push(event);
        assert_eq!(events(&receiver, &server).await, expected);
    }
    rig.world().revert(culprit);
    rig.world().pass(0);
    receiver.heard(&server).await;
    server.send("/incidents/1/correct", "cause=infra").await;
    assert_eq!(events(&receiver, &server).await[expected.len()..], ["resolved", "updated"]);
    assert_eq!(receiver.posts().pop().unwrap().body["data"]["suspects"], serde_json::json!([]));
}
