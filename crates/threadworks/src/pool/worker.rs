//! A worker's life.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::Shared;
use super::dispatch::{Dispatch, Ended, Next};
use super::front::{Idleness, Sleeper, Wake};
use super::perform::{Performer, perform};
use super::status::WorkerStatus;
use super::worker_states;
use crate::sync::{Stamp, fence};
use crate::task::{Ending, Job, Runner, ThreadRole};

/// How long a worker stays on when its keep-alive has ended and the pool cannot let it go.
const RETIREMENT_DELAY: Duration = Duration::from_millis(10);

pub(super) fn live(pool: &Shared, status: &Arc<WorkerStatus>, first_job: Option<Job>) {
    ThreadRole::Worker(pool.config.id).set();
    status.note_os_thread();
    pool.hooks().thread_started();
    match first_job {
        Some(job) => run(pool, status, job),
        None => status.set_idle(),
    }
    work(pool, status);
    worker_states::drop_all(|panic| pool.report(panic));
    pool.timings.collect(std::slice::from_ref(status));
    pool.hooks().thread_stopping();
    pool.report_all(pool.threads.join_finished());
    pool.visit(|dispatch| dispatch.worker_gone(status.number));
}

fn work(pool: &Shared, status: &WorkerStatus) {
    let (front, sleeper) = (&*pool.front, Sleeper::for_this_thread());
    let mut idleness = None;
    loop {
        match next(pool, status) {
            Next::Run(job) => {
                // Submitters may have counted on this worker for more jobs than the one that it has taken.
                if idleness.take().is_some() {
                    front.wake_worker();
                }
                run(pool, status, job);
            }
            Next::Wait => {
                let idleness = idleness.get_or_insert(Idleness::BEGUN);
                if front.idle.wait(&sleeper, idleness, || front.has_work()) == Wake::KeepAliveEnded {
                    if pool.visit(|dispatch| dispatch.retire_if_spare(status, idleness.length())) {
                        return;
                    }
                    idleness.stays_until = Stamp::after(RETIREMENT_DELAY);
                }
            }
            Next::Exit => return,
        }
    }
}

fn next(pool: &Shared, status: &WorkerStatus) -> Next {
    let front = &*pool.front;
    let mut entry = None;
    while !front.orders().ask_for_tasks {
        entry = front.queue.pop();
        // If an earlier job has gone to the backlog meanwhile, this one must not start ahead of it.
        if front.orders().ask_for_tasks {
            break;
        }
        let Some(entry) = entry.take() else { return Next::Wait };
        if let Some(job) = front.queue.claim(entry) {
            status.begin_task(&job);
            return Next::Run(job);
        }
    }
    pool.visit(|dispatch| dispatch.next_for(status, entry))
}

fn run(pool: &Shared, status: &WorkerStatus, job: Job) {
    let report = |panic| pool.report(panic);
    let runner = Runner { own_signal: Some(&status.cancel_signal), guest_signal: None, report: &report };
    let ended = perform(&Performer { pool, worker: Some(status), runner }, job);
    status.end_task();
    if !try_finish(pool, status, &ended) {
        pool.visit(|dispatch: &mut Dispatch| dispatch.finish(&ended));
    }
}

/// Frees the task's key and its place and resolves its handle, unless that takes the lock. Says whether it did.
fn try_finish(pool: &Shared, status: &WorkerStatus, Ended { ending, cell, needs }: &Ended) -> bool {
    let front = &*pool.front;
    let is_ordinary = *ending == Ending::Completed && needs.group.is_none() && !front.orders().report_endings;
    if !is_ordinary || !needs.key.is_none_or(|key| front.try_release(key)) {
        return false;
    }
    let wakeups = status.while_resolving(|| {
        front.gate.complete(status.number);
        cell.as_ref().map(|cell| cell.header().end(*ending))
    });
    fence(SeqCst);
    if front.orders().report_endings {
        pool.visit(|dispatch| dispatch.reconsider_waiters(*needs));
    } else if needs.key.is_some() {
        front.wake_worker();
    }
    if let Some(wakeups) = wakeups {
        pool.hooks().guarded(|| wakeups.wake());
    }
    true
}
