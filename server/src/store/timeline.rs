//! Each incident's timeline. An entry commits with the change that it tells of, and is never changed.

use anyhow::Result;
use fleetwatch_triage::{
    Cause, IncidentId, Time,
    experiments::Attempt,
    facts::Revision,
    incidents::{Closure, Incident},
};
use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, AssertSqlSafe};

use super::{
    Store,
    rows::{insert, int, json, readable, text, time},
};
use crate::clock;

#[derive(Clone, Debug)]
pub struct Entry {
    pub incident: IncidentId,
    /// On the wall clock, or on the source's for what was over before fleetwatch saw it.
    pub at: Time,
    /// Empty for fleetwatch itself, and for a script that gave no name.
    pub by: String,
    pub note: String,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Action {
    Judged {
        cause: Cause,
        suspect: Option<Revision>,
    },
    Ended(Option<Closure>),
    CameBack,
    MergedInto(IncidentId),
    /// The id of a message in the outbox.
    Told {
        letter: i64,
    },
    Rebuild(Attempt),

    Claimed,
    Released,
    Noted,
    Silenced {
        from: Time,
        until: Time,
    },
    SilenceEnded,
    Corrected {
        cause: Cause,
        culprit: Option<Revision>,
    },
    TookBack,
    /// To the issue whose URL is the note, or to none.
    Tied,
}

impl Entry {
    /// Of what fleetwatch itself does now.
    pub fn new(incident: IncidentId, action: Action) -> Self {
        Self { incident, at: clock::now(), by: String::new(), note: String::new(), action }
    }

    /// What is new about an incident, if anything that people would ask about later is.
    pub(super) fn of_change(old: Option<&Incident>, new: &Incident) -> Vec<Self> {
        if let Some(into) = new.merged_into {
            return vec![Self::new(new.id, Action::MergedInto(into))];
        }
        // A correction has an entry of its own.
        let judged = |incident: &Incident| {
            let own = incident.verdict.own();
            Action::Judged { cause: own.cause, suspect: own.suspects.first().cloned() }
        };
        let ending = |incident: &Incident| incident.resolved.map(|_| Action::Ended(incident.closure));
        let mut actions = Vec::new();
        if old.map(judged) != Some(judged(new)) {
            actions.push(judged(new));
        }
        if old.and_then(ending) != ending(new) {
            actions.push(ending(new).unwrap_or(Action::CameBack));
        }
        // What backfill finds happened long before it was seen.
        let happened = |action: &Action| match action {
            Action::Judged { .. } if old.is_none() && new.first.is_none() => Some(new.opened),
            Action::Ended(_) if new.first.is_none() => new.resolved,
            _ => None,
        };
        let entry = |action: Action| Self {
            at: happened(&action).unwrap_or(Time::END).min(clock::now()),
            ..Self::new(new.id, action)
        };
        actions.into_iter().map(entry).collect()
    }
}

/// The transaction must have written to `instance`, which keeps two writers from taking the same ids.
pub(super) async fn append(connection: &mut AnyConnection, entries: &[Entry]) -> Result<()> {
    if entries.is_empty() {
        return Ok(());
    }
    let last: i64 = sqlx::query_scalar("SELECT COALESCE(MAX(id), 0) FROM timeline").fetch_one(&mut *connection).await?;
    let rows = entries.iter().zip(last + 1..).map(|(entry, id)| {
        [int(id), int(entry.incident.0), time(entry.at), text(&entry.by), text(&entry.note), json(&entry.action)]
    });
    insert(connection, "INSERT INTO timeline (id, incident, made_at, name, note, action)", "", rows.collect()).await
}

impl Store {
    /// When each incident was first claimed, from `since` on.
    pub async fn first_claims(&self, since: Time) -> Result<HashMap<IncidentId, Time>> {
        let query = sqlx::query_as::<_, (i64, i64)>(
            r#"SELECT incident, MIN(made_at) FROM timeline WHERE action = '"claimed"' AND made_at >= $1 GROUP BY incident"#,
        );
        let rows = query.bind(since.0).fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|(incident, at)| (IncidentId(incident), Time(at))).collect())
    }

    /// The entries of these incidents, oldest first.
    pub async fn timeline(&self, incidents: impl Iterator<Item = IncidentId>) -> Result<Vec<Entry>> {
        let ids = incidents.map(|id| id.0).chain([0]).join(", ");
        let query =
            format!("SELECT incident, made_at, name, note, action FROM timeline WHERE incident IN ({ids}) ORDER BY id");
        let query = sqlx::query_as::<_, (i64, i64, String, String, String)>(AssertSqlSafe(query)).persistent(false);
        let rows = query.fetch_all(&self.pool).await?;
        let entries = rows.into_iter().filter_map(|(incident, at, by, note, action)| {
            Some(Entry { incident: IncidentId(incident), at: Time(at), by, note, action: readable(&action)? })
        });
        Ok(entries.collect())
    }
}
