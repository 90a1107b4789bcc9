//! Giving back the memory of a burst, a moment after a worker has noticed it.
//!
//! A lane of the fast queue keeps its emptied blocks for later jobs. When a worker finds more of those blocks than a
//! lane needs at rest, they are freed [`LINGER`] later.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::queue::{FastQueue, Keys};
use crate::sync::{AtomicStamp, Stamp};
use crate::task::spare_options;

/// The memory is kept for this long, in case the burst goes on.
const LINGER: Duration = Duration::from_millis(500);
/// This many tasks take a few megabytes.
const LARGE_BURST: usize = 20_000;
/// A burst is over when no more tasks than this are left, each of which may keep a page.
const FEW_TASKS: usize = 1024;

/// Relaxed: no promise depends on when these are seen.
#[derive(Default)]
pub(in crate::pool) struct Burst {
    give_back_at: AtomicStamp,
    was_large: AtomicBool,
    backlog_was: AtomicUsize,
}

impl Burst {
    /// The backlog, which frees its memory by itself, is now this long. A large fall is a burst, as is the last one.
    pub fn watch_backlog(&self, jobs: usize) {
        let was = self.backlog_was.load(Relaxed);
        if was.abs_diff(jobs) > LARGE_BURST / 2 || (was > FEW_TASKS && jobs <= FEW_TASKS) {
            self.was_large.fetch_or(self.backlog_was.swap(jobs, Relaxed) > jobs, Relaxed);
        }
    }

    /// Workers call this now and then. It gives the memory back if it is time, and returns when to call again.
    pub fn settle(&self, queue: &FastQueue, keys: &Keys) -> Stamp {
        let surplus = queue.open_lanes().map(|lane| lane.surplus()).sum::<usize>() + spare_options::surplus();
        let was_large = self.was_large.fetch_or(surplus + queue.jobs() + keys.held() > LARGE_BURST, Relaxed);
        if surplus == 0 && !was_large {
            self.give_back_at.store(Stamp::NEVER, Relaxed);
            return Stamp::NEVER;
        }
        self.give_back_at.bring_forward(Stamp::after(LINGER), Relaxed);
        let due = self.give_back_at.load(Relaxed);
        if due.has_passed() {
            self.give_back(queue, keys);
        }
        due
    }

    pub fn give_back(&self, queue: &FastQueue, keys: &Keys) {
        self.give_back_at.store(Stamp::NEVER, Relaxed);
        queue.open_lanes().for_each(|lane| lane.free_surplus());
        spare_options::free_surplus();
        if self.was_large.load(Relaxed) && queue.jobs() + keys.held() <= FEW_TASKS {
            self.was_large.store(false, Relaxed);
            // By itself, glibc's allocator returns only the top of its heap, and one live block there keeps it all.
            #[cfg(all(target_os = "linux", target_env = "gnu"))]
            // SAFETY: any thread may call it, with any argument.
            unsafe {
                libc::malloc_trim(0)
            };
        }
    }
}
