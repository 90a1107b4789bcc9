//! How async code waits for something to happen to the pool as a whole.

use std::fmt;
use std::task::{Context, Poll};

use super::PoolHandle;
use super::dispatch::{Event, Watch};
use crate::sync::Waiter;

pub(crate) struct Watching {
    pub pool: PoolHandle,
    watch: Watch,
}

impl Watching {
    pub(super) fn new(pool: &PoolHandle, event: Event) -> Self {
        Self { pool: pool.clone(), watch: Watch::new(event) }
    }

    pub(super) fn poll(&mut self, context: &Context<'_>) -> Poll<()> {
        let Self { pool, watch } = self;
        let waiter = Waiter::Future(context.waker().clone());
        if pool.shared().visit(|dispatch| dispatch.watch(watch, waiter)) { Poll::Ready(()) } else { Poll::Pending }
    }
}

#[cfg(feature = "tower")]
impl Watching {
    pub fn for_room(pool: &PoolHandle) -> Self {
        Self::new(pool, Event::Room)
    }

    /// Ready if the pool has room now, and an error if it is closed. No room is kept for the caller.
    pub fn poll_room(&mut self, context: &Context<'_>) -> Poll<Result<(), crate::task::Refusal>> {
        let gate = &self.pool.shared().front.gate;
        if !self.watch.is_listed() && gate.tickets_if_room(super::admission::Start::Free).is_some() {
            return Poll::Ready(Ok(()));
        }
        std::task::ready!(self.poll(context));
        let pool = self.pool.shared();
        if pool.state() == super::RunState::Running || pool.visit(|dispatch| dispatch.is_open_to_this_thread()) {
            Poll::Ready(Ok(()))
        } else {
            Poll::Ready(Err(pool.refuse(crate::task::RejectReason::Shutdown)))
        }
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        if self.watch.is_listed() {
            self.pool.shared().visit(|dispatch| dispatch.unwatch(&mut self.watch));
        }
    }
}

impl fmt::Debug for Watching {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pool.fmt(f)
    }
}
