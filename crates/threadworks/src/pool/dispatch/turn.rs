//! What a blocked submitter and the [line](super::blocked) share.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::Waker;

use crate::sync::{AtomicBool, Mutex, Waiter};
use crate::task::{Job, RejectReason};

/// How a wait in the blocked line has ended.
pub(in crate::pool) enum Verdict {
    Accepted,
    /// The refusal of a future's task is counted, and the job dropped.
    Refused(RejectReason),
    /// The job is handed back, to be submitted again: the pool or its policy has changed.
    TryAgain(Job),
}

/// One wait. The submitter [finishes](Self::finish) it before letting go, so that the line never drops a waker or a
/// job under the pool's lock.
pub(in crate::pool) struct Turn {
    pub(super) number: u64,
    /// Release and Acquire, so that whoever sees it finds the verdict.
    is_over: AtomicBool,
    mailbox: Mutex<Mailbox>,
}

#[derive(Default)]
struct Mailbox {
    waiter: Option<Waiter>,
    verdict: Option<Verdict>,
}

impl Turn {
    pub(super) fn new(number: u64, waiter: Waiter) -> Self {
        let mailbox = Mutex::new(Mailbox { waiter: Some(waiter), verdict: None });
        Self { number, is_over: AtomicBool::new(false), mailbox }
    }

    pub fn is_over(&self) -> bool {
        self.is_over.load(Acquire)
    }

    /// Has `waker` woken in place of the earlier one. Look at [`is_over`](Self::is_over) afterwards.
    pub fn set_waker(&self, waker: Waker) {
        let former = self.mailbox.lock().waiter.replace(Waiter::Future(waker));
        drop(former);
    }

    /// Takes the verdict, if there is one, and drops the waker.
    pub fn finish(&self) -> Option<Verdict> {
        let Mailbox { waiter: _waiter, verdict } = std::mem::take(&mut *self.mailbox.lock());
        verdict
    }

    /// Returns who is to be woken. A future whose task is accepted is not: the end of the task will wake it.
    pub(super) fn decide(&self, verdict: Verdict) -> Option<Waiter> {
        let mut mailbox = self.mailbox.lock();
        let can_sleep_on = matches!((&verdict, &mailbox.waiter), (Verdict::Accepted, Some(Waiter::Future(_))));
        mailbox.verdict = Some(verdict);
        self.is_over.store(true, Release);
        if can_sleep_on { None } else { mailbox.waiter.take() }
    }

    /// Tells a future that its task is refused. This runs its waker.
    pub fn refuse(&self, reason: RejectReason) {
        if let Some(Waiter::Future(waker)) = self.decide(Verdict::Refused(reason)) {
            waker.wake();
        }
    }
}
