//! The one request that changes anything on a master: forcing a build.

use std::collections::HashMap;

use fleetwatch_triage::{facts::scrub, text::shorten};
use itertools::Itertools;
use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::force_form::FilledForm;

const LONGEST_REFUSAL: usize = 300;

#[derive(Debug, PartialEq)]
pub enum ForceOutcome {
    /// With the id of the build request.
    Accepted(u32),
    Refused(String),
    /// The master may or may not have taken it.
    Unknown,
}

#[derive(Default, Deserialize)]
struct Reply {
    /// The buildset's id, and a request's for each builder.
    result: Option<(u32, HashMap<String, u32>)>,
    error: Option<ReplyError>,
}

#[derive(Deserialize)]
struct ReplyError {
    /// Text, or text for each field that is wrong.
    message: Value,
}

pub(super) fn call(form: &FilledForm) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": "force", "params": form.values })
}

pub(super) fn outcome(status: StatusCode, body: &[u8]) -> ForceOutcome {
    let reply: Reply = serde_json::from_slice(body).unwrap_or_default();
    if let Some(request) = reply.result.and_then(|(_, requests)| requests.into_values().next()) {
        return ForceOutcome::Accepted(request);
    }
    let message = match reply.error.map(|error| error.message) {
        Some(Value::String(text)) => format!(": {text}"),
        Some(Value::Object(fields)) => {
            format!(": {}", fields.iter().map(|(name, why)| format!("{name} {why}")).join(", "))
        }
        None if !status.is_client_error() => return ForceOutcome::Unknown,
        _ => String::new(),
    };
    ForceOutcome::Refused(shorten(&scrub(&format!("Buildbot answered {status}{message}")), LONGEST_REFUSAL))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxys_error_is_not_taken_for_a_refusal() {
        assert_eq!(outcome(StatusCode::OK, br#"{"result": [5, {"2": 9}]}"#), ForceOutcome::Accepted(9));
        assert_eq!(outcome(StatusCode::GATEWAY_TIMEOUT, b"<html>"), ForceOutcome::Unknown);
        let refused = outcome(StatusCode::BAD_REQUEST, br#"{"error": {"message": {"reason": "is needed"}}}"#);
        assert_eq!(refused, ForceOutcome::Refused(r#"Buildbot answered 400 Bad Request: reason "is needed""#.into()));
    }
}
