//! The timer thread, which starts with the first task that has a due time or a deadline.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::Shared;
use super::dispatch::{Booking, Dispatch, TimerStep};
use super::seat::thread_name;
use crate::queue::Prospect;
use crate::sync::{AtomicBool, JoinHandle, Mutex, Parker, Stamp, park_until, thread};
use crate::task::{Body, Ending, Home, Job, Refusal, RejectReason, Tracked};

#[derive(Default)]
pub(super) struct TimerThread {
    /// Release and Acquire: whoever sees it set may count on the thread being counted.
    started: AtomicBool,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl TimerThread {
    pub fn take(&self) -> Option<JoinHandle<()>> {
        self.thread.lock().take()
    }
}

impl Shared {
    /// Starts the timer thread unless it runs, or the pool is shut down and will refuse the task anyway.
    pub(super) fn need_timer(self: &Arc<Self>) -> Result<(), Refusal> {
        if self.timer.started.load(Acquire) {
            return Ok(());
        }
        self.start_timer().map_err(|cause| {
            self.with(|dispatch| {
                dispatch.count_rejected();
                dispatch.thread_gone(None);
            });
            self.refusal(RejectReason::SpawnFailed, Some(cause))
        })
    }

    fn start_timer(self: &Arc<Self>) -> io::Result<()> {
        let mut slot = self.timer.thread.lock();
        if !self.timer.started.load(Acquire) && self.with(Dispatch::timer_starting) {
            let pool = Arc::clone(self);
            let builder = thread::Builder::new().name(thread_name(&self.fixed().name, "timer"));
            *slot = Some(builder.spawn(move || pool.keep_time())?);
            self.timer.started.store(true, Release);
        }
        Ok(())
    }

    fn keep_time(self: Arc<Self>) {
        Home::Staff(self.fixed().id).set();
        let parker = Parker::current();
        loop {
            let now = Stamp::now();
            match self.with(|dispatch| dispatch.timer_step(&parker, now)) {
                TimerStep::Sleep(until) => park_until(until),
                TimerStep::Expire(job) => self.end_unstarted(job, Ending::Expired),
                TimerStep::Launch(reservation, place) => {
                    if self.launch(reservation, |dispatch| dispatch.hand_over_due(place)).is_err() {
                        self.with(|dispatch| dispatch.queue_due(place, Prospect::Waits));
                    }
                }
                TimerStep::Again => {}
                TimerStep::Exit => return self.with(|dispatch| dispatch.thread_gone(None)),
            }
        }
    }

    /// Takes a job, to be admitted at `due`.
    pub(crate) fn book(self: &Arc<Self>, cell: Arc<dyn Tracked>, due: Stamp, booking: Booking) -> Result<(), Refusal> {
        self.need_timer()?;
        let mut job = Job { body: Body::Tracked(cell), label: None, queued_at: due };
        self.capture_context(&mut job);
        // A refused job is dropped here, after the visit.
        let job = &mut Some(job);
        self.with(|dispatch| dispatch.schedule(job, due, booking)).map_err(|reason| self.refusal(reason, None))
    }

    /// A refusal that the dispatch had no part in.
    pub(crate) fn refuse(&self, reason: RejectReason) -> Refusal {
        self.with(Dispatch::count_rejected);
        self.refusal(reason, None)
    }
}
