//! The pages, as HTML.

use std::collections::BTreeSet;

use fleetwatch::simulator::{Trouble, World};
use regex::Regex;

use crate::{rig::*, script::*};

const HOSTILE: &str = "c++/x <script>alert(1)</script> \"50%\"";

pub fn text(html: &str) -> String {
    Regex::new("<[^>]*>").unwrap().replace_all(html, "").into_owned()
}

async fn search(server: &Server, query: &str) -> reqwest::Response {
    let request =
        server.http.post(format!("{}/search", server.url)).header("content-type", "application/x-www-form-urlencoded");
    request.body(serde_urlencoded::to_string([("q", query)]).unwrap()).send().await.unwrap()
}

#[tokio::test]
async fn every_link_leads_somewhere_and_outside_text_stays_text_under_a_prefix() {
    let mut rig = Rig::new().await;
    rig.config = "public_url = 'https://example.org/fleet/'\n[[team]]\nname = '<script>t'\nbuilders = ['*']\ncontact = '<script>c'".to_owned();
    {
        let mut world = rig.world();
        world.fleet(&[HOSTILE, "b"]);
        world.land(HOSTILE, "", vec![PARSER.to_owned()]);
        world.fail(0, Trouble::compile(PARSER, HOSTILE));
        world.fail(1, Trouble::tests(&[&format!("X :: {HOSTILE}")]));
        world.pass(1);
    }
    rig.master.misbehave(
        "changes",
        fleetwatch::simulator::Mischief::Edit(|reply| {
            reply["changes"]
                .as_array_mut()
                .unwrap()
                .iter_mut()
                .for_each(|change| change["revlink"] = "javascript:alert(1)".into());
        }),
    );
    let server = rig.serve().await;
    let link = Regex::new(r##"(?:href|src|action)="([^"#]*)"##).unwrap();
    let mut seen = BTreeSet::new();
    let mut queue = vec!["/fleet/".to_owned(), "/fleet/search?q=%3Cscript%3E".to_owned()];
    while let Some(path) = queue.pop() {
        let response = server.get(&path).await;
        assert_eq!(response.status(), 200, "{path}");
        assert!(
            response.headers()["content-security-policy"]
                .to_str()
                .unwrap()
                .starts_with("default-src 'none'; script-src 'self';")
        );
        if !response.headers()["content-type"].to_str().unwrap().starts_with("text/html") {
            continue;
        }
        let page = response.text().await.unwrap();
        assert!(!page.contains("<script>") && !page.contains(" style="), "{path}");
        for target in link.captures_iter(&page).map(|found| found[1].replace("&amp;", "&")) {
            let is_ours = target.starts_with("/fleet/");
            assert!(
                is_ours || target.is_empty() || target.starts_with('?') || target.starts_with(&rig.master.url()),
                "{target} on {path}"
            );
            queue.extend((is_ours && seen.insert(target.clone())).then_some(target));
        }
    }
    for section in [
        "wall?team=",
        "families/c%2B%2B",
        "builders/lab/c%2B%2B%2Fx",
        "workers/lab/c",
        "incidents/",
        "commits/",
        "flakes",
        "alerts",
    ] {
        assert!(seen.iter().any(|path| path.starts_with(&format!("/fleet/{section}"))), "{section} in {seen:?}");
    }
    assert!(server.page("/fleet").await.contains("&lt;script&gt;alert(1)"));
}

#[tokio::test]
async fn a_build_page_says_what_broke_and_how_to_reproduce_it() {
    let mut rig = Rig::new().await;
    rig.config = "[[team]]\nname = 'core'\nbuilders = ['a']\ncontact = '#core-bots'".to_owned();
    rig.world().fleet(&["a"]);
    rig.world().commit("llvm/test/MC/x.s");
    rig.world().fail(0, Trouble::tests(&["LLVM :: MC/x.s"]));
    let page = rig.serve().await.page("/builders/lab/a/2").await;
    for expected in [
        "Broken by a commit",
        "#core-bots",
        "-DCMAKE_BUILD_TYPE=Release",
        "\nopt -S test/MC/x.s | FileCheck",
        "cmake-configure",
        "#/builders/1/builds/2/steps/4/logs/stdio",
        "https://git.example.org/llvm-project/pull/1002",
    ] {
        assert!(page.contains(expected), "{expected}");
    }
}

#[tokio::test]
async fn a_builder_page_has_its_record_and_pages_through_its_history() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a"]);
    for index in 0..59 {
        let mut world = rig.world();
        world.commit(UNRELATED);
        world.commit(UNRELATED);
        world.build_on(0, 0, (index == 20).then(Trouble::disk_full));
    }
    (0..3).for_each(|_| _ = rig.world().commit(UNRELATED));
    let server = rig.serve().await;
    let page = server.page("/builders/lab/a").await;
    for expected in [
        "False alarms100%",
        "Time to recover12 min",
        "Not built yet3 commits",
        "Commits per build2.0",
        "Build time10 min",
        "no builds",
    ] {
        assert!(text(&page).contains(expected), "{expected} in {}", text(&page));
    }
    assert!(page.contains(">#11<") && !page.contains(">#10<") && page.contains("before=11"));
    let older = server.page("/builders/lab/a?before=11").await;
    assert!(older.contains(">#10<") && !older.contains(">#11<") && !older.contains("Older builds"));
}

