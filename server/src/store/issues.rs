//! The issues that people have tied tests and incidents to.

use std::slice;

use anyhow::Result;
use fleetwatch_triage::{Cause, IncidentId, Kind, facts::SourceId, incidents::Incident};
use foldhash::HashMap;

use super::{
    Entry, Store,
    rows::{insert, int, text},
};

/// Each value is a URL.
#[derive(Debug, Default)]
pub struct Issues {
    by_incident: HashMap<IncidentId, String>,
    /// A test's likeness is its name.
    by_likeness: HashMap<String, String>,
}

impl Issues {
    pub fn of_test(&self, name: &str) -> Option<&String> {
        self.by_likeness.get(name)
    }

    /// Its own, or that of the same trouble before.
    pub fn of_incident(&self, source: SourceId, incident: &Incident) -> Option<&String> {
        if self.by_incident.is_empty() && self.by_likeness.is_empty() {
            return None;
        }
        let own = incident.ids().find_map(|id| self.by_incident.get(&id));
        let of_its_test = || {
            self.of_test(&incident.signature)
                .filter(|_| incident.verdict.cause != Cause::Commit && incident.verdict.kind != Kind::Compile)
        };
        own.or_else(|| self.by_likeness.get(&incident.likeness(source)?)).or_else(of_its_test)
    }
}

impl Store {
    pub(super) async fn issues(&self) -> Result<Issues> {
        let mut issues = Issues::default();
        let of_incidents = "SELECT incident, likeness, url FROM incident_issues";
        for (id, likeness, url) in
            sqlx::query_as::<_, (i64, String, String)>(of_incidents).fetch_all(&self.pool).await?
        {
            if !likeness.is_empty() {
                issues.by_likeness.insert(likeness, url.clone());
            }
            issues.by_incident.insert(IncidentId(id), url);
        }
        let of_tests = sqlx::query_as::<_, (String, String)>("SELECT test, url FROM test_issues");
        issues.by_likeness.extend(of_tests.fetch_all(&self.pool).await?);
        Ok(issues)
    }

    /// `breakages` are the open incidents in which a commit has broken the test. The issue is about those too.
    pub async fn tie_test(&self, test: &str, url: Option<&str>, breakages: &[IncidentId]) -> Result<()> {
        let (mut transaction, _) = self.begin_note(&[]).await?;
        for id in breakages {
            sqlx::query("DELETE FROM incident_issues WHERE incident = $1")
                .bind(id.0)
                .execute(&mut *transaction)
                .await?;
            let row = url.map(|url| [int(id.0), text(""), text(url)]);
            insert(&mut transaction, "INSERT INTO incident_issues (incident, likeness, url)", "", Vec::from_iter(row))
                .await?;
        }
        untie(&mut transaction, test).await?;
        let row = url.map(|url| [text(test), text(url)]);
        insert(&mut transaction, "INSERT INTO test_issues (test, url)", "", Vec::from_iter(row)).await?;
        Ok(transaction.commit().await?)
    }

    /// The entry's note is the URL, or empty for none.
    pub async fn tie_incident(&self, source: SourceId, incident: &Incident, entry: &Entry) -> Result<()> {
        let (mut transaction, _) = self.begin_note(slice::from_ref(entry)).await?;
        let likeness = incident.likeness(source);
        if let Some(likeness) = &likeness {
            untie(&mut transaction, likeness).await?;
        }
        for id in incident.ids() {
            sqlx::query("DELETE FROM incident_issues WHERE incident = $1")
                .bind(id.0)
                .execute(&mut *transaction)
                .await?;
        }
        if !entry.note.is_empty() {
            let row = [int(incident.id.0), text(&likeness.unwrap_or_default()), text(&entry.note)];
            insert(&mut transaction, "INSERT INTO incident_issues (incident, likeness, url)", "", vec![row]).await?;
        }
        Ok(transaction.commit().await?)
    }
}

/// An earlier incident keeps its issue, but no longer hands it on.
async fn untie(connection: &mut sqlx::AnyConnection, likeness: &str) -> Result<()> {
    for statement in
        ["DELETE FROM test_issues WHERE test = $1", "UPDATE incident_issues SET likeness = '' WHERE likeness = $1"]
    {
        sqlx::query(statement).bind(likeness).execute(&mut *connection).await?;
    }
    Ok(())
}
