//! What people say: claims, silences and corrections. Any replica may write these.

use std::{ops::Range, slice};

use anyhow::Result;
use fleetwatch_triage::{
    IncidentId, Time,
    cause::{Correction, Corrections},
    facts::{BuildId, BuilderId, SourceId, WorkerId},
    incidents::{Extent, Incident},
};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use sqlx::{Any, AnyConnection, Transaction};

use super::{
    Action, Entry, Issues, Store, StoredAttempt,
    rows::{Cell, insert, int, json, readable, text, time, to_json},
    timeline,
};

#[derive(Debug, Default)]
pub struct Notes {
    pub version: i64,
    pub claims: HashMap<IncidentId, Claim>,
    /// Past ones too.
    pub silences: Vec<Silence>,
    /// When each signed-in browser's session ends.
    pub sessions: HashMap<String, Time>,
    pub issues: Issues,
    pub corrections: Corrections,
    /// The builds that were asked for lately, oldest first.
    pub attempts: Vec<StoredAttempt>,
    /// For each correction, taken back or not, its version, its build and when that ended.
    corrected: Vec<(i64, BuildId, Time)>,
}

#[derive(Clone, Debug)]
pub struct Claim {
    pub name: String,
    pub note: String,
    pub made: Time,
}

/// Its times are on the wall clock.
#[derive(Clone, Debug)]
pub struct Silence {
    pub id: i64,
    pub subject: Subject,
    pub reason: String,
    pub by: String,
    pub from: Option<Time>,
    pub until: Time,
    /// For an incident's, how far that had spread when it was set.
    pub extent: Option<Extent>,
}

impl Silence {
    pub fn covers(&self, time: Time) -> bool {
        self.from.is_none_or(|from| from <= time) && time < self.until
    }
}

/// What a silence covers.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Subject {
    Incident(IncidentId),
    Builder(SourceId, BuilderId),
    Worker(SourceId, WorkerId),
    Test(String),
}

type CorrectionRow = (i64, i64, i64, String, Option<String>, Option<String>, String, i64);

impl Notes {
    pub fn claim_on(&self, incident: &Incident) -> Option<&Claim> {
        incident.ids().find_map(|id| self.claims.get(&id))
    }

    /// Of those in force, the one that lasts longest.
    pub fn silence_of(&self, subject: &Subject, now: Time) -> Option<&Silence> {
        self.silences.iter().filter(|one| one.subject == *subject && one.covers(now)).max_by_key(|one| one.until)
    }

    /// When a subject was silenced, as far as the start is known.
    pub fn maintenance(&self, subject: Subject) -> impl Iterator<Item = Range<Time>> {
        self.silences.iter().filter(move |one| one.subject == subject).filter_map(|one| Some(one.from?..one.until))
    }

    pub fn attempts_on(&self, source: SourceId) -> impl DoubleEndedIterator<Item = &StoredAttempt> {
        self.attempts.iter().filter(move |stored| stored.source == source)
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
        let silences = "SELECT id, subject, reason, name, starts_at, ends_at, extent FROM silences ORDER BY id";
        let silences = sqlx::query_as::<_, (i64, String, String, String, Option<i64>, i64, Option<String>)>(silences);
        for (id, subject, reason, by, from, until, extent) in silences.fetch_all(&self.pool).await? {
            let from = from.map(Time);
            let until = Time(until);
            let extent = extent.as_deref().and_then(readable);
            notes.silences.extend(readable(&subject).map(|subject| Silence {
                id,
                subject,
                reason,
                by,
                from,
                until,
                extent,
            }));
        }
        notes.issues = self.issues().await?;
        notes.attempts = self.attempts().await?;
        for (id, end) in sqlx::query_as("SELECT id, ends_at FROM sessions").fetch_all(&self.pool).await? {
            notes.sessions.insert(id, Time(end));
        }
        let corrections = sqlx::query_as::<_, CorrectionRow>(
            "SELECT c.build, b.builder, COALESCE(b.finished_at, b.started_at), c.signature, c.cause, c.culprit, c.note, \
             c.version FROM corrections c JOIN builds b ON b.id = c.build ORDER BY c.version",
        );
        for row in corrections.fetch_all(&self.pool).await? {
            let (build, builder, finished, signature, cause, culprit, note, version) = row;
            notes.corrected.push((version, BuildId(build), Time(finished)));
            if let Some(cause) = cause.and_then(|cause| cause.parse().ok()) {
                let culprit = culprit.map(|revision| revision.as_str().into());
                let correction = Correction { cause, culprit, note, signature };
                notes.corrections.add(BuildId(build), BuilderId(builder as u32), Time(finished), correction);
            }
        }
        Ok(notes)
    }

