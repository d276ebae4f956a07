//! Block Kit. Outside text goes in `plain_text` objects, which take no markup or mentions.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Message, entities, link_target, mentions};

pub fn payload(message: &Message) -> Value {
    let plain = |text: &str| json!({ "type": "plain_text", "text": text, "emoji": false });
    let fields = message.facts.iter().map(|(label, value)| plain(&format!("{label}: {value}"))).collect_vec();
    let links =
        message.links.iter().map(|(label, url)| format!("<{}|{label}>", entities(&link_target(url)))).join(" · ");
    let blocks = [
        Some(json!({ "type": "header", "text": plain(&message.headline()) })),
        message.error.as_ref().map(|error| json!({ "type": "section", "text": plain(&format!("Error: {error}")) })),
        mentions(message)
            .map(|text| json!({ "type": "section", "text": { "type": "mrkdwn", "text": text, "verbatim": true } })),
        (!message.reasons.is_empty()).then(|| json!({ "type": "section", "text": plain(&message.reasons.join("\n")) })),
        (!fields.is_empty()).then(|| json!({ "type": "section", "fields": fields })),
        (!links.is_empty())
            .then(|| json!({ "type": "context", "elements": [{ "type": "mrkdwn", "text": links, "verbatim": true }] })),
    ];
    json!({ "text": entities(&message.headline()), "mrkdwn": false, "blocks": blocks.into_iter().flatten().collect_vec() })
}
