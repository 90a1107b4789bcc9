//! Requests to cancel a running task that do not come through its handle.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::callback::Callback;
use super::listeners::Listeners;
use super::{Header, Notices, Wakeups};
use crate::sync::{AtomicPtr, AtomicStamp, AtomicU64, Mutex, Parker, Stamp, unlist_this_thread};

/// Asks a thread's current task to cancel. Each worker has one, and so has each guest that runs a task.
///
/// The thread numbers its tasks, and a request names the task that it is for. So it never reaches a later task, and
/// the thread takes no lock between tasks. Stores are Release and loads Acquire: a task that sees a request also sees
/// why, and whoever sees a task's number or timeout sees that the task before it has ended.
///
/// A listener lists itself before it looks for a request, and a request is made with the list locked. So a listener is
/// either found or sees the request.
///
/// A task's timeout is cleared once: by its own thread as the task returns, or by the timer, with the record locked. A
/// thread that finds it cleared locks the record before it goes on. So while the timer holds that lock, the task is
/// still the current one and its header lives.
#[derive(Default)]
pub(crate) struct CancelSignal {
    /// The number of the current task, which is how many have ended.
    task: AtomicU64,
    /// The tasks with lower numbers have been asked to cancel.
    cancelled_below: AtomicU64,
    /// When the current task times out.
    timeout: AtomicStamp,
    /// The header of the task that has that timeout, or null if it has no handle. Relaxed: the timeout publishes it.
    timed_task: AtomicPtr<Header>,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    listeners: Listeners,
    /// The task that the listed callbacks belong to.
    listening_task: u64,
}

/// What the timer thread finds in a [`CancelSignal`].
pub(crate) enum Timeout {
    /// Nothing is to be done before this time.
    NotBefore(Stamp),
    /// The task's handle has just been resolved, and the task asked to cancel.
    Fired(Wakeups, Notices),
}

impl CancelSignal {
    pub fn task(&self) -> u64 {
        self.task.load(Acquire)
    }

    /// The thread's current task has ended. Relaxed: only this thread writes the number.
    pub fn end_task(&self) {
        self.task.store(self.task.load(Relaxed) + 1, Release);
    }

    pub fn is_raised(&self) -> bool {
        self.task() < self.cancelled_below.load(Acquire)
    }

    /// Asks the task with this number to cancel, if it is still the current one.
    pub fn raise(&self, task: u64) -> Notices {
        self.raise_below(task + 1, &mut self.record.lock())
    }

    /// Asks the current task to cancel, and every later one.
    pub fn raise_for_good(&self) -> Notices {
        self.raise_below(u64::MAX, &mut self.record.lock())
    }

    fn raise_below(&self, bound: u64, record: &mut Record) -> Notices {
        let current = self.task();
        if current >= bound {
            return Notices::default();
        }
        let notices = record.listeners_of(current).notices();
        self.cancelled_below.fetch_max(bound, Release);
        notices
    }

    /// Runs `code`, the current task, with a timeout. Only the thread whose signal this is may call it.
    #[inline(always)]
    pub fn with_timeout<R>(&self, at: Stamp, task: Option<&Header>, code: impl FnOnce() -> R) -> R {
        struct Disarm<'a>(&'a CancelSignal);
        impl Drop for Disarm<'_> {
            fn drop(&mut self) {
                if !self.0.timeout.clear(AcqRel) {
                    drop(self.0.record.lock());
                }
            }
        }
        self.timed_task.store(task.map_or(ptr::null(), ptr::from_ref).cast_mut(), Relaxed);
        self.timeout.store(at, Release);
        let _disarm = Disarm(self);
        code()
    }

    /// Moves the current task's timeout to `at`, and says whether it has one that is later. A timeout that has been
    /// cleared stays so.
    pub(super) fn bring_timeout_forward(&self, at: Stamp) -> bool {
        let current = self.timeout.load(Acquire);
        at < current && current != Stamp::NEVER && self.timeout.replace_if(current, at, AcqRel)
    }

    /// If the current task's time is up, resolves its handle and then asks it to cancel. In that order, a task that
    /// the request cuts short cannot give its value.
    pub fn check_timeout(&self, now: Stamp) -> Timeout {
        let at = self.timeout.load(Acquire);
        if at > now {
            return Timeout::NotBefore(at);
        }
        let mut record = self.record.lock();
        // A task that has begun since then, or has moved its timeout, sees to the alarm itself.
        if !self.timeout.replace_if(at, Stamp::NEVER, AcqRel) {
            return Timeout::NotBefore(Stamp::NEVER);
        }
        // SAFETY: this call cleared the timeout, so `with_timeout` borrows the header until the record is unlocked.
        let task = unsafe { self.timed_task.load(Relaxed).as_ref() };
        match task.map_or(Some(Wakeups::default()), Header::time_out) {
            Some(wakeups) => Timeout::Fired(wakeups, self.raise_below(self.task() + 1, &mut record)),
            None => Timeout::NotBefore(Stamp::NEVER),
        }
    }

    pub(super) fn add_callback(&self, callback: &Arc<Callback>) {
        self.record.lock().listeners_of(self.task()).add_callback(callback);
    }

    /// Runs `wait` with this thread listed to be unparked by a request.
    pub(super) fn listening<R>(&self, wait: impl FnOnce() -> R) -> R {
        self.record.lock().listeners.threads.push(Parker::current());
        let result = wait();
        unlist_this_thread(&mut self.record.lock().listeners.threads);
        result
    }
}

impl Record {
    /// The listeners, without the callbacks of guards that an earlier task has leaked.
    fn listeners_of(&mut self, task: u64) -> &mut Listeners {
        if std::mem::replace(&mut self.listening_task, task) != task {
            self.listeners.forget_callbacks();
        }
        &mut self.listeners
    }
}
