//! When a pool reads the clock for its tasks, and where its timings are gathered from its workers.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;

use super::status::WorkerStatus;
use crate::stats::{Names, Recorder, Sample, Timings};
use crate::sync::{AtomicBool, AtomicStamp, Mutex, Stamp};

#[derive(Default)]
pub(super) struct TimingStore {
    /// A copy of the setting, to be read without the lock. Relaxed: a task at the very switch may go either way.
    enabled: AtomicBool,
    /// The pool's hooks are told how long each task waited, whatever the setting.
    has_task_hooks: bool,
    /// `NEVER` until a caller of `run` has given up on a queue. Relaxed: a task that misses it is only not timed.
    callers_timed_since: AtomicStamp,
    pub names: Names,
    /// For tasks that run on no worker of their own.
    guests: CachePadded<Mutex<Recorder>>,
    /// Locked before any recorder.
    collected: Mutex<Timings>,
}

impl TimingStore {
    pub fn new(enabled: bool, has_task_hooks: bool) -> Self {
        Self { enabled: AtomicBool::new(enabled), has_task_hooks, ..Self::default() }
    }

    pub fn is_enabled(&self) -> bool {
        self.enabled.load(Relaxed)
    }

    pub fn set_enabled(&self, enabled: bool) {
        self.enabled.store(enabled, Relaxed);
    }

    /// Reads the clock only while timing is on, or for the hooks.
    pub fn stamp(&self) -> Stamp {
        if self.is_enabled() || self.has_task_hooks { Stamp::about_now() } else { Stamp::UNTIMED }
    }

    /// As `stamp`, for the start of a task, which shedding also needs.
    pub fn start_stamp(&self) -> Stamp {
        if self.callers_timed_since() == Stamp::NEVER { self.stamp() } else { Stamp::about_now() }
    }

    #[inline]
    pub fn callers_timed_since(&self) -> Stamp {
        self.callers_timed_since.load(Relaxed)
    }

    pub fn time_callers(&self) {
        if self.callers_timed_since() == Stamp::NEVER {
            self.callers_timed_since.bring_forward(Stamp::now(), Relaxed);
        }
    }

    pub fn record_for_guest(&self, name: Option<&str>, sample: Sample) {
        self.guests.lock().record(name, sample, &self.names);
    }

    /// Moves what these workers and all guests have recorded into the total.
    pub fn collect(&self, workers: &[Arc<WorkerStatus>]) {
        let mut total = self.collected.lock();
        let of_guests = std::mem::take(&mut *self.guests.lock());
        let of_workers = workers.iter().map(|worker| std::mem::take(&mut worker.record.lock().recorder));
        for recorder in of_workers.chain([of_guests]) {
            recorder.add_to(&mut total, &self.names);
        }
    }

    pub fn total(&self) -> Timings {
        self.collected.lock().clone()
    }
}
