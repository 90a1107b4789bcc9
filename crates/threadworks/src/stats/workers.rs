//! The status of one worker.

use std::fmt;
use std::num::ParseIntError;
use std::panic::Location;
use std::str::FromStr;
use std::time::Duration;

use super::Accuracy;
use crate::settings::ThreadPriority;

/// One worker, from [`workers`](crate::PoolHandle::workers).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkerInfo {
    /// The name offered to the thread factory.
    pub name: String,
    /// What it is doing.
    pub state: WorkerState,
    /// The tasks that it has taken from the pool and finished, those that panicked included.
    pub completed: u64,
    /// The name of its current task, if that has one.
    pub task: Option<String>,
    /// Its current task, for [`cancel_running`](crate::PoolHandle::cancel_running).
    pub task_id: Option<TaskId>,
    /// Where its current task was submitted, if that was through [`task`](crate::PoolHandle::task).
    pub location: Option<&'static Location<'static>>,
    /// The [group](crate::TaskBuilder::group) of its current task, if that has one.
    pub group: Option<String>,
    /// Whether its current task has been asked to cancel, by any means.
    pub cancel_requested: bool,
    /// With timing on, how long its current task has run. Time before timing was switched on is left out.
    pub running_for: Option<Duration>,
    /// Whether `running_for` leaves time out.
    pub running_for_accuracy: Accuracy,
    /// On Linux, the thread's id in `/proc/self/task`.
    pub os_thread_id: Option<u32>,
    /// The priority that its thread has. It is `Normal` in a background pool if the system would not lower it.
    pub priority: ThreadPriority,
}

/// Stands for one run of one task, and for no other in this process. It can be written as text and read back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TaskId {
    /// The worker's number among all that the process has had.
    pub(crate) worker: u64,
    /// How many tasks that worker had finished before this one.
    pub(crate) earlier_tasks: u64,
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.worker, self.earlier_tasks)
    }
}

impl FromStr for TaskId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        let (worker, earlier_tasks) = text.split_once('-').unwrap_or((text, ""));
        Ok(Self { worker: worker.parse()?, earlier_tasks: earlier_tasks.parse()? })
    }
}

/// What a worker is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "kebab-case"))]
#[non_exhaustive]
pub enum WorkerState {
    /// Its thread is being started, or is in the `on_thread_start` hook.
    Starting,
    /// It has a task.
    Running,
    /// It waits for a task.
    Idle,
}

impl fmt::Display for WorkerState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Starting => "starting",
            Self::Running => "running",
            Self::Idle => "idle",
        })
    }
}
