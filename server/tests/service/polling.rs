//! Fetching and storing history.

use std::time::Duration;

use fleetwatch::simulator::{Master, Mischief, Trouble, World};
use fleetwatch_triage::{Outcome, Span};
use itertools::Itertools;
use serde_json::json;

use crate::{rig::*, script::*};

#[tokio::test]
async fn every_builder_gets_its_state_and_every_family_its_counts() {
    let rig = Rig::new().await;
    {
        let mut world = rig.world();
        world.fleet(&["amdgpu-a", "amdgpu-b", "sanitizer-a", "gone", "stuck", "idle", "retired"]);
        world.add_builder("new", &["new-worker"]);
        world.add_builder("never-connected", &["nobody"]);
        world.start(4, 4);
        world.builders[5].waiting = Some(world.now);
        world.builders[6].retired = true;
        world.workers[3].connected = false;
        world.workers[8].connected = false;
        world.wait(Span::hours(5));
        world.commit(PARSER);
        world.fail(0, Trouble::disk_full());
        world.fail(2, broken_parser());
        world.fail(1, Trouble { outcome: Outcome::Cancelled, ..Trouble::printing("") });
    }
    let server = rig.serve().await;
    let states = server
        .list("builders")
        .await
        .iter()
        .map(|row| format!("{} {} {}", row["name"], row["state"], row["cause"]).replace('"', ""))
        .sorted()
        .collect_vec();
    let expected = [
        "amdgpu-a failing infra",
        "amdgpu-b passing null",
        "gone offline infra",
        "idle stalled infra",
        "never-connected inactive null",
        "new unknown null",
        "retired inactive null",
        "sanitizer-a failing commit",
        "stuck stalled infra",
    ];
    assert_eq!(states, expected);
    for window in ["24h", "30d"] {
        let family = &server.list(&format!("families?window={window}")).await[0];
        assert_eq!(
            json!([
                family["name"],
                family["builds"],
                family["failures"],
                family["by_cause"]["infra"],
                family["incidents"]
            ]),
            json!(["amdgpu-offload", 3, 1, 1, 1])
        );
        // amdgpu-a was red for the last 20 of its 381 minutes, and amdgpu-b for none of its 371.
        assert!((family["time_broken"].as_f64().unwrap() - 20.0 / 752.0).abs() < 1e-3, "{family}");
    }
}

#[tokio::test]
async fn a_second_sync_changes_nothing_and_no_address_or_environment_is_stored() {
    let rig = Rig::new().await;
    rig.simulate(1, 12, 3);
    rig.world().fail(0, Trouble::printing("a.cpp:1:2: error: ask someone@example.org"));
    rig.sync().await;
    let generation = "SELECT CAST(generation AS TEXT) FROM sources";
    let first = (rig.select(generation).await, rig.stored_history().await);
    rig.sync().await;
    assert_eq!((rig.select(generation).await, rig.stored_history().await), first);

    let number = rig.world().builders[0].last_number;
    let page = rig.serve().await.page(&format!("/builders/lab/amdgpu-offload-ubuntu-24/{number}")).await;
    let stored = [first.1, rig.select("SELECT detail FROM workers").await, vec![page]].concat().concat();
    assert!(stored.contains("error: ask"));
    assert!(!stored.replace("***@", "").contains("@example.org") && !stored.contains("environment-secret"));
}

#[tokio::test]
async fn a_build_that_finishes_long_after_later_ones_is_not_missed() {
    let rig = Rig::new().await;
    rig.world().fleet(&["slow", "quick"]);
    let slow = rig.world().start(0, 0);
    let server = rig.serve().await;
    (0..300).for_each(|_| _ = rig.world().pass(1));
    server.settle().await;
    rig.world().finish(slow, Trouble::disk_full().shared());
    server.settle().await;
    assert_eq!(server.failures("slow").await[0]["kind"], "disk");
    assert_eq!(server.list("families").await.iter().map(|family| family["builds"].as_u64().unwrap()).sum::<u64>(), 303);
}

