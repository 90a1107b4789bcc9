//! A queue's settings, and starting it.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use threadworks::PoolHandle;
#[cfg(feature = "tokio")]
use tokio::runtime::Handle;

#[cfg(feature = "tokio")]
use super::async_handler;
use super::consumer::Consumer;
use super::delivery::Delivery;
use super::handler::{Handler, IsEnding};
use super::prefetch;
use super::producer::Producer;
#[cfg(feature = "recurring")]
use super::recurring::{Definition, Timetable};
use super::retry::Retry;
use super::running::Queue;
use super::shared::{PoolUse, Shared};
use super::verdict::HandlerError;
use crate::error::{Error, check_range};
use crate::job::LONGEST_TIME;
use crate::store::Store;

/// When a job is written to the store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Always, before `enqueue` returns. `Ok` means that the job survives `kill -9`.
    #[default]
    Durable,
    /// Only when the pool has no room, when stored jobs are waiting, or when its handler has failed.
    ///
    /// **A job that went straight to the pool is only in memory, and dies with the process.** On a clean shutdown,
    /// those that have not started are stored.
    ///
    /// - The pool's `shutdown_now` also stores the jobs that have not started. If the store is failing,
    ///   [`Queue::shutdown`] returns those jobs in its error.
    /// - A job that is still running at the end of [`Queue::shutdown_timeout`] is stored too, so it runs again whatever
    ///   its handler returns.
    /// - At most 10,000 jobs or 32 MiB are kept in memory, and the rest are stored. A job with
    ///   [options](crate::JobBuilder) is always stored. The store's counts leave out jobs in memory.
    /// - A job in memory runs in its producer's context, such as a tenant or a span. A stored job has no context, so
    ///   put what the handler needs in the job.
    Spill,
}

/// The settings of a [`Queue`].
#[must_use]
pub struct QueueBuilder<J> {
    store: Store,
    mode: Mode,
    retry: Retry,
    pool_use: PoolUse,
    timeout: Option<Duration>,
    claim_ahead: usize,
    #[cfg(feature = "recurring")]
    recurring: Vec<Definition>,
    job: PhantomData<fn(J) -> J>,
}

impl<J: DeserializeOwned> Queue<J> {
    /// Begins to set up a queue over `store`.
    pub fn builder(store: &Store) -> QueueBuilder<J> {
        QueueBuilder {
            store: store.clone(),
            mode: Mode::Durable,
            retry: Retry::default(),
            pool_use: PoolUse { task_name: Cow::Borrowed("durable-job"), priority: 0, max_running: None },
            timeout: None,
            claim_ahead: 0,
            #[cfg(feature = "recurring")]
            recurring: Vec::new(),
            job: PhantomData,
        }
    }
}

