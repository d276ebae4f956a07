//! Keeping data: backups, retention, upgrades and shutting down.

use fleetwatch::simulator::Trouble;
use fleetwatch_triage::Span;

use crate::{rig::*, script::*};

#[tokio::test]
async fn a_backup_taken_while_serving_holds_everything_and_overwrites_nothing() {
    let mut rig = Rig::on_sqlite().await;
    rig.simulate(6, 8, 2);
    let _server = rig.serve().await;
    assert!(run(rig.command(&["backup", "copy ?#1.db"])).await.status.success());
    assert!(stderr(&run(rig.command(&["backup", "copy ?#1.db"])).await).contains("exists already"));
    rig.master.stop();
    rig.database = "copy ?#1.db".to_owned();
    let restored = rig.start(&[]).await;
    restored.trouble().await;
    assert_eq!(restored.list("failures").await, _server.list("failures").await);
    assert_eq!(restored.list("families").await, _server.list("families").await);
}

#[tokio::test]
async fn excerpts_expire_and_findings_outlive_them() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a"]);
    rig.world().fail(0, Trouble::disk_full());
    let server = rig.start(&["--keep-excerpts", "2d"]).await;
    server.settle().await;
    assert!(server.page("/builders/lab/a/2").await.contains("Building CXX"));
    rig.world().wait(Span::days(3));
    rig.world().pass(0);
    server.settle().await;
    let page = server.page("/builders/lab/a/2").await;
    assert!(
        !page.contains("Building CXX")
            && page.contains("excerpt has expired")
            && page.contains("No space left on device</mark>")
    );
}

#[tokio::test]
async fn a_database_from_a_newer_version_is_refused_untouched() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a"]);
    rig.sync().await;
    rig.select("UPDATE _sqlx_migrations SET version = version + 9000 RETURNING description").await;
    let state = async || (rig.stored_history().await, rig.select("SELECT CAST(term AS TEXT) FROM instance").await);
    let before = state().await;
    rig.world().pass(0);
    assert!(stderr(&run(rig.command(&["sync"])).await).contains("written by a newer fleetwatch"));
    assert_eq!(state().await, before);
}

/// Each migration has a file of rows as that version wrote them, in `tests/stored`.
#[tokio::test]
async fn a_database_written_by_each_migration_opens_whole() {
    for migration in MIGRATIONS.iter() {
        let mut rig = Rig::new().await;
        rig.load_rows_of_schema(migration.version).await;
        rig.copy_there_and_back().await;
        rig.master.stop();
        let server = rig.start(&[]).await;
        server.trouble().await;
        assert_eq!(server.list("failures").await.len(), 2);
        assert!(server.page("/builders/lab/a/2").await.contains("Building CXX"));
        let incident = server.page("/incidents/1").await;
        assert!(
            ["Claimed by on-call", "A person set the cause", "<b>Silenced</b>", "Claimed it"]
                .iter()
                .all(|text| incident.contains(text))
        );
        assert!(server.page("/alerts").await.contains("Delivered"));
        assert_eq!(server.list("families?window=30d").await[0]["builds"], 3);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn sigterm_shuts_down_cleanly_with_a_wall_open() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a"]);
    let mut server = rig.serve().await;
    let mut events = server.get("/events").await;
    assert!(events.chunk().await.unwrap().unwrap().starts_with(b"data: "));
    server.terminate().await;
    while events.chunk().await.unwrap().is_some() {}
    assert!(!server.log().contains("ERROR"), "{}", server.log());
}

#[tokio::test]
#[ignore = "needs more than 4096 open files"]
async fn event_streams_past_the_limit_are_refused_until_one_closes() {
    let rig = Rig::on_sqlite().await;
    let server = rig.start(&["--poll-every", "60s"]).await;
    let mut streams = Vec::new();
    for _ in 0..4096 {
        streams.push(server.get("/events").await.error_for_status().unwrap());
    }
    assert_eq!([server.get("/events").await.status(), server.get("/wall").await.status()], [503, 200]);
    streams.clear();
    eventually("a free stream", async || (server.get("/events").await.status() == 200).then_some(())).await;
}
