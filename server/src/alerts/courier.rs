//! Delivers one webhook's outbox, in order and at least once.

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::Result;
use backon::{BackoffBuilder, ExponentialBuilder};
use base64::{Engine, prelude::BASE64_STANDARD};
use fleetwatch_triage::Span;
use reqwest::{
    Client, StatusCode,
    header::{CONTENT_TYPE, USER_AGENT},
    redirect::Policy,
};
use tokio::{
    sync::{Notify, RwLock},
    time::sleep,
};

use super::{Message, services};
use crate::{
    clock,
    config::{ChatService, Webhook, sign},
    http,
    store::{LetterState, Writer},
};

const REQUEST_TIME: Duration = Duration::from_secs(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
/// With the longest pause, about two days.
const MOST_ATTEMPTS: u32 = 300;
/// A dead endpoint is left alone for this long: Discord bans those who keep trying.
const REST: Duration = Duration::from_secs(3600);

pub struct Courier<'w> {
    webhook: &'w Webhook,
    http: Client,
}

/// The attempts whose outcome is not stored yet. One that is cut short is made again after a restart.
#[derive(Clone, Default)]
pub struct InFlight(Arc<RwLock<()>>);

impl InFlight {
    /// Waits for them to end. No other begins while the result is held.
    pub async fn finish(&self) -> impl Drop {
        self.0.write().await
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    Passing(String, Option<Duration>),
    #[error("the message was refused with {0}")]
    Refused(StatusCode),
    #[error("the webhook is gone or forbidden ({0}); check its URL")]
    Dead(StatusCode),
}

impl<'w> Courier<'w> {
    pub fn new(webhook: &'w Webhook) -> Result<Self> {
        Ok(Self {
            webhook,
            http: http::client_for(&webhook.url).redirect(Policy::none()).timeout(REQUEST_TIME).build()?,
        })
    }

    /// One attempt. A reply's body is never shown, since it may quote the URL.
    pub async fn send(&self, message: &Message) -> Result<(), Failure> {
        let (service, body) = (self.webhook.service, services::payload(self.webhook.service, message).to_string());
        let mut request =
            self.http.post(services::url(self.webhook)).header(CONTENT_TYPE, "application/json; charset=utf-8");
        if service == ChatService::Discord {
            request = request.header(USER_AGENT, concat!("DiscordBot (fleetwatch, ", env!("CARGO_PKG_VERSION"), ")"));
        }
        if service == ChatService::Json {
            let timestamp = clock::now().0;
            request = request.header("webhook-id", &message.id).header("webhook-timestamp", timestamp);
            if let Some(key) = &self.webhook.signing_key {
                request = request.header("webhook-signature", signature(key, &message.id, timestamp, &body));
            }
        }
        let response = request.body(body).send().await.map_err(|error| Failure::Passing(http::reason(error), None))?;
        let status = response.status();
        match status.as_u16() {
            200..=299 => Ok(()),
            // Mattermost's answer when webhooks are switched off.
            501 if service == ChatService::Mattermost => Err(Failure::Dead(status)),
            408 | 425 | 429 | 500.. => {
                Err(Failure::Passing(format!("it answered {status}"), http::retry_after(&response)))
            }
            300..=399 | 401 | 403 | 404 | 410 => Err(Failure::Dead(status)),
            _ => Err(Failure::Refused(status)),
        }
    }

    pub async fn empty_outbox(&self, writer: &Writer, posted: &Notify, in_flight: &InFlight) -> Result<Infallible> {
        let mut dead: Option<(StatusCode, tokio::time::Instant)> = None;
        // Only the first wait goes by the stored wall time, which may have jumped since.
        if let Some(letter) = writer.store.next_letter::<Message>(&self.webhook.name).await? {
            let left = (letter.due - clock::now()).min(letter.due - letter.tried.unwrap_or(letter.due));
            sleep(Duration::from_secs(left.0.max(0) as u64)).await;
        }
        loop {
            let Some(mut letter) = writer.store.next_letter::<Message>(&self.webhook.name).await? else {
                posted.notified().await;
                continue;
            };
            let attempt = in_flight.0.read().await;
            dead = dead.filter(|(_, since)| since.elapsed() < REST);
            let outcome = match dead {
                Some((status, _)) => Err(Failure::Dead(status)),
                None => self.send(&letter.message).await,
            };
            (letter.attempts, letter.tried) = (letter.attempts + u32::from(dead.is_none()), Some(clock::now()));
            letter.error = outcome.as_ref().err().map(ToString::to_string);
            let mut pause = services::pause(self.webhook.service);
            match outcome {
                Ok(()) => letter.state = LetterState::Delivered,
                Err(Failure::Passing(_, asked_for)) if letter.attempts < MOST_ATTEMPTS => {
                    let backoff =
                        ExponentialBuilder::new().with_max_delay(LONGEST_PAUSE).with_jitter().without_max_times();
                    pause = backoff
                        .build()
                        .nth(letter.attempts.min(20) as usize - 1)
                        .max(asked_for)
                        .unwrap_or(pause)
                        .max(pause);
                    letter.due = clock::now() + Span::from(pause) + Span(1);
                }
                Err(failure) => {
                    letter.state = LetterState::Failed;
                    if let Failure::Dead(status) = failure {
                        dead.get_or_insert((status, tokio::time::Instant::now()));
                    }
                }
            }
            if let Some(error) = &letter.error {
                tracing::warn!("webhook {}: {error}", self.webhook.name);
            }
            writer.update_letter(&letter).await?;
            drop(attempt);
            sleep(pause).await;
        }
    }
}

/// The Standard Webhooks signature.
fn signature(key: &[u8], id: &str, timestamp: i64, body: &str) -> String {
    format!("v1,{}", BASE64_STANDARD.encode(sign(key, &format!("{id}.{timestamp}.{body}"))))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_signature_is_that_of_standard_webhooks() {
        let signature = super::signature(&[b'a'; 24], "msg_1", 1_700_000_000, r#"{"type":"builder.failed"}"#);
        assert_eq!(signature, "v1,PJA+TgHEn3HxwB768v8/7aZgg7d7eFX6iqGkvoJ87as=");
    }
}
