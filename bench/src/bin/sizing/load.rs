//! The three loads, and a feed that keeps a pool's queue full of one of them.

use std::fmt::{self, Display};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use threadworks::PoolHandle;
use threadworks_sizing::{Error, SyntheticTask, TaskTimes};

const SLOTS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Waiting,
    CpuBound,
    LimitedBackEnd,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Waiting, Self::CpuBound, Self::LimitedBackEnd];

    pub fn expected_size(self, cores: usize) -> usize {
        match self {
            Self::Waiting => 10 * cores,
            Self::CpuBound => cores,
            Self::LimitedBackEnd => SLOTS,
        }
    }

    fn task(self) -> Result<SyntheticTask, Error> {
        let wait = Duration::from_millis(if self == Self::CpuBound { 0 } else { 9 });
        let task = SyntheticTask::new(TaskTimes::new(Duration::from_millis(1), wait)?);
        if self == Self::LimitedBackEnd { task.backend_slots(SLOTS) } else { Ok(task) }
    }
}

impl Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Waiting => "1 ms of CPU, 9 ms of waiting",
            Self::CpuBound => "1 ms of CPU",
            Self::LimitedBackEnd => "1 ms of CPU, 9 ms in a back end with 4 slots",
        })
    }
}

/// Callers that each submit their next task as the last one ends, until the feed is dropped.
pub struct Feed(Arc<Callers>);

struct Callers {
    pool: PoolHandle,
    /// One for each `Kind`.
    tasks: Vec<SyntheticTask>,
    /// An index into `tasks`, or past their end to stop.
    current: AtomicUsize,
}

impl Callers {
    fn call(self: Arc<Self>) {
        let callers = Arc::clone(&self);
        // The queue is unbounded, so only a pool that has shut down refuses.
        let _ = self.pool.execute(move || {
            if callers.tasks.get(callers.current.load(Ordering::SeqCst)).is_some_and(|task| task.run().is_ok()) {
                callers.call();
            }
        });
    }
}

impl Feed {
    pub fn start(pool: &PoolHandle, kind: Kind, callers: usize) -> Result<Self, Error> {
        let tasks = Kind::ALL.into_iter().map(Kind::task).collect::<Result<_, _>>()?;
        let feed = Self(Arc::new(Callers { pool: pool.clone(), tasks, current: AtomicUsize::new(kind as usize) }));
        (0..callers).for_each(|_| Arc::clone(&feed.0).call());
        Ok(feed)
    }

    pub fn switch_to(&self, kind: Kind) {
        self.0.current.store(kind as usize, Ordering::SeqCst);
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.0.current.store(usize::MAX, Ordering::SeqCst);
    }
}
