//! The thread that samples a pool, asks the controller and carries out its moves.

use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use threadworks::operators::{self, Maker};
use threadworks::{PoolHandle, RunState, Settings};

use super::controller::Controller;
use super::sample::Sample;
use super::{imposed, resize};
use crate::system::{CpuGauge, CpuLoad};

pub(super) const AUTHOR: &str = "auto-sizing";
/// Looks at a pool with work, per sample. An idle pool gets one.
const LOOKS: u32 = 10;

#[derive(Clone, Debug)]
pub(super) struct Options {
    pub bounds: RangeInclusive<usize>,
    pub interval: Duration,
    pub yield_for: Duration,
}

pub(super) struct Driver {
    pool: PoolHandle,
    options: Options,
    /// Those of `options`, unless others are imposed.
    bounds: RangeInclusive<usize>,
    controller: Controller,
    /// The CPU load since the last call.
    read_cpu: Box<dyn FnMut() -> CpuLoad + Send>,
    /// The last change that has been read from the log.
    version: u64,
    /// The core and maximum as of that change.
    limits: (usize, usize),
    resized_by_hand: Option<Instant>,
    yielding: Arc<AtomicBool>,
    /// Closed to stop the thread.
    stop: Receiver<()>,
}

fn limits(settings: &Settings) -> (usize, usize) {
    (settings.core_threads, settings.max_threads)
}

impl Driver {
    pub fn new(pool: PoolHandle, options: Options, yielding: Arc<AtomicBool>, stop: Receiver<()>) -> Self {
        let mut gauge = CpuGauge::new();
        let bounds = imposed::bounds(&pool, &options.bounds);
        let mut driver = Self {
            version: pool.changes_since(0).last().map_or(0, |change| change.version),
            limits: limits(&pool.settings()),
            controller: Controller::new(bounds.clone()),
            bounds,
            read_cpu: Box::new(move || gauge.read()),
            resized_by_hand: None,
            pool,
            options,
            yielding,
            stop,
        };
        driver.confine();
        driver
    }

    fn confine(&mut self) {
        let bounds = self.bounds.clone();
        let reason = format!("keeping within {} to {} threads", bounds.start(), bounds.end());
        self.reconfigure(&reason, |settings| resize::confine(settings, &bounds));
    }

    pub fn run(mut self) {
        let mut looks = LOOKS;
        while let Some(sample) = self.sample(looks) {
            looks = if sample.completed == 0 && sample.peak_busy == 0 { 1 } else { LOOKS };
            if catch_unwind(AssertUnwindSafe(|| self.act_on(sample))).is_err() {
                self.controller = Controller::new(self.bounds.clone());
                tracing::error!(pool = ?self.pool.name(), "the automatic sizer panicked, and starts afresh");
            }
        }
    }

    fn act_on(&mut self, sample: Sample) {
        // The bounds are read first, so that the log has the change of settings that came with new ones.
        let earlier_bounds = std::mem::replace(&mut self.bounds, imposed::bounds(&self.pool, &self.options.bounds));
        self.read_log(None);
        if self.bounds != earlier_bounds {
            self.controller = Controller::new(self.bounds.clone());
            self.resized_by_hand = None;
            self.confine();
        } else if self.must_yield() {
            self.controller = Controller::new(self.bounds.clone());
        } else if let Some(chosen) = self.controller.step(sample) {
            self.reconfigure(&chosen.reason.to_string(), |settings| resize::apply(settings, sample.size, chosen));
            tracing::debug!(pool = ?self.pool.name(), from = sample.size, to = chosen.to, "{}", chosen.reason);
        }
    }

    /// Watches the pool for one interval. `None` means that the sizer or the pool has been stopped.
    fn sample(&mut self, looks: u32) -> Option<Sample> {
        let (started, first, settings) = (Instant::now(), self.pool.stats(), self.pool.settings());
        let (mut backlogged, mut busy, mut peak_busy) = (0_u32, 0, 0);
        for _ in 0..looks {
            let slept = self.stop.recv_timeout(self.options.interval / looks);
            if slept != Err(RecvTimeoutError::Timeout) || self.pool.state() != RunState::Running {
                return None;
            }
            let stats = self.pool.stats();
            // Tasks queued while a thread is free wait for their key, and more threads would not help them.
            let tasks_wait = stats.queued > 0 || stats.blocked > 0;
            backlogged += u32::from(tasks_wait && stats.active >= resize::size(&settings, stats.workers));
            busy += stats.active;
            peak_busy = peak_busy.max(stats.active);
        }
        let last = self.pool.stats();
        Some(Sample {
            elapsed: started.elapsed(),
            size: resize::size(&self.pool.settings(), last.workers),
            completed: last.completed - first.completed,
            saturated: last.saturated - first.saturated,
            backlog: f64::from(backlogged) / f64::from(looks),
            mean_busy: busy as f64 / f64::from(looks),
            peak_busy,
            cpu: (self.read_cpu)(),
        })
    }

    fn reconfigure(&mut self, reason: &str, edit: impl FnOnce(&mut Settings)) {
        let expected = self.limits;
        // A size set by hand since the log was read wins. If the pool refuses the edit, the next sample shows the
        // controller a size that it did not expect, and it starts afresh.
        let outcome = operators::reconfigure(&self.pool, Maker::Sizer, AUTHOR, reason, |settings| {
            if limits(settings) == expected {
                edit(settings);
            }
        });
        self.read_log(Some(reason));
        if let Err(error) = outcome {
            tracing::warn!(pool = ?self.pool.name(), "the pool rejected the automatic sizer's change: {error}");
        }
    }

