//! What each chat service is sent.

use base64::{Engine, prelude::BASE64_STANDARD};
use fleetwatch::{
    alerts::{Message, payload},
    simulator::{Trouble, World},
};
use fleetwatch_triage::Time;
use hmac::{Hmac, KeyInit, Mac};
use itertools::Itertools;
use regex::Regex;
use serde_json::Value;
use strum::VariantArray;

use crate::{receiver::*, rig::*, script::*};

const HOSTILE: &str = "@everyone <!channel> <users/all> [x](https://evil.example) ``` std::vector<T>& \u{202e}\u{7}";

/// The message that each service gets when `breakage` happens.
async fn announced(builders: &[&str], breakage: impl FnOnce(&mut World)) -> Vec<(ChatService, Post)> {
    let mut rig = Rig::new().await;
    let mut receivers = Vec::new();
    rig.config = "public_url = 'https://fleet.example.org'\n".to_owned();
    for &kind in ChatService::VARIANTS {
        let receiver = Receiver::start(kind).await;
        let secret = if kind == ChatService::Json { "secret = 'whsec_YWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFh'" } else { "" };
        rig.config += &receiver.config(&kind.to_string(), secret);
        receivers.push((kind, receiver));
    }
    rig.world().now = Time(1_700_000_000);
    rig.world().fleet(builders);
    let server = rig.serve().await;
    server.settle().await;
    breakage(&mut rig.world());
    let mut posts = Vec::new();
    for (kind, receiver) in receivers {
        let post = receiver.wait_for(1).await.remove(0);
        assert!(post.accepted, "{kind} refused {post:#?}");
        posts.push((kind, post));
    }
    posts
}

