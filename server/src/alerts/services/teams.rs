//! An Adaptive Card for a Workflows trigger. Outside text goes in `TextRun`s, which take no Markdown.

use itertools::Itertools;
use serde_json::{Value, json};

use super::Message;
use crate::config::Mention;

pub fn payload(message: &Message) -> Value {
    let line = |runs: Value| json!({ "type": "RichTextBlock", "inlines": runs, "spacing": "Small" });
    let headline =
        line(json!([{ "type": "TextRun", "text": message.headline(), "weight": "Bolder", "size": "Medium" }]));
    let reasons = message.reasons.iter().map(|reason| line(json!([{ "type": "TextRun", "text": reason }])));
    let error =
        message.error.iter().map(|error| line(json!([{ "type": "TextRun", "text": error, "fontType": "Monospace" }])));
    let facts = message.facts.iter().map(|(label, value)| {
        line(json!([{ "type": "TextRun", "text": format!("{label}: "), "weight": "Bolder" }, { "type": "TextRun", "text": value }]))
    });
    let tag = |mention: &Mention| format!("<at>{}</at>", mention.as_str());
    let tags = message.mentions.iter().map(|one| json!({ "type": "TextBlock", "text": tag(one), "spacing": "Small" }));
    let entities = message
        .mentions
        .iter()
        .map(|one| json!({ "type": "mention", "text": tag(one), "mentioned": { "id": one, "name": one } }));
    let mut options = json!({ "width": "Full" });
    if !message.mentions.is_empty() {
        options["entities"] = entities.collect();
    }
    let body = [headline].into_iter().chain(error).chain(tags).chain(reasons).chain(facts).collect_vec();
    let actions =
        message.links.iter().map(|(label, url)| json!({ "type": "Action.OpenUrl", "title": label, "url": url }));
    json!({
        "type": "message",
        "attachments": [{
            "contentType": "application/vnd.microsoft.card.adaptive",
            "contentUrl": null,
            "content": {
                "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
                "type": "AdaptiveCard",
                "version": "1.2",
                "msteams": options,
                "body": body,
                "actions": actions.collect_vec(),
            },
        }],
    })
}
