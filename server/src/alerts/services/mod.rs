//! Each chat service's own form of a message. Outside text must stay text in all of them.

mod discord;
mod google_chat;
mod mattermost;
mod slack;
mod teams;

use std::time::Duration;

use serde_json::{Value, json};
use url::Url;

use super::Message;
use crate::config::{ChatService, Mention, Webhook};

pub fn payload(service: ChatService, message: &Message) -> Value {
    let tamed = &message.tamed();
    match service {
        ChatService::Slack => slack::payload(tamed),
        ChatService::Discord => discord::payload(tamed),
        ChatService::Teams => teams::payload(tamed),
        ChatService::GoogleChat => google_chat::payload(tamed),
        ChatService::Mattermost => mattermost::payload(tamed),
        ChatService::Json => {
            let mut body = json!({ "type": message.event, "timestamp": message.timestamp, "data": message.data });
            if !message.mentions.is_empty() {
                body["mentions"] = json!(message.mentions);
            }
            body
        }
    }
}

pub fn url(webhook: &Webhook) -> Url {
    let mut url = webhook.url.clone();
    let option = match webhook.service {
        // Without it, Discord reports no error for a message that it did not save.
        ChatService::Discord => Some(("wait", "true")),
        // Without it, Google Chat ignores the thread key.
        ChatService::GoogleChat => Some(("messageReplyOption", "REPLY_MESSAGE_FALLBACK_TO_NEW_THREAD")),
        _ => None,
    };
    if let Some((key, value)) = option.filter(|(key, _)| webhook.url.query_pairs().all(|(given, _)| given != *key)) {
        url.query_pairs_mut().append_pair(key, value);
    }
    url
}

/// The time between two messages that keeps within a service's rate limit.
pub fn pause(service: ChatService) -> Duration {
    Duration::from_millis(match service {
        ChatService::Slack | ChatService::GoogleChat => 1000,
        ChatService::Discord => 2000,
        // A flow may post 25 times in 5 minutes, and drops the rest without saying so.
        ChatService::Teams => 12_000,
        ChatService::Mattermost => 100,
        ChatService::Json => 0,
    })
}

/// `None` if it notifies nobody.
fn mentions(message: &Message) -> Option<String> {
    let all: Vec<_> = message.mentions.iter().map(Mention::as_str).collect();
    (!all.is_empty()).then(|| all.join(" "))
}

/// Escapes the three characters that Slack and Google Chat read as markup.
fn entities(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Text in which a backtick cannot end a code span or fence.
fn without_backticks(text: &str) -> String {
    text.replace('`', "ˋ")
}

/// A URL that cannot end the link that it is in.
fn link_target(url: &str) -> String {
    url.replace('(', "%28").replace(')', "%29").replace('|', "%7C").replace('"', "%22").replace('@', "%40")
}

fn markdown_links(message: &Message) -> String {
    let links = message.links.iter().map(|(label, url)| format!("[{label}]({})", link_target(url)));
    links.collect::<Vec<_>>().join(" · ")
}
