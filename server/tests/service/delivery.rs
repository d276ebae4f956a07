//! The outbox.

use std::time::Duration;

use fleetwatch::simulator::Trouble;

use crate::{alerts::*, receiver::*, rig::*, script::*};

#[tokio::test]
async fn a_kill_while_the_receiver_fails_loses_nothing_and_keeps_the_order() {
    let (rig, server, receiver) = watched("").await;
    receiver.refuse(Some((500, None)));
    rig.world().fail(0, Trouble::disk_full());
    receiver.wait_for(1).await;
    rig.world().pass(0);
    eventually("both messages", async || server.page("/alerts").await.contains("Resolved: Disk").then_some(())).await;
    drop(server);
    // Refusals go on until the restart, so that a post which the killed process left on its way is refused too.
    let server = rig.serve().await;
    receiver.refuse(None);
    assert_eq!(receiver.heard(&server).await, [DISK_OPENED, DISK_RESOLVED]);
    let posts = receiver.posts();
    assert_eq!(posts[0].headers["webhook-id"], posts[posts.len() - 2].headers["webhook-id"]);
}

#[tokio::test]
async fn a_kill_before_the_answer_repeats_the_message_under_its_id() {
    let (rig, server, receiver) = watched("").await;
    receiver.answer_after(Duration::from_secs(600));
    rig.world().fail(0, Trouble::disk_full());
    receiver.wait_for(1).await;
    drop(server);
    receiver.answer_after(Duration::ZERO);
    assert_eq!(receiver.heard(&rig.serve().await).await, [DISK_OPENED, DISK_OPENED]);
    let posts = receiver.posts();
    assert_eq!(posts[0].headers["webhook-id"], posts[1].headers["webhook-id"]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_clean_stop_waits_for_the_answer_and_repeats_nothing() {
    let (rig, mut server, receiver) = watched("").await;
    receiver.answer_after(Duration::from_secs(1));
    rig.world().fail(0, Trouble::disk_full());
    receiver.wait_for(1).await;
    server.terminate().await;
    assert_eq!(receiver.heard(&rig.serve().await).await, [DISK_OPENED]);
}

#[tokio::test]
async fn retry_after_is_honoured() {
    let (rig, _server, receiver) = watched("").await;
    receiver.refuse(Some((429, Some(4))));
    rig.world().fail(0, Trouble::disk_full());
    receiver.wait_for(1).await;
    receiver.refuse(None);
    let posts = receiver.wait_for(2).await;
    assert!(posts[1].accepted && posts[1].at - posts[0].at >= Duration::from_secs(4));
}

#[tokio::test]
async fn failing_webhooks_delay_no_other_and_never_show_their_urls() {
    let mut rig = Rig::new().await;
    let mut receivers = Vec::new();
    for status in [500, 410, 400, 200] {
        let receiver = Receiver::start(ChatService::Json).await;
        receiver.refuse(Some((status, None)));
        rig.config += &receiver.config(&format!("answers-{status}"), "");
        receivers.push(receiver);
    }
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    rig.config +=
        &format!("[[webhook]]\nname = 'closed'\nkind = 'slack'\nwait = '0s'\nurl = 'http://{closed}/{SECRET_PATH}'");
    rig.world().fleet(&["a"]);
    let server = rig.serve().await;
    server.settle().await;
    rig.world().fail(0, Trouble::disk_full());
    for receiver in &receivers {
        receiver.wait_for(1).await;
    }
    server.settle().await;
    rig.world().pass(0);
    receivers[3].wait_for(2).await;
    receivers[0].wait_for(2).await;
    let page = eventually("two dropped openings", async || {
        Some(server.page("/alerts").await).filter(|page| page.matches(">Dropped<").count() == 2)
    })
    .await;
    // A refused message is not sent again, and no all-clear follows an opening that never arrived.
    assert_eq!(receivers[2].posts().len(), 1);
    assert!(receivers[1].posts().iter().all(|post| post.body["type"] == "incident.opened"));
    assert!(page.contains("Retrying") && page.contains("gone or forbidden"));
    let stored = rig.select("SELECT message || COALESCE(error, '') FROM outbox").await.concat();
    assert!(![page, stored, server.log(), server.page("/metrics").await].concat().contains(SECRET_PATH));
}

#[tokio::test]
async fn a_second_process_serves_the_same_pages_doubles_no_alert_and_takes_over() {
    let (rig, first, receiver) = watched("").await;
    let second = rig.start(&[]).await;
    rig.world().fail(0, Trouble::disk_full());
    eventually("the follower", async || second.page("/wall").await.contains("Disk trouble").then_some(())).await;
    assert_eq!(receiver.heard(&first).await, [DISK_OPENED]);
    assert!(!second.log().contains("polls and alerts"));
    assert!(stderr(&run(rig.command(&["sync"])).await).contains("another fleetwatch is polling"));
    drop(first);
    rig.world().pass(0);
    receiver.wait_for(2).await;
    assert_eq!(receiver.heard(&second).await, [DISK_OPENED, DISK_RESOLVED]);
}