#[tokio::test]
async fn the_commit_page_answers_was_it_me() {
    let rig = Rig::new().await;
    let [innocent, guilty, newest] = {
        let mut world = rig.world();
        world.fleet(&["a", "b", "running", "queued", "gone", "libc"]);
        world.builders[5].projects = vec!["libc"];
        let innocent = world.commit(UNRELATED).1;
        let guilty = world.commit(PARSER);
        (0..2).for_each(|builder| _ = world.fail(builder, broken_parser()));
        let newest = world.revert(guilty.0);
        world.pass(0);
        world.start(2, 2);
        world.builders[3].waiting = Some(world.now);
        world.workers[4].connected = false;
        [innocent, guilty.1, world.commits[newest].revision.clone()]
    };
    let server = rig.serve().await;
    let page = async |reference: &str| text(&server.page(&format!("/commits/{reference}")).await);
    let answer = page(&World::pull_request(2).to_string()).await;
    assert!(
        answer.contains(&format!(
            "Yes: this commit broke 2 builders (Compile error in Parser.cpp), and it has since been reverted by {}.",
            &newest[..10]
        )),
        "{answer}"
    );
    for group in [
        "points at this commit: 2 builders",
        "Building it now: 1",
        "still to build it: 1",
        "Offline or stalled: 1",
        "Not triggered by it: 1",
    ] {
        assert!(answer.contains(group), "{group} in {answer}");
    }
    assert!(page(&guilty[..8].to_uppercase()).await.contains("Yes: "));
    assert!(page(&newest).await.contains("Too early to say: "));
    {
        let mut world = rig.world();
        let running = world.builds.len() - 1;
        world.finish(running, None);
        world.pass(3);
    }
    server.settle().await;
    assert!(page(&innocent).await.contains("Too early to say: "));
    rig.world().commit(PARSER);
    (0..2).for_each(|builder| _ = rig.world().pass(builder));
    server.settle().await;
    assert!(page(&innocent).await.contains("No: no failure points at this commit"));
    let unknown = server.get("/commits/999").await;
    assert!(unknown.status() == 404 && unknown.text().await.unwrap().contains("not merged yet"));
}

#[tokio::test]
async fn a_breakage_that_clears_unexplained_acquits_no_commit_in_range() {
    for (in_range, answer) in [(2, "Cannot tell: it is one of 2 commits"), (40, "Cannot tell: it is one of 40 commits")]
    {
        let rig = Rig::new().await;
        rig.world().fleet(&["a"]);
        let revisions: Vec<_> = (0..in_range).map(|_| rig.world().commit("llvm/lib/IR/A.cpp").1).collect();
        rig.world().fail(0, broken_parser());
        rig.world().commit(PARSER);
        rig.world().pass(0);
        let server = rig.serve().await;
        for revision in revisions {
            let page = text(&server.page(&format!("/commits/{revision}")).await);
            assert!(page.contains(answer), "{page}");
        }
    }
}

