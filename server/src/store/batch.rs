//! Changes to one source, which are stored together with its progress or not at all.

use std::sync::Arc;

use anyhow::Result;
use fleetwatch_triage::{
    IncidentId,
    facts::{Build, Builder, Commit, Inspection, SourceId, Worker},
    incidents::{Changes, Closure},
    slowdowns::Slowdown,
};
use itertools::Itertools;
use sqlx::{AnyConnection, AssertSqlSafe};

use super::{
    Entry, Progress, SourceData, Writer,
    builds::{COMPILED, FETCHED, NOTHING_TO_FETCH, PURPOSES, WANTED},
    daily_totals::{self, DailyRow},
    journal, reports,
    rows::{Cell, insert, int, json, text, time, to_json},
    slowdowns, test_failures, timeline,
};

#[derive(Default)]
pub struct Batch {
    pub builders: Vec<Builder>,
    pub workers: Vec<Worker>,
    pub commits: Vec<Commit>,
    pub builds: Vec<Build>,
    /// Each build carries the symptoms from its inspection.
    pub inspections: Vec<(Build, Inspection)>,
    pub judged: Changes,
    pub daily: Vec<DailyRow>,
    /// The whole list, if it has changed.
    pub slowdowns: Option<Vec<Slowdown>>,
}

impl Batch {
    pub fn has_facts(&self) -> bool {
        self.builders.len() + self.workers.len() + self.commits.len() + self.builds.len() + self.inspections.len() > 0
    }

    pub fn is_empty(&self) -> bool {
        !self.has_facts() && self.judged.is_empty() && self.daily.is_empty() && self.slowdowns.is_none()
    }

    /// Makes `held` what it would be if it were loaded after this batch was stored.
    pub fn apply(self, held: &mut SourceData) {
        held.generation += i64::from(!self.is_empty());
        let history = &mut held.history;
        for builder in self.builders {
            history.put_builder(builder);
        }
        for worker in self.workers {
            history.put_worker(worker);
        }
        let can_place_forced_builds = !self.commits.is_empty() || !self.builds.is_empty();
        if !self.commits.is_empty() {
            Arc::make_mut(&mut history.commits).extend(self.commits);
        }
        for build in self.builds {
            history.put_build(build);
        }
        if can_place_forced_builds {
            history.review_forced_builds();
        }
        for (inspected, _) in self.inspections {
            history.put_inspection(inspected);
        }
        for (build, judgement) in self.judged.judgements {
            if history.build(build.builder, build.id).is_some() {
                held.judgements.put(&build, judgement);
            }
        }
        if !self.judged.incidents.is_empty() {
            Arc::make_mut(&mut held.incidents).extend(self.judged.incidents);
        }
        if let Some(slowdowns) = self.slowdowns {
            held.slowdowns = Arc::new(slowdowns);
        }
        for row in self.daily {
            held.daily.put(row);
        }
    }
}

impl Writer {
    /// Stores the batch, and gives its new incidents their ids.
    pub async fn write(&self, held: &SourceData, batch: &mut Batch, progress: &Progress) -> Result<()> {
        let source = held.source;
        let mut transaction = self.begin().await?;
        write_facts(&mut transaction, source, batch).await?;
        write_judgements(&mut transaction, source, batch).await?;
        if let Some(all) = &batch.slowdowns {
            slowdowns::write(&mut transaction, source, all).await?;
        }
        let changes = batch.judged.incidents.iter().flat_map(|new| Entry::of_change(held.incidents.get(new.id), new));
        timeline::append(&mut transaction, &changes.collect_vec()).await?;
        let update = sqlx::query("UPDATE sources SET generation = generation + $1, progress = $2 WHERE id = $3");
        let update = update.bind(i64::from(!batch.is_empty())).bind(to_json(progress)).bind(i64::from(source.0));
        update.execute(&mut *transaction).await?;
        if !batch.is_empty() {
            journal::append(&mut transaction, source, batch).await?;
        }
        Ok(transaction.commit().await?)
    }
}