#[tokio::test]
async fn each_service_gets_its_own_form() {
    let posts = announced(&["clang-a", "clang-b"], |world| {
        world.commit(PARSER);
        (0..2).for_each(|builder| _ = world.fail(builder, broken_parser()));
    })
    .await;
    let sent_at = Regex::new(r#""timestamp": "[^"]*""#).unwrap();
    for (kind, post) in &posts {
        insta::assert_snapshot!(
            kind.to_string(),
            sent_at.replace(&format!("{:#}", post.body), r#""timestamp": "(now)""#)
        );
    }
    let (_, json) = posts.iter().find(|(kind, _)| *kind == ChatService::Json).unwrap();
    let header = |name| json.headers[name].to_str().unwrap();
    let signed = format!("{}.{}.{}", header("webhook-id"), header("webhook-timestamp"), json.text);
    let mac = Hmac::<sha2::Sha256>::new_from_slice(&[b'a'; 24]).unwrap().chain_update(signed).finalize();
    assert_eq!(header("webhook-signature"), format!("v1,{}", BASE64_STANDARD.encode(mac.into_bytes())));
}

#[tokio::test]
async fn outside_text_cannot_ping_link_or_overflow() {
    let long = HOSTILE.to_owned() + &"<&*😀".repeat(2000);
    let names: Vec<String> = (0..30).map(|index| format!("{index}{HOSTILE}")).collect();
    let posts = announced(&names.iter().map(String::as_str).collect::<Vec<_>>(), |world| {
        world.land(&long, "", vec![PARSER.to_owned()]);
        (0..30).for_each(|builder| _ = world.fail(builder, Trouble::tests(&[&format!("X :: {long}")])));
    })
    .await;
    for (kind, post) in posts {
        assert!(post.text.contains("everyone"), "{kind}");
        assert_is_inert(kind, &post.body);
    }
}

#[tokio::test]
async fn every_type_of_message_keeps_to_every_services_limits() {
    let long = |index: usize| format!("{}{HOSTILE}{}", "x".repeat(index), "<&*😀".repeat(2000));
    let mut rig = Rig::new().await;
    let receiver = Receiver::start(ChatService::Json).await;
    rig.config = receiver.config("hook", "burst = 1\nremind_every = '3s'\ndigest = 'daily'");
    let names = (0..50).map(|index| format!("{index}{HOSTILE}")).collect_vec();
    rig.world().fleet(&names.iter().map(String::as_str).collect_vec());
    let mut server = rig.serve().await;
    receiver.heard(&server).await;
    server.terminate().await;
    for builder in 0..50 {
        let mut world = rig.world();
        world.fail(builder, Trouble::tests(&[&format!("Flaky :: {}", long(builder))]));
        world.pass(builder);
        let file = format!("llvm/lib/IR/{}.cpp", "😀".repeat(60 + builder));
        world.land(&long(builder), "", vec![file.clone()]);
        world.fail(builder, Trouble::compile(&file, &long(builder)));
    }
    rig.select(r#"UPDATE alert_records SET detail = '{"sent":"2020-01-01T00:00:00Z"}' WHERE topic = '"digest"' RETURNING topic"#).await;
    let mut server = rig.serve().await;
    let has_heard = async |event: &str| {
        let is_it = |post: &Post| post.body["type"] == event;
        eventually(event, async || receiver.posts().iter().any(is_it).then_some(())).await
    };
    for event in ["digest", "incident.opened", "incident.summary", "incident.reminder"] {
        has_heard(event).await;
    }
    // Among fifty reminders every three seconds, the all-clear could go out as part of a summary.
    server.terminate().await;
    rig.config = receiver.config("hook", "burst = 100");
    let _server = rig.serve().await;
    rig.world().pass(0);
    has_heard("incident.resolved").await;
    rig.master.stop();
    has_heard("source.unreachable").await;

    for stored in rig.select("SELECT message FROM outbox").await {
        let message: Message = serde_json::from_str(&stored).unwrap();
        for &kind in ChatService::VARIANTS {
            let body = payload(kind, &message);
            assert!(is_within_limits(kind, &body), "{kind} would refuse {body:#}");
            assert_is_inert(kind, &body);
        }
    }
}

/// Nothing in [`HOSTILE`] may ping, link or steer what is shown.
fn assert_is_inert(kind: ChatService, body: &Value) {
    let text = body.to_string();
    let has_any = |text: &str, parts: &[&str]| parts.iter().any(|part| text.contains(part));
    let without = |pattern: &str, text: &str| Regex::new(pattern).unwrap().replace_all(text, "").into_owned();
    let is_inert = match kind {
        ChatService::Slack => {
            let blocks = body["blocks"].as_array().unwrap().iter().map(Value::to_string);
            let marked_up: String = blocks.filter(|block| block.contains("mrkdwn")).collect();
            !marked_up.contains("@everyone") && !body["text"].to_string().contains('<')
        }
        ChatService::Discord => {
            let outside_fence = without(r"```\\n[^`]*\\n```", &text);
            body["allowed_mentions"] == serde_json::json!({ "parse": [] }) && !has_any(&outside_fence, &["[x](", "```"])
        }
        ChatService::Teams => !has_any(&text, &["\"TextBlock\"", "FactSet", "entities"]),
        ChatService::GoogleChat => !has_any(&text, &["<users/all>", "<T>"]),
        ChatService::Mattermost => {
            let outside_code = without("```\n[^`]*\n```|`[^`]*`", body["text"].as_str().unwrap());
            !has_any(&outside_code, &["@", "`", "https://evil"]) && !text.contains("<!")
        }
        // A program gets the text as it is.
        ChatService::Json => return,
    };
    assert!(is_inert && !has_any(&text, &["\u{202e}", "\\u0007"]), "{kind}: {body:#}");
}

#[tokio::test]
async fn a_sample_can_be_printed_or_sent() {
    let mut rig = Rig::on_sqlite().await;
    let receiver = Receiver::start(ChatService::Discord).await;
    rig.config = receiver.config("owners", "");
    let printed = run(rig.command(&["alerts", "test", "owners", "--dry-run"])).await;
    assert!(String::from_utf8_lossy(&printed.stdout).contains("\"embeds\"") && receiver.posts().is_empty());
    assert!(run(rig.command(&["alerts", "test", "owners"])).await.status.success() && receiver.posts()[0].accepted);
    receiver.refuse(Some((404, None)));
    let refused = stderr(&run(rig.command(&["alerts", "test", "owners"])).await);
    assert!(refused.contains("404") && !refused.contains(SECRET_PATH), "{refused}");
}
