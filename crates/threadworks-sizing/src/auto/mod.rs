//! Automatic sizing of a live pool.

mod controller;
mod driver;
mod imposed;
mod resize;
mod sample;
#[cfg(test)]
mod simulation;
mod stall;

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use threadworks::PoolHandle;

use crate::MAX_THREADS;
use crate::error::{Error, HOUR, check};
use driver::{Driver, Options};
#[doc(inline)]
pub use threadworks::operators::ImposedBounds;

/// Resizes a pool to suit its load, until it is dropped or the pool shuts down.
///
/// It adds threads while tasks wait and there is CPU to spare, steps back if throughput did not follow, and removes
/// threads that are idle or add nothing. Each move is in the pool's change log with its reason, under the author
/// [`AutoSizer::AUTHOR`]. When anyone else changes `core_threads` or `max_threads`, the sizer
/// [pauses](AutoSizerBuilder::yield_for). [`ImposedBounds`], such as a fleet's, replace its own bounds.
///
/// The sizer aims at throughput, and counts every task that does not panic, even one that returns an error.
///
/// ```
/// use threadworks::ThreadPool;
/// use threadworks_sizing::AutoSizer;
///
/// let pool = ThreadPool::builder().name("reports").threads(4).build()?;
/// let _sizer = AutoSizer::builder(2..=64).start(&pool)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Rules
///
/// *Tasks wait* if, for half of the time, tasks are queued or blocked while every thread is busy, or if 2% of tasks
/// find the pool full. *Spare CPU* is what no process uses, within the container's quota. The times below are for the
/// default [`interval`](AutoSizerBuilder::interval), and scale with it.
///
/// - While tasks wait and 5% of the CPU is spare, the sizer adds a quarter more threads. If throughput rose nearly in
///   proportion, the next step may double the threads. A step is undone if throughput did not rise.
/// - While tasks wait and the pool cannot usefully grow, the sizer tries up to a quarter fewer threads. The step is
///   undone if throughput fell by over 4%.
/// - If tasks wait and none has ended for 2 s, or for three times the longest recent pause if that is longer, the sizer
///   doubles the threads once. The step is undone if still no task ends.
/// - If no task has waited for 3 s, the sizer shrinks the pool towards the peak number of busy threads plus a quarter.
///   One step removes at most half of the threads.
///
/// Judging a step takes a second, or longer if tasks are slow. An undone step is retried after a backoff that doubles,
/// up to a minute for growing and five minutes for shrinking. A change in the load ends the backoff.
///
/// If `core_threads` and `max_threads` are equal, they move together. Otherwise growing raises whichever of the two
/// holds tasks back. Shrinking lowers `max_threads`, unless the pool is quiet and already at its core size: then only
/// `core_threads` falls. The sizer never changes `queue_capacity`.
#[derive(Debug)]
#[must_use = "dropping it stops automatic sizing"]
pub struct AutoSizer {
    thread: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
    yielding: Arc<AtomicBool>,
}

/// What an [`AutoSizer`] is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AutoSizerState {
    /// It manages the pool's size.
    Sizing,
    /// It leaves alone a size that someone else set.
    Yielding,
    /// The pool has shut down.
    Stopped,
}

impl AutoSizer {
    /// The author of its changes in the pool's change log.
    pub const AUTHOR: &str = driver::AUTHOR;

    /// Begins a sizer that keeps a pool's size within `bounds`.
    pub fn builder(bounds: RangeInclusive<usize>) -> AutoSizerBuilder {
        let options = Options { bounds, interval: Duration::from_millis(250), yield_for: Duration::from_secs(600) };
        AutoSizerBuilder { options }
    }

    /// What it was doing at its last sample.
    pub fn state(&self) -> AutoSizerState {
        if self.thread.as_ref().is_none_or(|(_, thread)| thread.is_finished()) {
            AutoSizerState::Stopped
        } else if self.yielding.load(Ordering::SeqCst) {
            AutoSizerState::Yielding
        } else {
            AutoSizerState::Sizing
        }
    }
}

impl Drop for AutoSizer {
    /// Waits for its thread, so that no move follows. The pool keeps the size that it has.
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.thread.take() {
            drop(stop);
            // A panic there has been reported already.
            let _ = thread.join();
        }
    }
}

/// The options of an [`AutoSizer`].
#[derive(Clone, Debug)]
#[must_use]
pub struct AutoSizerBuilder {
    options: Options,
}

impl AutoSizerBuilder {
    /// The time between samples: 250 ms unless set, and from 10 ms to an hour. A move takes at least four samples to
    /// judge, and the first cut of an underused pool comes after twelve, so raise it for a load that comes in bursts.
    pub fn interval(mut self, interval: Duration) -> Self {
        self.options.interval = interval;
        self
    }

    /// How long a size set by someone else is left alone: ten minutes unless set, and for good if `Duration::MAX`. A
    /// size outside the bounds is left alone for as long as it stays there.
    pub fn yield_for(mut self, pause: Duration) -> Self {
        self.options.yield_for = pause;
        self
    }

    /// Brings the pool within the bounds, and starts the sizer's thread. The pool's
    /// [ceiling](threadworks::Builder::thread_ceiling) takes the place of an upper bound that is above it.
    ///
    /// # Errors
    ///
    /// If the bounds are empty or not within 1 to [`MAX_THREADS`], the lower bound is above the pool's ceiling, the
    /// interval is out of range, or the thread does not start.
    pub fn start(mut self, pool: &PoolHandle) -> Result<AutoSizer, Error> {
        let least = check("the lower bound", *self.options.bounds.start(), 1..=MAX_THREADS)?;
        let most = check("the upper bound", *self.options.bounds.end(), least..=MAX_THREADS)?;
        check("interval", self.options.interval, Duration::from_millis(10)..=HOUR)?;
        let ceiling = pool.ceilings().max_threads;
        check("the lower bound, under the pool's thread ceiling,", least, 1..=ceiling)?;
        self.options.bounds = least..=most.min(ceiling);
        let yielding = Arc::new(AtomicBool::new(false));
        let (stop, stopped) = mpsc::channel();
        let driver = Driver::new(pool.clone(), self.options, Arc::clone(&yielding), stopped);
        let thread = thread::Builder::new()
            .name(driver::AUTHOR.into())
            .spawn(move || driver.run())
            .map_err(|cause| Error::CannotStart { what: "the automatic sizer's thread".into(), cause })?;
        Ok(AutoSizer { thread: Some((stop, thread)), yielding })
    }
}
