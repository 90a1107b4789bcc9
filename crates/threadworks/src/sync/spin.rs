//! Short busy waits, used only while they pay. No promise depends on one: each is followed by a proper wait.

use std::time::Duration;

use super::{Stamp, may_spin, thread};

/// About what it takes to park a thread and wake it again.
const SPIN_LIMIT: Duration = Duration::from_micros(25);

/// Remembers whether a thread's last wait was short enough that spinning would have ended it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spinner {
    last_wait: Duration,
}

impl Spinner {
    pub const fn new() -> Self {
        Self { last_wait: Duration::ZERO }
    }

    /// A wait that ended in a park includes the wake-up itself, hence the allowance.
    #[inline]
    pub fn pays(self) -> bool {
        self.last_wait <= SPIN_LIMIT * 3
    }

    pub fn waited(&mut self, time: Duration) {
        self.last_wait = time;
    }

    /// Spins until `done` or the limit, and says whether `done` came first.
    pub fn spin(done: impl Fn() -> bool) -> bool {
        if cfg!(threadworks_loom) {
            return done();
        }
        if !may_spin() {
            // The one CPU is offered once. A submitter then queues many tasks, where it would have woken us for each.
            thread::yield_now();
            return done();
        }
        let burst = || {
            (0..48).any(|_| {
                std::hint::spin_loop();
                done()
            })
        };
        if burst() {
            return true;
        }
        let limit = Stamp::after(SPIN_LIMIT);
        while !limit.has_passed() {
            // The thread that we wait for may be waiting for this very CPU.
            thread::yield_now();
            if burst() {
                return true;
            }
        }
        false
    }
}

/// Offers the CPU to another thread, as a cheap first try before parking.
pub(crate) fn give_way() {
    thread::yield_now();
}
