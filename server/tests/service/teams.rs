//! A team's view of everything: its page, lists, the grid, the green commit and the commands.

use fleetwatch::simulator::Trouble;
use serde_json::json;

use crate::{pages::text, rig::*, script::*};

/// Team `gpu` has a full disk and waits for a commit that broke `cpu-a` too. Returns the last good commit and that one.
async fn bad_day() -> (Rig, Server, [String; 2]) {
    let mut rig = Rig::new().await;
    rig.config = "[[team]]\nname = 'gpu'\nbuilders = ['gpu-*']".to_owned();
    let commits = {
        let mut world = rig.world();
        world.fleet(&["gpu-a", "gpu-b", "cpu-a", "cpu-b"]);
        world.fail(0, Trouble::no_gpu());
        let (_, good) = world.commit(UNRELATED);
        (0..4).for_each(|builder| _ = world.pass(builder));
        let (_, bad) = world.commit(PARSER);
        world.fail(2, broken_parser());
        world.fail(1, broken_parser());
        world.fail(0, Trouble::disk_full());
        world.fail(3, Trouble::out_of_memory());
        [good, bad]
    };
    let server = rig.serve().await;
    (rig, server, commits)
}

#[tokio::test]
async fn a_teams_page_sorts_its_day_and_gives_a_note_to_hand_over() {
    let (_rig, server, [good, bad]) = bad_day().await;
    let page = text(&server.page("/teams/gpu").await);
    let advice = format!("Ask the author of {}", &bad[..10]);
    let in_order =
        ["Needs us", "Disk trouble", "Waiting for others", &advice, &good[..10], "Cleared", "Device trouble"];
    let places = in_order.map(|part| page.find(part).unwrap_or_else(|| panic!("{part} in {page}")));
    assert!(places.is_sorted() && !page.contains("cpu-") && page.contains("- [Disk trouble on gpu-a-worker](http://"));
    assert_eq!(server.get("/teams/cpu").await.status(), 404);
}

