//! Markdown. Outside text goes in code spans, the one place that Mattermost does not scan for mentions.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Message, markdown_links, mentions, without_backticks};

pub fn payload(message: &Message) -> Value {
    let headline = format!("#### {}: {}", message.label, code(&message.title));
    let reasons = message
        .reasons
        .iter()
        .map(|reason| format!("- {}", if is_prose(reason) { reason.clone() } else { code(reason) }));
    let error = message.error.iter().map(|error| format!("\n```\n{}\n```", inert(error)));
    let facts = message.facts.iter().map(|(label, value)| format!("\n**{label}:** {}", code(value)));
    let links = format!("\n{}", markdown_links(message));
    let text = [headline]
        .into_iter()
        .chain(error)
        .chain(mentions(message))
        .chain(reasons)
        .chain(facts)
        .chain([links])
        .join("\n");
    json!({ "text": text })
}

fn is_prose(text: &str) -> bool {
    text.chars().all(|letter| letter.is_alphanumeric() || " .,;:()'%-".contains(letter))
}

fn code(text: &str) -> String {
    format!("`{}`", inert(text))
}

/// `<!channel>`, `<@id>` and `<url|label>` are rewritten before Markdown is parsed, and so even in code.
fn inert(text: &str) -> String {
    let text = without_backticks(text).replace("<!", "‹!").replace("<@", "‹@");
    if text.contains('|') { text.replace('<', "‹") } else { text }
}
