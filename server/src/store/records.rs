//! The record of what each webhook has been told.

use anyhow::Result;
use fleetwatch_triage::{
    Cause, IncidentId, Time,
    facts::{BuildId, BuilderId, Revision, SourceId},
    incidents::{Extent, Incident},
};
use serde::{Deserialize, Serialize};

use super::{
    SourceData, Store, Writer,
    rows::{insert, json, readable, text, to_json},
};
use crate::config::Webhook;

/// What a stored record is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    Start(SourceId),
    Incident(SourceId, IncidentId),
    Outage(SourceId),
    /// The last slowdown of this builder that was told. Its time is on the source's clock.
    Slowdown(SourceId, BuilderId),
    Digest,
    Address,
    /// The message that tells a new webhook what is open.
    Introduction,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Record {
    Start(Start),
    /// Seen at this wall time, and to be announced if it lasts.
    Waiting(Time),
    Told(Told),
    /// A message without further detail was sent at this time.
    Sent(Time),
    /// A hash of the webhook's URL, by which it is known again under a new name.
    Address(String),
}

/// Where a source stood when a webhook began to follow it. What had happened by then is not news.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub last_incident: IncidentId,
    pub last_build: BuildId,
    /// The source's clock.
    pub clock: Time,
}

/// What a webhook believes about an incident.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Told {
    pub cause: Cause,
    pub suspect: Option<Revision>,
    pub resolved: bool,
    pub came_back: bool,
    pub updates: u32,
    /// When the last message was queued, on the wall clock.
    pub at: Time,
    /// The name and note of the claim that the last message gave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claim: Option<String>,
    /// The id of the message that announced it, until that is known to have arrived.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opening: Option<String>,
    /// How far the incident had spread at the last message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extent: Option<Extent>,
    /// Whether the verdict that it gave was a person's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_corrected: bool,
    /// Whether a silence has covered the incident since then.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_silenced: bool,
}

impl Record {
    /// Takes an incident's present verdict as the one that was told, since judging history again is no news.
    pub fn take_as_told(&mut self, topic: &Topic, held: &SourceData) {
        if let (Self::Told(told), Topic::Incident(_, id)) = (self, topic)
            && let Some(incident) = held.incidents.after_merges(*id)
        {
            told.cause = incident.verdict.cause;
            told.suspect = incident.verdict.suspects.first().cloned();
        }
    }
}

impl Start {
    pub fn at(held: &SourceData) -> Self {
        Self {
            last_incident: held.incidents.all().next_back().map_or(IncidentId(0), |incident| incident.id),
            last_build: BuildId::new(held.source, held.progress.epoch, held.progress.build_cursor()),
            clock: held.progress.clock,
        }
    }

    /// Backfill gives new ids to old incidents, even to one from the very second that the clock stood at.
    pub fn precedes(&self, incident: &Incident) -> bool {
        let first_build = incident.builders.first().and_then(|affected| affected.first);
        incident.opened > self.clock
            || incident.opened == self.clock && first_build.is_none_or(|(id, _)| id > self.last_build)
    }
}

impl Store {
    pub async fn alert_records(&self, webhook: &str) -> Result<Vec<(Topic, Record)>> {
        let query = sqlx::query_as("SELECT topic, detail FROM alert_records WHERE webhook = $1").bind(webhook);
        let rows: Vec<(String, String)> = query.fetch_all(&self.pool).await?;
        Ok(rows.iter().filter_map(|(topic, record)| readable(topic).zip(readable(record))).collect())
    }
}

impl Writer {
    /// Makes all that is held now old news. What the next poll brings is still announced.
    pub async fn take_as_told(&self, held: &SourceData) -> Result<()> {
        let mut transaction = self.begin().await?;
        let rows = sqlx::query_as::<_, (String, String, String)>("SELECT webhook, topic, detail FROM alert_records");
        for (webhook, key, detail) in rows.fetch_all(&mut *transaction).await? {
            let Some((topic, mut record)) = readable(&key).zip(readable::<Record>(&detail)) else { continue };
            record.take_as_told(&topic, held);
            if topic == Topic::Start(held.source) {
                record = Record::Start(Start::at(held));
            }
            let update = sqlx::query("UPDATE alert_records SET detail = $1 WHERE webhook = $2 AND topic = $3");
            update.bind(to_json(&record)).bind(webhook).bind(key).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Moves the records and messages of a webhook that has been renamed, and fails what waits for one that is gone.
    pub async fn follow_renames(&self, webhooks: &[Webhook]) -> Result<()> {
        let mut transaction = self.begin().await?;
        let is_configured = |name: &String| webhooks.iter().any(|webhook| webhook.name == *name);
        let known = sqlx::query_as("SELECT webhook, detail FROM alert_records WHERE topic = $1");
        let mut known: Vec<(String, String)> =
            known.bind(to_json(&Topic::Address)).fetch_all(&mut *transaction).await?;
        for webhook in webhooks {
            let address = to_json(&Record::Address(webhook.fingerprint()));
            let is_new = known.iter().all(|(name, _)| *name != webhook.name);
            let former = known.iter().position(|(name, its)| *its == address && !is_configured(name));
            if is_new && let Some(place) = former {
                let former = std::mem::replace(&mut known[place].0, webhook.name.clone());
                for statement in [
                    "DELETE FROM alert_records WHERE webhook = $1 AND webhook <> $2",
                    "UPDATE alert_records SET webhook = $1 WHERE webhook = $2",
                    "UPDATE outbox SET webhook = $1 WHERE webhook = $2",
                ] {
                    sqlx::query(statement).bind(&webhook.name).bind(&former).execute(&mut *transaction).await?;
                }
            }
            let row = [text(&webhook.name), json(&Topic::Address), text(&address)];
            let replace = "ON CONFLICT (webhook, topic) DO UPDATE SET detail = excluded.detail";
            insert(&mut transaction, "INSERT INTO alert_records (webhook, topic, detail)", replace, vec![row]).await?;
        }
        let waiting = sqlx::query_scalar("SELECT DISTINCT webhook FROM outbox WHERE state IN ('pending', 'held')");
        let waiting: Vec<String> = waiting.fetch_all(&mut *transaction).await?;
        for name in waiting.iter().filter(|name| !is_configured(name)) {
            let fail = "UPDATE outbox SET state = 'failed', error = 'its webhook is no longer configured' \
                        WHERE webhook = $1 AND state IN ('pending', 'held')";
            sqlx::query(fail).bind(name).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Makes every webhook take what it next sees of `topic` as old news.
    pub async fn forget_topic(&self, topic: &Topic) -> Result<()> {
        let mut transaction = self.begin().await?;
        sqlx::query("DELETE FROM alert_records WHERE topic = $1")
            .bind(to_json(topic))
            .execute(&mut *transaction)
            .await?;
        Ok(transaction.commit().await?)
    }
}
