//! A public master's proxy, its rate limit and its login, and the moments after fleetwatch has been down.

use std::time::Duration;

use fleetwatch::simulator::{Mischief, Trouble};
use fleetwatch_triage::Span;

use crate::{alerts::*, receiver::*, rig::*, script::*};

#[tokio::test]
async fn incidents_are_served_from_the_first_moment_after_a_start() {
    let rig = Rig::new().await;
    rig.simulate(3, 60, 8);
    rig.world().fail(0, Trouble::disk_full());
    rig.sync().await;
    let server = rig.start(&[]).await;
    let (list, one) = tokio::join!(server.page("/incidents"), server.page("/incidents/1"));
    assert!(list.contains("amdgpu-offload-ubuntu-24") && !one.contains("a new builder"));
    assert!(!server.log().contains("panicked"));
}

#[tokio::test]
async fn failed_polls_do_not_keep_an_offline_worker_in_its_grace_period() {
    let (rig, server, _) = watched("").await;
    for round in 0..4 {
        rig.master.misbehave("", Mischief::Refuse(503, None));
        server.trouble().await;
        if round == 0 {
            rig.world().workers[0].connected = false;
        }
        rig.world().pass(1);
        rig.master.behave();
        server.settle().await;
    }
    assert_eq!(server.builder("a").await["state"], "offline");
}

#[tokio::test]
async fn behind_a_rate_limit_few_requests_are_refused_and_a_failure_shows_during_backfill() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a", "b"]);
    for _ in 0..200 {
        rig.world().fail(1, Trouble::no_network());
    }
    rig.master.misbehave("", Mischief::RateLimit(30, Duration::from_secs(2)));
    let server = rig.start(&[]).await;
    let limit = eventually("the limit", async || server.status().await["rate_limit"].as_u64()).await;
    assert!((450..=900).contains(&limit), "{limit}");
    assert!(server.page("/").await.contains("requests a minute"));

    let before = rig.master.traffic();
    eventually("more requests", async || (rig.master.traffic().requests > before.requests + 100).then_some(())).await;
    rig.world().fail(0, Trouble::disk_full());
    let polls = server.status().await["polls"].as_u64().unwrap();
    eventually("two polls", async || (server.status().await["polls"].as_u64() >= Some(polls + 2)).then_some(())).await;
    assert_eq!(server.builder("a").await["cause"], "infra");
    assert_eq!(server.status().await["backfilling"], true);
    let after = rig.master.traffic();
    assert!((after.refused - before.refused) * 20 < after.requests - before.requests);
    assert!(!server.log().contains("cannot poll"));
}

#[tokio::test]
async fn a_passing_404_for_steps_or_a_log_is_tried_again() {
    for path in ["/steps", "/logs", "/contents"] {
        let (rig, server, _) = watched("").await;
        rig.master.misbehave(path, Mischief::Refuse(404, None));
        rig.world().fail(0, Trouble::disk_full());
        server.settle().await;
        assert!(evidence(&server.failures("a").await[0]).contains("cannot be read"), "{path}");
        rig.master.behave();
        eventually("the log", async || (server.failures("a").await[0]["kind"] == "disk").then_some(())).await;
    }
}

#[tokio::test]
async fn a_master_with_its_own_login_is_read_with_a_password() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a"]);
    rig.master.misbehave("", Mischief::Login("Basic Ym90OnNlc2FtZQ=="));
    let source = |login: &str| format!("lab={}", rig.master.url().replace("//", &format!("//{login}@")));
    let refused = run(rig.command(&["check", "--source", &source("bot:barley")])).await;
    assert!(String::from_utf8(refused.stdout).unwrap().contains("refused the user name and password"));

    rig.master.take_requests();
    let server = rig.start(&["--source", &source("bot:sesame")]).await;
    server.settle().await;
    assert_eq!(server.builder("a").await["state"], "passing");
    assert_eq!(rig.master.take_requests().iter().filter(|request| request.path == "/auth/login").count(), 1);
}

#[tokio::test]
async fn after_weeks_down_an_open_incident_keeps_its_id_and_one_that_ended_gets_its_all_clear() {
    let mut rig = Rig::new().await;
    let receiver = Receiver::start(ChatService::Json).await;
    rig.config = receiver.config("hook", "");
    rig.world().wait(Span::days(-20));
    rig.world().fleet(&["a", "b"]);
    let mut server = rig.serve().await;
    rig.world().fail(1, Trouble::disk_full());
    receiver.heard(&server).await;
    rig.world().commit(PARSER);
    rig.world().fail(0, broken_parser());
    assert_eq!(receiver.heard(&server).await.len(), 2);
    server.terminate().await;

    for _ in 0..23 * 4 {
        let mut world = rig.world();
        world.wait(Span::hours(6));
        world.commit(UNRELATED);
        world.fail(0, broken_parser());
        world.pass(1);
    }
    let server = rig.serve().await;
    assert_eq!(receiver.heard(&server).await[2..], ["incident.resolved Disk trouble on b-worker"]);
    let open = server.list("incidents?open=true").await;
    assert_eq!(open.iter().map(|incident| &incident["id"]).collect::<Vec<_>>(), [2]);
}
