//! Adding jobs.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::permit::bypass_store;
use super::shared::Shared;
use crate::error::{EnqueueError, Error, ErrorKind};
use crate::job::{Added, Job, JobId, JobOptions, NewJob};
use crate::store::Store;
use crate::store::writer::Acknowledgement;

const MOST_JOBS_AT_ONCE: usize = 10_000;
const MOST_BYTES_AT_ONCE: usize = 64 << 20;

/// Adds jobs of type `J` to a store. It is a cheap clone, and `Send + Sync`.
///
/// A [`Queue`](crate::Queue) derefs to one. A process that only adds jobs, or a handler that adds more, makes its own
/// with [`Producer::new`].
///
/// At most 1 million jobs or 256 MiB can wait for a commit. Beyond that, an enqueue fails with
/// [`Full`](crate::ErrorKind::Full).
pub struct Producer<J> {
    store: Store,
    /// The queue whose pool is tried first, in spill mode.
    spill: Option<Arc<Shared>>,
    job: PhantomData<fn(J) -> J>,
}

impl<J> Producer<J> {
    /// A producer that stores every job, and runs none.
    pub fn new(store: &Store) -> Self {
        Self::with_spill(store.clone(), None)
    }

    pub(super) fn with_spill(store: Store, spill: Option<Arc<Shared>>) -> Self {
        Self { store, spill, job: PhantomData }
    }

    /// The store, for its counts and dead letters.
    pub fn store(&self) -> &Store {
        &self.store
    }
}

impl<J: Serialize + DeserializeOwned> Producer<J> {
    /// Adds a job, and returns once it is safely stored. Calls that overlap share one commit.
    ///
    /// In [`Mode::Spill`](crate::Mode::Spill), `Ok` may mean only that the job is in memory.
    ///
    /// # Errors
    ///
    /// Hands the job back if it is too large or cannot be encoded, or if the store is full or out of reach. When the
    /// store failed in the middle of the write, the job may have been stored as well.
    pub fn enqueue(&self, job: J) -> Result<JobId, EnqueueError<J>> {
        self.add(job, JobOptions::default()).map(|added| added.id())
    }

    /// [`enqueue`](Self::enqueue) for async code, on any runtime. It never blocks on the store.
    ///
    /// The job takes its place in line at this call, not at the first poll, so one task can start many and then await
    /// them all for the price of a commit or two. Dropping the future does not withdraw the job.
    ///
    /// ```
    /// # use threadworks_durable::{Producer, Store};
    /// # let dir = tempfile::tempdir()?;
    /// # let store = Store::open(dir.path().join("jobs.db"))?;
    /// # pollster::block_on(async {
    /// let producer = Producer::new(&store);
    /// let pending: Vec<_> = (0..100).map(|n: u32| producer.enqueue_async(n)).collect();
    /// for acknowledgement in pending {
    ///     acknowledgement.await?;
    /// }
    /// assert_eq!(store.stats()?.backlog, 100);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) })?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As `enqueue`.
    pub fn enqueue_async(&self, job: J) -> impl Future<Output = Result<JobId, EnqueueError<J>>> + use<J> {
        let added = self.add_async(job, JobOptions::default());
        async { added.await.map(|added| added.id()) }
    }

    /// Stores up to 10,000 jobs, of up to 64 MiB together, in one commit: all of them or none. Their ids come in
    /// their order. They are stored in spill mode too.
    ///
    /// # Errors
    ///
    /// As [`enqueue`](Self::enqueue) for any of them, or if they are too many. All are handed back.
    pub fn enqueue_many(&self, jobs: impl IntoIterator<Item = J>) -> Result<Vec<JobId>, EnqueueError<Vec<J>>> {
        let jobs: Vec<J> = jobs.into_iter().collect();
        let answer = self.begin_many(&jobs).and_then(Acknowledgement::wait);
        answer.map(ids).map_err(|error| EnqueueError { job: jobs, error })
    }

    /// [`enqueue_many`](Self::enqueue_many) for async code. The jobs take their place in line at this call.
    ///
    /// # Errors
    ///
    /// As `enqueue_many`.
    pub fn enqueue_many_async(
        &self,
        jobs: Vec<J>,
    ) -> impl Future<Output = Result<Vec<JobId>, EnqueueError<Vec<J>>>> + use<J> {
        let begun = self.begin_many(&jobs);
        async move { answer_to(begun).await.map(ids).map_err(|error| EnqueueError { job: jobs, error }) }
    }

    pub(super) fn add(&self, job: J, options: JobOptions) -> Result<Added, EnqueueError<J>> {
        let answer = self.begin(&job, options).and_then(Acknowledgement::wait);
        answer.map(|added| added[0]).map_err(|error| EnqueueError { job, error })
    }

    pub(super) fn add_async(
        &self,
        job: J,
        options: JobOptions,
    ) -> impl Future<Output = Result<Added, EnqueueError<J>>> + use<J> {
        let begun = self.begin(&job, options);
        async move { answer_to(begun).await.map(|added| added[0]).map_err(|error| EnqueueError { job, error }) }
    }

    fn begin(&self, job: &J, options: JobOptions) -> Result<Acknowledgement, Error> {
        options.validate()?;
        let job = Job::encode(job, self.store.max_job_bytes())?;
        let (id, writer) = (job.id, self.store.writer());
        let to_store = match &self.spill {
            Some(shared) if options.is_plain() => bypass_store(shared, job, writer.begun()),
            _ => Some(job),
        };
        match to_store {
            Some(job) => writer.submit(vec![NewJob { job, options }]),
            None => Ok(Acknowledgement::Ready(vec![Added::new(id)])),
        }
    }

    fn begin_many(&self, jobs: &[J]) -> Result<Acknowledgement, Error> {
        let too_many = |what: String| Error::new(ErrorKind::TooLarge, format!("{what} for one commit: split them up"));
        if jobs.len() > MOST_JOBS_AT_ONCE {
            return Err(too_many(format!("{} jobs exceed the limit of {MOST_JOBS_AT_ONCE}", jobs.len())));
        }
        let (mut encoded, mut bytes) = (Vec::with_capacity(jobs.len()), 0);
        for (index, job) in jobs.iter().enumerate() {
            let job = Job::encode(job, self.store.max_job_bytes())
                .map_err(|error| error.introduced_by(&format!("at index {index}, ")))?;
            bytes += job.payload.len();
            if bytes > MOST_BYTES_AT_ONCE {
                return Err(too_many(format!("the jobs exceed the limit of {MOST_BYTES_AT_ONCE} bytes")));
            }
            encoded.push(NewJob { job, options: JobOptions::default() });
        }
        self.store.writer().submit(encoded)
    }
}

async fn answer_to(begun: Result<Acknowledgement, Error>) -> Result<Vec<Added>, Error> {
    begun?.wait_async().await
}

fn ids(added: Vec<Added>) -> Vec<JobId> {
    added.iter().map(Added::id).collect()
}

impl<J> Clone for Producer<J> {
    fn clone(&self) -> Self {
        Self::with_spill(self.store.clone(), self.spill.clone())
    }
}

impl<J> fmt::Debug for Producer<J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Producer").field("store", &self.store).finish_non_exhaustive()
    }
}
