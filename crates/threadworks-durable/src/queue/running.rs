//! A queue that has been started.

use std::fmt;
use std::ops::Deref;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::consumer::Consumer;
use super::producer::Producer;
use super::thread::in_background;
use crate::error::ShutdownError;
use crate::job::Job;
use crate::store::Store;

/// Runs a store's jobs on a pool, and adds jobs to it.
///
/// It derefs to a [`Producer`], which has `enqueue`. Dropping it is [`shutdown`](Self::shutdown), with any error
/// logged. The pool is only borrowed: it may do other work, and be resized or shut down at any time.
///
/// # How a queue uses its pool
///
/// A task that waits in the pool holds no job, and claims one only when a worker runs it. So `DiscardOldest` and
/// `shutdown_now` can drop such a task without costing a job or an attempt. If the pool asks a handler to cancel, its
/// job is requeued as in a shutdown. If the pool shuts down, the queue stops.
///
/// - The queue submits one task for each of the pool's threads, and one more that waits. While jobs take under 10 ms,
///   it submits up to two for each thread, and leaves half of the pool's queue to other work.
/// - A backlog grows the pool to `max_threads`, even under `QueueFirst`. The queue follows a resize within 100 ms.
/// - A task that finds no job does not count against the pool's rate limit.
/// - A worker waits up to 1 s for a slow store, and then returns to the pool's other work. One worker waits longer if
///   its job could otherwise never start.
/// - An idle queue notices this process's jobs at once, and other processes' jobs within 200 ms. On PostgreSQL it
///   notices most of those at once too.
///
/// A `Queue` has two threads of its own, and a third if it has recurring jobs.
pub struct Queue<J> {
    pub(super) consumer: Consumer,
    pub(super) producer: Producer<J>,
}

impl<J: DeserializeOwned> Queue<J> {
    /// A handle that adds jobs in this queue's mode. After the queue has shut down, it stores them all.
    pub fn producer(&self) -> Producer<J> {
        self.producer.clone()
    }

    /// Waits until every job has succeeded or become a dead letter, in whichever process, and says whether that
    /// happened in time. `Duration::MAX` waits for ever, through any outage of the store.
    ///
    /// It does not wait where it would be in vain: once the pool has terminated, or inside this queue's handler.
    #[must_use]
    pub fn wait_empty(&self, timeout: Duration) -> bool {
        self.consumer.wait_empty(self.store(), timeout)
    }

    /// Starts no more jobs, and returns at once. Those that run go on, and jobs can still be added.
    ///
    /// It is the first step of each shutdown, and cannot be undone. To hold jobs back for a while, use
    /// [`Store::pause`](crate::Store::pause).
    pub fn stop(&self) {
        self.consumer.stop();
    }

    /// Starts no more jobs, waits for those that run, records their results and stores any that wait in memory. The
    /// backlog stays in the store, and the pool is left as it is.
    ///
    /// # Errors
    ///
    /// If the store keeps failing for 5 s; the error hands back the jobs that were only in memory. Inside this queue's
    /// own handler it waits for no handler, and reports them as still running.
    pub fn shutdown(self) -> Result<(), ShutdownError<J>> {
        self.shutdown_timeout(Duration::MAX)
    }

    /// Like [`shutdown`](Self::shutdown), but waits no longer than `timeout` for handlers, and 5 s more for the store.
    ///
    /// With a quarter of that time left, or a second if that is less, handlers are asked to cancel: see
    /// [`threadworks::is_cancelled`]. The job of one that sees the request, or fails after it, goes back to the store
    /// with no failure counted. The job of one that goes on stays claimed until it returns or the process ends, and
    /// that end does not count as a crash.
    ///
    /// # Errors
    ///
    /// As `shutdown`, and if handlers are still running.
    pub fn shutdown_timeout(mut self, timeout: Duration) -> Result<(), ShutdownError<J>> {
        self.consumer.shut_down(timeout).map_err(decode_jobs)
    }

    /// [`shutdown_timeout`](Self::shutdown_timeout) for async code, on any runtime. It begins at this call, and goes on
    /// if the future is dropped. For several queues, or their pools too, see [`Shutdown`](crate::Shutdown).
    ///
    /// # Errors
    ///
    /// As `shutdown_timeout`.
    pub fn shutdown_async(self, timeout: Duration) -> impl Future<Output = Result<(), ShutdownError<J>>> + use<J> {
        self.stop();
        let (mut consumer, store) = self.into_parts();
        let outcome = in_background(move || {
            // To close the store can block too.
            let _store = store;
            consumer.shut_down(timeout)
        });
        async { outcome.await.map_err(decode_jobs) }
    }
}

impl<J> Queue<J> {
    pub(super) fn into_parts(self) -> (Consumer, Store) {
        (self.consumer, self.producer.store().clone())
    }
}

fn decode_jobs<J: DeserializeOwned>(error: ShutdownError<Job>) -> ShutdownError<J> {
    // `enqueue` has checked that each of them decodes.
    let jobs = error.jobs.iter().filter_map(|job| job.decode().ok()).collect();
    ShutdownError { still_running: error.still_running, store_error: error.store_error, jobs }
}

impl<J> Deref for Queue<J> {
    type Target = Producer<J>;

    fn deref(&self) -> &Producer<J> {
        &self.producer
    }
}

impl<J> fmt::Debug for Queue<J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pool = self.consumer.shared.pool.name();
        f.debug_struct("Queue").field("store", self.store()).field("pool", &pool).finish_non_exhaustive()
    }
}
