//! Fetching logs: which are read, how much of them, and what happens when they are slow or refused.

use std::time::Duration;

use fleetwatch::simulator::{Master, Mischief, Trouble};
use serde_json::{Value, json};

use crate::{receiver::*, rig::*, script::*};

const TEST: &str = "LLVM :: MC/x.s";
const NOISE: &str = "rsync: failed to connect to cache.example.org: Connection refused (111)";

fn long_test_log(tests: &[&str]) -> Trouble {
    Trouble { before: 40_000, after: 70_000, ..Trouble::tests(tests) }
}

fn lines_fetched(master: &Master) -> u64 {
    let requests = master.take_requests().into_iter().filter(|request| request.path.contains("/contents"));
    requests.map(|request| request.path.rsplit_once("limit=").unwrap().1.parse::<u64>().unwrap()).sum()
}

#[tokio::test]
async fn twenty_long_reds_cost_a_fraction_of_their_lines_and_the_first_shows_its_output() {
    let annotated = Trouble {
        before: 30_000,
        after: 80_000,
        ..Trouble::printing(&format!(
            "@@@BUILD_STEP check@@@\n{}\nFailed Tests (1):\n  {TEST}\n@@@STEP_FAILURE@@@\n@@@BUILD_STEP next@@@\nninja: not found",
            Trouble::tests(&[TEST]).lines.join("\n")
        ))
    };
    for trouble in [long_test_log(&[TEST]), Trouble { has_test_log: true, ..long_test_log(&[TEST]) }, annotated] {
        let rig = Rig::new().await;
        rig.world().fleet(&["a"]);
        for _ in 0..20 {
            rig.world().commit(UNRELATED);
            rig.world().fail(0, trouble.clone());
        }
        rig.sync().await;
        let share = lines_fetched(&rig.master) as f64 / (20 * trouble.line_count()) as f64;
        assert!(share <= 0.15, "{share}");
        let server = rig.serve().await;
        let incident = server.incident().await;
        assert_eq!(json!([incident["title"], incident["failures"]]), json!([format!("{TEST} fails"), 20]));
        assert!(server.page("/builders/lab/a/2").await.contains("CHECK: expected string not found"));
    }
}

#[tokio::test]
async fn a_new_failures_output_is_found_without_fetching_the_tests_that_passed() {
    for before in [0, 3, 17_001, 55_000, 109_000] {
        let rig = Rig::new().await;
        rig.world().fleet(&["a"]);
        let trouble = Trouble { before, after: 110_000 - before, ..Trouble::tests(&[TEST, "Clang :: Sema/new.c"]) };
        rig.world().fail(0, trouble.clone());
        rig.sync().await;
        let fetched = lines_fetched(&rig.master);
        assert!(fetched < 8000, "{fetched} lines, with the failure after {before}");
        let page = rig.serve().await.page("/builders/lab/a/2").await;
        assert!(page.contains("test/MC/x.s:18:10: error") && page.contains("test/Sema/new.c:18:10: error"), "{before}");
    }
}

#[tokio::test]
async fn machine_trouble_among_passing_tests_is_not_skipped() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a"]);
    rig.world().fail(0, Trouble { before: 61_234, after: 40_000, ..Trouble::no_gpu() });
    assert_eq!(rig.serve().await.failures("a").await[0]["kind"], "device");
}

#[tokio::test]
async fn a_new_failure_among_old_ones_shows_its_output() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a"]);
    for tests in [&[TEST][..], &[TEST], &[TEST, "Clang :: Sema/new.c"], &[TEST, "Clang :: Sema/new.c"]] {
        rig.world().commit(UNRELATED);
        rig.world().fail(0, long_test_log(tests));
    }
    let server = rig.serve().await;
    assert!(server.page("/builders/lab/a/3").await.contains("Only part of this long log"));
    assert!(server.page("/builders/lab/a/4").await.contains("test/Sema/new.c:18:10: error"));
}

#[tokio::test]
async fn slow_logs_hold_up_no_poll() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a", "b", "c", "d", "e", "f"]);
    let server = rig.serve().await;
    // Only a long log has such a middle, and no test lasts as long as it takes to come.
    rig.master.misbehave("offset=450", Mischief::Delay(Duration::from_secs(80)));
    {
        let mut world = rig.world();
        for builder in 0..5 {
            world.fail(builder, Trouble { before: 450_000, after: 450_000, ..broken_parser() });
        }
        world.fail(5, Trouble::disk_full());
    }
    let goal = server.status().await["polls"].as_u64().unwrap() + 5;
    eventually("five polls", async || (server.status().await["polls"].as_u64() >= Some(goal)).then_some(())).await;
    assert!(server.list("builders").await.iter().all(|builder| builder["state"] == "failing"));
    assert_eq!(
        json!([server.builder("a").await["cause"], server.builder("f").await["cause"]]),
        json!(["unknown", "infra"])
    );
}

