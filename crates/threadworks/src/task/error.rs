//! Why a task gave no value.

use std::error::Error;
use std::fmt;

use super::{Panic, RejectReason, Rejected};

/// Why an accepted task gave no value.
#[derive(Debug)]
#[non_exhaustive]
pub enum TaskError {
    /// It ran and panicked.
    Panicked(Panic),
    /// It was cancelled before it started.
    Cancelled,
    /// A rejection policy dropped it, or whoever held it as a [`Task`](crate::Task) did.
    Discarded,
    /// It had not started by its deadline.
    Expired,
    /// The pool was stopped before it started, or shut down before it was due.
    Shutdown,
    /// It had not returned by its [timeout](crate::TaskBuilder::timeout). It may still be running.
    TimedOut,
    /// It saw a request to cancel that did not come through its handle, so its work may be half done. Such a request
    /// comes from [`cancel_running`](crate::PoolHandle::cancel_running), from `shutdown_now`, or from a cancelled
    /// parent task that waits for this task.
    Interrupted,
}

impl fmt::Display for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Panicked(panic) => write!(f, "the task panicked: {panic}"),
            Self::Cancelled => f.write_str("the task was cancelled before it started"),
            Self::Discarded => f.write_str("the task was discarded before it started"),
            Self::Expired => f.write_str("the task had not started by its deadline"),
            Self::Shutdown => f.write_str("the pool shut down before the task started"),
            Self::TimedOut => f.write_str("the task timed out"),
            Self::Interrupted => f.write_str("the task was interrupted by a request to cancel"),
        }
    }
}

impl Error for TaskError {}

/// Why a call that both submits a task and waits for it gave no value.
#[derive(Debug)]
#[non_exhaustive]
pub enum RunError {
    /// The pool rejected the task. [`source`](Error::source) tells why a thread could not be started. The message names
    /// the pool, for the first 1,024 different combinations of pool name, reason and cause in a process.
    Rejected(RejectReason),
    /// The pool accepted the task, and it ended without a value.
    Task(TaskError),
}

impl RunError {
    /// Whether the task never ran because there was too much work: it was rejected as `Saturated` or `GroupFull`, it
    /// expired, or it was discarded. The same call may succeed later.
    pub fn is_overload(&self) -> bool {
        match self {
            Self::Rejected(reason) => reason.is_lack_of_room(),
            Self::Task(error) => matches!(error, TaskError::Expired | TaskError::Discarded),
        }
    }
}

impl fmt::Display for RunError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rejected(reason) => reason.describe(None, f),
            Self::Task(error) => error.fmt(f),
        }
    }
}

impl Error for RunError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Rejected(reason) => reason.source(),
            Self::Task(_) => None,
        }
    }
}

impl From<TaskError> for RunError {
    fn from(error: TaskError) -> Self {
        Self::Task(error)
    }
}

/// Drops the closure and keeps the rest.
impl<F> From<Rejected<F>> for RunError {
    fn from(rejected: Rejected<F>) -> Self {
        Self::Rejected(rejected.into_reason())
    }
}
