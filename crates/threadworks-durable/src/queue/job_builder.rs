//! Adding a job with options.

use std::fmt;
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::producer::Producer;
use crate::error::EnqueueError;
use crate::job::{Added, Due, JobOptions, Once};
#[cfg(feature = "postgres")]
use crate::{error::Error, job::Job, store::SqlEnqueue};

/// A job that is about to be added, from [`Producer::job`].
///
/// A job is ready to run when it is due and the first of its key. One with any option is always stored, also in
/// [spill mode](crate::Mode::Spill). A key is 1 to 512 bytes without a NUL, and a time is at most 10 years.
///
/// ```
/// # use std::time::Duration;
/// # use threadworks_durable::{Producer, Store};
/// # let producer = Producer::new(&Store::open(":memory:")?);
/// let day = Duration::from_secs(86_400);
/// let remind = || producer.job(7).delay(day).unique("reminder-7", day).key("customer-3").enqueue();
/// let (first, second) = (remind()?, remind()?);
/// assert!(second.is_duplicate() && second.id() == first.id());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "the job is added by `enqueue` or `enqueue_async`"]
pub struct JobBuilder<'a, J> {
    producer: &'a Producer<J>,
    job: J,
    options: JobOptions,
}

impl<J> Producer<J> {
    /// Begins to add a job that is delayed, unique, or in order with others.
    pub fn job(&self, job: J) -> JobBuilder<'_, J> {
        JobBuilder { producer: self, job, options: JobOptions::default() }
    }
}

impl<J: Serialize + DeserializeOwned> JobBuilder<'_, J> {
    /// Makes the job due this long after it is stored. It replaces [`at`](Self::at).
    pub fn delay(mut self, delay: Duration) -> Self {
        self.options.due = Some(Due::After(delay));
        self
    }

    /// Makes the job due when the store's clock reaches `time`, or at once if it has. It replaces
    /// [`delay`](Self::delay).
    pub fn at(mut self, time: SystemTime) -> Self {
        self.options.due = Some(Due::At(time));
        self
    }

    /// Keeps out any other job with this unique key for `window` from now, even once this one has ended. To cancel
    /// this job, or to purge its dead letter, frees the key.
    ///
    /// A job that is kept out is answered with the first job's id, and does not lengthen the window.
    pub fn unique(mut self, key: impl Into<String>, window: Duration) -> Self {
        self.options.once = Some(Once::Unique { key: key.into(), window: Some(window) });
        self
    }

    /// Keeps out any other job with this unique key until this one has succeeded, become a dead letter or been
    /// cancelled. It replaces [`unique`](Self::unique), whose keys it shares.
    ///
    /// A job is kept out while the first one runs, too. So a change that the first has not seen may get no job.
    pub fn unique_until_done(mut self, key: impl Into<String>) -> Self {
        self.options.once = Some(Once::Unique { key: key.into(), window: None });
        self
    }

    /// Runs the job only once every job that was stored earlier with an equal key has succeeded, become a dead letter
    /// or been cancelled. That holds across processes, retries and crashes.
    pub fn key(mut self, key: impl Into<String>) -> Self {
        self.options.key = Some(key.into());
        self
    }

    /// Adds the job, and returns once it is safely stored or known to be a duplicate.
    ///
    /// # Errors
    ///
    /// As [`Producer::enqueue`], and if a key or a time is beyond its limits.
    pub fn enqueue(self) -> Result<Added, EnqueueError<J>> {
        self.producer.add(self.job, self.options)
    }

    /// [`enqueue`](Self::enqueue) for async code. The job takes its place in line at this call, as with
    /// [`Producer::enqueue_async`].
    ///
    /// # Errors
    ///
    /// As `enqueue`.
    pub fn enqueue_async(self) -> impl Future<Output = Result<Added, EnqueueError<J>>> + use<J> {
        self.producer.add_async(self.job, self.options)
    }

    /// Gives a statement that adds the job in a PostgreSQL transaction of your own, with any driver. It does not call
    /// the store.
    ///
    /// ```no_run
    /// # use threadworks_durable::Producer;
    /// # async fn place(transaction: tokio_postgres::Transaction<'_>, mail: Producer<u64>) -> anyhow::Result<()> {
    /// let enqueue = mail.job(7).key("customer-3").to_sql()?;
    /// transaction.execute(enqueue.sql(), &[&enqueue.parameter()]).await?;
    /// // With sqlx: sqlx::query(enqueue.sql()).bind(enqueue.parameter()).execute(&mut *transaction).await?;
    /// transaction.commit().await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Hands the job back if it is too large or cannot be encoded, if a key or a time is beyond its limits, or if the
    /// store is not in PostgreSQL.
    #[cfg(feature = "postgres")]
    pub fn to_sql(self) -> Result<SqlEnqueue, EnqueueError<J>> {
        let Self { producer, job, options } = self;
        let store = producer.store();
        let statement = || {
            let not_in_postgres =
                || Error::invalid(format!("{store} is not in PostgreSQL, so no SQL can add a job to it"));
            let queue = store.access().to_read().queue_in_sql().ok_or_else(not_in_postgres)?;
            options.validate()?;
            Ok(SqlEnqueue::new(queue, &Job::encode(&job, store.max_job_bytes())?, &options))
        };
        statement().map_err(|error| EnqueueError { job, error })
    }
}

impl<J> fmt::Debug for JobBuilder<'_, J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobBuilder").field("options", &self.options).finish_non_exhaustive()
    }
}
