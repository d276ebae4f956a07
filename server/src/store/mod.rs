//! All SQL, in one dialect that SQLite and PostgreSQL both accept.

mod batch;
mod builds;
mod copy;
mod daily_totals;
mod issues;
mod journal;
mod lease;
mod lookup;
mod masking;
mod notes;
mod outbox;
mod progress;
mod rebuilds;
mod records;
mod reports;
mod rows;
mod slowdowns;
mod source_data;
mod streaks;
mod test_failures;
mod timeline;

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use sqlx::{
    AnyPool, ConnectOptions, Executor,
    any::AnyPoolOptions,
    migrate::{MigrateError, Migrator},
    sqlite::SqliteConnectOptions,
};

pub use batch::Batch;
pub use builds::Judged;
pub use daily_totals::DailyRow;
pub use issues::Issues;
pub use lease::{Lease, Writer};
pub use lookup::IncidentFilter;
pub use notes::{Claim, Notes, Silence, Subject};
pub use outbox::{Letter, LetterState, Outgoing};
pub use progress::{Anchor, Progress};
pub use rebuilds::StoredAttempt;
pub use records::{Record, Start, Told, Topic};
pub use source_data::SourceData;
pub use test_failures::TestTally;
pub use timeline::{Action, Entry};

use crate::config::Database;

static MIGRATIONS: Migrator = sqlx::migrate!("../migrations");

/// Without the last two, a batch writes a page to disk again for each statement that touches it.
const SQLITE_TUNING: &str = "PRAGMA busy_timeout = 5000; PRAGMA synchronous = NORMAL; \
                             PRAGMA journal_size_limit = 16000000; PRAGMA temp_store = MEMORY; PRAGMA cache_spill = OFF";

/// Reads. Changes to history go through a [`Writer`], which only the holder of the [`Lease`] has.
#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    database: Database,
}

impl Store {
    /// Opens the database, creating it or bringing its schema up to date.
    pub async fn open(database: &Database) -> Result<Self> {
        let store = Self::connect(database).await?;
        // SQLite has no lock for migrations, so of two processes that start together one may need a second go.
        let migrated = match MIGRATIONS.run(&store.pool).await {
            Err(MigrateError::Execute(_) | MigrateError::ExecuteMigration(..)) => MIGRATIONS.run(&store.pool).await,
            first => first,
        };
        match migrated {
            Err(MigrateError::VersionMissing(version)) => {
                bail!(
                    "{database} was written by a newer fleetwatch (schema {version}) and is left untouched; upgrade to open it"
                )
            }
            other => other.with_context(|| format!("cannot set up the database {database}"))?,
        }
        if let Database::Sqlite(_) = database {
            store.pool.execute("PRAGMA journal_mode = WAL").await?;
        }
        store.mask_old_text().await?;
        Ok(store)
    }

    /// Opens a database that exists and is up to date, without writing to it.
    pub async fn open_as_it_is(database: &Database) -> Result<Self> {
        database.must_exist()?;
        let store = Self::connect(database).await?;
        let stored = sqlx::query_scalar::<_, i64>("SELECT MAX(version) FROM _sqlx_migrations").fetch_one(&store.pool);
        let stored = stored.await.with_context(|| format!("{database} is not a fleetwatch database"))?;
        let current = MIGRATIONS.iter().map(|migration| migration.version).max().unwrap_or_default();
        ensure!(
            stored <= current,
            "{database} was written by a newer fleetwatch (schema {stored}); upgrade to open it"
        );
        ensure!(
            stored == current,
            "{database} was written by an older fleetwatch (schema {stored}); run `fleetwatch sync` or `serve` on it once"
        );
        Ok(store)
    }

    async fn connect(database: &Database) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let options = AnyPoolOptions::new().max_connections(8).acquire_timeout(Duration::from_secs(10));
        let (url, options) = match database {
            Database::Postgres(url) => (url.to_string(), options),
            // Each connection would be a database of its own, so there is one, and it is never closed.
            Database::Memory => {
                let options =
                    options.max_connections(1).idle_timeout(None).max_lifetime(None).test_before_acquire(false);
                ("sqlite::memory:".to_owned(), options)
            }
            Database::Sqlite(path) => {
                create_private(path).with_context(|| format!("cannot open the database {database}"))?;
                let file = SqliteConnectOptions::new().filename(std::path::absolute(path)?);
                let options = options.test_before_acquire(false);
                let options = options.after_connect(move |connection, _| {
                    Box::pin(async move { connection.execute(SQLITE_TUNING).await.map(drop) })
                });
                (file.to_url_lossy().to_string(), options)
            }
        };
        let pool = options.connect(&url).await.with_context(|| format!("cannot open the database {database}"))?;
        Ok(Self { pool, database: database.clone() })
    }

    /// Copies an SQLite database as it stands at one moment, even while a server writes to it.
    pub async fn backup(database: &Database, destination: &Path) -> Result<()> {
        ensure!(matches!(database, Database::Sqlite(_)), "backup copies an SQLite file; for PostgreSQL use pg_dump");
        database.must_exist()?;
        ensure!(!destination.exists(), "{} exists already, and a backup never overwrites", destination.display());
        // A copy that is cut short must not look like a backup.
        let partial = std::path::absolute(destination.with_added_extension(format!("partial-{}", std::process::id())))?;
        let store = Self::connect(database).await?;
        create_private(&partial).with_context(|| format!("cannot write {}", destination.display()))?;
        let copied =
            sqlx::query("VACUUM INTO $1").bind(partial.to_string_lossy().into_owned()).execute(&store.pool).await;
        store.close().await;
        if copied.is_err() {
            let _ = std::fs::remove_file(&partial);
        }
        copied.with_context(|| format!("cannot write {}", destination.display()))?;
        Ok(std::fs::rename(partial, destination)?)
    }

    pub async fn ping(&self) -> Result<()> {
        Ok(self.pool.execute("SELECT term FROM instance").await.map(drop)?)
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }
}

/// Makes an empty file that only its owner can read, if there is none. SQLite gives its journals the same mode.
fn create_private(path: &Path) -> std::io::Result<()> {
    // Closing a file drops every lock that this process holds on it, so one that exists is not opened.
    if path.exists() {
        return Ok(());
    }
    let mut options = std::fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.append(true).create(true).open(path).map(drop)
}
