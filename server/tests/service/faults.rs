//! Things going wrong, on the master's side and on ours: the degraded answer, and then the recovery.

use std::{process::Command, time::Duration};

use fleetwatch::simulator::{Mischief, Simulation, Trouble};
use fleetwatch_triage::Span;
use serde_json::{Value, json};
use sqlx::Executor;

use crate::{receiver::*, rig::*, script::*};

async fn running() -> (Rig, Simulation, Server) {
    let rig = Rig::new().await;
    let simulation = rig.simulate(4, 16, 1);
    let server = rig.serve().await;
    (rig, simulation, server)
}

fn let_hours_pass(rig: &Rig, simulation: &mut Simulation) {
    let mut world = rig.world();
    let until = world.now + Span::hours(6);
    simulation.run_until(&mut world, until);
}

async fn assert_stale_but_serving(server: &Server, cause: &str) {
    eventually(cause, async || server.trouble().await.contains(cause).then_some(())).await;
    for path in ["/", "/wall", "/builders/lab/sanitizer-windows", "/families/clang"] {
        let page = server.page(path).await;
        let has_data = page.contains(if path == "/wall" { "sanitizer-windows" } else { "<svg" });
        assert!(page.contains("Stale: lab") && page.contains("The data is ") && has_data, "{path}");
    }
}

async fn assert_recovered(mut rig: Rig, server: Server) {
    server.settle().await;
    assert_eq!(server.status().await["error"], Value::Null);
    assert!(!server.page("/wall").await.contains("Stale: lab"));
    drop(server);
    rig.sync().await;
    rig.assert_undisturbed().await;
}

#[tokio::test]
async fn a_master_that_refuses_or_garbles_its_replies() {
    let (rig, mut simulation, server) = running().await;
    for (on, mischief, cause) in [
        ("", Mischief::Refuse(403, None), "403"),
        ("workers", Mischief::Refuse(502, None), "502"),
        ("changes", Mischief::Html, "HTML"),
        ("property", Mischief::CutShort, "other than Buildbot's JSON"),
        ("workers", Mischief::Endless, "more than 64 MB"),
    ] {
        rig.master.misbehave(on, mischief);
        let_hours_pass(&rig, &mut simulation);
        assert_stale_but_serving(&server, cause).await;
        rig.master.behave();
        server.settle().await;
    }
    assert_recovered(rig, server).await;
}

#[tokio::test]
async fn a_master_that_goes_down_and_restarts() {
    let (mut rig, mut simulation, server) = running().await;
    rig.master.stop();
    let_hours_pass(&rig, &mut simulation);
    server.trouble().await;
    drop(server);
    let output = run(rig.command(&["sync"])).await;
    assert!(!output.status.success() && stderr(&output).contains("cannot sync lab"));
    let server = rig.start(&[]).await;
    assert_stale_but_serving(&server, "refused").await;
    rig.master.resume().await.unwrap();
    assert_recovered(rig, server).await;
}

#[tokio::test]
async fn an_empty_dashboard_whose_source_is_down_mentions_the_demo() {
    let mut rig = Rig::new().await;
    rig.master.stop();
    let server = rig.start(&[]).await;
    server.trouble().await;
    assert!(
        server.page("/").await.contains("fleetwatch demo")
            && server.page("/wall").await.contains("Not known: the data is stale")
    );
}

#[tokio::test]
async fn a_master_that_hangs_and_then_is_only_slow() {
    let (rig, mut simulation, server) = running().await;
    rig.master.misbehave("workers", Mischief::Delay(Duration::from_secs(34)));
    rig.master.take_requests();
    let_hours_pass(&rig, &mut simulation);
    eventually("the hang", async || {
        rig.master.take_requests().iter().any(|request| request.path == "workers").then_some(())
    })
    .await;
    rig.master.misbehave("", Mischief::Delay(Duration::from_millis(20)));
    assert_stale_but_serving(&server, "no poll has finished").await;
    assert_recovered(rig, server).await;
}

