//! The wake protocol: the workers that have no task, and which of them to wake.
//!
//! A worker without a task is in one of three states:
//!
//! - A *searcher* spins and looks for work. A worker starts to search only while fewer than [`MAX_SEARCHERS`] do.
//! - A *sleeper* is parked on a stack. The most recently idle sleeper is woken first, so that spare workers time out.
//! - A *called* worker has been taken off the stack and unparked. It counts as a searcher until it is up.
//!
//! One word counts the searchers and the sleepers. The stack has its own mutex, which is not taken on the way to a
//! worker that is searching or busy. The protocol has three steps:
//!
//! 1. A thread that makes work then reads the counts, and calls a sleeper if no worker searches.
//! 2. A worker that stops searching counts itself as a sleeper, looks for work once more, and only then parks.
//! 3. A worker that was idle and has taken a job does step 1, since submitters may have counted on it for more jobs.
//!
//! No wake-up is lost. Steps 1 and 2 each write and then read. All four accesses are SeqCst, as are the queue's push
//! and length and the orders. So the submitter sees the sleeper, or the sleeper sees the job. If the submitter sees a
//! searcher, that searcher still has step 2 or step 3 ahead of it. An unpark that comes before the park is remembered.
//! User code could use up that unpark, so none runs between step 2 and the park.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::Duration;

use crossbeam_utils::CachePadded;

use crate::sync::{
    AtomicBool, AtomicU64, Mutex, Parker, Stamp, after_spinning, fence, model_fence, nanos_of, park_until, spin_until,
};

/// With a short queue, workers run dry again and again. If only one could search, the rest would be parked and woken
/// each time. Under loom it is one, so that small models have sleepers too.
const MAX_SEARCHERS: u64 = if cfg!(threadworks_loom) { 1 } else { 4 };
/// The word of counts has the searchers in its low half, and the sleepers in its high half.
const SEARCHER: u64 = 1;
const SLEEPER: u64 = 1 << 32;

pub(in crate::pool) struct IdleWorkers {
    counts: CachePadded<AtomicU64>,
    /// The most recently idle is at the back. The count of sleepers changes only while this is locked.
    sleepers: Mutex<VecDeque<Arc<Sleeper>>>,
    /// How many nanoseconds a worker stays idle before it asks to leave. A sleeper is nudged when that gets shorter.
    keep_alive: AtomicU64,
}

/// What others need to wake one worker.
pub(in crate::pool) struct Sleeper {
    parker: Parker,
    /// It has been taken off the stack and counted as a searcher. Release and Acquire, so that it sees that count.
    is_called: AtomicBool,
}

impl Sleeper {
    pub fn for_this_thread() -> Arc<Self> {
        Arc::new(Self { parker: Parker::current(), is_called: AtomicBool::new(false) })
    }
}

/// A worker's time without a task.
#[derive(Clone, Copy)]
pub(in crate::pool) struct Idleness {
    /// How long its search waits before the first look.
    first_look: Duration,
    /// When it first went to sleep.
    since: Option<Stamp>,
    /// It does not ask to leave before this time.
    pub stays_until: Stamp,
}

impl Idleness {
    /// Each look takes a cache line from the next submitter. So after a run of tasks, a worker lets a few more gather.
    pub fn after(tasks_in_a_row: u64) -> Self {
        let first_look = if tasks_in_a_row > 1 { Duration::from_micros(4) } else { Duration::ZERO };
        Self { first_look, since: None, stays_until: Stamp::UNTIMED }
    }

    pub fn length(self) -> Duration {
        self.since.map_or(Duration::ZERO, |since| Stamp::now().since(since))
    }
}

impl IdleWorkers {
    pub fn new() -> Self {
        Self { counts: CachePadded::default(), sleepers: Mutex::default(), keep_alive: AtomicU64::new(u64::MAX) }
    }

    /// Call it after making work. It wakes a sleeper if nobody searches, and there still is some.
    #[inline]
    pub fn wake_one(&self, has_work: impl Fn() -> bool) {
        model_fence();
        let is_needed = || {
            let counts = self.counts.load(SeqCst);
            counts >= SLEEPER && counts % SLEEPER == 0 && has_work()
        };
        if is_needed() {
            self.call_newest(is_needed);
        }
    }

