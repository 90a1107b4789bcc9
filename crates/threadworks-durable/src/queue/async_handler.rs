//! Running a handler's future on a worker of the pool, inside a tokio runtime.
//!
//! The worker polls the future, and the runtime drives its timers and sockets. So the handler cannot go on if the
//! runtime has ended, or is blocked by the very shutdown that waits for the handler. In both cases the future is
//! dropped, and its job goes back to the store.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::handler::IsEnding;
use super::shared::Shared;
use super::verdict::HandlerError;

/// During a shutdown, a runtime that has run no task for this long is taken to be blocked.
const BLOCKED_AFTER: Duration = Duration::from_secs(1);

struct Wakeup(SyncSender<()>);

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        // If this fails, the worker has been woken already or waits no more.
        let _ = self.0.try_send(());
    }
}

/// Runs a handler. Gives `None` if it was broken off, by a request to cancel or by what became of the runtime.
pub(super) fn run<F: Future<Output = Result<(), HandlerError>>>(
    runtime: &Handle,
    start: impl FnOnce() -> F,
    is_ending: IsEnding<'_>,
) -> Option<F::Output> {
    let _context = runtime.enter();
    match catch_unwind(AssertUnwindSafe(|| drive(runtime, start, is_ending))) {
        // A runtime that ends drops its tasks in any order, so one that the handler needs may be gone before the queue
        // has been stopped.
        Ok(Some(Err(_))) | Err(_) if has_ended(runtime) => None,
        Ok(output) => output,
        Err(panic) => resume_unwind(panic),
    }
}

/// A runtime that has begun to end cancels each new task at once.
fn has_ended(runtime: &Handle) -> bool {
    matches!(pin!(runtime.spawn(async {})).poll(&mut Context::from_waker(Waker::noop())), Poll::Ready(Err(_)))
}

fn drive<F: Future>(runtime: &Handle, start: impl FnOnce() -> F, is_ending: IsEnding<'_>) -> Option<F::Output> {
    let (wakeup, woken) = mpsc::sync_channel(1);
    let (waker, mut future) = (Waker::from(Arc::new(Wakeup(wakeup))), pin!(start()));
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(output);
        }
        // Only while it waits: a handler whose callback has run counts as having seen the request, and one that
        // finishes in this poll has not.
        let own_waker = waker.clone();
        let guard = threadworks::on_cancel(move || own_waker.wake());
        let mut probe: Option<JoinHandle<()>> = None;
        while woken.recv_timeout(BLOCKED_AFTER).is_err() {
            if probe.is_some_and(|probe| !probe.is_finished()) {
                tracing::warn!(
                    "a job is put back, since a shutdown blocks its runtime: await `shutdown_async` instead"
                );
                return None;
            }
            probe = is_ending().then(|| runtime.spawn(async {}));
        }
        drop(guard);
        if threadworks::is_cancelled() {
            return None;
        }
    }
}

/// Stops the queue when the runtime ends, or every job would fail in it. The watch is over once `handler_is_gone`.
pub(super) fn watch_runtime(runtime: &Handle, shared: &Arc<Shared>, handler_is_gone: oneshot::Receiver<()>) {
    let stopper = StopOnDrop(Arc::downgrade(shared));
    runtime.spawn(async move {
        let _stopper = stopper;
        let _ = handler_is_gone.await;
    });
}

struct StopOnDrop(Weak<Shared>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        let Some(shared) = self.0.upgrade() else { return };
        let was_open = shared.stop();
        shared.tasks.cancel_all();
        if was_open {
            tracing::warn!(
                pool = shared.pool.name(),
                "a queue has stopped, since the runtime that started it has ended"
            );
        }
    }
}
