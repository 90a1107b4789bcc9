//! Whose thread the calling thread is.

use std::cell::Cell;

use crate::sync::per_thread;

per_thread!(ROLE: Cell<ThreadRole> = Cell::new(ThreadRole::Outsider));

/// What a thread is to the pool with this id. It outlives the thread's loop, for thread-local destructors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ThreadRole {
    #[default]
    Outsider,
    Worker(u64),
    /// The timer thread, a helper, the thread of an `on_cancel` callback, or a worker on its way out.
    Auxiliary(u64),
}

impl ThreadRole {
    pub fn get() -> Self {
        ROLE.with(Cell::get)
    }

    pub fn set(self) {
        ROLE.with(|role| role.set(self));
    }

    /// The role of a thread that takes no task, but that this one's pool waits for.
    pub fn as_auxiliary(self) -> Self {
        if let Self::Worker(pool) = self { Self::Auxiliary(pool) } else { self }
    }

    pub fn is_any_worker() -> bool {
        matches!(Self::get(), Self::Worker(_))
    }

    pub fn belongs_to(pool: u64) -> bool {
        matches!(Self::get(), Self::Worker(own) | Self::Auxiliary(own) if own == pool)
    }
}
