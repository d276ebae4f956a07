//! A test's page, its record and its issue.

use fleetwatch::simulator::Trouble;
use fleetwatch_triage::Span;
use serde_json::json;

use crate::{actions::*, alerts::*, pages::text, rig::*, script::*};

const RACY: &str = "LLVM :: IR/racy.ll";
const PATH: &str = "tests/LLVM%20%3A%3A%20IR%2Fracy.ll";
const ISSUE: &str = "https://git.example.org/llvm-project/issues/7";

#[tokio::test]
async fn a_test_goes_from_new_to_flaky_to_broken_and_its_flakes_issue_does_not_excuse_a_breakage() {
    let (rig, server, receiver) = watched("").await;
    let state = async || {
        server.settle().await;
        server.json(&format!("/api/v1/{PATH}")).await["state"].clone()
    };
    rig.world().commit(UNRELATED);
    rig.world().fail(0, Trouble::tests(&[RACY]));
    assert_eq!(state().await, "new");
    rig.world().pass(0);
    assert_eq!(state().await, "flaky");
    assert!(server.page("/flakes").await.contains(PATH));
    for (url, status) in [("javascript:void(0)", 400), (ISSUE, 303)] {
        let form = serde_urlencoded::to_string([("test", RACY), ("url", url)]).unwrap();
        assert_eq!(post(&server, "/test-issues", &form, &[BEARER]).await.status(), status);
    }

    let (_, culprit) = rig.world().commit("llvm/test/IR/racy.ll");
    (0..3).for_each(|builder| _ = rig.world().fail(builder, Trouble::tests(&[RACY])));
    assert_eq!(state().await, "broken");
    let page = text(&server.page(&format!("/{PATH}")).await);
    for part in ["4 failures on 3 builders", ISSUE, &culprit[..10], "CHECK: expected string not found"] {
        assert!(page.contains(part), "{part} in {page}");
    }
    assert!(receiver.wait_for(1).await[0].body["data"]["issue"].is_null());
    let reply = async || server.json(&format!("/api/v1/commits/{culprit}")).await["reply"].to_string();
    assert!(!reply().await.contains(ISSUE));

    let form = serde_urlencoded::to_string([("test", RACY), ("url", ISSUE)]).unwrap();
    post(&server, "/test-issues", &form, &[BEARER]).await;
    server.settle().await;
    assert!(reply().await.contains(ISSUE), "an issue that is tied during a breakage is about it");
}

#[tokio::test]
async fn a_tests_record_outlasts_memory_and_a_long_quiet_lets_its_issue_close() {
    let mut rig = Rig::new().await;
    rig.config = "write_token = 'the-write-token'\nbackfill = '60d'".to_owned();
    rig.world().wait(Span::days(-40));
    rig.world().fleet(&["a"]);
    rig.world().fail(0, Trouble::tests(&[RACY, "LLVM :: other.ll"]));
    for _ in 0..40 {
        rig.world().wait(Span::DAY);
        rig.world().pass(0);
    }
    let server = rig.serve().await;
    let first = server.json("/api/v1/tests?limit=1").await;
    let second = server.json(first["next"].as_str().unwrap()).await;
    let rows = [&first["tests"][0], &second["tests"][0]].map(|test| json!([test["state"], test["failures"]]));
    assert!(rows == [json!(["quiet", 1]), json!(["quiet", 1])] && second["next"].is_null());
    let form = serde_urlencoded::to_string([("test", RACY), ("url", ISSUE)]).unwrap();
    post(&server, "/test-issues", &form, &[BEARER]).await;
    assert!(server.page(&format!("/{PATH}")).await.contains("the issue can be closed"));
}
