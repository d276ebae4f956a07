//! The record of what each webhook has been told.

use anyhow::Result;
use fleetwatch_triage::{
    Cause, IncidentId, Time,
    facts::{BuildId, Revision, SourceId},
    incidents::Incident,
};
use serde::{Deserialize, Serialize};

use super::{
    Store, Writer,
    rows::{from_json, to_json},
};

/// What a stored record is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    Start(SourceId),
    Incident(SourceId, IncidentId),
    Outage(SourceId),
    Digest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Record {
    Start(Start),
    /// Seen at this wall time, and to be announced if it lasts.
    Waiting(Time),
    Told(Told),
    /// A message without further detail was sent at this wall time.
    Sent(Time),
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
}

impl Start {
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
        rows.iter().map(|(topic, record)| Ok((from_json(topic)?, from_json(record)?))).collect()
    }
}

impl Writer {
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