#[tokio::test]
async fn failures_with_unreadable_logs_are_undecided_and_announced_until_the_logs_come() {
    for (on, status) in [("/contents", 403), ("/logs", 500), ("/steps", 403)] {
        let mut rig = Rig::new().await;
        let receiver = Receiver::start(ChatService::Json).await;
        rig.config = receiver.config("all", "");
        rig.world().fleet(&["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"]);
        let server = rig.serve().await;
        rig.master.misbehave(on, Mischief::Refuse(status, None));
        rig.world().commit(PARSER);
        (0..10).for_each(|builder| _ = rig.world().fail(builder, Trouble::disk_full()));
        let all_known = async || server.list("incidents").await.pop().filter(|incident| incident["failures"] == 10);
        let incident = eventually("the incident", all_known).await;
        assert_eq!(json!([incident["cause"], incident["suspects"]]), json!(["unknown", []]));
        assert!(server.list("failures").await.iter().all(|failure| failure["cause"] == "unknown"));
        assert_eq!(receiver.wait_for(1).await[0].body["type"], "incident.opened");
        let error = server.status().await["log_error"].to_string();
        assert!(error.contains("10 failed builds are unreadable") && error.contains(&status.to_string()), "{error}");
        for path in ["/", "/wall", "/builders/lab/a/2"] {
            assert!(server.page(path).await.contains("are unreadable"), "{path}");
        }

        rig.master.behave();
        let all_read = async || server.list("failures").await.iter().all(|row| row["kind"] == "disk").then_some(());
        eventually("the logs", all_read).await;
        // Failures come from the database, which is ahead of the snapshot.
        server.settle().await;
        assert_eq!(server.status().await["log_error"], Value::Null);
        assert!(server.list("incidents").await.iter().all(|incident| incident["cause"] == "infra"));
    }
}

#[tokio::test]
async fn a_pass_is_asked_about_a_doubtful_line_once_and_the_answer_outlasts_new_rules() {
    let mut rig = Rig::new().await;
    rig.world().usual_output = Trouble::printing(&format!("{NOISE}\nThe bundle is complete")).shared();
    rig.world().fleet(&["usual", "new", "certain"]);
    rig.world().commit(PARSER);
    for _ in 0..3 {
        rig.world().fail(0, Trouble::printing(&format!("{NOISE}\nThe bundle lacks a header")));
    }
    rig.world().fail(1, Trouble::printing("scp: connect to host board: No route to host\nThe bundle was not sent"));
    rig.world().fail(2, Trouble::disk_full());
    rig.sync().await;
    // The passes are builds 1 to 3, and the logs of their build steps are 11, 19 and 27.
    let requests = rig.master.take_requests();
    let fetches = |log| requests.iter().filter(|request| request.path.starts_with(&format!("logs/{log}/"))).count();
    assert_eq!([11, 19, 27].map(fetches), [1, 1, 0]);

    rig.config = "[[rule]]\nname = 'board'\nkind = 'device'\nphrases = ['board is gone']".to_owned();
    let server = rig.serve().await;
    let usual = server.failures("usual").await;
    assert!(
        usual.iter().all(|failure| failure["kind"] != "network" && failure["error"] == "The bundle lacks a header")
    );
    let new = &server.failures("new").await[0];
    assert_eq!(json!([new["cause"], new["confidence"]]), json!(["infra", "medium"]));
}

#[tokio::test]
async fn a_red_step_that_the_summary_does_not_quote_is_not_the_cause() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a"]);
    let (_, culprit) = rig.world().commit(PARSER);
    rig.world().fail(0, broken_parser());
    rig.master.misbehave(
        "",
        Mischief::Edit(|reply| {
            for step in reply.get_mut("steps").and_then(Value::as_array_mut).into_iter().flatten() {
                step["state_string"] = json!(format!("{} (failure)", step["name"].as_str().unwrap()));
                if step["name"] == "checkout" && step["buildid"] == 2 {
                    step["results"] = json!(2);
                }
            }
            for build in reply.get_mut("builds").and_then(Value::as_array_mut).into_iter().flatten() {
                build["state_string"] = json!("failed build (failure)");
            }
        }),
    );
    let server = rig.serve().await;
    assert_eq!(server.incident().await["suspects"], json!([culprit]));
    assert!(server.page("/builders/lab/a/2").await.contains("failed, tolerated"));
}

#[tokio::test]
async fn a_second_failure_in_the_middle_of_a_log_that_is_red_already_is_found() {
    let (rig, server, _) = crate::alerts::watched("").await;
    let old = Trouble::tests(&[TEST]);
    let earlier_run =
        Trouble::tests(&["Clang :: Sema/new.c"]).lines.join("\n") + "\nFailed Tests (1):\n  Clang :: Sema/new.c";
    let passes = (1..9000)
        .map(|number| format!("PASS: LLVM :: t/{number}.ll ({number} of 9000)"))
        .collect::<Vec<_>>()
        .join("\n");
    for middle in ["", &earlier_run] {
        rig.world().commit(UNRELATED);
        let log = format!("{passes}\n{middle}\n{passes}\n{}\nFailed Tests (1):\n  {TEST}", old.lines.join("\n"));
        rig.world().fail(0, Trouble::printing(&log));
        server.settle().await;
    }
    assert_eq!(server.list("tests").await.len(), 2);
}
