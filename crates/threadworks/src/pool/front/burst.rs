//! Giving back the memory of a burst, once a worker has been idle for a moment after it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use super::Gate;
use crate::task::spare_options;

/// The memory is kept for this long, in case the burst goes on.
const LINGER: Duration = Duration::from_millis(50);
/// This many tasks take a few megabytes.
const BURST: u64 = 20_000;
/// A worker looks at the load once in this many tasks.
const TASKS_BETWEEN_LOOKS: u64 = 1024;

/// Relaxed, and outside the `sync` seam: no promise depends on when it is seen.
#[derive(Default)]
pub(in crate::pool) struct Burst(AtomicBool);

impl Burst {
    /// A worker calls this after each task, with the number that it has finished.
    #[inline]
    pub fn watch(&self, gate: &Gate, finished: u64) {
        if finished % TASKS_BETWEEN_LOOKS == 0 && gate.rough_load() > BURST {
            self.0.store(true, Relaxed);
        }
    }

    /// How long an idle worker waits before it calls [`give_back`](Self::give_back).
    pub fn linger(&self) -> Duration {
        if self.0.load(Relaxed) || spare_options::has_surplus() { LINGER } else { Duration::MAX }
    }

    pub fn give_back(&self) {
        spare_options::free_surplus();
        if self.0.swap(false, Relaxed) {
            trim_heap();
        }
    }
}

/// By itself, glibc's allocator returns only the top of its heap to the system, and one live block there keeps it all.
fn trim_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        // SAFETY: this is the function's signature in glibc, and any thread may call it with any argument.
        unsafe extern "C" {
            safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}
