//! What a running task has done with its worker's states, from which the worker knows which to discard.

use std::any::Any;
use std::cell::Cell;
use std::sync::Weak;

use smallvec::SmallVec;

use super::RunningTask;

/// Each stands for one `WorkerLocal`.
type Owners = SmallVec<[Weak<dyn Any>; 2]>;

#[derive(Default)]
pub(super) struct StateUse {
    /// Few tasks have any, and the rest pay for one word.
    used: Cell<Option<Box<Owners>>>,
    /// How many of its scopes have had a task that may have stopped half way through something that it borrowed.
    broken_scopes: Cell<usize>,
}

impl RunningTask<'_> {
    /// The states that the task has used, if it has seen a request: it may have stopped between two uses.
    #[inline(always)]
    pub fn take_unsound_states(&self) -> Option<Box<Owners>> {
        self.state_use.used.take().filter(|_| self.has_seen())
    }
}

pub(crate) fn note_use_of_state(owner: &Weak<dyn Any>) {
    RunningTask::with_current(|task| {
        let mut used = task.state_use.used.take().unwrap_or_default();
        used.retain(|other| other.strong_count() > 0 && !other.ptr_eq(owner));
        used.push(owner.clone());
        task.state_use.used.set(Some(used));
    });
}

pub(crate) fn note_broken_scope() {
    RunningTask::with_current(|task| task.state_use.broken_scopes.set(broken_scopes() + 1));
}

pub(crate) fn broken_scopes() -> usize {
    RunningTask::with_current(|task| task.state_use.broken_scopes.get())
}
