//! One run: a pool of one size under load.

use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use threadworks::PoolHandle;

use super::report::{Ending, Goal};
use super::rig::{POLL, Rig, patience};
use super::tally::{HUNG, Tally, Timetable};
use super::workload::Workload;

/// Tasks offered between two looks at the clock, when the rate is more than the pool can be handed.
const BATCH: u64 = 1024;

/// What the tasks of a run share. Its times count from `started`.
struct Run {
    workload: Arc<dyn Workload>,
    pool: PoolHandle,
    timetable: Timetable,
    started: Instant,
    /// Set when no further task should start.
    closed: AtomicBool,
    tally: Mutex<Tally>,
}

/// Keeps every thread of `pool` busy or, given a goal, offers tasks at its rate.
pub(super) fn run(rig: &Rig, pool: &PoolHandle, timetable: Timetable, goal: Option<Goal>) -> Result<Tally, Ending> {
    let run = Arc::new(Run {
        workload: Arc::clone(&rig.workload),
        pool: pool.clone(),
        timetable,
        started: Instant::now(),
        closed: AtomicBool::new(false),
        tally: Mutex::default(),
    });
    let loaded = match goal {
        Some(goal) => run.offer_at_rate(rig, goal),
        None => run.saturate(rig),
    };
    run.closed.store(true, Ordering::SeqCst);
    loaded?;
    let slowest = run.tally.lock().latency.max() / 4;
    // The window is over, so the run stands even if the test must end before its last tasks do.
    let hung = rig.drain(pool, patience(timetable.task.max(slowest))).unwrap_or(0);
    let mut tally = mem::take(&mut *run.tally.lock());
    if hung > 0 {
        tally.failures.add(HUNG, hung);
    }
    let missing = pool.settings().core_threads.saturating_sub(pool.stats().workers);
    if missing > 0 {
        tally.failures.add("a thread did not start", missing as u64);
    }
    Ok(tally)
}

impl Run {
    fn saturate(self: &Arc<Self>, rig: &Rig) -> Result<(), Ending> {
        for _ in 0..self.pool.settings().core_threads {
            Arc::clone(self).chain();
        }
        rig.wait_until(|| self.started.elapsed() >= self.timetable.load_ends())
    }

    /// Submits a task that submits the next as it ends. A chain per thread keeps the pool full with no thread spent on
    /// feeding it, and each task still passes through the pool's queue.
    fn chain(self: Arc<Self>) {
        let run = Arc::clone(&self);
        // The queue is unbounded, so a refusal means that the run is over, or that no thread started.
        let _ = self.pool.try_execute(move || {
            if run.is_open() {
                run.task(|tally, started, ended| {
                    if ended >= run.timetable.warm_up {
                        tally.latency.record(ended - started);
                    }
                });
                run.chain();
            }
        });
    }

    /// The rate holds whatever the pool does, and latency counts from when a task was due. A pool that stalls cannot
    /// then look good by holding up the tasks that would have shown it.
    fn offer_at_rate(self: &Arc<Self>, rig: &Rig, goal: Goal) -> Result<(), Ending> {
        let due_at = |index: u64| Duration::from_secs_f64(index as f64 / goal.rate);
        let tasks_in = |time: Duration| (time.as_secs_f64() * goal.rate).round() as u64;
        let first = tasks_in(self.timetable.warm_up);
        let measured: Range<u64> = first..first + tasks_in(self.timetable.window);
        self.tally.lock().due = measured.end - measured.start;

        let mut next = 0;
        loop {
            rig.may_go_on()?;
            let now = self.started.elapsed();
            for index in (next..next + BATCH).take_while(|&index| due_at(index) <= now) {
                self.offer(due_at(index), measured.contains(&index).then_some(goal.p99));
                next = index + 1;
            }
            if now >= self.timetable.load_ends() && (next >= measured.end || now >= 2 * self.timetable.load_ends()) {
                break;
            }
            thread::sleep(due_at(next).saturating_sub(self.started.elapsed()).min(POLL));
        }
        // Queued tasks may still be in time. But a backlog that outlasts another whole run has settled the verdict.
        let too_late = self.timetable.load_ends() + goal.p99.min(self.timetable.load_ends());
        rig.wait_until(|| self.pool.stats().queued == 0 || self.started.elapsed() >= too_late)
    }

    /// `limit` is `None` for a task outside the window.
    fn offer(self: &Arc<Self>, due: Duration, limit: Option<Duration>) {
        let run = Arc::clone(self);
        let task = move || {
            if run.is_open() {
                run.task(|tally, _, ended| {
                    if let Some(limit) = limit {
                        tally.latency.record(ended - due);
                        tally.on_time += u64::from(ended - due <= limit);
                    }
                });
            } else if limit.is_some() {
                run.tally.lock().latency.record(run.started.elapsed() - due);
            }
        };
        if self.pool.try_execute(task).is_err() {
            self.tally.lock().refused += 1;
        }
    }

    fn is_open(&self) -> bool {
        !self.closed.load(Ordering::SeqCst)
    }

    /// Runs and counts one task. `on_success` gets the times of its start and its end.
    fn task(&self, on_success: impl FnOnce(&mut Tally, Duration, Duration)) {
        let started = self.started.elapsed();
        let outcome = self.workload.run(None);
        let ended = self.started.elapsed();
        let mut tally = self.tally.lock();
        tally.busy += ended - started;
        match outcome {
            Ok(()) => {
                tally.succeeded += 1;
                tally.credit += self.timetable.credit(ended);
                on_success(&mut tally, started, ended);
            }
            Err(cause) => tally.failures.add(&cause, 1),
        }
    }
}
