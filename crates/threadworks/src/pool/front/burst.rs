//! Giving back the memory of a burst. An idle worker does that, a moment after one has first gone to sleep.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::queue::FastQueue;
use crate::sync::{AtomicBool, AtomicStamp, Stamp};
use crate::task::spare_options;

/// The memory is kept for this long, in case the burst goes on.
const LINGER: Duration = Duration::from_millis(500);
/// This many tasks take a few megabytes.
const LARGE_BURST: usize = 20_000;

/// Relaxed: no promise depends on when these are seen.
#[derive(Default)]
pub(in crate::pool) struct Burst {
    give_back_at: AtomicStamp,
    was_large: AtomicBool,
}

impl Burst {
    /// This many tasks have waited at once.
    pub fn note(&self, tasks: usize) {
        if tasks > LARGE_BURST {
            self.was_large.store(true, Relaxed);
        }
    }

    /// A worker calls this before it sleeps. It gives the memory back if it is time, and returns when to call again.
    pub fn settle(&self, queue: &FastQueue) -> Stamp {
        let surplus = queue.open_lanes().map(|lane| lane.surplus()).sum::<usize>() + spare_options::surplus();
        self.note(surplus);
        if cfg!(threadworks_loom) || (surplus == 0 && !self.was_large.load(Relaxed)) {
            return Stamp::NEVER;
        }
        self.give_back_at.bring_forward(Stamp::after(LINGER), Relaxed);
        let due = self.give_back_at.load(Relaxed);
        if due.has_passed() {
            self.give_back(queue);
        }
        due
    }

    pub fn give_back(&self, queue: &FastQueue) {
        self.give_back_at.store(Stamp::NEVER, Relaxed);
        queue.open_lanes().for_each(|lane| lane.free_surplus());
        spare_options::free_surplus();
        // By itself, glibc's allocator returns only the top of its heap, and one live block there keeps it all.
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        if self.was_large.load(Relaxed) {
            // SAFETY: this is the function's signature in glibc, and any thread may call it with any argument.
            unsafe extern "C" {
                safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
            }
            malloc_trim(0);
        }
        self.was_large.store(false, Relaxed);
    }
}
