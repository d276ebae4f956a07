//! One embed. `allowed_mentions` stops pings, and backslashes stop Markdown.

use itertools::Itertools;
use serde_json::{Value, json};
use url::Url;

use super::{Message, markdown_links, without_backticks};

pub fn payload(message: &Message) -> Value {
    let error = message.error.iter().map(|error| format!("```\n{}\n```", without_backticks(error)));
    let description = message
        .reasons
        .iter()
        .map(|reason| escaped(reason, 400))
        .chain(error)
        .chain([markdown_links(message)])
        .join("\n");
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
