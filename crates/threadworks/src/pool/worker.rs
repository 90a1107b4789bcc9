//! A worker's life.
//!
//! A worker takes one job at a time. If it took a private batch, one task that blocks would hold up the whole batch.

use std::sync::Arc;
use std::time::Duration;

use super::Shared;
use super::dispatch::{Dispatch, Ended, Metering};
use super::front::{Idleness, Sleeper};
use super::perform::{Performer, perform};
use super::status::WorkerStatus;
use super::worker_states;
use crate::settings::ThreadPriority;
use crate::sync::Stamp;
use crate::task::{Ending, Job, Runner, ThreadRole, Wakeups};

/// How long a worker stays on when its keep-alive has ended and the pool cannot let it go.
const RETIREMENT_DELAY: Duration = Duration::from_millis(10);
/// A worker that never sleeps looks for memory to give back once in this many tasks.
const TASKS_BETWEEN_SETTLING: u64 = 1024;

pub(super) fn live(pool: &Shared, status: &Arc<WorkerStatus>, first_job: Option<Job>) {
    ThreadRole::Worker(pool.config.id).set();
    let is_in_background =
        pool.config.thread_priority == ThreadPriority::Background && pool.threads.move_to_background();
    status.note_os_thread(is_in_background);
    pool.hooks().thread_started();
    let report = |panic| pool.report(panic);
    let runner = Runner { signal: &status.cancel_signal, report: &report };
    let performer = Performer { pool, worker: Some(status), runner };
    let (sleeper, idleness) = (Sleeper::for_this_thread(), Idleness::after(0));
    let mut worker = WorkerThread { pool, status, performer, sleeper, tasks_in_a_row: 0, idleness, orphanings_seen: 0 };
    match first_job {
        Some(mut job) => worker.run(&mut job),
        None => status.set_idle(),
    }
    worker.work();
    pool.front.burst.give_back(&pool.front.queue, &pool.front.keys);
    worker_states::drop_all(|panic| pool.report(panic));
    pool.timings.collect(std::slice::from_ref(status));
    pool.hooks().thread_stopping();
    pool.report_all(pool.threads.join_finished());
    pool.visit(|dispatch| dispatch.roster.worker_gone(status.number));
}

struct WorkerThread<'a> {
    pool: &'a Shared,
    status: &'a WorkerStatus,
    performer: Performer<'a>,
    sleeper: Arc<Sleeper>,
    tasks_in_a_row: u64,
    /// As of when `tasks_in_a_row` last went to zero.
    idleness: Idleness,
    orphanings_seen: u32,
}

impl WorkerThread<'_> {
    fn work(&mut self) {
        let front = &*self.pool.front;
        while !self.status.has_retired() {
            if self.tasks_in_a_row % TASKS_BETWEEN_SETTLING == TASKS_BETWEEN_SETTLING - 1 {
                front.burst.settle(&front.queue, &front.keys);
            }
            if front.orphanings() != self.orphanings_seen {
                self.drop_orphaned_states();
            }
            let mut entry = if front.orders().ask_for_tasks { None } else { front.queue.pop() };
            // An earlier job may have gone to the backlog since, and this one must not start ahead of it.
            if front.orders().ask_for_tasks {
                match self.pool.visit(|dispatch| dispatch.next_for(self.status, entry.take())) {
                    Some((mut job, metering)) => {
                        self.run(&mut job);
                        if metering == Metering::Begun {
                            self.pool.visit(Dispatch::end_metering);
                        }
                    }
                    None if self.status.has_retired() => {}
                    None => self.wait(),
                }
            } else if let Some(entry) = &mut entry {
                if let Some(job) = front.queue.claim(entry) {
                    self.status.begin_task(job);
                    self.run(job);
                }
            } else {
                self.wait();
            }
        }
    }

    #[cold]
    fn drop_orphaned_states(&mut self) {
        self.orphanings_seen = self.pool.front.orphanings();
        // Submitters may have counted on this worker, and a destructor may take long.
        self.pool.front.wake_worker();
        worker_states::drop_orphans(|panic| self.pool.report(panic));
    }

    fn wait(&mut self) {
        let (front, idleness) = (&*self.pool.front, &mut self.idleness);
        if self.tasks_in_a_row > 0 {
            *idleness = Idleness::after(std::mem::take(&mut self.tasks_in_a_row));
        }
        let before_sleep = || front.burst.settle(&front.queue, &front.keys);
        let has_work = || front.has_work() || front.orphanings() != self.orphanings_seen;
        let may_have_work = front.idle.wait(&self.sleeper, idleness, before_sleep, has_work);
        if !may_have_work && idleness.length() >= front.idle.keep_alive() {
            self.pool.visit(|dispatch| dispatch.retire_if_spare(self.status, idleness.length()));
            idleness.stays_until = Stamp::after(RETIREMENT_DELAY);
        }
    }

    fn run(&mut self, job: &mut Job) {
        // Submitters may have counted on this worker for more jobs than the one that it has taken.
        if self.tasks_in_a_row == 0 {
            self.pool.front.wake_worker();
        }
        self.tasks_in_a_row += 1;
        let ended = perform(&self.performer, job);
        self.status.end_task();
        let Some(wakeups) = self.try_finish(ended) else { return self.pool.visit(|dispatch| dispatch.finish(ended)) };
        if !wakeups.is_empty() {
            // First, so that the cell is freed by the thread that takes the result, which has probably allocated it.
            drop(job.take());
            self.pool.hooks().guarded(|| wakeups.wake());
        }
    }

    /// Frees the task's key and its place and resolves its handle, unless that takes the lock.
    #[inline(always)]
    fn try_finish(&self, Ended { ending, task, needs }: Ended<'_>) -> Option<Wakeups> {
        let front = &*self.pool.front;
        if ending != Ending::Completed || needs.are_under_lock() || front.orders().report_endings {
            return None;
        }
        let end = || {
            self.status.while_resolving(|| {
                front.gate.complete(self.status.number);
                task.map_or_else(Wakeups::default, |task| task.end(ending))
            })
        };
        let wakeups = if let Some(key) = needs.key { front.try_release(key, end)? } else { end() };
        if front.orders().report_endings {
            self.pool.visit(|dispatch| dispatch.blocked.by_needs.reconsider(needs));
        } else if needs.key.is_some() {
            front.wake_worker();
        }
        Some(wakeups)
    }
}
