//! A store's settings, and how a location picks its kind.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::backend::{Backend, IfMissing};
use super::sqlite::Sqlite;
use crate::error::{Error, check_range};

/// Settings for opening a [`Store`](crate::Store). They bind this process only, and are not stored.
///
/// ```
/// # let dir = tempfile::tempdir()?;
/// # let path = dir.path().join("jobs.db");
/// let store = threadworks_durable::Store::options().max_jobs(50_000).open(path)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct StoreOptions {
    pub(super) max_jobs: u64,
    pub(super) max_job_bytes: usize,
    pub(super) lease: Duration,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self { max_jobs: 100_000_000, max_job_bytes: 1 << 20, lease: Duration::from_secs(30) }
    }
}

impl StoreOptions {
    /// The backlog at which `enqueue` refuses; 100 million by default. Dead letters do not count.
    pub fn max_jobs(mut self, jobs: u64) -> Self {
        self.max_jobs = jobs;
        self
    }

    /// The largest job that `enqueue` accepts, as JSON: 1 MiB by default, and at most 64 MiB.
    pub fn max_job_bytes(mut self, bytes: usize) -> Self {
        self.max_job_bytes = bytes;
        self
    }

    /// On Redis, how long this process may be silent before its jobs are taken over: 30 s by default, from 100 ms to a
    /// day. The lease is renewed while a handler runs, however long that takes. SQLite needs no lease and ignores it.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.lease = lease;
        self
    }

    pub(super) fn connect(&self, location: &OsStr, if_missing: IfMissing) -> Result<Arc<dyn Backend>, Error> {
        check_range("max_jobs", self.max_jobs, 1..=u64::MAX)?;
        check_range("max_job_bytes", self.max_job_bytes, 1..=64 << 20)?;
        check_range("lease", self.lease, Duration::from_millis(100)..=Duration::from_secs(86_400))?;
        let text = location.to_string_lossy();
        if text.trim().is_empty() {
            return Err(Error::invalid("the store's location is empty: give a file's path or a redis:// URL"));
        }
        if !is_meant_as_url(&text) {
            return Ok(Arc::new(Sqlite::open(Path::new(location), if_missing)?));
        }
        #[cfg(feature = "redis")]
        return Ok(Arc::new(super::redis::Redis::open(&text, if_missing)?));
        #[cfg(not(feature = "redis"))]
        Err(Error::invalid("the store's location is a URL, which needs the `redis` feature of threadworks-durable"))
    }
}

/// A mistyped URL must not pass for a path: it would become a local file, and its password would be printed.
fn is_meant_as_url(location: &str) -> bool {
    let Some((head, rest)) = location.trim().split_once(':') else { return false };
    let head = head.trim_start_matches(['"', '\'']).to_ascii_lowercase();
    let is_drive = head.len() == 1 && rest.starts_with(['\\', '/']);
    let is_in_directory = head.replace("//", "").contains(['/', '\\']);
    let is_host_and_port = !is_in_directory && rest.split('/').next().is_some_and(|port| port.parse::<u16>().is_ok());
    let has_password = !is_in_directory && rest.contains('@');
    !is_drive && (location.contains("://") || head.starts_with("redis") || has_password || is_host_and_port)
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
