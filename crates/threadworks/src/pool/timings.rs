//! Where a pool's timings are gathered from its workers.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_utils::CachePadded;

use super::status::WorkerStatus;
use crate::stats::{Names, Recorder, Sample, Timings};
use crate::sync::{AtomicBool, Mutex, Stamp};

#[derive(Default)]
pub(super) struct TimingStore {
    /// A copy of the setting, to be read without the lock. Relaxed: a task at the very switch may go either way.
    enabled: AtomicBool,
    pub names: Names,
    /// For tasks that run on no worker of their own.
    guests: CachePadded<Mutex<Recorder>>,
    /// Locked before any recorder.
    collected: Mutex<Timings>,
}

impl TimingStore {
    pub fn new(enabled: bool) -> Self {
        Self { enabled: AtomicBool::new(enabled), ..Self::default() }
    }

    pub fn set_enabled(&self, enabled: bool) {
        self.enabled.store(enabled, Relaxed);
    }

    /// Reads the clock only while timing is on.
    pub fn stamp(&self) -> Stamp {
        if self.enabled.load(Relaxed) { Stamp::about_now() } else { Stamp::UNTIMED }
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
