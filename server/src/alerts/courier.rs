//! Delivers one webhook's outbox, in order and at least once.

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::Result;
use backon::{BackoffBuilder, ExponentialBuilder};
use base64::{Engine, prelude::BASE64_STANDARD};
use fleetwatch_triage::{Span, Time};
use reqwest::{
    Client, StatusCode,
    header::{CONTENT_TYPE, USER_AGENT},
    redirect::Policy,
};
use tokio::{
    sync::RwLock,
    time::{Instant, sleep, timeout},
};

use super::{Event, Handover, Message, services};
use crate::{
    clock,
    config::{ChatService, Webhook, sign},
    http,
    store::{Letter, LetterState, Writer},
};

const REQUEST_TIME: Duration = Duration::from_secs(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
/// After so many attempts, about two minutes, a webhook counts as down.
const ATTEMPTS_BEFORE_HOLDING: u32 = 8;
/// A retry that was asked for on another replica is noticed within this time.
const LOOK_EVERY: Duration = Duration::from_secs(1);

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
        let service = self.webhook.service;
        let body = services::payload(self.webhook.service, message).to_string();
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

    pub async fn empty_outbox(&self, writer: &Writer, handover: &Handover, in_flight: &InFlight) -> Result<Infallible> {
        let waiting = async || writer.store.waiting::<Message>(&self.webhook.name).await;
        // A restart tries at once, unless the service has asked for patience. The wall clock may have jumped since.
        let mut pause = None;
        if let Some(letter) = waiting().await?.first().filter(|letter| letter.state == LetterState::Pending) {
            let left = (letter.due - clock::now()).min(letter.due - letter.tried.unwrap_or(letter.due));
            pause = Some(Instant::now() + Duration::from_secs(left.0.max(0) as u64));
        }
        loop {
            let sending = handover.sending.lock().await;
            let mut letters = waiting().await?.into_iter();
            let is_due = |letter: &Letter<_>| letter.due == Time(0) || pause.is_none_or(|end| end <= Instant::now());
            let Some(mut letter) = letters.next().filter(is_due) else {
                drop(sending);
                let _ = timeout(LOOK_EVERY, handover.posted.notified()).await;
                continue;
            };
            let attempt = in_flight.0.read().await;
            pause = self.attempt(&mut letter).await.map(|length| Instant::now() + length);
            writer.update_letter(&letter).await?;
            if letter.state == LetterState::Failed && letter.message.event == Event::Opened {
                for later in letters.filter(|later| later.message.thread == letter.message.thread) {
                    let error = Some("its opening was refused".to_owned());
                    writer.update_letter(&Letter { state: LetterState::Failed, error, ..later }).await?;
                }
            }
            drop((attempt, sending));
            sleep(services::pause(self.webhook.service)).await;
        }
    }

    /// Notes the outcome in `letter`. Returns how long to wait, if it is to be tried again.
    async fn attempt(&self, letter: &mut Letter<Message>) -> Option<Duration> {
        let outcome = self.send(&letter.message).await;
        letter.attempts += 1;
        letter.tried = Some(clock::now());
        letter.error = outcome.as_ref().err().map(ToString::to_string);
        if let Some(error) = &letter.error {
            tracing::warn!("webhook {}: {error}", self.webhook.name);
        }
        let mut asked_for = None;
        letter.state = match outcome {
            Ok(()) => LetterState::Delivered,
            Err(Failure::Refused(_)) => LetterState::Failed,
            Err(Failure::Dead(_)) => LetterState::Held,
            Err(Failure::Passing(_, patience)) => {
                asked_for = patience;
                if letter.attempts < ATTEMPTS_BEFORE_HOLDING { LetterState::Pending } else { LetterState::Held }
            }
        };
        if !letter.state.is_waiting() {
            return None;
        }
        let mut backoff =
            ExponentialBuilder::new().with_max_delay(LONGEST_PAUSE).with_jitter().without_max_times().build();
        let pause = backoff.nth(letter.attempts.min(20) as usize - 1).max(asked_for)?;
        letter.due = clock::now() + Span::from(pause) + Span(1);
        Some(pause)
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
