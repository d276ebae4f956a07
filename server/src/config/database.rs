//! Where history is stored.

use std::{fmt, path::PathBuf};

use anyhow::{Result, anyhow, ensure};
use url::Url;

use super::secret::url_with_password;

/// Those of a connection string in libpq's other form.
const KEYWORDS: [&str; 7] = ["host", "hostaddr", "server", "port", "user", "password", "dbname"];

#[derive(Clone)]
pub enum Database {
    Sqlite(PathBuf),
    Postgres(Url),
    /// Gone when the process ends.
    Memory,
}

impl Database {
    /// No error quotes the text, which may hold a password.
    pub fn parse(given: Option<String>) -> Result<Self> {
        let text = given.as_deref().unwrap_or("fleetwatch.db");
        let lower = text.trim().to_lowercase();
        let wanted = "give a file's path, or a URL such as postgres://user:password@host/name";
        if lower.starts_with("postgres://") || lower.starts_with("postgresql://") {
            return Ok(Self::Postgres(url_with_password(text).map_err(|why| anyhow!("database: the URL {why}"))?));
        }
        let path = text.strip_prefix("sqlite://").or(text.strip_prefix("sqlite:")).unwrap_or(text);
        let is_keyword = |pair: &str| pair.split_once('=').is_some_and(|(key, _)| KEYWORDS.contains(&key));
        let has_keywords = lower.replace(" =", "=").split([' ', ';']).any(is_keyword);
        ensure!(!has_keywords, "database: `host=… password=…` is not supported; {wanted}");
        // One letter before a colon is a Windows drive.
        let has_scheme = path.split_once(':').is_some_and(|(start, _)| start.len() > 1 && !start.contains(['/', '\\']));
        let has_login = path.rsplit_once('@').is_some_and(|(start, _)| start.rfind(':').is_some_and(|at| at > 1));
        ensure!(!path.trim().is_empty() && !has_scheme && !has_login && !path.contains("://"), "database: {wanted}");
        Ok(Self::Sqlite(path.into()))
    }

    pub fn must_exist(&self) -> Result<()> {
        let is_missing = matches!(self, Self::Sqlite(path) if !path.exists());
        ensure!(!is_missing, "there is no database at {self}; name it with --database");
        Ok(())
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
