//! One embed. `allowed_mentions` stops pings, and backslashes stop Markdown.

use itertools::Itertools;
use serde_json::{Value, json};
use url::Url;

use super::{Message, markdown_links, mentions, without_backticks};

pub fn payload(message: &Message) -> Value {
    let error = message.error.iter().map(|error| format!("```\n{}\n```", without_backticks(error)));
    let reasons = message.reasons.iter().map(|reason| escaped(reason, 400));
    let description = error.chain(reasons).chain([markdown_links(message)]).join("\n");
    let field = |(label, value): &(String, String)| json!({ "name": label, "value": escaped(value, 280), "inline": value.len() < 40 });
    let mut payload = json!({
        "allowed_mentions": { "parse": [] },
        "embeds": [{
            "title": escaped(&message.headline(), 256),
            "description": description,
            "color": message.colour(),
            "timestamp": message.timestamp,
            "fields": message.facts.iter().map(field).collect_vec(),
            "footer": { "text": "fleetwatch" },
        }],
    });
    // Only `content` notifies, and it holds nothing else.
    if let Some(text) = mentions(message) {
        let ids = |start: &str| {
            let ids = message.mentions.iter().filter_map(|one| one.as_str().strip_prefix(start)?.strip_suffix('>'));
            ids.filter(|id| !id.starts_with('&')).collect_vec()
        };
        let everyone =
            Vec::from_iter(message.mentions.iter().any(|one| one.as_str().starts_with('@')).then_some("everyone"));
        payload["allowed_mentions"] = json!({ "parse": everyone, "roles": ids("<@&"), "users": ids("<@") });
        payload["content"] = json!(text);
    }
    // Discord refuses the whole message if this has a host without a dot, such as `localhost`.
    let has_dot = |url: &str| Url::parse(url).is_ok_and(|url| url.host_str().is_some_and(|host| host.contains('.')));
    if let Some((_, url)) = message.links.first().filter(|(_, url)| has_dot(url)) {
        payload["embeds"][0]["url"] = json!(url);
    }
    payload
}

/// At most `room` characters once escaped, which is how Discord counts them.
fn escaped(text: &str, room: usize) -> String {
    let mut escaped = String::new();
    let mut length = 0;
    for letter in text.chars() {
        let is_markup = r"\*_~`|[]<>#-@".contains(letter);
        length += letter.len_utf16() + usize::from(is_markup);
        if length >= room {
            escaped.push('…');
            break;
        }
        if is_markup {
            escaped.push('\\');
        }
        escaped.push(letter);
    }
    escaped
}
