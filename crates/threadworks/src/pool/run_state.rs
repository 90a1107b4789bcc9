//! The run state, and the word in which it is published with the worker count.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::sync::AtomicUsize;

/// Where a pool is in its life. The state only moves forward, and states compare in that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "kebab-case"))]
pub enum RunState {
    /// Accepts tasks and runs them.
    Running,
    /// After `shutdown`: accepts nothing, and runs what it has. A pool that is being dropped is in this state too, and
    /// still accepts what its own tasks submit.
    Shutdown,
    /// After `shutdown_now`: has returned its queued tasks, and has asked running tasks to cancel.
    Stop,
    /// No worker and no task is left. The `on_terminated` hook is running.
    Tidying,
    /// The hook has returned.
    Terminated,
}

impl fmt::Display for RunState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Running => "running",
            Self::Shutdown => "shutdown",
            Self::Stop => "stop",
            Self::Tidying => "tidying",
            Self::Terminated => "terminated",
        })
    }
}

const STATE_BITS: u32 = 3;

/// The run state and the worker count, for readers that take no lock. Only a holder of the lock writes it.
#[derive(Clone, Default)]
pub(super) struct PublishedState(Arc<AtomicUsize>);

impl PublishedState {
    /// Acquire, to pair with `store`: whoever sees a state also sees what led to it.
    pub fn load(&self) -> (RunState, usize) {
        let word = self.0.load(Acquire);
        use RunState::*;
        let state = [Running, Shutdown, Stop, Tidying, Terminated][word & ((1 << STATE_BITS) - 1)];
        (state, word >> STATE_BITS)
    }

    pub fn store(&self, state: RunState, workers: usize) {
        self.0.store(workers << STATE_BITS | state as usize, Release);
    }
}
