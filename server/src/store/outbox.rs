//! Messages on their way to webhooks. What a message holds is the business of `alerts`.

use anyhow::Result;
use fleetwatch_triage::Time;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::AssertSqlSafe;
use strum::{EnumString, IntoStaticStr};

use super::{
    Record, Store, Topic, Writer,
    rows::{Cell, from_json, insert, int, json, text, time, to_json},
};

/// One message for one webhook.
#[derive(Clone, Debug)]
pub struct Letter<Message> {
    pub id: i64,
    pub webhook: String,
    pub state: LetterState,
    pub attempts: u32,
    pub created: Time,
    pub tried: Option<Time>,
    pub due: Time,
    pub error: Option<String>,
    pub message: Message,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum LetterState {
    Pending,
    Delivered,
    Failed,
}

type LetterRow = (i64, String, String, i64, i64, Option<i64>, i64, Option<String>, String);

fn select(rest: &'static str) -> AssertSqlSafe<String> {
    let columns = "id, webhook, state, attempts, created_at, tried_at, due_at, error, message";
    AssertSqlSafe(format!("SELECT {columns} FROM outbox {rest}"))
}

fn decode<M: DeserializeOwned>(
    (id, webhook, state, attempts, created, tried, due, error, message): LetterRow,
) -> Result<Letter<M>> {
    let (state, message) = (state.parse()?, from_json(&message)?);
    let (created, tried, due) = (Time(created), tried.map(Time), Time(due));
    Ok(Letter { id, webhook, state, attempts: attempts as u32, created, tried, due, error, message })
}

impl Store {
    /// The oldest message that a webhook has still to get.
    pub async fn next_letter<M: DeserializeOwned>(&self, webhook: &str) -> Result<Option<Letter<M>>> {
        let query = sqlx::query_as(select("WHERE webhook = $1 AND state = 'pending' ORDER BY id LIMIT 1"));
        query.bind(webhook).fetch_optional(&self.pool).await?.map(decode).transpose()
    }

    pub async fn recent_letters<M: DeserializeOwned>(&self, limit: usize) -> Result<Vec<Letter<M>>> {
        let query = sqlx::query_as(select("ORDER BY id DESC LIMIT $1")).bind(limit as i64);
        query.fetch_all(&self.pool).await?.into_iter().map(decode).collect()
    }

    pub async fn letter_counts(&self) -> Result<Vec<(String, LetterState, usize)>> {
        let query = sqlx::query_as("SELECT webhook, state, COUNT(*) FROM outbox GROUP BY webhook, state");
        let rows: Vec<(String, String, i64)> = query.fetch_all(&self.pool).await?;
        rows.into_iter().map(|(webhook, state, count)| Ok((webhook, state.parse()?, count as usize))).collect()
    }
}

impl Writer {
    /// Queues messages together with the records that say they were queued. `None` deletes a record.
    pub async fn post(
        &self,
        webhook: &str,
        records: &[(Topic, Option<Record>)],
        messages: &[impl Serialize],
        now: Time,
    ) -> Result<()> {
        let mut transaction = self.begin().await?;
        for (topic, record) in records {
            let delete = sqlx::query("DELETE FROM alert_records WHERE webhook = $1 AND topic = $2");
            delete.bind(webhook).bind(to_json(topic)).execute(&mut *transaction).await?;
            let row = record.as_ref().map(|record| [text(webhook), json(topic), json(record)]);
            insert(&mut transaction, "INSERT INTO alert_records (webhook, topic, detail)", "", Vec::from_iter(row))
                .await?;
        }
        for message in messages {
            let raise =
                sqlx::query_scalar("UPDATE instance SET last_message = last_message + 1 RETURNING last_message");
            let id: i64 = raise.fetch_one(&mut *transaction).await?;
            let state = text(LetterState::Pending.into());
            let row = [
                int(id),
                text(webhook),
                state,
                int(0),
                time(now),
                time(None),
                time(now),
                Cell::Text(None),
                json(message),
            ];
            let into =
                "INSERT INTO outbox (id, webhook, state, attempts, created_at, tried_at, due_at, error, message)";
            insert(&mut transaction, into, "", vec![row]).await?;
        }
        Ok(transaction.commit().await?)
    }

    pub async fn update_letter<M>(&self, letter: &Letter<M>) -> Result<()> {
        let mut transaction = self.begin().await?;
        let update = sqlx::query(
            "UPDATE outbox SET state = $1, attempts = $2, tried_at = $3, due_at = $4, error = $5 WHERE id = $6",
        );
        let update = update
            .bind(<&str>::from(letter.state))
            .bind(i64::from(letter.attempts))
            .bind(letter.tried.map(|time| time.0));
        update.bind(letter.due.0).bind(letter.error.clone()).bind(letter.id).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }
}