    /// Makes the claim or the release that `entry` tells of, unless someone has the incident whom `may_replace` refuses.
    /// Returns that person's name.
    pub async fn claim(
        &self,
        incident: &Incident,
        entry: &Entry,
        may_replace: impl Fn(&str) -> bool,
    ) -> Result<Option<String>> {
        let (mut transaction, _) = self.begin_note(slice::from_ref(entry)).await?;
        let mut holder: Option<String> = None;
        for id in incident.ids() {
            let delete = sqlx::query_scalar("DELETE FROM claims WHERE incident = $1 RETURNING name").bind(id.0);
            holder = holder.or(delete.fetch_all(&mut *transaction).await?.pop());
        }
        let is_pointless = holder.is_none() && entry.action == Action::Released;
        if is_pointless || holder.as_deref().is_some_and(|name| !may_replace(name)) {
            transaction.rollback().await?;
            return Ok(holder);
        }
        if entry.action == Action::Claimed {
            let row = [int(incident.id.0), text(&entry.by), text(&entry.note), time(entry.at)];
            insert(&mut transaction, "INSERT INTO claims (incident, name, note, made_at)", "", vec![row]).await?;
        }
        transaction.commit().await?;
        Ok(None)
    }

    pub async fn add_note(&self, entry: &Entry) -> Result<()> {
        let (transaction, _) = self.begin_note(slice::from_ref(entry)).await?;
        Ok(transaction.commit().await?)
    }

    /// It gets an id of its own.
    pub async fn add_silence(&self, silence: &Silence, entries: &[Entry]) -> Result<()> {
        let Silence { subject, reason, by, from, until, extent, .. } = silence;
        let (mut transaction, id) = self.begin_note(entries).await?;
        let row = [
            int(id),
            json(subject),
            text(reason),
            text(by),
            time(*from),
            time(*until),
            Cell::Text(extent.as_ref().map(to_json)),
        ];
        let into = "INSERT INTO silences (id, subject, reason, name, starts_at, ends_at, extent)";
        insert(&mut transaction, into, "", vec![row]).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn end_silences(&self, ids: &[i64], now: Time, entries: &[Entry]) -> Result<()> {
        let (mut transaction, _) = self.begin_note(entries).await?;
        for id in ids {
            let end = sqlx::query("UPDATE silences SET ends_at = $1 WHERE id = $2 AND ends_at > $1");
            end.bind(now.0).bind(id).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// Begins a session that lasts `until` then, or ends it. Those that have run out go too.
    pub async fn set_session(&self, id: &str, until: Option<Time>, now: Time) -> Result<()> {
        let (mut transaction, _) = self.begin_note(&[]).await?;
        let delete = sqlx::query("DELETE FROM sessions WHERE id = $1 OR ends_at < $2");
        delete.bind(id).bind(now.0).execute(&mut *transaction).await?;
        let row = until.map(|until| [text(id), time(until)]);
        insert(&mut transaction, "INSERT INTO sessions (id, ends_at)", "", Vec::from_iter(row)).await?;
        Ok(transaction.commit().await?)
    }

    /// Takes back the `old` corrections, each a build's and a signature's, and makes the `new` ones.
    pub async fn correct(&self, old: &[(BuildId, &str)], new: &[(BuildId, &Correction)], entry: &Entry) -> Result<()> {
        let (mut transaction, version) = self.begin_note(slice::from_ref(entry)).await?;
        for (build, signature) in old {
            let take_back = "UPDATE corrections SET cause = NULL, version = $1 WHERE build = $2 AND signature = $3";
            sqlx::query(take_back).bind(version).bind(build.0).bind(*signature).execute(&mut *transaction).await?;
        }
        let rows = new.iter().map(|(build, Correction { cause, culprit, note, signature })| {
            let culprit = Cell::Text(culprit.as_ref().map(|revision| revision.as_str().to_owned()));
            [int(build.0), text(signature), text(cause.as_str()), culprit, text(note), int(version)]
        });
        let into = "INSERT INTO corrections (build, signature, cause, culprit, note, version)";
        let replace = "ON CONFLICT (build, signature) DO UPDATE SET cause = excluded.cause, culprit = excluded.culprit, \
                       note = excluded.note, version = excluded.version";
        insert(&mut transaction, into, replace, rows.collect()).await?;
        Ok(transaction.commit().await?)
    }

    /// Returns the new version of the notes, too.
    pub(super) async fn begin_note(&self, entries: &[Entry]) -> Result<(Transaction<'static, Any>, i64)> {
        let mut transaction = self.pool.begin().await?;
        let version = note_change(&mut transaction, entries).await?;
        Ok((transaction, version))
    }
}

/// Raises the version of the notes, so that every replica reads them again, and returns it.
pub(super) async fn note_change(connection: &mut AnyConnection, entries: &[Entry]) -> Result<i64> {
    let raise = sqlx::query_scalar("UPDATE instance SET notes_version = notes_version + 1 RETURNING notes_version");
    let version = raise.fetch_one(&mut *connection).await?;
    timeline::append(connection, entries).await?;
    Ok(version)
}