#[tokio::test]
async fn a_master_that_asks_for_a_pause_gets_it() {
    let (rig, _, server) = running().await;
    rig.master.misbehave("", Mischief::Refuse(429, Some(4)));
    assert_stale_but_serving(&server, "429").await;
    let refused = rig.master.take_requests().pop().unwrap();
    rig.master.behave();
    server.settle().await;
    assert!(rig.master.take_requests()[0].at - refused.at >= Duration::from_secs(4));
}

#[tokio::test]
async fn unknown_fields_nulls_and_odd_records_sink_nothing() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a", "b"]);
    let server = rig.serve().await;
    rig.master.misbehave(
        "",
        Mischief::Edit(|reply| {
            for records in reply.as_object_mut().unwrap().values_mut().filter_map(Value::as_array_mut) {
                for record in records.iter_mut().filter_map(Value::as_object_mut) {
                    record.insert("added_in_5.0".into(), json!({ "x": [1] }));
                    for key in [
                        "tags",
                        "workerinfo",
                        "paused",
                        "author",
                        "files",
                        "revlink",
                        "slug",
                        "state_string",
                        "sourcestamp",
                    ] {
                        record.entry(key).and_modify(|value| *value = Value::Null);
                    }
                    // One build from the far future, and one with a result code of its own.
                    match record.get("buildid").filter(|_| record.contains_key("builderid")).and_then(Value::as_u64) {
                        Some(3) => record["complete_at"] = json!(4_000_000_000_u64),
                        Some(4) => record["results"] = json!(42),
                        _ => {}
                    }
                }
                records.push(json!({ "buildid": "what" }));
            }
        }),
    );
    rig.world().pass(1);
    rig.world().pass(1);
    rig.world().commit(PARSER);
    rig.world().fail(0, Trouble::printing("\0write: No space left on device"));
    server.settle().await;
    assert_eq!(
        json!([server.builder("a").await["cause"], server.list("families?window=24h").await[0]["builds"]]),
        json!(["infra", 3])
    );
}

#[tokio::test]
async fn a_log_that_cannot_be_fetched_holds_nothing_up_and_is_fetched_later() {
    let (rig, _, server) = running().await;
    let broken = rig.world().builds.len() + 1;
    rig.master.misbehave(&format!("builds/{broken}/steps"), Mischief::Refuse(500, None));
    rig.world().fail(0, Trouble::disk_full());
    rig.world().fail(1, Trouble::no_network());
    server.settle().await;
    let newest = async |builder| server.failures(builder).await.pop().unwrap();
    assert!(evidence(&newest("amdgpu-offload-ubuntu-24").await).contains("cannot be read"));
    assert_eq!(newest("amdgpu-offload-rhel-9").await["kind"], "network");
    rig.master.behave();
    eventually("the log", async || (newest("amdgpu-offload-ubuntu-24").await["kind"] == "disk").then_some(())).await;
    assert_recovered(rig, server).await;
}

#[tokio::test]
async fn pruned_builds_are_no_reset_and_pruned_or_endless_logs_say_so() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a", "b"]);
    rig.sync().await;
    rig.world().fail(0, Trouble { pruned: true, ..Trouble::disk_full() });
    rig.world().fail(1, Trouble { before: 1 << 40, ..Trouble::disk_full() });
    rig.world().pruned_builds = 2;
    let server = rig.serve().await;
    assert!(!server.log().contains("reset"));
    assert!(server.page("/builders/lab/a/2").await.contains("had deleted this log"));
    let endless = server.page("/builders/lab/b/2").await;
    assert!(endless.contains("This log was cut") && endless.contains("No space left"));
}

