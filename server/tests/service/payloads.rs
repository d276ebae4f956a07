//! What each chat service is sent.

use base64::{Engine, prelude::BASE64_STANDARD};
use fleetwatch::simulator::{Trouble, World};
use fleetwatch_triage::Time;
use hmac::{Hmac, KeyInit, Mac};
use regex::Regex;

use crate::{receiver::*, rig::*, script::*};

const SERVICES: [&str; 6] = ["slack", "discord", "teams", "google-chat", "mattermost", "json"];
const HOSTILE: &str = "@everyone <!channel> <users/all> [x](https://evil.example) ``` std::vector<T>& \u{202e}\u{7}";

/// The message that each service gets when `breakage` happens.
async fn announced(builders: &[&str], breakage: impl FnOnce(&mut World)) -> Vec<Post> {
    let (mut rig, mut receivers) = (Rig::new().await, Vec::new());
    rig.config = "public_url = 'https://fleet.example.org'\n".to_owned();
    for kind in SERVICES {
        let receiver = Receiver::start(kind).await;
        rig.config += &receiver
            .config(kind, if kind == "json" { "secret = 'whsec_YWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFh'" } else { "" });
        receivers.push(receiver);
    }
    rig.world().now = Time(1_700_000_000);
    rig.world().fleet(builders);
    let server = rig.serve().await;
    server.settle().await;
    breakage(&mut rig.world());
    let mut posts = Vec::new();
    for (receiver, kind) in receivers.iter().zip(SERVICES) {
        posts.push(receiver.wait_for(1).await.remove(0));
        assert!(posts[posts.len() - 1].accepted, "{kind} refused {:#?}", posts.last());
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
    for (post, kind) in posts.iter().zip(SERVICES) {
        insta::assert_snapshot!(kind, sent_at.replace(&format!("{:#}", post.body), r#""timestamp": "(now)""#));
    }
    let header = |name| posts[5].headers[name].to_str().unwrap();
    let signed = format!("{}.{}.{}", header("webhook-id"), header("webhook-timestamp"), posts[5].text);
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
    let [slack, discord, teams, google, mattermost, _] = <[Post; 6]>::try_from(posts).unwrap();
    for post in [&slack, &discord, &teams, &google, &mattermost] {
        assert!(post.text.contains("everyone") && !post.text.contains('\u{202e}') && !post.text.contains("\\u0007"));
    }
    let marked_up =
        slack.body["blocks"].as_array().unwrap().iter().filter(|block| block.to_string().contains("mrkdwn"));
    assert!(
        !marked_up.map(ToString::to_string).collect::<String>().contains("@everyone")
            && !slack.body["text"].to_string().contains('<')
    );

    assert_eq!(discord.body["allowed_mentions"], serde_json::json!({ "parse": [] }));
    let outside_fence = Regex::new(r"```\\n[^`]*\\n```").unwrap().replace(&discord.text, "");
    assert!(!outside_fence.contains("[x](") && !outside_fence.contains("```"), "{outside_fence}");

    assert!(
        !teams.text.contains("\"TextBlock\"") && !teams.text.contains("FactSet") && !teams.text.contains("entities")
    );
    assert!(!google.text.contains("<users/all>") && !google.text.contains("<T>"));

    let text = mattermost.body["text"].as_str().unwrap();
    let outside_code = Regex::new("```\n[^`]*\n```|`[^`]*`").unwrap().replace_all(text, "");
    assert!(
        !outside_code.contains(['@', '`']) && !outside_code.contains("https://evil") && !text.contains("<!"),
        "{text}"
    );
}

#[tokio::test]
async fn a_sample_can_be_printed_or_sent() {
    let (mut rig, receiver) = (Rig::on_sqlite().await, Receiver::start("discord").await);
    rig.config = receiver.config("owners", "");
    let printed = run(rig.command(&["alerts", "test", "owners", "--dry-run"])).await;
    assert!(String::from_utf8_lossy(&printed.stdout).contains("\"embeds\"") && receiver.posts().is_empty());
    assert!(run(rig.command(&["alerts", "test", "owners"])).await.status.success() && receiver.posts()[0].accepted);
    receiver.refuse(Some((404, None)));
    let refused = stderr(&run(rig.command(&["alerts", "test", "owners"])).await);
    assert!(refused.contains("404") && !refused.contains(SECRET_PATH), "{refused}");
}
