//! The builds that fleetwatch has asked a master for. Any replica may add one, and only the leader sends it.

use anyhow::Result;
use fleetwatch_triage::{
    Span,
    experiments::{Attempt, Progress},
    facts::SourceId,
};

use super::{
    Action, Entry, Store, Writer,
    notes::note_change,
    rows::{insert, int, json, readable, time, to_json},
};
use crate::clock;

/// Older ones bear on no budget and no open incident, so they are not loaded.
const REMEMBERED_FOR: Span = Span::days(30);

#[derive(Clone, Debug)]
pub struct StoredAttempt {
    pub id: i64,
    pub source: SourceId,
    pub attempt: Attempt,
}

impl Store {
    /// Oldest first.
    pub(super) async fn attempts(&self) -> Result<Vec<StoredAttempt>> {
        let query = "SELECT id, source, detail FROM rebuilds WHERE made_at >= $1 ORDER BY id";
        let query = sqlx::query_as::<_, (i64, i64, String)>(query).bind((clock::now() - REMEMBERED_FOR).0);
        let rows = query.fetch_all(&self.pool).await?.into_iter();
        let read = |(id, source, detail): (i64, i64, String)| {
            Some(StoredAttempt { id, source: SourceId(source as _), attempt: readable(&detail)? })
        };
        Ok(rows.filter_map(read).collect())
    }

    pub async fn add_attempt(&self, source: SourceId, attempt: &Attempt) -> Result<()> {
        let (mut transaction, id) = self.begin_note(&[]).await?;
        let row = [int(id), int(i64::from(source.0)), time(attempt.made), json(attempt)];
        insert(&mut transaction, "INSERT INTO rebuilds (id, source, made_at, detail)", "", vec![row]).await?;
        Ok(transaction.commit().await?)
    }
}

impl Writer {
    /// Notes the change in the incident's timeline, if it is one that people would ask about.
    pub async fn set_progress_of(&self, stored: &StoredAttempt, progress: Progress) -> Result<()> {
        let attempt = Attempt { progress, ..stored.attempt.clone() };
        // The build's result has an entry of its own.
        let is_news = !matches!(attempt.progress, Progress::Asked | Progress::Sent { .. } | Progress::Built);
        let entry = is_news.then(|| Entry {
            by: attempt.by.clone().unwrap_or_default(),
            ..Entry::new(attempt.incident, Action::Rebuild(attempt.clone()))
        });
        let mut transaction = self.begin().await?;
        note_change(&mut transaction, entry.as_slice()).await?;
        let update = sqlx::query("UPDATE rebuilds SET detail = $1 WHERE id = $2");
        update.bind(to_json(&attempt)).bind(stored.id).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }
}
