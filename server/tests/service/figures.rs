//! What family, builder and worker pages count, and what pages do with odd requests.

use fleetwatch::simulator::Trouble;
use fleetwatch_triage::Span;

use crate::{actions::*, alerts::*, pages::text, rig::*, script::*};

#[tokio::test]
async fn a_family_and_a_builder_see_an_incident_through_their_own_builds() {
    let rig = Rig::new().await;
    rig.world().fleet(&["slow-a", "quick-a"]);
    let (culprit, _) = rig.world().commit(PARSER);
    (0..2).for_each(|builder| _ = rig.world().fail(builder, broken_parser()));
    rig.world().revert(culprit);
    rig.world().pass(1);
    let server = rig.serve().await;
    assert!(text(&server.page("/families/slow").await).contains("slow-aOpen"));
    assert!(text(&server.page("/families/quick").await).contains("quick-aResolved"));
    assert!(text(&server.page("/builders/lab/quick-a").await).contains("Time to recover10 min"));
}

#[tokio::test]
async fn a_builder_that_was_red_or_offline_all_window_is_among_the_worst_without_building() {
    let rig = Rig::new().await;
    rig.world().fleet(&["red-a", "gone-a", "busy-a"]);
    rig.world().fail(0, Trouble::disk_full());
    rig.world().workers[1].connected = false;
    rig.world().wait(Span::days(3));
    rig.world().pass(2);
    let server = rig.serve().await;
    let page = text(&server.page("/?window=24h").await);
    assert!(page.contains("red-a100%") && page.contains("gone-a100%"), "{page}");
    // History begins inside the two days before these two.
    assert!(server.list("families?window=48h").await.iter().all(|family| family["previous_failure_rate"].is_null()));
}

#[tokio::test]
async fn an_outage_is_nobodys_sick_machine_and_not_ours_to_fix() {
    let (rig, server, _receiver) = watched("").await;
    (0..3).for_each(|builder| _ = rig.world().fail(builder, Trouble::no_network()));
    server.settle().await;
    assert!(server.page("/wall").await.contains("An outage on many machines"));
    assert!(server.page("/workers/lab/a-worker").await.contains("This machine is well"));
    rig.world().fail(0, Trouble::printing("/bin/sh: 1: ninja: not found"));
    server.settle().await;
    let page = text(&server.page("/workers/lab/a-worker").await);
    assert!(page.contains("This machine is sick. Missing tool on a-worker"), "{page}");
}

#[tokio::test]
async fn a_sick_worker_and_a_lost_connection_each_have_a_card_under_their_headline() {
    let rig = Rig::new().await;
    rig.world().add_builder("two", &["sick", "well"]);
    rig.world().fleet(&["one"]);
    rig.world().build_on(0, 0, Some(Trouble::disk_full()));
    rig.world().build_on(0, 1, None);
    rig.world().fail(1, Trouble::lost_worker());
    let server = rig.serve().await;
    for (builder, card) in [("two", "Disk trouble on sick"), ("one", "Lost connection")] {
        let wall = server.page(&format!("/wall?builders={builder}")).await;
        assert!(wall.contains("Ours to fix: 1 builder") && wall.contains(card), "{}", text(&wall));
    }
}

#[tokio::test]
async fn a_refused_form_gives_its_reason_on_its_own_page_and_stray_parameters_are_ignored() {
    let (rig, server, _receiver) = watched("").await;
    rig.world().fail(0, Trouble::disk_full());
    server.settle().await;
    let refused = post(&server, "/incidents/1/claim", "name=", &[BEARER, ("accept", "text/html")]).await;
    assert_eq!(refused.status(), 400);
    let page = refused.text().await.unwrap();
    assert!(
        page.contains("Disk trouble on a-worker") && page.contains(r#"role="alert""#) && page.contains("give a name")
    );
    for path in ["/", "/wall", "/incidents", "/incidents/1", "/alerts", "/accuracy", "/flakes", "/builders/lab/a"] {
        server.page(&format!("{path}?utm_source=chat")).await;
    }
}

#[tokio::test]
async fn a_list_that_stops_says_so_and_goes_on() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a"]);
    (0..30).for_each(|_| _ = rig.world().commit(UNRELATED));
    let server = rig.serve().await;
    let page = server.page("/search?q=Change").await;
    assert!(page.contains("The list stops at 25") && page.contains("all=true") && !page.contains("Change 0 "));
    assert!(server.page("/search?q=Change&all=true").await.contains("Change 0 "));
}

#[tokio::test]
async fn a_failed_rebuild_of_an_older_commit_adds_no_time_broken() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a"]);
    let (culprit, _) = rig.world().commit(PARSER);
    rig.world().fail(0, broken_parser());
    rig.world().revert(culprit);
    rig.world().pass(0);
    let rebuild = rig.world().fail(0, broken_parser());
    rig.world().builds[rebuild].commit = Some(culprit);
    rig.world().wait(Span::hours(5));
    rig.world().pass(0);
    assert_eq!(rig.serve().await.json("/api/v1/report").await["lost"]["commit"], 600);
}
