//! The one rule for waiting: a thread whose last wait was short spins for a moment before it parks.
//!
//! No promise depends on a spin. Each is followed by a proper wait.

use std::cell::Cell;
use std::time::Duration;

use super::{Stamp, per_thread, thread};

/// About what it takes to park a thread and wake it again.
const SPIN_TIME: Duration = Duration::from_micros(25);
/// A wait that ended in a park includes the wake-up itself, hence the allowance.
const SHORT_WAIT: Duration = SPIN_TIME.saturating_mul(3);
const LOOKS_BETWEEN_YIELDS: usize = 16;

per_thread!(LAST_WAIT: Cell<Duration> = Cell::new(Duration::ZERO));

/// Spins until `is_done`, and says whether that came in time. If not, the caller parks in [`after_spinning`].
pub(crate) fn spin_until(is_done: impl Fn() -> bool) -> bool {
    if cfg!(threadworks_loom) || LAST_WAIT.with(Cell::get) > SHORT_WAIT {
        return is_done();
    }
    let mut limit = None;
    loop {
        for _ in 0..LOOKS_BETWEEN_YIELDS {
            if is_done() {
                return true;
            }
            std::hint::spin_loop();
        }
        if limit.get_or_insert_with(|| Stamp::after(SPIN_TIME)).has_passed() {
            return false;
        }
        // The thread that this one waits for may be waiting for this very CPU.
        thread::yield_now();
    }
}

/// Runs a wait that parks, and notes its length for the thread's next spin.
pub(crate) fn after_spinning<R>(wait: impl FnOnce() -> R) -> R {
    let began = Stamp::now();
    let result = wait();
    LAST_WAIT.with(|last| last.set(Stamp::now().since(began)));
    result
}
