//! A master that restarts, stands still, or gives times and rows that make no sense.

use fleetwatch::simulator::{Mischief, Trouble};
use fleetwatch_triage::{Outcome, Span, Time};
use serde_json::json;

use crate::{alerts::*, pages::text, rig::*, script::*};

async fn states(server: &Server) -> Vec<String> {
    server.settle().await;
    server.list("builders").await.iter().map(|builder| builder["state"].as_str().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn a_restart_is_one_event_and_only_a_worker_that_stays_away_is_blamed() {
    let (rig, server, receiver) = watched("grace = '0s'").await;
    rig.world().fail(0, Trouble::disk_full());
    receiver.heard(&server).await;
    {
        let mut world = rig.world();
        world.builders.iter_mut().for_each(|builder| builder.retired = true);
        world.workers.iter_mut().for_each(|worker| worker.connected = false);
    }
    assert!(server.trouble().await.contains("let go of all its builders"));
    receiver.wait_for(2).await;
    assert!(server.page("/wall").await.contains("Disk trouble on a-worker"));
    rig.world().builders.iter_mut().for_each(|builder| builder.retired = false);
    for worker in 0..2 {
        assert_eq!(states(&server).await, ["failing", "passing", "passing"]);
        rig.world().workers[worker].connected = true;
    }
    assert_eq!(receiver.heard(&server).await, [DISK_OPENED, "source.unreachable lab", "source.recovered lab"]);
    assert_eq!(server.incident().await["id"], 1);
    (0..2).for_each(|_| _ = rig.world().pass(1));
    assert_eq!(receiver.heard(&server).await[3..], ["incident.opened c-worker is offline"]);
}

#[tokio::test]
async fn a_time_in_the_future_stalls_nothing_and_a_restart_mends_a_clock_that_it_carried_off() {
    let rig = Rig::new().await;
    rig.world().now = fleetwatch::clock::now() - Span::minutes(30);
    rig.world().fleet(&["a"]);
    rig.world().start(0, 0);
    let mut server = rig.serve().await;
    let clock = server.status().await["clock"].as_str().unwrap().to_owned();
    rig.world().wait(Span::hours(8));
    rig.world().commit(UNRELATED);
    assert_eq!(states(&server).await, ["passing"]);
    server.terminate().await;
    let update = sqlx::query("UPDATE sources SET progress = REPLACE(progress, $1, $2)");
    let future = rig.world().now.to_string();
    update.bind(clock).bind(future).execute(&mut rig.sql().await).await.unwrap();
    assert_eq!(states(&rig.serve().await).await, ["passing"]);
}

#[tokio::test]
async fn a_master_at_a_standstill_gives_no_all_clear_and_its_stuck_builds_come_to_be_stalled() {
    let rig = Rig::current(Span::days(1)).await;
    rig.world().fleet(&["a"]);
    let mut server = rig.serve().await;
    assert!(server.page("/wall").await.contains("Nothing is broken"));
    rig.world().start(0, 0);
    server.settle().await;
    let wall = server.page("/wall").await;
    assert!(wall.contains("Nothing is moving") && wall.contains("Nothing has happened on lab for"));
    server.terminate().await;
    let mut progress: serde_json::Value =
        serde_json::from_str(&rig.select("SELECT progress FROM sources").await[0]).unwrap();
    progress["silence"] = json!(Span::hours(3));
    sqlx::query("UPDATE sources SET progress = $1")
        .bind(progress.to_string())
        .execute(&mut rig.sql().await)
        .await
        .unwrap();
    assert_eq!(states(&rig.serve().await).await, ["stalled"]);
}

#[tokio::test]
async fn a_build_with_a_wrong_date_does_not_end_backfill() {
    for wrong in [Time(60), Time(1_400_000_000)] {
        let rig = Rig::new().await;
        rig.world().fleet(&["a"]);
        (1..1200).for_each(|_| _ = rig.world().pass(0));
        for place in [700, 701, 900, 1170] {
            let build = &mut rig.world().builds[place];
            build.started = wrong;
            build.ending = Some((wrong, Outcome::Success));
        }
        rig.sync().await;
        assert_eq!(rig.select("SELECT 'build' FROM builds").await.len(), 1200);
    }
}

#[tokio::test]
async fn a_window_that_always_fails_is_set_aside_and_fetched_when_it_can_be() {
    let mut rig = Rig::new().await;
    rig.world().fleet(&["a"]);
    (1..1200).for_each(|_| _ = rig.world().pass(0));
    rig.master.misbehave("buildid__le=700&", Mischief::Html);
    let server = rig.serve().await;
    assert!(server.status().await["set_aside"].as_str().unwrap().contains("to 700"));
    assert!(text(&server.page("/").await).contains("which the master will not give"));
    assert!(server.get("/builders/lab/a/5").await.status().is_success());
    rig.master.behave();
    eventually("the gap", async || server.status().await["set_aside"].is_null().then_some(())).await;
    server.settle().await;
    drop(server);
    rig.assert_undisturbed().await;
}

#[tokio::test]
async fn rows_that_cannot_be_read_stop_neither_polls_nor_alerts() {
    let (rig, mut server, receiver) = watched("").await;
    rig.world().fail(1, Trouble::no_gpu());
    receiver.heard(&server).await;
    server.terminate().await;
    for garble in [
        "UPDATE builders SET detail = '{' RETURNING name",
        "UPDATE workers SET detail = '{' RETURNING name",
        "UPDATE commits SET detail = '{' RETURNING detail",
        "UPDATE reports SET detail = '{' RETURNING detail",
        "UPDATE verdicts SET detail = '{' RETURNING detail",
        "UPDATE incidents SET detail = '{' RETURNING detail",
        "UPDATE outbox SET message = '{', state = 'pending', attempts = 0 RETURNING message",
    ] {
        rig.select(garble).await;
    }
    let server = rig.serve().await;
    rig.world().fail(0, Trouble::disk_full());
    assert_eq!(receiver.wait_for(2).await[1].body["data"]["kind"], "disk");
    assert!(server.log().contains("cannot be read, and is set aside"));
    for path in ["/incidents", "/alerts", "/builders/lab/b/2", "/api/v1/failures"] {
        server.page(path).await;
    }
}

#[tokio::test]
async fn a_row_that_names_an_unknown_worker_or_builder_mutes_no_alert() {
    let (rig, mut server, receiver) = watched("").await;
    rig.world().fail(1, Trouble::no_gpu());
    receiver.heard(&server).await;
    server.terminate().await;
    rig.select("UPDATE builds SET worker = 999 WHERE outcome = 2 RETURNING branch").await;
    rig.select("UPDATE builds SET builder = 999 WHERE builder = 2 RETURNING branch").await;
    let server = rig.serve().await;
    rig.world().fail(0, Trouble::disk_full());
    let heard = receiver.heard(&server).await;
    assert!(heard.contains(&DISK_OPENED.to_owned()), "{heard:?}");
    assert!(heard.iter().all(|message| !message.contains("resolved") && !message.contains("closed")), "{heard:?}");
    assert!(!server.log().contains("panicked"));
}

#[tokio::test]
async fn a_latent_worker_is_offline_only_when_work_waits_for_it() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a", "b"]);
    rig.world().workers[0].connected = false;
    let server = rig.serve().await;
    assert_eq!(states(&server).await, ["offline", "passing"]);
    rig.world().pass(0);
    assert_eq!(states(&server).await, ["passing", "passing"]);
    let now = rig.world().now;
    rig.world().builders[0].waiting = Some(now);
    (0..7).for_each(|_| _ = rig.world().pass(1));
    assert_eq!(states(&server).await, ["offline", "passing"]);
}

#[tokio::test]
async fn a_skipped_build_shows_a_compile_error_gone_only_if_it_compiled() {
    for (skipped_at, state) in [(4, "passing"), (2, "failing")] {
        let rig = Rig::new().await;
        rig.world().fleet(&["a"]);
        rig.world().commit(PARSER);
        rig.world().fail(0, broken_parser());
        drop(rig.serve().await);
        rig.world().commit(PARSER);
        rig.world().fail(0, Trouble { outcome: Outcome::Skipped, step: skipped_at, ..Trouble::printing("") });
        for _ in 0..2 {
            let server = rig.serve().await;
            assert_eq!(states(&server).await, [state]);
            assert_eq!(server.incident().await["resolved_at"].is_string(), state == "passing");
        }
    }
}
