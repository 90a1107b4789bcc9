//! A worker's life.

use std::sync::Arc;
use std::time::Duration;

use super::Shared;
use super::dispatch::{Next, Shift};
use super::seat::Seat;
use crate::stats::WorkerState;
use crate::sync::{JoinHandle, Parker, Spinner, Stamp, park_until};
use crate::task::{Home, Job, Panic};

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
            ended: None,
            spinner: Spinner::new(),
            idle_for: Duration::ZERO,
            woke_at: Stamp::now(),
        });
        self.collect_timings(&[Arc::clone(&seat)]);
        self.hooks().thread_stopping();
        self.join_all(self.with(|dispatch| dispatch.pass_on_joining(Some(thread))));
        self.with(|dispatch| dispatch.thread_gone(Some(seat.number)));
    }

    fn work(&self, mut shift: Shift) {
        let mut clock = Stamp::UNTIMED;
        loop {
            match shift.last {
                Next::Run => {
                    shift.ended = shift.job.take().map(|job| self.perform(job, Some(&shift.seat), &mut clock));
                    shift.idle_for = Duration::ZERO;
                }
                Next::Search => _ = Spinner::spin(|| self.fixed().bell.has_rung()),
                Next::Sleep(limit) => sleep(&mut shift, limit),
                Next::Return => {}
                Next::Exit => return,
            }
            shift.last = self.with(|dispatch| {
                let next = dispatch.visit(&mut shift);
                if next != Next::Run || dispatch.has_chores() {
                    clock = Stamp::UNTIMED;
                }
                if next == Next::Exit {
                    // Before the chores: a thread that is off the count must not take up a task by joining it.
                    Home::Staff(self.fixed().id).set();
                }
                next
            });
            shift.ended = None;
        }
    }

    pub(super) fn join_all(&self, threads: Vec<JoinHandle<()>>) {
        threads.into_iter().for_each(|thread| self.report_thread(thread.join()));
    }

    /// A thread ends in a panic only if the factory's own code around `Worker::run` did.
    pub(super) fn report_thread(&self, ending: std::thread::Result<()>) {
        ending.unwrap_or_else(|payload| self.hooks().report(Panic::new(payload)));
    }
}

fn sleep(shift: &mut Shift, limit: Duration) {
    let parked_at = Stamp::now();
    park_until(parked_at.plus(limit));
    shift.woke_at = Stamp::now();
    shift.idle_for += shift.woke_at.since(parked_at);
    shift.spinner.waited(shift.idle_for);
}
