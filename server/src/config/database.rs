//! Where history is stored.

use std::{fmt, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use url::Url;

#[derive(Clone)]
pub enum Database {
    Sqlite(PathBuf),
    Postgres(Url),
    /// Gone when the process ends.
    Memory,
}

impl Database {
    pub(super) fn parse(given: Option<String>) -> Result<Self> {
        let text = given.as_deref().unwrap_or("fleetwatch.db");
        ensure!(!text.trim().is_empty(), "database: give a file's path or a postgres:// URL");
        match text.split_once("://") {
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(text.parse().context("database: bad URL")?)),
            Some(("sqlite", path)) => Ok(Self::Sqlite(path.into())),
            Some((scheme, _)) => {
                bail!("database: {scheme}:// is not supported; give a file's path or a postgres:// URL")
            }
            None => Ok(Self::Sqlite(text.strip_prefix("sqlite:").unwrap_or(text).into())),
        }
    }
}

/// Names the database without its password.
impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres(url) => write!(f, "postgres://{}{}", url.host_str().unwrap_or_default(), url.path()),
            Self::Memory => f.write_str("memory"),
        }
    }
}
