//! An Adaptive Card for a Workflows trigger. Outside text goes in `TextRun`s, which take no Markdown.

use itertools::Itertools;
use serde_json::{Value, json};

use super::Message;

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
    let body = [headline].into_iter().chain(reasons).chain(error).chain(facts).collect_vec();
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
                "msteams": { "width": "Full" },
                "body": body,
                "actions": actions.collect_vec(),
            },
        }],
    })
}