#[tokio::test]
async fn an_error_in_the_middle_of_a_long_log_counts() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a"]);
    rig.world().fail(0, Trouble { before: 25_000, after: 25_000, ..Trouble::disk_full() });
    let server = rig.serve().await;
    assert_eq!(server.failures("a").await[0]["kind"], "disk");
    assert!(server.page("/builders/lab/a/2").await.contains(r#"<mark data-line="25004""#));
}

#[tokio::test]
async fn backfill_goes_newest_first_stops_at_its_limit_and_finds_quiet_builders() {
    let rig = Rig::new().await;
    let red_now = {
        let mut world = rig.world();
        world.wait(Span::days(-30));
        world.fleet(&["quiet", "red", "busy"]);
        (0..2000).for_each(|_| _ = world.pass(2));
        let red_now = world.fail(1, Trouble::disk_full());
        (0..600).for_each(|index| _ = world.build_on(2, 0, (index == 300).then(broken_parser)));
        red_now + 1
    };
    assert!(run(rig.command(&["sync", "--backfill", "7d"])).await.status.success());
    let paths = rig.master.take_requests().into_iter().map(|request| request.path).collect_vec();
    let windows =
        paths.iter().positions(|path| path.starts_with("builds?") && path.contains("buildid__le")).collect_vec();
    let steps = paths.iter().position(|path| path.ends_with("/steps")).unwrap();
    assert!(paths[windows[0]].contains("buildid__le=2604") && windows.len() == 3, "{paths:#?}");
    assert!(windows[2] < steps && paths[steps] == format!("builds/{red_now}/steps"), "{paths:#?}");

    let server = rig.start(&["--backfill", "7d"]).await;
    server.settle().await;
    assert_eq!(server.builder("quiet").await["state"], "passing");
    assert_eq!(server.get("/builders/lab/busy/500").await.status(), 404);
}

#[tokio::test]
async fn a_sync_that_is_refused_some_builds_keeps_the_rest_and_fails() {
    let mut rig = Rig::new().await;
    rig.simulate(5, 150, 1);
    let newest = rig.world().builds.len();
    assert!(newest > 1500, "{newest}");
    rig.master.misbehave(&format!("buildid__le={}&", newest - 1000), Mischief::Refuse(403, None));
    assert!(!run(rig.command(&["sync"])).await.status.success());
    let stored: usize = rig.select("SELECT '' || COUNT(*) FROM builds").await[0].parse().unwrap();
    assert!((newest - 500..newest).contains(&stored), "{stored} of {newest}");

    rig.master.behave();
    rig.sync().await;
    rig.assert_undisturbed().await;
}

#[tokio::test]
async fn a_hanging_backfill_does_not_delay_live_polls() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a"]);
    rig.master.misbehave("buildid__le", Mischief::Delay(Duration::from_secs(600)));
    let server = rig.start(&[]).await;
    eventually("a poll", async || (server.status().await["polls"] != 0).then_some(())).await;
    rig.world().fail(0, Trouble::disk_full());
    eventually("the failure", async || (server.builder("a").await["cause"] == "infra").then_some(())).await;
    assert_eq!(server.status().await["backfilling"], true);
    assert!(server.page("/flakes").await.contains("Still loading lab"));
}

#[tokio::test]
async fn requests_are_few_paced_and_signed() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a"]);
    let server = rig.start(&["--request-rate", "25"]).await;
    server.settle().await;
    let requests = rig.master.take_requests();
    assert!(requests.iter().all(|request| request.user_agent.starts_with("fleetwatch/")));
    let first = requests[0].at;
    let last = requests[requests.len() - 1].at;
    assert!(last - first >= Duration::from_millis(38) * (requests.len() as u32 - 4));

    server.settle().await;
    let idle = rig
        .master
        .take_requests()
        .into_iter()
        .map(|request| request.path.split('?').next().unwrap().to_owned())
        .collect_vec();
    assert!(
        idle.iter().all(|path| ["builds", "workers", "changes", "builders", "buildrequests"].contains(&path.as_str())),
        "{idle:?}"
    );
    assert!(idle.len() <= 5 * (1 + idle.iter().filter(|path| *path == "workers").count()), "{idle:?}");
}

#[tokio::test]
async fn a_reset_master_neither_overwrites_nor_mixes_with_what_is_held() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a", "b"]);
    rig.world().fail(0, Trouble::disk_full());
    let server = rig.serve().await;
    let mut fresh = World { now: rig.world().now + Span::HOUR, salt: 1, ..World::default() };
    fresh.fleet(&["b", "a"]);
    fresh.fail(1, Trouble::no_network());
    fresh.pass(0);
    *rig.world() = fresh;
    server.settle().await;
    let failures = server
        .list("failures")
        .await
        .iter()
        .map(|row| json!([row["builder"], row["number"], row["kind"]]))
        .collect_vec();
    assert_eq!(failures, [json!(["a", 2, "disk"]), json!(["a", 2, "network"])]);
    assert!(server.page("/builders/lab/a/2").await.contains("Could not resolve host"));
    assert!(server.page("/builders/lab/a/2?epoch=0").await.contains("No space left"));
}

#[tokio::test]
async fn a_master_restored_from_a_backup_is_not_counted_twice() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a"]);
    rig.world().fail(0, Trouble::disk_full());
    let mut backup = rig.world().clone();
    (0..3).for_each(|_| _ = rig.world().pass(0));
    rig.sync().await;
    backup.wait(Span::DAY);
    backup.pass(0);
    *rig.world() = backup;
    let family = &rig.serve().await.list("families").await[0];
    assert_eq!(json!([family["builds"], family["failures"]]), json!([6, 1]));
}

