//! Where jobs are kept: one handle over a SQLite file, Redis or PostgreSQL.

mod access;
pub(crate) mod backend;
#[cfg(any(feature = "postgres", feature = "redis"))]
mod lease;
mod options;
#[cfg(any(feature = "postgres", feature = "redis"))]
mod parameters;
#[cfg(feature = "postgres")]
mod postgres;
mod records;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "sqlite")]
mod sqlite;
mod time;
pub(crate) mod writer;

use std::ffi::OsStr;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Weak};

use access::Access;
use backend::{Disposal, IfMissing, Letters, Listener, Position, Session};
pub use options::StoreOptions;
use parking_lot::Mutex;
#[cfg(feature = "postgres")]
pub use postgres::postgres_schema;
pub use records::{DeadLetter, DeathCause, JobStatus, Outcomes, StoreStats, StoredJob};
use writer::Writer;

use crate::error::{Error, check_range};
use crate::job::JobId;

/// Dead letters read or changed in one call, so that a long list neither fills memory nor holds up the store.
const PAGE: usize = 100;
const MOST_LISTED: usize = 1000;

/// One queue's jobs, in a SQLite file, in Redis or in PostgreSQL.
///
/// A `Store` is a cheap clone, and `Send + Sync`. By itself it reads the counts and manages dead letters; a
/// [`Producer`](crate::Producer) adds jobs to it and a [`Queue`](crate::Queue) runs them. It prints as its location,
/// without any password.
#[derive(Clone)]
pub struct Store {
    access: Arc<Access>,
    writer: Arc<Writer>,
    outcomes: Arc<Mutex<Outcomes>>,
    options: StoreOptions,
}

impl StoreOptions {
    /// Opens the store at `location`, creates it if there is none, and migrates it if it has an older format.
    ///
    /// The location is the path of a SQLite file, a `sqlite:` or `file:` URL of one, or `:memory:` for a store that
    /// ends with its last clone. With the `redis` feature it may be a URL of the form
    /// `redis://[USER:PASSWORD@]HOST[:PORT][/DB]?queue=NAME`, or `rediss://` for TLS. With the `postgres` feature
    /// it may be `postgres://[USER[:PASSWORD]@]HOST[:PORT]/DATABASE?queue=NAME`. Write `./` before a file name that
    /// looks like an address.
    ///
    /// # Errors
    ///
    /// If a setting or the location is not valid, the store cannot be reached, the location holds foreign data or a
    /// newer format, or the server's user lacks a right that a queue needs. Also if the server's settings can lose
    /// acknowledged jobs, unless the URL has `accept_loss=true`.
    pub fn open(&self, location: impl AsRef<OsStr>) -> Result<Store, Error> {
        let access = Access::new(self.connect(location.as_ref(), IfMissing::Create)?);
        access.to_add()?;
        Store::over(access, self)
    }

    /// Like [`open`](Self::open), but creates nothing, and accepts a user who may only read. It migrates the store only
    /// at the first change. It warns of a server that can lose jobs, and refuses it only when one is added.
    ///
    /// # Errors
    ///
    /// As `open`, and [`NotFound`](crate::ErrorKind::NotFound) if there is no store.
    pub fn open_existing(&self, location: impl AsRef<OsStr>) -> Result<Store, Error> {
        let backend = self.connect(location.as_ref(), IfMissing::Fail)?;
        if let Err(error) = backend.check_durability() {
            tracing::warn!(store = backend.name(), "{error}");
        }
        Store::over(Access::new(backend), self)
    }
}

impl Store {
    /// Opens or creates the store at a file's path or a server's URL, with the default settings.
    ///
    /// # Errors
    ///
    /// As [`StoreOptions::open`].
    pub fn open(location: impl AsRef<OsStr>) -> Result<Self, Error> {
        Self::options().open(location)
    }

    /// The default settings, to change before opening.
    pub fn options() -> StoreOptions {
        StoreOptions::default()
    }

    fn over(access: Access, options: &StoreOptions) -> Result<Self, Error> {
        let access = Arc::new(access);
        let writer = Arc::new(Writer::start(Arc::clone(&access), options.max_jobs)?);
        Ok(Self { access, writer, outcomes: Arc::default(), options: options.clone() })
    }

    /// Reads the backlog, its age and the number of dead letters. The cost does not grow with the backlog.
    ///
    /// # Errors
    ///
    /// If the store cannot be read.
    pub fn stats(&self) -> Result<StoreStats, Error> {
        self.access.to_read().stats()
    }

    /// Counts the runs of every [`Queue`](crate::Queue) over this `Store` and its clones. It does not read the store.
    pub fn outcomes(&self) -> Outcomes {
        self.outcomes.lock().clone()
    }

    /// Where a job stands; `None` once it has succeeded, or has been cancelled or purged. A job that
    /// [spill mode](crate::Mode::Spill) keeps in memory is not found either.
    ///
    /// On SQLite and Redis the first call builds an index of the backlog, which takes seconds for a million jobs.
    ///
    /// # Errors
    ///
    /// If the store cannot be read, or the Redis user may not write.
    pub fn status(&self, id: JobId) -> Result<Option<JobStatus>, Error> {
        self.access.to_read().status(id)
    }