async fn write_facts(connection: &mut AnyConnection, source: SourceId, batch: &Batch) -> Result<()> {
    let replace = "ON CONFLICT (source, id) DO UPDATE SET detail = excluded.detail";
    let rows =
        batch.builders.iter().map(|builder| [int(source.0), int(builder.id.0), text(&builder.name), json(builder)]);
    insert(connection, "INSERT INTO builders (source, id, name, detail)", replace, rows.collect()).await?;
    let rows = batch.workers.iter().map(|worker| [int(source.0), int(worker.id.0), text(&worker.name), json(worker)]);
    insert(connection, "INSERT INTO workers (source, id, name, detail)", replace, rows.collect()).await?;

    let rows = batch.commits.iter().map(|commit| {
        let pull_request = Cell::Int(commit.pull_request().map(i64::from));
        [int(commit.id.0), int(source.0), text(commit.revision.as_str()), pull_request, time(commit.seen), json(commit)]
    });
    let into = "INSERT INTO commits (id, source, revision, pull_request, seen_at, detail)";
    insert(connection, into, "ON CONFLICT DO NOTHING", rows.collect()).await?;

    let rows = batch.builds.iter().map(|build| {
        [
            int(build.id.0),
            int(source.0),
            int(build.builder.0),
            int(build.id.epoch().0),
            int(build.number),
            Cell::Int(build.worker.map(|worker| worker.0.into())),
            time(build.started),
            time(build.finished()),
            Cell::Int(build.outcome().map(|outcome| outcome.code())),
            Cell::Text(build.revision().map(|revision| revision.as_str().to_owned())),
            text(build.head.branch.as_str()),
            Cell::Text(build.head.other_revision.as_ref().map(|revision| revision.as_str().to_owned())),
            Cell::Int(PURPOSES.iter().position(|purpose| *purpose == build.head.purpose).map(|place| place as i64)),
            int(if build.is_red() { WANTED } else { NOTHING_TO_FETCH }),
        ]
    });
    let finish = "ON CONFLICT (id) DO UPDATE SET worker = excluded.worker, finished_at = excluded.finished_at, \
                  outcome = excluded.outcome, revision = excluded.revision, branch = excluded.branch, \
                  other_revision = excluded.other_revision, purpose = excluded.purpose, \
                  inspection = excluded.inspection WHERE builds.finished_at IS NULL";
    let into = "INSERT INTO builds (id, source, builder, epoch, number, worker, started_at, finished_at, outcome, \
                revision, branch, other_revision, purpose, inspection)";
    insert(connection, into, finish, rows.collect()).await?;

    let inspected = batch.inspections.iter().map(|(build, _)| build).filter(|build| build.inspected);
    for (state, builds) in inspected.into_group_map_by(|build| if build.compiled { COMPILED } else { FETCHED }) {
        let ids = builds.iter().map(|build| build.id.0).join(", ");
        let update = AssertSqlSafe(format!("UPDATE builds SET inspection = {state} WHERE id IN ({ids})"));
        sqlx::query(update).persistent(false).execute(&mut *connection).await?;
    }
    reports::write(connection, &batch.inspections).await
}

async fn write_judgements(connection: &mut AnyConnection, source: SourceId, batch: &mut Batch) -> Result<()> {
    if !batch.judged.incidents.is_empty() {
        let last = sqlx::query_scalar("SELECT last_incident FROM instance").fetch_one(&mut *connection).await?;
        let last = batch.judged.number(IncidentId(last));
        sqlx::query("UPDATE instance SET last_incident = $1").bind(last.0).execute(&mut *connection).await?;
    }
    let rows = batch.judged.incidents.iter().map(|incident| {
        let cause = text(incident.verdict.cause.as_str());
        let merged = Cell::Int(incident.merged_into.map(|id| id.0));
        [
            int(incident.id.0),
            int(source.0),
            cause,
            time(incident.opened),
            time(incident.resolved),
            merged,
            int(incident.closure == Some(Closure::Withdrawn)),
            json(incident),
        ]
    });
    let replace = "ON CONFLICT (id) DO UPDATE SET cause = excluded.cause, opened_at = excluded.opened_at, \
                   resolved_at = excluded.resolved_at, merged_into = excluded.merged_into, \
                   withdrawn = excluded.withdrawn, detail = excluded.detail";
    let into = "INSERT INTO incidents (id, source, cause, opened_at, resolved_at, merged_into, withdrawn, detail)";
    insert(connection, into, replace, rows.collect()).await?;

    let mut rows = Vec::new();
    for (build, judgement) in &batch.judged.judgements {
        match judgement {
            Some(judgement) => rows.push([int(build.id.0), time(build.latest_event()), json(judgement)]),
            None => {
                sqlx::query("DELETE FROM verdicts WHERE build = $1").bind(build.id.0).execute(&mut *connection).await?;
            }
        }
    }
    let replace = "ON CONFLICT (build) DO UPDATE SET detail = excluded.detail";
    insert(connection, "INSERT INTO verdicts (build, finished_at, detail)", replace, rows).await?;
    test_failures::write(connection, &batch.judged.judgements).await?;

    daily_totals::write(connection, source, &batch.daily).await
}