#[tokio::test]
async fn search_takes_whatever_people_paste() {
    let rig = Rig::new().await;
    rig.world().fleet(&["clang-a"]);
    let (_, revision) = rig.world().commit(PARSER);
    rig.world().fail(0, Trouble::tests(&["LLVM :: MC/fixup.s"]));
    let server = rig.serve().await;
    let comment = "LLVM Buildbot has detected a new failure on builder `clang-a` running on `w`.\n\nhttps://lab.example.org/#/builders/77/builds/2";
    for (query, place) in [
        ("clang-a", "/builders/lab/clang-a".to_owned()),
        ("#1002", "/commits/1002".to_owned()),
        (&revision, format!("/commits/{revision}")),
        ("https://github.com/llvm/llvm-project/pull/1002/files", "/commits/1002".to_owned()),
        (&format!("{}#/builders/1/builds/2", rig.master.url()), "/builders/lab/clang-a/2".to_owned()),
        (comment, format!("/commits/{revision}?about=lab%2Fclang-a%2F2")),
    ] {
        assert_eq!(search(&server, query).await.headers()["location"], place, "{query}");
    }
    for (query, found) in [
        ("A-WORKER", "/workers/lab/clang-a-worker"),
        ("fixup.s", "/incidents/1"),
        ("expected string", "/builders/lab/clang-a/2"),
        ("zzz", "Nothing matches"),
    ] {
        assert!(search(&server, query).await.text().await.unwrap().contains(found), "{query}");
    }
}

#[tokio::test]
async fn the_wall_puts_infra_first_names_no_author_and_keeps_to_its_scope() {
    let mut rig = Rig::new().await;
    rig.config = "[[team]]\nname = 'gpu'\nbuilders = ['amdgpu-*']".to_owned();
    {
        let mut world = rig.world();
        world.fleet(&["amdgpu-a", "clang-a", "lldb-a"]);
        world.wait(fleetwatch_triage::Span::days(2));
        world.fail(0, Trouble::disk_full());
        world.commit("llvm/lib/IR/Value.cpp");
        world.fail(1, broken_parser());
        world.start(0, 0);
    }
    let server = rig.serve().await;
    let wall = server.page("/wall").await;
    assert!(wall.find("Disk trouble on amdgpu-a-worker").unwrap() < wall.find("Compile error in Parser.cpp").unwrap());
    for expected in ["Ours to fix", "Rebuilding, about 10 min left", "(unsure)", r#"class="old""#] {
        assert!(wall.contains(expected), "{expected}");
    }
    assert!(!wall.contains("Developer"));
    assert!(!server.page("/wall?team=gpu").await.contains("clang-a"));
    assert!(server.page("/wall?families=clang&builders=lldb-*&source=lab").await.contains("Not our machines"));
    for mistake in ["team=gpus", "builders=lldb-*,lldv-*", "theme=blue"] {
        assert_eq!(server.get(&format!("/wall?{mistake}")).await.status(), 400, "{mistake}");
    }
}

#[tokio::test]
async fn the_demo_says_that_it_is_simulated_and_leaves_no_file() {
    let rig = Rig::on_sqlite().await;
    let server = rig.start(&["demo"]).await;
    eventually("the demo's incidents", async || server.page("/wall").await.contains("incident commit").then_some(()))
        .await;
    for path in ["/", "/wall", "/incidents", "/families/sanitizer", "/builders/simulated/sanitizer-windows"] {
        assert!(server.page(path).await.contains("This fleet is simulated"), "{path}");
    }
    assert!(server.page("/incidents/1").await.contains("/incidents/1/claim"), "a visitor can try the forms");
    assert!(rig.master.take_requests().is_empty());
    let files = std::fs::read_dir(&rig.folder).unwrap().map(|file| file.unwrap().path());
    assert_eq!(
        files.filter(|file| !file.extension().is_some_and(|ending| ending == "log" || ending == "toml")).count(),
        0
    );
}
