//! The run state and the worker count, in one word.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::sync::{AtomicUsize, Padded};

/// Where a pool is in its life. The state only moves forward, and states compare in that order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "kebab-case"))]
pub enum RunState {
    /// Accepts tasks and runs them.
    Running,
    /// After `shutdown`: accepts nothing, and runs what it has.
    Shutdown,
    /// After `shutdown_now`: has given up its queue, and has asked running tasks to cancel.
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

/// The word for readers, who take no lock.
#[derive(Clone, Default)]
pub(super) struct CtlWord(Arc<Padded<AtomicUsize>>);

impl CtlWord {
    /// Acquire, to pair with `Ctl::publish`: whoever sees a state also sees what led to it.
    pub fn load(&self) -> (RunState, usize) {
        let word = self.0.0.load(Acquire);
        let state = match word & ((1 << STATE_BITS) - 1) {
            0 => RunState::Running,
            1 => RunState::Shutdown,
            2 => RunState::Stop,
            3 => RunState::Tidying,
            _ => RunState::Terminated,
        };
        (state, word >> STATE_BITS)
    }
}

/// The word for its one writer, who holds the dispatch lock.
pub(super) struct Ctl {
    state: RunState,
    workers: usize,
    word: CtlWord,
}

impl Ctl {
    pub fn new(word: CtlWord) -> Self {
        Self { state: RunState::Running, workers: 0, word }
    }

    #[inline]
    pub fn state(&self) -> RunState {
        self.state
    }

    #[inline]
    pub fn workers(&self) -> usize {
        self.workers
    }

    pub fn advance(&mut self, to: RunState) {
        self.state = self.state.max(to);
        self.publish();
    }

    pub fn set_workers(&mut self, workers: usize) {
        self.workers = workers;
        self.publish();
    }

    fn publish(&self) {
        self.word.0.0.store(self.workers << STATE_BITS | self.state as usize, Release);
    }
}
