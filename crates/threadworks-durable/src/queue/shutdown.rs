//! Shutting down several queues and pools together.

use std::fmt;
use std::time::{Duration, Instant};

use threadworks::ThreadPool;

use super::consumer::{Consumer, notice_within, wait_then_cancel};
use super::running::Queue;
use super::thread::{in_background, join_by, spawn};
use crate::store::Store;
use crate::store::backend::STORE_TIMEOUT;

/// Shuts down queues and pools in the right order, within one deadline, from async code on any runtime.
///
/// ```
/// # use std::time::Duration;
/// # use threadworks_durable::{Queue, Shutdown, Store};
/// # let (pool, store) = (threadworks::ThreadPool::fixed(4), Store::open(":memory:")?);
/// let urgent = Queue::builder(&store.queue("urgent")?).priority(9).start(&pool, |_: u64, _| Ok(()))?;
/// let bulk = Queue::builder(&store.queue("bulk")?).start(&pool, |_: String, _| Ok(()))?;
/// # pollster::block_on(async {
/// Shutdown::new().queue(urgent).queue(bulk).pool(pool).within(Duration::from_secs(20)).await?;
/// # Ok::<(), Box<dyn std::error::Error>>(()) })?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Default)]
#[must_use = "the shutdown is begun by `within`"]
pub struct Shutdown {
    queues: Vec<(Consumer, Store)>,
    pools: Vec<ThreadPool>,
}

impl Shutdown {
    /// A shutdown of nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a queue.
    pub fn queue<J>(mut self, queue: Queue<J>) -> Self {
        self.queues.push(queue.into_parts());
        self
    }

    /// Adds a pool. Pools drain in the order in which they were added, so add one before those that its tasks use.
    pub fn pool(mut self, pool: ThreadPool) -> Self {
        self.pools.push(pool);
        self
    }

    /// Stops every queue at once and waits for their handlers, which can still use every pool. Then it drains the
    /// pools. It begins at this call, goes on if the future is dropped, and ends within `timeout` whatever hangs.
    ///
    /// Handlers are asked to cancel 2 s before the end, and their jobs go back as at [`Queue::shutdown_timeout`]. The
    /// pools' tasks are asked 1 s before the end. Both times shrink with a timeout under about 5 s.
    ///
    /// # Errors
    ///
    /// If a handler still runs, a store has not taken the last results, or a pool did not drain.
    pub fn within(self, timeout: Duration) -> impl Future<Output = Result<(), Unfinished>> {
        let began = Instant::now();
        for (consumer, _) in &self.queues {
            consumer.stop();
        }
        in_background(move || self.carry_out(began, timeout))
    }

    fn carry_out(self, began: Instant, timeout: Duration) -> Result<(), Unfinished> {
        let left_of = |time: Duration| time.saturating_sub(began.elapsed());
        let to_drain = timeout - notice_within(timeout);
        wait_then_cancel(&self.queues.iter().map(|(consumer, _)| consumer).collect::<Vec<_>>(), left_of(to_drain));

        let (mut unfinished, mut stopped) = (Unfinished { troubles: Vec::new(), jobs: Vec::new() }, Vec::new());
        for pool in self.pools {
            let (handle, report) = (pool.handle(), pool.shutdown_timeout(left_of(to_drain)));
            let (name, running, queued) = (handle.name(), report.still_running, report.never_started.len());
            if running + queued > 0 {
                let trouble =
                    format!("pool {name:?} did not drain (tasks running: {running}, never started: {queued})");
                unfinished.troubles.push(trouble);
            }
            stopped.push(handle);
        }
        for pool in stopped {
            pool.await_termination(left_of(timeout));
        }

        // The queues have gone on recording results meanwhile.
        let deadline = Instant::now() + left_of(timeout).min(STORE_TIMEOUT);
        let mut queues = self.queues;
        for (consumer, store) in &mut queues {
            if let Err(error) = consumer.finish(deadline) {
                unfinished.troubles.push(format!("{store}: {error}"));
                unfinished.jobs.extend(error.jobs.iter().map(|job| (store.to_string(), job.json().into_owned())));
            }
        }
        // A store that is closed waits for the jobs that it is writing.
        if let Ok(closing) = spawn("durable-stop", move || drop(queues)) {
            join_by(deadline, closing);
        }
        if unfinished.troubles.is_empty() { Ok(()) } else { Err(unfinished) }
    }
}

impl fmt::Debug for Shutdown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stores: Vec<_> = self.queues.iter().map(|(_, store)| store).collect();
        f.debug_struct("Shutdown").field("queues", &stores).field("pools", &self.pools).finish()
    }
}

/// A [`Shutdown`] that left work open. Its message says what, for each queue and pool. Stored jobs will run again.
pub struct Unfinished {
    troubles: Vec<String>,
    jobs: Vec<(String, String)>,
}

impl Unfinished {
    /// Hands back the jobs that [`Mode::Spill`](crate::Mode::Spill) held in memory and could not store: for each, its
    /// store's name and its JSON.
    pub fn into_jobs(self) -> Vec<(String, String)> {
        self.jobs
    }
}

impl fmt::Debug for Unfinished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unfinished").field("troubles", &self.troubles).finish_non_exhaustive()
    }
}

impl fmt::Display for Unfinished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the shutdown left work open: {}", self.troubles.join("; "))
    }
}

impl std::error::Error for Unfinished {}
