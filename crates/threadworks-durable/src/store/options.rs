//! A store's settings.

use std::ffi::OsStr;
use std::time::Duration;

use threadworks_connect::Location;

use super::backend::{Backend, IfMissing};
use crate::error::{Error, check_range, from_connect};
use crate::job::LONGEST_TIME;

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
    pub(super) keep_outcomes: Duration,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self {
            max_jobs: 100_000_000,
            max_job_bytes: 1 << 20,
            lease: Duration::from_secs(30),
            keep_outcomes: Duration::ZERO,
        }
    }
}

impl StoreOptions {
    /// The backlog at which `enqueue` refuses; 100 million by default. Dead letters do not count.
    ///
    /// Retries and the shutdown of a queue in spill mode can exceed the limit. On PostgreSQL, so can producers that
    /// race, and the SQL function `threadworks.enqueue` ignores it.
    pub fn max_jobs(mut self, jobs: u64) -> Self {
        self.max_jobs = jobs;
        self
    }

    /// The largest job that `enqueue` accepts, as JSON: 1 MiB by default, and at most 64 MiB.
    pub fn max_job_bytes(mut self, bytes: usize) -> Self {
        self.max_job_bytes = bytes;
        self
    }

    /// On Redis and PostgreSQL, how long this process may be silent before its jobs are taken over: 30 s by default,
    /// from 100 ms to a day. The lease is renewed while a handler runs, however long that takes. SQLite needs no lease
    /// and ignores it.
    ///
    /// - A success counts even after the lease was lost, so the job does not become a dead letter.
    /// - A jump of the server's clock expires no lease. To detect jumps, a new consumer watches the clock for one lease
    ///   or 6 s, whichever is less, before it takes over a job.
    /// - A claim whose reply is lost on the network costs the job no attempt.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.lease = lease;
        self
    }

    /// For how long [`status`](crate::Store::status) still tells that a job has succeeded or was cancelled: not at all
    /// by default, and at most 10 years.
    ///
    /// Set it in the processes that run the jobs. Every process then reads those outcomes, and keeps those of its own
    /// cancels. Only the job's id is kept.
    pub fn keep_outcomes(mut self, time: Duration) -> Self {
        self.keep_outcomes = time;
        self
    }

    pub(super) fn connect(&self, location: &OsStr, if_missing: IfMissing) -> Result<Box<dyn Backend>, Error> {
        check_range("max_jobs", self.max_jobs, 1..=u64::MAX)?;
        check_range("max_job_bytes", self.max_job_bytes, 1..=64 << 20)?;
        check_range("lease", self.lease, Duration::from_millis(100)..=Duration::from_secs(86_400))?;
        check_range("keep_outcomes", self.keep_outcomes, Duration::ZERO..=LONGEST_TIME)?;
        match Location::parse(location).map_err(from_connect)? {
            #[cfg(feature = "sqlite")]
            Location::Sqlite(text) => Ok(Box::new(super::sqlite::Sqlite::open(text, if_missing)?)),
            #[cfg(not(feature = "sqlite"))]
            Location::Sqlite(_) => Err(Error::invalid(
                "the store's location is a file or :memory:, which needs the `sqlite` feature of threadworks-durable",
            )),
            #[cfg(feature = "redis")]
            Location::Redis(url) => Ok(Box::new(super::redis::Redis::open(&url, if_missing)?)),
            #[cfg(not(feature = "redis"))]
            Location::Redis(_) => Err(Error::invalid(
                "the store's location is a URL, which needs the `redis` feature of threadworks-durable",
            )),
            #[cfg(feature = "postgres")]
            Location::Postgres(url) => Ok(Box::new(super::postgres::Postgres::open(&url, if_missing)?)),
            #[cfg(not(feature = "postgres"))]
            Location::Postgres(_) => Err(Error::invalid(
                "the store's location is a PostgreSQL URL, which needs the `postgres` feature of threadworks-durable",
            )),
        }
    }
}
