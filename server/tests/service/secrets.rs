//! Credentials in logs and in settings, the write token, and connections.

use std::time::Duration;

use fleetwatch::simulator::Trouble;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{actions::*, alerts::*, rig::*, script::*};

const LEAKY: &str = "+ export DEPLOY_TOKEN=hunter2\n\
                     fatal: unable to access 'https://ci:hunter2@10.0.0.5/llvm/': Failed to connect to 10.0.0.5";

async fn shown(server: &Server) -> String {
    let mut shown = String::new();
    for path in ["/wall", "/builders/lab/a/2", "/incidents/1", "/alerts", "/api/v1/failures", "/api/v1/builds.csv"] {
        shown += &server.page(path).await;
    }
    shown
}

#[tokio::test]
async fn credentials_in_a_log_reach_no_page_message_or_table() {
    let (rig, server, receiver) = watched("").await;
    rig.world().fail(0, Trouble::printing(LEAKY));
    assert_eq!(receiver.heard(&server).await.len(), 1);
    let all = [shown(&server).await, receiver.posts().remove(0).text, rig.stored_history().await.concat()];
    assert!(all.iter().all(|text| text.contains("ci:***@10.0.0.5") && !text.contains("hunter2")));
}

#[tokio::test]
async fn credentials_that_were_stored_before_are_masked_at_the_first_start() {
    let (rig, mut server, receiver) = watched("").await;
    rig.world().fail(0, Trouble::printing(LEAKY));
    receiver.heard(&server).await;
    server.terminate().await;
    for unmask in [
        "UPDATE reports SET detail = REPLACE(detail, '***', 'hunter2') RETURNING detail",
        "UPDATE verdicts SET detail = REPLACE(detail, '***', 'hunter2') RETURNING detail",
        "UPDATE incidents SET detail = REPLACE(detail, '***', 'hunter2') RETURNING detail",
        "UPDATE outbox SET message = REPLACE(message, '***', 'hunter2') RETURNING message",
    ] {
        assert!(rig.select(unmask).await[0].contains("hunter2"));
    }
    let mut excerpt = flate2::write::DeflateEncoder::new(Vec::new(), Default::default());
    serde_json::to_writer(&mut excerpt, &[LEAKY.lines().zip(1..).map(|(line, n)| (n, line)).collect::<Vec<_>>()])
        .unwrap();
    let mut sql = rig.sql().await;
    sqlx::query("UPDATE excerpts SET body = $1").bind(excerpt.finish().unwrap()).execute(&mut sql).await.unwrap();
    sqlx::query("UPDATE instance SET masked = 0").execute(&mut sql).await.unwrap();
    drop(sql);

    let server = rig.serve().await;
    let page = shown(&server).await;
    assert!(page.contains("DEPLOY_TOKEN=***") && !page.contains("hunter2"));
    let stored = [rig.stored_history().await, rig.select("SELECT message FROM outbox").await].concat().concat();
    let file = std::fs::read(&rig.database).unwrap_or_default();
    assert!(!stored.contains("hunter2") && memchr::memmem::find(&file, b"hunter2").is_none());
}

#[cfg(unix)]
#[tokio::test]
async fn only_its_owner_can_read_the_database_or_a_backup() {
    use std::os::unix::fs::PermissionsExt;
    let rig = Rig::on_sqlite().await;
    let _server = rig.serve().await;
    run(rig.command(&["backup", "copy.db"])).await;
    for name in ["first.db", "first.db-wal", "copy.db"] {
        assert_eq!(rig.folder.path().join(name).metadata().unwrap().permissions().mode() & 0o777, 0o600, "{name}");
    }
}

