//! Messages on their way to webhooks. What a message holds is the business of `alerts`.

use anyhow::Result;
use fleetwatch_triage::{IncidentId, Time};
use serde::{
    Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use sqlx::{AnyConnection, AssertSqlSafe};
use strum::{EnumString, IntoStaticStr, VariantArray};

use super::{
    Action, Entry, Record, Store, Topic, Writer,
    rows::{Cell, insert, int, json, readable, text, time, to_json},
    timeline,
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

/// A message to queue, with the incidents that it tells of.
pub struct Outgoing<Message> {
    pub message: Message,
    pub about: Vec<IncidentId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum LetterState {
    Pending,
    /// Still to be sent, to a webhook that has stopped taking messages.
    Held,
    Delivered,
    Failed,
    /// What it announced was over before it could be delivered.
    Dropped,
}

impl LetterState {
    pub fn is_waiting(self) -> bool {
        matches!(self, Self::Pending | Self::Held)
    }
}

type LetterRow = (i64, String, String, i64, i64, Option<i64>, i64, Option<String>, String);

fn select(rest: &'static str) -> AssertSqlSafe<String> {
    let columns = "id, webhook, state, attempts, created_at, tried_at, due_at, error, message";
    AssertSqlSafe(format!("SELECT {columns} FROM outbox {rest}"))
}

fn decode<M: DeserializeOwned>(
    (id, webhook, state, attempts, created, tried, due, error, message): LetterRow,
) -> Option<Letter<M>> {
    let state = state.parse().ok()?;
    let message = readable(&message)?;
    let created = Time(created);
    let tried = tried.map(Time);
    let due = Time(due);
    Some(Letter { id, webhook, state, attempts: attempts as u32, created, tried, due, error, message })
}

/// Returns the id that it gets.
async fn add(connection: &mut AnyConnection, letter: Letter<impl Serialize>) -> Result<i64> {
    let raise = sqlx::query_scalar("UPDATE instance SET last_message = last_message + 1 RETURNING last_message");
    let id: i64 = raise.fetch_one(&mut *connection).await?;
    let Letter { webhook, state, attempts, created, tried, due, error, message, .. } = letter;
    let row = [
        int(id),
        text(&webhook),
        text(state.into()),
        int(i64::from(attempts)),
        time(created),
        time(tried),
        time(due),
        Cell::Text(error),
        json(&message),
    ];
    let into = "INSERT INTO outbox (id, webhook, state, attempts, created_at, tried_at, due_at, error, message)";
    insert(connection, into, "", vec![row]).await?;
    Ok(id)
}

impl Store {
    /// The messages that a webhook has still to get, oldest first.
    pub async fn waiting<M: DeserializeOwned>(&self, webhook: &str) -> Result<Vec<Letter<M>>> {
        self.letters(select("WHERE webhook = $1 AND state IN ('pending', 'held') ORDER BY id"), webhook).await
    }

    /// Those, and the ones that failed.
    pub async fn undelivered<M: DeserializeOwned>(&self, webhook: &str) -> Result<Vec<Letter<M>>> {
        self.letters(select("WHERE webhook = $1 AND state IN ('pending', 'held', 'failed')"), webhook).await
    }

    /// The message of the latest attempt, which says whether the webhook works.
    pub async fn last_tried<M: DeserializeOwned>(&self, webhook: &str) -> Result<Option<Letter<M>>> {
        let recent = "WHERE id IN (SELECT id FROM outbox WHERE webhook = $1 AND attempts > 0 ORDER BY id DESC LIMIT 20) \
                      ORDER BY tried_at DESC, id DESC LIMIT 1";
        Ok(self.letters(select(recent), webhook).await?.pop())
    }

    async fn letters<M: DeserializeOwned>(
        &self,
        query: AssertSqlSafe<String>,
        webhook: &str,
    ) -> Result<Vec<Letter<M>>> {
        Ok(sqlx::query_as(query).bind(webhook).fetch_all(&self.pool).await?.into_iter().filter_map(decode).collect())
    }

    pub async fn letter<M: DeserializeOwned>(&self, id: i64) -> Result<Option<Letter<M>>> {
        Ok(sqlx::query_as(select("WHERE id = $1")).bind(id).fetch_optional(&self.pool).await?.and_then(decode))
    }

    /// Every webhook's, newest first.
    pub async fn letters_before<M: DeserializeOwned>(&self, id: i64, limit: usize) -> Result<Vec<Letter<M>>> {
        let query = sqlx::query_as(select("WHERE id < $1 ORDER BY id DESC LIMIT $2")).bind(id).bind(limit as i64);
        Ok(query.fetch_all(&self.pool).await?.into_iter().filter_map(decode).collect())
    }

    /// Whether the webhook did not take the message that was last tried.
    pub async fn is_failing(&self, webhook: &str) -> Result<bool> {
        Ok(self
            .last_tried::<IgnoredAny>(webhook)
            .await?
            .is_some_and(|letter| letter.error.is_some() && letter.state != LetterState::Dropped))
    }

    /// Keeps a message that was sent by hand, with the error that it met.
    pub async fn note_attempt(
        &self,
        webhook: &str,
        message: &impl Serialize,
        error: Option<String>,
        now: Time,
    ) -> Result<()> {
        let mut transaction = self.pool.begin().await?;
        let state = if error.is_some() { LetterState::Failed } else { LetterState::Delivered };
        let letter = Letter {
            id: 0,
            webhook: webhook.to_owned(),
            state,
            attempts: 1,
            created: now,
            tried: Some(now),
            due: now,
            error,
            message,
        };
        add(&mut transaction, letter).await?;
        Ok(transaction.commit().await?)
    }

    /// Has a webhook's failed and waiting messages tried at once. Any replica may ask for that.
    pub async fn retry(&self, webhook: &str) -> Result<()> {
        let update = "UPDATE outbox SET state = 'pending', due_at = 0 \
                      WHERE webhook = $1 AND state IN ('pending', 'held', 'failed')";
        Ok(sqlx::query(update).bind(webhook).execute(&self.pool).await.map(drop)?)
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
        messages: &[Outgoing<impl Serialize>],
        dropped: &[i64],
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
        for id in dropped {
            let drop = "UPDATE outbox SET state = 'dropped', error = COALESCE(error || '; ', '') || 'it was over before it arrived' \
                        WHERE id = $1";
            sqlx::query(drop).bind(id).execute(&mut *transaction).await?;
        }
        for Outgoing { message, about } in messages {
            let letter = Letter {
                id: 0,
                webhook: webhook.to_owned(),
                state: LetterState::Pending,
                attempts: 0,
                created: now,
                tried: None,
                due: now,
                error: None,
                message,
            };
            let id = add(&mut transaction, letter).await?;
            let entries = about.iter().map(|incident| Entry::new(*incident, Action::Told { letter: id }));
            timeline::append(&mut transaction, &entries.collect::<Vec<_>>()).await?;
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
