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
/// [`AutoSizer::AUTHOR`]. When anyone else changes `core_threads` or `max_threads`, it stands aside. [`ImposedBounds`],
/// such as a fleet's, take the place of its own.
///
/// ```
/// use threadworks::ThreadPool;
/// use threadworks_sizing::AutoSizer;
///
/// let pool = ThreadPool::builder().name("reports").threads(4).build()?;
/// let _sizer = AutoSizer::builder(2..=64).start(&pool)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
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