#[tokio::test]
async fn months_of_downtime_leave_no_gap_in_builds_verdicts_or_totals() {
    let rig = Rig::new().await;
    let end = rig.world().now;
    rig.world().wait(Span::days(-70));
    let mut simulation = rig.simulate(2, 4, 2);
    rig.sync().await;
    simulation.run_until(&mut rig.world(), end);
    let server = rig.serve().await;
    let results = rig.world().builds.iter().filter_map(|build| build.ending).map(|(_, outcome)| outcome).collect_vec();
    let failures = results.iter().filter(|outcome| outcome.is_red()).count();
    let family = &server.list("families?window=90d").await[0];
    assert_eq!(json!([family["builds"], family["failures"]]), json!([results.len(), failures]));
    assert_eq!(server.list("failures").await.len(), failures);
    assert!(family["by_cause"]["unknown"].as_u64().unwrap() < failures as u64 / 20, "{family}");
    assert!(server.list("builders").await.iter().all(|builder| builder["state"] != "stalled"));
    let oldest = rig.world().commits[5].revision.clone();
    assert!(server.page(&format!("/commits/{oldest}")).await.contains("Passed with it"));
}

#[tokio::test]
async fn finding_that_an_old_pass_was_real_judges_nothing_again() {
    let rig = Rig::new().await;
    rig.world().wait(Span::days(-60));
    rig.world().fleet(&["quiet", "busy"]);
    rig.world().pass(0);
    rig.world().wait(Span::days(59));
    rig.world().pass(1);
    let sync = async || assert!(run(rig.command(&["sync", "--backfill", "90d"])).await.status.success());
    sync().await;
    // Judging those days again would put the totals right.
    for change in ["UPDATE builds SET inspection = 0", "UPDATE daily_totals SET flaky = 7"] {
        sqlx::query(change).execute(&mut rig.sql().await).await.unwrap();
    }
    rig.master.take_requests();
    sync().await;
    assert!(rig.master.take_requests().iter().any(|request| request.path == "builds/1/steps"));
    assert_eq!(rig.select("SELECT '' || flaky FROM daily_totals ORDER BY day LIMIT 1").await, ["7"]);
}

#[tokio::test]
async fn two_sources_keep_builders_of_one_name_apart() {
    let rig = Rig::new().await;
    let staging = Master::start().await.unwrap();
    rig.world().fleet(&["a"]);
    *staging.world() = rig.world().clone();
    staging.world().fail(0, Trouble::disk_full());
    let sources = [format!("one={}api/v2/", rig.master.url()), format!("two={}#/builders", staging.url())];
    let server = rig.start(&["--source", &sources[0], "--source", &sources[1]]).await;
    server.settle().await;
    let states = server.list("builders").await.iter().map(|row| json!([row["source"], row["state"]])).collect_vec();
    assert_eq!(states, [json!(["one", "passing"]), json!(["two", "failing"])]);
}

#[tokio::test]
async fn nothing_is_called_stalled_for_want_of_builds_that_backfill_has_yet_to_bring() {
    let rig = Rig::new().await;
    {
        let mut world = rig.world();
        world.fleet(&["slow", "quick"]);
        let waiting = world.add_builder("waiting", &["shared"]);
        let busy = world.add_builder("busy", &["shared"]);
        let shared = world.builders[busy].workers[0];
        let clean_build = world.start(0, 0);
        world.wait(Span::hours(3));
        world.finish(clean_build, None);
        world.pass(waiting);
        world.start(busy, shared);
        world.builders[waiting].waiting = Some(world.now);
        // Enough to put those beyond the first poll's reach.
        (0..60).for_each(|_| _ = world.pass(1));
        world.pass(0);
        world.pass(waiting);
        world.start(0, 0);
        world.wait(Span::hours(3));
        world.pass(1);
    }
    let server = rig.serve().await;
    assert_eq!(server.list("incidents").await, [json!(null); 0]);
}

#[tokio::test]
async fn passes_that_prove_to_have_tested_nothing_never_make_a_real_build_seem_stuck() {
    let rig = Rig::new().await;
    {
        let mut world = rig.world();
        world.fleet(&["other"]);
        let builder = world.add_builder("hollow", &["hollow-worker"]);
        let worker = world.builders[builder].workers[0];
        world.fail(builder, Trouble::untested());
        world.start(builder, worker);
        world.wait(Span::hours(3));
        world.pass(0);
    }
    let incidents = rig.serve().await.list("incidents").await;
    assert!(incidents.iter().all(|incident| incident["kind"] != "stalled"), "{incidents:#?}");
}

#[tokio::test]
async fn a_first_start_reads_what_is_red_now_after_recent_results_and_before_old_ones() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a"]);
    rig.world().wait(Span::days(-17));
    for _ in 0..2400 {
        rig.world().pass(0);
    }
    rig.world().fail(0, Trouble::disk_full());
    rig.sync().await;
    let paths = rig.master.take_requests().into_iter().map(|request| request.path).collect_vec();
    let first_log = paths.iter().position(|path| path.contains("/steps")).unwrap();
    let windows = paths.iter().positions(|path| path.contains("buildid__le")).collect_vec();
    assert!(windows[0] < first_log && first_log < windows[windows.len() - 2], "{paths:#?}");
}
