//! Shutting down, and waiting for the pool.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use super::dispatch::{Closing, Dispatch, Event, Watch};
use super::watching::Watching;
use super::{PoolHandle, RunState, Shared, guest};
use crate::sync::{Stamp, Waiter, park_until, thread};
use crate::task::{Area, Task};

fn wait_for(pool: &Shared, event: Event, deadline: Stamp) -> bool {
    let mut watch = Watch::new(event);
    loop {
        let waiter = Waiter::this_thread();
        if pool.visit(|dispatch| dispatch.watch(&mut watch, waiter)) {
            return true;
        }
        if deadline.has_passed() {
            return pool.visit(|dispatch| dispatch.unwatch(&mut watch));
        }
        park_until(deadline);
    }
}

impl PoolHandle {
    /// Returns the tasks taken from the queue, and how many were running at that moment.
    pub(super) fn close(&self, how: Closing) -> (Vec<Task>, usize) {
        let (pool, origin, mut returned) = (self.shared(), self.host(), Vec::new());
        let mut take_queued = |dispatch: &mut Dispatch| dispatch.take_queued_tasks(&origin, &mut returned);
        let (running, progress) = pool.visit(|dispatch| {
            let running = dispatch.still_running();
            let has_closed = dispatch.close(how, &pool.config);
            (running, has_closed.then(|| how != Closing::Stop || take_queued(dispatch)))
        });
        let Some(mut has_taken_all) = progress else { return (Vec::new(), running) };
        while !has_taken_all {
            thread::yield_now();
            has_taken_all = pool.visit(&mut take_queued);
        }
        guest::end_all(pool, Area::GivenUp);
        if how == Closing::Stop {
            guest::end_all(pool, Area::Expired);
        }
        pool.visit(Dispatch::finish_closing);
        (returned, running)
    }

    /// Where the pool is in its life. Takes no lock.
    pub fn state(&self) -> RunState {
        self.shared().state()
    }

    /// Waits for a moment at which no task is running or queued. Scheduled tasks that are not yet due do not count.
    ///
    /// # Panics
    /// Inside one of this pool's tasks or hooks, or on one of its threads, where it would wait for itself.
    pub fn wait_idle(&self) {
        assert!(
            !self.shared().is_inside(),
            "wait_idle was called from inside pool {:?}, where it would wait for itself for ever",
            self.name()
        );
        wait_for(self.shared(), Event::Idle, Stamp::NEVER);
    }

    /// Like [`wait_idle`](Self::wait_idle), but waits at most `timeout`. Returns whether the pool became idle. Inside
    /// the pool's own tasks, hooks and threads it returns `false` at once.
    pub fn wait_idle_timeout(&self, timeout: Duration) -> bool {
        !self.shared().is_inside() && wait_for(self.shared(), Event::Idle, Stamp::after(timeout))
    }

    /// [`wait_idle`](Self::wait_idle) for async code, on any runtime. It counts from the first poll.
    pub fn idle(&self) -> Idle {
        Idle(Watching::new(self, Event::Idle))
    }

    /// Rejects new tasks, even those that its own tasks submit, and lets running and queued ones finish. It does not
    /// wait.
    ///
    /// Submitters that wait for room are rejected. Scheduled tasks that are due still run. The others end as
    /// `Shutdown`, unless the pool was built to [run them](crate::Builder::run_delayed_after_shutdown). If the pool has
    /// no worker and cannot start one, its due tasks and the tasks that a limit held back also end as `Shutdown`.
    pub fn shutdown(&self) {
        self.close(Closing::Shutdown);
    }

    /// Like [`shutdown`](Self::shutdown), but also asks running tasks to cancel, and returns the queued tasks.
    ///
    /// The tasks are returned in the order in which they would have started, with tasks that waited for a key last. You
    /// can still run them, but their handles already return `Shutdown`. Tasks of a scope are dropped instead. The
    /// handle of a running task that sees the request returns [`Interrupted`](crate::TaskError::Interrupted).
    pub fn shutdown_now(&self) -> Vec<Task> {
        self.close(Closing::Stop).0
    }

    /// Waits at most `timeout` for the pool to terminate after a shutdown, and says whether it has.
    ///
    /// After `true`, `on_terminated` has returned and every thread of the pool has exited, thread-local destructors
    /// included. A slow destructor can make the call exceed `timeout`. Inside the pool's own tasks, hooks and threads
    /// it returns `false` at once.
    pub fn await_termination(&self, timeout: Duration) -> bool {
        let pool = self.shared();
        if pool.is_inside() || !wait_for(pool, Event::Terminated, Stamp::after(timeout)) {
            return false;
        }
        pool.report_all(pool.threads.join_all());
        true
    }

    /// Resolves when the state is [`RunState::Terminated`], on any runtime. It does not itself shut the pool down.
    ///
    /// A future cannot join a thread, so the last one may still be running its thread-local destructors.
    pub fn terminated(&self) -> Terminated {
        Terminated(Watching::new(self, Event::Terminated))
    }
}

/// The future of [`PoolHandle::terminated`].
#[derive(Debug)]
#[must_use = "a future does nothing unless it is awaited"]
pub struct Terminated(Watching);

impl Future for Terminated {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        self.get_mut().0.poll(context)
    }
}

/// The future of [`PoolHandle::idle`].
#[derive(Debug)]
#[must_use = "a future does nothing unless it is awaited"]
pub struct Idle(Watching);

impl Future for Idle {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        self.get_mut().0.poll(context)
    }
}