#[tokio::test]
async fn a_mistyped_setting_is_refused_without_its_password() {
    let mut rig = Rig::on_sqlite().await;
    let refusal = async |rig: &Rig, arguments: &[&str]| {
        let output = run(rig.command(&[&["sync"], arguments].concat())).await;
        let said = String::from_utf8_lossy(&output.stdout).into_owned() + &stderr(&output);
        assert!(!output.status.success() && !said.contains("hunter"), "{said}");
        said
    };
    for (flag, value, advice) in [
        ("--source", "http://ci:hunter2@127.0.0.1:9", "NAME=URL"),
        ("--source", "lab=http://ci:hunter/2@127.0.0.1:9", "%2F"),
        ("--source", "lab=http://127.0.0.1:9/hunter@127.0.0.1:9", "%2F"),
        ("--source", "lab=http://127.0.0.1:9#hunter@127.0.0.1:9", "%23"),
        ("--database", "postgres:/ci:hunter2@127.0.0.1:9/db", "postgres://"),
        ("--database", "postgres://127.0.0.1:9/hunter@127.0.0.1:9/db", "%2F"),
        ("--database", "host=127.0.0.1 password=hunter2", "postgres://"),
        ("--database", "ci:hunter2@127.0.0.1/db", "postgres://"),
        ("--public-url", "ci:hunter2@", "public"),
        ("--", "http://ci:hunter2@127.0.0.1:9", "unexpected"),
    ] {
        assert!(refusal(&rig, &[flag, value]).await.contains(advice), "{value}");
    }
    rig.config = "source = 'lab=http://ci:hunter2@127.0.0.1:9'".to_owned();
    assert!(refusal(&rig, &[]).await.contains("[[tables]]"));
    assert_eq!(std::fs::read_dir(&rig.folder).unwrap().count(), 1, "only the config");
}

#[tokio::test]
async fn guesses_at_the_token_are_logged_and_soon_refused() {
    let (_rig, server, _receiver) = watched("").await;
    for _ in 0..5 {
        assert_eq!(post(&server, "/sign-in", "token=wrong", &[]).await.status(), 403);
        assert_eq!(post(&server, "/incidents/1/release", "", &[("authorization", "Bearer x")]).await.status(), 403);
    }
    assert_eq!(post(&server, "/sign-in", "token=the-write-token", &[]).await.status(), 429);
    assert_eq!(post(&server, "/incidents/1/release", "", &[BEARER]).await.status(), 429);
    assert_eq!(server.log().matches("a wrong write token came from 127.0.0.1").count(), 10);
}

#[tokio::test]
async fn a_session_lasts_two_weeks_and_signing_out_ends_it_for_every_copy_of_the_cookie() {
    let (rig, server, _receiver) = watched("").await;
    rig.world().fail(0, Trouble::disk_full());
    server.settle().await;
    let welcome = post(&server, "/sign-in", "token=the-write-token", &[]).await;
    let set = welcome.headers()["set-cookie"].to_str().unwrap();
    assert!(set.contains("Max-Age=1209600"));
    let cookie = ("cookie", set.split(';').next().unwrap());
    let page = server.http.get(format!("{}/incidents/1", server.url)).header(cookie.0, cookie.1).send().await;
    let page = page.unwrap().text().await.unwrap();
    let key = page.split(r#"name="key" value=""#).nth(1).unwrap().split('"').next().unwrap();
    let form = format!("key={key}");
    assert_eq!(post(&server, "/incidents/1/release", &form, &[cookie]).await.status(), 303);
    assert_eq!(post(&server, "/sign-out", &form, &[cookie]).await.status(), 303);
    assert_eq!(post(&server, "/incidents/1/release", &form, &[cookie]).await.status(), 403);
}

#[tokio::test]
#[ignore = "waits for 30 seconds"]
async fn idle_and_half_sent_connections_are_closed() {
    let rig = Rig::on_sqlite().await;
    let server = rig.serve().await;
    let sent = [
        "",
        "GET /healthz HTTP/1.1\r\nHost: a",
        "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n",
        "POST /search HTTP/1.1\r\nHost: a\r\nContent-Type: application/x-www-form-urlencoded\r\nContent-Length: 9\r\n\r\nq",
    ];
    let closed = sent.map(async |text| {
        let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).await.unwrap();
        stream.write_all(text.as_bytes()).await.unwrap();
        tokio::time::timeout(Duration::from_secs(45), stream.read_to_end(&mut Vec::new())).await.is_ok()
    });
    assert_eq!(futures_util::future::join_all(closed).await, [true; 4]);
}
