//! Whom chat notifies when a team must act.

use std::collections::HashMap;

use fleetwatch_triage::Word;
use regex::Regex;
use serde::{
    Deserialize, Serialize,
    de::{self, IntoDeserializer},
};

use super::ChatService;

/// A team's `mention`: one for each service that it uses.
#[derive(Clone, Default, Deserialize)]
#[serde(try_from = "HashMap<String, String>")]
pub struct Mentions(Vec<(ChatService, Mention)>);

/// In the service's own syntax. For Teams it is the address or the id of a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mention(String);

impl Mentions {
    pub fn on(&self, service: ChatService) -> Option<&Mention> {
        self.0.iter().find(|(its, _)| *its == service).map(|(_, mention)| mention)
    }
}

impl TryFrom<HashMap<String, String>> for Mentions {
    type Error = String;

    fn try_from(given: HashMap<String, String>) -> Result<Self, String> {
        let parse = |(service, text): (String, String)| {
            let Word(service) =
                Word::deserialize(service.into_deserializer()).map_err(|error: de::value::Error| error.to_string())?;
            Ok((service, Mention::parse(service, text.trim())?))
        };
        given.into_iter().map(parse).collect::<Result<_, String>>().map(Self)
    }
}

impl Mention {
    /// A name that a service would only show, and that would notify nobody, is refused.
    fn parse(service: ChatService, text: &str) -> Result<Self, String> {
        let (forms, example): (&[(&str, &str)], _) = match service {
            ChatService::Slack => (
                &[
                    (r"<(?:@[UW]\w+|!subteam\^\w+|!here|!channel)(?:\|[^<>]*)?>", "$0"),
                    (r"@?([UW][A-Z0-9]+)", "<@$1>"),
                    (r"@?(S[A-Z0-9]+)", "<!subteam^$1>"),
                    (r"@(here|channel)", "<!$1>"),
                ],
                "the id of a user group or a member, such as S0123ABCD or U0123ABCD",
            ),
            ChatService::Discord => (
                &[(r"<@&?\d+>|@here|@everyone", "$0"), (r"\d+", "<@&$0>")],
                "a role as <@&123456789> or a user as <@123456789>",
            ),
            ChatService::GoogleChat => {
                (&[(r"<?(users/[\w.@+-]+)>?", "<$1>")], "a user as users/123456789, or users/all")
            }
            ChatService::Mattermost => (&[(r"@?([\w.-]+)", "@$1")], "a group or a user, such as @gpu-bots"),
            ChatService::Teams => {
                (&[(r"[\w.+-]+@[\w.-]+|[0-9a-f-]{36}", "$0")], "a person's sign-in address or Entra id")
            }
            ChatService::Json => (&[(r".+", "$0")], "any text"),
        };
        let written = forms.iter().find_map(|(form, written)| {
            let form = Regex::new(&format!("^(?:{form})$")).expect("a fixed pattern");
            form.is_match(text).then(|| form.replace(text, *written).into_owned())
        });
        written.map(Self).ok_or_else(|| format!("for {service}, give {example}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}