    #[cold]
    fn call_newest(&self, is_needed: impl Fn() -> bool) {
        let mut sleepers = self.sleepers.lock();
        let Some(sleeper) = is_needed().then(|| sleepers.pop_back()).flatten() else { return };
        self.call(&sleeper);
        drop(sleepers);
        sleeper.parker.unpark();
    }

    pub fn wake_all(&self) {
        let mut sleepers = self.sleepers.lock();
        let called = std::mem::take(&mut *sleepers);
        called.iter().for_each(|sleeper| self.call(sleeper));
        drop(sleepers);
        called.iter().for_each(|sleeper| sleeper.parker.unpark());
    }

    /// The sleeper has just been taken off the stack, which is still locked.
    fn call(&self, sleeper: &Sleeper) {
        self.counts.fetch_sub(SLEEPER - SEARCHER, SeqCst);
        sleeper.is_called.store(true, Release);
    }

    /// Searches and then sleeps, until there may be work, and says whether there may. If so, the worker must look, and
    /// see that another comes for any that it leaves. It gives up after its keep-alive, or when `before_sleep` says.
    pub fn wait(
        &self,
        worker: &Arc<Sleeper>,
        idleness: &mut Idleness,
        before_sleep: impl FnOnce() -> Stamp,
        has_work: impl Fn() -> bool,
    ) -> bool {
        if self.counts.load(SeqCst) % SLEEPER < MAX_SEARCHERS {
            self.counts.fetch_add(SEARCHER, SeqCst);
            let has_found_work = spin_until(idleness.first_look, &has_work);
            self.counts.fetch_sub(SEARCHER, SeqCst);
            if has_found_work || has_work() {
                return true;
            }
        }
        let limit = if cfg!(threadworks_loom) { Stamp::NEVER } else { before_sleep() };
        let mut sleepers = self.sleepers.lock();
        sleepers.push_back(Arc::clone(worker));
        self.counts.fetch_add(SLEEPER, SeqCst);
        drop(sleepers);
        fence(SeqCst);
        let has_reason = has_work() || after_spinning(|| self.sleep(worker, idleness, limit));
        self.get_up(worker) || has_reason
    }

    fn sleep(&self, worker: &Sleeper, idleness: &mut Idleness, limit: Stamp) -> bool {
        let since = *idleness.since.get_or_insert_with(Stamp::now);
        while !worker.is_called.load(Acquire) {
            let until = since.plus(self.keep_alive()).max(idleness.stays_until).min(limit);
            if until.has_passed() {
                return false;
            }
            park_until(until);
        }
        true
    }

    /// Takes a sleeper off the counts, and says whether it was called.
    fn get_up(&self, worker: &Arc<Sleeper>) -> bool {
        if !worker.is_called.load(Acquire) {
            let mut sleepers = self.sleepers.lock();
            if let Some(index) = sleepers.iter().position(|sleeper| Arc::ptr_eq(sleeper, worker)) {
                sleepers.remove(index);
                self.counts.fetch_sub(SLEEPER, SeqCst);
                return false;
            }
        }
        worker.is_called.store(false, Relaxed);
        self.counts.fetch_sub(SEARCHER, SeqCst);
        true
    }

    pub fn keep_alive(&self) -> Duration {
        Duration::from_nanos(self.keep_alive.load(Relaxed))
    }

    /// Returns the sleepers to unpark, so that they work out their time again where they lie. Relaxed: a later sleeper
    /// takes the stack's lock before it reads the time, and an earlier one is unparked.
    pub fn set_keep_alive(&self, time: Duration) -> Vec<Parker> {
        let (nanos, former) = (nanos_of(time), self.keep_alive.load(Relaxed));
        if nanos != former {
            self.keep_alive.store(nanos, Relaxed);
        }
        if nanos < former {
            self.sleepers.lock().iter().map(|sleeper| sleeper.parker.clone()).collect()
        } else {
            Vec::new()
        }
    }
}
