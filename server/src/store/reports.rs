//! Failed builds' reports, and the log excerpts that go with them for a while.

use std::io::Read;

use anyhow::Result;
use flate2::{
    Compression,
    read::{DeflateDecoder, DeflateEncoder},
};
use fleetwatch_triage::{
    Time,
    facts::{Build, BuildId, BuilderId, Inspection, Report, SourceId},
};
use sqlx::AnyConnection;

use super::{
    Store, Writer,
    rows::{Cell, insert, int, json, readable, time, to_json},
};

const INTO_REPORTS: &str = "INSERT INTO reports (build, detail)";
const REPLACE: &str = "ON CONFLICT (build) DO UPDATE SET detail = excluded.detail";

/// Stores the inspections of failures. Of a real pass it is enough to know that it was inspected.
pub async fn write(connection: &mut AnyConnection, inspections: &[(Build, Inspection)]) -> Result<()> {
    let mut reports = Vec::new();
    let mut excerpts = Vec::new();
    for (build, found) in inspections.iter().filter(|(build, _)| build.failed()) {
        reports.push([int(build.id.0), json(&found.report)]);
        if !found.excerpts.is_empty() {
            let body = deflate(&to_json(&found.excerpts))?;
            excerpts.push([int(build.id.0), time(build.latest_event()), Cell::Bytes(body)]);
        }
    }
    insert(connection, INTO_REPORTS, REPLACE, reports).await?;
    insert(connection, "INSERT INTO excerpts (build, finished_at, body)", "ON CONFLICT DO NOTHING", excerpts).await
}

pub fn deflate(text: &str) -> std::io::Result<Vec<u8>> {
    let mut body = Vec::new();
    DeflateEncoder::new(text.as_bytes(), Compression::new(4)).read_to_end(&mut body)?;
    Ok(body)
}

pub fn inflate(body: &[u8]) -> std::io::Result<String> {
    std::io::read_to_string(DeflateDecoder::new(body))
}

fn decode(report: &str, body: Option<Vec<u8>>) -> Inspection {
    let excerpts = body.and_then(|body| readable(&inflate(&body).unwrap_or_default()));
    Inspection { report: readable(report).unwrap_or_default(), excerpts: excerpts.unwrap_or_default() }
}

impl Store {
    /// A failed build's report, with its excerpts unless they have expired.
    pub async fn inspection(&self, build: BuildId) -> Result<Option<Inspection>> {
        let query =
            "SELECT r.detail, e.body FROM reports r LEFT JOIN excerpts e ON e.build = r.build WHERE r.build = $1";
        let row: Option<(String, Option<Vec<u8>>)> =
            sqlx::query_as(query).bind(build.0).fetch_optional(&self.pool).await?;
        Ok(row.map(|(report, body)| decode(&report, body)))
    }

    /// The next inspections of a source that still have their excerpts.
    pub async fn inspections_after(
        &self,
        after: BuildId,
        limit: usize,
    ) -> Result<Vec<(BuildId, BuilderId, Inspection)>> {
        let query = "SELECT r.build, b.builder, r.detail, e.body FROM excerpts e JOIN reports r ON r.build = e.build \
                     JOIN builds b ON b.id = e.build \
                     WHERE e.build > $1 AND e.build <= $2 ORDER BY e.build LIMIT $3";
        let query =
            sqlx::query_as(query).bind(after.0).bind(BuildId::all_of(after.source()).end().0).bind(limit as i64);
        let rows: Vec<(i64, i64, String, Vec<u8>)> = query.fetch_all(&self.pool).await?;
        let row = |(id, builder, report, body): (_, _, String, _)| {
            (BuildId(id), BuilderId(builder as u32), decode(&report, Some(body)))
        };
        Ok(rows.into_iter().map(row).collect())
    }
}

impl Writer {
    pub async fn replace_reports(&self, reports: &[(BuildId, Report)]) -> Result<()> {
        let mut transaction = self.begin().await?;
        let rows = reports.iter().map(|(id, report)| [int(id.0), json(report)]);
        insert(&mut transaction, INTO_REPORTS, REPLACE, rows.collect()).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn expire_excerpts(&self, source: SourceId, before: Time) -> Result<()> {
        let mut transaction = self.begin().await?;
        let ids = BuildId::all_of(source);
        let delete = sqlx::query("DELETE FROM excerpts WHERE finished_at < $1 AND build + 0 BETWEEN $2 AND $3");
        delete.bind(before.0).bind(ids.start().0).bind(ids.end().0).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }
}
