//! Where jobs are kept: one handle over a SQLite file, Redis or PostgreSQL.

mod access;
mod async_calls;
pub(crate) mod backend;
mod callers;
#[cfg(any(feature = "postgres", feature = "redis"))]
mod lease;
mod listing;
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

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use access::Access;
use backend::{Disposal, IfMissing, Letters, Listener, Position, Session, check_queue_name};
use callers::Callers;
pub use listing::list_queues;
pub use options::StoreOptions;
use parking_lot::Mutex;
#[cfg(feature = "postgres")]
pub use postgres::{SqlEnqueue, postgres_schema};
use records::Reading;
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
///
/// # Limits
///
/// - A call to a server, or a wait for a locked file, times out after 5 s. Each 16 KiB that is sent or received
///   restarts the 5 s. Cancelling the call on the server takes up to 1 s more.
/// - An enqueue can take twice as long, because it may wait for an earlier commit.
/// - A consumer claims at most 1 MiB of jobs at a time, plus the job that crosses that limit.
/// - A `Store` has one thread. The queues of one server share up to four more for async calls, and on PostgreSQL one
///   for housekeeping.
/// - On PostgreSQL, adding and reading jobs take two of the six connections. One running queue takes two more, or three
///   once it claims 64 jobs at a time.
#[derive(Clone)]
pub struct Store(Arc<OpenQueue>);

struct OpenQueue {
    access: Arc<Access>,
    writer: Writer,
    outcomes: Arc<Mutex<Outcomes>>,
    family: Arc<Family>,
}

