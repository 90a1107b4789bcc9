//! The pool of one run, and the waits on it, none of which outlasts the budget or the stop flag.

use std::io;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use threadworks::{Builder, PoolHandle, ThreadPool};

use super::report::Ending;
use super::workload::Workload;
use crate::error::Error;

/// How often a wait looks at the stop flag and the clock.
pub(super) const POLL: Duration = Duration::from_millis(10);
/// How long cancelled tasks get to end before their threads are abandoned.
const CANCEL_GRACE: Duration = Duration::from_millis(50);

/// What all the runs of a test share.
pub(super) struct Rig {
    pub workload: Arc<dyn Workload>,
    pub builder: Box<dyn Fn() -> Builder>,
    pub deadline: Instant,
    pub stop: Arc<AtomicBool>,
}

/// How long to wait with no task ending before the rest are taken to hang.
pub(super) fn patience(task: Duration) -> Duration {
    (task * 10).max(Duration::from_secs(1))
}

impl Rig {
    /// A new pool for each run, so that no thread or stuck task carries over.
    pub fn pool(&self, threads: usize, queue_capacity: usize) -> Result<RunPool<'_>, Error> {
        let builder = (self.builder)().core_threads(threads).max_threads(threads).core_timeout(false);
        let cannot_start = |cause| Error::CannotStart { what: "the pool".into(), cause };
        let pool = builder.queue_capacity(queue_capacity).build().map_err(io::Error::other).map_err(cannot_start)?;
        pool.prestart_core_threads();
        Ok(RunPool { handle: pool.handle(), owner: Some(pool), workload: &*self.workload })
    }

    pub fn may_go_on(&self) -> Result<(), Ending> {
        if self.stop.load(Ordering::SeqCst) {
            Err(Ending::Interrupted)
        } else if Instant::now() >= self.deadline {
            Err(Ending::OutOfTime)
        } else {
            Ok(())
        }
    }

    pub fn wait_until(&self, mut done: impl FnMut() -> bool) -> Result<(), Ending> {
        while !done() {
            self.may_go_on()?;
            thread::sleep(POLL);
        }
        Ok(())
    }

    /// Lets the running tasks end, for as long as any do. Returns how many hang.
    pub fn drain(&self, pool: &PoolHandle, patience: Duration) -> Result<u64, Ending> {
        let (mut left, mut since) = (usize::MAX, Instant::now());
        self.wait_until(|| {
            let stats = pool.stats();
            if stats.active + stats.queued < left {
                (left, since) = (stats.active + stats.queued, Instant::now());
            }
            left == 0 || since.elapsed() >= patience
        })?;
        Ok(pool.stats().active as u64)
    }
}

/// A pool whose drop, unlike a `ThreadPool`'s, never waits for a task that hangs.
pub(super) struct RunPool<'rig> {
    handle: PoolHandle,
    owner: Option<ThreadPool>,
    workload: &'rig dyn Workload,
}

impl Deref for RunPool<'_> {
    type Target = PoolHandle;

    fn deref(&self) -> &PoolHandle {
        &self.handle
    }
}

impl Drop for RunPool<'_> {
    fn drop(&mut self) {
        drop(self.handle.shutdown_now());
        self.workload.kill();
        if let Some(owner) = self.owner.take() {
            let _ = owner.shutdown_timeout(CANCEL_GRACE);
        }
    }
}