impl<J: DeserializeOwned> QueueBuilder<J> {
    /// When jobs are stored; [`Mode::Durable`] by default.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.mode = mode;
        self
    }

    /// How many errors, panics and timeouts make a job a dead letter; 10 by default.
    ///
    /// Deaths of the process are counted apart, and as many in a row make a dead letter too, but at least 2 and at
    /// most 5. A job runs with no other beside it before it is blamed for one.
    pub fn max_attempts(mut self, attempts: u32) -> Self {
        self.retry.max_attempts = attempts;
        self
    }

    /// The wait after a job's first failure, and the most that it doubles to; 1 s and 5 min by default. Each wait is
    /// lengthened at random by up to half, or at `max` shortened by up to a third, and is at most a year.
    ///
    /// Give all consumers of a store the same backoff. Each consumer shortens any backoff that is longer than its own
    /// `max`, or than 2 s if that is more, so that a clock that ran fast delays no retry.
    pub fn backoff(mut self, first: Duration, max: Duration) -> Self {
        (self.retry.first_backoff, self.retry.max_backoff) = (first, max);
        self
    }

    /// How long a job that this program cannot decode is left for another release to run, before it becomes a dead
    /// letter: an hour by default, and at most a year. It should outlast a deploy.
    ///
    /// The time counts from when a consumer first failed to decode the job. Meanwhile no attempt is counted.
    ///
    /// The job is offered again after 1 s, or after up to a minute if it has waited long or there are many such jobs. A
    /// warning is logged at most once a minute, without the job's values. A payload that is not JSON becomes a dead
    /// letter at once.
    pub fn undecodable_grace(mut self, grace: Duration) -> Self {
        self.retry.undecodable_grace = grace;
        self
    }

    /// The name of this queue's tasks in the pool's workers and timings; `durable-job` by default.
    pub fn task_name(mut self, name: impl Into<Cow<'static, str>>) -> Self {
        self.pool_use.task_name = name.into();
        self
    }

    /// The [priority](threadworks::TaskBuilder::priority) of this queue's tasks in the pool; 0 by default.
    ///
    /// A worker that comes free takes a job of the queue with the highest priority, for as long as that has any and the
    /// pool's queue is not full. No job that runs is interrupted. To keep workers free for an urgent queue, give the
    /// others a [`max_running`](Self::max_running).
    pub fn priority(mut self, priority: i32) -> Self {
        self.pool_use.priority = priority;
        self
    }

    /// The most jobs that this `Queue` runs at once, which is at least 1. By default only the pool limits them.
    pub fn max_running(mut self, jobs: usize) -> Self {
        self.pool_use.max_running = Some(jobs);
        self
    }

    /// Asks a handler to cancel once it has run this long: from 1 ms to 10 years, and never by default.
    ///
    /// The run is a failure if the handler sees the request, whatever it then returns. One that never looks and returns
    /// `Ok` has succeeded. The job stays claimed, and its key busy, until the handler does return. See
    /// [`threadworks::is_cancelled`], and [`threadworks::on_cancel`] to break off a blocking call.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = Some(limit);
        self
    }

    /// Claims up to this many jobs before a worker asks for them, so that workers do not wait for the store between
    /// short jobs: none by default, and at most 10,000.
    ///
    /// A killed process then repeats up to this many jobs, besides one for each of its pool's threads. Jobs that it had
    /// claimed and not begun skip an [attempt number](Delivery::attempt). Order by key is not affected.
    ///
    /// The queue prefetches at most as many jobs as it started in the last 100 ms, and at most about 32 MiB. A
    /// prefetched job goes back to the store and keeps its place at a shutdown, or if it has not started within 1 s or
    /// a third of the lease.
    pub fn claim_ahead(mut self, jobs: usize) -> Self {
        self.claim_ahead = jobs;
        self
    }

    /// Adds the job that `make` gives at each tick of a cron expression, read in a time zone such as `Europe/Berlin`.
    ///
    /// Each tick of a `name` is added once, however many processes have it, though each of them calls `make`. After
    /// downtime, one missed tick is added. Runs of a `name` never overlap, and at most one waits. An expression has
    /// five fields as for cron, or six with seconds first.
    ///
    /// A seventh field is the year, and `0/5` is a step. [`start`](Self::start) rejects an expression that Quartz,
    /// Spring and cron would read as different days, and its error suggests an unambiguous spelling.
    ///
    /// - A new or changed schedule has no missed ticks.
    /// - If daylight saving time skips a fixed time such as 02:30, the job is added at the end of the gap. If it
    ///   repeats that time, the job is added only the first time.
    /// - A schedule's jobs share the key `threadworks:recurring:NAME`. A tick adds no job while the previous job is
    ///   waiting, so two jobs wait only if a run fails while the next job is behind it.
    /// - Setting the store's clock back repeats no tick. But a recorded tick that is over 3 hours in the future is
    ///   assumed to come from a wrong clock, and is forgotten.
    /// - A queue has at most 1,000 recurring jobs. A name is 1 to 512 bytes, without a NUL.
    ///
    /// ```
    /// # use threadworks_durable::{Queue, Store};
    /// # let (pool, store) = (threadworks::ThreadPool::builder().threads(1).build()?, Store::open(":memory:")?);
    /// let queue = Queue::builder(&store)
    ///     .recurring("nightly", "0 3 * * *", "Europe/Berlin", || "report".to_owned())
    ///     .start(&pool, |job, _| Ok(println!("{job}")))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[cfg(feature = "recurring")]
    pub fn recurring(
        mut self,
        name: impl Into<String>,
        expression: impl Into<String>,
        zone: impl Into<String>,
        make: impl Fn() -> J + Send + Sync + 'static,
    ) -> Self
    where
        J: serde::Serialize,
    {
        let max_bytes = self.store.max_job_bytes();
        let make = Box::new(move || crate::job::Job::encode(&make(), max_bytes));
        self.recurring.push(Definition { name: name.into(), expression: expression.into(), zone: zone.into(), make });
        self
    }

    /// Starts to run the store's jobs on `pool`, beginning with any that an earlier process left.
    ///
    /// A job may be delivered more than once, so `handler` must be safe to repeat. With the `tokio` feature it runs in
    /// the context of the runtime that this is called in, if there is one, so `tokio::spawn` works in it.
    ///
    /// # Errors
    ///
    /// If a setting, a cron expression or a time zone is not valid, a thread cannot start, the lock file beside a
    /// SQLite store cannot be made, or a SQLite store is open only for reading.
    pub fn start(
        self,
        pool: &PoolHandle,
        handler: impl Fn(J, &Delivery) -> Result<(), HandlerError> + Send + Sync + 'static,
    ) -> Result<Queue<J>, Error> {
        #[cfg(feature = "tokio")]
        let runtime = Handle::try_current().ok();
        self.start_with(pool, move |job, delivery, _| {
            #[cfg(feature = "tokio")]
            let _context = runtime.as_ref().map(Handle::enter);
            Some(handler(job, delivery))
        })
    }

    /// As [`start`](Self::start), with an async handler. Call it inside a tokio runtime, of either kind.
    ///
    /// A worker of the pool polls the future and stays with it, so the pool's limits apply, and the handler may block.
    /// A request to cancel drops the future, as at a [`timeout`](Self::timeout). If the runtime ends, the queue stops.
    ///
    /// When the runtime ends, running jobs go back to the store. A blocking shutdown, or dropping the queue or its
    /// pool, can keep the runtime from running its tasks. The futures are then dropped within 2 s, with a warning, and
    /// their jobs go back too.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use threadworks_durable::{Queue, Store};
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let (pool, store) = (threadworks::ThreadPool::fixed(4), Store::open(":memory:")?);
    /// let queue = Queue::builder(&store).start_async(&pool, |order: u64, delivery| async move {
    ///     tokio::time::sleep(Duration::from_millis(5)).await;
    ///     println!("order {order} is job {}", delivery.id());
    ///     Ok(())
    /// })?;
    /// queue.enqueue_async(7).await?;
    /// queue.shutdown_async(Duration::from_secs(20)).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// As `start`, and outside a runtime.
    #[cfg(feature = "tokio")]
    pub fn start_async<F: Future<Output = Result<(), HandlerError>>>(
        self,
        pool: &PoolHandle,
        handler: impl Fn(J, Delivery) -> F + Send + Sync + 'static,
    ) -> Result<Queue<J>, Error> {
        let outside =
            |_| Error::invalid("`start_async` is called outside a tokio runtime: call it in one, or use `start`");
        let runtime = Handle::try_current().map_err(outside)?;
        let ((alive, handler_is_gone), own_runtime) = (oneshot::channel::<()>(), runtime.clone());
        let queue = self.start_with(pool, move |job, delivery, is_ending| {
            let _alive = &alive;
            async_handler::run(&own_runtime, || handler(job, delivery.clone()), is_ending)
        })?;
        async_handler::watch_runtime(&runtime, &queue.consumer.shared, handler_is_gone);
        Ok(queue)
    }

    fn start_with(
        self,
        pool: &PoolHandle,
        handler: impl Fn(J, &Delivery, IsEnding<'_>) -> Option<Result<(), HandlerError>> + Send + Sync + 'static,
    ) -> Result<Queue<J>, Error> {
        self.retry.validate()?;
        if self.pool_use.max_running == Some(0) {
            return Err(Error::invalid("max_running (0) must be at least 1: to run no job, pause the store"));
        }
        if let Some(limit) = self.timeout {
            check_range("timeout", limit, Duration::from_millis(1)..=LONGEST_TIME)?;
        }
        check_range("claim_ahead", self.claim_ahead, 0..=prefetch::MOST_JOBS)?;
        #[cfg(feature = "recurring")]
        let timetable = Timetable::new(self.recurring)?;
        let handler = Handler::new(handler, self.retry, self.timeout, &self.store);
        let shared = Shared::new(pool.clone(), self.pool_use, handler, !self.store.keep_outcomes().is_zero());
        let consumer = Consumer::start(shared, &self.store, self.retry, self.claim_ahead)?;
        #[cfg(feature = "recurring")]
        let consumer = consumer.with_ticker(timetable.start(&self.store)?);
        let spill = (self.mode == Mode::Spill).then(|| Arc::clone(&consumer.shared));
        Ok(Queue { consumer, producer: Producer::with_spill(self.store, spill) })
    }
}

impl<J> fmt::Debug for QueueBuilder<J> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("QueueBuilder")
            .field("store", &self.store)
            .field("mode", &self.mode)
            .field("retry", &self.retry)
            .field("task_name", &self.pool_use.task_name)
            .field("priority", &self.pool_use.priority)
            .field("max_running", &self.pool_use.max_running)
            .field("timeout", &self.timeout)
            .field("claim_ahead", &self.claim_ahead)
            .finish_non_exhaustive()
    }
}
