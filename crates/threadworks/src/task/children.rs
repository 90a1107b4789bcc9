//! Passing a request to cancel on to the tasks that the calling task waits for.

use std::sync::Arc;

use super::callback::Callback;
use super::current::{RunningTask, report_to_own_pool};

/// Runs `wait`, and also `cancel_children` if the calling task is asked to cancel before that returns.
///
/// It is an [`on_cancel`](crate::on_cancel) callback that may borrow. So it acts even while this thread waits for room or
/// runs one of the children itself, and the timer thread never drops a child's captures.
#[inline]
pub(crate) fn passing_requests_on<R>(cancel_children: impl FnOnce() + Send, wait: impl FnOnce() -> R) -> R {
    let _listed = RunningTask::with_current(|task| {
        if task.has_request() {
            cancel_children();
            return None;
        }
        // SAFETY: the result is dropped before this function returns or unwinds.
        task.can_be_cancelled().then(|| unsafe { Listed::new(task, Box::new(cancel_children)) })
    });
    wait()
}

/// Once it is dropped, its closure has returned or has been dropped.
struct Listed(Arc<Callback>);

impl Listed {
    /// # Safety
    /// The result is dropped before anything that the closure borrows.
    unsafe fn new<'a>(task: &RunningTask<'_>, closure: Box<dyn FnOnce() + Send + 'a>) -> Self {
        // SAFETY: only the lifetime changes, and the closure is gone when the result has been dropped.
        let closure =
            unsafe { std::mem::transmute::<Box<dyn FnOnce() + Send + 'a>, Box<dyn FnOnce() + Send>>(closure) };
        let listed = Self(Callback::new(closure));
        task.add_callback(&listed.0);
        listed
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.0.finish(report_to_own_pool);
    }
}
