//! Claiming, silencing and correcting.

use fleetwatch::simulator::Trouble;
use reqwest::Response;

use crate::{alerts::*, rig::*, script::*};

pub const BEARER: (&str, &str) = ("authorization", "Bearer the-write-token");

pub async fn post(server: &Server, path: &str, form: &str, headers: &[(&str, &str)]) -> Response {
    let request =
        server.http.post(format!("{}{path}", server.url)).header("content-type", "application/x-www-form-urlencoded");
    headers
        .iter()
        .fold(request, |request, (name, value)| request.header(*name, *value))
        .body(form.to_owned())
        .send()
        .await
        .unwrap()
}

#[tokio::test]
async fn writes_are_off_without_a_token() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a"]);
    rig.world().fail(0, Trouble::disk_full());
    let server = rig.serve().await;
    assert!(server.page("/incidents/1").await.contains("Changes are off"));
    for (path, form) in [("/incidents/1/claim", "name=x"), ("/sign-in", "token=")] {
        assert_eq!(post(&server, path, form, &[("authorization", "Bearer ")]).await.status(), 403);
    }
}

#[tokio::test]
async fn a_browser_signs_in_once_and_no_other_site_can_use_its_cookie() {
    let (rig, server, _receiver) = watched("").await;
    rig.world().fail(0, Trouble::disk_full());
    server.settle().await;
    assert_eq!(post(&server, "/sign-in", "token=wrong", &[]).await.status(), 403);
    let welcome = post(&server, "/sign-in", "token=the-write-token&incident=1", &[]).await;
    let set = welcome.headers()["set-cookie"].to_str().unwrap();
    assert!(
        set.contains("HttpOnly")
            && set.contains("SameSite=Lax")
            && set.contains("Max-Age")
            && !set.contains("the-write-token")
    );
    let cookie = ("cookie", set.split(';').next().unwrap());
    let page = server
        .http
        .get(format!("{}/incidents/1", server.url))
        .header(cookie.0, cookie.1)
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    let key = page.split(r#"name="key" value=""#).nth(1).unwrap().split('"').next().unwrap();
    assert!(!server.page("/incidents/1").await.contains(key));

    let form = format!("key={key}&name=on-call&note=clearing+it");
    for (form, headers) in [
        (form.as_str(), &[][..]),
        ("name=on-call", &[cookie]),
        (&form, &[cookie, ("sec-fetch-site", "cross-site")]),
        (&form, &[cookie, ("origin", "http://elsewhere.example")]),
    ] {
        assert_eq!(post(&server, "/incidents/1/claim", form, headers).await.status(), 403, "{headers:?}");
    }
    assert_eq!(post(&server, "/incidents/1/claim", &form, &[cookie, ("origin", &server.url)]).await.status(), 303);
    assert!(server.page("/wall").await.contains("Claimed by on-call"));
    post(&server, "/incidents/1/release", "from=on-call", &[BEARER]).await;
    assert!(!server.page("/wall").await.contains("Claimed"));
}

#[tokio::test]
async fn a_silence_holds_messages_back_until_it_ends() {
    let (rig, server, receiver) = watched("").await;
    rig.world().commit(PARSER);
    rig.world().fail(1, Trouble::out_of_memory());
    assert_eq!(receiver.heard(&server).await.len(), 1);
    for form in ["length=4h", "length=4h&builder=a"] {
        assert_eq!(post(&server, "/incidents/1/silence", form, &[BEARER]).await.status(), 303);
    }
    rig.world().fail(2, Trouble::out_of_memory());
    rig.world().fail(0, Trouble::disk_full());
    assert_eq!(receiver.heard(&server).await.len(), 1);
    assert!(server.page("/incidents/1").await.contains("<b>Silenced</b>"));
    post(&server, "/incidents/1/silence", "length=0s&builder=a", &[BEARER]).await;
    assert_eq!(receiver.heard(&server).await[1..], [DISK_OPENED]);
}

#[tokio::test]
async fn a_correction_shows_everywhere_and_outlasts_new_rules() {
    let (mut rig, server, _receiver) = watched("").await;
    rig.world().commit(PARSER);
    rig.world().fail(0, broken_parser());
    server.settle().await;
    assert_eq!(post(&server, "/incidents/1/correct", "cause=infra&note=a+stale+cache", &[BEARER]).await.status(), 303);
    assert!(server.page("/wall").await.contains("incident infra"));
    rig.world().fail(0, broken_parser());
    drop(server);
    rig.config = format!("disabled_rules = ['compile-error']\n{}", rig.config);
    let server = rig.serve().await;
    let incident = server.incident().await;
    assert!(
        incident["cause"] == "infra"
            && incident["suspects"][0].is_null()
            && evidence(&incident).contains("a stale cache")
    );
    for window in ["7d", "30d"] {
        assert_eq!(server.list(&format!("families?window={window}")).await[0]["by_cause"]["infra"], 2);
    }
}

#[tokio::test]
async fn a_claim_follows_its_incident_into_a_merge() {
    let (rig, server, _receiver) = watched("").await;
    (0..2).for_each(|builder| _ = rig.world().fail(builder, Trouble::no_network()));
    server.settle().await;
    post(&server, "/incidents/2/claim", "name=on-call", &[BEARER]).await;
    rig.world().fail(2, Trouble::no_network());
    server.settle().await;
    assert_eq!(server.incident().await["claim"]["name"], "on-call");
}

#[tokio::test]
async fn a_claim_is_taken_over_or_released_only_knowingly_and_its_note_is_on_the_wall() {
    let (rig, server, _receiver) = watched("").await;
    rig.world().fail(0, Trouble::disk_full());
    server.settle().await;
    for (action, form, status) in [
        ("claim", "name=early", 303),
        ("claim", "name=late", 409),
        ("claim", "name=late&from=early&note=new+disk", 303),
        ("release", "from=early", 409),
    ] {
        assert_eq!(post(&server, &format!("/incidents/1/{action}"), form, &[BEARER]).await.status(), status, "{form}");
    }
    assert!(server.page("/wall").await.contains("Claimed by late: new disk"));
}

#[tokio::test]
async fn maintenance_shows_where_it_applies_raises_no_alert_and_spares_the_report_card() {
    let (rig, server, receiver) = watched("").await;
    let tomorrow = (fleetwatch::clock::now() + fleetwatch_triage::Span::DAY).format("%Y-%m-%dT%H:%M").to_string();
    for form in [
        "target=worker:lab/a-worker&length=4h&reason=new+disks&by=on-call".to_owned(),
        format!("target=builder:lab/b&length=1h&from={tomorrow}"),
    ] {
        assert_eq!(post(&server, "/silences", &form, &[BEARER]).await.status(), 303, "{form}");
    }
    for form in ["target=a&length=1h", "target=builder:lab/b&length=1h&from=2001-01-01T00:00"] {
        assert_eq!(post(&server, "/silences", form, &[BEARER]).await.status(), 400, "{form}");
    }
    for path in ["/silences", "/workers/lab/a-worker", "/builders/lab/a"] {
        assert!(server.page(path).await.contains("new disks"), "{path}");
    }
    rig.world().now = fleetwatch::clock::now() - fleetwatch_triage::Span::minutes(9);
    rig.world().fail(0, Trouble::disk_full());
    rig.world().wait(fleetwatch_triage::Span::minutes(-10));
    rig.world().fail(1, Trouble::no_gpu());
    assert_eq!(receiver.heard(&server).await, ["incident.opened Device trouble on b-worker"]);
    assert!(server.page("/builders/lab/a").await.contains("0 of 0 red builds"));

    let silences = server.list("silences").await;
    assert_eq!([&silences[0]["target"], &silences[1]["target"]], ["worker:lab/a-worker", "builder:lab/b"]);
    post(&server, &format!("/silences/{}/end", silences[0]["id"]), "", &[BEARER]).await;
    assert_eq!(receiver.heard(&server).await[1..], [DISK_OPENED]);
    assert_eq!(server.list("silences").await.len(), 1);
}

#[tokio::test]
async fn a_script_is_told_in_json_why_a_write_did_nothing() {
    let (rig, server, _receiver) = watched("").await;
    rig.world().fail(0, Trouble::disk_full());
    server.settle().await;
    let too_long = format!("note={}", "x".repeat(300_000));
    for (path, form, status, why) in [
        ("/silences/99/end", "", 404, "no silence 99"),
        ("/incidents/1/take-back", "", 400, "no correction"),
        ("/incidents/1/note", &too_long, 413, "limit"),
    ] {
        let reply = post(&server, path, form, &[BEARER]).await;
        assert_eq!(reply.status(), status, "{path}");
        let problem: serde_json::Value = serde_json::from_str(&reply.text().await.unwrap()).unwrap();
        assert!(problem["error"].as_str().unwrap().contains(why), "{problem}");
    }
    assert!(!server.page("/incidents/1").await.contains("Took the correction back"));
}

#[tokio::test]
async fn a_write_with_no_fields_needs_no_body() {
    let (_rig, server, _receiver) = watched("").await;
    let builder = &server.list("builders").await[0]["name"];
    post(&server, "/silences", &format!("target=builder:lab/{}&length=1h", builder.as_str().unwrap()), &[BEARER]).await;
    let id = &server.list("silences").await[0]["id"];
    let request = server.http.post(format!("{}/silences/{id}/end", server.url)).header(BEARER.0, BEARER.1);
    assert_eq!(request.send().await.unwrap().status(), 303);
    assert!(server.list("silences").await.is_empty());
}

#[tokio::test]
async fn a_webhook_has_its_metrics_before_its_first_message() {
    let (_rig, server, _receiver) = watched("").await;
    let metrics = server.page("/metrics").await;
    assert!(metrics.contains(r#"fleetwatch_deliveries{webhook="hook",state="held"} 0"#), "{metrics}");
}
