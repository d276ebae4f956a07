//! A card, threaded by incident. Its paragraphs are HTML.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Message, entities, mentions};

pub fn payload(message: &Message) -> Value {
    // Outside a paragraph there is no escape for `<users/all>`, so its brackets become look-alikes.
    let headline = message.headline().replace('<', "‹").replace('>', "›");
    let paragraphs = [
        message.error.iter().map(|error| format!("<i>{}</i>", entities(error))).collect(),
        message.reasons.iter().map(|reason| entities(reason)).join("<br>"),
        message.facts.iter().map(|(label, value)| format!("<b>{label}:</b> {}", entities(value))).join("<br>"),
    ];
    let paragraphs =
        paragraphs.into_iter().filter(|text| !text.is_empty()).map(|text| json!({ "textParagraph": { "text": text } }));
    let buttons =
        message.links.iter().map(|(label, url)| json!({ "text": label, "onClick": { "openLink": { "url": url } } }));
    let widgets = paragraphs.chain([json!({ "buttonList": { "buttons": buttons.collect_vec() } })]).collect_vec();
    let mut payload = json!({
        "fallbackText": headline,
        "thread": { "threadKey": format!("fleetwatch-{}", message.thread) },
        "cardsV2": [{ "cardId": message.thread, "card": { "header": { "title": headline }, "sections": [{ "widgets": widgets }] } }],
    });
    if let Some(text) = mentions(message) {
        payload["text"] = json!(text);
    }
    payload
}
