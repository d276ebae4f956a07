//! Real Chromium, driven through chromedriver.

use std::{
    path::Path,
    process::{Child, Command, Stdio},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use fleetwatch::simulator::Trouble;
use fleetwatch_triage::Span;
use serde_json::{Value, json};

use crate::{actions::*, alerts::watched, rig::*, script::*};

/// Text that is off the screen, outside its box, on top of other text or too small, and the names that are shown.
const GEOMETRY: &str = "
    const faults = [], texts = [], walker = document.createTreeWalker(document.querySelector('.board'), NodeFilter.SHOW_TEXT);
    const smallest = Math.min(innerWidth, innerHeight) / 1080 * 15.99;
    for (let node; node = walker.nextNode();) {
        if (!node.data.trim()) continue;
        const range = document.createRange(), box = node.parentElement.closest('a, section, header').getBoundingClientRect();
        range.selectNodeContents(node);
        if (parseFloat(getComputedStyle(node.parentElement).fontSize) < smallest) faults.push('small: ' + node.data);
        for (const line of range.getClientRects()) {
            // A font's own box is taller than its letters.
            const [top, bottom] = [line.top + line.height * .15, line.bottom - line.height * .15];
            if (line.right > Math.min(innerWidth, box.right) + 1 || bottom > Math.min(innerHeight, box.bottom) + 1)
                faults.push('clipped: ' + node.data);
            if (texts.some(it => it.left < line.right - 1 && line.left < it.right - 1 && it.top < bottom && top < it.bottom))
                faults.push('overlaps: ' + node.data);
            texts.push({ left: line.left, right: line.right, top, bottom });
        }
    }
    const page = document.documentElement;
    if (page.scrollHeight > innerHeight || page.scrollWidth > innerWidth) faults.push('the page scrolls');
    if (document.querySelector('.fleet').getBoundingClientRect().bottom < innerHeight * .95) faults.push('empty below');
    return { faults: faults.slice(0, 5), names: document.querySelectorAll('.names a').length };";

struct Browser {
    driver: Child,
    session: String,
    http: reqwest::Client,
}

impl Browser {
    async fn open() -> Self {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut driver = Command::new("chromedriver");
        // Its own group, so that the browser can be ended with it.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut driver, 0);
        let driver = driver.arg(format!("--port={port}")).stdout(Stdio::null()).spawn().unwrap();
        let http = reqwest::Client::builder().no_proxy().build().unwrap();
        let mut browser = Self { driver, session: format!("http://127.0.0.1:{port}"), http };
        eventually("chromedriver", async || browser.http.get(format!("{}/status", browser.session)).send().await.ok())
            .await;
        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-background-networking",
            "--disable-component-update",
        ];
        // Chromium's sandbox does not start as root.
        flags.extend((Command::new("id").arg("-u").output().unwrap().stdout == b"0\n").then_some("--no-sandbox"));
        let wishes = json!({ "goog:chromeOptions": { "args": flags }, "goog:loggingPrefs": { "browser": "INFO" } });
        let session = browser.call("session", json!({ "capabilities": { "alwaysMatch": wishes } })).await;
        browser.session += &format!("/session/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    async fn call(&self, command: &str, body: Value) -> Value {
        let response =
            self.http.post(format!("{}/{command}", self.session)).body(body.to_string()).send().await.unwrap();
        let status = response.status();
        let text = response.text().await.unwrap();
        assert!(status.is_success(), "{command}: {text}");
        serde_json::from_str::<Value>(&text).unwrap()["value"].take()
    }

    async fn emulate(&self, command: &str, params: Value) {
        self.call("goog/cdp/execute", json!({ "cmd": format!("Emulation.{command}"), "params": params })).await;
    }

    async fn visit(&self, server: &Server, path: &str, (width, height): (u32, u32)) {
        self.emulate(
            "setDeviceMetricsOverride",
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false }),
        )
        .await;
        self.call("url", json!({ "url": format!("{}{path}", server.url) })).await;
    }

    async fn run(&self, script: &str) -> Value {
        self.call("execute/sync", json!({ "script": script, "args": [] })).await
    }

    async fn click(&self, selector: &str) {
        self.act_on(selector, "click", json!({})).await;
    }

    async fn fill(&self, selector: &str, text: &str) {
        self.act_on(selector, "value", json!({ "text": text })).await;
    }

    async fn act_on(&self, selector: &str, action: &str, body: Value) {
        let element = self.call("element", json!({ "using": "css selector", "value": selector })).await;
        let id = element.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.call(&format!("element/{id}/{action}"), body).await;
    }

    async fn wait_until(&self, text: &str, is_shown: bool) {
        eventually(text, async || {
            (self.run("return document.body.innerText").await.as_str()?.contains(text) == is_shown).then_some(())
        })
        .await;
    }

    /// With `FLEETWATCH_TEST_PICTURES` set to a folder, what a test measures can also be looked at.
    async fn save_picture(&self, name: &str) {
        let Some(folder) = std::env::var_os("FLEETWATCH_TEST_PICTURES") else { return };
        let shot = self.call("goog/cdp/execute", json!({ "cmd": "Page.captureScreenshot", "params": {} })).await;
        let picture = BASE64_STANDARD.decode(shot["data"].as_str().unwrap()).unwrap();
        std::fs::write(Path::new(&folder).join(format!("{name}.png")), picture).unwrap();
    }

    async fn assert_no_errors(&self) {
        assert_eq!(self.call("se/log", json!({ "type": "browser" })).await, json!([]));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = Command::new("sh").args(["-c", &format!("kill -TERM -{}", self.driver.id())]).status();
        let _ = self.driver.wait();
    }
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn the_wall_fits_and_names_its_builders_for_any_fleet_font_and_screen() {
    let browser = Browser::open().await;
    for builders in [5, 12, 30, 60, 250] {
        let rig = Rig::on_sqlite().await;
        rig.world().now = fleetwatch::clock::now() - Span::days(3);
        let name = |index| format!("family{}-with-quite-a-long-name-x86_64-{index}", index * 23 / builders);
        let names: Vec<_> = (0..builders).map(name).collect();
        rig.world().fleet(&names.iter().map(String::as_str).collect::<Vec<_>>());
        let server = rig.serve().await;
        let mut broken = 0;
        for incidents in [0, 1, 4, 25] {
            for builder in broken..incidents.min(builders) {
                let mut world = rig.world();
                let word = "Long".repeat(builder + 1);
                let file = format!("llvm/lib/IR/{word}.cpp");
                world.land(&"A long title ".repeat(9), "", vec![file.clone()]);
                world.fail(builder, Trouble::compile(&file, &word));
            }
            broken = incidents.min(builders);
            server.settle().await;
            for (size, theme) in [((1920, 1080), "dark"), ((1080, 1920), "light"), ((3840, 2160), "light")] {
                browser.visit(&server, &format!("/wall?theme={theme}"), size).await;
                for font in ["DejaVu Sans", "Liberation Sans", "Roboto"] {
                    browser.run(&format!("document.body.style.fontFamily = '{font}'; fitWall()")).await;
                    let expected = json!({ "faults": [], "names": if builders <= 40 { builders } else { broken } });
                    assert_eq!(browser.run(GEOMETRY).await, expected, "{builders}, {incidents}, {font}, {size:?}");
                }
                browser.save_picture(&format!("wall-{builders}-{incidents}-{}", size.0)).await;
            }
        }
        browser.assert_no_errors().await;
        browser.call("url", json!({ "url": "about:blank" })).await;
    }
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_wall_whose_team_has_been_renamed_says_so() {
    let mut rig = Rig::new().await;
    let browser = Browser::open().await;
    rig.config = "[[team]]\nname = 'gpu'\nbuilders = ['a']".to_owned();
    rig.world().fleet(&["a"]);
    let server = rig.serve().await;
    browser.visit(&server, "/wall?team=gpu", (1920, 1080)).await;
    let address = server.url.trim_start_matches("http://").to_owned();
    drop(server);
    rig.config = rig.config.replace("gpu", "offload");
    let _server = rig.start(&["--listen", &address]).await;
    browser.wait_until("there is no team `gpu`", true).await;
    assert_ne!(browser.run("return getComputedStyle(document.querySelector('.board')).filter").await, "none");
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn the_wall_follows_the_fleet_and_says_when_it_cannot() {
    let mut rig = Rig::current(Span::days(1)).await;
    let browser = Browser::open().await;
    rig.world().fleet(&["a", "b"]);
    let server = rig.serve().await;
    browser.visit(&server, "/wall", (1920, 1080)).await;
    let nodes = browser.run("window.neverReloaded = true; return document.querySelectorAll('*').length").await;
    rig.world().fail(0, Trouble::disk_full());
    browser.wait_until("Disk trouble on a-worker", true).await;
    rig.world().pass(0);
    browser.wait_until("Nothing is broken", true).await;
    browser.assert_no_errors().await;

    rig.master.stop();
    browser.wait_until("Stale: lab is unreachable", true).await;
    assert_eq!(browser.run(GEOMETRY).await["faults"], json!([]));
    rig.master.resume().await.unwrap();
    browser.wait_until("Stale", false).await;

    let address = server.url.trim_start_matches("http://").to_owned();
    drop(server);
    browser.wait_until("Stale: the connection to fleetwatch is lost", true).await;
    let _server = rig.start(&["--listen", &address]).await;
    browser.wait_until("Stale", false).await;
    browser.wait_until("Nothing is broken", true).await;
    browser.wait_until("Still loading", false).await;
    assert_eq!(browser.run("return window.neverReloaded").await, true);
    assert!(
        browser.run("return document.querySelectorAll('*').length").await.as_u64()
            <= nodes.as_u64().map(|nodes| nodes + 2)
    );
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn three_clicks_lead_from_the_wall_to_the_error_line_and_its_suspect() {
    let rig = Rig::new().await;
    let browser = Browser::open().await;
    rig.world().fleet(&["a"]);
    let (_, culprit) = rig.world().commit(PARSER);
    rig.world().fail(0, broken_parser());
    let server = rig.serve().await;
    browser.emulate("setTimezoneOverride", json!({ "timezoneId": "Asia/Kolkata" })).await;
    browser.visit(&server, "/wall", (1920, 1080)).await;
    browser.click(".incident").await;
    browser.click(".verdict .more a").await;
    assert!(
        browser
            .run("return document.querySelector('.log').innerText")
            .await
            .as_str()
            .unwrap()
            .contains("undeclared identifier 'lex'")
    );
    browser.click("#suspects .mono a").await;
    browser.wait_until("Yes: this commit broke 1 builder", true).await;
    // It landed at 00:12 UTC.
    browser.wait_until("05:42", true).await;

    let commit = format!("/commits/{culprit}");
    for path in [
        "/",
        "/wall",
        "/families/a",
        "/builders/lab/a",
        "/builders/lab/a/2",
        "/workers/lab/a-worker",
        "/incidents",
        "/incidents/1",
        &commit,
        "/flakes",
        "/workers",
        "/report",
        "/search?q=a-",
        "/alerts",
        "/accuracy",
        "/silences",
        "/commits",
    ] {
        browser.visit(&server, path, (360, 740)).await;
        assert_eq!(
            browser.run("return document.documentElement.scrollWidth <= innerWidth").await,
            true,
            "{path} on a phone"
        );
    }
    browser.assert_no_errors().await;
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_commit_page_comes_alive_a_pasted_comment_is_answered_and_a_team_stays_chosen() {
    let mut rig = Rig::new().await;
    let browser = Browser::open().await;
    rig.config = "[[team]]\nname = 'gpu'\nbuilders = ['a']".to_owned();
    rig.world().fleet(&["a", "b"]);
    let server = rig.serve().await;
    browser.visit(&server, "/commits/1002", (1280, 900)).await;
    browser.wait_until("not merged yet", true).await;
    rig.world().commit(PARSER);
    rig.world().fail(0, Trouble::disk_full());
    browser.wait_until("Was it me?", true).await;

    server.settle().await;
    let paste = "const clipboardData = new DataTransfer();
        clipboardData.setData('text', 'a new failure on builder `a`.\\nhttps://lab.example.org/#/builders/7/builds/2\\n1 error');
        document.querySelector('.top input').dispatchEvent(new ClipboardEvent('paste', { clipboardData, bubbles: true }));";
    browser.run(paste).await;
    browser.wait_until("The failure of build 2 on a is not this commit's doing", true).await;

    browser.visit(&server, "/teams/gpu", (1280, 900)).await;
    browser.click(".wide a").await;
    browser.click("nav a[href^='/commits']").await;
    browser.wait_until("Only gpu", true).await;
    assert_eq!(browser.run("return document.querySelectorAll('.grid th a').length").await, 1);
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_claim_is_made_from_the_page_and_an_open_page_follows_without_losing_what_is_typed() {
    let (rig, server, _receiver) = watched("").await;
    let browser = Browser::open().await;
    rig.world().fail(0, Trouble::disk_full());
    server.settle().await;
    browser.visit(&server, "/sign-in?incident=1", (1280, 900)).await;
    browser.fill("[name=token]", "the-write-token").await;
    browser.click("main button").await;
    browser.wait_until("Timeline", true).await;
    browser.fill("[action$=claim] [name=name]", "early").await;
    browser.click("[action$=claim] button").await;
    browser.wait_until("Claimed by early", true).await;

    browser.fill("[action$=note] [name=note]", "half typed").await;
    post(&server, "/incidents/1/claim", "name=late&from=early", &[BEARER]).await;
    browser.wait_until("Claimed by late", true).await;
    browser.click("[action$=note] button").await;
    browser.wait_until("early\tNote: half typed", true).await;
    browser.click("[action$=silence] button").await;
    browser.wait_until("Set a silence of 4 h", true).await;
    browser.visit(&server, "/silences", (1280, 900)).await;
    browser.click("td button").await;
    browser.wait_until("Nothing is silenced", true).await;
    browser.assert_no_errors().await;
}