/// What a store shares with those that [`Store::queue`] gives.
struct Family {
    options: StoreOptions,
    queues: Mutex<HashMap<String, Weak<OpenQueue>>>,
    callers: Callers,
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
    /// `sqlite:jobs.db`, `sqlite://jobs.db` and `file:jobs.db` are relative paths, and `sqlite:///srv/jobs.db` is an
    /// absolute path. In such a URL, `?mode=rwc` creates the file if needed, `rw` never creates it, and `ro` only reads
    /// it. If a file exists whose name is exactly `location`, that file is opened.
    ///
    /// # Errors
    ///
    /// If a setting or the location is not valid, the store cannot be reached, the location holds foreign data or a
    /// newer format, or the server's user lacks a right that a queue needs. Also if the server's settings can lose
    /// acknowledged jobs, unless the URL has `accept_loss=true`.
    pub fn open(&self, location: impl AsRef<OsStr>) -> Result<Store, Error> {
        let access = Access::new(self.connect(location.as_ref(), IfMissing::Create)?);
        access.to_add()?;
        Store::first_of_family(access, self)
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
        Store::first_of_family(Access::new(backend), self)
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

    /// Another queue of the same server, with the same settings and on the same connections. It does not call the
    /// server. While a `Store` of that name is open, this gives a clone of it.
    ///
    /// The queues of a store in `:memory:` work alike, for tests.
    ///
    /// # Errors
    ///
    /// If the name is not valid, a thread cannot start, or the store is a SQLite file, which holds one queue.
    pub fn queue(&self, name: &str) -> Result<Self, Error> {
        check_queue_name(name)?;
        let mut queues = self.0.family.queues.lock();
        if let Some(open) = queues.get(name).and_then(Weak::upgrade) {
            return Ok(Self(open));
        }
        let store = Self::over(Access::new(self.0.access.to_read().sibling(name)?), Arc::clone(&self.0.family))?;
        queues.retain(|_, queue| queue.strong_count() > 0);
        queues.insert(name.to_owned(), Arc::downgrade(&store.0));
        Ok(store)
    }

    fn first_of_family(access: Access, options: &StoreOptions) -> Result<Self, Error> {
        let family = Family { options: options.clone(), queues: Mutex::default(), callers: Callers::default() };
        let store = Self::over(access, Arc::new(family))?;
        if let Some(name) = store.0.access.to_read().queue() {
            store.0.family.queues.lock().insert(name.to_owned(), Arc::downgrade(&store.0));
        }
        Ok(store)
    }

    fn over(access: Access, family: Arc<Family>) -> Result<Self, Error> {
        let access = Arc::new(access);
        let writer = Writer::start(Arc::clone(&access), family.options.max_jobs)?;
        Ok(Self(Arc::new(OpenQueue { access, writer, outcomes: Arc::default(), family })))
    }

    /// Reads the backlog, its age and the number of dead letters. The cost does not grow with the backlog.
    ///
    /// # Errors
    ///
    /// If the store cannot be read.
    pub fn stats(&self) -> Result<StoreStats, Error> {
        self.0.access.to_read().read().map(Reading::into_stats)
    }

    /// Whether this is a server's queue that [`list_queues`] leaves out, which is how a mistyped name looks. For the CLI.
    #[doc(hidden)]
    pub fn is_unused_queue(&self) -> Result<bool, Error> {
        let backend = self.0.access.to_read();
        Ok(backend.queue().is_some() && !backend.read()?.is_in_use())
    }

    /// Counts the runs of every [`Queue`](crate::Queue) over this `Store` and its clones. It does not read the store.
    pub fn outcomes(&self) -> Outcomes {
        self.0.outcomes.lock().clone()
    }

    /// Where a job stands. It is `None` once the job has succeeded or been cancelled, unless the store
    /// [keeps outcomes](StoreOptions::keep_outcomes). A dead letter that was purged is not found, nor is a job while
    /// [spill mode](crate::Mode::Spill) keeps it in memory.
    ///
    /// On SQLite and Redis the first call builds an index of the backlog, which takes seconds for a million jobs.
    ///
    /// # Errors
    ///
    /// If the store cannot be read, or the Redis user may not write.
    pub fn status(&self, id: JobId) -> Result<Option<JobStatus>, Error> {
        self.0.access.to_read().status(id)
    }

    /// Removes a job that is waiting or delayed. `true` means that it was not running, and now never will.
    ///
    /// The next job of its key moves up. Its unique key is free again.
    ///
    /// On SQLite and Redis the first call builds an index of the backlog, as [`status`](Self::status) does.
    ///
    /// # Errors
    ///
    /// If the store cannot be written. The job may have been removed all the same.
    pub fn cancel(&self, id: JobId) -> Result<bool, Error> {
        let was_removed = self.0.access.to_change()?.cancel(id, self.keep_outcomes())?;
        self.0.writer.note_other_change();
        Ok(was_removed)
    }

    /// Keeps every consumer of this queue, in any process, from starting jobs, within a second. Jobs that run go on,
    /// and jobs can still be added. The pause is stored, and lasts until [`resume`](Self::resume).
    ///
    /// # Errors
    ///
    /// If the store cannot be written. The queue may have been paused all the same.
    pub fn pause(&self) -> Result<(), Error> {
        self.set_paused(true)
    }

    /// Ends a [`pause`](Self::pause), if there is one.
    ///
    /// # Errors
    ///
    /// If the store cannot be written. The queue may have been resumed all the same.
    pub fn resume(&self) -> Result<(), Error> {
        self.set_paused(false)
    }

    fn set_paused(&self, is_paused: bool) -> Result<(), Error> {
        self.0.access.to_change()?.set_paused(is_paused)?;
        self.0.writer.note_other_change();
        Ok(())
    }

    /// Lists up to `limit` jobs that are waiting, delayed or running. Delayed jobs come in the order in which they are
    /// due, and jobs that wait for a worker come before those that wait for their key.
    ///
    /// # Errors
    ///
    /// If `limit` is over 1,000, or the store cannot be read. Also for any other status: dead jobs are listed by
    /// [`dead_letters`](Self::dead_letters).
    pub fn jobs(&self, status: JobStatus, limit: usize) -> Result<Vec<StoredJob>, Error> {
        check_range("the number of jobs to list", limit, 0..=MOST_LISTED)?;
        match status {
            JobStatus::Dead => Err(Error::invalid("dead jobs are listed by `dead_letters`, not by `jobs`")),
            JobStatus::Succeeded | JobStatus::Cancelled => {
                Err(Error::invalid(format!("{status} jobs cannot be listed: ask for the `status` of each by its id")))
            }
            _ if limit == 0 => Ok(Vec::new()),
            _ => self.0.access.to_read().jobs(status, limit),
        }
    }

    /// The dead letter with this id, if there is one.
    ///
    /// # Errors
    ///
    /// If the store cannot be read.
    pub fn dead_letter(&self, id: JobId) -> Result<Option<DeadLetter>, Error> {
        self.0.access.to_read().dead_letter(id)
    }

    /// Lists the dead letters, oldest first. They are read a page at a time, and an error ends the list.
    pub fn dead_letters(&self) -> impl Iterator<Item = Result<DeadLetter, Error>> + Send + use<> {
        let access = Arc::clone(&self.0.access);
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
    /// The job keeps its id and may fail `max_attempts` times anew. Its attempt number goes on rising. A job that was
    /// [unique until done](crate::JobBuilder::unique_until_done) takes its key again, unless another job has it.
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
    /// Only its owner can read the new file.
    ///
    /// # Errors
    ///
    /// If `path` exists or cannot be written, in which case nothing is left there; or if the store is on a server.
    pub fn backup_to(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        self.0.access.to_read().backup_to(path.as_ref())
    }

    /// Stops at the letter that is newest now, or jobs that die again at once would keep it going for ever.
    fn dispose_of_all(&self, disposal: Disposal) -> Result<u64, Error> {
        let Some(last) = self.0.access.to_read().last_dead_letter()? else { return Ok(0) };
        let mut total = 0;
        loop {
            match self.dispose(Letters::Through { last, limit: PAGE }, disposal)? {
                0 => return Ok(total),
                count => total += count,
            }
        }
    }

    fn dispose(&self, letters: Letters, disposal: Disposal) -> Result<u64, Error> {
        let count = self.0.access.to_change()?.dispose(letters, disposal)?;
        self.0.writer.note_other_change();
        Ok(count)
    }

    pub(crate) fn writer(&self) -> &Writer {
        &self.0.writer
    }

    pub(crate) fn shared_outcomes(&self) -> Arc<Mutex<Outcomes>> {
        Arc::clone(&self.0.outcomes)
    }

    #[cfg(any(feature = "postgres", feature = "recurring"))]
    pub(crate) fn access(&self) -> &Access {
        &self.0.access
    }

    /// Joins the consumers. `listener` hears of new jobs from this process, and from others if the store can tell.
    pub(crate) fn session(&self, listener: Weak<dyn Listener>) -> Result<Box<dyn Session>, Error> {
        self.0.writer.listen(Weak::clone(&listener));
        self.0.access.to_change()?.session(self.0.family.options.lease, listener)
    }

    pub(crate) fn keep_outcomes(&self) -> Duration {
        self.0.family.options.keep_outcomes
    }

    pub(crate) fn max_job_bytes(&self) -> usize {
        self.0.family.options.max_job_bytes
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.access.to_read().name())
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store")
            .field("location", &self.0.access.to_read().name())
            .field("options", &self.0.family.options)
            .finish()
    }
}
