//! What a running task has done with its worker's states, from which the worker knows which to discard.

use std::cell::Cell;

use super::{RunningTask, UseNumber};
use crate::sync::per_thread;

per_thread!(USES: Cell<u64> = Cell::new(0));

impl RunningTask<'_> {
    /// The task's first use of a state, if it has seen a request: it may have stopped between two uses.
    #[inline(always)]
    pub fn first_unsound_use(&self) -> Option<UseNumber> {
        self.state_use.first.get().filter(|_| self.has_seen())
    }
}

pub(crate) fn note_use_of_state() -> UseNumber {
    let number = UseNumber::MIN.saturating_add(USES.with(|uses| uses.replace(uses.get() + 1)));
    RunningTask::with_current(|task| task.state_use.first.set(task.state_use.first.get().or(Some(number))));
    number
}

pub(crate) fn note_broken_scope() {
    RunningTask::with_current(|task| task.state_use.broken_scopes.set(broken_scopes() + 1));
}

pub(crate) fn broken_scopes() -> usize {
    RunningTask::with_current(|task| task.state_use.broken_scopes.get())
}