    /// Removes a job that is waiting or delayed. `true` means that it was not running, and now never will.
    ///
    /// The next job of its key moves up. Its unique key is free again.
    ///
    /// # Errors
    ///
    /// If the store cannot be written. The job may have been removed all the same.
    pub fn cancel(&self, id: JobId) -> Result<bool, Error> {
        let was_removed = self.access.to_change()?.cancel(id)?;
        self.writer.announce();
        Ok(was_removed)
    }

    /// Lists up to `limit` jobs that are waiting, delayed or running. Delayed jobs come in the order in which they are
    /// due, and jobs that wait for a worker come before those that wait for their key.
    ///
    /// # Errors
    ///
    /// If `limit` is over 1,000, or the store cannot be read. Also for [`JobStatus::Dead`]: those are listed by
    /// [`dead_letters`](Self::dead_letters).
    pub fn jobs(&self, status: JobStatus, limit: usize) -> Result<Vec<StoredJob>, Error> {
        check_range("the number of jobs to list", limit, 0..=MOST_LISTED)?;
        match status {
            JobStatus::Dead => Err(Error::invalid("dead jobs are listed by `dead_letters`, not by `jobs`")),
            _ if limit == 0 => Ok(Vec::new()),
            _ => self.access.to_read().jobs(status, limit),
        }
    }

    /// Lists the dead letters, oldest first. They are read a page at a time, and an error ends the list.
    pub fn dead_letters(&self) -> impl Iterator<Item = Result<DeadLetter, Error>> + Send + use<> {
        let access = Arc::clone(&self.access);
        let mut cursor = Some(Position::default());
        let pages = std::iter::from_fn(move || match access.to_read().dead_letters(cursor.take()?, PAGE) {
            Ok(page) => {
                cursor = page.last().map(|(position, _)| *position);
                Some(page.into_iter().map(|(_, letter)| Ok(letter)).collect())
            }
            Err(error) => Some(vec![Err(error)]),
        });
        pages.flatten()
    }

    /// Moves a dead letter to the end of the backlog and of its key, and says whether there was one with this id.
    ///
    /// The job keeps its id and may fail `max_attempts` times anew. Its attempt number goes on rising.
    ///
    /// # Errors
    ///
    /// If the store cannot be written.
    pub fn retry_dead_letter(&self, id: JobId) -> Result<bool, Error> {
        Ok(self.dispose(Letters::Named(id), Disposal::Retry)? > 0)
    }

    /// Retries every job that is a dead letter now, and says how many there were.
    ///
    /// # Errors
    ///
    /// If the store cannot be written. Some may have been retried by then.
    pub fn retry_all_dead_letters(&self) -> Result<u64, Error> {
        self.dispose_of_all(Disposal::Retry)
    }

    /// Deletes a dead letter for good, frees its unique key, and says whether there was one with this id.
    ///
    /// # Errors
    ///
    /// If the store cannot be written.
    pub fn purge_dead_letter(&self, id: JobId) -> Result<bool, Error> {
        Ok(self.dispose(Letters::Named(id), Disposal::Purge)? > 0)
    }

    /// Deletes for good every job that is a dead letter now, and says how many there were.
    ///
    /// # Errors
    ///
    /// If the store cannot be written. Some may have been deleted by then.
    pub fn purge_all_dead_letters(&self) -> Result<u64, Error> {
        self.dispose_of_all(Disposal::Purge)
    }

    /// Writes a SQLite store, as of one moment, to a new file that opens as a store. Producers and consumers go on
    /// meanwhile.
    ///
    /// Copying the store's file is no backup: the newest jobs are in the log beside it.
    ///
    /// # Errors
    ///
    /// If `path` exists or cannot be written, in which case nothing is left there; or if the store is on a server.
    pub fn backup_to(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        self.access.to_read().backup_to(path.as_ref())
    }

    /// Stops at the letter that is newest now, or jobs that die again at once would keep it going for ever.
    fn dispose_of_all(&self, disposal: Disposal) -> Result<u64, Error> {
        let Some(last) = self.access.to_read().last_dead_letter()? else { return Ok(0) };
        let mut total = 0;
        loop {
            match self.dispose(Letters::Through { last, limit: PAGE }, disposal)? {
                0 => return Ok(total),
                count => total += count,
            }
        }
    }

    fn dispose(&self, letters: Letters, disposal: Disposal) -> Result<u64, Error> {
        let count = self.access.to_change()?.dispose(letters, disposal)?;
        self.writer.announce();
        Ok(count)
    }

    pub(crate) fn writer(&self) -> &Writer {
        &self.writer
    }

    pub(crate) fn shared_outcomes(&self) -> Arc<Mutex<Outcomes>> {
        Arc::clone(&self.outcomes)
    }

    #[cfg(feature = "recurring")]
    pub(crate) fn access(&self) -> &Access {
        &self.access
    }

    /// Joins the consumers. `listener` hears of new jobs from this process, and from others if the store can tell.
    pub(crate) fn session(&self, listener: Weak<dyn Listener>) -> Result<Box<dyn Session>, Error> {
        self.writer.listen(Weak::clone(&listener));
        self.access.to_change()?.session(self.options.lease, listener)
    }

    pub(crate) fn max_job_bytes(&self) -> usize {
        self.options.max_job_bytes
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.access.to_read().name())
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store")
            .field("location", &self.access.to_read().name())
            .field("options", &self.options)
            .finish()
    }
}