#[tokio::test]
async fn every_list_takes_a_team_and_its_next_page_keeps_to_it() {
    let (_rig, server, _) = bad_day().await;
    for path in [
        "/",
        "/incidents",
        "/commits",
        "/api/v1/builders",
        "/api/v1/families",
        "/api/v1/failures",
        "/api/v1/incidents",
        "/api/v1/builds.csv",
        "/api/v1/rates.csv",
    ] {
        let page = server.page(&format!("{path}?team=gpu")).await;
        assert!(page.contains("gpu") && !page.contains("cpu"), "{path}: {page}");
        assert_eq!(server.get(&format!("{path}?team=gpus")).await.status(), 400, "{path}");
    }
    assert!(server.page("/incidents?team=gpu").await.contains(r#"href="/flakes?team=gpu""#));
    for list in ["failures", "incidents"] {
        let mut next = json!(format!("/api/v1/{list}?team=gpu&limit=1"));
        let mut rows = 0;
        while let Some(path) = next.as_str() {
            let page = server.json(path).await;
            rows += page[list].as_array().unwrap().len();
            next = page["next"].clone();
        }
        assert_eq!(rows, 3, "{list}");
    }
}

#[tokio::test]
async fn the_green_commit_is_the_same_in_the_api_the_badge_the_grid_and_the_command() {
    let (rig, server, [good, _]) = bad_day().await;
    let green = server.json("/api/v1/green?team=gpu").await;
    assert_eq!(json!([green["revision"], green["behind_commits"]]), json!([good, 1]));
    let reasons: Vec<_> = green["blocked_by"].as_array().unwrap().iter().map(|row| row["reason"].clone()).collect();
    assert_eq!(reasons, ["Disk trouble on gpu-a-worker", "Compile error in Parser.cpp"]);
    assert!(server.page("/api/v1/green.svg?team=gpu").await.contains(&good[..10]));
    let grid = server.page("/commits?team=gpu").await;
    assert!(text(&grid).contains(&format!("Newest green {}", &good[..10])));
    assert!(grid.contains(r#"<td class="band"><a"#) && grid.contains("gpu-b #3: Commit"));
    let output = run(rig.command(&["green", "--server", &server.url, "--team", "gpu"])).await;
    assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("{good}\n"));
}

#[tokio::test]
async fn the_commands_tell_scripts_bad_news_from_no_news() {
    let mut rig = Rig::current(fleetwatch_triage::Span::DAY).await;
    rig.world().add_builder("a", &["a-worker"]);
    rig.world().commit(PARSER);
    rig.world().fail(0, Trouble::disk_full());
    let server = rig.serve().await;
    let ask = async |rig: &Rig, command| {
        let output = run(rig.command(&[command, "--server", &server.url])).await;
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    };
    assert_eq!(ask(&rig, "green").await, (3, String::new()));
    assert_eq!(
        ask(&rig, "status").await,
        (3, "Ours to fix: 1 builder broken by infra\n     1  infra    Disk trouble on a-worker  (a)\n".into())
    );
    rig.world().pass(0);
    server.settle().await;
    assert_eq!(ask(&rig, "status").await.0, 0);
    rig.master.stop();
    server.trouble().await;
    assert_eq!(ask(&rig, "status").await.0, 1);
}

#[tokio::test]
async fn the_api_answers_was_it_me() {
    let (_rig, server, [good, bad]) = bad_day().await;
    let answer = server.json(&format!("/api/v1/commits/{}", &bad[..9])).await;
    assert_eq!(json!([answer["answer"], answer["incidents"][0]["cause"]]), json!(["yes", "commit"]));
    assert_eq!(server.json(&format!("/api/v1/commits/{good}")).await["answer"], "no");
    assert_eq!(server.get("/api/v1/commits/9").await.status(), 404);
}

#[tokio::test]
async fn search_takes_references_as_people_write_them_but_no_other_repositorys() {
    let (rig, server, _) = bad_day().await;
    let master = rig.master.url();
    for (query, target) in [
        ("pr 1002", Some("/commits/1002")),
        ("llvm/llvm-project#1002", Some("/commits/1002")),
        ("github.com/llvm/llvm-project/pull/1002", Some("/commits/1002")),
        ("gpu-b #3", Some("/builders/lab/gpu-b/3")),
        (&format!("{master}#/workers/2"), Some("/workers/lab/gpu-b-worker")),
        ("llvm/llvm-zorg#1002", None),
        ("https://github.com/llvm/llvm-zorg/pull/1002", None),
    ] {
        let reply = server.get(&format!("/search?{}", serde_urlencoded::to_string([("q", query)]).unwrap())).await;
        assert_eq!(reply.headers().get("location").map(|path| path.to_str().unwrap()), target, "{query}");
    }
}

#[tokio::test]
async fn the_revert_command_keeps_a_title_as_text_and_warns_of_later_changes() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a"]);
    let culprit = rig.world().land("It's $(true)", "", vec![PARSER.to_owned()]);
    rig.world().fail(0, broken_parser());
    let (_, later) = rig.world().commit(PARSER);
    let server = rig.serve().await;
    let page = text(&server.page("/incidents/1").await);
    assert!(page.contains(r#"-m 'Revert "It'\''s $(true) (#1002)"'"#), "{page}");
    assert!(page.contains(&format!("change the same files:{}", &later[..10])));
    rig.world().revert(culprit);
    server.settle().await;
    assert!(!server.page("/incidents/1").await.contains("git revert"));
}

#[tokio::test]
async fn a_reply_stands_alone_and_answers_for_the_build_that_was_asked_about() {
    let (rig, server, [_, bad]) = bad_day().await;
    let reply = server.json(&format!("/api/v1/commits/{bad}")).await["reply"].as_str().unwrap().to_owned();
    let build = format!("[The build](<{}#/builders/3/builds/3>)", rig.master.url());
    for part in
        ["build 3 on cpu-a points at this commit", &build, "undeclared identifier 'lex'\n```", "To reproduce it"]
    {
        assert!(reply.contains(part), "{part} in {reply}");
    }
    let page = text(&server.page(&format!("/commits/{bad}?about=lab/gpu-a/4")).await);
    assert!(
        page.contains("build 4 on gpu-a is not this commit's doing: the build was broken by infrastructure"),
        "{page}"
    );
    assert!(page.contains("No space left") && !page.contains("To reproduce it"));
}

#[tokio::test]
async fn an_incidents_grid_shows_where_it_began_where_it_passes_and_where_it_ended() {
    let rig = Rig::new().await;
    rig.world().fleet(&["clang-a", "clang-b", "lldb-c"]);
    for _ in 0..10 {
        rig.world().commit(UNRELATED);
        rig.world().pass(0);
    }
    let (culprit, _) = rig.world().commit("llvm/test/IR/parse.ll");
    for _ in 0..40 {
        rig.world().fail(0, Trouble::tests(&["LLVM :: IR/parse.ll"]));
        (1..3).for_each(|builder| _ = rig.world().pass(builder));
        rig.world().commit(UNRELATED);
    }
    rig.world().revert(culprit);
    rig.world().pass(0);
    let server = rig.serve().await;
    for path in ["/incidents/1", "/tests/LLVM%20%3A%3A%20IR%2Fparse.ll"] {
        let page = server.page(path).await;
        let grid = page.split(r#"id="grid""#).nth(1).unwrap().split("</table>").next().unwrap();
        let shown = crate::pages::text(grid);
        for part in ["clang-aclang-b", "Suspect ", "Fix ", "Change 7 ", "17 built commits left out"] {
            assert!(shown.contains(part), "{part} in {shown}");
        }
        assert!(!shown.contains("lldb-c") && !shown.contains("Change 6 "), "{shown}");
    }
    let first = server.json("/api/v1/commits?builders=clang-a").await;
    let second = server.json(first["next"].as_str().unwrap()).await;
    let cell = &first["rows"][2]["cells"][0];
    assert!(cell["build"]["cause"] == "commit" && cell["is_in_a_band"] == true && cell["is_good"] == false);
    assert_eq!([&first, &second].map(|page| page["rows"].as_array().unwrap().len()), [50, 3]);
}

#[tokio::test]
async fn the_api_has_what_the_pages_show_and_a_flakes_trend_needs_more_than_chance() {
    let mut rig = Rig::new().await;
    rig.config = "[[team]]\nname = 'gpu'\nbuilders = ['a']".to_owned();
    rig.world().fleet(&["a"]);
    rig.world().fail(0, Trouble::disk_full());
    for round in 0..140 {
        rig.world().pass(0);
        let test = match round {
            20 | 100 | 130 => "LLVM :: steady.ll",
            80.. if round % 4 == 1 => "LLVM :: rising.ll",
            _ => continue,
        };
        rig.world().fail(0, Trouble::tests(&[test]));
    }
    let server = rig.serve().await;
    let flakes = server.list("flakes?window=24h").await;
    assert_eq!([&flakes[0]["trend"], &flakes[1]["trend"]], ["rising", "steady"]);
    assert!(server.page("/flakes?window=24h").await.contains("Rising"));
    assert_eq!(server.json("/api/v1/builders/lab/a").await["report_card"]["false_alarms"], 19);
    assert_eq!(server.json("/api/v1/teams/gpu").await["cleared"], serde_json::json!([]));
    assert_eq!(server.json("/api/v1/teams/gpu?since=2020-01-01").await["cleared"][0]["next_step"], "Recovered.");
    assert!(server.page("/teams/gpu?since=2020-01-01T08:00").await.contains("Disk trouble"));
    assert!(server.json("/api/v1/accuracy").await["seen_late"].as_u64() > Some(0));
}
