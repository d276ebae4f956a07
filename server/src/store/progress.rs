//! How far a source has been fetched and judged. It is stored with each batch, in the same transaction.

use anyhow::Result;
use fleetwatch_triage::{
    Patterns, Span, Time,
    facts::{Branches, Epoch, History, SourceId, StillToCome},
    text::list,
};
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use super::{Store, rows::from_json};

const SILENCE_STEP: Span = Span::minutes(10);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub epoch: Epoch,
    /// Whether the cursors have been set from the master's newest ids in this epoch.
    pub started: bool,
    /// The newest build fetched. If it changes on the master, the master has been reset.
    pub anchor: Option<Anchor>,
    pub change_cursor: u32,
    /// Backfill goes on downwards from these ids; 0 means that there is nothing older.
    pub older_builds: u32,
    pub older_changes: u32,
    /// The oldest times that backfill has reached.
    pub builds_reach: Option<Time>,
    pub changes_reach: Option<Time>,
    /// Where unbroken history begins. Only quiet builders' last builds are older.
    pub covered_from: Option<Time>,
    /// The source's clock.
    pub clock: Time,
    /// For how long the master has since answered with nothing new.
    pub silence: Span,
    /// Windows of build ids that the master would not give: after the first, up to the second.
    pub gaps: Vec<(u32, u32)>,
    /// Facts from this time on have changed since they were last judged.
    pub unjudged_from: Option<Time>,
    /// The rules that the stored findings came from, and the newest correction that verdicts reflect.
    pub rules: String,
    pub corrections_version: i64,
    /// The outcome of the last poll, on the wall clock.
    pub last_success: Option<Time>,
    pub error: Option<String>,
    /// Set while the master's rate limit holds us to this many requests a minute.
    pub rate_limit: Option<u32>,
    pub backfilling: bool,
    pub still_to_come: StillToCome,
    /// The branches and the builders that are watched. They are stored, so that replicas and `backtest` go by the same.
    pub branches: Branches,
    pub watched_builders: Option<Patterns>,
    /// Buildbot's ids for the builders that are not watched, and for the masters that are not running.
    pub unwatched_builders: Vec<u32>,
    pub stopped_masters: Vec<u32>,
}

/// A build as the master knows it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Anchor {
    pub id: u32,
    pub builder: u32,
    pub number: u32,
    pub started: Time,
}

impl Progress {
    pub fn build_cursor(&self) -> u32 {
        self.anchor.map_or(0, |anchor| anchor.id)
    }

    /// The time that states go by. Silence counts in steps, so that a quiet poll changes nothing.
    pub fn now(&self) -> Time {
        self.clock + Span(self.silence.0.max(0) / SILENCE_STEP.0 * SILENCE_STEP.0)
    }

    /// Tells a history what it needs to know of this.
    pub fn apply_to(&self, history: &mut History) {
        history.now = self.now();
        history.covered_from = self.covered_from.unwrap_or_default();
        history.still_to_come = self.still_to_come;
        history.may_have_older_builds = self.older_builds > 0;
        history.set_branches(&self.branches);
    }

    pub fn move_clock(&mut self, to: Option<Time>) {
        if let Some(to) = to.filter(|to| *to > self.clock) {
            self.clock = to;
            self.silence = Span(0);
        }
    }

    /// Whether backfill has still to fetch some builds, to reach `backfill` back.
    pub fn lacks_results(&self, backfill: Span) -> bool {
        self.older_builds > 0 && self.builds_reach.is_none_or(|reach| reach > self.clock - backfill)
    }

    /// Only a first backfill counts: later ones add to a history that was already long enough to judge by.
    pub fn review_what_is_to_come(&mut self, backfill: Span) {
        if !self.backfilling {
            self.still_to_come = StillToCome::Nothing;
        } else if self.still_to_come == StillToCome::OlderBuilds && !self.lacks_results(backfill) {
            self.still_to_come = StillToCome::StepsAndLogs;
        }
    }

    /// What has been set aside, in words.
    pub fn missing(&self) -> Option<String> {
        let windows: Vec<_> = self.gaps.iter().map(|(after, to)| format!("{} to {to}", after + 1)).collect();
        (!windows.is_empty())
            .then(|| format!("the builds with ids {}, which the master will not give", list(&windows, 3)))
    }

    pub fn mark_unjudged(&mut self, from: Time) {
        self.unjudged_from = Some(self.unjudged_from.map_or(from, |known| known.min(from)));
    }
}

impl Store {
    /// The id of the source called `name`, which is added if it is new.
    pub async fn source_id(&self, name: &str) -> Result<SourceId> {
        loop {
            let known = sqlx::query_scalar::<_, i64>("SELECT id FROM sources WHERE name = $1").bind(name);
            if let Some(id) = known.fetch_optional(&self.pool).await? {
                return Ok(SourceId(id.try_into()?));
            }
            let add = "INSERT INTO sources (id, name, generation, progress) \
                       SELECT COUNT(*), $1, 0, '{}' FROM sources WHERE 1 = 1 ON CONFLICT DO NOTHING";
            sqlx::query(add).bind(name).execute(&self.pool).await?;
        }
    }

    /// Every source that has been stored, whether or not it is still configured.
    pub async fn sources(&self) -> Result<Vec<(SourceId, String)>> {
        let rows = sqlx::query_as::<_, (i64, String)>("SELECT id, name FROM sources ORDER BY id");
        Ok(rows.fetch_all(&self.pool).await?.into_iter().map(|(id, name)| (SourceId(id as u16), name)).collect())
    }

    /// A source's generation and progress.
    pub async fn progress(&self, source: SourceId) -> Result<(i64, Progress)> {
        read(&mut *self.pool.acquire().await?, source).await
    }
}

pub(super) async fn read(connection: &mut AnyConnection, source: SourceId) -> Result<(i64, Progress)> {
    let query = sqlx::query_as("SELECT generation, progress FROM sources WHERE id = $1").bind(i64::from(source.0));
    let (generation, progress): (i64, String) = query.fetch_one(connection).await?;
    Ok((generation, from_json(&progress)?))
}
