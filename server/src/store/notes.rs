//! What people say: claims, silences and corrections. Any replica may write these.

use anyhow::Result;
use fleetwatch_triage::{
    IncidentId, Time,
    facts::{Build, BuildId, BuilderId, SourceId},
    incidents::Correction,
};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use sqlx::{Any, Transaction};

use super::{
    Store,
    rows::{from_json, insert, int, json, text, time},
};

#[derive(Debug, Default)]
pub struct Notes {
    pub version: i64,
    pub claims: HashMap<IncidentId, Claim>,
    /// When each silence ends, on the wall clock.
    pub silences: HashMap<Subject, Time>,
    pub corrections: HashMap<BuildId, Correction>,
    /// For each correction its version, its build and when that ended.
    corrected: Vec<(i64, BuildId, Time)>,
}

#[derive(Clone, Debug)]
pub struct Claim {
    pub name: String,
    pub note: String,
    pub made: Time,
}

/// What a silence covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Subject {
    Incident(IncidentId),
    Builder(SourceId, BuilderId),
}

impl Notes {
    pub fn silenced_until(&self, subject: Subject, now: Time) -> Option<Time> {
        self.silences.get(&subject).copied().filter(|end| *end > now)
    }

    /// When the oldest build of `source` ended that was corrected after `version`.
    pub fn corrected_since(&self, source: SourceId, version: i64) -> Option<Time> {
        let newer = self.corrected.iter().filter(|(own, build, _)| *own > version && build.source() == source);
        newer.map(|(.., finished)| *finished).min()
    }
}

impl Store {
    pub async fn notes_version(&self) -> Result<i64> {
        Ok(sqlx::query_scalar("SELECT notes_version FROM instance").fetch_one(&self.pool).await?)
    }

    pub async fn notes(&self) -> Result<Notes> {
        let mut notes = Notes { version: self.notes_version().await?, ..Notes::default() };
        for (incident, name, note, made) in
            sqlx::query_as("SELECT incident, name, note, made_at FROM claims").fetch_all(&self.pool).await?
        {
            notes.claims.insert(IncidentId(incident), Claim { name, note, made: Time(made) });
        }
        for (subject, end) in
            sqlx::query_as::<_, (String, i64)>("SELECT subject, ends_at FROM silences").fetch_all(&self.pool).await?
        {
            notes.silences.insert(from_json(&subject)?, Time(end));
        }
        let corrections = sqlx::query_as::<_, (i64, i64, String, String, i64)>(
            "SELECT build, finished_at, cause, note, version FROM corrections",
        );
        for (build, finished, cause, note, version) in corrections.fetch_all(&self.pool).await? {
            notes.corrections.insert(BuildId(build), Correction { cause: cause.parse()?, note });
            notes.corrected.push((version, BuildId(build), Time(finished)));
        }
        Ok(notes)
    }

    /// Claims an incident, or releases it.
    pub async fn claim(&self, incident: IncidentId, claim: Option<&Claim>) -> Result<()> {
        let (mut transaction, _) = self.begin_note().await?;
        sqlx::query("DELETE FROM claims WHERE incident = $1").bind(incident.0).execute(&mut *transaction).await?;
        let row = claim.map(|claim| [int(incident.0), text(&claim.name), text(&claim.note), time(claim.made)]);
        insert(&mut transaction, "INSERT INTO claims", "", Vec::from_iter(row)).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn silence(&self, subject: Subject, until: Time) -> Result<()> {
        let (mut transaction, _) = self.begin_note().await?;
        let replace = "ON CONFLICT (subject) DO UPDATE SET ends_at = excluded.ends_at";
        insert(&mut transaction, "INSERT INTO silences", replace, vec![[json(&subject), time(until)]]).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn correct(&self, builds: &[Build], correction: &Correction) -> Result<()> {
        let (mut transaction, version) = self.begin_note().await?;
        let rows = builds.iter().map(|build| {
            [
                int(build.id.0),
                time(build.latest_event()),
                text(correction.cause.as_str()),
                text(&correction.note),
                int(version),
            ]
        });
        let replace = "ON CONFLICT (build) DO UPDATE SET cause = excluded.cause, note = excluded.note, version = excluded.version";
        insert(&mut transaction, "INSERT INTO corrections", replace, rows.collect()).await?;
        Ok(transaction.commit().await?)
    }

    async fn begin_note(&self) -> Result<(Transaction<'static, Any>, i64)> {
        let mut transaction = self.pool.begin().await?;
        let raise = sqlx::query_scalar("UPDATE instance SET notes_version = notes_version + 1 RETURNING notes_version");
        let version = raise.fetch_one(&mut *transaction).await?;
        Ok((transaction, version))
    }
}
