//! Proposing builds, and starting them where that is allowed.

use fleetwatch::simulator::{Mischief, Trouble};
use fleetwatch_triage::Span;
use serde_json::Value;

use crate::{rig::*, script::*};

const CULPRIT: usize = 11;
const FORCE: &str = "forceschedulers/force";

/// Builder `a` fails after 16 commits, with a log that names none of them.
async fn with_a_hidden_culprit(settings: &str) -> Rig {
    let mut rig = Rig::current(Span::hours(5)).await;
    let url = rig.master.url();
    rig.config = format!("write_token = 'the-write-token'\n[[source]]\nname = 'lab'\nurl = '{url}'\n{settings}");
    rig.world().fleet(&["a"]);
    for number in 0..16 {
        rig.world().commit(&format!("lld/ELF/Part{number}.cpp"));
    }
    rig.world().fail(0, Trouble::wrong_result());
    rig
}

async fn next_request(rig: &Rig) -> usize {
    eventually("a forced request", async || rig.world().waiting_requests().next().map(|(place, _)| place)).await
}

fn run_request(rig: &Rig, request: usize) {
    let mut world = rig.world();
    let build = world.start_requested(request, 0);
    let is_bad = world.forced[request].commit >= CULPRIT;
    world.wait(Span::minutes(10));
    world.finish(build, Trouble::wrong_result().shared().filter(|_| is_bad));
}

async fn wait_for_text(server: &Server, text: &str) {
    eventually(text, async || server.page("/incidents/1").await.contains(text).then_some(())).await;
}

/// Long enough for several requests to be sent, if any would be.
async fn let_polls_pass(server: &Server) {
    for _ in 0..4 {
        server.settle().await;
    }
}

#[tokio::test]
async fn by_default_a_build_is_proposed_and_the_master_is_only_read() {
    let rig = with_a_hidden_culprit("").await;
    let server = rig.serve().await;
    let incident = server.incident().await;
    let revisions: Vec<_> = rig.world().commits.iter().map(|commit| commit.revision.clone()).collect();
    assert_eq!(
        incident["range"],
        serde_json::json!({ "last_good": revisions[0], "first_bad": revisions[16], "commits": 16 })
    );
    assert_eq!(incident["experiment"]["builder"], "a");
    let page = server.page("/incidents/1").await;
    assert!(page.contains(incident["experiment"]["revision"].as_str().unwrap()));
    assert!(page.contains(&format!("/compare/{}...{}", revisions[0], revisions[16])));
    assert!(page.contains(&format!("git bisect start '{}' '{}'", revisions[16], revisions[0])));
    let problems = server.json("/api/v1/problems").await.to_string();
    assert!(problems.contains(incident["experiment"]["why"].as_str().unwrap()), "{problems}");

    assert_eq!(server.send("/incidents/1/rebuild", "").await.0, 409);
    let_polls_pass(&server).await;
    assert!(rig.master.take_requests().iter().all(|request| request.is_a_read));
}

#[tokio::test]
async fn automatic_builds_name_the_culprit_and_then_stop() {
    let rig = with_a_hidden_culprit("rebuilds = 'automatic'").await;
    let server = rig.serve().await;
    let incident: Value = eventually("a sure suspect", async || {
        let waiting: Vec<_> = rig.world().waiting_requests().map(|(place, _)| place).collect();
        assert!(waiting.len() <= 1);
        waiting.into_iter().for_each(|request| run_request(&rig, request));
        Some(server.incident().await)
            .filter(|incident| incident["experiment"].is_null() && incident["suspect_is_sure"] == true)
    })
    .await;
    assert_eq!(incident["suspects"][0], rig.world().commits[CULPRIT].revision);
    let_polls_pass(&server).await;
    let forced = rig.world().forced.clone();
    assert!(forced.len() <= 5 && forced.iter().all(|request| request.build.is_some()));
    assert!(forced.iter().all(|request| request.reason.ends_with("/incidents/1")));
    let page = server.page("/incidents/1").await;
    assert!(page.contains("failed in the same way in a #") && page.contains("passed in a #"));
    assert_eq!(server.builder("a").await["state"], "failing");
}

#[tokio::test]
async fn on_request_one_build_is_started_however_often_it_is_asked_for() {
    let rig = with_a_hidden_culprit("rebuilds = 'on request'\nrebuilds_a_day = 1").await;
    let server = rig.serve().await;
    let_polls_pass(&server).await;
    assert!(rig.world().forced.is_empty());
    assert_eq!(server.send("/incidents/1/rebuild", "revision=stale").await.0, 409);
    tokio::join!(server.send("/incidents/1/rebuild", "name=x"), server.send("/incidents/1/rebuild", "name=x"));
    run_request(&rig, next_request(&rig).await);
    wait_for_text(&server, "its budget of 1 build in 24 hours").await;
    assert_eq!(server.send("/incidents/1/rebuild", "").await.0, 409);
    assert_eq!(rig.world().forced.len(), 1);
}

#[tokio::test]
async fn a_request_whose_reply_is_lost_is_found_again_after_a_kill() {
    let rig = with_a_hidden_culprit("rebuilds = 'automatic'").await;
    rig.master.misbehave(FORCE, Mischief::Refuse(504, None));
    let mut server = rig.serve().await;
    next_request(&rig).await;
    server.process.kill().unwrap();
    server.process.wait().unwrap();
    let server = rig.serve().await;
    wait_for_text(&server, "Requested a build of").await;
    let_polls_pass(&server).await;
    assert_eq!(rig.world().forced.len(), 1);
}

#[tokio::test]
async fn a_refusal_is_shown_and_not_repeated() {
    let rig = with_a_hidden_culprit("rebuilds = 'automatic'").await;
    rig.master.misbehave(FORCE, Mischief::Refuse(403, None));
    let server = rig.serve().await;
    wait_for_text(&server, "Buildbot answered 403 Forbidden").await;
    let_polls_pass(&server).await;
    assert_eq!(rig.master.take_requests().iter().filter(|request| !request.is_a_read).count(), 1);
}

#[tokio::test]
async fn a_collapsed_request_is_shown_and_made_only_once_more() {
    let rig = with_a_hidden_culprit("rebuilds = 'automatic'").await;
    let server = rig.serve().await;
    for _ in 0..2 {
        let request = next_request(&rig).await;
        rig.world().forced[request].is_collapsed = true;
    }
    wait_for_text(&server, "has tried enough builds").await;
    assert!(server.page("/incidents/1").await.contains("Buildbot merged the request"));
    assert_eq!(rig.world().forced.len(), 2);
}

#[tokio::test]
async fn nothing_is_started_on_a_silenced_builder() {
    let rig = with_a_hidden_culprit("rebuilds = 'on-request'").await;
    let server = rig.serve().await;
    server.send("/incidents/1/silence", "builder=a&length=4h").await;
    let (status, body) = server.send("/incidents/1/rebuild", "").await;
    assert!(status == 409 && body.contains("is silenced"), "{body}");
}

#[tokio::test]
async fn check_says_whether_rebuilds_will_work() {
    let rig = with_a_hidden_culprit("rebuilds = 'automatic'").await;
    let check = async || String::from_utf8(run(rig.command(&["check"])).await.stdout).unwrap();
    assert!(check().await.contains("can rebuild on 1 builder"));
    rig.master
        .misbehave("forceschedulers", Mischief::Edit(|reply| reply["forceschedulers"] = Value::Array(Vec::new())));
    assert!(check().await.contains("rebuilds will not work on a: the builder has no force scheduler"));
}
