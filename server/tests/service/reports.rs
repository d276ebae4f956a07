//! A period's report: its figures, its forms and its dates.

use fleetwatch::simulator::Trouble;
use fleetwatch_triage::{Span, Time};
use serde_json::{Value, json};

use crate::{actions::*, alerts::*, pages::text, rig::*, script::*};

const TEAM: &str = "[[team]]\nname = 'gpu'\nbuilders = ['gpu-*']\n";
const RACY: &str = "LLVM :: <b>@racy_one</b>.ll";

/// The team loses 2 hours to a disk, 1 to a commit and 10 minutes to a flake. Another builder stays broken.
fn a_bad_day(rig: &Rig) {
    let mut world = rig.world();
    world.fail(0, Trouble::disk_full());
    world.wait(Span::minutes(110));
    world.pass(0);
    world.fail(0, Trouble::tests(&[RACY]));
    world.pass(0);
    let (culprit, _) = world.commit(PARSER);
    world.fail(1, broken_parser());
    world.fail(0, broken_parser());
    world.wait(Span::minutes(50));
    world.revert(culprit);
    world.pass(0);
}

async fn a_team() -> Rig {
    let mut rig = Rig::new().await;
    rig.config += TEAM;
    rig.world().fleet(&["gpu-a", "other"]);
    rig
}

fn hours(lost: &Value) -> [f64; 3] {
    ["infra", "commit", "flaky"].map(|cause| (lost[cause].as_f64().unwrap() / 360.0).round() / 10.0)
}

#[tokio::test]
async fn a_report_counts_its_own_builders_hours_by_cause_against_the_period_before() {
    let rig = a_team().await;
    rig.world().wait(Span::days(2));
    rig.world().fail(0, Trouble::no_network());
    rig.world().wait(Span::minutes(20));
    rig.world().pass(0);
    rig.world().wait(Span::DAY);
    a_bad_day(&rig);
    let server = rig.serve().await;
    let report = server.json("/api/v1/report?team=gpu&window=24h").await;
    assert_eq!([hours(&report["lost"]), hours(&report["lost_before"])], [[2.0, 1.0, 0.2], [0.5, 0.0, 0.0]]);
    let headline = report["headline"].as_str().unwrap();
    assert!(headline.starts_with("3.2 builder-hours were lost") && headline.contains("up from 0.5"), "{headline}");
    let costs: Vec<_> =
        report["costliest"].as_array().unwrap().iter().map(|one| json!([one["cause"], one["lost"]])).collect();
    assert_eq!(costs, [json!(["infra", 7200]), json!(["commit", 3600])]);
    assert_eq!(report["time_to_recover"], json!({ "median": 5400, "incidents": 2 }));
    assert_eq!(json!([report["flakes"][0]["name"], report["flakes"][0]["failures"]]), json!([RACY, 1]));

    let page = server.page("/teams/gpu/report?window=24h").await;
    assert!(text(&page).contains(headline) && !page.contains("<b>@racy"));
    let markdown = server.page("/teams/gpu/report.md?window=24h").await;
    assert!(
        markdown.contains("| Infra | 2.0 | 0.5 | 1 |") && markdown.contains("\\<b\\>@\u{200b}racy\\_one"),
        "{markdown}"
    );
    let printed = run(rig.command(&["report", "--server", &server.url, "--team", "gpu", "--window", "24h"])).await;
    assert_eq!(String::from_utf8_lossy(&printed.stdout), markdown);
}

#[tokio::test]
async fn dates_too_old_for_memory_give_the_same_figures() {
    let rig = a_team().await;
    rig.world().wait(Span::days(-60));
    rig.world().fleet(&["gpu-b"]);
    let day = rig.world().now.floor(Span::DAY) + Span::DAY;
    rig.world().now = day;
    a_bad_day(&rig);
    for _ in 0..40 {
        rig.world().wait(Span::DAY);
        rig.world().pass(0);
    }
    let server = rig.start(&["--backfill", "90d"]).await;
    server.settle().await;
    let day = day.format("%F");
    let report = server.json(&format!("/api/v1/report?builders=gpu-a&from={day}&to={day}")).await;
    assert_eq!(hours(&report["lost"]), [2.0, 1.0, 0.2]);
    assert_eq!(json!([report["builds"], report["incidents"], report["flakes"][0]["failures"]]), json!([6, 2, 1]));
    assert_eq!([&report["costliest"][0]["lost"], &report["costliest"][1]["lost"]], [7200, 3600]);
}

#[tokio::test]
async fn time_to_claim_runs_to_the_first_claim_and_a_digest_can_be_previewed() {
    let (rig, server, _receiver) = watched("digest = 'daily'\nbuilders = ['a']").await;
    rig.world().fail(0, Trouble::disk_full());
    rig.world().fail(1, broken_parser());
    server.settle().await;
    post(&server, "/incidents/1/claim", "name=ops", &[BEARER]).await;
    let incident = server.json("/api/v1/incidents/1").await;
    let time = |value: &Value| value.as_str().unwrap().parse::<Time>().unwrap();
    let wait = time(&incident["claim"]["at"]) - time(&incident["opened_at"]);
    assert_eq!(server.json("/api/v1/report").await["time_to_claim"], json!({ "median": wait.0, "incidents": 1 }));

    let alerts = server.page("/alerts").await.replace("&amp;", "&");
    let preview = alerts.split('"').find(|part| part.starts_with("/report?")).unwrap();
    let preview = text(&server.page(preview).await);
    assert!(
        preview.contains("Costliest incidents: Disk trouble on a-worker") && !preview.contains("Parser"),
        "{preview}"
    );
}

#[tokio::test]
async fn dates_that_make_no_period_are_refused_by_name() {
    let rig = a_team().await;
    let server = rig.serve().await;
    let today = rig.world().now.format("%F");
    for (query, name) in [
        (format!("to={today}"), "from:"),
        (format!("from={today}&to=2020-01-01"), "to:"),
        (format!("from={today}&window=7d"), "window:"),
        (format!("from={today}T08:30"), "whole days"),
        ("from=2999-01-01".to_owned(), "from:"),
        ("from=2001-01-01".to_owned(), "two years"),
        ("from=monday".to_owned(), "from:"),
    ] {
        let reply = server.get(&format!("/api/v1/report?{query}")).await;
        assert_eq!(reply.status(), 400, "{query}");
        assert!(reply.text().await.unwrap().contains(name), "{query}");
    }
    assert_eq!(server.get("/teams/nobody/report").await.status(), 404);
    assert!(server.page(&format!("/report?from={today}&to=9999-01-01")).await.contains("No time was lost"));
}