    /// Catches up with the change log. Any resize but the one just made for `own_reason` was made by hand.
    fn read_log(&mut self, own_reason: Option<&str>) {
        for change in self.pool.changes_since(self.version) {
            let own = operators::maker(&change) == Maker::Sizer && Some(change.reason.as_str()) == own_reason;
            if !own && limits(&change.after) != self.limits {
                self.resized_by_hand = Some(Instant::now());
            }
            (self.version, self.limits) = (change.version, limits(&change.after));
        }
    }

    fn must_yield(&mut self) -> bool {
        let (bounds, yield_for) = (&self.bounds, self.options.yield_for);
        self.resized_by_hand.take_if(|at| {
            let settings = self.pool.settings();
            let mut confined = settings.clone();
            resize::confine(&mut confined, bounds);
            at.elapsed() >= yield_for && confined == settings
        });
        self.yielding.store(self.resized_by_hand.is_some(), Ordering::SeqCst);
        self.resized_by_hand.is_some()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::thread;

    use threadworks::{Growth, Rejection, ThreadPool};

    use super::*;

    /// Overloads a pool with naps until the sizer, which is told that CPU is spare, has `bound` threads at work.
    fn grows_to_its_bound(core: usize, growth: Growth, queue_capacity: usize, rejection: Rejection) {
        let bound = 8;
        let builder = ThreadPool::builder().core_threads(core).max_threads(3).growth(growth).rejection(rejection);
        let pool = builder.queue_capacity(queue_capacity).build().unwrap();
        let options = Options { bounds: 1..=bound, interval: Duration::from_millis(20), yield_for: Duration::MAX };
        let (_stop, stopped) = mpsc::channel();
        let mut driver = Driver::new(pool.handle(), options, Arc::default(), stopped);
        driver.read_cpu = Box::new(|| CpuLoad { cores: 2.0, used: 0.1, spare: 1.9 });
        let driver = thread::spawn(move || driver.run());

        let deadline = Instant::now() + Duration::from_secs(60);
        while pool.stats().active < bound {
            assert!(Instant::now() < deadline, "{:#?}", pool.changes_since(0));
            while pool.stats().queued < 100 && pool.stats().active < bound {
                if pool.execute(|| thread::sleep(Duration::from_millis(10))).is_err() {
                    break;
                }
            }
            thread::sleep(Duration::from_millis(1));
        }
        pool.shutdown_now();
        driver.join().unwrap();
        let changes = pool.changes_since(0);
        assert!(
            changes.iter().any(|change| change.author == AUTHOR && change.reason.starts_with("tasks wait")),
            "{changes:#?}"
        );
        assert!(changes.iter().all(|change| change.after.max_threads <= bound));
        assert_eq!(pool.settings().queue_capacity, queue_capacity);
    }

    #[test]
    fn tasks_behind_stuck_workers_are_run_by_new_ones() {
        let pool = ThreadPool::builder().threads(2).build().unwrap();
        for _ in 0..2 {
            pool.execute(|| threadworks::sleep(Duration::MAX).unwrap_or(())).unwrap();
        }
        let (done, ended) = mpsc::channel();
        for _ in 0..100 {
            let done = done.clone();
            pool.execute(move || done.send(()).unwrap()).unwrap();
        }
        let options = Options { bounds: 2..=64, interval: Duration::from_millis(20), yield_for: Duration::MAX };
        let (_stop, stopped) = mpsc::channel();
        let mut driver = Driver::new(pool.handle(), options, Arc::default(), stopped);
        driver.read_cpu = Box::new(|| CpuLoad { cores: 2.0, used: 0.0, spare: 2.0 });
        let driver = thread::spawn(move || driver.run());
        (0..100).for_each(|_| ended.recv_timeout(Duration::from_secs(60)).unwrap());
        pool.shutdown_now();
        driver.join().unwrap();
        assert_eq!(pool.changes_since(0)[0].reason, "tasks wait, and none has ended for a while");
    }

    #[test]
    fn a_submitter_that_waits_for_room_is_a_backlog() {
        let pool = ThreadPool::builder().threads(1).queue_capacity(0).rejection(Rejection::Block).build().unwrap();
        pool.execute(|| threadworks::sleep(Duration::MAX).unwrap_or(())).unwrap();
        let options = Options { bounds: 1..=4, interval: Duration::from_millis(20), yield_for: Duration::MAX };
        let (_stop, stopped) = mpsc::channel();
        let mut driver = Driver::new(pool.handle(), options, Arc::default(), stopped);
        let deadline = Instant::now() + Duration::from_secs(60);
        let saw_backlog = thread::scope(|scope| {
            scope.spawn(|| pool.execute(|| {}).is_ok());
            let mut samples = std::iter::from_fn(|| driver.sample(2)).take_while(|_| Instant::now() < deadline);
            let saw_backlog = samples.any(|sample| sample.backlog == 1.0);
            pool.shutdown_now();
            saw_backlog
        });
        assert!(saw_backlog);
    }

    #[test]
    fn every_kind_of_overloaded_pool_grows() {
        thread::scope(|scope| {
            for growth in [Growth::QueueFirst, Growth::ThreadsFirst] {
                for (core, queue_capacity) in [(0, 0), (1, 4), (1, usize::MAX), (3, 4)] {
                    for rejection in [Rejection::Abort, Rejection::Block] {
                        scope.spawn(move || grows_to_its_bound(core, growth, queue_capacity, rejection));
                    }
                }
            }
        });
    }
}
