//! A worker's life.

use std::sync::Arc;
use std::time::Duration;

use super::Shared;
use super::dispatch::{Dispatch, Ended, Next, Shift};
use super::seat::Seat;
use crate::stats::WorkerState;
use crate::sync::{JoinHandle, MutexGuard, Parker, Spinner, Stamp, park_until};
use crate::task::{Body, Ending, Frame, Home, Job, Panic, catch};

impl Shared {
    pub(super) fn live(&self, seat: Arc<Seat>, first: Option<Job>, thread: JoinHandle<()>) {
        Home::Worker(self.fixed().id).set();
        seat.note_os_thread();
        self.hooks().thread_started();
        seat.set_state(if first.is_some() { WorkerState::Running } else { WorkerState::Idle });
        self.work(Shift {
            seat: Arc::clone(&seat),
            parker: Parker::current(),
            last: if first.is_some() { Next::Run } else { Next::Return },
            job: first,
            ended: Ended::blank(),
            spinner: Spinner::new(),
            idle_for: Duration::ZERO,
            woke_at: Stamp::now(),
            sleep_limit: Duration::ZERO,
        });
        self.collect_timings(&[Arc::clone(&seat)]);
        self.hooks().thread_stopping();
        self.join_all(self.with(|dispatch| dispatch.pass_on_joining(Some(thread))));
        self.with(|dispatch| dispatch.thread_gone(Some(seat.number)));
    }

    fn work(&self, mut shift: Shift) {
        let mut clock = Stamp::UNTIMED;
        loop {
            let mut locked = None;
            match shift.last {
                Next::Run if self.is_plain(&shift.job) => locked = self.run_plain_jobs(&mut shift, &mut clock),
                Next::Run => self.perform(&mut shift.job, Some(&shift.seat), &mut clock, &mut shift.ended),
                Next::Search => _ = Spinner::spin(|| self.fixed().bell.has_rung()),
                Next::Sleep => sleep(&mut shift),
                Next::Return => {}
                Next::Exit => return,
            }
            let mut dispatch = locked.unwrap_or_else(|| self.dispatch.0.lock_busy());
            shift.last = dispatch.visit(&mut shift);
            if shift.last != Next::Run || dispatch.has_chores() {
                clock = Stamp::UNTIMED;
            }
            if shift.last == Next::Exit {
                // Before the chores: a thread that is off the count must not take up a task by joining it.
                Home::Staff(self.fixed().id).set();
            }
            self.unlock(dispatch);
            shift.ended.cell = None;
        }
    }

    #[inline]
    fn is_plain(&self, job: &Option<Job>) -> bool {
        job.as_ref().is_some_and(Job::is_plain) && !self.hooks().surround_tasks() && !self.is_timing()
    }

    /// `perform` and `visit`, cut down to what a stream of `execute` calls needs, which halves the worker's share of
    /// their cost. It returns with a task to report, and with the lock if it has that.
    #[inline(never)]
    fn run_plain_jobs(&self, shift: &mut Shift, clock: &mut Stamp) -> Option<MutexGuard<'_, Dispatch>> {
        (*clock, shift.ended) = (Stamp::UNTIMED, Ended::blank());
        shift.seat.start_untimed();
        Frame { task: None, host: Some(self) }.enter(|| {
            loop {
                let Some(Job { body: Body::Bare(closure), .. }) = &mut shift.job else { unreachable!("a plain job") };
                let result = catch(|| closure.call());
                // Nothing is left in it to drop.
                std::mem::forget(shift.job.take());
                if let Err(panic) = result {
                    self.hooks().report(panic);
                    shift.ended.ending = Ending::Panicked;
                    return None;
                }
                let mut dispatch = self.dispatch.0.lock_busy();
                if self.is_timing() || !dispatch.relay(shift) {
                    return Some(dispatch);
                }
                self.unlock(dispatch);
            }
        })
    }

    pub(super) fn join_all(&self, threads: Vec<JoinHandle<()>>) {
        threads.into_iter().for_each(|thread| self.report_thread(thread.join()));
    }

    /// A thread ends in a panic only if the factory's own code around `Worker::run` did.
    pub(super) fn report_thread(&self, ending: std::thread::Result<()>) {
        ending.unwrap_or_else(|payload| self.hooks().report(Panic::new(payload)));
    }
}

fn sleep(shift: &mut Shift) {
    let parked_at = Stamp::now();
    park_until(parked_at.plus(shift.sleep_limit));
    shift.woke_at = Stamp::now();
    shift.idle_for += shift.woke_at.since(parked_at);
    shift.spinner.waited(shift.idle_for);
}
