//! What merge scripts ask: the breakages between two commits, and a green commit despite a sick machine.

use fleetwatch::simulator::Trouble;
use fleetwatch_triage::Span;
use serde_json::json;

use crate::{pages::text, rig::*, script::*};

/// Returns a good commit, a culprit, a commit while it was in place, and its revert.
fn break_and_revert(rig: &Rig) -> [String; 4] {
    let mut world = rig.world();
    world.fleet(&["a", "b"]);
    let (culprit, _) = world.commit(PARSER);
    world.fail(0, broken_parser());
    world.commit(UNRELATED);
    world.fail(1, broken_parser());
    world.revert(culprit);
    (0..2).for_each(|builder| _ = world.pass(builder));
    [0, 1, 2, 3].map(|place| world.commits[place].revision.clone())
}

#[tokio::test]
async fn a_range_lists_each_breakage_and_what_to_cherry_pick() {
    let rig = Rig::new().await;
    let [good, culprit, inside, revert] = break_and_revert(&rig);
    let (_, unbuilt) = rig.world().commit(UNRELATED);
    let server = rig.serve().await;
    let range = server.json(&format!("/api/v1/range?from={good}&to={inside}")).await;
    let fields = ["culprit", "last_good", "first_bad", "fixed_by", "present_at_end"];
    assert_eq!(json!(fields.map(|field| &range["breakages"][0][field])), json!([culprit, good, culprit, revert, true]));
    assert_eq!(range["cherry_pick"], json!([revert]));
    let page = text(&server.page(&format!("/range?from={good}&to={inside}")).await);
    assert!(page.contains(&format!("git cherry-pick {revert}")), "{page}");
    assert_eq!(server.json(&format!("/api/v1/range?from={revert}&to={unbuilt}")).await["breakages"], json!([]));

    for (range, code) in [(&inside, 3), (&revert, 0), (&unbuilt, 1)].map(|(end, code)| (format!("{good}..{end}"), code))
    {
        assert_eq!(
            run(rig.command(&["range", &range, "--server", &server.url])).await.status.code(),
            Some(code),
            "{range}"
        );
    }
    for (range, reason) in
        [(format!("{revert}..{good}"), "older commit first"), (format!("{good}..abcdef01"), "no commit `abcdef01`")]
    {
        assert!(stderr(&run(rig.command(&["range", &range, "--server", &server.url])).await).contains(reason));
    }
}

#[tokio::test]
async fn a_range_can_be_older_than_the_history_in_memory() {
    let rig = Rig::current(Span::days(40)).await;
    let [good, culprit, inside, _] = break_and_revert(&rig);
    for _ in 0..39 {
        let mut world = rig.world();
        world.wait(Span::hours(23));
        world.commit(UNRELATED);
        (0..2).for_each(|builder| _ = world.pass(builder));
    }
    let server = rig.start(&["--backfill", "60d"]).await;
    server.settle().await;
    let range = server.json(&format!("/api/v1/range?from={good}&to={inside}")).await;
    assert_eq!(json!([range["is_broken_at_end"], range["breakages"][0]["culprit"]]), json!([true, culprit]));
}

#[tokio::test]
async fn green_says_why_newer_commits_are_not_and_can_go_on_without_a_sick_machine() {
    let rig = Rig::new().await;
    let [.., revert] = break_and_revert(&rig);
    let (_, newest) = rig.world().commit(UNRELATED);
    rig.world().pass(0);
    rig.world().fail(1, Trouble::disk_full());
    let server = rig.serve().await;
    let green = server.json("/api/v1/green").await;
    assert_eq!(json!([green["revision"], green["newer"][0]["reason"]]), json!([revert, "Disk trouble on b-worker"]));
    assert!(green["age"].as_i64().unwrap() > Span::days(9).0);
    let output = run(rig.command(&["green", "--allow-infra", "--server", &server.url])).await;
    assert!(stderr(&output).contains("from reporting: b"));
    assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("{newest}\n"));
}