#[tokio::test]
async fn twenty_kills_during_a_sync_change_nothing() {
    let mut rig = Rig::new().await;
    rig.simulate(5, 40, 4);
    rig.master.misbehave("", Mischief::Delay(Duration::from_millis(5)));
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..20 {
        let mut process = rig
            .command(&["sync"])
            .stdout(std::process::Stdio::null())
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap();
        let goal = random.usize(1..120);
        let mut seen = 0;
        eventually("some requests", async || {
            seen += rig.master.take_requests().len();
            (seen >= goal || process.try_wait().unwrap().is_some()).then_some(())
        })
        .await;
        process.kill().unwrap();
        process.wait().unwrap();
    }
    rig.master.behave();
    eventually("the lease", async || run(rig.command(&["sync"])).await.status.success().then_some(())).await;
    rig.assert_undisturbed().await;
}

#[tokio::test]
async fn a_locked_database() {
    let rig = Rig::on_sqlite().await;
    let mut simulation = rig.simulate(4, 16, 1);
    let server = rig.serve().await;
    let mut intruder = rig.sql().await;
    intruder.execute("BEGIN IMMEDIATE").await.unwrap();
    let_hours_pass(&rig, &mut simulation);
    assert_stale_but_serving(&server, "locked").await;
    intruder.execute("ROLLBACK").await.unwrap();
    assert_recovered(rig, server).await;
}

/// A limit on file size stands in for the disk.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk() {
    let rig = Rig::on_sqlite().await;
    let mut simulation = rig.simulate(4, 16, 1);
    let mut command = rig.configure(Command::new("sh"));
    command.args(["-c", "trap '' XFSZ; exec \"$0\"", BINARY]);
    let server = rig.launch(command).await;
    server.settle().await;
    let limit = |size| {
        Command::new("prlimit").args([format!("--pid={}", server.process.id()), format!("--fsize={size}:")]).status()
    };
    assert!(limit("4096").unwrap().success());
    let_hours_pass(&rig, &mut simulation);
    assert_stale_but_serving(&server, "disk").await;
    assert!(limit("unlimited").unwrap().success());
    assert_recovered(rig, server).await;
}

#[tokio::test]
#[ignore = "needs libfaketime"]
async fn a_jumping_clock() {
    let mut rig = Rig::new().await;
    let receiver = Receiver::start(ChatService::Json).await;
    rig.config = receiver.config("hook", "causes = []");
    let mut simulation = rig.simulate(4, 16, 1);
    let offset = rig.folder.path().join("offset");
    std::fs::write(&offset, "+0").unwrap();
    let mut command = rig.command(&[]);
    command.env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1").env("FAKETIME_TIMESTAMP_FILE", &offset);
    command.envs([("FAKETIME_NO_CACHE", "1"), ("DONT_FAKE_MONOTONIC", "1")]);
    let server = rig.launch(command).await;
    server.settle().await;
    for (jump, days) in [("+400d", 400), ("-400d", -400), ("+0", 0)] {
        std::fs::write(&offset, jump).unwrap();
        let_hours_pass(&rig, &mut simulation);
        server.settle().await;
        let polled: fleetwatch_triage::Time = server.status().await["last_success"].as_str().unwrap().parse().unwrap();
        assert!((polled - Span::days(days) - fleetwatch::clock::now()).0.abs() < 60, "the clock did not jump");
        assert!(
            server
                .list("builders")
                .await
                .iter()
                .all(|builder| builder["state"] != "stalled" && builder["state"] != "inactive")
        );
    }
    assert!(receiver.posts().is_empty());
    assert_recovered(rig, server).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_database_server_that_drops_its_connections() {
    let (rig, mut simulation, server) = running().await;
    let others = "SELECT CAST(pg_terminate_backend(pid) AS TEXT) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
    assert!(!rig.select(others).await.is_empty());
    let_hours_pass(&rig, &mut simulation);
    eventually("a new lease", async || (server.log().matches("polls and alerts").count() == 2).then_some(())).await;
    assert_recovered(rig, server).await;
}
