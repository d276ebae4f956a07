//! Messages that can be acted on: who is named and notified, several sources, new webhooks and new settings.

use fleetwatch::simulator::{Master, Trouble};
use fleetwatch_triage::Span;

use crate::{alerts::*, receiver::*, rig::*, script::*};

const TEAM: &str = "[[team]]\nname = 'ours'\nbuilders = ['*']\nmention = { slack = 'S0123', discord = '<@&42>', \
                    google-chat = 'users/7', mattermost = 'bots', teams = 'ops@example.org' }\n";

#[tokio::test]
async fn a_team_is_notified_in_each_services_syntax_and_only_when_it_must_act() {
    let mut rig = Rig::new().await;
    rig.config = TEAM.to_owned();
    let mut receivers = Vec::new();
    for (service, mention) in [
        (ChatService::Slack, r#""text":"<!subteam^S0123>","type":"mrkdwn""#),
        (ChatService::Discord, r#""roles":["42"]"#),
        (ChatService::GoogleChat, r#""text":"<users/7>""#),
        (ChatService::Mattermost, r"\n@bots\n"),
        (ChatService::Teams, r#""text":"<at>ops@example.org</at>","type":"mention""#),
    ] {
        let receiver = Receiver::start(service).await;
        rig.config += &receiver.config(&service.to_string(), "");
        receivers.push((receiver, mention));
    }
    rig.world().fleet(&["a", "b"]);
    let server = rig.serve().await;
    rig.world().fail(0, Trouble::disk_full());
    server.settle().await;
    rig.world().commit(PARSER);
    rig.world().fail(1, broken_parser());
    for (receiver, mention) in receivers {
        let posts = receiver.wait_for(2).await;
        let [disk, commit] = [0, 1].map(|place| posts[place].body.to_string());
        assert!(disk.contains(mention) && disk.contains("worker (owner: The lab)") && !disk.contains("lab@"), "{disk}");
        assert!(!commit.contains(mention) && commit.contains("by Developer 2, pull request 1002"), "{commit}");
    }
    rig.config = TEAM.replace("S0123", "@gpu-bots");
    assert!(stderr(&run(rig.command(&["check"])).await).contains("the id of a user group"));
}

#[tokio::test]
async fn a_webhook_can_cover_workers() {
    let (rig, server, receiver) = watched("workers = ['b-*']").await;
    rig.world().fail(0, Trouble::no_gpu());
    rig.world().fail(1, Trouble::disk_full());
    assert_eq!(receiver.heard(&server).await, ["incident.opened Disk trouble on b-worker"]);
    assert_eq!(server.list("workers").await[0]["owner"], "The lab");
}

#[tokio::test]
async fn one_commit_that_breaks_two_sources_is_one_message_and_one_all_clear() {
    let mut rig = Rig::new().await;
    let receiver = Receiver::start(ChatService::Json).await;
    rig.config = receiver.config("hook", "");
    rig.world().fleet(&["a"]);
    let staging = Master::start().await.unwrap();
    *staging.world() = rig.world().clone();
    let sources = format!("lab={},staging={}", rig.master.url(), staging.url());
    let server = rig.start(&["--source", &sources]).await;
    receiver.heard(&server).await;
    for master in [&rig.master, &staging] {
        master.world().commit(PARSER);
        master.world().fail(0, broken_parser());
        assert_eq!(receiver.heard(&server).await.len(), 1);
    }
    for (master, messages) in [(&rig.master, 1), (&staging, 2)] {
        master.world().revert(1);
        master.world().pass(0);
        assert_eq!(receiver.heard(&server).await.len(), messages);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn sighup_reloads_good_settings_and_a_new_webhook_hears_what_is_open() {
    let mut rig = Rig::new().await;
    rig.world().fleet(&["a", "b"]);
    rig.world().fail(0, Trouble::disk_full());
    rig.world().wait(Span::DAY);
    rig.world().pass(1);
    let server = rig.serve().await;
    let receiver = Receiver::start(ChatService::Json).await;
    for (config, logged) in [
        ("[[team".to_owned(), "the old ones stay in force"),
        (TEAM.to_owned() + &receiver.config("hook", ""), "reloaded"),
    ] {
        assert_eq!(server.get("/teams/ours").await.status(), 404);
        rig.config = config;
        rig.command(&[]);
        server.signal("HUP");
        eventually(logged, async || server.log().contains(logged).then_some(())).await;
    }
    assert_eq!(server.get("/teams/ours").await.status(), 200);
    assert_eq!(receiver.heard(&server).await, ["webhook.started 1 incident open now"]);
    rig.world().pass(0);
    assert_eq!(receiver.heard(&server).await[1..], ["incident.resolved Disk trouble on a-worker"]);
}

#[tokio::test]
async fn a_sample_shows_on_the_alerts_page_and_a_refusal_raises_the_banner() {
    let (rig, server, receiver) = watched("").await;
    receiver.refuse(Some((400, None)));
    assert!(!run(rig.command(&["alerts", "test", "hook"])).await.status.success());
    assert!(server.page("/alerts").await.contains("a test of this webhook"));
    eventually("the banner", async || server.page("/").await.contains("Alerts are not reaching").then_some(())).await;
}
