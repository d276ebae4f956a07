//! Every page gives the same counts, and none gives good news without evidence.

use fleetwatch::simulator::{Master, Mischief, Trouble};
use fleetwatch_triage::Span;
use regex::Regex;
use serde_json::{Value, json};

use crate::{pages::text, rig::*, script::*};

const TEAM: &str = "[[team]]\nname = 'ours'\nbuilders = ['lldb-*']";

async fn status_code(rig: &Rig, server: &Server) -> i32 {
    run(rig.command(&["status", "--server", &server.url])).await.status.code().unwrap()
}

/// The number in the first match of `pattern`, or 0 without one.
fn number(page: &str, pattern: &str) -> u64 {
    Regex::new(pattern).unwrap().captures(page).map_or(0, |found| found[1].parse().unwrap())
}

fn titles(duties: &Value) -> Vec<&str> {
    duties.as_array().unwrap().iter().map(|duty| duty["title"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn every_page_counts_alike_with_sick_siblings_and_an_outage() {
    let mut rig = Rig::current(Span::DAY).await;
    rig.config = TEAM.to_owned();
    {
        let mut world = rig.world();
        world.fleet(&["lldb-0", "lldb-1", "lldb-2", "lldb-broken", "lldb-well", "lldb-gone"]);
        let pairs = ["sick", "away"]
            .map(|name| world.add_builder(&format!("lldb-{name}"), &[name, &format!("{name}-sibling")]));
        for (builder, worker) in pairs.into_iter().flat_map(|builder| [(builder, 0), (builder, 1)]) {
            world.build_on(builder, worker, None);
        }
        world.commit(PARSER);
        world.fail(3, broken_parser());
        world.build_on(pairs[0], 0, Some(Trouble::disk_full()));
        world.build_on(pairs[0], 1, None);
        (0..3).for_each(|builder| _ = world.fail(builder, Trouble::no_network()));
        world
            .workers
            .iter_mut()
            .for_each(|worker| worker.connected = !["away", "lldb-gone-worker"].contains(&worker.name.as_str()));
    }
    let server = rig.serve().await;
    // Three in the outage, one with a sick worker and one offline; one broken by the commit; two that pass.
    let planted = [5, 1, 2];

    let wall = server.page("/wall").await;
    assert_eq!(["Infra", "Commit", "Passing"].map(|label| number(&wall, &format!(r"<b>(\d+)</b>{label}"))), planted);
    assert_eq!(
        ["infra", "commit", "passing"].map(|class| wall.matches(&format!(r#"class="{class}"><i"#)).count() as u64),
        planted
    );
    for path in ["/", "/families/lldb", "/teams/ours"] {
        let page = text(&server.page(path).await);
        assert_eq!(
            ["Broken by infra", "Broken by a commit", "Passing"].map(|label| number(&page, &format!(r"{label}(\d+)"))),
            planted,
            "{path}"
        );
    }
    let status: Value =
        serde_json::from_slice(&run(rig.command(&["status", "--json", "--server", &server.url])).await.stdout).unwrap();
    assert_eq!(["infra", "commit", "passing"].map(|field| status["builders"][field].as_u64().unwrap()), planted);
    let metrics = server.page("/metrics").await;
    let states = || metrics.lines().filter(|line| line.starts_with("fleetwatch_builder_state"));
    assert_eq!(
        ["infra", "commit", "none"]
            .map(|cause| states().filter(|line| line.contains(&format!("cause=\"{cause}\""))).count() as u64),
        planted
    );

    for page in [&wall, &server.page("/").await] {
        assert_eq!(number(page, r"(\d+) workers (?:are )?offline or stalled"), 2);
    }
    assert_eq!(metrics.matches(r#"health="offline""#).count(), 2);
    assert!(wall.contains("Ours to fix: 2 builders broken by infra"));
    let team = server.json("/api/v1/teams/ours").await;
    let mut needs_us = titles(&team["needs_us"]);
    needs_us.sort();
    assert_eq!(needs_us, ["Disk trouble on sick", "away is offline", "lldb-gone-worker is offline"]);
    assert_eq!(titles(&team["waiting"]).len(), 2);
}

#[tokio::test]
async fn status_gives_no_all_clear_while_history_loads_or_once_it_is_days_old() {
    for (age, code) in [(Span::DAY, 0), (Span::days(3), 1)] {
        let rig = Rig::current(age).await;
        rig.world().fleet(&["a"]);
        assert_eq!(status_code(&rig, &rig.serve().await).await, code);
    }
    let rig = Rig::current(Span::days(5)).await;
    rig.world().fleet(&["quiet", "busy"]);
    rig.world().commit(PARSER);
    rig.world().fail(0, broken_parser());
    for _ in 0..600 {
        rig.world().commit(UNRELATED);
        rig.world().pass(1);
    }
    rig.master.misbehave("builders/1/builds", Mischief::Refuse(500, None));
    let server = rig.start(&["--backfill", "1d"]).await;
    eventually("a result", async || {
        server.list("builders").await.iter().any(|one| one["state"] == "passing").then_some(())
    })
    .await;
    assert_eq!(status_code(&rig, &server).await, 1);
    assert_eq!(server.json("/api/v1/green").await["revision"], Value::Null);
    assert!(!server.page("/wall").await.contains("Nothing is broken"));
    rig.master.behave();
    server.settle().await;
    assert_eq!(status_code(&rig, &server).await, 3);
}

#[tokio::test]
async fn a_team_whose_patterns_match_nothing_is_told_so() {
    let mut rig = Rig::current(Span::DAY).await;
    rig.config = format!("{TEAM}\n[[team]]\nname = 'some'\nbuilders = ['*', '!b', 'typo-*']");
    rig.world().fleet(&["a", "b"]);
    let server = rig.serve().await;
    assert_eq!(titles(&server.json("/api/v1/teams/ours").await["needs_us"]), ["The team has no active builder"]);
    assert!(server.page("/teams/some").await.contains("Nothing needs us"));
    assert_eq!(server.list("builders?team=some").await.len(), 1);
    let said = String::from_utf8(run(rig.command(&["check"])).await.stdout).unwrap();
    assert!(said.contains("team some: `typo-*` matches no builder"), "{said}");
}

#[tokio::test]
async fn a_culprit_in_a_teams_paths_is_its_own_until_the_revert_lands() {
    let mut rig = Rig::new().await;
    rig.config = format!("{TEAM}\npaths = ['llvm/lib/Parse/*']");
    rig.world().fleet(&["lldb-a", "lldb-b"]);
    let (culprit, _) = rig.world().commit(PARSER);
    (0..2).for_each(|builder| _ = rig.world().fail(builder, broken_parser()));
    let server = rig.serve().await;
    assert_eq!(titles(&server.json("/api/v1/teams/ours").await["needs_us"]), ["Compile error in Parser.cpp"]);
    assert!(server.page("/wall?team=ours").await.contains("Ours to fix: 2 builders broken by our commit"));
    let revert = rig.world().revert(culprit);
    server.settle().await;
    let progress = format!("Reverted by {}, waiting for 2 builders", &rig.world().commits[revert].revision[..10]);
    assert_eq!(server.json("/api/v1/teams/ours").await["waiting"][0]["next_step"], format!("{progress}."));
    assert!(server.page("/wall").await.contains(&progress));
}

#[tokio::test]
async fn a_commit_is_one_commit_across_sources_and_a_source_can_be_picked() {
    let mut rig = Rig::new().await;
    rig.config = format!("{TEAM}\nsources = ['lab']");
    rig.world().fleet(&["lldb-a"]);
    let (_, commit) = rig.world().commit(PARSER);
    let staging = Master::start().await.unwrap();
    *staging.world() = rig.world().clone();
    rig.world().pass(0);
    staging.world().fail(0, broken_parser());
    let sources = [format!("lab={}", rig.master.url()), format!("staging={}", staging.url())];
    let server = rig.start(&["--source", &sources[0], "--source", &sources[1]]).await;
    server.settle().await;
    let page = text(&server.page(&format!("/commits/{commit}")).await);
    assert!(["on staging", "lab/lldb-a", "staging/lldb-a"].iter().all(|part| page.contains(part)), "{page}");
    assert_eq!(server.json(&format!("/api/v1/commits/{commit}?source=lab")).await["answer"], "no");
    assert_ne!(server.json("/api/v1/green").await["revision"], commit);
    for query in ["source=lab", "team=ours"] {
        assert_eq!(server.json(&format!("/api/v1/green?{query}")).await["revision"], commit);
    }
    assert_eq!(server.json("/api/v1/teams/ours").await["waiting"], json!([]));
}

#[tokio::test]
async fn a_pasted_comment_is_answered_for_its_build_first() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a", "b", "slow"]);
    rig.world().commit(UNRELATED);
    rig.world().fail(0, Trouble::disk_full());
    let (culprit, _) = rig.world().commit(PARSER);
    rig.world().commit(UNRELATED);
    rig.world().fail(1, broken_parser());
    rig.world().revert(culprit);
    let server = rig.serve().await;
    let paste = async |header: &str, builder: &str, path: &str| {
        let comment = format!(
            "{header}\nLLVM Buildbot has detected a new failure on builder `{builder}`.\n\nFull details are available at: \
             {}/#/builders/{path}\n\n```\nsee https://github.com/llvm/llvm-project/pull/1003\n```",
            rig.master.url().trim_end_matches('/')
        );
        let reply = server.get(&format!("/search?{}", serde_urlencoded::to_string([("q", comment)]).unwrap())).await;
        match reply.headers().get("location") {
            Some(path) => text(&server.page(path.to_str().unwrap()).await),
            None => text(&reply.text().await.unwrap()),
        }
    };
    let page = paste("", "a", "1/builds/2").await;
    assert!(
        page.contains("Was it me?This failure is not yours: the machine's disk is full") && page.contains("#1002"),
        "{page}"
    );
    let page = paste("Re: [llvm/llvm-project] Change 3 (PR #1004)", "b", "2/builds/2").await;
    assert!(
        page.contains("is not yours: it comes from pull request 1003") && page.contains("has been reverted"),
        "{page}"
    );
    assert!(
        paste("llvm-ci left a comment (llvm/llvm-project#1003)", "b", "2/builds/2")
            .await
            .contains("This failure is yours")
    );
    for header in ["", "llvm-ci left a comment (llvm/llvm-project#1004)"] {
        assert!(paste(header, "b", "2/builds/77").await.contains("Build 77 of b was not found"));
    }
}
