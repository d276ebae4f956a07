//! The JSON API and the other things that programs read.

use fleetwatch::simulator::Trouble;
use itertools::Itertools;

use crate::{rig::*, script::*};

#[tokio::test]
async fn lists_come_in_pages_that_neither_skip_nor_repeat() {
    let rig = Rig::new().await;
    rig.simulate(3, 20, 3);
    let server = rig.serve().await;
    let failures = server.list("failures").await;
    let incidents = server.list("incidents").await;
    assert!(failures.len() > 20 && incidents.len() > 4);
    assert_eq!(server.list("failures?limit=7").await, failures);
    assert_eq!(server.list("incidents?limit=2").await, incidents);
    let since = failures[10]["finished_at"].as_str().unwrap();
    let later =
        failures.iter().filter(|failure| failure["finished_at"].as_str().unwrap() >= since).cloned().collect_vec();
    assert_eq!(server.list(&format!("failures?since={since}")).await, later);
    assert_eq!(
        server.list(&format!("failures?since={}", since.parse::<fleetwatch_triage::Time>().unwrap().0)).await,
        later
    );
}

#[tokio::test]
async fn a_bad_parameter_gets_a_400_that_names_it() {
    let rig = Rig::new().await;
    let server = rig.serve().await;
    for (path, name) in [
        ("/api/v1/families?window=366d", "window"),
        ("/api/v1/families?windw=7d", "windw"),
        ("/api/v1/failures?since=yesterday", "since"),
        ("/api/v1/failures?limit=1001", "limit"),
        ("/api/v1/incidents?cursor=x", "cursor"),
        ("/api/v1/incidents?cause=gremlins", "cause"),
        ("/api/v1/builds.csv?until=soon", "until"),
        ("/?window=0d", "window"),
        ("/wall?builders=%5B", "builders"),
    ] {
        let response = server.get(path).await;
        assert_eq!(response.status(), 400, "{path}");
        assert!(response.text().await.unwrap().contains(&format!("{name}: ")), "{path}");
    }
    assert!(server.get("/api/v1/nothing").await.text().await.unwrap().starts_with(r#"{"error":"#));
    let long =
        server.http.post(format!("{}/search", server.url)).header("content-type", "application/x-www-form-urlencoded");
    assert_eq!(long.body("q".repeat(300_000)).send().await.unwrap().status(), 413);
}

#[tokio::test]
async fn exports_badges_and_metrics_keep_outside_text_as_text() {
    let rig = Rig::new().await;
    rig.world().fleet(&["=1+1 \"<b>\""]);
    rig.world().fail(0, Trouble::printing("@SUM(A1): No space left on device"));
    rig.world().commit(PARSER);
    let server = rig.serve().await;

    let builds = server.page("/api/v1/builds.csv").await;
    let rows = csv::Reader::from_reader(builds.as_bytes()).into_records().map(Result::unwrap).collect_vec();
    assert_eq!(
        [&rows[1][2], &rows[1][9], &rows[1][11]],
        ["'=1+1 \"<b>\"", "infra", "'@SUM(A1): No space left on device"]
    );
    let rates = server.page("/api/v1/rates.csv?window=30d").await;
    assert!(
        rates.lines().count() == 31
            && rates.lines().last().unwrap().starts_with("\"'=1+1")
            && rates.contains(",2,1,1,0,0,0,0.5000,"),
        "{rates}"
    );

    let name = "%3D1%2B1%20%22%3Cb%3E%22";
    let badge = server.page(&format!("/builders/lab/{name}/badge.svg")).await;
    assert!(
        badge.starts_with("<svg xmlns") && badge.contains(">infra<") && badge.contains("&lt;b&gt;\"</text>"),
        "{badge}"
    );
    assert!(server.page(&format!("/families/{name}/badge.svg")).await.contains("1 of 1 builder broken"));

    let metrics = server.page("/metrics").await;
    let labels = r#"source="lab",builder="=1+1 \"<b>\"",family="=1+1 \"<b>\"""#;
    for line in [
        &format!(r#"fleetwatch_builder_state{{{labels},state="failing",cause="infra"}} 1"#),
        &format!("fleetwatch_builder_lag_commits{{{labels}}} 1"),
        r#"fleetwatch_source_up{source="lab"} 1"#,
        "fleetwatch_poll_age_seconds{",
    ] {
        assert!(metrics.contains(line), "{line} in {metrics}");
    }
    assert_eq!([server.page("/healthz").await, server.page("/readyz").await], ["ok\n"; 2]);
}

#[tokio::test]
async fn the_openapi_document_changes_only_on_purpose() {
    let rig = Rig::on_sqlite().await;
    let document = rig.start(&[]).await.json("/api/v1/openapi.json").await;
    let names = |object: &serde_json::Value| object.as_object().into_iter().flat_map(|fields| fields.keys()).join(" ");
    let paths = document["paths"].as_object().unwrap().iter().map(|(path, item)| {
        let parameters = item["get"]["parameters"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|parameter| parameter["name"].as_str().unwrap());
        format!("{path} ({})", parameters.format(" "))
    });
    let schemas = document["components"]["schemas"].as_object().unwrap().iter();
    let schemas = schemas.map(|(name, schema)| {
        format!("{name} ({}{})", names(&schema["properties"]), names(&schema["allOf"][1]["properties"]))
    });
    insta::assert_snapshot!(paths.chain(schemas).join("\n"));
}
