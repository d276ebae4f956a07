//! Who may read a source that needs a password, and who may write.

use reqwest::{Method, header};

use crate::{rig::*, script::*};

const TOKEN: &str = "the-write-token";

async fn private(settings: &str) -> (Rig, std::process::Command) {
    let mut rig = Rig::new().await;
    rig.config = format!("{settings}\n[[team]]\nname = 'hush-team'\nbuilders = ['*']");
    rig.world().fleet(&["hush-builder"]);
    rig.world().commit(PARSER);
    rig.world().fail(0, broken_parser());
    let source = format!("hush-source={}", rig.master.url().replace("//", "//ci:hunter2@"));
    rig.sync_source(&source).await;
    let command = rig.command(&["--source", &source, "--listen", "0.0.0.0:0"]);
    (rig, command)
}

/// Every path that the router names, and every one of the API's document.
fn all_paths(openapi: &serde_json::Value) -> Vec<String> {
    let routes = regex::Regex::new(r#"\.route\(\s*"([^"]+)""#).unwrap();
    let routed = routes.captures_iter(include_str!("../../src/web/mod.rs")).map(|found| found[1].to_owned());
    let documented = openapi["paths"].as_object().unwrap().keys().cloned();
    let parameter = regex::Regex::new(r"\{[^}]+\}").unwrap();
    let others = ["/api/v1/openapi.json", "/no-such-page"].map(str::to_owned);
    routed.chain(documented).chain(others).map(|path| parameter.replace_all(&path, "1").into_owned()).collect()
}

#[tokio::test]
async fn no_route_shows_anything_of_a_private_source_without_a_sign_in() {
    let (rig, command) = private(&format!("write_token = '{TOKEN}'")).await;
    let server = rig.launch(command).await;
    let request = |method, path: &str| server.http.request(method, format!("{}{path}", server.url));
    let document = request(Method::GET, "/api/v1/openapi.json").bearer_auth(TOKEN).send().await.unwrap().text().await;
    let paths = all_paths(&serde_json::from_str(&document.unwrap()).unwrap());
    assert!(paths.len() > 60);
    for path in paths {
        let is_open = ["/healthz", "/readyz", "/sign-in"].contains(&path.as_str()) || path.starts_with("/assets/");
        for (method, accepted) in [(Method::GET, "text/html"), (Method::GET, "*/*"), (Method::POST, "text/html")] {
            let asked = request(method, &format!("{path}?team=none&incident=x")).header(header::ACCEPT, accepted);
            let reply = asked.send().await.unwrap();
            assert!(is_open || reply.status() == 401, "{path}: {}", reply.status());
            assert!(!reply.text().await.unwrap().contains("hush"), "{path}");
        }
    }

    for (next, back) in [("/wall", "/wall"), ("//elsewhere.example", "/")] {
        let form = request(Method::POST, "/sign-in").header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        let reply = form.body(format!("token={TOKEN}&next={next}")).send().await.unwrap();
        assert_eq!(reply.headers()[header::LOCATION], back);
        let cookie = reply.headers()[header::SET_COOKIE].to_str().unwrap().split(';').next().unwrap();
        let wall = request(Method::GET, "/wall").header(header::COOKIE, cookie).send().await.unwrap();
        assert!(wall.text().await.unwrap().contains("hush-builder"));
    }
    let mut green = rig.command(&["green", "--server", &server.url]);
    green.env("FLEETWATCH_WRITE_TOKEN", TOKEN);
    assert!(run(green).await.status.success());
    assert!(stderr(&run(rig.command(&["green", "--server", &server.url])).await).contains("is private"));
}

#[tokio::test]
async fn a_private_source_needs_a_way_to_sign_in_or_to_be_declared_public() {
    let (_rig, command) = private("").await;
    assert!(stderr(&run(command).await).contains("public = true"));
    let (rig, command) = private("public = true").await;
    assert!(rig.launch(command).await.page("/wall").await.contains("hush-builder"));
}

#[tokio::test]
async fn whoever_the_proxy_names_may_read_and_write_without_the_token() {
    let (rig, command) = private("name_header = 'X-User'\nname_header_signs_in = true").await;
    let server = rig.launch(command).await;
    assert_eq!(server.get("/wall").await.status(), 401);
    let claim = || server.http.post(format!("{}/incidents/1/claim", server.url)).header("X-User", "on-call");
    assert_eq!(claim().header("origin", "https://elsewhere.example").send().await.unwrap().status(), 403);
    assert_eq!(claim().body("note=ask+ops%40example.org").send().await.unwrap().status(), 303);
    let page = server.http.get(format!("{}/incidents/1", server.url)).header("X-User", "someone").send().await.unwrap();
    let page = page.text().await.unwrap();
    assert!(page.contains("Claimed by on-call") && page.contains("ask ops@example.org"));
}

#[tokio::test]
async fn more_patterns_than_anyone_types_are_refused() {
    let rig = Rig::new().await;
    rig.world().fleet(&["a"]);
    let server = rig.serve().await;
    for patterns in [vec!["*"; 51].join(","), vec!["a"; 501].join(","), "*".repeat(201)] {
        assert_eq!(server.get(&format!("/wall?builders={patterns}")).await.status(), 400);
    }
}
