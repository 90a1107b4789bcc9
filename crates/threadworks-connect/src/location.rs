//! Which kind of store a location names.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt;

use crate::error::Error;

const CHOICES: &str = "give a file's path, a redis:// URL or a postgres:// URL";

/// What a user has named as a store. It prints without its text, which may hold a password.
pub enum Location<'a> {
    /// A path, or any other way in which SQLite's users name a database.
    Sqlite(&'a OsStr),
    /// What is meant as the address of a Redis server, valid or not.
    Redis(Cow<'a, str>),
    /// What is meant as the address of a PostgreSQL server, valid or not.
    Postgres(Cow<'a, str>),
}

impl<'a> Location<'a> {
    /// Tells the kind of store. The address itself is checked by that kind's module.
    ///
    /// # Errors
    ///
    /// If the location is empty, or is the URL of no kind of store that is known.
    pub fn parse(location: &'a OsStr) -> Result<Self, Error> {
        let text = location.to_string_lossy();
        if text.trim().is_empty() {
            return Err(Error::invalid(format!("the store's location is empty: {CHOICES}")));
        }
        if is_libpq_settings(&text) {
            return Ok(Self::Postgres(text));
        }
        if strip_sqlite_scheme(&text).is_some() || !is_meant_as_url(&text) {
            return Ok(Self::Sqlite(location));
        }
        let start = unquote(&text).to_ascii_lowercase();
        if start.trim_start_matches("jdbc:").starts_with("postgres") {
            Ok(Self::Postgres(text))
        } else if ["redis", "valkey", "unix:"].iter().any(|scheme| start.starts_with(scheme)) {
            Ok(Self::Redis(text))
        } else {
            Err(Error::invalid(format!("the store's URL is not valid: {CHOICES}")))
        }
    }
}

impl fmt::Debug for Location<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Sqlite(_) => "Sqlite(..)",
            Self::Redis(_) => "Redis(..)",
            Self::Postgres(_) => "Postgres(..)",
        })
    }
}

pub(crate) fn unquote(location: &str) -> &str {
    let location = location.trim();
    let inside = |quote| location.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(location)
}

/// What follows `postgres://`, or a framework's spelling of it such as `postgresql+asyncpg://`.
#[cfg(feature = "postgres")]
pub(crate) fn strip_postgres_scheme(location: &str) -> Option<&str> {
    let (scheme, rest) = unquote(location).split_once("://")?;
    let scheme = scheme.to_ascii_lowercase();
    matches!(scheme.trim_start_matches("jdbc:").split('+').next(), Some("postgres" | "postgresql")).then_some(rest)
}

/// Whether it has the form `host=db password=secret`, which must not become a file's name either.
fn is_libpq_settings(location: &str) -> bool {
    let start = unquote(location).to_ascii_lowercase();
    ["host=", "dbname=", "user=", "password="].iter().any(|key| start.starts_with(key)) && start.contains([' ', ';'])
}

/// What follows `sqlite:`, `sqlite3:` or `file:`.
pub(crate) fn strip_sqlite_scheme(location: &str) -> Option<&str> {
    let (scheme, rest) = location.trim().split_once(':')?;
    ["sqlite", "sqlite3", "file"].iter().any(|known| scheme.eq_ignore_ascii_case(known)).then_some(rest)
}

/// A mistyped URL must not pass for a path: it would become a local file, and its password would be printed.
fn is_meant_as_url(location: &str) -> bool {
    let Some((head, rest)) = location.trim().split_once(':') else { return false };
    let head = head.trim_start_matches(['"', '\'']).to_ascii_lowercase();
    let is_drive = head.len() == 1 && rest.starts_with(['\\', '/']);
    let is_in_directory = head.replace("//", "").contains(['/', '\\']);
    let is_host_and_port = !is_in_directory && rest.split('/').next().is_some_and(|port| port.parse::<u16>().is_ok());
    let has_password = !is_in_directory && rest.contains('@');
    let names_server = head.starts_with("redis") || matches!(&*head, "postgres" | "postgresql");
    !is_drive && (location.contains("://") || names_server || has_password || is_host_and_port)
}

#[cfg(test)]
mod tests {
    use super::is_meant_as_url;

    #[test]
    fn mistyped_urls_are_not_paths() {
        for url in [
            "redis://localhost",
            " REDIS://localhost",
            "redis:/:secret@localhost",
            "redis//:secret@localhost",
            "\"redis://:secret@localhost\"",
            "user:secret@localhost",
            ":secret@localhost:6379",
            "localhost:6379/2",
            "postgres://localhost/jobs",
        ] {
            assert!(is_meant_as_url(url), "{url}");
        }
        for path in ["jobs.db", "redis.db", "/srv/a@b/jobs.db", "./a:b@c", "./host:1", r"C:\a@b\jobs.db", "at 12:30.db"]
        {
            assert!(!is_meant_as_url(path), "{path}");
        }
    }
}
