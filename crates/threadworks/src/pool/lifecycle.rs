//! Shutting down, and waiting for the pool.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use super::dispatch::{Ended, Event, Watch};
use super::{PoolHandle, RunState, Shared};
use crate::sync::{Stamp, Waiter, park_until};
use crate::task::{Body, Custody, Ending, Task};

impl Shared {
    /// Returns the tasks taken from the queue, and how many were running at that moment.
    pub(super) fn close(self: &Arc<Self>, to: RunState) -> (Vec<Task>, usize) {
        let (running, given_up) = self.with(|dispatch| (dispatch.still_running(), dispatch.close(to)));
        let Some((queued, scheduled)) = given_up else { return (Vec::new(), running) };
        if to == RunState::Stop {
            self.naps.interrupt();
        }
        let (returned, borrowed): (Vec<_>, Vec<_>) =
            queued.into_iter().partition(|job| job.custody() == Custody::Holder);
        let mut ended: Vec<_> =
            borrowed.into_iter().chain(scheduled).map(|job| self.dispose(job, Ending::Shutdown)).collect();
        ended.extend(returned.iter().map(|job| {
            let cell = if let Body::Tracked(cell) = &job.body { Some(Arc::clone(cell)) } else { None };
            Ended { ending: Ending::Shutdown, cell, key: None }
        }));
        self.with(|dispatch| dispatch.dismiss_guest(&ended));
        (returned.into_iter().map(|job| Task::from_parts(Some(job), Some(self.host()))).collect(), running)
    }

    fn wait_for(&self, event: Event, deadline: Stamp) -> bool {
        let mut watch = Watch::new(event);
        loop {
            let waiter = Waiter::this_thread();
            if self.with(|dispatch| dispatch.watch(&mut watch, waiter)) {
                return true;
            }
            if deadline.has_passed() {
                return self.with(|dispatch| dispatch.unwatch(&mut watch));
            }
            park_until(deadline);
        }
    }
}

impl PoolHandle {
    /// Where the pool is in its life. Takes no lock.
    pub fn state(&self) -> RunState {
        self.shared.state()
    }

    /// Waits for a moment at which no task is running or queued. Scheduled tasks that are not yet due do not count.
    ///
    /// # Panics
    /// Inside one of this pool's tasks or hooks, or on one of its threads, where it would wait for itself.
    pub fn wait_idle(&self) {
        assert!(
            !self.shared.is_inside(),
            "wait_idle was called from inside pool {:?}, where it would wait for itself for ever",
            self.name()
        );
        self.shared.wait_for(Event::Idle, Stamp::NEVER);
    }

    /// Refuses new tasks and lets running and queued ones finish, without waiting for them.
    ///
    /// Blocked submitters are refused, and scheduled tasks that are not yet due end as `Shutdown`.
    pub fn shutdown(&self) {
        self.shared.close(RunState::Shutdown);
    }

    /// As [`shutdown`](Self::shutdown), but also asks running tasks to cancel and takes the queued ones out.
    ///
    /// Those are returned in the order in which they would have started, tasks that waited for a key last. They can
    /// still be run, but their handles already say `Shutdown`. Tasks of a scope are dropped instead.
    pub fn shutdown_now(&self) -> Vec<Task> {
        self.shared.close(RunState::Stop).0
    }

    /// Waits at most `timeout` for the pool to terminate after a shutdown, and says whether it has.
    ///
    /// After `true`, `on_terminated` has returned and every thread that the pool ever started has exited, thread-local
    /// destructors included; a slow one may overrun the timeout. Inside the pool's own tasks, hooks and threads it
    /// returns `false` at once.
    pub fn await_termination(&self, timeout: Duration) -> bool {
        let shared = &self.shared;
        if shared.is_inside() || !shared.wait_for(Event::Terminated, Stamp::after(timeout)) {
            return false;
        }
        let joining = shared.joining.lock();
        let mut threads = shared.with(|dispatch| dispatch.pass_on_joining(None));
        threads.extend(shared.timer.take());
        let endings: Vec<_> = threads.into_iter().map(|thread| thread.join()).collect();
        drop(joining);
        endings.into_iter().for_each(|ending| shared.report_thread(ending));
        true
    }

    /// Resolves when the state is [`RunState::Terminated`], on any runtime. It does not itself shut the pool down.
    ///
    /// A future cannot join a thread, so the last one may still be running its thread-local destructors.
    pub fn terminated(&self) -> Terminated {
        Terminated { pool: self.clone(), watch: Watch::new(Event::Terminated) }
    }
}

/// The future of [`PoolHandle::terminated`].
#[must_use = "a future does nothing unless it is awaited"]
pub struct Terminated {
    pool: PoolHandle,
    watch: Watch,
}

impl Future for Terminated {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let Self { pool, watch } = self.get_mut();
        let waiter = Waiter::Future(context.waker().clone());
        if pool.shared.with(|dispatch| dispatch.watch(watch, waiter)) { Poll::Ready(()) } else { Poll::Pending }
    }
}

impl Drop for Terminated {
    fn drop(&mut self) {
        if self.watch.is_listed() {
            self.pool.shared.with(|dispatch| dispatch.unwatch(&mut self.watch));
        }
    }
}

impl fmt::Debug for Terminated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Terminated").field(&self.pool).finish()
    }
}
