//! Running tasks' timeouts, which a task keeps in its own thread's [`CancelSignal`].
//!
//! The timer thread scans the signals at the *alarm*, which no timeout is earlier than. A task stores its timeout and
//! then reads the alarm; the timer clears the alarm and then reads the timeouts. Each has a fence in between, so the
//! task moves the alarm or the timer sees the task. Beyond that, the alarm is Relaxed.
//!
//! The alarm stays when its task ends. So tasks that all have the same timeout move it once in that time.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::sync::{AtomicStamp, Mutex, Parker, Stamp, fence};
use crate::task::{CancelSignal, Header, Notices, Timeout, Wakeups};

#[derive(Default)]
pub(in crate::pool) struct Timeouts {
    alarm: AtomicStamp,
    timer: Mutex<Option<Parker>>,
}

impl Timeouts {
    /// The calling thread will scan from now on.
    pub fn attach_timer(&self) {
        *self.timer.lock() = Some(Parker::current());
    }

    pub fn alarm(&self) -> Stamp {
        self.alarm.load(Relaxed)
    }

    /// Runs `code`, the task of the thread that has `signal`, with a timeout.
    #[inline(always)]
    pub fn run<R>(&self, signal: &CancelSignal, at: Stamp, task: Option<&Header>, code: impl FnOnce() -> R) -> R {
        signal.with_timeout(at, task, || {
            self.ring_by(at);
            code()
        })
    }

    /// Has the timer scan by `at`, which the calling thread has just stored as its task's timeout.
    pub fn ring_by(&self, at: Stamp) {
        fence(SeqCst);
        if at < self.alarm() && self.alarm.bring_forward(at, Relaxed) {
            let timer = self.timer.lock().clone();
            if let Some(timer) = timer {
                timer.unpark();
            }
        }
    }

    /// If it is time, times out the tasks that are overdue. It returns those who are to be told of each.
    pub fn scan<'a>(&self, now: Stamp, signals: impl Iterator<Item = &'a CancelSignal>) -> Vec<(Wakeups, Notices)> {
        let mut fired = Vec::new();
        if self.alarm() <= now {
            self.alarm.store(Stamp::NEVER, Relaxed);
            fence(SeqCst);
            for signal in signals {
                match signal.check_timeout(now) {
                    Timeout::NotBefore(at) => _ = self.alarm.bring_forward(at, Relaxed),
                    Timeout::Fired(wakeups, notices) => fired.push((wakeups, notices)),
                }
            }
        }
        fired
    }
}
