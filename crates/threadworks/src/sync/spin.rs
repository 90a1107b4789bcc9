//! The one rule for waiting: a thread whose last wait was short spins for a moment before it parks.
//!
//! No promise depends on a spin. It yields only towards its end, in case the thread that it waits for needs this very
//! CPU. Beside a busy thread, a yield gives away a whole time slice. On one CPU nothing spins or yields: a worker that
//! has yielded loses the CPU to every future that it wakes, which makes awaited tasks seven times as slow.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::{Stamp, cpus, per_thread, thread};

/// About what it takes to park a thread and wake it again.
const SPIN_TIME: Duration = Duration::from_micros(50);
const YIELD_AFTER: Duration = Duration::from_micros(20);
/// A wait that ended in a park includes the wake-up itself, hence the allowance.
const SHORT_WAIT: Duration = SPIN_TIME.saturating_mul(2);

/// Relaxed: it only chooses between two ways of waiting.
static HAS_SEVERAL_CPUS: AtomicBool = AtomicBool::new(false);

per_thread!(LAST_WAIT: Cell<Duration> = Cell::new(Duration::ZERO));

/// Whoever builds a pool calls this. A worker could not tell, as it may be pinned to one of many CPUs.
pub(crate) fn note_cpus() {
    HAS_SEVERAL_CPUS.fetch_or(cpus() > 1, Relaxed);
}

/// Spins until `is_done`, which it first asks after `delay`, and says whether that came in time. If not, the caller
/// parks in [`after_spinning`].
pub(crate) fn spin_until(delay: Duration, is_done: impl Fn() -> bool) -> bool {
    if cfg!(threadworks_loom) || !HAS_SEVERAL_CPUS.load(Relaxed) || LAST_WAIT.with(Cell::get) > SHORT_WAIT {
        return is_done();
    }
    let began = Stamp::now();
    loop {
        let spun = Stamp::now().since(began);
        if spun >= delay && is_done() {
            return true;
        } else if spun >= SPIN_TIME {
            return false;
        }
        if spun >= YIELD_AFTER { thread::yield_now() } else { std::hint::spin_loop() }
    }
}

/// Waits a moment for another thread that is between two instructions, and may have lost its CPU there.
pub(crate) fn snooze(backoff: &crossbeam_utils::Backoff) {
    if cfg!(threadworks_loom) { thread::yield_now() } else { backoff.snooze() }
}

/// Runs a wait that parks, and notes its length for the thread's next spin.
pub(crate) fn after_spinning<R>(wait: impl FnOnce() -> R) -> R {
    let began = Stamp::now();
    let result = wait();
    LAST_WAIT.with(|last| last.set(Stamp::now().since(began)));
    result
}
