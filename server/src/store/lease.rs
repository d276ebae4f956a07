//! Lets one process at a time poll and alert, while any number serve pages.

use std::{
    fs::{File, TryLockError},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use sqlx::{Any, AnyConnection, Connection, Executor, Transaction};

use super::Store;
use crate::config::Database;

/// PostgreSQL ends the holder's session, and so frees the lock, after this long without a heartbeat.
const SESSION_TIMEOUT: &str = "SET idle_session_timeout = '20s'";
const HEARTBEAT: Duration = Duration::from_secs(3);

/// Both kinds of lock go with the process, so a restart after a kill need not wait for a time-out.
pub struct Lease {
    lock: Lock,
    pub writer: Writer,
}

enum Lock {
    File { _held: File },
    Session(AnyConnection),
    Private,
}

/// Writes for as long as no other process has taken the lease.
#[derive(Clone)]
pub struct Writer {
    pub store: Store,
    term: i64,
}

impl Store {
    /// `None` if another process holds the lease.
    pub async fn take_lease(&self) -> Result<Option<Lease>> {
        let lock = match &self.database {
            Database::Memory => Lock::Private,
            Database::Sqlite(path) => {
                let path = path.canonicalize()?.with_added_extension("lock");
                let file = File::create(&path).with_context(|| format!("cannot create {}", path.display()))?;
                match file.try_lock() {
                    Err(TryLockError::WouldBlock) => return Ok(None),
                    locked => locked?,
                }
                Lock::File { _held: file }
            }
            Database::Postgres(_) => {
                let mut session = self.pool.acquire().await?;
                let lock = "SELECT CAST(CAST(pg_try_advisory_lock(hashtext('fleetwatch'), hashtext(current_schema())) AS INT) AS BIGINT)";
                if sqlx::query_scalar::<_, i64>(lock).fetch_one(&mut *session).await? == 0 {
                    return Ok(None);
                }
                let mut session = session.detach();
                session.execute(SESSION_TIMEOUT).await.context("fleetwatch needs PostgreSQL 14 or later")?;
                Lock::Session(session)
            }
        };
        let raised =
            sqlx::query_scalar("UPDATE instance SET term = term + 1 RETURNING term").fetch_all(&self.pool).await?;
        let term = *raised.first().context("the table `instance` is empty")?;
        Ok(Some(Lease { lock, writer: Writer { store: self.clone(), term } }))
    }
}

impl Lease {
    /// Keeps the lease alive, and returns only when it is lost.
    pub async fn hold(&mut self) {
        let Lock::Session(session) = &mut self.lock else { return std::future::pending().await };
        while let Ok(Ok(())) = tokio::time::timeout(3 * HEARTBEAT, session.ping()).await {
            tokio::time::sleep(HEARTBEAT).await;
        }
    }
}

impl Writer {
    /// Its first statement is a write, so SQLite waits for the lock here rather than failing later.
    pub(super) async fn begin(&self) -> Result<Transaction<'static, Any>> {
        let mut transaction = self.store.pool.begin().await?;
        let fence = sqlx::query("UPDATE instance SET term = term WHERE term = $1").bind(self.term);
        ensure!(fence.execute(&mut *transaction).await?.rows_affected() == 1, "another process has taken over polling");
        Ok(transaction)
    }
}
