//! Candidates and working, correcting the culprit, backtests, and the accuracy page.

use fleetwatch::simulator::Trouble;
use serde_json::{Value, json};

use crate::{actions::*, alerts::*, pages::text, rig::*, script::*};

#[tokio::test]
async fn candidates_and_the_working_are_shown_even_when_nobody_is_named() {
    let (rig, server, _receiver) = watched("").await;
    let commits = [PARSER, PARSER].map(|file| rig.world().commit(file).1);
    rig.world().fail(0, broken_parser());
    server.settle().await;
    for verdict in [server.incident().await, server.failures("a").await.remove(0)] {
        assert_eq!(verdict["suspects"], json!([]));
        for (candidate, commit) in verdict["candidates"].as_array().unwrap().iter().zip(&commits) {
            assert_eq!(candidate["revision"], *commit);
            assert!((0.4..0.5).contains(&candidate["probability"].as_f64().unwrap()), "{candidate}");
            assert!(candidate["reasons"].to_string().contains("which the failure names"));
        }
    }
    for path in ["/incidents/1", "/builders/lab/a/2"] {
        let page = text(&server.page(path).await);
        for expected in [&commits[1][..10], "So the chances are", "If a rebuild of the same revision passes"] {
            assert!(page.contains(expected), "{expected} in {page}");
        }
    }
}

#[tokio::test]
async fn a_culprit_is_corrected_and_the_correction_taken_back() {
    let (rig, server, _receiver) = watched("").await;
    let [named, real] = [PARSER, UNRELATED].map(|file| rig.world().commit(file).1);
    rig.world().fail(0, broken_parser());
    server.settle().await;
    for form in ["cause=commit&culprit=0000000".to_owned(), format!("cause=infra&culprit={real}")] {
        assert_eq!(post(&server, "/incidents/1/correct", &form, &[BEARER]).await.status(), 400);
    }
    post(&server, "/incidents/1/correct", &format!("cause=commit&culprit={}", &real[..8]), &[BEARER]).await;
    let incident = server.incident().await;
    assert_eq!(json!([incident["suspects"], incident["corrected"]]), json!([[real], true]));
    assert!(!incident.to_string().contains(&named[..10]));
    assert!(text(&server.page(&format!("/commits/{real}")).await).contains("Yes: "));
    assert!(text(&server.page("/accuracy").await).contains("A suspect, sure10100% of 1"));

    assert_eq!(post(&server, "/incidents/1/take-back", "", &[BEARER]).await.status(), 303);
    let incident = server.incident().await;
    assert_eq!(json!([incident["suspects"], incident["corrected"]]), json!([[named], false]));
    assert!(text(&server.page("/accuracy").await).contains("A suspect, sure1001–"));
}

#[tokio::test]
async fn accuracy_counts_only_what_was_said_before_the_ending_was_known() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a"]);
    let break_it = || {
        let (culprit, _) = rig.world().commit(PARSER);
        rig.world().fail(0, broken_parser());
        culprit
    };
    let mend = |culprit| {
        rig.world().revert(culprit);
        rig.world().pass(0);
    };
    mend(break_it());
    let culprit = break_it();
    let server = rig.serve().await;
    mend(culprit);
    server.settle().await;
    let page = text(&server.page("/accuracy").await);
    assert!(page.contains("A commit1100100% of 1") && page.contains("and 1 that fleetwatch first saw"), "{page}");
}

#[tokio::test]
async fn a_backtest_shows_what_a_rule_would_change_and_writes_nothing() {
    let (mut rig, mut server, _receiver) = watched("").await;
    rig.world().commit(PARSER);
    rig.world().fail(0, broken_parser());
    rig.world().fail(1, Trouble::disk_full());
    server.settle().await;
    post(&server, "/incidents/1/correct", "cause=commit", &[BEARER]).await;
    server.terminate().await;
    let backtest = async |rig: &Rig| -> Value {
        serde_json::from_slice(&run(rig.command(&["backtest", "--json"])).await.stdout).unwrap()
    };
    let same = backtest(&rig).await;
    assert_eq!(json!([same["failures"], same["changed"]]), json!([2, 0]));

    let before = rig.stored_history().await;
    rig.config += "\n[[rule]]\nname = 'careless'\nkind = 'device'\nphrases = ['undeclared identifier']";
    let result = backtest(&rig).await;
    let shift = &result["changes"][0];
    assert_eq!(json!([result["changed"], shift["from"]["cause"], shift["to"]["cause"]]), json!([1, "commit", "infra"]));
    assert_eq!(json!([shift["examples"][0]["builder"], shift["examples"][0]["rule"]]), json!(["a", "careless"]));
    assert_eq!(result["corrections"], json!({"incidents": 1, "agree_before": 1, "agree_after": 0}));
    assert_eq!(rig.stored_history().await, before);
}

#[tokio::test]
async fn was_it_me_clears_no_commit_that_no_builder_has_tried() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a"]);
    let (_, commit) = rig.world().commit(PARSER);
    rig.world().fail(0, Trouble::no_network());
    let server = rig.serve().await;
    let page = async || text(&server.page(&format!("/commits/{commit}")).await);
    assert!(page().await.contains("Too early to say: no builder has run its tests"));
    rig.world().pass(0);
    server.settle().await;
    assert!(page().await.contains("No: "));
}

#[tokio::test]
async fn was_it_me_clears_no_commit_before_a_failure_whose_start_is_not_held() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a"]);
    let (_, early) = rig.world().commit(PARSER);
    let new = rig.world().add_builder("new", &["new-worker"]);
    rig.world().fail(new, broken_parser());
    rig.world().wait(fleetwatch_triage::Span::hours(25));
    rig.world().fail(new, broken_parser());
    let (_, late) = rig.world().commit(UNRELATED);
    rig.world().fail(new, broken_parser());
    rig.world().pass(0);
    let server = rig.serve().await;
    for (commit, answer) in [(early, "too-early"), (late, "no")] {
        assert_eq!(server.json(&format!("/api/v1/commits/{commit}")).await["answer"], answer);
    }
}

#[tokio::test]
async fn a_commit_in_doubt_is_shown_a_failure_whose_own_range_has_it() {
    let rig = Rig::new().await;
    rig.world().fleet(&["quick", "slow"]);
    let (_, in_doubt) = rig.world().commit(PARSER);
    rig.world().pass(0);
    rig.world().land("Speed up the parser", "", vec![PARSER.to_owned()]);
    rig.world().fail(0, Trouble::tests(&["LLVM :: Parse/x.s"]));
    rig.world().fail(1, broken_parser());
    let server = rig.serve().await;
    assert_eq!(server.incident().await["builders"], json!(["quick", "slow"]));
    let reply = server.json(&format!("/api/v1/commits/{in_doubt}")).await["reply"].to_string();
    assert!(reply.contains("build 2 on slow may or may not come from this commit"), "{reply}");
}
